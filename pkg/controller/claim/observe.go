package claim

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func (r reconciler) waits(claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && claim.Spec.VolumeName == "" && r.Scope.ServesClaim(claim)
}

// classFor returns the class of a claim that this sidecar should provision now, or nil.
func (r reconciler) classFor(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	if !r.waits(claim) {
		return nil
	}
	class, node := r.Cluster.Class(scope.ClassName(claim)), scope.SelectedNode(claim)
	switch {
	case class == nil || !r.Scope.ServesClass(class):
		return nil
	case node == "" && scope.WaitsForConsumer(class):
		return nil
	case r.Scope.Node != "" && node != r.Scope.Node:
		return nil
	default:
		return class
	}
}

// observe builds a view from the caches.
func (r reconciler) observe(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) lifecycle.ClaimView {
	view := lifecycle.ClaimView{
		Now:     time.Now(),
		Inputs:  lifecycle.ClaimInputs{Class: class.UID, SelectedNode: scope.SelectedNode(claim)},
		Orphans: r.Ledger.CleaningUp(claim.Namespace, class.UID, r.Scope.Node), MaxOrphans: r.MaxOrphans,
	}
	if r.Builder.AttributesClasses {
		view.Inputs.AttributesClass = ptr.Deref(claim.Spec.VolumeAttributesClassName, "")
	}

	name := r.Builder.VolumeName(claim.UID)
	switch named := r.Ledger.Cached(name); {
	case slices.ContainsFunc(r.intentsOf(claim), standing.NamedAfterVolume):
		view.HasIntentOrPV = true // Its name is another if the naming flags have changed since.
	case named == nil:
		view.HasIntentOrPV = r.Cluster.Volume(name) != nil || r.Cluster.Reserved(claim.UID)
	case isFor(named, claim):
		view.HasIntentOrPV = true
	default:
		view.NameTakenBy = name
	}
	// This is read last: an intent's refusal is noted before the intent goes.
	view.Memory, view.HadIntent = r.Notes.Claim(claim.UID)
	return view
}

// intentsOf returns the cached intents of this very claim that have had no PV. Superseded ones count too.
func (r reconciler) intentsOf(claim *corev1.PersistentVolumeClaim) []*standing.Intent {
	return slices.DeleteFunc(r.Ledger.OfClaim(client.ObjectKeyFromObject(claim)), func(intent *standing.Intent) bool { return !isFor(intent, claim) })
}

func isFor(intent *standing.Intent, claim *corev1.PersistentVolumeClaim) bool {
	return intent.Spec.Claim != nil && intent.Spec.Claim.UID == claim.UID
}

// stillWaits reports whether uncached reads show the same claim, no intent and no PV.
func (r reconciler) stillWaits(ctx context.Context, cached *corev1.PersistentVolumeClaim) (bool, error) {
	name := r.Builder.VolumeName(cached.UID)
	intent, err := r.Ledger.Live(ctx, name)
	if err != nil || intent != nil && intent.Spec.Driver == r.Scope.Driver {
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
