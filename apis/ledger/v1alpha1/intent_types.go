package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// VolumeProvisioningIntent records one CreateVolume request before it is sent,
// and follows the volume for as long as that lives. Deleting an intent only
// forgets it, along with any hold or delay that it has. Schema revision 3.
//
// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=volumeintents;volumeintent;vpi
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec['current.claim.namespace','claim.namespace']`
// +kubebuilder:printcolumn:name="Claim",type=string,JSONPath=`.spec['current.claim.name','claim.name']`
// +kubebuilder:printcolumn:name="Class",type=string,JSONPath=`.spec['current.storageClassName','class.name']`
// +kubebuilder:printcolumn:name="Size",type=string,JSONPath=`.spec.size`
// +kubebuilder:printcolumn:name="Hold",type=boolean,JSONPath=`.spec.hold`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Driver",type=string,JSONPath=`.spec.driver`,priority=1
// +kubebuilder:printcolumn:name="Handle",type=string,JSONPath=`.spec.volumeHandle`,priority=1
// +kubebuilder:selectablefield:JSONPath=`.spec.driver`
// +kubebuilder:selectablefield:JSONPath=`.spec.claim.namespace`
// +kubebuilder:selectablefield:JSONPath=`.spec.claim.uid`
// +kubebuilder:selectablefield:JSONPath=`.spec.source.uid`
// +kubebuilder:selectablefield:JSONPath=`.spec.volumeHandle`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:selectablefield:JSONPath=`.status.reason`
type VolumeProvisioningIntent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec holds the request and each fact that cannot be observed again.
	Spec IntentSpec `json:"spec"`

	// status says where the intent stands and what happens next.
	// +kubebuilder:default={phase: Pending}
	// +optional
	Status IntentStatus `json:"status,omitzero"`

	// Unreadable is never stored. It is set on an intent that has a value which could
	// not be decoded, and names the intent, the field and the mend. The other fields
	// are as stored, but nothing may be decided on such an intent.
	Unreadable string `json:"-"`
}

// VolumeProvisioningIntentList is a list of intents.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:object:root=true
type VolumeProvisioningIntentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VolumeProvisioningIntent `json:"items"`
}

// IntentSpec is the record. Operators write only hold and order.
// ---
// Values are guarded on their own fields, and only their presence here: each look
// into so wide an object costs the API server dearly, on every write.
//
// +kubebuilder:validation:XValidation:rule="has(self.volumeName) == has(oldSelf.volumeName) && has(self.node) == has(oldSelf.node) && has(self.claim) == has(oldSelf.claim) && has(self.class) == has(oldSelf.class) && has(self.selectedNode) == has(oldSelf.selectedNode) && has(self.source) == has(oldSelf.source) && has(self.secretRef) == has(oldSelf.secretRef) && has(self.template) == has(oldSelf.template) && has(self.orphanPolicy) == has(oldSelf.orphanPolicy) && (has(self.dataSharing) ? has(oldSelf.dataSharing) || has(self.published) : !has(oldSelf.dataSharing))",message="volumeName, node, claim, class, selectedNode, source, secretRef, template, orphanPolicy and dataSharing are immutable"
// +kubebuilder:validation:XValidation:rule="has(self.request) ? has(oldSelf.request) : has(self.published) || !has(oldSelf.request)",message="request is immutable, and is dropped only once published"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.volumeHandle) || has(self.volumeHandle) && has(self.volume) == has(oldSelf.volume)",message="volumeHandle and volume are written once"
// +kubebuilder:validation:XValidation:rule="has(self.published) || self.reclaimPolicy == oldSelf.reclaimPolicy",message="reclaimPolicy changes only with the PersistentVolume's"
// +kubebuilder:validation:XValidation:rule="has(self.published) || !has(self.current)",message="current needs published"
// +kubebuilder:validation:XValidation:rule="has(self.published) || !has(oldSelf.published)",message="published cannot be taken back"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?discarded.orValue(false) || self.?discarded.orValue(false) || self.?calledOff.orValue(0) > oldSelf.?calledOff.orValue(0)",message="discarded cannot be taken back"
// +kubebuilder:validation:XValidation:rule="has(self.volumeHandle) || !oldSelf.?inDoubt.orValue(false) || self.?inDoubt.orValue(false)",message="only a volumeHandle ends doubt"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.heldAs) || has(self.heldAs) || has(self.published)",message="only a PersistentVolume ends heldAs"
// +kubebuilder:validation:XValidation:rule="has(self.volumeHandle) || !has(self.published) && !self.?discarded.orValue(false)",message="published and discarded need a volumeHandle"
type IntentSpec struct {
	// driver is the name of the CSI driver.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="driver is immutable"
	Driver string `json:"driver"`

	// origin says how the intent came to be: Provisioned (for a claim), Adopted
	// (from an existing PersistentVolume), Superseded (a copy of a request that
	// was given up in doubt) or Audit (found on the backend).
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="origin is immutable"
	Origin Origin `json:"origin"`

	// clusterID is the UID of the kube-system namespace where the intent was
	// recorded. In any other cluster its volume is never deleted unasked.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterID is immutable"
	ClusterID types.UID `json:"clusterID"`

	// recordedAt is when the intent was written. An object created well after
	// that is a restored copy.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="recordedAt is immutable"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,6})?(Z|[+-][01][0-9]:[0-5][0-9])$`
	RecordedAt metav1.MicroTime `json:"recordedAt"`

	// volumeName is the name sent in CreateVolume, which is also that of the
	// PersistentVolume and the one to look for on the backend. It is unknown for
	// a volume found by the audit.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="volumeName is immutable"
	VolumeName string `json:"volumeName,omitempty"`

	// node is the node whose sidecar alone may make calls for this intent. It is
	// set only where each node runs its own sidecar.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="node is immutable"
	Node string `json:"node,omitempty"`

	// claim is the claim that asked for the volume. See also current.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="claim is immutable"
	Claim *ClaimReference `json:"claim,omitempty"`

	// class is the StorageClass that the request was built from.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="class is immutable"
	Class *ClassReference `json:"class,omitempty"`

	// selectedNode is the node that the scheduler had chosen for the claim.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="selectedNode is immutable"
	SelectedNode string `json:"selectedNode,omitempty"`

	// size is the size asked for until the volume is known, and then the volume's.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[^eE]*([eE](i|[+-]?[0-9]{1,2})?)?$`
	Size resource.Quantity `json:"size"`

	// reclaimPolicy is the class's until there is a PersistentVolume, and then
	// the last one seen on it.
	// +kubebuilder:validation:Enum=Delete;Retain;Recycle
	ReclaimPolicy corev1.PersistentVolumeReclaimPolicy `json:"reclaimPolicy"`

	// orphanPolicy is the class's volumeledger.io/orphan-policy annotation as it
	// was when the intent was recorded.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="orphanPolicy is immutable"
	OrphanPolicy OrphanPolicy `json:"orphanPolicy,omitempty"`

	// dataSharing is Never if the request was shown to give the volume data of its
	// own. With any other value, or none, the volume is not deleted as an orphan, nor
	// after a wait. An adopted volume gets its class's when it gets a deletionDelay.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="dataSharing is immutable"
	DataSharing DataSharing `json:"dataSharing,omitempty"`

	// dataSharingCause names what keeps dataSharing from being Never.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	DataSharingCause string `json:"dataSharingCause,omitempty"`

	// secretRef names the secret sent with CreateVolume and DeleteVolume. Its
	// contents are never stored.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="secretRef is immutable"
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// source is the snapshot or claim that the volume is filled from.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="source is immutable"
	Source *Source `json:"source,omitempty"`

	// request is the rest of the CreateVolume request. It is dropped when the
	// intent is published, since the call is never repeated after that.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="request is immutable"
	Request *Request `json:"request,omitempty"`

	// template is what it takes to build the PersistentVolume with no claim and
	// no class.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="template is immutable"
	Template *Template `json:"template,omitempty"`

	// inDoubt means that a call may have made a volume that was not reported.
	// Only a handle ends doubt.
	// +optional
	InDoubt bool `json:"inDoubt,omitempty"`

	// volumeHandle is the driver's ID of the volume. It is written once.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="volumeHandle is written once"
	VolumeHandle string `json:"volumeHandle,omitempty"`

	// volume is what else the driver said of the volume. It is written with the handle.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="volume is written once"
	Volume *Volume `json:"volume,omitempty"`

	// published is the one-way mark that the volume has had a PersistentVolume,
	// and so may hold data.
	// +optional
	Published *Publication `json:"published,omitempty"`

	// current is what the volume's PersistentVolume said when last seen. It is
	// absent while that agrees with the fields above.
	// +optional
	Current *Current `json:"current,omitempty"`

	// deletionDelay is what the class's volumeledger.io/deletion-delay annotation
	// has said. It counts even once the annotation or the class is gone.
	// +optional
	DeletionDelay Delay `json:"deletionDelay,omitzero"`

	// releasedAt is when the sidecar first saw the PersistentVolume Released. It is
	// set only while that has no lastPhaseTransitionTime.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][01][0-9]:[0-5][0-9])$`
	ReleasedAt *metav1.Time `json:"releasedAt,omitempty"`

	// supersededAfter is the last error of a request that was given up in doubt.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	SupersededAfter string `json:"supersededAfter,omitempty"`

	// probablyDeleted means that claim and PersistentVolume went, under the policy
	// Delete, while no sidecar ran. That is how another provisioner deletes a volume.
	// +optional
	ProbablyDeleted bool `json:"probablyDeleted,omitempty"`

	// discarded is the mark that DeleteVolume may have been sent. Only the sidecar
	// that has just set it, and then sent nothing, takes it back.
	// +optional
	Discarded bool `json:"discarded,omitempty"`

	// calledOff counts the times that it did so.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	CalledOff int32 `json:"calledOff,omitempty"`

	// heldAs is the gravest reason that the sidecar has seen to hold the volume.
	// It stays when its cause goes.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	HeldAs Reason `json:"heldAs,omitempty"`

	// staticIDs are the IDs in the paths of PersistentVolumes that were made by hand
	// while the handle was unknown. The volume is held if its handle is one of them.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	// +listType=atomic
	// +optional
	StaticIDs []string `json:"staticIDs,omitempty"`

	// hold is an operator's hold: while it is set, the volume is not deleted, even
	// if its PersistentVolume is Released.
	// +optional
	Hold bool `json:"hold,omitempty"`

	// order is an operator's order, which the sidecar carries out or refuses.
	// +optional
	Order *Order `json:"order,omitempty"`
}

