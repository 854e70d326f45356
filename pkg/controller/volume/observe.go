package volume

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// observe builds a view from the caches. It reports false unless the PV is there
// and is ours to look after.
func (r *reconciler) observe(pv *corev1.PersistentVolume) (lifecycle.VolumeView, bool) {
	facts := r.Cluster.VolumeFacts(pv)
	if facts == nil || !facts.Owned {
		return lifecycle.VolumeView{}, false
	}
	return lifecycle.VolumeView{
		PV: *facts, Node: r.Scope.Node, Intents: r.Ledger.Of(pv),
		MayMatchRequest: !facts.Dynamic && len(r.Ledger.InDoubtBefore(pv, r.Observer.Sidecar().AtStart.Time)) > 0,
	}, true
}

// confirm builds a view from uncached reads. It does not search for an intent of another
// name that the cache lacks: a volume with two is deleted only when both allow it.
func (r *reconciler) confirm(ctx context.Context, before lifecycle.VolumeView) (lifecycle.VolumeView, bool, error) {
	intents, err := r.Ledger.Reread(ctx, r.Ledger.WithHandle(volumeid.Of(before.PV.PersistentVolume)))
	if err != nil {
		return before, false, err
	}
	if !hasName(intents, before.PV.Name) {
		named, err := r.Ledger.Live(ctx, before.PV.Name)
		if err != nil {
			return before, false, err
		} else if named != nil {
			intents = append(intents, named)
		}
	}
	pv, err := r.Cluster.LiveVolume(ctx, before.PV.Name)
	view, ok := r.observe(pv)
	view.Confirmed, view.Intents = true, intents
	return view, ok && pv.UID == before.PV.UID, err
}

func hasName(intents []*standing.Intent, name string) bool {
	return slices.ContainsFunc(intents, func(intent *standing.Intent) bool { return intent.Name == name })
}
