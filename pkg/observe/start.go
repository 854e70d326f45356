package observe

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// New returns an Observer. It completes the sidecar's facts with what the cluster shows of the time
// before this process. That is done once, and before any loop can delete the evidence.
func New(ctx context.Context, reader *cluster.Reader, intents *ledger.Ledger, tracker *Tracker, sidecar standing.Sidecar) *Observer {
	o := &Observer{Cluster: reader, Ledger: intents, Tracker: tracker, asked: cache.NewExpiring()}
	o.Sidecar = sync.OnceValue(func() standing.Sidecar {
		o.Tracker.Start(o.Ledger)
		start := &sidecar.AtStart
		byPVs := o.Cluster.OtherProvisionerUntil(func(pv string) bool {
			intent := o.Ledger.Cached(pv)
			return intent != nil && intent.Spec.Origin == v1alpha1.OriginProvisioned && standing.StageOf(intent).HadPV()
		})
		if byPVs.After(start.OtherProvisionerUntil) {
			start.OtherProvisionerUntil = byPVs
		}
		start.PVGone, start.Provisioned = o.gonePVs(), o.provisioned(ctx)
		return sidecar
	})
	return o
}

func (o *Observer) gonePVs() sets.Set[types.UID] {
	gone := sets.New[types.UID]()
	for _, intent := range o.Ledger.All() {
		if published := intent.Spec.Published; published != nil && o.Cluster.Volume(published.Name) == nil {
			gone.Insert(published.UID)
		}
	}
	return gone
}

// provisioned returns the open intents whose volume has had a PV, as events show.
// A provisioner that took no Lease leaves no other trace of a PV that is gone again.
// It also shows the tracker the PVs that were created while no sidecar ran.
func (o *Observer) provisioned(ctx context.Context) sets.Set[types.UID] {
	found := sets.New[types.UID]()
	open := slices.DeleteFunc(o.Ledger.Unpublished(), func(intent *standing.Intent) bool {
		return !standing.StageOf(intent).Open() || intent.Spec.Claim == nil || standing.MayHoldData(intent.Spec.HeldAs)
	})
	if len(open) == 0 {
		return found
	}
	var subjects sets.Set[string]
	err := retry.OnError(retry.DefaultBackoff, func(error) bool { return true }, func() (err error) {
		subjects, err = o.Cluster.ObjectsWithEvents(ctx, string(events.ProvisioningSucceeded), string(events.IntentUpdateFailed))
		return errors.Join(err, o.Cluster.EachVolume(ctx, func(pv *corev1.PersistentVolume) { o.Tracker.PV(pv) }))
	})
	if err != nil {
		klog.ErrorS(err, "Cannot tell which open requests were served meanwhile, so their orphans will be held")
	}
	for _, intent := range open {
		if err != nil || subjects.HasAny(intent.Spec.VolumeName, string(intent.Spec.Claim.UID)) {
			found.Insert(intent.UID)
		}
	}
	return found
}
