package lifecycle

import (
	"fmt"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Discard is the decision of the cleanup loop: the one way by which a volume
// that has no PV is deleted. For this decision a confirmed view lists, past the
// cache, every PV and every intent that has the handle.
func Discard(v View) Step {
	spec := &v.Intent.Spec
	if spec.Node != v.Policy.Node {
		return Step{Action: Rest}
	}
	if reason := v.fleetingHold(); v.Confirmed && reason != "" && !v.deleteOrdered() {
		return v.holdAs(reason)
	}
	at, due := v.deletion()
	switch {
	case !due:
		return Step{Action: Rest}
	case v.Now.Before(at):
		return Step{Action: Rest, Until: at}
	case v.backingOff():
		return Step{Action: Rest, Until: v.Memory.RetryAt}
	case !v.Confirmed:
		return Step{Action: Confirm}
	}

	byOrder := v.deleteOrdered() && !spec.Discarded
	if byOrder {
		if objection := v.objection(); objection != "" {
			return v.Refusal(objection)
		}
	}
	if len(v.Holders) > 0 {
		return closeIntent("PersistentVolume " + v.Holders[0].Name + " has the volume")
	}
	for _, twin := range v.Twins {
		if !tracked(twin) || v.dueToo(twin) || v.sameReject(twin) {
			continue
		}
		if !spec.Discarded && !reported(v.Intent) {
			// Until our status shows us due, the other may be closing in our favour.
			return Step{Action: Rest}
		}
		if byOrder {
			return v.Refusal(fmt.Sprintf("Intent %s has this volume too. Forget one of the two first.", twin.Name))
		}
		return closeIntent("intent " + twin.Name + " has the volume")
	}
	if !spec.Discarded {
		return v.write("discarded", func(spec *v1alpha1.IntentSpec) { spec.Discarded = true })
	}
	return Step{Action: DeleteVolume}
}

// deletion returns when the volume is due for deletion, if it is to be deleted.
func (v View) deletion() (time.Time, bool) {
	spec, lost := &v.Intent.Spec, v.Intent.Status.ClaimLostAt
	switch {
	case spec.VolumeHandle == "":
		return time.Time{}, false
	case spec.Discarded:
		return time.Time{}, !v.Imported() || v.deleteOrdered()
	case v.deleteOrdered():
		// An operator's clock may be ahead of ours.
		return minTime(spec.Order.IssuedAt.Time, v.Now), true
	case spec.Published != nil || ordered(v.Intent, v1alpha1.ActionRestore) || v.hold() != "":
		return time.Time{}, false
	case defective(spec) && v.claimState() == claimWaiting:
		return minTime(spec.RecordedAt.Time, v.Now), true
	case lost == nil || v.claimState() != claimLost:
		return time.Time{}, false
	case defective(spec):
		return lost.Time, true
	default:
		return lost.Add(v.Policy.GracePeriod), true
	}
}

// dueToo reports whether another intent with the handle is due for deletion itself.
func (v View) dueToo(twin *Intent) bool {
	if twin.Spec.Discarded {
		return true
	}
	// Its own sidecar has weighed its holds, and says so in the status. A status
	// that predates the spec does not count.
	after := twin.Status.DeleteAfter
	return after != nil && !v.Now.Before(after.Time) && reported(twin)
}

// sameReject reports whether another intent is just a copy of this unusable
// volume. Yielding to it would have the claim get that volume again for ever.
func (v View) sameReject(twin *Intent) bool {
	spec := &twin.Spec
	return defective(&v.Intent.Spec) && defective(spec) && spec.VolumeName == v.Intent.Spec.VolumeName &&
		!v.MayHoldData(twin) && !spec.Hold && spec.Order == nil
}

// AfterFailedDeletion returns the status of an intent whose DeleteVolume has
// just failed, given a view whose memory has that setback.
func AfterFailedDeletion(v View) v1alpha1.IntentStatus {
	status := v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonDeleteFailed, "The deletion will be tried again: "+v.Memory.Setback.Failure.Message)
	if status.DeleteAfter = v.Intent.Status.DeleteAfter; status.DeleteAfter == nil {
		status.DeleteAfter = stamp(v.Now)
	}
	return status
}

func minTime(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
