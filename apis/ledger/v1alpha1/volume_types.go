package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Publication identifies the PersistentVolume that a volume has or last had.
type Publication struct {
	// name is the PersistentVolume's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// uid distinguishes the PersistentVolume from a restored copy of it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`
	// shared means that another PersistentVolume had the same handle. Earlier releases stored
	// it, and it has no effect.
	// +optional
	Shared bool `json:"shared,omitempty"`
}

// Current has the values on a volume's PersistentVolume, other than size and reclaim policy.
type Current struct {
	// claim is the last claim that the volume was bound to.
	// +optional
	Claim *ClaimReference `json:"claim,omitempty"`

	// storageClassName is the PersistentVolume's class.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`

	// secretRef names the secret for DeleteVolume. An empty name means that there is no
	// secret. If the field is absent, the class's secret is used.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// template has the access modes, the mount options and the other secrets.
	// +optional
	Template *Template `json:"template,omitempty"`

	// volume has the volume attributes and the topology.
	// +optional
	Volume *Volume `json:"volume,omitempty"`
}

// Template is the part of a PersistentVolume that comes from the claim and the class.
// +structType=atomic
type Template struct {
	// inTreePlugin is set if the class names a migrated in-tree plugin. The PersistentVolume
	// is then created with that plugin's volume source.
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

	// fsType is the requested file system. It is empty for a block volume.
	// +optional
	FSType string `json:"fsType,omitempty"`

	// mountOptions are the class's mount options.
	// +listType=atomic
	// +optional
	MountOptions []string `json:"mountOptions,omitempty"`

	// readOnly means that the volume is attached read-only.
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

// Volume is a driver's description of a volume, other than its handle and size.
type Volume struct {
	// context is the volume context, which becomes the volume attributes.
	// +optional
	Context map[string]string `json:"context,omitempty"`

	// accessibleTopology lists the segments from which the volume is accessible.
	// +listType=atomic
	// +optional
	AccessibleTopology []Segment `json:"accessibleTopology,omitempty"`

	// defect says why the volume cannot serve the claim. Such a volume never gets a
	// PersistentVolume for that claim.
	// +optional
	Defect Defect `json:"defect,omitempty"`
}

// Segment is one topology segment: a value for each key.
type Segment map[string]string

// Defect says how a volume that the driver returned fails to satisfy the request.
// +kubebuilder:validation:Enum=TooSmall;SourceIgnored;Malformed
type Defect string

// The defects of a volume.
const (
	// DefectTooSmall means that the volume is smaller than requested.
	DefectTooSmall Defect = "TooSmall"
	// DefectSourceIgnored means that the volume was not populated from its source.
	DefectSourceIgnored Defect = "SourceIgnored"
	// DefectMalformed means that the driver's response cannot be turned into a valid
	// PersistentVolume.
	DefectMalformed Defect = "Malformed"
)
