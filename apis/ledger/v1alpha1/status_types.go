package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IntentStatus is the sidecar's account of an intent.
type IntentStatus struct {
	// phase is Pending (the volume may or may not exist), Bound (a
	// PersistentVolume names it), Orphaned (none does, and none is coming) or
	// Retained (its PersistentVolume was deleted under the policy Retain).
	// +kubebuilder:default=Pending
	// +optional
	Phase Phase `json:"phase,omitempty"`

	// reason says in one word what is in the way, or what happens next.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Reason Reason `json:"reason,omitempty"`

	// message says the same in a sentence.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`

	// phaseChangedAt is when the present phase was first reported.
	// +optional
	PhaseChangedAt *metav1.Time `json:"phaseChangedAt,omitempty"`

	// conditions are Settled (Bound or Retained) and, on orphans, Held (waiting
	// for an operator).
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// attempts counts the tries that failed.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	Attempts int32 `json:"attempts,omitempty"`

	// firstError is the first failure, which is often the cause of the rest.
	// +optional
	FirstError *Failure `json:"firstError,omitempty"`

	// lastError is the latest failure.
	// +optional
	LastError *Failure `json:"lastError,omitempty"`

	// outdatedAt is when the request was first seen to differ from the one that
	// its claim would get now.
	// +optional
	OutdatedAt *metav1.Time `json:"outdatedAt,omitempty"`

	// sourceIdle means that no call has been running for a grace period, so a
	// terminating source claim need not wait for this intent.
	// +optional
	SourceIdle bool `json:"sourceIdle,omitempty"`

	// claimLostAt is when the loss of the claim was confirmed.
	// +optional
	ClaimLostAt *metav1.MicroTime `json:"claimLostAt,omitempty"`

	// replays counts the tries to learn an orphan's handle.
	// +optional
	Replays *Replays `json:"replays,omitempty"`

	// resolveBy is when replays stop if no handle has been learnt.
	// +optional
	ResolveBy *metav1.Time `json:"resolveBy,omitempty"`

	// deleteAfter is when an orphan, or a volume with a deletion delay, is due for
	// deletion. Held volumes have none.
	// +optional
	DeleteAfter *metav1.Time `json:"deleteAfter,omitempty"`

	// unrecordedDeletion is the VolumeDeletion that is still to be written for a
	// volume that is gone.
	// +optional
	UnrecordedDeletion *DeletionSpec `json:"unrecordedDeletion,omitempty"`

	// refusedOrder is the last order that was not carried out.
	// +optional
	RefusedOrder *RefusedOrder `json:"refusedOrder,omitempty"`
}

// Replays is one run of tries to learn an orphan's handle.
type Replays struct {
	// since is the loss of the claim, or the operator's order, that began the run.
	Since metav1.MicroTime `json:"since"`
	// left is how many more may fail. At 0 the orphan is Unresolved.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Left int32 `json:"left"`
}

