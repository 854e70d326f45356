package lifecycle

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// boundErrorLength is what a Bound intent keeps of its first error. There is one
// such intent for every volume, so it has to be small.
const boundErrorLength = 120

// status returns the intent's status in a phase, with any new failed try counted.
// It is the only place that sets conditions.
func (v View) status(phase v1alpha1.Phase, reason v1alpha1.Reason, message string) v1alpha1.IntentStatus {
	status := *v.Intent.Status.DeepCopy()
	if status.Phase != phase || status.PhaseChangedAt == nil {
		status.PhaseChangedAt = stamp(v.Now)
	}
	status.Phase, status.Reason, status.Message = phase, reason, text.Line(message, v1alpha1.MaxMessageLength)
	status.ResolveBy, status.DeleteAfter = nil, nil
	status.SourceIdle = v.sourceIdle() && mayCall(reason)
	if phase != v1alpha1.PhasePending {
		status.OutdatedAt = nil
	}

	if failed := v.Memory.FailedTry; failed != nil {
		status.Attempts++
		status.LastError = failed.Failure.DeepCopy()
		if status.FirstError == nil {
			status.FirstError = failed.Failure.DeepCopy()
		}
	}
	if phase == v1alpha1.PhaseBound && reason != v1alpha1.ReasonDeleteFailed {
		status.LastError, status.ClaimLostAt, status.Replays = nil, nil, nil
		if first := status.FirstError; first != nil {
			first.Message = text.Line(first.Message, boundErrorLength)
		}
	}

	set := func(kind string, isTrue bool) {
		condition := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: string(reason),
			ObservedGeneration: v.Intent.Generation, LastTransitionTime: *stamp(v.Now),
		}
		if isTrue {
			condition.Status = metav1.ConditionTrue
		}
		if reason == "" {
			condition.Reason = string(phase)
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	set(v1alpha1.ConditionSettled, phase == v1alpha1.PhaseBound || phase == v1alpha1.PhaseRetained)
	if phase == v1alpha1.PhaseOrphaned {
		set(v1alpha1.ConditionHeld, reason.Held())
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionHeld)
	}
	return status
}

func (v View) held(reason v1alpha1.Reason) v1alpha1.IntentStatus {
	return v.status(v1alpha1.PhaseOrphaned, reason, v.Meaning(reason)+standing.ExplainHint+v.Intent.Name)
}

// due returns the status of a volume that has no PV and is due for deletion.
func (v View) due() v1alpha1.IntentStatus {
	var status v1alpha1.IntentStatus
	reason, at := v.Due()
	switch reason {
	case v1alpha1.DeletionOrdered:
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonDeleting, "An operator has ordered the volume deleted.")
		at = v.Intent.Spec.Order.IssuedAt.Time
	case v1alpha1.DeletionUnusable:
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonDeleting, fmt.Sprintf("The driver's volume is unusable (%s) and is deleted.", standing.Defect(&v.Intent.Spec)))
		at = status.PhaseChangedAt.Time
	default:
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonGracePeriod, "The claim is gone. The volume is deleted when the grace period is over.")
	}
	if v.Paused {
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonDeletionPaused, v.Meaning(v1alpha1.ReasonDeletionPaused))
	}
	status.DeleteAfter = stamp(at)
	return status
}

// waitWith ends a reconcile. It asks for no write when the status says nothing new.
func (v View) waitWith(status v1alpha1.IntentStatus, wake ...time.Time) Step {
	step := Step{Action: Wait, Until: v.earliest(append(wake, v.sourceIdleAt())...)}
	if !equality.Semantic.DeepEqual(status, v.Intent.Status) {
		step.Status = &status
	}
	return step
}

// stamp rounds as the API server does, so that a stored time compares equal.
func stamp(t time.Time) *metav1.Time { return &metav1.Time{Time: t.Truncate(time.Second)} }

// StatusIsBehindPV reports an intent, which may be nil, that has had a PV and still says Pending.
func StatusIsBehindPV(intent *standing.Intent) bool {
	return intent != nil && intent.Unreadable == "" && standing.StageOf(intent).HadPV() && intent.Status.Phase == v1alpha1.PhasePending
}

// FirstBoundStatus returns the status for such an intent, or nil if it is not Bound or its spec must be written first.
func FirstBoundStatus(facts standing.Facts) *v1alpha1.IntentStatus {
	if step := Next(View{Facts: facts}); step.Action == Wait && step.Status != nil && step.Status.Phase == v1alpha1.PhaseBound {
		return step.Status
	}
	return nil
}
