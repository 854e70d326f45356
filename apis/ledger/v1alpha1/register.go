package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// GroupName is the ledger's API group.
	GroupName = "volumeledger.io"
	// Kind is the kind of an intent.
	Kind = "VolumeProvisioningIntent"
	// Plural is the resource name of intents, as used in RBAC rules.
	Plural = "volumeprovisioningintents"
	// DeletionPlural is the resource name of deletions.
	DeletionPlural = "volumedeletions"
	// PausePlural is the resource name of pauses.
	PausePlural = "deletionpauses"
	// SchemaRevision appears in the description of each kind, where any client can read it.
	// Increase it when a release stores something that the previous CRDs would drop or reject.
	SchemaRevision = 3
)

// SchemeGroupVersion identifies this version of the API.
var SchemeGroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// Resource qualifies a resource name with the ledger's group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

// AddToScheme registers the ledger's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&VolumeProvisioningIntent{}, &VolumeProvisioningIntentList{},
		&VolumeDeletion{}, &VolumeDeletionList{},
		&DeletionPause{}, &DeletionPauseList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
