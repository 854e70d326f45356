// Package deletion is the one loop that hands volumes to package deleter.
//
// Its queue is keyed by volume, so that the PVs and intents of one volume are
// looked at one after another, and no two can each leave the deletion to the other.
package deletion

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/deleter"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

type reconciler struct {
	*controller.Env
	gate   *deleter.Gate
	pruner *pruner
	// tries has a try for each intent, by name, whose deletion has failed.
	tries *cache.Expiring
	// gone has the UIDs of what this loop has removed, until the caches know.
	gone *cache.Expiring
	// announced has, for the UID of a PV, the reason for its wait that its last event gave.
	announced *cache.Expiring
	// pvDeletedAt is the last time of deletion that the watch has shown on a PV of the driver.
	pvDeletedAt atomic.Pointer[metav1.Time]
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	intents, err := r.intentsOf(req.Name)
	var next time.Time
	for _, intent := range intents {
		until, failed := r.reconcileIntent(ctx, intent)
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

// reconcileIntent takes one step for an intent, and returns when to look again.
func (r *reconciler) reconcileIntent(ctx context.Context, intent *standing.Intent) (time.Time, error) {
	f := r.Observer.Cached(intent, intent.Spec.VolumeHandle, r.Notes.Intent(intent).Seen)
	step := lifecycle.NextDeletion(f)
	if step.Action != lifecycle.Confirm {
		return r.act(ctx, f, step)
	}
	if retryAt := r.lastTry(f).retryAt; f.Now.Before(retryAt) {
		return retryAt, nil
	}
	live, err := r.Observer.Live(ctx, intent, intent.Spec.VolumeHandle, f.Seen, r.search(f))
	switch {
	case errors.Is(err, observe.ErrWaitForListing):
		return f.Now, nil
	case errors.Is(err, observe.ErrGone):
		return time.Time{}, nil
	case err != nil:
		r.warn(ctx, f, "The checks before a deletion failed: "+err.Error())
		return time.Time{}, err
	}
	step = lifecycle.NextDeletion(live)
	if reason, _ := f.Due(); reason != "" && step.WaitsForEvent() {
		// The caches say due and the API server does not. If the caches turn out to be
		// right after all, no event may follow.
		step.Until = clock.Now().Add(r.Backoff.Max)
	}
	return r.act(ctx, live, step)
}
