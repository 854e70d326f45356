package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IntentStatus is the state of an intent, as the sidecar last reported it.
type IntentStatus struct {
	// phase is Pending (the volume may or may not exist), Bound (the volume has a
	// PersistentVolume), Orphaned (it has none, and is not going to get one) or Retained (its
	// PersistentVolume was deleted with the reclaim policy Retain).
	// +kubebuilder:default=Pending
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// reason says in one word what is blocking the intent, or what happens next.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Reason Reason `json:"reason,omitempty"`

	// message explains the reason in a sentence.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`

	// phaseChangedAt is when the current phase was first reported.
	// +optional
	PhaseChangedAt *metav1.Time `json:"phaseChangedAt,omitempty"`

	// conditions are Settled (the phase is Bound or Retained) and, on orphans, Held (an
	// operator must decide what happens to the volume).
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// attempts counts the failed attempts.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Attempts int32 `json:"attempts,omitempty"`

	// firstError is the first failure, which often causes the later ones.
	// +optional
	FirstError *Failure `json:"firstError,omitempty"`

	// lastError is the latest failure.
	// +optional
	LastError *Failure `json:"lastError,omitempty"`

	// outdatedAt is when the sidecar first saw that the claim would now get a different
	// request from the recorded one.
	// +optional
	OutdatedAt *metav1.Time `json:"outdatedAt,omitempty"`

	// sourceIdle means that the driver has reported no clone in progress for one grace period.
	// If the source claim is being deleted, it no longer waits for this intent.
	// +optional
	SourceIdle bool `json:"sourceIdle,omitempty"`

	// claimLostAt is when the sidecar confirmed that the claim was gone.
	// +optional
	ClaimLostAt *metav1.MicroTime `json:"claimLostAt,omitempty"`

	// replays counts the CreateVolume calls that are repeated to find an orphan's handle.
	// +optional
	Replays *Replays `json:"replays,omitempty"`

	// resolveBy is when the sidecar stops repeating CreateVolume if the handle is still
	// unknown.
	// +optional
	ResolveBy *metav1.Time `json:"resolveBy,omitempty"`

	// deleteAfter is when an orphan, or a volume with a deletion delay, is due for deletion.
	// It is not set for a held volume.
	// +optional
	DeleteAfter *metav1.Time `json:"deleteAfter,omitempty"`

	// unrecordedDeletion is set if the volume has been deleted but its VolumeDeletion has not
	// been created yet.
	// +optional
	UnrecordedDeletion *DeletionSpec `json:"unrecordedDeletion,omitempty"`

	// refusedOrder is the last order that was not carried out.
	// +optional
	RefusedOrder *RefusedOrder `json:"refusedOrder,omitempty"`
}

// Replays is one series of CreateVolume calls that are repeated to find an orphan's handle.
type Replays struct {
	// since is when the series began: when the claim was deleted, or an operator ordered a
	// retry.
	Since metav1.MicroTime `json:"since"`
	// left is how many more calls may fail. At 0 the orphan is held as Unresolved.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Left int32 `json:"left"`
}

// Failure describes one failed attempt.
type Failure struct {
	// operation is the step that failed: CreateVolume, DeleteVolume, ReadSecret, ProtectSource
	// or CreatePersistentVolume.
	// +kubebuilder:validation:MaxLength=64
	Operation Operation `json:"operation"`
	// code is the name of the gRPC status code, if the driver was called.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Code string `json:"code,omitempty"`
	// message is the error's text, shortened, with secret values masked.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
	// time is when the attempt failed.
	Time metav1.Time `json:"time"`
}

// Operation is a step that can fail.
type Operation string

// The operations that a Failure can name.
const (
	OperationCreateVolume           Operation = "CreateVolume"
	OperationDeleteVolume           Operation = "DeleteVolume"
	OperationReadSecret             Operation = "ReadSecret"
	OperationProtectSource          Operation = "ProtectSource"
	OperationCreatePersistentVolume Operation = "CreatePersistentVolume"
)

// Phase is the stage that an intent has reached.
// +kubebuilder:validation:Enum=Pending;Bound;Orphaned;Retained
type Phase string

// The phases of an intent.
const (
	PhasePending  Phase = "Pending"
	PhaseBound    Phase = "Bound"
	PhaseOrphaned Phase = "Orphaned"
	PhaseRetained Phase = "Retained"
)

// The condition types of an intent.
const (
	// ConditionSettled is true for Bound and Retained intents.
	ConditionSettled = "Settled"
	// ConditionHeld is true for orphans that wait for an operator.
	ConditionHeld = "Held"
)

// Reason adds detail to a phase. Later releases may add reasons.
type Reason string

// Reasons of Pending intents. The reason is empty until something goes wrong.
const (
	// ReasonCreating means that the driver is still creating the volume, or is unreachable.
	ReasonCreating Reason = "Creating"
	// ReasonCreateFailed means that the driver failed or refused the call.
	ReasonCreateFailed Reason = "CreateFailed"
	// ReasonPublishFailed means that the volume exists but its PersistentVolume
	// could not be created.
	ReasonPublishFailed Reason = "PublishFailed"
	// ReasonNameTaken means that an unrelated PersistentVolume has the volume's name.
	ReasonNameTaken Reason = "NameTaken"
	// ReasonClassMissing means that the claim waits for its class to be created again.
	ReasonClassMissing Reason = "ClassMissing"
	// ReasonSourceUnprotected means that the finalizer could not be added to the source claim.
	ReasonSourceUnprotected Reason = "SourceUnprotected"
	// ReasonSecretMissing means that the driver is not called because the secret cannot be
	// read. An orphan can have this reason too.
	ReasonSecretMissing Reason = "SecretMissing"
)

