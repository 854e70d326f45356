package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/volume-ledger/volume-ledger/pkg/fair"
)

// Loop is a controller in which namespaces take turns.
type Loop struct {
	Name    string
	Workers int
	// FirstRetry is the delay from which errors back off.
	FirstRetry time.Duration
	// Owner is called with the queue locked, so it only looks at the caches.
	Owner func(reconcile.Request) fair.Owner
}

// InNamespace is the Owner of a request for a namespaced object.
func InNamespace(req reconcile.Request) fair.Owner { return fair.Owner{Namespace: req.Namespace} }

// Add has a manager run a loop.
func (e *Env) Add(mgr manager.Manager, loop Loop, r reconcile.Reconciler, watches ...source.Source) error {
	type request = reconcile.Request
	c, err := crcontroller.New(loop.Name, mgr, crcontroller.Options{
		MaxConcurrentReconciles: loop.Workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[request](loop.FirstRetry, e.Backoff.Max),
		NewQueue: func(name string, retries workqueue.TypedRateLimiter[request]) workqueue.TypedRateLimitingInterface[request] {
			delays := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[request]{Name: name, Queue: fair.NewQueue(name, loop.Workers, loop.Owner)})
			return workqueue.NewTypedRateLimitingQueueWithConfig(retries, workqueue.TypedRateLimitingQueueConfig[request]{DelayingQueue: delays})
		},
		Reconciler: reconcile.Func(func(ctx context.Context, req request) (reconcile.Result, error) {
			// The first call scans the intents and PVs that are there at start-up. No loop may change them before.
			e.Observer.Sidecar()
			return r.Reconcile(fair.WithCaller(ctx, loop.Name+"/"+loop.Owner(req).Namespace), req)
		}),
	})
	for _, watch := range watches {
		if err == nil {
			err = c.Watch(watch)
		}
	}
	return err
}

// OfPV is the Owner of work on a PV, which may be nil.
func OfPV(pv *corev1.PersistentVolume) fair.Owner {
	if pv == nil || pv.Spec.ClaimRef == nil {
		return fair.Owner{}
	}
	return fair.Owner{Namespace: pv.Spec.ClaimRef.Namespace}
}