// Delay is how long a volume is kept once it is Released under the policy Delete.
type Delay struct {
	// seconds is the longest delay that was seen.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Seconds int32 `json:"seconds,omitempty"`
	// invalid means that the annotation was last seen with a value that is no
	// duration. The volume is kept while that is so.
	// +optional
	Invalid bool `json:"invalid,omitempty"`
}

// Origin says how an intent came to be.
// +kubebuilder:validation:Enum=Provisioned;Adopted;Superseded;Audit
type Origin string

// The origins of an intent.
const (
	OriginProvisioned Origin = "Provisioned"
	OriginAdopted     Origin = "Adopted"
	OriginSuperseded  Origin = "Superseded"
	OriginAudit       Origin = "Audit"
)

// OrphanPolicy says whether an orphan is deleted or kept for an operator.
// +kubebuilder:validation:Enum=Delete;Hold
type OrphanPolicy string

// The orphan policies.
const (
	OrphanPolicyDelete OrphanPolicy = "Delete"
	OrphanPolicyHold   OrphanPolicy = "Hold"
)

// DataSharing says whether a volume can be the same data as another.
// +kubebuilder:validation:Enum=Never;Possible;Always;ByClaimName
type DataSharing string

// Sidecars write Never and Possible. The other two are in stored intents.
const (
	DataSharingNever       DataSharing = "Never"
	DataSharingPossible    DataSharing = "Possible"
	DataSharingAlways      DataSharing = "Always"
	DataSharingByClaimName DataSharing = "ByClaimName"
)

