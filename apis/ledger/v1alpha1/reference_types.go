package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// ClaimReference identifies one PersistentVolumeClaim.
// +structType=atomic
type ClaimReference struct {
	// namespace is the claim's namespace.
	// +kubebuilder:validation:MaxLength=253
	Namespace string `json:"namespace"`
	// name is the claim's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// uid distinguishes the claim from other claims with the same name.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	// +optional
	UID types.UID `json:"uid,omitempty"`
}

// ClassReference identifies one StorageClass.
// +structType=atomic
type ClassReference struct {
	// name is the class's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// uid distinguishes the class from other classes with the same name. It is empty in an
	// adopted intent.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	// +optional
	UID types.UID `json:"uid,omitempty"`
}

// SecretReference names a Secret.
// +structType=atomic
type SecretReference struct {
	// namespace is the secret's namespace.
	// +kubebuilder:validation:MaxLength=253
	Namespace string `json:"namespace"`
	// name is the secret's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}
