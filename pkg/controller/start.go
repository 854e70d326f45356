package controller

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// SetPolicy completes a policy with what the cluster tells of the time before this
// process. That is done once, and before any loop can delete the evidence.
func (e *Env) SetPolicy(ctx context.Context, policy standing.Policy) {
	e.Policy = sync.OnceValue(func() standing.Policy {
		e.Passing.Start(e.Ledger)
		start := &policy.AtStart
		byPVs := e.Cluster.OtherProvisionerUntil(func(pv string) bool {
			intent := e.Ledger.Cached(pv)
			return intent != nil && intent.Spec.Origin == v1alpha1.OriginProvisioned && standing.StageOf(intent).HadPV()
		})
		if byPVs.After(start.OtherProvisionerUntil) {
			start.OtherProvisionerUntil = byPVs
		}
		start.PVGone, start.Provisioned = e.gonePVs(), e.provisioned(ctx)
		return policy
	})
}

func (e *Env) gonePVs() sets.Set[types.UID] {
	gone := sets.New[types.UID]()
	for _, intent := range e.Ledger.All() {
		if published := intent.Spec.Published; published != nil && e.Cluster.Volume(published.Name) == nil {
			gone.Insert(published.UID)
		}
	}
	return gone
}

// provisioned returns the open intents whose volume has had a PV, as events show.
// They are the only trace of a short life under a provisioner that took no Lease.
// It also has the PVs that came meanwhile noticed.
func (e *Env) provisioned(ctx context.Context) sets.Set[types.UID] {
	found := sets.New[types.UID]()
	open := slices.DeleteFunc(e.Ledger.Unpublished(), func(intent *standing.Intent) bool {
		return !standing.StageOf(intent).Open() || intent.Spec.Claim == nil || standing.MayHoldData(intent.Spec.HeldAs)
	})
	if len(open) == 0 {
		return found
	}
	var subjects sets.Set[string]
	err := retry.OnError(retry.DefaultBackoff, func(error) bool { return true }, func() (err error) {
		subjects, err = e.Cluster.EventSubjects(ctx, string(EventProvisioningSucceeded), string(EventIntentUpdateFailed))
		return errors.Join(err, e.Cluster.EachVolume(ctx, func(pv *corev1.PersistentVolume) { e.Passing.PV(pv) }))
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
