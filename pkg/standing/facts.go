// Package standing decides whether a volume is due for deletion, what keeps it,
// and whether it can contain data. The sidecar, the exporter and the plugin all ask it.
//
// Start with proof.go, which says when a volume is deleted, and obstacle.go, which says
// what stops a deletion that is due. stage.go says how far a stored intent has come,
// and state.go what users are told of it.
//
// Invariant: every function is pure. None does I/O or reads a clock.
package standing

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// Facts are one intent, and everything else that a decision about it depends on.
type Facts struct {
	Now     time.Time
	Sidecar Sidecar
	Intent  *Intent
	Seen    Seen
	// Confirmed means that the intent, the claim and the PVs were just read uncached.
	Confirmed bool

	// Claim is nil if no claim has the namespace and name of the volume's last one.
	Claim *Claim
	// Class is nil if the class is gone.
	Class *classpolicy.Terms
	// NamedPV is the PV called PVName(Intent), if there is one.
	NamedPV *PV
	// PVs and OtherIntents are those that have the volume's handle.
	PVs          []PV
	OtherIntents []*Intent
	// MentionedBy is a PV whose source has one of Identifiers(Intent). Only a listing of all PVs sets it.
	MentionedBy string
	// Attached means that a VolumeAttachment names the PV that the volume has or last had.
	Attached bool
	// HasDeletionRecord means that the intent has its VolumeDeletion. It is set only in confirmed facts.
	HasDeletionRecord bool
	// Paused means that a DeletionPause covers the driver.
	Paused bool
	// NodeGone means that the intent's node does not exist. Only a Snapshot sets it.
	NodeGone bool
}

// Sidecar is the settings of the sidecar that decides, and what it found when it started.
type Sidecar struct {
	ClusterID types.UID
	// Node is set where each node runs its own sidecar.
	Node           string
	GracePeriod    time.Duration
	ResolveTimeout time.Duration
	OrphanPolicy   v1alpha1.OrphanPolicy
	AtStart        Start
}

// Start is what a sidecar found out about the time before it started.
type Start struct {
	Time time.Time
	// OtherProvisionerUntil is when another provisioner last had the Lease or made a PV.
	OtherProvisionerUntil time.Time
	// Provisioned are the intents whose volume has had a PV, according to an event.
	Provisioned sets.Set[types.UID]
	// PVGone are the PVs that an intent followed, and that were gone.
	PVGone sets.Set[types.UID]
}

// Seen is what one process has seen of an intent that has no PV.
type Seen struct {
	// Since is when it first looked.
	Since        time.Time
	ClaimWaiting bool
	// OwnPV is the PV that answered the request, and StaticPV any other that may have
	// led to the volume. Both stay true after the PV is gone, in case that could not be stored.
	OwnPV, StaticPV bool
	// StaticIDs are for spec.staticIDs.
	StaticIDs []string
	// Import is an annotation on the claim that asks the driver for an existing volume.
	Import bool
	// Unreadable means that the intent could not be decoded for a time, so no hold could be stored.
	Unreadable bool
}

// Claim is the claim that has a namespace and name now.
type Claim struct {
	UID        types.UID
	VolumeName string
	// Bound tells a completed binding from a volume name that a user set.
	Bound        bool
	SelectedNode string
}

// PV is a PersistentVolume, which must not be changed, as one sidecar sees it.
type PV struct {
	*corev1.PersistentVolume
	// OtherDriver means that its volume is not this driver's, and OtherNode that it is
	// on another node, where each node runs its own sidecar.
	OtherDriver, OtherNode bool
	// Owned means that this driver's sidecars reclaim it, and Dynamic that one made it.
	Owned, Dynamic bool
	// CreatedByLedger means that a Volume Ledger sidecar created it.
	CreatedByLedger bool
	// Delay is the longer of its own deletion delay and its class's.
	Delay v1alpha1.Delay
}

// Released reports whether the PV's claim is gone. The phase Failed follows Released
// when the controller manager finds nobody to reclaim the PV.
func (pv PV) Released() bool {
	return pv.Status.Phase == corev1.VolumeReleased || pv.Status.Phase == corev1.VolumeFailed
}

// ClaimUID is empty for a PV that has no claim, or is reserved for one by name.
func (pv PV) ClaimUID() types.UID {
	if pv.Spec.ClaimRef == nil {
		return ""
	}
	return pv.Spec.ClaimRef.UID
}

