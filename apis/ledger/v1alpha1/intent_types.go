package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// VolumeProvisioningIntent records a CreateVolume request before it is sent, and then tracks
// the volume until it is deleted. Deleting an intent removes only the record, including any
// hold or deletion delay stored in it. Schema revision 3.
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

	// spec contains the request, and every fact that could not be recovered from the cluster
	// later.
	Spec IntentSpec `json:"spec"`

	// status reports the state of the volume and what happens next.
	// +kubebuilder:default={phase: Pending}
	// +optional
	Status IntentStatus `json:"status,omitzero"`

	// Unreadable is never stored. It is set if a field of the intent could not be decoded, and
	// names the field and the command that fixes it. The other fields are as stored, but no
	// decision may be based on such an intent.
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

// IntentSpec is the record of one volume. The sidecar writes it; operators set only hold and
// order.
// ---
// The rules here check only whether a field is present, and each field has its own rule for
// its value. Reading a field of so large an object is slow in CEL, and the API server runs the
// rules on every write.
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

	// origin says why the intent was created: Provisioned (for a claim), Adopted (for an
	// existing PersistentVolume), Superseded (a copy of a request that was replaced while its
	// outcome was unknown) or Audit (for a volume found on the backend).
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="origin is immutable"
	Origin Origin `json:"origin"`

	// clusterID is the UID of the kube-system namespace in the cluster that recorded the
	// intent. In any other cluster, an orphan is deleted only on an operator's order.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterID is immutable"
	ClusterID types.UID `json:"clusterID"`

	// recordedAt is when the intent was first written. An object that was created much later
	// than this was restored from a backup.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="recordedAt is immutable"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,6})?(Z|[+-][01][0-9]:[0-5][0-9])$`
	RecordedAt metav1.MicroTime `json:"recordedAt"`

	// volumeName is the name sent in CreateVolume. It is also the PersistentVolume's name, and
	// the name to search for on the backend. It is empty for a volume found by the audit.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="volumeName is immutable"
	VolumeName string `json:"volumeName,omitempty"`

	// node is the only node whose sidecar may call the driver for this intent. It is set only
	// with --node-deployment.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="node is immutable"
	Node string `json:"node,omitempty"`

	// claim is the claim that requested the volume. If the volume has been bound to another
	// claim since, current names that one.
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

	// size is the requested size until the driver returns the volume, and then the volume's
	// size.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[^eE]*([eE](i|[+-]?[0-9]{1,2})?)?$`
	Size resource.Quantity `json:"size"`

	// reclaimPolicy is the class's reclaim policy until there is a PersistentVolume, and then
	// the policy last seen on the PersistentVolume.
	// +kubebuilder:validation:Enum=Delete;Retain;Recycle
	ReclaimPolicy corev1.PersistentVolumeReclaimPolicy `json:"reclaimPolicy"`

	// orphanPolicy is the class's volumeledger.io/orphan-policy annotation as it
	// was when the intent was recorded.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="orphanPolicy is immutable"
	OrphanPolicy OrphanPolicy `json:"orphanPolicy,omitempty"`

	// dataSharing is Never if the class and the claim are known to give the volume its own
	// data, which no other volume shares. With any other value, or none, the volume is not
	// deleted automatically as an orphan, or after a delay, pause or hold. For an adopted
	// volume it is taken from the class when deletionDelay is set.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="dataSharing is immutable"
	DataSharing DataSharing `json:"dataSharing,omitempty"`

	// dataSharingCause explains why dataSharing is not Never.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	DataSharingCause string `json:"dataSharingCause,omitempty"`

	// secretRef names the secret sent with CreateVolume and DeleteVolume. Its
	// contents are never stored.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="secretRef is immutable"
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// source is the snapshot or claim that the volume is populated from.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="source is immutable"
	Source *Source `json:"source,omitempty"`

	// request is the rest of the CreateVolume request. It is removed once the volume has a
	// PersistentVolume, because the call is never repeated after that.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="request is immutable"
	Request *Request `json:"request,omitempty"`

	// template has what is needed to build the PersistentVolume even if the claim and the
	// class are gone.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="template is immutable"
	Template *Template `json:"template,omitempty"`

	// inDoubt means that a CreateVolume call may have created a volume without returning it.
	// It can be cleared only once volumeHandle is known.
	// +optional
	InDoubt bool `json:"inDoubt,omitempty"`

	// volumeHandle is the driver's ID of the volume. It is written once.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="volumeHandle is written once"
	VolumeHandle string `json:"volumeHandle,omitempty"`

	// volume is the rest of the driver's CreateVolume response. It is written together with
	// volumeHandle.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="volume is written once"
	Volume *Volume `json:"volume,omitempty"`

	// published records that the volume has had a PersistentVolume, and so may contain data.
	// It cannot be removed.
	// +optional
	Published *Publication `json:"published,omitempty"`

	// current has the values last seen on the volume's PersistentVolume. It is absent while
	// they match those recorded with the request.
	// +optional
	Current *Current `json:"current,omitempty"`

	// deletionDelay records the class's volumeledger.io/deletion-delay annotation. It still
	// applies after the annotation or the class is removed.
	// +optional
	DeletionDelay Delay `json:"deletionDelay,omitzero"`

	// releasedAt is when the sidecar first saw that the PersistentVolume was Released. It is
	// set only if the PersistentVolume has no lastPhaseTransitionTime.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[12][0-9-]{9}T[0-9:]{8}(\.[0-9]{1,9})?(Z|[+-][01][0-9]:[0-5][0-9])$`
	ReleasedAt *metav1.Time `json:"releasedAt,omitempty"`

	// supersededAfter is the last error of a request that was replaced while its outcome was
	// unknown.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	SupersededAfter string `json:"supersededAfter,omitempty"`

	// probablyDeleted means that the claim and the PersistentVolume, whose reclaim policy was
	// Delete, both disappeared while no sidecar was running. Another provisioner has probably
	// deleted the volume.
	// +optional
	ProbablyDeleted bool `json:"probablyDeleted,omitempty"`

	// discarded means that DeleteVolume may have been sent. The sidecar sets it before the
	// call, and clears it only if the same process then sends no call.
	// +optional
	Discarded bool `json:"discarded,omitempty"`

	// calledOff counts how often the sidecar has cleared discarded.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	CalledOff int32 `json:"calledOff,omitempty"`

	// heldAs is the most serious reason that the sidecar has found to hold the volume. It
	// stays set after the cause is gone.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	HeldAs Reason `json:"heldAs,omitempty"`

	// staticIDs are the IDs found in the paths of static PersistentVolumes that were created
	// while volumeHandle was unknown. The volume is held if its handle turns out to be one of
	// them.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	// +listType=atomic
	// +optional
	StaticIDs []string `json:"staticIDs,omitempty"`

	// hold is set by an operator. While it is true the volume is not deleted, even if its
	// PersistentVolume is Released.
	// +optional
	Hold bool `json:"hold,omitempty"`

	// order is an operator's order, which the sidecar carries out or refuses.
	// +optional
	Order *Order `json:"order,omitempty"`
}

// Origin says why an intent was created.
// +kubebuilder:validation:Enum=Provisioned;Adopted;Superseded;Audit
type Origin string

// The origins of an intent.
const (
	OriginProvisioned Origin = "Provisioned"
	OriginAdopted     Origin = "Adopted"
	OriginSuperseded  Origin = "Superseded"
	OriginAudit       Origin = "Audit"
)

// MaxStaticIDs is the maximum length of spec.staticIDs. An orphan that reaches it is held.
const MaxStaticIDs = 64
