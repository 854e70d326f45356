package deletion

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/deleter"
	"github.com/volume-ledger/volume-ledger/pkg/fair"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Setup adds the deletion loop, and the pruning of its records, to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := &reconciler{
		Env: env, pruner: &pruner{ledger: env.Ledger}, tries: cache.NewExpiring(), gone: cache.NewExpiring(), announced: cache.NewExpiring(),
		gate: &deleter.Gate{Observer: env.Observer, Cluster: env.Cluster, Ledger: env.Ledger, Client: env.Client, Driver: env.Driver, Settings: env.Builder.Settings, Identity: env.Identity},
	}
	watches := []source.Source{
		controller.Watch(mgr, &corev1.PersistentVolume{}, func(pv *corev1.PersistentVolume) []reconcile.Request {
			if pv.DeletionTimestamp != nil && volumeid.Of(pv).Driver == r.Ledger.Driver() {
				r.pvDeletedAt.Store(pv.DeletionTimestamp)
			}
			return ofPV(pv)
		}),
		controller.Watch(mgr, &standing.Intent{}, ofIntent),
		env.WatchDelays(mgr, ofPV),
		env.WatchPauses(mgr, ofPV, ofIntent),
	}
	if env.Driver.Info().Capabilities.Publish {
		watches = append(watches, controller.Watch(mgr, &storagev1.VolumeAttachment{}, func(attachment *storagev1.VolumeAttachment) []reconcile.Request {
			return ofPV(r.Cluster.Volume(*attachment.Spec.Source.PersistentVolumeName))
		}))
	}
	// The name is that of csi-provisioner's queue of deletions.
	loop := controller.Loop{Name: "volumes", Workers: env.Workers, FirstRetry: env.APIRetry(), Owner: r.owner}
	return errors.Join(mgr.Add(r.pruner), env.Add(mgr, loop, r, watches...))
}

func ofPV(pv *corev1.PersistentVolume) []reconcile.Request {
	if pv == nil {
		return nil
	}
	return []reconcile.Request{controller.Named(volumeid.Of(pv).Key())}
}

func ofIntent(intent *standing.Intent) []reconcile.Request {
	return []reconcile.Request{controller.Named(pvspec.ID(&intent.Spec).Key())}
}

func (r *reconciler) owner(req reconcile.Request) fair.Owner {
	if pvs := r.Cluster.WithKey(req.Name); len(pvs) > 0 {
		return controller.OfPV(pvs[0].PersistentVolume)
	}
	if intents := r.Ledger.WithKey(req.Name); len(intents) > 0 {
		return fair.Owner{Namespace: cluster.ClaimKey(&intents[0].Spec).Namespace}
	}
	return fair.Owner{}
}
