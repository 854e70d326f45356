// Package volume keeps each PV's finalizer right, and adopts PVs that have no intent.
//
// Invariant: a PV loses the finalizer here only if its volume is to be kept, and
// only once an intent has recorded that.
package volume

import (
	"context"
	"errors"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/fair"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// adoptionsPerSecond keeps the adoption of a cluster's existing PVs from loading the API server.
const adoptionsPerSecond = 20

type reconciler struct {
	*controller.Env
	adoptionRate *rate.Limiter
}

// Setup adds two loops to a manager: one for finalizers and for adoptions that
// cannot wait, and a slow one for the other adoptions.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := &reconciler{Env: env, adoptionRate: rate.NewLimiter(adoptionsPerSecond, 1)}
	return errors.Join(
		env.Add(mgr, controller.Loop{Name: "finalizers", Workers: env.Workers, FirstRetry: env.Backoff.Start, Owner: r.owner}, r, r.watches(mgr)...),
		env.Add(mgr, controller.Loop{Name: "adoptions", Workers: 1, FirstRetry: env.APIRetry(), Owner: controller.InNamespace}, reconcile.Func(r.adoptLater), r.watches(mgr)...),
	)
}

func (r *reconciler) watches(mgr manager.Manager) []source.Source {
	ofPV := func(pv *corev1.PersistentVolume) []reconcile.Request {
		return []reconcile.Request{controller.Named(pv.Name)}
	}
	return []source.Source{
		controller.Watch(mgr, &corev1.PersistentVolume{}, ofPV),
		r.WatchDelays(mgr, ofPV),
		controller.Watch(mgr, &standing.Intent{}, func(intent *standing.Intent) []reconcile.Request {
			requests := []reconcile.Request{controller.Named(intent.Name)}
			for _, pv := range r.Cluster.WithHandle(pvspec.ID(&intent.Spec)) {
				requests = append(requests, controller.Named(pv.Name))
			}
			return requests
		}),
	}
}

func (r *reconciler) owner(req reconcile.Request) fair.Owner {
	return controller.OfPV(r.Cluster.Volume(req.Name))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	view, ok := r.observe(r.Cluster.Volume(req.Name))
	for range controller.MaxSteps {
		if !ok {
			return reconcile.Result{}, nil
		}
		var err error
		action := lifecycle.NextForVolume(view)
		switch action {
		case lifecycle.Adopt:
			err = r.adopt(ctx, view) // The new intent wakes this loop.
		case lifecycle.AddFinalizer, lifecycle.DropFinalizer:
			err = cluster.SetFinalizer(ctx, r.Client, view.PV.PersistentVolume, view.PV.ResourceVersion, action == lifecycle.AddFinalizer)
		}
		if action != lifecycle.ConfirmVolume && !ledger.Outdated(err) {
			return reconcile.Result{}, err
		}
		if view, ok, err = r.confirm(ctx, view); err != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, controller.ErrKeepsChanging
}
