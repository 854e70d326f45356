package lifecycle

import (
	"cmp"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// NextDeletion is the decision of the deletion loop, for Released PVs, orphans
// and orders alike. Whether a volume is deleted is for package standing to say;
// this adds what becomes of one that is not.
func NextDeletion(facts standing.Facts) Step {
	v, spec := View{Facts: facts}, &facts.Intent.Spec
	reason, at := v.Due()
	switch {
	case reason == "" && spec.Node != v.Sidecar.Node:
		return Step{Action: Wait}
	case v.HasDeletionRecord || v.Intent.Status.UnrecordedDeletion != nil:
		return v.confirmed(Step{Action: FinishDeletion})
	case v.Stage().Deleting() && !v.Confirmed && spec.HeldAs != v1alpha1.ReasonDeletionUnconfirmed:
		return Step{Action: Confirm} // It may have its record.
	case v.Intent.UID == "" && v.PV() != nil && HasIntent(*v.PV(), v.OtherIntents):
		return Step{Action: Wait} // The PV has an intent after all, which wakes this loop.
	case reason == "":
		return v.notDue()
	case v.Now.Before(at):
		return v.postpone(Step{Action: Postpone, Until: at, Why: "its deletion delay ends at " + at.UTC().Format(time.RFC3339) +
			"; to see how to get it back, run: kubectl volumeledger explain " + v.Intent.Name})
	case v.Paused:
		return v.postpone(Step{Action: Postpone, Why: "deletions are paused"})
	}

	switch obstacle := v.Obstacle(); {
	case obstacle == nil:
		return v.confirmed(Step{Action: DeleteVolume})
	case reason == v1alpha1.DeletionOrdered && obstacle.Kind == standing.OtherIntent:
		return v.refuse("The volume is kept: " + obstacle.Why + " too. Forget one of the two first.")
	case reason == v1alpha1.DeletionOrdered:
		return v.refuse("The volume is kept: " + obstacle.Why + ".")
	case obstacle.Kind == standing.Attached:
		return Step{Action: Postpone, Why: obstacle.Why}
	case obstacle.Kind == standing.Held:
		return Step{Action: Warn, Why: obstacle.Why}
	case obstacle.Kind == standing.Claimed:
		return v.confirmed(Step{Action: Warn, Why: obstacle.Why, Until: v.Now.Add(recheck)})
	case reason != v1alpha1.DeletionReleased:
		return v.confirmed(closeIntent(obstacle.Why))
	case obstacle.Kind == standing.OtherPV:
		return v.confirmed(Step{Action: RemovePV, Why: obstacle.Why}) // The intent goes on to that PV.
	default:
		return v.confirmed(Step{Action: RemovePVAndIntent, Why: obstacle.Why})
	}
}

// notDue stores what only the reads before a deletion have shown.
func (v View) notDue() Step {
	spec := &v.Intent.Spec
	switch {
	case standing.Ordered(v.Intent, v1alpha1.ActionRestore):
	case v.Delay().Invalid && v.PV() != nil:
		return v.postpone(Step{Action: Warn, Why: "the annotation " + v1alpha1.DeletionDelayAnnotation + " on its class or PersistentVolume is not a duration such as 90m, 24h or 7d"})
	case v.HeldAsSharedData():
		return v.postpone(Step{Action: Warn, Why: "it may share data with another volume, and is held; run: kubectl volumeledger explain " + v.Intent.Name})
	}
	if !v.Confirmed || v.Intent.UID == "" {
		return Step{Action: Wait}
	}
	if v.Stage() == standing.StageDeletingPublished && v.PV() == nil && spec.HeldAs != v1alpha1.ReasonDeletionUnconfirmed {
		return v.holdAs(v1alpha1.ReasonDeletionUnconfirmed)
	}
	if step, ok := v.newHold(); ok {
		return step
	}
	return Step{Action: Wait}
}

// DeletionStopped reports a volume of this sidecar whose deletion has begun, and is no longer to go on.
func DeletionStopped(f standing.Facts) bool {
	if !f.Stage().Deleting() || f.Intent.Spec.Node != f.Sidecar.Node {
		return false
	}
	reason, _ := f.Due()
	return reason == "" || f.Obstacle() != nil
}

// AfterFailedDeletion returns the status of an intent whose deletion has just failed.
func AfterFailedDeletion(facts standing.Facts, failure v1alpha1.Failure) v1alpha1.IntentStatus {
	v := View{Facts: facts, Memory: Memory{FailedTry: &FailedTry{Failure: failure}}}
	phase := v1alpha1.PhaseOrphaned
	if v.PV() != nil {
		phase = v1alpha1.PhaseBound
	}
	status := v.status(phase, v1alpha1.ReasonDeleteFailed, "The deletion will be tried again: "+failure.Message)
	status.DeleteAfter = cmp.Or(v.Intent.Status.DeleteAfter, stamp(v.Now))
	return status
}

// AfterFailedRecord returns the status that keeps a VolumeDeletion which could not be written.
func AfterFailedRecord(facts standing.Facts, record v1alpha1.DeletionSpec, cause error) v1alpha1.IntentStatus {
	status := View{Facts: facts}.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonDeleting, "The volume is deleted. The intent stays until that can be recorded: "+cause.Error())
	status.UnrecordedDeletion = &record
	return status
}
