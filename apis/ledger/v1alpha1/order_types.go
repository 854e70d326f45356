package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Order is an operator's instruction to the sidecar. An order that cannot be
// carried out is removed and explained in status.refusedOrder, so that none lies
// in wait for a later phase.
//
// +kubebuilder:validation:XValidation:rule="!has(self.restore) || self.action == 'Restore'",message="restore goes with the action Restore"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeHandle) || self.action != 'Retry'",message="volumeHandle goes with the actions Delete and Restore"
type Order struct {
	// action is Delete (the backend volume), Retry (the pending call, with a new
	// resolve timeout) or Restore (give the volume a PersistentVolume, or reserve its
	// Released one, for a claim).
	Action Action `json:"action"`

	// intentUID is the UID of the intent that the operator saw. On any other
	// object, such as a restored copy, the order is refused.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	IntentUID types.UID `json:"intentUID"`

	// claimUID is the UID in the claimRef of the Released PersistentVolume that the
	// operator saw. An order is refused for any other PersistentVolume, so it cannot
	// reach a volume that has been used again since.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	// +optional
	ClaimUID types.UID `json:"claimUID,omitempty"`

	// issuedAt is when the order was given.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][01][0-9]:[0-5][0-9])$`
	IssuedAt metav1.MicroTime `json:"issuedAt"`

	// issuedBy is the user who gave the order, as stated by the client that wrote it.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	IssuedBy string `json:"issuedBy,omitempty"`

	// secretRef names the secret for DeleteVolume, in place of any other.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// volumeHandle is the volume's ID as the operator found it on the backend,
	// for an intent that has none.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	VolumeHandle string `json:"volumeHandle,omitempty"`

	// restore adds to, or overrides, what the intent knows of the PersistentVolume.
	// +optional
	Restore *Restore `json:"restore,omitempty"`
}

// Action is what an order asks for.
// +kubebuilder:validation:Enum=Delete;Retry;Restore
type Action string

// The actions of an order.
const (
	ActionDelete  Action = "Delete"
	ActionRetry   Action = "Retry"
	ActionRestore Action = "Restore"
)

// Restore shapes the PersistentVolume of a restored volume, which is named like
// the intent and always has the reclaim policy Retain. A Released one takes only claim.
type Restore struct {
	// claim reserves the PersistentVolume for a claim, which need not exist yet.
	// The default is the volume's last claim or, if it had none, a claim in the
	// namespace default that is named like the intent.
	// +optional
	Claim *ClaimReference `json:"claim,omitempty"`

	// storageClassName replaces the intent's class.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`

	// size replaces the intent's size.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[^eE]*([eE](i|[+-]?[0-9]{1,2})?)?$`
	Size *resource.Quantity `json:"size,omitempty"`

	// accessModes replace the template's. With neither, ReadWriteOnce is used.
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:Enum=ReadWriteOnce;ReadOnlyMany;ReadWriteMany;ReadWriteOncePod
	// +listType=atomic
	// +optional
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`

	// volumeMode replaces the template's. One of the two must give it, since
	// mounting a raw block volume as a file system would format it.
	// +kubebuilder:validation:Enum=Filesystem;Block
	// +optional
	VolumeMode corev1.PersistentVolumeMode `json:"volumeMode,omitempty"`

	// fsType replaces the template's.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	FSType string `json:"fsType,omitempty"`
}

// RefusedOrder says why an order was not carried out.
type RefusedOrder struct {
	// action is the order's action.
	Action Action `json:"action"`
	// issuedAt is the order's issuedAt.
	IssuedAt metav1.MicroTime `json:"issuedAt"`
	// message gives the cause and the mend.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}
