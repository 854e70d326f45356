package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DeletionPause stops volumes from being deleted for as long as it exists. Its name is "all",
// or the name of one CSI driver in lower case. Provisioning continues. Schema revision 3.
//
// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Paused By",type=string,JSONPath=`.spec.pausedBy`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type DeletionPause struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says who paused the deletions.
	// +optional
	Spec PauseSpec `json:"spec,omitzero"`
}

// DeletionPauseList is a list of pauses.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type DeletionPauseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DeletionPause `json:"items"`
}

// PauseSpec describes a pause.
type PauseSpec struct {
	// pausedBy is the user who paused deletions, as stated by the client that wrote it.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	PausedBy string `json:"pausedBy,omitempty"`
}

// PauseAll is the name of the pause that applies to all drivers.
const PauseAll = "all"

// PauseName is the name of one driver's pause.
func PauseName(driver string) string { return strings.ToLower(driver) }

// PauseNames are the names of the pauses that stop a driver's deletions.
func PauseNames(driver string) []string { return []string{PauseAll, PauseName(driver)} }