// ClaimReference identifies one PersistentVolumeClaim.
// +structType=atomic
type ClaimReference struct {
	// namespace is the claim's namespace.
	// +kubebuilder:validation:MaxLength=253
	Namespace string `json:"namespace"`
	// name is the claim's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// uid tells the claim from others that had its name.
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
	// uid tells the class from others that had its name. Adopted intents have none.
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

// Publication identifies the PersistentVolume that a volume has or last had.
type Publication struct {
	// name is the PersistentVolume's name.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// uid tells the PersistentVolume from a restored copy of it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	UID types.UID `json:"uid"`
	// shared means that another PersistentVolume had the same handle. Some stored
	// intents have it, and no decision reads it.
	// +optional
	Shared bool `json:"shared,omitempty"`
}

// Current is what a PersistentVolume says of its volume, besides size and reclaim policy.
type Current struct {
	// claim is the last claim that the volume was bound to.
	// +optional
	Claim *ClaimReference `json:"claim,omitempty"`

	// storageClassName is the PersistentVolume's class.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	StorageClassName string `json:"storageClassName,omitempty"`

	// secretRef names the secret for DeleteVolume. An empty name says that there
	// is none. If it is absent, the class says.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// template has the access modes, options and other secrets.
	// +optional
	Template *Template `json:"template,omitempty"`

	// volume has the attributes and the topology.
	// +optional
	Volume *Volume `json:"volume,omitempty"`
}

// MaxStaticIDs is the limit of spec.staticIDs. An intent that reaches it is held.
const MaxStaticIDs = 64
