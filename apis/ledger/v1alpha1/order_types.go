package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Order is an operator's instruction to the sidecar. An order that cannot be carried out is
// removed, so that it cannot take effect later, and status.refusedOrder says why.
//
// +kubebuilder:validation:XValidation:rule="!has(self.restore) || self.action == 'Restore'",message="restore goes with the action Restore"
// +kubebuilder:validation:XValidation:rule="!has(self.volumeHandle) || self.action != 'Retry'",message="volumeHandle goes with the actions Delete and Restore"
type Order struct {
	// action is Delete (delete the volume from the backend), Retry (repeat the pending call,
	// with a new resolve timeout) or Restore (create a PersistentVolume for the volume, or
	// reserve its Released one, for a claim).
	Action Action `json:"action"`

	// intentUID is the UID of the intent that the operator saw. On any other
	// object, such as a restored copy, the order is refused.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	IntentUID types.UID `json:"intentUID"`

	// claimUID is the UID in the claimRef of the Released PersistentVolume that the operator
	// saw. The order is refused if the UID differs, so it cannot affect a volume that has been
	// used again since.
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

	// secretRef names the secret for DeleteVolume, and overrides any other.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// volumeHandle is the volume's ID as the operator found it on the backend. It is for an
	// intent whose handle is unknown.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	VolumeHandle string `json:"volumeHandle,omitempty"`

	// restore adds to or overrides the values from which the PersistentVolume is built.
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

// Restore describes the PersistentVolume of a restored volume. That PersistentVolume has the
// intent's name and the reclaim policy Retain. If a Released PersistentVolume already exists,
// only claim applies.
type Restore struct {
	// claim reserves the PersistentVolume for a claim, which need not exist yet. The default
	// is the volume's last claim. If it had none, the default is a claim with the intent's
	// name in the namespace "default".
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

	// accessModes replace those in the template. If neither has any, ReadWriteOnce is used.
	// +kubebuilder:validation:MaxItems=4
	// +kubebuilder:validation:items:Enum=ReadWriteOnce;ReadOnlyMany;ReadWriteMany;ReadWriteOncePod
	// +listType=atomic
	// +optional
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`

	// volumeMode replaces the one in the template. It is required if the template has none,
	// because mounting a raw block volume as a file system would format it.
	// +kubebuilder:validation:Enum=Filesystem;Block
	// +optional
	VolumeMode corev1.PersistentVolumeMode `json:"volumeMode,omitempty"`

	// fsType replaces the one in the template.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	FSType string `json:"fsType,omitempty"`
}

// RefusedOrder says why an order was not carried out.
type RefusedOrder struct {
	// action is the order's action.
	Action Action `json:"action"`
	// issuedAt is when the order was given.
	IssuedAt metav1.MicroTime `json:"issuedAt"`
	// message gives the cause, and says how to fix it.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}
