// Package bound writes the status of an intent that has just got its PV, and its claim's
// ProvisioningSucceeded event.
//
// No decision waits for either, so this loop yields to claims that are being provisioned.
package bound

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// workers is small, so that these writes never fill the rate limiter's queue.
const workers = 4

type reconciler struct{ *controller.Env }

// Setup adds the loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	ofIntent := func(intent *standing.Intent) []reconcile.Request { return pending([]*standing.Intent{intent}) }
	ofPV := func(pv *corev1.PersistentVolume) []reconcile.Request { return pending(env.Ledger.Of(pv)) }
	return env.Add(mgr, controller.Loop{Name: "reports", Workers: workers, FirstRetry: env.APIRetry(), Owner: controller.InNamespace}, reconciler{env},
		controller.Watch(mgr, &standing.Intent{}, ofIntent),
		controller.Watch(mgr, &corev1.PersistentVolume{}, ofPV),
		env.WatchDelays(mgr, ofPV),
		env.WatchPauses(mgr, ofPV, ofIntent),
	)
}

func pending(intents []*standing.Intent) []reconcile.Request {
	return controller.Requests(slices.DeleteFunc(intents, func(intent *standing.Intent) bool { return !lifecycle.StatusIsBehindPV(intent) }))
}

func (r reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.yield(ctx, r.Ledger.Cached(req.Name))
	intent := r.Ledger.Cached(req.Name)
	if !lifecycle.StatusIsBehindPV(intent) {
		return reconcile.Result{}, nil
	}
	status := lifecycle.FirstBoundStatus(r.Observer.Cached(intent, intent.Spec.VolumeHandle, standing.Seen{}))
	if status == nil {
		return reconcile.Result{}, nil
	}

	if _, err := r.Ledger.WriteStatus(ctx, intent, status); ledger.Outdated(err) {
		return reconcile.Result{}, nil // The change wakes this loop again.
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if spec := &intent.Spec; spec.Origin == v1alpha1.OriginProvisioned && spec.Claim != nil {
		if err := r.Events.Succeeded(ctx, events.ClaimOf(spec), spec.Published.Name); err != nil {
			klog.FromContext(ctx).V(2).Info("Dropped an event", "err", err)
		}
	}
	return reconcile.Result{}, nil
}

// yield counts from when both the intent and its PV were there.
func (r reconciler) yield(ctx context.Context, intent *standing.Intent) {
	if !lifecycle.StatusIsBehindPV(intent) {
		return
	}
	if pv := r.Cluster.Volume(intent.Spec.Published.Name); pv != nil {
		r.Traffic.Yield(ctx, intent.CreationTimestamp.Time, pv.CreationTimestamp.Time)
	}
}
