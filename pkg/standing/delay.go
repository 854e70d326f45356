package standing

import (
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
)

// ClassDelay is the longest delay that the volume's class has had. An invalid one
// counts until the class is corrected, and so for ever if the class goes first.
func (f Facts) ClassDelay() v1alpha1.Delay {
	recorded := f.Intent.Spec.DeletionDelay
	if f.Class == nil {
		return recorded
	}
	return classpolicy.Longest(v1alpha1.Delay{Seconds: recorded.Seconds}, f.Class.Delay)
}

// Delay is the longest that the class, or any PV or intent of the volume, asks for.
func (f Facts) Delay() v1alpha1.Delay {
	delay := f.ClassDelay()
	for _, pv := range f.PVs {
		delay = classpolicy.Longest(delay, pv.Delay)
	}
	for _, other := range f.OtherIntents {
		delay = classpolicy.Longest(delay, other.Spec.DeletionDelay)
	}
	return delay
}

// releasedAt is when the last of the volume's PVs was released. It is zero if
// one does not say, and no sidecar has noted that yet.
func (f Facts) releasedAt() (last time.Time) {
	for _, pv := range f.PVs {
		switch at, noted := pv.Status.LastPhaseTransitionTime, f.Intent.Spec.ReleasedAt; {
		case !pv.Released():
		case at != nil:
			last = latest(last, at.Time)
		case noted != nil:
			last = latest(last, noted.Time)
		case Follows(f.Intent, pv):
			return time.Time{}
		}
	}
	return last
}

// delayEnds is now if there is no delay, whatever the clock that stamped the release said.
func (f Facts) delayEnds() time.Time {
	delay, from := classpolicy.Duration(f.Delay()), f.releasedAt()
	if delay == 0 || from.IsZero() {
		from = f.Now
	}
	return from.Add(delay)
}

// HeldAsSharedData reports a Released volume that a delay, a pause or a hold has made wait, and that
// may share data: the next claim of its name may be in the same folder by the time it would go.
func (f Facts) HeldAsSharedData() bool {
	if pv := f.PV(); pv == nil || !pv.Reclaimable() {
		return false
	}
	waits := f.Paused || f.Intent.Spec.Hold || f.Delay() != v1alpha1.Delay{}
	return f.Intent.Spec.HeldAs == v1alpha1.ReasonSharedData || waits && !f.HasOwnData()
}

// PauseBlocksOrder reports a volume for which an order to delete is refused during a pause, for the same reason.
func (f Facts) PauseBlocksOrder() bool { return f.Paused && !f.HasOwnData() }

// MayShareData is for a volume that an operator wants deleted. If nothing is known of the
// volume's class it is false, unless another claim now has the name of the volume's claim.
func (f Facts) MayShareData() bool {
	return !f.HasOwnData() && (f.DataSharing() != "" || f.classNow().Shares() || f.Claim != nil)
}

// HasOwnData reports whether the volume's class gave it data of its own, and still does.
func (f Facts) HasOwnData() bool {
	then := f.Intent.Spec.Class
	vouched := f.Class != nil && f.Class.Orphan == v1alpha1.OrphanPolicyDelete && then != nil && (then.UID == "" || then.UID == f.Class.ClassUID)
	return (f.DataSharing() == v1alpha1.DataSharingNever || vouched) && !f.classNow().Shares()
}

// DataSharing is the verdict that was recorded with the request. An adopted volume has
// none, and gets its class's, unless that may have replaced the class that made it.
func (f Facts) DataSharing() v1alpha1.DataSharing {
	switch spec, pv := &f.Intent.Spec, f.PV(); {
	case spec.DataSharing != "":
		return spec.DataSharing
	case classpolicy.NeverShares(spec.Driver):
		return v1alpha1.DataSharingNever
	case pv != nil && f.Class != nil && !pv.CreationTimestamp.Time.Before(f.Class.Created):
		return f.Class.Sharing
	default:
		return ""
	}
}
