// Package volume looks after PVs: it deletes the volumes of Released ones, keeps
// the PV finalizer right, and adopts PVs that have no intent.
//
// It is the only deleter of volumes that have a PV, and deletes one only while
// that PV, read past the cache, is Released with the policy Delete.
package volume

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// freshRelease allows for the time of a release being rounded down to the second.
const freshRelease = 2 * time.Second

type reconciler struct {
	*controller.Env
	adoptions    *controller.Backlog
	adoptionRate *rate.Limiter
	// delayed is the set of PVs whose deletion had to be put off.
	delayed controller.Map[string, struct{}]
}

// Setup adds the volume loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := &reconciler{Env: env, adoptionRate: rate.NewLimiter(adoptionsPerSecond, 1)}
	r.adoptions = env.NewBacklog("adoptions", 1, r.adoptLater)
	if err := mgr.Add(r.adoptions); err != nil {
		return err
	}
	loop := builder.ControllerManagedBy(mgr).Named("volumes").
		WithOptions(env.Options(env.Workers, env.Backoff.Start)).
		WatchesRawSource(controller.Watch(mgr, &corev1.PersistentVolume{}, func(pv *corev1.PersistentVolume) []reconcile.Request {
			return r.related(pv.Name, request.IDOf(pv))
		})).
		WatchesRawSource(controller.Watch(mgr, &lifecycle.Intent{}, func(intent *lifecycle.Intent) []reconcile.Request {
			return r.related(intent.Name, ledger.ID(intent))
		}))
	if env.Driver.Info().Capabilities.Publish {
		loop = loop.WatchesRawSource(controller.Watch(mgr, &storagev1.VolumeAttachment{}, func(attachment *storagev1.VolumeAttachment) []reconcile.Request {
			if name := attachment.Spec.Source.PersistentVolumeName; name != nil {
				return r.related(*name, request.VolumeID{})
			}
			return nil
		}))
	}
	return loop.Complete(r)
}

// related returns the PV of a name and those of a volume.
func (r *reconciler) related(name string, id request.VolumeID) []reconcile.Request {
	var requests []reconcile.Request
	if _, delayed := r.delayed.Get(name); delayed || r.Cluster.Volume(name) != nil {
		requests = append(requests, controller.Named(name))
	}
	for _, holder := range r.Cluster.Holders(id) {
		requests = append(requests, controller.Named(holder.Name))
	}
	return requests
}

