// Package deletion is the one loop that feeds the gate.
//
// Its queue is keyed by volume, so that the PVs and intents of one volume are
// looked at one after another, and no two can each give way to the other.
package deletion

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/deleter"
	"github.com/volume-ledger/volume-ledger/pkg/fair"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

type reconciler struct {
	*controller.Env
	gate   *deleter.Gate
	pruner *pruner
	// tries holds a try for each intent, by name, whose deletion has failed.
	tries *cache.Expiring
	// gone holds the UIDs of what this loop has removed, until the caches know.
	gone *cache.Expiring
	// told holds, for the UID of a PV, the reason for its wait that it was last told.
	told *cache.Expiring
	// pvDeletedAt is the last time of deletion that the watch has shown on a PV of the driver.
	pvDeletedAt atomic.Pointer[metav1.Time]
}

// Setup adds the deletion loop, and the pruning of its records, to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := &reconciler{
		Env: env, pruner: &pruner{ledger: env.Ledger}, tries: cache.NewExpiring(), gone: cache.NewExpiring(), told: cache.NewExpiring(),
		gate: &deleter.Gate{Observer: env.Observer, Client: env.Client, Driver: env.Driver, Settings: env.Builder.Settings, Identity: env.Identity},
	}
	watches := []source.Source{
		controller.Watch(mgr, &corev1.PersistentVolume{}, func(pv *corev1.PersistentVolume) []reconcile.Request {
			if pv.DeletionTimestamp != nil && volumeid.Of(pv).Driver == r.Ledger.Driver() {
				r.pvDeletedAt.Store(pv.DeletionTimestamp)
			}
			return ofPV(pv)
		}),
		controller.Watch(mgr, &standing.Intent{}, ofIntent),
		env.WatchDelays(mgr, ofPV),
		env.WatchPauses(mgr, ofPV, ofIntent),
	}
	if env.Driver.Info().Capabilities.Publish {
		watches = append(watches, controller.Watch(mgr, &storagev1.VolumeAttachment{}, func(attachment *storagev1.VolumeAttachment) []reconcile.Request {
			return ofPV(r.Cluster.Volume(*attachment.Spec.Source.PersistentVolumeName))
		}))
	}
	// The name is that of csi-provisioner's queue of deletions.
	loop := controller.Loop{Name: "volumes", Workers: env.Workers, FirstRetry: env.APIRetry(), Owner: r.owner}
	return errors.Join(mgr.Add(r.pruner), env.Add(mgr, loop, r, watches...))
}

func ofPV(pv *corev1.PersistentVolume) []reconcile.Request {
	if pv == nil {
		return nil
	}
	return []reconcile.Request{controller.Named(volumeid.Of(pv).Key())}
}

func ofIntent(intent *standing.Intent) []reconcile.Request {
	return []reconcile.Request{controller.Named(pvspec.ID(&intent.Spec).Key())}
}

func (r *reconciler) owner(req reconcile.Request) fair.Owner {
	if pvs := r.Cluster.WithKey(req.Name); len(pvs) > 0 {
		return controller.OfPV(pvs[0].PersistentVolume)
	}
	if intents := r.Ledger.WithKey(req.Name); len(intents) > 0 {
		return fair.Owner{Namespace: cluster.ClaimKey(&intents[0].Spec).Namespace}
	}
	return fair.Owner{}
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	intents, err := r.intentsOf(req.Name)
	var next time.Time
	for _, intent := range intents {
		until, failed := r.settle(ctx, intent)
		if ledger.Outdated(failed) || errors.Is(failed, deleter.ErrChanged) {
			until, failed = clock.Now().Add(r.APIRetry()), nil
		}
		if err = errors.Join(err, failed); next.IsZero() || !until.IsZero() && until.Before(next) {
			next = until
		}
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return controller.Until(next), nil
}

// intentsOf returns the intents of a key, and one that is yet to be stored for each
// Released PV that has none. It returns none while one is unreadable.
func (r *reconciler) intentsOf(key string) ([]*standing.Intent, error) {
	intents := slices.DeleteFunc(r.Ledger.WithKey(key), func(intent *standing.Intent) bool { return r.isGone(intent.UID) })
	if err := ledger.ReadError(intents); err != nil {
		return nil, err
	}
	for _, pv := range r.Cluster.WithKey(key) {
		if err := ledger.ReadError(r.Ledger.Of(pv.PersistentVolume)); err != nil {
			return nil, err
		}
		if !pv.Reclaimable() || r.isGone(pv.UID) || lifecycle.HasIntent(pv, r.Ledger.Of(pv.PersistentVolume)) {
			continue
		}
		spec, err := pvspec.Adopt(pv.PersistentVolume, r.Builder.Node)
		if err != nil {
			return intents, fmt.Errorf("adopting PersistentVolume %s: %w", pv.Name, err)
		}
		name := ledger.NameFor(pv.PersistentVolume, r.Ledger.Cached(pv.Name) != nil)
		intents = append(intents, &standing.Intent{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	}
	return intents, nil
}

// settle takes one step for an intent, and returns when to look again.
func (r *reconciler) settle(ctx context.Context, intent *standing.Intent) (time.Time, error) {
	f := r.Cached(intent, intent.Spec.VolumeHandle, r.Notes.Intent(intent).Seen)
	step := lifecycle.NextDeletion(f)
	if step.Action != lifecycle.Confirm {
		return r.act(ctx, f, step)
	}
	if retryAt := r.lastTry(f).retryAt; f.Now.Before(retryAt) {
		return retryAt, nil
	}
	live, err := r.Live(ctx, intent, intent.Spec.VolumeHandle, f.Seen, r.search(f))
	switch {
	case errors.Is(err, observe.ErrAskAgain):
		return f.Now, nil
	case errors.Is(err, observe.ErrGone):
		return time.Time{}, nil
	case err != nil:
		r.warn(ctx, f, "The checks before a deletion failed: "+err.Error())
		return time.Time{}, err
	}
	step = lifecycle.NextDeletion(live)
	waits := slices.Contains([]lifecycle.Action{lifecycle.Rest, lifecycle.Postpone, lifecycle.Warn}, step.Action)
	if reason, _ := f.Due(); reason != "" && waits && step.Until.IsZero() {
		// The caches say due and the API server does not. Should the caches be right
		// again later, no event need say so.
		step.Until = clock.Now().Add(r.Backoff.Max)
	}
	return r.act(ctx, live, step)
}
