package claim

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// Setup adds the claim loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := reconciler{env, newNodeWaits()}
	return env.Add(mgr, controller.Loop{Name: "claims", Workers: env.Workers, FirstRetry: env.Backoff.Start, Owner: controller.InNamespace}, r,
		controller.Watch(mgr, &corev1.PersistentVolumeClaim{}, func(claim *corev1.PersistentVolumeClaim) []reconcile.Request {
			if r.waits(claim) {
				r.Traffic.RecordProgress() // The controller manager is at work on our claims.
			}
			return r.waiting(claim)
		}),
		controller.Watch(mgr, &storagev1.StorageClass{}, func(class *storagev1.StorageClass) []reconcile.Request {
			return r.waiting(r.Cluster.UnboundClaims(class.Name)...)
		}),
		controller.Watch(mgr, &standing.Intent{}, func(intent *standing.Intent) []reconcile.Request {
			claim := r.Cluster.Claim(cluster.ClaimKey(&intent.Spec))
			requests := r.waiting(claim)
			if len(requests) > 0 {
				r.Notes.MarkClaim(pvspec.Last(&intent.Spec).Claim.UID)
			}
			return requests
		}),
		controller.Watch(mgr, &corev1.PersistentVolume{}, func(pv *corev1.PersistentVolume) []reconcile.Request {
			if ref := pv.Spec.ClaimRef; ref != nil {
				return r.waiting(r.Cluster.Claim(client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}))
			}
			return nil
		}),
	)
}

func (r reconciler) waiting(claims ...*corev1.PersistentVolumeClaim) []reconcile.Request {
	var requests []reconcile.Request
	for _, claim := range claims {
		if r.waits(claim) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)})
		}
	}
	return requests
}
