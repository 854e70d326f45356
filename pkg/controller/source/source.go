// Package source releases the source claims of clones, which the intent loop protects.
//
// A source carries our finalizer exactly while an unsettled intent names it. The
// finalizer is derived from the intents alone, so no crash can leave it behind.
package source

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// idleCheck is how often a terminating source is looked at while it is protected.
// An intent turns idle with time, and between two calls, which no event marks.
const idleCheck = time.Second

type reconciler struct {
	*controller.Env
	// ofOtherDrivers remembers the claims of other drivers. csi-provisioner leaves its
	// finalizer on every source it has had, and each would cost reads at every revisit.
	ofOtherDrivers *controller.Map[types.NamespacedName, types.UID]
}

// Setup adds the source loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env, workers int) error {
	r := reconciler{Env: env, ofOtherDrivers: &controller.Map[types.NamespacedName, types.UID]{}}
	return env.Add(mgr, controller.Loop{Name: "sources", Workers: workers, FirstRetry: env.APIRetry(), Owner: controller.InNamespace}, r,
		controller.Watch(mgr, &corev1.PersistentVolumeClaim{}, func(claim *corev1.PersistentVolumeClaim) []reconcile.Request {
			var requests []reconcile.Request
			if cluster.HasSourceFinalizer(claim) {
				requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})
			}
			if source, ok := cluster.CloneSource(claim); ok {
				requests = append(requests, reconcile.Request{NamespacedName: source})
			}
			return requests
		}),
		controller.Watch(mgr, &standing.Intent{}, func(intent *standing.Intent) []reconcile.Request {
			if source, ok := ledger.SourceKey(intent); ok {
				return []reconcile.Request{{NamespacedName: source}}
			}
			return nil
		}),
	)
}

func (r reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	cached := r.Cluster.Claim(req.NamespacedName)
	if uid, known := r.ofOtherDrivers.Get(req.NamespacedName); known && cached != nil && cached.UID == uid {
		return reconcile.Result{}, nil
	}
	r.ofOtherDrivers.Delete(req.NamespacedName)
	if r.settled(req.NamespacedName, cached) {
		return revisit(cached), nil
	}

	// The claim is read first. An intent that is then missed has yet to write to
	// the claim, and so makes the update below fail, or follows it.
	claim, err := r.liveSource(ctx, req.NamespacedName)
	if claim == nil {
		return reconcile.Result{}, err
	}
	intents, err := r.clonesOf(ctx, claim)
	if err != nil {
		return reconcile.Result{}, err
	}
	view := r.observe(claim, intents)

	if want := lifecycle.NextForSource(view); want != view.Has {
		err = r.setFinalizers(ctx, claim, want)
	}
	switch {
	case ledger.Outdated(err):
		return reconcile.Result{RequeueAfter: r.APIRetry()}, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("updating the finalizers of the source claim: %w", err)
	default:
		return revisit(claim), nil
	}
}

func (r reconciler) setFinalizers(ctx context.Context, claim *corev1.PersistentVolumeClaim, want lifecycle.SourceFinalizers) error {
	if want.Ours {
		controllerutil.AddFinalizer(claim, v1alpha1.SourceFinalizer)
	} else {
		controllerutil.RemoveFinalizer(claim, v1alpha1.SourceFinalizer)
		delete(claim.Annotations, v1alpha1.SourceAnnotation)
	}
	if !want.Upstream {
		controllerutil.RemoveFinalizer(claim, scope.UpstreamSourceFinalizer)
	}
	return r.Client.Update(ctx, claim)
}

func revisit(claim *corev1.PersistentVolumeClaim) reconcile.Result {
	if claim != nil && claim.DeletionTimestamp != nil && cluster.HasSourceFinalizer(claim) {
		return reconcile.Result{RequeueAfter: idleCheck}
	}
	return reconcile.Result{}
}
