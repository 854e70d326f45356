// Package placement lets the sidecars of a per-node driver settle among
// themselves which one serves a claim with immediate binding, for which the
// scheduler selects no node.
//
// Invariant: a node is selected only on a claim that has none, by a write that
// fails if another sidecar was first.
package placement

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// leastRetryDelay keeps a base delay of zero from making a busy loop.
const leastRetryDelay = time.Second

// Config is what the loop needs.
type Config struct {
	Builder *request.Builder
	Driver  *driver.Client
	// Client has no cache.
	Client client.Client
	// BaseDelay and MaxDelay spread the sidecars' tries, so that few of them collide.
	BaseDelay, MaxDelay time.Duration
	Workers             int
}

// Setup adds the loop to the manager.
func Setup(mgr manager.Manager, config Config) error {
	r := &reconciler{Config: config, cached: mgr.GetCache(), turns: map[client.ObjectKey]turn{}}
	unplaced := predicate.NewPredicateFuncs(func(claim client.Object) bool { return r.unplaced(claim.(*corev1.PersistentVolumeClaim)) })
	return builder.ControllerManagedBy(mgr).Named("placement").
		For(&corev1.PersistentVolumeClaim{}, builder.WithPredicates(unplaced)).
		Watches(&storagev1.StorageClass{}, handler.EnqueueRequestsFromMapFunc(r.claimsOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: config.Workers}).
		Complete(r)
}

type reconciler struct {
	Config
	cached client.Reader

	mu    sync.Mutex
	turns map[client.ObjectKey]turn
}

// turn is when this sidecar next tries for a claim.
type turn struct {
	claim   types.UID
	attempt int
	due     time.Time
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	claim, class, err := r.candidate(ctx, req.NamespacedName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if claim == nil {
		r.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	}
	if wait := r.untilTurn(claim); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if r.hasRoom(ctx, claim, class) {
		switch err := r.selectThisNode(ctx, claim); {
		case err == nil, apierrors.IsNotFound(err):
			r.forget(req.NamespacedName)
			return reconcile.Result{}, nil
		case !apierrors.IsConflict(err):
			return reconcile.Result{}, fmt.Errorf("selecting node %s: %w", r.Builder.Node, err)
		}
	}
	return reconcile.Result{RequeueAfter: r.postpone(claim)}, nil
}

func (r *reconciler) unplaced(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil && r.Builder.ServesClaim(claim) && request.SelectedNode(claim) == ""
}

// candidate returns the claim and its class, or nil if this node is not to try for it.
func (r *reconciler) candidate(ctx context.Context, key client.ObjectKey) (*corev1.PersistentVolumeClaim, *storagev1.StorageClass, error) {
	claim, class := &corev1.PersistentVolumeClaim{}, &storagev1.StorageClass{}
	if err := r.cached.Get(ctx, key, claim); err != nil || !r.unplaced(claim) {
		return nil, nil, client.IgnoreNotFound(err)
	}
	if err := r.cached.Get(ctx, client.ObjectKey{Name: request.ClassName(claim)}, class); err != nil {
		return nil, nil, client.IgnoreNotFound(err)
	}
	immediate := ptr.Deref(class.VolumeBindingMode, storagev1.VolumeBindingImmediate) == storagev1.VolumeBindingImmediate
	if !immediate || !r.Builder.ServesClass(class) || !r.Builder.AllowsThisNode(class) {
		return nil, nil, nil
	}
	return claim, class, nil
}

func (r *reconciler) claimsOf(ctx context.Context, class client.Object) []reconcile.Request {
	if !r.Builder.ServesClass(class.(*storagev1.StorageClass)) {
		return nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := r.cached.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		klog.FromContext(ctx).Error(err, "Could not list the claims of a class", "class", class.GetName())
	}
	var requests []reconcile.Request
	for i := range claims.Items {
		if claim := &claims.Items[i]; r.unplaced(claim) && request.ClassName(claim) == class.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})
		}
	}
	return requests
}

// hasRoom is true in doubt: CreateVolume has the last word, and only a claim that
// has a node gets events that say what is wrong with it.
func (r *reconciler) hasRoom(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) bool {
	fits, err := r.Builder.HasCapacity(ctx, r.Driver, claim, class)
	if err != nil {
		klog.FromContext(ctx).V(3).Info("Could not ask the driver for its capacity", "err", err)
	}
	return fits || err != nil
}

// selectThisNode writes to a fresh copy, because the cached claim lacks fields.
func (r *reconciler) selectThisNode(ctx context.Context, cached *corev1.PersistentVolumeClaim) error {
	var claim corev1.PersistentVolumeClaim
	if err := r.Client.Get(ctx, client.ObjectKeyFromObject(cached), &claim); err != nil {
		return err
	}
	if claim.UID != cached.UID || !r.unplaced(&claim) {
		return nil
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, request.SelectedNodeAnnotation, r.Builder.Node)
	return r.Client.Update(ctx, &claim)
}

func (r *reconciler) untilTurn(claim *corev1.PersistentVolumeClaim) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(claim)
	if r.turns[key].claim != claim.UID {
		r.turns[key] = turn{claim: claim.UID, due: time.Now().Add(delay(r.BaseDelay, r.MaxDelay, 0, rand.Float64()))}
	}
	return time.Until(r.turns[key].due)
}

func (r *reconciler) postpone(claim *corev1.PersistentVolumeClaim) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(claim)
	attempt := r.turns[key].attempt + 1
	wait := max(delay(r.BaseDelay, r.MaxDelay, attempt, rand.Float64()), leastRetryDelay)
	r.turns[key] = turn{claim: claim.UID, attempt: attempt, due: time.Now().Add(wait)}
	return wait
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.turns, key)
}

// delay doubles base with each attempt up to the limit, and takes a share of base off.
func delay(base, limit time.Duration, attempt int, share float64) time.Duration {
	doubled := limit
	if base <= limit>>attempt {
		doubled = base << attempt
	}
	return doubled - time.Duration(share*float64(base))
}
