package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VolumeDeletion records that a driver deleted a volume. Its name is the UID of the volume's
// intent. Records are kept for 30 days, up to 10,000 for each driver. Schema revision 3.
//
// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.claim.namespace`
// +kubebuilder:printcolumn:name="Claim",type=string,JSONPath=`.spec.claim.name`
// +kubebuilder:printcolumn:name="Size",type=string,JSONPath=`.spec.size`
// +kubebuilder:printcolumn:name="Handle",type=string,JSONPath=`.spec.volumeHandle`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.spec.deletedAt`
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec.storageClassName`,priority=1
// +kubebuilder:printcolumn:name="Driver",type=string,JSONPath=`.spec.driver`,priority=1
// +kubebuilder:printcolumn:name="Ordered By",type=string,JSONPath=`.spec.orderedBy`,priority=1
// +kubebuilder:selectablefield:JSONPath=`.spec.driver`
// +kubebuilder:selectablefield:JSONPath=`.spec.claim.namespace`
// +kubebuilder:selectablefield:JSONPath=`.spec.volumeHandle`
type VolumeDeletion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which volume was deleted, when and why.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a deletion's record is immutable"
	Spec DeletionSpec `json:"spec"`

	// Unreadable is never stored. It is set if a field could not be decoded, and names the
	// field.
	Unreadable string `json:"-"`
}

// VolumeDeletionList is a list of deletions.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type VolumeDeletionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VolumeDeletion `json:"items"`
}

// DeletionSpec describes one deleted volume.
type DeletionSpec struct {
	// driver is the name of the CSI driver.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Driver string `json:"driver"`

	// volumeHandle is the driver's ID of the volume.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32768
	VolumeHandle string `json:"volumeHandle"`

	// intentName is the name of the volume's intent.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	IntentName string `json:"intentName,omitempty"`

	// persistentVolumeName is the volume's last PersistentVolume, if it had one.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	PersistentVolumeName string `json:"persistentVolumeName,omitempty"`

	// claim is the volume's last claim.
	// +optional
	Claim *ClaimReference `json:"claim,omitempty"`

	// storageClassName is the volume's last class.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`

	// size is the volume's size.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[^eE]*([eE](i|[+-]?[0-9]{1,2})?)?$`
	Size resource.Quantity `json:"size"`

	// deletedAt is when the driver confirmed the deletion.
	DeletedAt metav1.Time `json:"deletedAt"`

	// reason is Released (the PersistentVolume was Released with the reclaim policy Delete),
	// Orphaned (the claim was deleted before the volume was used), Unusable (the volume could
	// not serve its claim) or Ordered (an operator ordered the deletion).
	// +kubebuilder:validation:MaxLength=64
	Reason DeletionReason `json:"reason"`

	// orderedBy is the user who ordered the deletion, copied from the order's issuedBy.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	OrderedBy string `json:"orderedBy,omitempty"`
}

// DeletionReason says why a volume was deleted. Later releases may add reasons.
type DeletionReason string

// The reasons for which a volume is deleted.
const (
	DeletionReleased DeletionReason = "Released"
	DeletionOrphaned DeletionReason = "Orphaned"
	DeletionUnusable DeletionReason = "Unusable"
	DeletionOrdered  DeletionReason = "Ordered"
)
