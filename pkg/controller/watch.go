package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// Watch wakes a loop for the requests that a change to an object maps to. On an
// update, both the old and the new object are mapped.
func Watch[T client.Object](mgr manager.Manager, kind T, wake func(T) []reconcile.Request) source.Source {
	return source.Kind(mgr.GetCache(), kind, handler.TypedEnqueueRequestsFromMapFunc(
		func(_ context.Context, object T) []reconcile.Request { return wake(object) }))
}

// WatchDelays wakes a loop for each PV of a class that has, or had, a deletion delay.
func (e *Env) WatchDelays(mgr manager.Manager, wake func(*corev1.PersistentVolume) []reconcile.Request) source.Source {
	return Watch(mgr, &storagev1.StorageClass{}, func(class *storagev1.StorageClass) (requests []reconcile.Request) {
		if metav1.HasAnnotation(class.ObjectMeta, v1alpha1.DeletionDelayAnnotation) {
			for _, pv := range e.Cluster.Volumes() {
				if volumehelpers.GetPersistentVolumeClass(pv) == class.Name {
					requests = append(requests, wake(pv)...)
				}
			}
		}
		return requests
	})
}

// WatchPauses wakes a loop for every PV, and every intent, when a pause of the driver begins or ends.
func (e *Env) WatchPauses(mgr manager.Manager, ofPV func(*corev1.PersistentVolume) []reconcile.Request, ofIntent func(*standing.Intent) []reconcile.Request) source.Source {
	return Watch(mgr, &v1alpha1.DeletionPause{}, func(pause *v1alpha1.DeletionPause) (requests []reconcile.Request) {
		if !slices.Contains(v1alpha1.PauseNames(e.Ledger.Driver()), pause.Name) {
			return nil
		}
		for _, pv := range e.Cluster.Volumes() {
			requests = append(requests, ofPV(pv)...)
		}
		for _, intent := range e.Ledger.All() {
			requests = append(requests, ofIntent(intent)...)
		}
		return requests
	})
}
