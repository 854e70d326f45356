// Package standing judges a volume: whether it is due for deletion, what keeps
// it, and whether it can hold data. proof.go says when a volume is deleted, and
// state.go what everyone is told of it.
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

// Facts are one intent and all that bears on it.
type Facts struct {
	Now    time.Time
	Policy Policy
	Intent *Intent
	Seen   Seen
	// Confirmed means that the intent, the claim and the PVs were just read uncached.
	Confirmed bool

	// Claim is nil if no claim has the namespace and name of the volume's last one.
	Claim *Claim
	// Class is nil if the class is gone.
	Class *classpolicy.Terms
	// Named is the PV called PVName(Intent), if there is one.
	Named *PV
	// Holders are the PVs that have the volume's handle, and Others the other intents that do.
	Holders []PV
	Others  []*Intent
	// MentionedBy is a PV whose source has one of Words(Intent). Only a listing says.
	MentionedBy string
	// Attached means that a VolumeAttachment names the PV that the volume has or last had.
	Attached bool
	// Recorded means that the intent has its VolumeDeletion. Only confirmed facts say.
	Recorded bool
	// Paused means that a DeletionPause covers the driver.
	Paused bool
	// NodeGone means that the intent's node does not exist. Only a snapshot says.
	NodeGone bool
}

// Policy is what a sidecar knows of itself.
type Policy struct {
	ClusterID types.UID
	// Node is set where each node runs its own sidecar.
	Node           string
	GracePeriod    time.Duration
	ResolveTimeout time.Duration
	OrphanPolicy   v1alpha1.OrphanPolicy
	AtStart        Start
}

// Start is what a sidecar found of the time before it.
type Start struct {
	Time time.Time
	// OtherProvisionerUntil is when another provisioner last had the Lease or made a PV.
	OtherProvisionerUntil time.Time
	// Provisioned are the intents whose volume, by an event, has had a PV.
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
	// led to the volume. Both outlast the PV, for as long as that cannot be stored.
	OwnPV, StaticPV bool
	// StaticIDs are for spec.staticIDs.
	StaticIDs []string
	// Import is an annotation on the claim that asks the driver for an existing volume.
	Import bool
	// Unreadable means that the intent was so for a time, in which no hold could be stored.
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
	// Foreign means that its volume is not this driver's, and Elsewhere that it is
	// another node's, where each node runs its own sidecar.
	Foreign, Elsewhere bool
	// Owned means that this driver's sidecars reclaim it, and Dynamic that one made it.
	Owned, Dynamic bool
	// Ours means that a Volume Ledger sidecar created it.
	Ours bool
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
	return pv.ReleasedUnderDelete() && pv.Owned && !pv.Elsewhere && (!pv.Terminating() || pv.Finalized())
}

// Terminating reports whether somebody has asked for the PV to be deleted.
func (pv PV) Terminating() bool { return pv.DeletionTimestamp != nil }

// Finalized reports whether the PV has the provisioner's finalizer.
func (pv PV) Finalized() bool { return slices.Contains(pv.Finalizers, pvspec.Finalizer) }

// PV returns the PV that the intent follows, or nil if that is gone or there never was one.
func (f Facts) PV() *PV {
	if i := slices.IndexFunc(f.Holders, func(pv PV) bool { return Follows(f.Intent, pv) }); i >= 0 {
		return &f.Holders[i]
	}
	return nil
}

// NamedIsHolder reports whether the named PV has the volume's handle.
func (f Facts) NamedIsHolder() bool {
	return f.Named != nil && slices.ContainsFunc(f.Holders, func(pv PV) bool { return pv.UID == f.Named.UID })
}

// nameIsAnothers reports whether the named PV is of another volume.
func (f Facts) nameIsAnothers() bool {
	return f.Named != nil && (f.Named.Foreign || f.Stage().HasHandle() && !f.NamedIsHolder())
}

// hadStaticPV reports whether a PV leads, or has led, to a volume that is not published.
func (f Facts) hadStaticPV() bool {
	ids := f.StaticIDs()
	return f.Seen.StaticPV || f.Named != nil || len(f.Holders) > 0 || f.MentionedBy != "" ||
		len(ids) >= v1alpha1.MaxStaticIDs || sets.New(ids...).HasAny(Words(f.Intent)...)
}

// StaticIDs returns spec.staticIDs with what has been seen since.
func (f Facts) StaticIDs() []string {
	ids := sets.List(sets.New(f.Intent.Spec.StaticIDs...).Insert(f.Seen.StaticIDs...))
	return ids[:min(len(ids), v1alpha1.MaxStaticIDs)]
}

// hadItsPV reports a PV that came and went. A claim binds only to a PV, and only a PV is attached.
func (f Facts) hadItsPV() bool {
	return f.Named == nil && (f.Seen.OwnPV || f.Attached || f.ClaimState() == ClaimServed)
}

// ClaimState is what has become of the claim that asked for a volume.
type ClaimState int

// The states of a claim.
const (
	// ClaimGone is a claim that is deleted, whether or not another has its name.
	ClaimGone ClaimState = iota
	ClaimWaiting
	// ClaimServed is a claim that is bound under the intent's volume name.
	ClaimServed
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
	case bound && f.nameIsAnothers():
		return ClaimBoundElsewhere
	case bound:
		return ClaimServed
	case f.Intent.Status.ClaimLostAt != nil && !f.Confirmed:
		return ClaimGone // A loss is for good, so it is the cache that is behind.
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