// ReleasedUnderDelete reports whether the PV asks for its volume's deletion.
func (pv PV) ReleasedUnderDelete() bool {
	return pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// Reclaimable reports whether csi-provisioner, in this sidecar's place, would delete the PV's volume.
func (pv PV) Reclaimable() bool {
	return pv.ReleasedUnderDelete() && pv.Owned && !pv.OtherNode && (!pv.Terminating() || pv.HasFinalizer())
}

// Terminating reports whether somebody has asked for the PV to be deleted.
func (pv PV) Terminating() bool { return pv.DeletionTimestamp != nil }

// HasFinalizer reports whether the PV has the provisioner's finalizer.
func (pv PV) HasFinalizer() bool { return slices.Contains(pv.Finalizers, pvspec.Finalizer) }

// PV returns the PV that the intent follows, or nil if that is gone or there never was one.
func (f Facts) PV() *PV {
	if i := slices.IndexFunc(f.PVs, func(pv PV) bool { return Follows(f.Intent, pv) }); i >= 0 {
		return &f.PVs[i]
	}
	return nil
}

// NamedPVHasVolume reports whether the named PV has the volume's handle.
func (f Facts) NamedPVHasVolume() bool {
	return f.NamedPV != nil && slices.ContainsFunc(f.PVs, func(pv PV) bool { return pv.UID == f.NamedPV.UID })
}

// namedPVIsAnotherVolume reports whether the named PV is of another volume.
func (f Facts) namedPVIsAnotherVolume() bool {
	return f.NamedPV != nil && (f.NamedPV.OtherDriver || f.Stage().HasHandle() && !f.NamedPVHasVolume())
}

// hadStaticPV reports whether a PV leads, or has led, to a volume that is not published.
func (f Facts) hadStaticPV() bool {
	ids := f.StaticIDs()
	return f.Seen.StaticPV || f.NamedPV != nil || len(f.PVs) > 0 || f.MentionedBy != "" ||
		len(ids) >= v1alpha1.MaxStaticIDs || sets.New(ids...).HasAny(Identifiers(f.Intent)...)
}

// StaticIDs returns spec.staticIDs with what has been seen since.
func (f Facts) StaticIDs() []string {
	ids := sets.List(sets.New(f.Intent.Spec.StaticIDs...).Insert(f.Seen.StaticIDs...))
	return ids[:min(len(ids), v1alpha1.MaxStaticIDs)]
}

// hadItsPV reports a PV that was created and deleted again. A claim binds only to a PV, and only a PV is attached.
func (f Facts) hadItsPV() bool {
	return f.NamedPV == nil && (f.Seen.OwnPV || f.Attached || f.ClaimState() == ClaimBound)
}

// ClaimState is what has become of the claim that asked for a volume.
type ClaimState int

// The states of a claim.
const (
	// ClaimGone is a claim that is deleted, whether or not another has its name.
	ClaimGone ClaimState = iota
	ClaimWaiting
	// ClaimBound is a claim that is bound under the intent's volume name.
	ClaimBound
	ClaimBoundElsewhere
)

// ClaimState says what has become of the claim that asked for the volume.
func (f Facts) ClaimState() ClaimState {
	spec := &f.Intent.Spec
	if f.Claim == nil || spec.Claim == nil || f.Claim.UID != spec.Claim.UID {
		return ClaimGone
	}
	switch bound := f.Claim.Bound && f.Claim.VolumeName != ""; {
	case f.Claim.VolumeName != "" && f.Claim.VolumeName != spec.VolumeName:
		return ClaimBoundElsewhere
	case bound && f.namedPVIsAnotherVolume():
		return ClaimBoundElsewhere
	case bound:
		return ClaimBound
	case f.Intent.Status.ClaimLostAt != nil && !f.Confirmed:
		return ClaimGone // A lost claim never comes back, so the cache is behind.
	default:
		return ClaimWaiting
	}
}

func (f Facts) classNow() classpolicy.Terms {
	if f.Class == nil {
		return classpolicy.Recorded(&f.Intent.Spec)
	}
	return *f.Class
}

// lastTry is the last moment at which a sidecar is known to have worked on the intent.
func (f Facts) lastTry() time.Time {
	last, status := f.Intent.Spec.RecordedAt.Time, &f.Intent.Status
	if status.LastError != nil {
		last = latest(last, status.LastError.Time.Time)
	}
	if status.ClaimLostAt != nil {
		last = latest(last, status.ClaimLostAt.Time)
	}
	return last
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
