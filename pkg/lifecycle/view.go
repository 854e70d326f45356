// Package lifecycle decides. Each function takes what was observed and returns
// the next step; none does I/O or reads a clock.
//
// A view is built from caches first, and so may be stale. A step that would be
// wrong on a stale view is never returned for one: the caller is told to
// Confirm, that is to read past the cache and ask again.
package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Intent is short for the ledger's one kind.
type Intent = v1alpha1.VolumeProvisioningIntent

// Policy is what a sidecar knows of itself.
type Policy struct {
	ClusterID types.UID
	// Node is set where each node runs its own sidecar.
	Node           string
	GracePeriod    time.Duration
	ResolveTimeout time.Duration
	CallTimeout    time.Duration
	OrphanPolicy   v1alpha1.OrphanPolicy
	// Started is when this process began to attend intents.
	Started time.Time
	// RivalUntil is the latest moment, as known at start-up, at which another
	// provisioner may have served this driver.
	RivalUntil time.Time
}

// Claim is the claim that has a namespace and name now.
type Claim struct {
	UID        types.UID
	VolumeName string
	// Bound tells a completed binding from a volume name that a user set.
	Bound        bool
	SelectedNode string
}

// PV is a PersistentVolume.
type PV struct {
	Name    string
	UID     types.UID
	Created time.Time
	Size    resource.Quantity
	Policy  corev1.PersistentVolumeReclaimPolicy
	Phase   corev1.PersistentVolumePhase
	// Foreign means that it is not this driver's, and Elsewhere that it is
	// another node's, where each node runs its own sidecar.
	Foreign, Elsewhere bool
	// Dynamic means that a provisioner of this driver made it.
	Dynamic     bool
	Terminating bool
	// Finalized means that it carries the provisioner's finalizer.
	Finalized bool
}

// Doomed reports whether the PV is Released with the policy Delete.
func (pv PV) Doomed() bool {
	return pv.Phase == corev1.VolumeReleased && pv.Policy == corev1.PersistentVolumeReclaimDelete
}

// Terms are what a class says about its orphans.
type Terms struct {
	// ClassUID tells a class from a mended one of the same name.
	ClassUID types.UID
	Reclaim  corev1.PersistentVolumeReclaimPolicy
	Orphan   v1alpha1.OrphanPolicy
	Sharing  v1alpha1.DataSharing
}

// View is one intent and all that bears on it.
type View struct {
	Now    time.Time
	Policy Policy
	Intent *Intent
	Memory Memory
	// Confirmed means that the intent, the claim and the PVs were just read past
	// the cache.
	Confirmed bool

	// Claim is nil if no claim has the namespace and name of the intent's.
	Claim *Claim
	// Class is nil if the class is gone.
	Class *Terms
	// Named is the PV called PVName(Intent), if there is one.
	Named *PV
	// Holders are the PVs that have the handle Handle(Intent, Memory).
	Holders []PV
	// Twins are the other intents that have that handle.
	Twins []*Intent
	// Copies counts the other requests of this claim that were set aside.
	Copies int
	// Namesake means that another volume was made for a claim of the same
	// namespace and name. Only the check before a deletion looks for one.
	Namesake bool
}

// PVName is the name of the PV that an intent has, had or is about to get.
func PVName(intent *Intent) string {
	switch {
	case ordered(intent, v1alpha1.ActionRestore):
		return intent.Name
	case intent.Spec.Published != nil:
		return intent.Spec.Published.Name
	default:
		return intent.Spec.VolumeName
	}
}

// Handle is the handle that the next decision is about: the one just learnt,
// the recorded one, or the one that an operator proposes.
func Handle(intent *Intent, memory Memory) string {
	switch {
	case memory.Made != nil:
		return memory.Made.VolumeHandle
	case intent.Spec.VolumeHandle == "" && intent.Spec.Order != nil:
		return intent.Spec.Order.VolumeHandle
	default:
		return intent.Spec.VolumeHandle
	}
}

// primary reports whether the intent stands for its volume name. Only such an
// intent is ever called for, so a name has one caller.
func primary(intent *Intent) bool { return intent.Name == intent.Spec.VolumeName }

// open reports whether the intent's request has not been answered by a PV yet.
func open(intent *Intent) bool {
	return primary(intent) && intent.Spec.Origin == v1alpha1.OriginProvisioned &&
		intent.Spec.Published == nil && !intent.Spec.Discarded
}

func defective(spec *v1alpha1.IntentSpec) bool { return spec.Volume != nil && spec.Volume.Defect != "" }

type claimState int

const (
	claimLost claimState = iota
	claimWaiting
	// claimServed is a claim that is bound under the intent's volume name.
	claimServed
)

func (v View) claimState() claimState {
	spec := &v.Intent.Spec
	switch {
	case v.Claim == nil || spec.Claim == nil || v.Claim.UID != spec.Claim.UID:
		return claimLost
	case v.Intent.Status.ClaimLostAt != nil && !v.Confirmed:
		return claimLost // A loss is for good, so it is the cache that is behind.
	case v.Claim.VolumeName == "":
		return claimWaiting
	case v.Claim.VolumeName != spec.VolumeName:
		return claimLost
	case !v.Claim.Bound:
		return claimWaiting
	case v.Named != nil && (v.Named.Foreign || spec.VolumeHandle != "" && !v.holds(v.Named.UID)):
		return claimLost // The PV has our name, but another volume.
	default:
		return claimServed
	}
}

// SeesClaim reports whether the view shows the claim waiting for this intent.
func (v View) SeesClaim() bool { return v.claimState() == claimWaiting }

func (v View) holds(pv types.UID) bool {
	return slices.ContainsFunc(v.Holders, func(holder PV) bool { return holder.UID == pv })
}

// answers reports whether a PV is the outcome of an intent's request. Without a
// handle to compare, the name decides, unless someone made the PV by hand.
func answers(pv PV, intent *Intent, sameHandle bool) bool {
	if !open(intent) || pv.Name != intent.Name {
		return false
	}
	if intent.Spec.VolumeHandle != "" {
		return sameHandle
	}
	return pv.Dynamic
}
