package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// orphaned deals with an intent that never had a PV and will get none from us.
func (v View) orphaned() Step {
	if step, ok := v.followNext(); ok && v.Stage().HasHandle() {
		return step
	}
	reason, _ := v.Due()
	switch {
	case v.noVolumeCanExist():
		return closeIntent("the claim was lost before any call could make a volume")
	case !standing.Tracked(v.Intent) && (slices.ContainsFunc(v.OtherIntents, standing.Tracked) || slices.ContainsFunc(v.PVs, reachable)):
		return v.confirmed(closeIntent("another intent or a PersistentVolume has the volume"))
	case v.Stage().Open() && v.ClaimWaits() && reason == "" && v.Copies < MaxCopies:
		return v.supersede("the volume is held, and its claim must get its next try")
	case v.Stage().Open() && !v.ClaimWaits() && v.Intent.Status.ClaimLostAt == nil:
		return v.recordClaimLoss()
	case !v.Stage().HasHandle():
		return v.resolve()
	case reason == "":
		return v.waitWith(v.held(v.shownHold()))
	default:
		return v.waitWith(v.due())
	}
}

// shownHold is the hold for the status. It counts an operator's too, which spec.heldAs does not repeat.
func (v View) shownHold() v1alpha1.Reason {
	if reason := v.HoldReason(); reason != "" || !v.Intent.Spec.Hold {
		return reason
	}
	return v1alpha1.ReasonPolicyHold
}

// recordClaimLoss starts the grace period. Any hold is stored by now, so that no crash
// can leave a loss that looks recent without it.
func (v View) recordClaimLoss() Step {
	status := v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonResolving, resolving)
	if reason := v.HoldReason(); standing.MayHoldData(reason) {
		status = v.held(reason)
	}
	status.ClaimLostAt = &metav1.MicroTime{Time: v.Now.Truncate(time.Microsecond)}
	return v.confirmed(Step{Action: WriteStatus, Status: &status})
}
