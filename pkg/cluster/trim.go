package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const bindCompletedAnnotation = "pv.kubernetes.io/bind-completed"

// These replace the original fields in all cached objects, so none may be changed.
var (
	boundAnnotations = map[string]string{bindCompletedAnnotation: "yes"}
	createdByLedger  = []metav1.ManagedFieldsEntry{{Manager: v1alpha1.FieldManager}}
)

// FilterFor keeps the objects that concern one driver, and of those the fields
// that the loops read. Nothing but an intent may be written back from the cache.
// notice is shown every PV, and can ask for one of another driver to be kept.
func FilterFor(served scope.Scope, notice func(*corev1.PersistentVolume) bool) Filter {
	shared := newInterner(served.Driver)
	return func(object runtime.Object) bool {
		switch o := object.(type) {
		case *corev1.PersistentVolumeClaim:
			return trimClaim(served, o)
		case *corev1.PersistentVolume:
			if pvspec.IsStandIn(o) || !notice(o) && volumeid.Of(o).Driver != served.Driver && !served.OwnsVolume(o) {
				return false
			}
			trimVolume(o)
			shared.shareVolume(o)
		case *v1alpha1.VolumeProvisioningIntent:
			if !standing.CreatedByOthers(o) {
				o.ManagedFields = nil
			}
			shared.shareIntent(o)
		case *corev1.Node:
			*o = corev1.Node{ObjectMeta: withLabels(identity(o.ObjectMeta), o.Labels)}
		case *storagev1.VolumeAttachment:
			source := storagev1.VolumeAttachmentSource{PersistentVolumeName: o.Spec.Source.PersistentVolumeName}
			*o = storagev1.VolumeAttachment{ObjectMeta: identity(o.ObjectMeta), Spec: storagev1.VolumeAttachmentSpec{Source: source}}
			return source.PersistentVolumeName != nil
		case metav1.Object:
			o.SetManagedFields(nil)
		}
		return true
	}
}

func identity(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: meta.Namespace, Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
	}
}

func withLabels(meta metav1.ObjectMeta, labels map[string]string) metav1.ObjectMeta {
	meta.Labels = labels
	return meta
}

// HasSourceFinalizer reports whether we or csi-provisioner protect a claim as a source.
func HasSourceFinalizer(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Finalizers, v1alpha1.SourceFinalizer) || slices.Contains(claim.Finalizers, scope.UpstreamSourceFinalizer)
}

func trimClaim(served scope.Scope, claim *corev1.PersistentVolumeClaim) bool {
	_, cloning := CloneSource(claim)
	keep := served.ServesClaim(claim) || HasSourceFinalizer(claim) || cloning
	if claim.Spec.VolumeName == "" {
		claim.ManagedFields = nil
		shortenValues(claim.Annotations)
		return keep
	}
	meta := identity(claim.ObjectMeta)
	if HasSourceFinalizer(claim) {
		meta.Finalizers = claim.Finalizers
	}
	if metav1.HasAnnotation(claim.ObjectMeta, bindCompletedAnnotation) {
		meta.Annotations = boundAnnotations
	}
	*claim = corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: claim.Spec.VolumeName}}
	return keep
}

// shortenValues cuts the annotations that are too long to be a name. Any may name a
// secret, so none can go, but only names are read, and what is left is still no valid one.
func shortenValues(annotations map[string]string) {
	const tooLong = validation.DNS1123SubdomainMaxLength + 1
	for key, value := range annotations {
		if len(value) > tooLong {
			annotations[key] = strings.Clone(value[:tooLong])
		}
	}
}

func trimVolume(pv *corev1.PersistentVolume) {
	created := CreatedByLedger(pv)
	if pv.ManagedFields = nil; created {
		pv.ManagedFields = createdByLedger
	}
	delete(pv.Annotations, corev1.LastAppliedConfigAnnotation)
}
