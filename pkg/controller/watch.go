package controller

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Watch wakes a loop for the requests that a change to an object maps to. On an
// update, both the old and the new object are mapped.
func Watch[T client.Object](mgr manager.Manager, kind T, wake func(T) []reconcile.Request) source.Source {
	return source.Kind(mgr.GetCache(), kind, handler.TypedEnqueueRequestsFromMapFunc(
		func(_ context.Context, object T) []reconcile.Request { return wake(object) }))
}
