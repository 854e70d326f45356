// Package scope says which claims, classes and PersistentVolumes one sidecar is responsible
// for. The rules are csi-provisioner's, so that either sidecar serves the same objects.
package scope

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const (
	// SelectedNodeAnnotation names the node that was chosen for a claim.
	SelectedNodeAnnotation = volumehelpers.AnnSelectedNode
	// AlphaSelectedNodeAnnotation is used if SelectedNodeAnnotation is absent.
	AlphaSelectedNodeAnnotation = "volume.alpha.kubernetes.io/selected-node"
	// UpstreamSourceFinalizer is what csi-provisioner puts on the source claim of a clone.
	UpstreamSourceFinalizer = "provisioner.storage.kubernetes.io/cloning-protection"
)

// Scope is one sidecar's driver, node and flags.
type Scope struct {
	Driver string
	// InTreePlugin is the plugin that the driver replaces, if any.
	InTreePlugin string
	// Attaches means that the driver's volumes have VolumeAttachments.
	Attaches bool
	// Node and its topology are set in per-node mode only.
	Node        string
	NodeSegment map[string]string
	Flags       classpolicy.Flags
}

// Terms returns what a class says about the orphan of a claim, which may be nil.
func (s Scope) Terms(class *storagev1.StorageClass, claim *corev1.PersistentVolumeClaim) classpolicy.Terms {
	var annotations map[string]string
	if claim != nil {
		annotations = claim.Annotations
	}
	return classpolicy.Of(s.Driver, class, annotations, s.Flags)
}

// ServesClaim reports whether Kubernetes has handed the claim to this driver.
func (s Scope) ServesClaim(claim *corev1.PersistentVolumeClaim) bool {
	provisioner, ok := claim.Annotations[volumehelpers.AnnStorageProvisioner]
	if !ok {
		provisioner = claim.Annotations[volumehelpers.AnnBetaStorageProvisioner]
	}
	return provisioner == s.Driver ||
		s.Replaces(provisioner) && claim.Annotations[volumehelpers.AnnMigratedTo] == s.Driver
}

// ServesClass reports whether the class names the driver or its in-tree plugin.
func (s Scope) ServesClass(class *storagev1.StorageClass) bool {
	return s.isDriver(class.Provisioner)
}

// OwnsVolume reports whether this driver's sidecar, on whichever node, reclaims
// the PersistentVolume. Static ones count too.
func (s Scope) OwnsVolume(pv *corev1.PersistentVolume) bool {
	migrated := s.isDriver(pv.Annotations[volumehelpers.AnnMigratedTo])
	if provisioner, ok := pv.Annotations[pvspec.ProvisionedByAnnotation]; ok {
		return migrated || s.isDriver(provisioner)
	}
	if pv.Spec.CSI != nil {
		return pv.Spec.CSI.Driver == s.Driver
	}
	return migrated
}

// ReachesVolume reports whether this sidecar's driver can access the volume.
// Outside per-node mode it always can.
func (s Scope) ReachesVolume(pv *corev1.PersistentVolume) bool {
	if s.Node == "" || len(s.NodeSegment) == 0 {
		return true
	}
	if translated, err := volumeid.CSIForm(pv); err == nil {
		pv = translated
	}
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return true
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.Node, Labels: s.NodeSegment}}
	matches, err := corehelpers.MatchNodeSelectorTerms(node, pv.Spec.NodeAffinity.Required)
	return err == nil && matches
}

// isDriver reports whether a provisioner is the driver or the in-tree plugin that it replaces.
func (s Scope) isDriver(provisioner string) bool {
	return provisioner == s.Driver || s.Replaces(provisioner)
}

// Replaces reports whether the driver has replaced an in-tree plugin.
func (s Scope) Replaces(plugin string) bool {
	return plugin != "" && plugin == s.InTreePlugin
}

// ClassName is the name of the claim's StorageClass, or empty.
func ClassName(claim *corev1.PersistentVolumeClaim) string {
	return volumehelpers.GetPersistentVolumeClaimClass(claim)
}

// WaitsForConsumer reports whether the scheduler selects the node for a class's claims.
func WaitsForConsumer(class *storagev1.StorageClass) bool {
	return class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// SelectedNode is the node that was chosen for the claim, or empty.
func SelectedNode(claim *corev1.PersistentVolumeClaim) string {
	if node, ok := claim.Annotations[SelectedNodeAnnotation]; ok {
		return node
	}
	return claim.Annotations[AlphaSelectedNodeAnnotation]
}
