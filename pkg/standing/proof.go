package standing

import (
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

// Due says why, and from when, a volume is to be deleted. There are three ways:
//
//   - an operator has ordered it;
//   - its PersistentVolume is Released under the policy Delete, and its delay is over;
//   - it is an orphan, and HoldReason finds no reason to keep it. An orphan never got its PV,
//     because its claim was deleted first or because the driver returned it unusable.
//
// Any other volume is kept, and the reason is then empty. One that is due is still
// not deleted during a pause, or while there is an Obstacle.
func (f Facts) Due() (v1alpha1.DeletionReason, time.Time) {
	spec, lostAt, pv := &f.Intent.Spec, f.Intent.Status.ClaimLostAt, f.PV()
	mayGo := f.Stage().HasHandle() && spec.Node == f.Sidecar.Node && !spec.Hold
	switch {
	case Ordered(f.Intent, v1alpha1.ActionRestore):
		return "", time.Time{}
	case Ordered(f.Intent, v1alpha1.ActionDelete) && mayGo && (pv == nil || OrderCovers(f.Intent, *pv)):
		return v1alpha1.DeletionOrdered, f.Now
	case pv != nil && pv.Reclaimable() && !f.Delay().Invalid && !f.HeldAsSharedData():
		return v1alpha1.DeletionReleased, f.delayEnds()
	case !mayGo || f.HoldReason() != "":
		return "", time.Time{}
	case Unusable(spec):
		// Its claim's next try has to wait for this, so there is no grace period.
		return v1alpha1.DeletionUnusable, f.Now
	case f.ClaimState() == ClaimGone && lostAt != nil:
		// A sidecar that has just started gives a full grace period.
		return v1alpha1.DeletionOrphaned, latest(lostAt.Time, f.Seen.Since).Add(f.Sidecar.GracePeriod)
	default:
		return "", time.Time{}
	}
}

// HoldReason is the proof that an orphan is safe to delete. It returns the reason of the
// first thing that cannot be shown, the most serious first, or nothing if all can.
//
// A reason is stored in spec.heldAs when first seen, and counts from then on, so
// only an operator ends a hold.
func (f Facts) HoldReason() v1alpha1.Reason {
	spec := &f.Intent.Spec
	// The class counts as it was when the request was recorded, and as it is now.
	then, now := classpolicy.Recorded(spec), f.classNow()

	for _, must := range []struct {
		otherwise v1alpha1.Reason
		shown     bool
	}{
		// No earlier try to delete it was left unconfirmed.
		{v1alpha1.ReasonDeletionUnconfirmed, spec.HeldAs != v1alpha1.ReasonDeletionUnconfirmed},

		// It is ours: this cluster asked for it, and the intent is no copy.
		{v1alpha1.ReasonUntracked, spec.Origin != v1alpha1.OriginAudit},
		{v1alpha1.ReasonImported, !Imported(f.Intent, f.Sidecar.ClusterID)},
		{v1alpha1.ReasonPossibleDuplicate, spec.Origin == v1alpha1.OriginProvisioned && NamedAfterVolume(f.Intent)},

		// Nobody has used it: it never had a PV, and nobody rescued its claim.
		{v1alpha1.ReasonPersistentVolumeLost, !f.Stage().HadPV() && !f.hadItsPV()},
		{v1alpha1.ReasonClaimBoundElsewhere, f.ClaimState() != ClaimBoundElsewhere},
		{v1alpha1.ReasonStaticPersistentVolume, !f.hadStaticPV()},

		// We would have seen it if somebody had.
		{v1alpha1.ReasonStale, f.wasWatched()},

		// Its data is its own, and flag and class say Delete.
		{v1alpha1.ReasonSharedData, !then.Shares() && !now.Shares() && !f.Seen.Import},
		{v1alpha1.ReasonPolicyHold, f.Sidecar.OrphanPolicy == v1alpha1.OrphanPolicyDelete},
		{v1alpha1.ReasonPolicyHold, then.Orphan != v1alpha1.OrphanPolicyHold && now.Orphan != v1alpha1.OrphanPolicyHold},
		{v1alpha1.ReasonRetainPolicy, !then.Retains() && !now.Retains() || Unusable(spec)},

		// The class was checked when the request was recorded, which older releases did not do.
		{v1alpha1.ReasonSharedData, spec.DataSharing == v1alpha1.DataSharingNever},
	} {
		if !must.shown || spec.HeldAs == must.otherwise {
			return must.otherwise
		}
	}
	return spec.HeldAs
}

// maxAbsence is how long no sidecar may have run. After a longer gap we assume
// that the claim may have been bound, used and deleted in it.
const maxAbsence = 15 * time.Minute

// wasWatched reports whether a sidecar would have noticed another provisioner serving the claim.
func (f Facts) wasWatched() bool {
	lastTry := f.lastTry()
	switch {
	case f.Sidecar.AtStart.Provisioned.Has(f.Intent.UID) || f.Seen.Unreadable:
		return false
	case f.Seen.ClaimWaiting:
		return true
	default:
		return !f.Sidecar.AtStart.OtherProvisionerUntil.After(lastTry) && f.Seen.Since.Sub(lastTry) <= maxAbsence
	}
}
