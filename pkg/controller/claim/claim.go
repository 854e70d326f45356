// Package claim records an intent for each claim that waits for this driver.
//
// It never calls CreateVolume, and puts no finalizer on the claim.
package claim

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

type reconciler struct {
	*controller.Env
	nodeWaits nodeWaits
}

// Setup adds the claim loop to a manager.
func Setup(mgr manager.Manager, env *controller.Env) error {
	r := reconciler{env, newNodeWaits()}
	return env.Add(mgr, controller.Loop{Name: "claims", Workers: env.Workers, FirstRetry: env.Backoff.Start, Owner: controller.InNamespace}, r,
		controller.Watch(mgr, &corev1.PersistentVolumeClaim{}, func(claim *corev1.PersistentVolumeClaim) []reconcile.Request {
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

func (r reconciler) waits(claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && claim.Spec.VolumeName == "" && r.Builder.ServesClaim(claim)
}

// classFor returns the class of a claim that this sidecar should provision now, or nil.
func (r reconciler) classFor(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	if !r.waits(claim) {
		return nil
	}
	class, node := r.Cluster.Class(request.ClassName(claim)), request.SelectedNode(claim)
	switch {
	case class == nil || !r.Builder.ServesClass(class):
		return nil
	case node == "" && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer:
		return nil
	case r.Builder.Node != "" && node != r.Builder.Node:
		return nil
	default:
		return class
	}
}

func (r reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	claim := r.Cluster.Claim(req.NamespacedName)
	class := r.classFor(claim)
	if class == nil {
		return reconcile.Result{}, nil
	}
	name := r.Builder.VolumeName(claim.UID)
	if served, err := r.served(claim, name); served || err != nil {
		return reconcile.Result{}, r.tell(claim, err)
	}

	note, repeat := r.Notes.Claim(claim.UID)
	if note.Rebuffed == basis(claim, class, r.Builder.AttributesClasses) {
		if note.Reschedule {
			return reconcile.Result{}, r.reschedule(ctx, claim)
		}
		if note.Refusal != nil {
			return r.turnAway(claim, note.Refusal, r.Backoff.Max)
		}
		if wait := time.Until(note.RetryAt); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
	}
	if r.Ledger.CleaningUp(claim.Namespace, class.UID, r.Policy().Node) >= r.MaxOrphans {
		return r.turnAway(claim, fmt.Errorf("this claim waits while its namespace has %d or more orphans of its class, from claims deleted in mid-creation, "+
			"that are still being cleaned up; the limit is --orphan-max-per-namespace, and kubectl volumeledger status shows them", r.MaxOrphans), time.Second)
	}
	if repeat {
		// The claim has had an intent, and the cache may just not know how that ended.
		if waits, err := r.stillWaits(ctx, claim, name); !waits {
			return reconcile.Result{}, r.tell(claim, err)
		}
	}

	switch err := r.record(ctx, claim, class, name); {
	case errors.Is(err, request.ErrPopulator):
		r.Events.Normal(claim, controller.EventProvisioning, "Left to a volume populator: "+err.Error())
		return reconcile.Result{}, nil
	case errors.Is(err, request.ErrReschedule):
		_ = r.tell(claim, err) // Rescheduling is the mend, so there is nothing to retry.
		return reconcile.Result{}, r.reschedule(ctx, claim)
	case waitsForNode(class, err):
		return reconcile.Result{}, r.waitForNode(ctx, claim, err)
	default:
		return reconcile.Result{}, r.tell(claim, err)
	}
}

func basis(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, attributesClasses bool) controller.Basis {
	b := controller.Basis{Class: class.UID, SelectedNode: request.SelectedNode(claim)}
	if attributesClasses {
		b.AttributesClass = ptr.Deref(claim.Spec.VolumeAttributesClassName, "")
	}
	return b
}

// served reports whether the caches show an intent or a PV for the claim.
func (r reconciler) served(claim *corev1.PersistentVolumeClaim, name string) (bool, error) {
	// The intent has another name if the naming flags have changed since.
	for _, intent := range r.Ledger.OfClaim(client.ObjectKeyFromObject(claim)) {
		if intent.Spec.Claim.UID == claim.UID && intent.Name == intent.Spec.VolumeName {
			return true, nil
		}
	}
	if intent := r.Ledger.Cached(name); intent != nil {
		return true, checkOwner(intent, claim)
	}
	return r.Cluster.Volume(name) != nil || r.Cluster.Reserved(claim.UID), nil
}

// checkOwner guards against two claims with one volume name. The driver would
// hand the second claim the first one's data.
func checkOwner(intent *standing.Intent, claim *corev1.PersistentVolumeClaim) error {
	if intent.Spec.Claim != nil && intent.Spec.Claim.UID == claim.UID {
		return nil
	}
	return fmt.Errorf("the volume name %s belongs to another claim; recreate this claim, or raise --volume-name-uuid-length", intent.Name)
}

func (r reconciler) stillWaits(ctx context.Context, cached *corev1.PersistentVolumeClaim, name string) (bool, error) {
	intent, err := r.Ledger.Live(ctx, name)
	if err != nil || intent != nil && intent.Spec.Driver == r.Builder.Driver.Name {
		return false, err
	}
	pv, err := r.Cluster.LiveVolume(ctx, name)
	if err != nil || pv != nil {
		return false, err
	}
	claim, err := r.Cluster.LiveClaim(ctx, client.ObjectKeyFromObject(cached))
	// Any other version is on its way to the cache, and will wake this loop.
	return err == nil && claim != nil && claim.ResourceVersion == cached.ResourceVersion, err
}

func (r reconciler) record(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, name string) error {
	spec, err := r.Builder.Build(ctx, claim, class)
	if _, cloning := cluster.CloneSource(claim); cloning {
		r.Notes.EditClaim(claim.UID, func(note *controller.ClaimNote) { note.Invalid = condemnsClone(err) })
	}
	if err != nil {
		return err
	}
	// The driver may answer with the volume of an earlier request, which somebody has used.
	for _, earlier := range r.Ledger.OfClaim(client.ObjectKeyFromObject(claim)) {
		if earlier.Spec.Claim.UID == claim.UID && standing.MayHoldData(earlier.Spec.HeldAs) {
			spec.HeldAs = earlier.Spec.HeldAs
		}
	}
	// Reading the secret first spares the ledger an intent that could not be sent.
	secret, err := request.ReadSecret(ctx, r.Client, spec.SecretRef)
	if err != nil {
		return err
	}
	recording := ledger.NewRecording()
	r.Notes.MarkClaim(claim.UID)
	r.Notes.HandOver(recording, secret)
	r.Traffic.Note()

	switch _, err := r.Ledger.RecordAs(ctx, recording, name, *spec); {
	case err == nil:
		klog.FromContext(ctx).V(2).Info("Recorded an intent", "intent", name)
		return nil
	case !apierrors.IsAlreadyExists(err):
		return fmt.Errorf("no volume is created until the ledger can be written: %w", err)
	}
	existing, err := r.Ledger.Live(ctx, name)
	if err != nil || existing == nil {
		return err
	}
	if existing.Spec.Driver != spec.Driver {
		// Its end is not watched, so this has to be an error, which is retried.
		return fmt.Errorf("driver %s has a request for this claim still; its sidecar must settle intent %s, or you forget it", existing.Spec.Driver, name)
	}
	return checkOwner(existing, claim)
}

// condemnsClone reports whether an error says that a source does not fit, and not
// just that it could not be read.
func condemnsClone(err error) bool {
	_, ofSource := errors.AsType[request.SourceError](err)
	_, transport := errors.AsType[*url.Error](err)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return ofSource && !transport && (!answered || apierrors.IsNotFound(err))
}

// tell puts an error, if there is one, on the claim.
func (r reconciler) tell(claim *corev1.PersistentVolumeClaim, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	var source string
	if claim.Spec.DataSource != nil {
		source = claim.Spec.DataSource.Kind
	}
	r.Metrics.ProvisionFailed(request.ClassName(claim), source)
	r.Events.Warning(claim, controller.EventProvisioningFailed, err.Error())
	return err
}

// turnAway has a claim looked at again, and tells it why no more often than after the longest backoff.
func (r reconciler) turnAway(claim *corev1.PersistentVolumeClaim, why error, again time.Duration) (reconcile.Result, error) {
	r.Notes.EditClaim(claim.UID, func(note *controller.ClaimNote) {
		if time.Since(note.ToldAt) >= r.Backoff.Max {
			note.ToldAt, _ = time.Now(), r.tell(claim, why)
		}
	})
	return reconcile.Result{RequeueAfter: again}, nil
}

// reschedule hands a claim back to the scheduler.
func (r reconciler) reschedule(ctx context.Context, cached *corev1.PersistentVolumeClaim) error {
	claim, err := r.Cluster.LiveClaim(ctx, client.ObjectKeyFromObject(cached))
	if err != nil {
		return err
	}
	if r.waits(claim) && claim.UID == cached.UID && request.SelectedNode(claim) == request.SelectedNode(cached) {
		delete(claim.Annotations, request.SelectedNodeAnnotation)
		delete(claim.Annotations, request.AlphaSelectedNodeAnnotation)
		if err := r.Client.Update(ctx, claim); err != nil {
			return fmt.Errorf("taking the claim off its node: %w", err)
		}
		klog.FromContext(ctx).V(2).Info("Sent the claim back to the scheduler", "node", request.SelectedNode(cached))
	}
	r.Notes.EditClaim(cached.UID, func(note *controller.ClaimNote) { note.Reschedule = false })
	return nil
}