// observed is a view with the PV that it describes.
type observed struct {
	lifecycle.VolumeView
	pv *corev1.PersistentVolume
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.Policy() // It weighs the PVs that are there at start-up, so none may go before.
	seen, ok := r.observe(r.Cluster.Volume(req.Name))
	if !ok {
		r.delayed.Delete(req.Name)
		return reconcile.Result{}, nil
	}
	for range controller.MaxSteps {
		step := lifecycle.NextForVolume(seen.VolumeView)
		again, err := r.act(ctx, seen, step)
		if !again && !ledger.Outdated(err) {
			return reconcile.Result{}, err
		}
		before := seen
		if seen, ok, err = r.confirm(ctx, req.Name); !ok {
			if err != nil && ctx.Err() == nil && before.PV.Doomed() {
				r.Events.Warning(before.pv, controller.EventVolumeFailedDelete, "The checks before a deletion failed: "+err.Error())
			}
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, controller.ErrUnsettled
}

// act reports whether the step calls for another decision, on a confirmed view.
func (r *reconciler) act(ctx context.Context, seen observed, step lifecycle.VolumeStep) (bool, error) {
	switch step.Action {
	case lifecycle.LeaveVolume:
		if seen.NeedsIntent() {
			r.adoptions.Add(seen.pv.Name)
		}
		return false, nil
	case lifecycle.ConfirmVolume:
		return true, nil
	case lifecycle.Follow:
		_, err := r.Ledger.Write(ctx, step.Intents[0], step.Spec)
		return err == nil, err
	case lifecycle.Adopt:
		err := r.adopt(ctx, seen)
		return err == nil, err
	case lifecycle.AddFinalizer:
		return false, r.patchFinalizer(ctx, seen.pv, add)
	case lifecycle.DropFinalizer:
		return false, r.patchFinalizer(ctx, seen.pv, drop)
	case lifecycle.AwaitDetach:
		r.delayed.Set(seen.pv.Name, struct{}{})
		r.Events.Warning(seen.pv, controller.EventVolumeFailedDelete, "The volume is still attached to a node. It is deleted once its VolumeAttachment is gone.")
		return false, nil
	case lifecycle.Reclaim, lifecycle.Unlink:
		err := r.reclaim(ctx, seen.pv, step)
		if err != nil {
			r.delayed.Set(seen.pv.Name, struct{}{})
		}
		return false, err
	default:
		return false, fmt.Errorf("the volume loop has no action %q", step.Action)
	}
}

// observe builds a view from the caches. It reports false unless the PV is there
// and is ours to look after.
func (r *reconciler) observe(pv *corev1.PersistentVolume) (observed, bool) {
	// An annotation alone does not make another driver's handle ours to delete.
	if pv == nil || !r.Builder.OwnsVolume(pv) || !r.Cluster.Serves(pv) {
		return observed{}, false
	}
	id := request.IDOf(pv)
	return observed{pv: pv, VolumeView: lifecycle.VolumeView{
		PV:        *r.Cluster.VolumeFacts(pv),
		Node:      r.Builder.Node,
		Reachable: r.Builder.ReachesVolume(pv),
		Attached:  r.Cluster.Attached(pv.Name),
		Named:     r.Ledger.Cached(pv.Name),
		Intents:   r.Ledger.WithHandle(id),
		Others:    others(r.Cluster.Holders(id), pv),
	}}, true
}

func others(holders []lifecycle.PV, pv *corev1.PersistentVolume) []lifecycle.PV {
	return slices.DeleteFunc(holders, func(holder lifecycle.PV) bool { return holder.Name == pv.Name })
}

// confirm builds a view past the caches. The PV is read last, so that as little
// as can be lies between the reading of its policy and DeleteVolume.
func (r *reconciler) confirm(ctx context.Context, name string) (observed, bool, error) {
	cached, ok := r.observe(r.Cluster.Volume(name))
	if !ok {
		return observed{}, false, nil
	}
	id := request.IDOf(cached.pv)
	named, intents, err := r.liveIntents(ctx, name, id)
	if err != nil {
		return observed{}, false, err
	}

	var findings cluster.Findings
	census := cached.PV.Doomed() && !r.justReleased(cached.pv)
	if census {
		if findings, err = r.Cluster.Census(ctx, cluster.Question{Volume: id}); err != nil {
			return observed{}, false, err
		}
	}
	pv, err := r.Cluster.LiveVolume(ctx, name)
	seen, ok := r.observe(pv)
	// If the cache is behind in either way, its catching up wakes this loop.
	if err != nil || !ok || pv.UID != cached.pv.UID || seen.PV.Doomed() && !cached.PV.Doomed() {
		return observed{}, false, err
	}
	seen.Confirmed, seen.Named, seen.Intents = true, named, intents
	if census {
		seen.Others = others(findings.Holders, pv)
	}
	return seen, true, nil
}

// justReleased reports whether the cache can stand in for a listing of all PVs.
// A watch is ordered, so a cache that shows a PV Released shows every PV made
// before, and one made moments after could not have counted on being in time.
func (r *reconciler) justReleased(pv *corev1.PersistentVolume) bool {
	_, delayed := r.delayed.Get(pv.Name)
	released := pv.Status.LastPhaseTransitionTime
	return !delayed && released != nil && time.Since(released.Time).Abs() < freshRelease
}

// liveIntents reads the intent of a name and those of a handle.
func (r *reconciler) liveIntents(ctx context.Context, name string, id request.VolumeID) (*lifecycle.Intent, []*lifecycle.Intent, error) {
	intents, err := r.Ledger.LiveWithHandle(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(intents, func(intent *lifecycle.Intent) bool { return intent.Name == name }); i >= 0 {
		return intents[i], intents, nil
	}
	named, err := r.Ledger.Live(ctx, name)
	if named != nil && id.Same(ledger.ID(named)) {
		intents = append(intents, named) // It got its handle between the two reads.
	}
	return named, intents, err
}