// Reasons of Bound intents whose PersistentVolume no claim uses. A volume in use has no
// reason. A volume whose deletion was postponed can also be held as SharedData.
const (
	// ReasonReleased means that the claim is gone, and the reclaim policy keeps the volume.
	ReasonReleased Reason = "Released"
	// ReasonDeletionDelayed means that the volume is deleted at status.deleteAfter.
	ReasonDeletionDelayed Reason = "DeletionDelayed"
	// ReasonInvalidDeletionDelay means that the volume is kept because its delay is not a
	// valid duration.
	ReasonInvalidDeletionDelay Reason = "InvalidDeletionDelay"
	// ReasonDeletionPaused means that a DeletionPause blocks the deletion. An orphan can have
	// this reason too.
	ReasonDeletionPaused Reason = "DeletionPaused"
	// ReasonReleasedOnHold means that only an operator's hold blocks the deletion.
	ReasonReleasedOnHold Reason = "ReleasedOnHold"
	// ReasonReclaimFailed means that the PersistentVolume is in the phase Failed, which no provisioner acts on.
	ReasonReclaimFailed Reason = "ReclaimFailed"
	// ReasonRestoring means that a restore order is in progress.
	ReasonRestoring Reason = "Restoring"
	// ReasonReserved means that the PersistentVolume is reserved for a claim with a given
	// name.
	ReasonReserved Reason = "Reserved"
	// ReasonAvailable means that any claim may bind the PersistentVolume.
	ReasonAvailable Reason = "Available"
)

// Reasons of orphans that the sidecar cleans up automatically.
const (
	// ReasonResolving means that CreateVolume is being repeated to find the handle.
	ReasonResolving Reason = "Resolving"
	// ReasonGracePeriod means that the volume is deleted at status.deleteAfter.
	ReasonGracePeriod Reason = "GracePeriod"
	// ReasonDeleting means that the volume is due for deletion.
	ReasonDeleting Reason = "Deleting"
	// ReasonDeleteFailed means that DeleteVolume failed and is being retried.
	ReasonDeleteFailed Reason = "DeleteFailed"
)

// Reasons of orphans that are held for an operator.
const (
	// ReasonPolicyHold means that --orphan-policy, the class's annotation or an operator holds
	// the volume.
	ReasonPolicyHold Reason = "PolicyHold"
	// ReasonRetainPolicy means that the volume was never used, but its class has the reclaim
	// policy Retain.
	ReasonRetainPolicy Reason = "RetainPolicy"
	// ReasonUnresolved means that the driver did not return the handle in time.
	ReasonUnresolved Reason = "Unresolved"
	// ReasonPossibleDuplicate means that the request was replaced while its outcome was
	// unknown.
	ReasonPossibleDuplicate Reason = "PossibleDuplicate"
	// ReasonPersistentVolumeLost means that the PersistentVolume was removed before the volume
	// was deleted.
	ReasonPersistentVolumeLost Reason = "PersistentVolumeLost"
	// ReasonSharedData means that the volume may share its data with another volume.
	ReasonSharedData Reason = "SharedData"
	// ReasonImported means that the intent comes from another cluster or from a backup.
	ReasonImported Reason = "Imported"
	// ReasonStale means that another provisioner may have served the claim.
	ReasonStale Reason = "Stale"
	// ReasonUntracked means that the audit found the volume on the backend.
	ReasonUntracked Reason = "Untracked"
	// ReasonClaimBoundElsewhere means that someone bound the claim to another
	// PersistentVolume, which may point to the same data.
	ReasonClaimBoundElsewhere Reason = "ClaimBoundElsewhere"
	// ReasonStaticPersistentVolume means that a static PersistentVolume has pointed to the
	// volume.
	ReasonStaticPersistentVolume Reason = "StaticPersistentVolume"
	// ReasonDeletionUnconfirmed means that deletion was started, but the volume may still
	// exist.
	ReasonDeletionUnconfirmed Reason = "DeletionUnconfirmed"
)

// Reasons that are never stored in a status, because the sidecar cannot report them.
// The plugin and the exporter compute them.
const (
	// ReasonUnreadable means that a field of the intent cannot be decoded. It can occur in any
	// phase.
	ReasonUnreadable Reason = "Unreadable"
	// ReasonClaimGone and ReasonPersistentVolumeGone mean that the object was deleted and no
	// sidecar has noticed yet.
	ReasonClaimGone            Reason = "ClaimGone"
	ReasonPersistentVolumeGone Reason = "PersistentVolumeGone"
	// ReasonReleasedNotDeleted means that the deletion of a Released volume is overdue.
	ReasonReleasedNotDeleted Reason = "ReleasedNotDeleted"
	// ReasonNodeGone means that the volume is unused, and the only node that could reach it
	// was deleted.
	ReasonNodeGone Reason = "NodeGone"
	// ReasonRetained is what the plugin shows for the phase Retained, whose intents have no
	// reason.
	ReasonRetained Reason = "Retained"
)

// Held reports whether an orphan with this reason waits for an operator.
func (r Reason) Held() bool {
	switch r {
	case ReasonPolicyHold, ReasonRetainPolicy, ReasonUnresolved, ReasonPossibleDuplicate,
		ReasonPersistentVolumeLost, ReasonSharedData, ReasonImported, ReasonStale, ReasonUntracked,
		ReasonClaimBoundElsewhere, ReasonStaticPersistentVolume, ReasonDeletionUnconfirmed:
		return true
	default:
		return false
	}
}
