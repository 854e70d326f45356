package standing

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// State is what the sidecar, the exporter and the plugin all say of a volume.
type State struct {
	Phase  v1alpha1.Phase
	Reason v1alpha1.Reason
	// Since is when the state began, or zero if that is unknown. One that
	// was in use for a year and lost its claim a minute ago is one minute old.
	Since time.Time
	// DueAt is when the volume is, or was, to be deleted. It is zero for one that is kept.
	DueAt time.Time
	// Exists is false for a volume that may never have been made, or may have been deleted.
	Exists bool
	// NeedsPerson means that it will not settle by itself, or is late in doing so.
	NeedsPerson bool
	// Held means that nothing is wrong with the sidecar, which waits for a decision.
	Held bool
	Data Data
}

// Unused reports a volume that no claim has, or waits for.
func (s State) Unused() bool {
	if s.Reason == v1alpha1.ReasonUnreadable || s.Reason == v1alpha1.ReasonNodeGone {
		return s.Phase == v1alpha1.PhaseOrphaned || s.Phase == v1alpha1.PhaseRetained
	}
	return s.Phase != v1alpha1.PhasePending && (s.Phase != v1alpha1.PhaseBound || s.Reason != "")
}

// Age is how long the state has lasted, as far as anyone can tell.
func (s State) Age(now time.Time) time.Duration { return max(now.Sub(cmp.Or(s.Since, now)), 0) }

// Evaluate works out a volume's state. It relies on the intent's status only where the claim
// and the PVs do not show that to be out of date, as it is when no sidecar runs.
func (f Facts) Evaluate() State {
	s := f.phaseAndReason()
	s.Data = f.data(s)
	s.Exists = f.exists(s)
	if f.NodeGone && s.Reason != v1alpha1.ReasonUnreadable {
		s.Reason, s.DueAt = v1alpha1.ReasonNodeGone, time.Time{}
	}

	from := cmp.Or(s.DueAt, timeOf(f.Intent.Status.ResolveBy), s.Since, f.Now)
	if inUse := s.Phase == v1alpha1.PhaseBound && s.Reason == ""; !inUse {
		s.NeedsPerson = max(f.Now.Sub(from), 0) >= reasons[cmp.Or(s.Reason, v1alpha1.ReasonCreating)].needsPerson
	}
	s.Held = s.Reason.Held() || s.NeedsPerson && slices.Contains([]v1alpha1.Reason{
		v1alpha1.ReasonUnreadable, v1alpha1.ReasonInvalidDeletionDelay, v1alpha1.ReasonReclaimFailed, v1alpha1.ReasonReserved,
	}, s.Reason)
	return s
}

// exists reports whether the volume is known to exist.
func (f Facts) exists(s State) bool {
	spec, stage := &f.Intent.Spec, f.Stage()
	switch {
	case f.CurrentPV() != nil && !stage.Deleting():
		return true
	case spec.ProbablyDeleted || s.Reason == v1alpha1.ReasonPersistentVolumeGone:
		return false // Another provisioner may have deleted the volume along with the PV.
	case stage.Deleting():
		return spec.HeldAs == "" // The call may have deleted it just before it was held.
	default:
		return stage.HasHandle()
	}
}

// heldByOrigin are the holds that need no sidecar to be known.
var heldByOrigin = map[v1alpha1.Origin]v1alpha1.Reason{
	v1alpha1.OriginAudit: v1alpha1.ReasonUntracked, v1alpha1.OriginSuperseded: v1alpha1.ReasonPossibleDuplicate,
}

func (f Facts) phaseAndReason() State {
	spec, status, created := &f.Intent.Spec, &f.Intent.Status, f.Intent.CreationTimestamp.Time
	reported := State{Phase: cmp.Or(status.Phase, v1alpha1.PhasePending), Reason: status.Reason, Since: created}
	if reported.Phase != v1alpha1.PhasePending {
		reported.Since = cmp.Or(timeOf(status.PhaseChangedAt), created)
	}
	switch pv, claim := f.CurrentPV(), f.ClaimState(); {
	case f.Intent.Unreadable != "":
		return State{Phase: reported.Phase, Reason: v1alpha1.ReasonUnreadable, Since: reported.Since}
	case pv != nil:
		return f.following(*pv).stateOfPV(*pv)
	case reported.Phase == v1alpha1.PhaseOrphaned || reported.Phase == v1alpha1.PhaseRetained:
		return f.stateWithoutPV(reported)
	case f.Stage() == StagePublished && spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain:
		return f.stateWithoutPV(State{Phase: v1alpha1.PhaseRetained})
	case f.Stage().HadPV():
		return State{Phase: v1alpha1.PhaseOrphaned, Reason: v1alpha1.ReasonPersistentVolumeGone}
	case heldByOrigin[spec.Origin] != "":
		return State{Phase: v1alpha1.PhaseOrphaned, Reason: heldByOrigin[spec.Origin], Since: created}
	case claim == ClaimGone || claim == ClaimBoundElsewhere:
		return State{Phase: v1alpha1.PhaseOrphaned, Reason: v1alpha1.ReasonClaimGone}
	default:
		return reported
	}
}

