package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Request is a CreateVolume request, less the name, secret and source, which
// outlive it in the spec. Each volume capability is one of accessModes with the
// template's volumeMode, fsType and mountOptions.
// +structType=atomic
type Request struct {
	// requiredBytes is the least size that the volume may have.
	// +kubebuilder:validation:Minimum=0
	RequiredBytes int64 `json:"requiredBytes"`

	// accessModes are the CSI access modes, in the order sent.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	AccessModes []AccessMode `json:"accessModes"`

	// parameters are the parameters as sent to the driver.
	// +optional
	Parameters map[string]string `json:"parameters,omitempty"`

	// mutableParameters are those of the claim's VolumeAttributesClass.
	// +optional
	MutableParameters map[string]string `json:"mutableParameters,omitempty"`

	// topology says where the volume must be accessible.
	// +optional
	Topology *Topology `json:"topology,omitempty"`

	// settings is a fingerprint of the sidecar's flags that shaped the request.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Settings string `json:"settings,omitempty"`
}

// AccessMode is an access mode, spelled as in the CSI specification.
// +kubebuilder:validation:Enum=SINGLE_NODE_WRITER;SINGLE_NODE_READER_ONLY;MULTI_NODE_READER_ONLY;MULTI_NODE_SINGLE_WRITER;MULTI_NODE_MULTI_WRITER;SINGLE_NODE_SINGLE_WRITER;SINGLE_NODE_MULTI_WRITER
type AccessMode string

// Topology is a CSI topology requirement. Keys are not repeated for each
// segment, so that one segment per node fits for large clusters.
type Topology struct {
	// requisite lists the segments in the order sent, as runs that share their keys.
	// +kubebuilder:validation:MinItems=1
	// +listType=atomic
	Requisite []SegmentRun `json:"requisite"`

	// firstPreferred is the index, among all requisite segments, of the most
	// preferred one. The others follow it in order, wrapping around.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	FirstPreferred int32 `json:"firstPreferred,omitempty"`
}

// SegmentRun is a run of topology segments that have the same keys.
type SegmentRun struct {
	// keys are the topology keys, in ascending order.
	// +listType=atomic
	Keys []string `json:"keys"`

	// values has one row for each segment, with one value for each key.
	// +listType=atomic
	Values [][]string `json:"values"`
}

// SourceKind is the kind of object that a volume is filled from.
// +kubebuilder:validation:Enum=PersistentVolumeClaim;VolumeSnapshot
type SourceKind string

// The kinds of source.
const (
	SourceKindClaim    SourceKind = "PersistentVolumeClaim"
	SourceKindSnapshot SourceKind = "VolumeSnapshot"
)

// Source is the content source of a volume.
// +structType=atomic
type Source struct {
	// kind is PersistentVolumeClaim for a clone and VolumeSnapshot for a restore.
	Kind SourceKind `json:"kind"`
	// namespace is the source's namespace.
	// +kubebuilder:validation:MaxLength=253
	Namespace string `json:"namespace"`
	// name is the source's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// uid tells the source from others that had its name.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`
	// handle is the driver's ID of the source volume or snapshot.
	// +kubebuilder:validation:MaxLength=32768
	Handle string `json:"handle"`
}

// Template is the part of a PersistentVolume that comes from claim and class.
// +structType=atomic
type Template struct {
	// inTreePlugin is set for a class of a migrated in-tree plugin. The
	// PersistentVolume is then stored in that plugin's form.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	InTreePlugin string `json:"inTreePlugin,omitempty"`

	// accessModes are the claim's access modes.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes"`

	// volumeMode is Filesystem or Block.
	// +kubebuilder:validation:Enum=Filesystem;Block
	VolumeMode corev1.PersistentVolumeMode `json:"volumeMode"`

	// fsType is the file system asked for. Block volumes have none.
	// +optional
	FSType string `json:"fsType,omitempty"`

	// mountOptions are the class's mount options.
	// +listType=atomic
	// +optional
	MountOptions []string `json:"mountOptions,omitempty"`

	// readOnly makes the volume be attached read-only.
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`

	// attributesClassName is the claim's VolumeAttributesClass.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	AttributesClassName string `json:"attributesClassName,omitempty"`

	// claimResourceVersion is the version of the claim that the request was built from.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ClaimResourceVersion string `json:"claimResourceVersion,omitempty"`

	// controllerPublishSecretRef names the secret for attaching the volume.
	// +optional
	ControllerPublishSecretRef *SecretReference `json:"controllerPublishSecretRef,omitempty"`
	// controllerExpandSecretRef names the secret for expanding the volume.
	// +optional
	ControllerExpandSecretRef *SecretReference `json:"controllerExpandSecretRef,omitempty"`
	// controllerModifySecretRef names the secret for modifying the volume.
	// +optional
	ControllerModifySecretRef *SecretReference `json:"controllerModifySecretRef,omitempty"`
	// nodeStageSecretRef names the secret for staging the volume on a node.
	// +optional
	NodeStageSecretRef *SecretReference `json:"nodeStageSecretRef,omitempty"`
	// nodePublishSecretRef names the secret for mounting the volume into a pod.
	// +optional
	NodePublishSecretRef *SecretReference `json:"nodePublishSecretRef,omitempty"`
	// nodeExpandSecretRef names the secret for expanding the volume on a node.
	// +optional
	NodeExpandSecretRef *SecretReference `json:"nodeExpandSecretRef,omitempty"`
}

// Volume is what a driver said of a volume, besides its handle and size.
type Volume struct {
	// context is the volume context, which becomes the volume attributes.
	// +optional
	Context map[string]string `json:"context,omitempty"`

	// accessibleTopology lists the segments that can reach the volume.
	// +listType=atomic
	// +optional
	AccessibleTopology []Segment `json:"accessibleTopology,omitempty"`

	// defect says why the volume cannot serve the claim. Such a volume is never
	// published for it.
	// +optional
	Defect Defect `json:"defect,omitempty"`
}

// Segment is one topology segment: a value for each key.
type Segment map[string]string

// Defect is a way in which a driver's volume fails its request.
// +kubebuilder:validation:Enum=TooSmall;SourceIgnored;Malformed
type Defect string

// The defects of a volume.
const (
	// DefectTooSmall is a volume smaller than required.
	DefectTooSmall Defect = "TooSmall"
	// DefectSourceIgnored is a volume that was not filled from its source.
	DefectSourceIgnored Defect = "SourceIgnored"
	// DefectMalformed is a volume whose description no PersistentVolume can carry.
	DefectMalformed Defect = "Malformed"
)