// Failure is one failed try.
type Failure struct {
	// operation is what was tried: CreateVolume, DeleteVolume, ReadSecret,
	// ProtectSource or CreatePersistentVolume.
	// +kubebuilder:validation:MaxLength=64
	Operation Operation `json:"operation"`
	// code is the name of the gRPC status code, if the driver was called.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	Code string `json:"code,omitempty"`
	// message is the error's text, shortened, with secret values masked.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
	// time is when the try failed.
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

// Phase is where an intent stands.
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

// Reason refines a phase. Later releases may add reasons.
type Reason string

// Reasons of Pending intents. One that has met no trouble has no reason.
const (
	// ReasonCreating means that the driver is still at work, or out of reach.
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
	// ReasonSourceUnprotected means that the source claim could not be held.
	ReasonSourceUnprotected Reason = "SourceUnprotected"
	// ReasonSecretMissing means that no call is made for want of the secret. An
	// orphan can have this reason too.
	ReasonSecretMissing Reason = "SecretMissing"
)

// Reasons of Bound intents, whose PersistentVolume no claim uses. One that is in use has
// no reason. One that has waited for its deletion can be held as SharedData.
const (
	// ReasonReleased means that the claim is gone, and the reclaim policy keeps the volume.
	ReasonReleased Reason = "Released"
	// ReasonDeletionDelayed means that the volume is deleted at status.deleteAfter.
	ReasonDeletionDelayed Reason = "DeletionDelayed"
	// ReasonInvalidDeletionDelay means that the volume is kept because its delay is no duration.
	ReasonInvalidDeletionDelay Reason = "InvalidDeletionDelay"
	// ReasonDeletionPaused means that a DeletionPause keeps the volume. An orphan can have this reason too.
	ReasonDeletionPaused Reason = "DeletionPaused"
	// ReasonReleasedOnHold means that only an operator's hold keeps the volume.
	ReasonReleasedOnHold Reason = "ReleasedOnHold"
	// ReasonReclaimFailed means that the PersistentVolume is in the phase Failed, which no provisioner acts on.
	ReasonReclaimFailed Reason = "ReclaimFailed"
	// ReasonRestoring means that an order to restore is still open.
	ReasonRestoring Reason = "Restoring"
	// ReasonReserved means that the PersistentVolume waits for a claim of one name.
	ReasonReserved Reason = "Reserved"
	// ReasonAvailable means that any claim may bind the PersistentVolume.
	ReasonAvailable Reason = "Available"
)

// Reasons of orphans that the sidecar deals with by itself.
const (
	// ReasonResolving means that the request is being replayed to learn the handle.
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
	// ReasonPolicyHold is a hold by flag, by class annotation or by an operator.
	ReasonPolicyHold Reason = "PolicyHold"
	// ReasonRetainPolicy is a volume that was never used, of a class that retains.
	ReasonRetainPolicy Reason = "RetainPolicy"
	// ReasonUnresolved is a request whose handle was not learnt in time.
	ReasonUnresolved Reason = "Unresolved"
	// ReasonPossibleDuplicate is a request that was superseded while in doubt.
	ReasonPossibleDuplicate Reason = "PossibleDuplicate"
	// ReasonPersistentVolumeLost is a volume whose PersistentVolume vanished
	// without the volume being deleted.
	ReasonPersistentVolumeLost Reason = "PersistentVolumeLost"
	// ReasonSharedData is a volume that was not shown to have data of its own.
	ReasonSharedData Reason = "SharedData"
	// ReasonImported is an intent from another cluster or from a backup.
	ReasonImported Reason = "Imported"
	// ReasonStale is an intent whose claim another provisioner may have served.
	ReasonStale Reason = "Stale"
	// ReasonUntracked is a volume that the audit found on the backend.
	ReasonUntracked Reason = "Untracked"
	// ReasonClaimBoundElsewhere is a volume whose claim someone bound to another
	// PersistentVolume, which may be a way to the same data.
	ReasonClaimBoundElsewhere Reason = "ClaimBoundElsewhere"
	// ReasonStaticPersistentVolume is a volume that a PersistentVolume made by hand
	// has pointed to.
	ReasonStaticPersistentVolume Reason = "StaticPersistentVolume"
	// ReasonDeletionUnconfirmed is a volume that was to be deleted, with no proof that it was.
	ReasonDeletionUnconfirmed Reason = "DeletionUnconfirmed"
)

// Reasons that are in no status. The plugin and the exporter work them out, since
// they are of what no sidecar can report.
const (
	// ReasonUnreadable is an intent, of any phase, that has a value which cannot be decoded.
	ReasonUnreadable Reason = "Unreadable"
	// ReasonClaimGone and ReasonPersistentVolumeGone are losses that no sidecar has noticed.
	ReasonClaimGone            Reason = "ClaimGone"
	ReasonPersistentVolumeGone Reason = "PersistentVolumeGone"
	// ReasonReleasedNotDeleted is a Released volume whose deletion is late.
	ReasonReleasedNotDeleted Reason = "ReleasedNotDeleted"
	// ReasonNodeGone is an unused volume that only the sidecar of a deleted node could reach.
	ReasonNodeGone Reason = "NodeGone"
	// ReasonRetained is how the plugin names the phase Retained, whose intents have no reason.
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
