package cluster

import (
	"bytes"
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// ClaimFacts reduces a claim, which may be nil, to what decisions need.
func ClaimFacts(claim *corev1.PersistentVolumeClaim) *lifecycle.Claim {
	if claim == nil {
		return nil
	}
	return &lifecycle.Claim{
		UID:          claim.UID,
		VolumeName:   claim.Spec.VolumeName,
		Bound:        metav1.HasAnnotation(claim.ObjectMeta, bindCompletedAnnotation),
		SelectedNode: request.SelectedNode(claim),
	}
}

// ClassFacts reduces a class, which may be nil, to what decisions need.
func ClassFacts(class *storagev1.StorageClass) *lifecycle.Terms {
	if class == nil {
		return nil
	}
	terms := lifecycle.Terms{ClassUID: class.UID}
	terms.Reclaim, terms.Orphan, terms.Sharing = request.ClassPolicy(class)
	return &terms
}

// VolumeFacts reduces a PV, which may be nil, to what decisions need.
func (r *Reader) VolumeFacts(pv *corev1.PersistentVolume) *lifecycle.PV {
	if pv == nil {
		return nil
	}
	return &lifecycle.PV{
		Name:        pv.Name,
		UID:         pv.UID,
		Created:     pv.CreationTimestamp.Time,
		Size:        pv.Spec.Capacity[corev1.ResourceStorage],
		Policy:      pv.Spec.PersistentVolumeReclaimPolicy,
		Phase:       pv.Status.Phase,
		Foreign:     !r.Serves(pv),
		Elsewhere:   !r.settings.ReachesVolume(pv),
		Dynamic:     r.dynamic(pv),
		Terminating: pv.DeletionTimestamp != nil,
		Finalized:   slices.Contains(pv.Finalizers, request.PVFinalizer),
	}
}

func (r *Reader) dynamic(pv *corev1.PersistentVolume) bool {
	return metav1.HasAnnotation(pv.ObjectMeta, request.ProvisionedByAnnotation) && r.settings.OwnsVolume(pv) && r.Serves(pv)
}

// Serves reports whether a PV's volume is this driver's.
func (r *Reader) Serves(pv *corev1.PersistentVolume) bool {
	driver, handle := request.Handle(pv)
	return driver == r.settings.Driver.Name && handle != ""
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
