// Package placement lets the sidecars of a per-node driver decide among
// themselves which one serves a claim with immediate binding, for which the
// scheduler selects no node.
//
// Invariant: a node is selected only on a claim that has none, by a write that
// fails if another sidecar was first.
package placement

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
)

// Config is what the loop needs.
type Config struct {
	Builder *request.Builder
	Driver  *driver.Client
	// Client has no cache.
	Client client.Client
	// BaseDelay and MaxDelay spread the sidecars' attempts, so that few of them collide.
	BaseDelay, MaxDelay time.Duration
	Workers             int
}

// Setup adds the loop to the manager.
func Setup(mgr manager.Manager, config Config) error {
	r := &reconciler{Config: config, cached: mgr.GetCache(), schedule: schedule{
		baseDelay: config.BaseDelay, maxDelay: config.MaxDelay, next: map[client.ObjectKey]attempt{},
	}}
	withoutNode := predicate.NewPredicateFuncs(func(claim client.Object) bool {
		return needsNode(config.Builder.Settings, claim.(*corev1.PersistentVolumeClaim))
	})
	return builder.ControllerManagedBy(mgr).Named("placement").
		For(&corev1.PersistentVolumeClaim{}, builder.WithPredicates(withoutNode)).
		Watches(&storagev1.StorageClass{}, handler.EnqueueRequestsFromMapFunc(r.claimsOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: config.Workers}).
		Complete(r)
}

type reconciler struct {
	Config
	cached   client.Reader
	schedule schedule
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	claim, class, err := r.observe(ctx, req.NamespacedName)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if apierrors.IsNotFound(err) || !mayTake(r.Builder.Settings, claim, class) {
		r.schedule.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	}
	if wait := r.schedule.untilDue(claim); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if r.hasCapacity(ctx, claim, class) {
		switch err := r.selectThisNode(ctx, claim); {
		case err == nil, apierrors.IsNotFound(err):
			r.schedule.forget(req.NamespacedName)
			return reconcile.Result{}, nil
		case !apierrors.IsConflict(err):
			return reconcile.Result{}, fmt.Errorf("selecting node %s: %w", r.Builder.Node, err)
		}
	}
	return reconcile.Result{RequeueAfter: r.schedule.backOff(claim)}, nil
}

func (r *reconciler) observe(ctx context.Context, key client.ObjectKey) (*corev1.PersistentVolumeClaim, *storagev1.StorageClass, error) {
	claim, class := &corev1.PersistentVolumeClaim{}, &storagev1.StorageClass{}
	if err := r.cached.Get(ctx, key, claim); err != nil {
		return nil, nil, err
	}
	return claim, class, r.cached.Get(ctx, client.ObjectKey{Name: scope.ClassName(claim)}, class)
}

// mayTake reports whether this sidecar may select its own node for a claim.
func mayTake(s request.Settings, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) bool {
	return needsNode(s, claim) && !scope.WaitsForConsumer(class) && s.Scope().ServesClass(class) && s.AllowsThisNode(class)
}

func needsNode(s request.Settings, claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName == "" && claim.DeletionTimestamp == nil && s.Scope().ServesClaim(claim) && scope.SelectedNode(claim) == ""
}

func (r *reconciler) claimsOf(ctx context.Context, class client.Object) []reconcile.Request {
	if !r.Builder.Scope().ServesClass(class.(*storagev1.StorageClass)) {
		return nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := r.cached.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		klog.FromContext(ctx).Error(err, "Could not list the claims of a class", "class", class.GetName())
	}
	var requests []reconcile.Request
	for i := range claims.Items {
		if claim := &claims.Items[i]; needsNode(r.Builder.Settings, claim) && scope.ClassName(claim) == class.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})
		}
	}
	return requests
}

// hasCapacity is true if the capacity is unknown. CreateVolume then decides, and the
// claim gets events that say what is wrong, which a claim without a node does not.
func (r *reconciler) hasCapacity(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) bool {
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
	if claim.UID != cached.UID || !needsNode(r.Builder.Settings, &claim) {
		return nil
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, scope.SelectedNodeAnnotation, r.Builder.Node)
	return r.Client.Update(ctx, &claim)
}
