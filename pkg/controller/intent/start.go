package intent

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// holdForStaticPVs stores the holds for the static PVs that are there at start-up, ahead
// of all other work. Behind a long queue, a sidecar that keeps restarting might never
// get to them, and the PVs can go at any time.
func (r *reconciler) holdForStaticPVs(ctx context.Context) {
	for _, intent := range r.Ledger.Unpublished() {
		f, spec := r.Observer.Cached(intent, intent.Spec.VolumeHandle, standing.Seen{}), intent.Spec
		if !f.Seen.StaticPV || f.NamedPV != nil || spec.Node != f.Sidecar.Node || standing.MayHoldData(spec.HeldAs) {
			continue
		}
		spec.HeldAs = v1alpha1.ReasonStaticPersistentVolume
		if _, err := r.Ledger.WriteSpec(ctx, intent, &spec); err != nil {
			klog.FromContext(ctx).Info("A hold waits for its intent's turn", "intent", intent.Name, "err", err)
		}
	}
}