// CurrentPV returns the PV that the intent follows or, if its status is behind, is about to.
func (f Facts) CurrentPV() *PV {
	spec, status := &f.Intent.Spec, &f.Intent.Status
	if pv := f.PV(); pv != nil || status.Phase == v1alpha1.PhaseOrphaned || status.Phase == v1alpha1.PhaseRetained {
		return pv
	}
	if len(f.PVs) > 0 {
		return &f.PVs[0]
	}
	// The PV is written before the handle.
	if pv := f.NamedPV; pv != nil && !pv.OtherDriver && f.Stage().AwaitsHandle() && spec.Claim != nil && pv.ClaimUID() == spec.Claim.UID {
		return pv
	}
	return nil
}

// following returns the facts as they will be once the intent follows a PV.
func (f Facts) following(pv PV) Facts {
	if !Follows(f.Intent, pv) {
		f.Intent = new(*f.Intent)
		f.Intent.Spec.Published = &v1alpha1.Publication{Name: pv.Name, UID: pv.UID}
		f.PVs = append([]PV{pv}, f.PVs...)
	}
	return f
}

func (f Facts) stateOfPV(pv PV) State {
	s := State{Phase: v1alpha1.PhaseBound, Since: cmp.Or(timeOf(pv.Status.LastPhaseTransitionTime), pv.CreationTimestamp.Time)}
	switch reserved := pv.Spec.ClaimRef != nil && pv.ClaimUID() == ""; {
	case pv.Status.Phase == corev1.VolumeBound:
	case Ordered(f.Intent, v1alpha1.ActionRestore):
		s.Reason, s.Since = v1alpha1.ReasonRestoring, f.Intent.Spec.Order.IssuedAt.Time
	case pv.Released() && reserved && !pv.ReleasedUnderDelete():
		s.Reason, s.Since = v1alpha1.ReasonReserved, time.Time{} // The phase is about to follow.
	case pv.Released():
		s.Since = f.releasedAt()
		s.Reason, s.DueAt = f.afterRelease(pv)
	case reserved:
		s.Reason = v1alpha1.ReasonReserved
	case pv.Spec.ClaimRef == nil:
		s.Reason = v1alpha1.ReasonAvailable
	}
	return s
}

// afterRelease returns the reason to show for a PV whose claim is gone, and when its volume is due.
func (f Facts) afterRelease(pv PV) (v1alpha1.Reason, time.Time) {
	spec := &f.Intent.Spec
	why, at := f.Due()
	switch {
	case why == v1alpha1.DeletionOrdered:
		at = spec.Order.IssuedAt.Time
	case why == "" && spec.HeldAs == v1alpha1.ReasonDeletionUnconfirmed:
		return spec.HeldAs, time.Time{}
	case pv.Status.Phase == corev1.VolumeFailed:
		return v1alpha1.ReasonReclaimFailed, time.Time{}
	case !pv.ReleasedUnderDelete():
		return v1alpha1.ReasonReleased, time.Time{}
	case spec.Hold || slices.ContainsFunc(f.OtherIntents, func(other *Intent) bool { return other.Spec.Hold }):
		return v1alpha1.ReasonReleasedOnHold, time.Time{}
	case f.Delay().Invalid:
		return v1alpha1.ReasonInvalidDeletionDelay, time.Time{}
	case f.HeldAsSharedData():
		return v1alpha1.ReasonSharedData, time.Time{}
	case f.Now.Before(at):
		return v1alpha1.ReasonDeletionDelayed, at
	case why == "" || f.Delay().Seconds == 0:
		at = cmp.Or(f.releasedAt(), pv.CreationTimestamp.Time)
	}
	switch {
	case f.Paused:
		return v1alpha1.ReasonDeletionPaused, at
	case why != v1alpha1.DeletionOrdered && f.Now.Sub(at) >= ifLate:
		return v1alpha1.ReasonReleasedNotDeleted, at
	default:
		return v1alpha1.ReasonDeleting, at
	}
}

// stateWithoutPV adds what no status may show yet: a hold, an order, a pause or its end. Whether
// an orphan is due depends on flags and on what was seen, so that is taken from the status.
func (f Facts) stateWithoutPV(s State) State {
	spec, status := &f.Intent.Spec, &f.Intent.Status
	// In any other phase the time was set for a PV, and went with it.
	if status.Phase == v1alpha1.PhaseOrphaned {
		s.DueAt = timeOf(status.DeleteAfter)
	}
	scheduled := !s.DueAt.IsZero()
	ordered := Ordered(f.Intent, v1alpha1.ActionDelete) && !spec.Hold && status.UnrecordedDeletion == nil
	switch {
	case scheduled && Ordered(f.Intent, v1alpha1.ActionRestore):
		return State{Phase: s.Phase, Reason: v1alpha1.ReasonRestoring, Since: spec.Order.IssuedAt.Time}
	case scheduled && spec.Hold:
		return State{Phase: s.Phase, Reason: v1alpha1.ReasonPolicyHold, Since: s.Since}
	case (scheduled || ordered) && f.Paused:
		s.Phase, s.Reason = v1alpha1.PhaseOrphaned, v1alpha1.ReasonDeletionPaused
	case s.Phase == v1alpha1.PhaseRetained:
		s.Reason = v1alpha1.ReasonRetained
	case s.Reason == v1alpha1.ReasonDeletionPaused:
		s.Reason = v1alpha1.ReasonDeleting
	}
	return s
}

func timeOf(t *metav1.Time) time.Time { return ptr.Deref(t, metav1.Time{}).Time }
