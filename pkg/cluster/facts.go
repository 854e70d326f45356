package cluster

import (
	"bytes"
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// ClaimFacts reduces a claim, which may be nil, to what decisions need.
func ClaimFacts(claim *corev1.PersistentVolumeClaim) *standing.Claim {
	if claim == nil {
		return nil
	}
	return &standing.Claim{
		UID:          claim.UID,
		VolumeName:   claim.Spec.VolumeName,
		Bound:        metav1.HasAnnotation(claim.ObjectMeta, bindCompletedAnnotation),
		SelectedNode: scope.SelectedNode(claim),
	}
}

// ClassFacts returns the terms of a class for a claim. Either may be nil.
func (r *Reader) ClassFacts(class *storagev1.StorageClass, claim *corev1.PersistentVolumeClaim) *classpolicy.Terms {
	if class == nil {
		return nil
	}
	return new(r.scope.Terms(class, claim))
}

// VolumeFacts says what a PV, which may be nil, is to this sidecar.
func (r *Reader) VolumeFacts(pv *corev1.PersistentVolume) *standing.PV {
	if pv == nil {
		return nil
	}
	id := volumeid.Of(pv)
	facts := &standing.PV{PersistentVolume: pv, OtherDriver: id.Driver != r.scope.Driver || id.Handle == "", OtherNode: !r.scope.ReachesVolume(pv)}
	// An annotation alone does not make another driver's handle ours to delete.
	facts.Owned = !facts.OtherDriver && r.scope.OwnsVolume(pv)
	facts.Dynamic, facts.CreatedByLedger = facts.Owned && !madeByHand(pv), CreatedByLedger(pv)
	facts.Delay = classpolicy.DelayOf(pv.Annotations)
	if class := r.Class(volumehelpers.GetPersistentVolumeClass(pv)); class != nil {
		facts.Delay = classpolicy.Longest(facts.Delay, classpolicy.DelayOf(class.Annotations))
	}
	return facts
}

func madeByHand(pv *corev1.PersistentVolume) bool {
	return !metav1.HasAnnotation(pv.ObjectMeta, pvspec.ProvisionedByAnnotation)
}

// Mentions returns the names and IDs by which a PV that is not ours may lead to a volume.
// One that was copied from another keeps its annotations, so those say nothing.
func Mentions(pv *corev1.PersistentVolume) []string {
	if CreatedByLedger(pv) {
		return nil
	}
	return append(volumeid.Mentions(pv), pv.Name)
}

// RescuedClaim returns the claim that a PV made by hand is for, if any.
func RescuedClaim(pv *corev1.PersistentVolume) (types.NamespacedName, bool) {
	if claim := pv.Spec.ClaimRef; claim != nil && madeByHand(pv) {
		return types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}, true
	}
	return types.NamespacedName{}, false
}

// CreatedByLedger reports whether one of our sidecars created a PV, cached or not.
func CreatedByLedger(pv *corev1.PersistentVolume) bool {
	return slices.ContainsFunc(pv.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		// We patch the finalizers of any PV, but write the spec only of those we create.
		return entry.Manager == v1alpha1.FieldManager && (entry.FieldsV1 == nil || bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:spec"`)))
	})
}

// CloneSource returns the claim that an unbound claim wants to be cloned from.
func CloneSource(claim *corev1.PersistentVolumeClaim) (types.NamespacedName, bool) {
	if claim.Spec.VolumeName != "" {
		return types.NamespacedName{}, false
	}
	return SourceOf(claim, v1alpha1.SourceKindClaim)
}

// SourceOf returns a claim's data source, and whether it has one of that kind.
func SourceOf(claim *corev1.PersistentVolumeClaim, kind v1alpha1.SourceKind) (types.NamespacedName, bool) {
	if source := claim.Spec.DataSource; source != nil {
		return types.NamespacedName{Namespace: claim.Namespace, Name: source.Name}, source.Kind == string(kind)
	}
	if ref := claim.Spec.DataSourceRef; ref != nil {
		return types.NamespacedName{Namespace: cmp.Or(ptr.Deref(ref.Namespace, ""), claim.Namespace), Name: ref.Name}, ref.Kind == string(kind)
	}
	return types.NamespacedName{}, false
}
