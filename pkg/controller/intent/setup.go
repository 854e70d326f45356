package intent

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/fair"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// Setup adds the intent loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := &reconciler{Env: env}
	ofPV := func(pv *corev1.PersistentVolume) []reconcile.Request { return controller.Requests(r.Ledger.Of(pv)) }
	return env.Add(mgr, controller.Loop{Name: "intents", Workers: env.Workers, FirstRetry: env.APIRetry(), Owner: r.owner}, r,
		controller.Watch(mgr, &standing.Intent{}, func(intent *standing.Intent) []reconcile.Request {
			// The request that replaced a copy may be waiting for that to go.
			return append(controller.Requests(r.Ledger.WithHandle(pvspec.ID(&intent.Spec))), controller.Named(intent.Name), controller.Named(intent.Spec.VolumeName))
		}),
		controller.Watch(mgr, &corev1.PersistentVolumeClaim{}, func(claim *corev1.PersistentVolumeClaim) []reconcile.Request {
			intents := r.Ledger.OfClaim(client.ObjectKeyFromObject(claim))
			r.Observer.Tracker.Claim(claim, intents)
			return controller.Requests(intents)
		}),
		controller.Watch(mgr, &corev1.PersistentVolume{}, func(pv *corev1.PersistentVolume) []reconcile.Request {
			return controller.Requests(append(r.Ledger.Of(pv), r.Observer.Tracker.PV(pv)...))
		}),
		controller.Watch(mgr, &storagev1.StorageClass{}, func(class *storagev1.StorageClass) []reconcile.Request {
			return controller.Requests(r.Ledger.OfClass(class.Name))
		}),
		env.WatchDelays(mgr, ofPV),
		env.WatchPauses(mgr, ofPV, func(intent *standing.Intent) []reconcile.Request {
			return []reconcile.Request{controller.Named(intent.Name)}
		}),
	)
}

// owner lets waiting claims go before orphans. An intent that has had a PV makes no
// call, so those share one turn, and never wait behind a namespace's slow calls.
func (r *reconciler) owner(req reconcile.Request) fair.Owner {
	intent := r.Ledger.Cached(req.Name)
	if intent == nil || !standing.StageOf(intent).Open() {
		return fair.Owner{}
	}
	return fair.Owner{Namespace: cluster.ClaimKey(&intent.Spec).Namespace, Background: intent.Status.Phase == v1alpha1.PhaseOrphaned}
}
