// Package source releases the source claims of clones, which the intent loop holds.
//
// A source carries our finalizer exactly while an unsettled intent names it. The
// finalizer is derived from the intents alone, so no crash can strand it.
package source

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// idleCheck is how often a terminating source is looked at while it is held.
// An intent turns idle with time, and between two calls, which no event marks.
const idleCheck = time.Second

func held(claim *corev1.PersistentVolumeClaim) bool {
	return controllerutil.ContainsFinalizer(claim, v1alpha1.SourceFinalizer)
}

type reconciler struct {
	*controller.Env
	// foreign remembers the claims of other drivers. csi-provisioner leaves its
	// finalizer on every source it has had, and each would cost reads at every revisit.
	foreign *controller.Map[types.NamespacedName, types.UID]
}

// Setup adds the source loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env, workers int) error {
	r := reconciler{Env: env, foreign: &controller.Map[types.NamespacedName, types.UID]{}}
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
	claim, intents := r.Cluster.Claim(req.NamespacedName), r.Ledger.OfSource(req.NamespacedName)
	if uid, known := r.foreign.Get(req.NamespacedName); known && claim != nil && claim.UID == uid {
		return reconcile.Result{}, nil
	}
	r.foreign.Delete(req.NamespacedName)
	// The cache has a claim of a hand-made PV only while that is held.
	if claim == nil && len(intents) == 0 || claim != nil && r.settled(claim, intents) {
		return revisit(claim), nil
	}

	// The claim is read first. An intent that is then missed has yet to write to
	// the claim, and so makes the update below fail, or follows it.
	claim, err := r.Cluster.LiveClaim(ctx, req.NamespacedName)
	if claim == nil {
		return reconcile.Result{}, err
	}
	if ours, err := r.ours(ctx, claim); !ours {
		if err == nil && claim.Spec.VolumeName != "" && cluster.HasSourceFinalizer(claim) {
			r.foreign.Set(req.NamespacedName, claim.UID)
		}
		return reconcile.Result{}, err
	}
	if intents, err = r.clonesOf(ctx, claim); err != nil {
		return reconcile.Result{}, err
	}
	if r.settled(claim, intents) {
		return revisit(claim), nil
	}
	claim.Finalizers = r.finalizers(claim, intents)
	if !held(claim) {
		delete(claim.Annotations, v1alpha1.SourceAnnotation)
	}
	switch err := r.Client.Update(ctx, claim); {
	case ledger.Outdated(err):
		return reconcile.Result{RequeueAfter: r.APIRetry()}, nil
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("updating the finalizers of the source claim: %w", err)
	default:
		return revisit(claim), nil
	}
}

// clonesOf returns at least the intents that have taken hold of a source. A sidecar
// takes hold only for one that it has cached, so only other nodes' need a listing. So does
// a terminating source, which could not be held again if a paused ex-leader let it go.
func (r reconciler) clonesOf(ctx context.Context, source *corev1.PersistentVolumeClaim) ([]*standing.Intent, error) {
	if r.Policy().Node == "" && source.DeletionTimestamp == nil {
		return r.Ledger.OfSource(client.ObjectKeyFromObject(source)), nil
	}
	return r.Ledger.Select(ctx, v1alpha1.FieldSourceUID, string(source.UID))
}

func revisit(claim *corev1.PersistentVolumeClaim) reconcile.Result {
	if claim != nil && claim.DeletionTimestamp != nil && cluster.HasSourceFinalizer(claim) {
		return reconcile.Result{RequeueAfter: idleCheck}
	}
	return reconcile.Result{}
}

func (r reconciler) settled(claim *corev1.PersistentVolumeClaim, intents []*standing.Intent) bool {
	return slices.Equal(claim.Finalizers, r.finalizers(claim, intents))
}

// finalizers returns those that a claim should have.
func (r reconciler) finalizers(claim *corev1.PersistentVolumeClaim, intents []*standing.Intent) []string {
	terminating := claim.DeletionTimestamp != nil
	var pinned, called bool
	for _, intent := range intents {
		if intent.Spec.Source.UID == claim.UID && lifecycle.PinsSource(intent, terminating, r.idle(intent)) {
			pinned = true
			called = called || standing.StageOf(intent) == standing.StageInDoubt || r.Notes.Intent(intent).HoldsSource
		}
	}
	// csi-provisioner's finalizer stands for a call that it may have left running.
	wanted := pinned || slices.ContainsFunc(r.Cluster.Clones(client.ObjectKeyFromObject(claim)), func(clone *corev1.PersistentVolumeClaim) bool {
		note, _ := r.Notes.Claim(clone.UID)
		return !terminating || !note.Invalid && note.Rebuffs == 0 && !clone.CreationTimestamp.After(claim.DeletionTimestamp.Time)
	})
	finalizers := slices.DeleteFunc(slices.Clone(claim.Finalizers), func(finalizer string) bool {
		return finalizer == v1alpha1.SourceFinalizer && !pinned || finalizer == request.UpstreamSourceFinalizer && !wanted
	})
	// The intent loop takes the first hold. This puts back one that was stripped.
	if called && !terminating && !held(claim) {
		finalizers = append(finalizers, v1alpha1.SourceFinalizer)
	}
	return finalizers
}

// idle takes another node's word, but for our own intents goes by what this
// process has seen: the status may be from before a call that a crash cut off.
func (r reconciler) idle(intent *standing.Intent) bool {
	policy := r.Policy()
	if intent.Spec.Node != policy.Node {
		return intent.Status.SourceIdle
	}
	return r.Notes.Intent(intent).Memory.Idle(clock.Now(), policy.GracePeriod) && !r.Driver.Busy(intent.Spec.VolumeName)
}

// ours reports whether a claim's volume is this driver's. Any other sidecar
// cannot see the intents that hold it.
func (r reconciler) ours(ctx context.Context, claim *corev1.PersistentVolumeClaim) (bool, error) {
	pv := r.Cluster.Volume(claim.Spec.VolumeName)
	if pv == nil {
		var err error
		if pv, err = r.Cluster.LiveVolume(ctx, claim.Spec.VolumeName); err != nil {
			return false, err
		}
	}
	if pv == nil {
		return r.Builder.ServesClaim(claim), nil
	}
	return !r.Cluster.VolumeFacts(pv).Foreign, nil
}
