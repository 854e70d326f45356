package intent

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// supersede keeps a request as a copy with a suffixed name, and frees its name for a new one.
func (p *pass) supersede(ctx context.Context, copied *v1alpha1.IntentSpec) error {
	if err := p.recordCopy(ctx, copied, standing.Imported(p.Latest, p.view.Sidecar.ClusterID)); err != nil {
		return err
	}
	return p.close(ctx)
}

// recordCopyOf records a volume, if there is one, that its own intent can no longer record.
func (r *reconciler) recordCopyOf(ctx context.Context, made *v1alpha1.IntentSpec) error {
	if made == nil {
		return nil
	}
	return r.recordCopy(ctx, lifecycle.CopyOf(made), false)
}

func (r *reconciler) recordCopy(ctx context.Context, copied *v1alpha1.IntentSpec, imported bool) error {
	spec := *copied
	if !imported {
		spec.RecordedAt = metav1.MicroTime{} // Or the copy would be taken for a restored one.
	}
	return client.IgnoreAlreadyExists(r.Ledger.Record(ctx, copyName(&spec), spec))
}

// copyName is the same for the same request, so that each is superseded once.
func copyName(spec *v1alpha1.IntentSpec) string {
	var pv string
	if spec.Published != nil {
		pv = string(spec.Published.UID)
	}
	return ledger.Suffixed(spec.VolumeName, request.Fingerprint(spec), spec.Node, spec.VolumeHandle, pv)
}
