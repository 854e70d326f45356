package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// Request is a CreateVolume request without its name, secret and source, which are kept for
// longer in the spec. Each volume capability is one of accessModes combined with the
// template's volumeMode, fsType and mountOptions.
// +structType=atomic
type Request struct {
	// requiredBytes is the minimum size of the volume.
	// +kubebuilder:validation:Minimum=0
	RequiredBytes int64 `json:"requiredBytes"`

	// accessModes are the CSI access modes, in the order sent.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	AccessModes []AccessMode `json:"accessModes"`

	// parameters are the parameters as sent to the driver.
	// +optional
	Parameters map[string]string `json:"parameters,omitempty"`

	// mutableParameters are the parameters of the claim's VolumeAttributesClass.
	// +optional
	MutableParameters map[string]string `json:"mutableParameters,omitempty"`

	// topology says where the volume must be accessible.
	// +optional
	Topology *Topology `json:"topology,omitempty"`

	// settings is a hash of the sidecar flags that affect the request.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Settings string `json:"settings,omitempty"`
}

// AccessMode is an access mode, spelled as in the CSI specification.
// +kubebuilder:validation:Enum=SINGLE_NODE_WRITER;SINGLE_NODE_READER_ONLY;MULTI_NODE_READER_ONLY;MULTI_NODE_SINGLE_WRITER;MULTI_NODE_MULTI_WRITER;SINGLE_NODE_SINGLE_WRITER;SINGLE_NODE_MULTI_WRITER
type AccessMode string

// Topology is a CSI topology requirement. Keys are not repeated for each segment, so that the
// intent stays small in a large cluster with one segment per node.
type Topology struct {
	// requisite lists the segments in the order sent. Consecutive segments with the same keys
	// are grouped.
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

// SegmentRun is a group of consecutive topology segments that have the same keys.
type SegmentRun struct {
	// keys are the topology keys, in ascending order.
	// +listType=atomic
	Keys []string `json:"keys"`

	// values has one row for each segment, with one value for each key.
	// +listType=atomic
	Values [][]string `json:"values"`
}

// SourceKind is the kind of object that a volume is populated from.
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
	// uid distinguishes the source from other objects with the same name.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`
	// handle is the driver's ID of the source volume or snapshot.
	// +kubebuilder:validation:MaxLength=32768
	Handle string `json:"handle"`
}
