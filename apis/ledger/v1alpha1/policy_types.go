package v1alpha1

// OrphanPolicy says whether an orphan is deleted or held for an operator. An orphan is a
// volume that has no PersistentVolume and is not going to get one.
// +kubebuilder:validation:Enum=Delete;Hold
type OrphanPolicy string

// The orphan policies.
const (
	OrphanPolicyDelete OrphanPolicy = "Delete"
	OrphanPolicyHold   OrphanPolicy = "Hold"
)

// DataSharing says whether a volume may share its data with another volume.
// +kubebuilder:validation:Enum=Never;Possible;Always;ByClaimName
type DataSharing string

// The sidecar writes Never and Possible. Earlier releases also stored the other two.
const (
	DataSharingNever       DataSharing = "Never"
	DataSharingPossible    DataSharing = "Possible"
	DataSharingAlways      DataSharing = "Always"
	DataSharingByClaimName DataSharing = "ByClaimName"
)

// Delay is how long a volume is kept after its PersistentVolume is Released with the reclaim
// policy Delete.
type Delay struct {
	// seconds is the longest delay that the class has had.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Seconds int32 `json:"seconds,omitempty"`
	// invalid means that the annotation was not a valid duration when last seen. The volume is
	// kept until that is fixed.
	// +optional
	Invalid bool `json:"invalid,omitempty"`
}
