// Package cleanup deletes the volumes of orphaned intents.
//
// It is the only deleter of volumes that have no PV. Each call to DeleteVolume
// follows a check past every cache, and the discarded mark on the intent.
package cleanup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

type reconciler struct {
	*controller.Env
	// backoffs holds the memory of failed deletions, by intent name.
	backoffs controller.Map[string, lifecycle.Memory]
}

// Setup adds the cleanup loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	return builder.ControllerManagedBy(mgr).Named("orphans").
		WithOptions(env.Options(env.Workers, env.APIRetry())).
		WatchesRawSource(controller.Watch(mgr, &lifecycle.Intent{}, func(intent *lifecycle.Intent) []reconcile.Request {
			if intent.Status.Phase != v1alpha1.PhaseOrphaned && !intent.Spec.Discarded {
				return nil
			}
			return []reconcile.Request{controller.Named(intent.Name)}
		})).
		Complete(&reconciler{Env: env})
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	intent := r.Ledger.Cached(req.Name)
	if intent == nil || !intent.Spec.Discarded {
		r.backoffs.Delete(req.Name)
	}
	if intent == nil {
		return reconcile.Result{}, nil
	}
	memory, _ := r.backoffs.Get(req.Name)
	view := r.Observe(intent, memory)
	for range controller.MaxSteps {
		var err error
		switch step := lifecycle.Discard(view); step.Action {
		case lifecycle.Rest:
			if view.Confirmed && step.Until.IsZero() {
				// The caches say due and the API server does not. Should the caches
				// be right again later, no event need say so.
				step.Until = time.Now().Add(r.Backoff.Max)
			}
			return controller.Until(step.Until), nil
		case lifecycle.Confirm:
			view, err = r.confirm(ctx, view)
		case lifecycle.Write:
			view.Intent, err = r.Ledger.Write(ctx, view.Intent, step.Spec)
		case lifecycle.Refuse:
			if _, err = r.Ledger.Refuse(ctx, view.Intent, step); err == nil {
				r.Events.Warning(view.Intent, controller.EventOrderRefused, step.Why)
			}
			view.Intent = nil
		case lifecycle.Close:
			klog.FromContext(ctx).Info("Closing the intent and keeping its volume", "why", step.Why)
			view.Intent, err = nil, r.Ledger.Delete(ctx, view.Intent)
		case lifecycle.DeleteVolume:
			view, err = r.deleteVolume(ctx, view)
		default:
			err = fmt.Errorf("the cleanup loop has no action %q", step.Action)
		}
		if ledger.Outdated(err) {
			return reconcile.Result{RequeueAfter: r.APIRetry()}, nil
		}
		if err != nil || view.Intent == nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{}, controller.ErrUnsettled
}

// confirm reads everything past the cache. A volume passes from an intent to a
// PV by the PV being created first, so reading intents first cannot miss both.
func (r *reconciler) confirm(ctx context.Context, view lifecycle.View) (lifecycle.View, error) {
	spec := view.Intent.Spec
	intents, err := r.Ledger.LiveWithHandle(ctx, ledger.ID(view.Intent))
	if err != nil {
		return view, err
	}
	self := slices.IndexFunc(intents, func(intent *lifecycle.Intent) bool { return intent.UID == view.Intent.UID })
	if self < 0 {
		return lifecycle.View{}, nil
	}
	view.Intent, view.Twins = intents[self], controller.Others(intents, intents[self])

	key := cluster.ClaimKey(&spec)
	claim, err := r.Cluster.LiveClaim(ctx, key)
	if err != nil {
		return view, err
	}
	findings, err := r.Cluster.Census(ctx, cluster.Question{
		Volume: ledger.ID(view.Intent), Name: lifecycle.PVName(view.Intent), Class: cluster.ClassName(&spec), Claim: key,
	})
	if err != nil {
		return view, err
	}
	view.Claim, view.Class = cluster.ClaimFacts(claim), findings.Class
	view.Named, view.Holders, view.Namesake = findings.Named, findings.Holders, findings.Namesake

	byName := spec.DataSharing == v1alpha1.DataSharingByClaimName || view.Class != nil && view.Class.Sharing == v1alpha1.DataSharingByClaimName
	if byName && !view.Namesake && spec.Claim != nil {
		neighbours, err := r.Ledger.Select(ctx, v1alpha1.FieldClaimNamespace, key.Namespace)
		if err != nil {
			return view, err
		}
		view.Namesake = slices.ContainsFunc(neighbours, func(other *lifecycle.Intent) bool {
			return other.UID != view.Intent.UID && cluster.ClaimKey(&other.Spec) == key && view.MayHoldData(other)
		})
	}
	view.Now, view.Confirmed = time.Now(), true
	return view, nil
}

// deleteVolume returns a view with no intent once that is gone, and otherwise one that backs off.
func (r *reconciler) deleteVolume(ctx context.Context, view lifecycle.View) (lifecycle.View, error) {
	intent := view.Intent
	secret, missing, err := r.DeletionSecret(ctx, intent.Spec.SecretRef)
	if err != nil {
		return view, err
	}
	if remembered := r.Notes.Intent(intent).Secret; missing != nil && remembered != nil {
		secret, missing = remembered, nil
	}
	// The reads since the intent's may have taken long. If another process has finished
	// this deletion meanwhile, the handle may name the claim's next volume by now.
	if err := r.Ledger.CheckUnchanged(ctx, intent); err != nil {
		return view, err
	}
	err = r.Driver.DeleteVolume(ctx, controller.Target(intent), &csi.DeleteVolumeRequest{VolumeId: intent.Spec.VolumeHandle, Secrets: secret})
	if err != nil {
		return r.backOff(ctx, view, controller.WithoutSecret(err, missing))
	}
	r.VolumeChanged(cluster.ClassName(&intent.Spec), controller.Topology(&intent.Spec))
	klog.FromContext(ctx).Info("Deleted an orphaned volume", "handle", intent.Spec.VolumeHandle, "claim", cluster.ClaimKey(&intent.Spec))
	if err := r.Ledger.Delete(ctx, intent); err != nil {
		return view, err
	}
	r.Metrics.Reclaimed(intent.Spec.Size.Value())
	r.Events.Normal(intent, controller.EventOrphanDeleted, fmt.Sprintf("Deleted volume %s, which had no PersistentVolume", intent.Spec.VolumeHandle))
	return lifecycle.View{}, nil
}

func (r *reconciler) backOff(ctx context.Context, view lifecycle.View, cause error) (lifecycle.View, error) {
	failure := r.Failure(v1alpha1.OperationDeleteVolume, cause)
	klog.FromContext(ctx).Info("A try failed", "operation", failure.Operation, "err", failure.Message)
	// Whatever comes next has to be confirmed anew.
	view.Now, view.Confirmed = time.Now(), false
	view.Memory = view.AfterSetback(lifecycle.Setback{Answer: driver.Failed, Failure: failure}, r.Backoff)
	status := lifecycle.AfterFailedDeletion(view)
	view.Memory.Setback = nil
	r.backoffs.Set(view.Intent.Name, view.Memory)

	var err error
	view.Intent, err = r.Ledger.Report(ctx, view.Intent, &status)
	return view, err
}
