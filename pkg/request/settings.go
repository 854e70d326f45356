// Package request turns a claim and its class into the spec of an intent, and
// that spec into a CreateVolume request.
//
// Invariant: only Builder reads claims, classes and nodes. The request is built from
// the stored spec alone, so it is the same after a restart, even if those objects
// have changed. The package writes nothing to the cluster, and no error contains
// a secret's data.
package request

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/topology"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const (
	// SelectedNodeAnnotation names the node that was chosen for a claim.
	SelectedNodeAnnotation = volumehelpers.AnnSelectedNode
	// AlphaSelectedNodeAnnotation is used if SelectedNodeAnnotation is absent.
	AlphaSelectedNodeAnnotation = "volume.alpha.kubernetes.io/selected-node"
)

// Settings are the facts about the driver, and the flags, that requests depend on.
type Settings struct {
	Driver driver.Info
	// Node is this sidecar's node. It is set in per-node mode only.
	Node string

	classpolicy.Flags
	DefaultFSType string

	// Topology is the feature gate. See UsesTopology.
	Topology          bool
	StrictTopology    bool
	ImmediateTopology bool

	ControllerPublishReadOnly   bool
	PreventVolumeModeConversion bool
	AttributesClasses           bool
	CrossNamespaceSources       bool
}

// VolumeName is the name of a claim's volume and of its PersistentVolume.
func (s Settings) VolumeName(claim types.UID) string {
	id := string(claim)
	if s.VolumeNameUUIDLength >= 0 {
		id = strings.ReplaceAll(id, "-", "")
		id = id[:min(len(id), s.VolumeNameUUIDLength)]
	}
	return s.VolumeNamePrefix + "-" + id
}

// Terms returns what a class says about the orphan of a claim, which may be nil.
func (s Settings) Terms(class *storagev1.StorageClass, claim *corev1.PersistentVolumeClaim) classpolicy.Terms {
	var annotations map[string]string
	if claim != nil {
		annotations = claim.Annotations
	}
	return classpolicy.Of(s.Driver.Name, class, annotations, s.Flags)
}

// ServesClaim reports whether Kubernetes has handed the claim to this driver.
func (s Settings) ServesClaim(claim *corev1.PersistentVolumeClaim) bool {
	provisioner, ok := claim.Annotations[volumehelpers.AnnStorageProvisioner]
	if !ok {
		provisioner = claim.Annotations[volumehelpers.AnnBetaStorageProvisioner]
	}
	return provisioner == s.Driver.Name ||
		s.replaces(provisioner) && claim.Annotations[volumehelpers.AnnMigratedTo] == s.Driver.Name
}

// ServesClass reports whether the class names the driver or its in-tree plugin.
func (s Settings) ServesClass(class *storagev1.StorageClass) bool {
	return s.isDriver(class.Provisioner)
}

// OwnsVolume reports whether this driver's sidecar, on whichever node, reclaims
// the PersistentVolume. Static ones count too.
func (s Settings) OwnsVolume(pv *corev1.PersistentVolume) bool {
	migrated := s.isDriver(pv.Annotations[volumehelpers.AnnMigratedTo])
	if provisioner, ok := pv.Annotations[pvspec.ProvisionedByAnnotation]; ok {
		return migrated || s.isDriver(provisioner)
	}
	if pv.Spec.CSI != nil {
		return pv.Spec.CSI.Driver == s.Driver.Name
	}
	return migrated
}

// ReachesVolume reports whether this sidecar's driver can access the volume.
// Outside per-node mode it always can.
func (s Settings) ReachesVolume(pv *corev1.PersistentVolume) bool {
	if s.Node == "" || len(s.Driver.NodeSegment) == 0 {
		return true
	}
	if translated, err := volumeid.CSIForm(pv); err == nil {
		pv = translated
	}
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return true
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.Node, Labels: s.Driver.NodeSegment}}
	matches, err := corehelpers.MatchNodeSelectorTerms(node, pv.Spec.NodeAffinity.Required)
	return err == nil && matches
}

// AllowsThisNode reports whether the class's allowed topologies include the node
// of a per-node sidecar.
func (s Settings) AllowsThisNode(class *storagev1.StorageClass) bool {
	if !s.UsesTopology() {
		return true
	}
	class, err := s.csiClass(class)
	if err != nil {
		// Some node must take the claim, or its user would never see the error.
		return true
	}
	return topology.Allows(allowedTerms(class), s.Driver.NodeSegment)
}

// UsesTopology reports whether requests carry a topology and volumes an affinity.
func (s Settings) UsesTopology() bool {
	return s.Topology && s.Driver.Capabilities.Topology
}

// isDriver reports whether a provisioner is the driver or the in-tree plugin that it replaces.
func (s Settings) isDriver(provisioner string) bool {
	return provisioner == s.Driver.Name || s.replaces(provisioner)
}

func (s Settings) replaces(plugin string) bool {
	return plugin != "" && plugin == s.Driver.InTreePlugin
}

// noTopologySuffix ends the fingerprint of settings that do not use topology.
// A volume from such a request gets no node affinity. One from a request that
// merely had no topology requirement does get one.
const noTopologySuffix = "-no-topology"

func (s Settings) fingerprint() string {
	sum := shortHash(fmt.Appendf(nil, "%q %d %q %t %t %t %t %t",
		s.VolumeNamePrefix, s.VolumeNameUUIDLength, s.DefaultFSType, s.ExtraCreateMetadata,
		s.StrictTopology, s.ImmediateTopology, s.ControllerPublishReadOnly, s.AttributesClasses))
	if !s.UsesTopology() {
		return sum + noTopologySuffix
	}
	return sum
}

func shortHash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5])
}

// ClassName is the name of the claim's StorageClass, or empty.
func ClassName(claim *corev1.PersistentVolumeClaim) string {
	return volumehelpers.GetPersistentVolumeClaimClass(claim)
}

// SelectedNode is the node that was chosen for the claim, or empty.
func SelectedNode(claim *corev1.PersistentVolumeClaim) string {
	if node, ok := claim.Annotations[SelectedNodeAnnotation]; ok {
		return node
	}
	return claim.Annotations[AlphaSelectedNodeAnnotation]
}
