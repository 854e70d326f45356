// Package volume keeps each PV's finalizer right, and adopts PVs that have no intent.
//
// Invariant: a PV loses the finalizer here only if its volume is to be kept, and
// only once an intent has recorded that.
package volume

import (
	"context"
	"slices"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/fair"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// adoptionsPerSecond keeps moving in from showing on the API server.
const adoptionsPerSecond = 20

type reconciler struct {
	*controller.Env
	adoptions    *controller.Backlog
	adoptionRate *rate.Limiter
}

// Setup adds the volume loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := &reconciler{Env: env, adoptionRate: rate.NewLimiter(adoptionsPerSecond, 1)}
	r.adoptions = env.NewBacklog("adoptions", 1, r.adoptLater)
	if err := mgr.Add(r.adoptions); err != nil {
		return err
	}
	ofPV := func(pv *corev1.PersistentVolume) []reconcile.Request {
		return []reconcile.Request{controller.Named(pv.Name)}
	}
	return env.Add(mgr, controller.Loop{Name: "finalizers", Workers: env.Workers, FirstRetry: env.Backoff.Start, Owner: r.owner}, r,
		controller.Watch(mgr, &corev1.PersistentVolume{}, ofPV),
		env.WatchDelays(mgr, ofPV),
		controller.Watch(mgr, &standing.Intent{}, func(intent *standing.Intent) []reconcile.Request {
			requests := []reconcile.Request{controller.Named(intent.Name)}
			for _, pv := range r.Cluster.Holders(pvspec.ID(&intent.Spec)) {
				requests = append(requests, controller.Named(pv.Name))
			}
			return requests
		}),
	)
}

func (r *reconciler) owner(req reconcile.Request) fair.Owner {
	return controller.OfPV(r.Cluster.Volume(req.Name))
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.Policy() // It looks at the PVs that are there at start-up, so none may go before.
	view, ok := r.observe(r.Cluster.Volume(req.Name))
	for range controller.MaxSteps {
		if !ok {
			return reconcile.Result{}, nil
		}
		var err error
		action := lifecycle.NextForVolume(view)
		switch action {
		case lifecycle.AdoptLater:
			r.adoptions.Add(req.Name)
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
	return reconcile.Result{}, controller.ErrUnsettled
}

// observe builds a view from the caches. It reports false unless the PV is there
// and is ours to look after.
func (r *reconciler) observe(pv *corev1.PersistentVolume) (lifecycle.VolumeView, bool) {
	facts := r.Cluster.VolumeFacts(pv)
	if facts == nil || !facts.Owned {
		return lifecycle.VolumeView{}, false
	}
	return lifecycle.VolumeView{
		PV: *facts, Node: r.Builder.Node, Intents: r.Ledger.Of(pv),
		MayBeUnanswered: !facts.Dynamic && len(r.Ledger.Unanswered(pv, r.Policy().AtStart.Time)) > 0,
	}, true
}

// confirm builds a view past the caches. It does not search for an intent of another
// name that they lack: a volume with two is deleted only when both allow it.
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
