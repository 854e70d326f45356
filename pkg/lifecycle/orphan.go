package lifecycle

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// orphaned deals with an intent that never had a PV and will get none.
func (v View) orphaned() Step {
	spec := &v.Intent.Spec
	// Some per-node drivers use a volume's name as its handle, on whichever node.
	holder := slices.IndexFunc(v.Holders, func(pv PV) bool { return !pv.Elsewhere })
	switch {
	case v.certain():
		return closeIntent("the claim was lost before any call could make a volume")
	case spec.VolumeHandle != "" && holder >= 0:
		return v.confirmed(closeIntent("PersistentVolume " + v.Holders[holder].Name + " has the volume"))
	case !tracked(v.Intent) && slices.ContainsFunc(v.Twins, tracked):
		return v.confirmed(closeIntent("another intent has the volume"))
	case open(v.Intent) && v.claimState() == claimLost && v.Intent.Status.ClaimLostAt == nil:
		return v.noteLoss()
	case v.fleetingHold() != "":
		return v.holdAs(v.fleetingHold())
	case spec.VolumeHandle == "":
		return v.resolve()
	}

	at, due := v.deletion()
	if !due {
		return v.rest(v.held(v.hold()))
	}
	reason, message := v1alpha1.ReasonGracePeriod, "The claim is gone. The volume is deleted when the grace period is over."
	if v.deleteOrdered() {
		reason, message = v1alpha1.ReasonDeleting, "An operator has ordered the volume deleted."
	} else if defective(spec) {
		reason, message = v1alpha1.ReasonDeleting, fmt.Sprintf("The driver's volume is unusable (%s) and is deleted.", spec.Volume.Defect)
	}
	status := v.status(v1alpha1.PhaseOrphaned, reason, message)
	status.DeleteAfter = stamp(at)
	return v.rest(status)
}

// tracked is false for a finding of the audit in which nobody has taken an
// interest. Such an intent gives way to any other, and none gives way to it.
func tracked(intent *Intent) bool {
	spec := &intent.Spec
	return spec.Origin != v1alpha1.OriginAudit || spec.Published != nil || spec.Hold || spec.Order != nil
}

// noteLoss starts the grace period. Staleness is judged here, once, and is
// stored before the loss is, so that no crash can leave the one without the other.
func (v View) noteLoss() Step {
	if v.Intent.Spec.HeldAs == "" && !v.Imported() && v.stale() {
		return v.holdAs(v1alpha1.ReasonStale)
	}
	status := v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonResolving, resolving)
	if reason := v.hold(); reason != "" && !replayed(reason) {
		status = v.held(reason)
	}
	status.ClaimLostAt = &metav1.MicroTime{Time: v.Now.Truncate(time.Microsecond)}
	return v.confirmed(Step{Action: Report, Status: &status})
}

const resolving = "The claim is gone. The request is replayed to learn whether it made a volume."

// resolve replays the request of an orphan, to learn its handle.
func (v View) resolve() Step {
	reason, deadline := v.hold(), v.resolveBy()
	if !v.replayable() || !v.Now.Before(deadline) {
		if reason == "" || replayed(reason) {
			reason = v1alpha1.ReasonUnresolved
		}
		return v.rest(v.held(reason))
	}
	if v.Named == nil && v.Memory.Setback == nil && !v.backingOff() {
		return v.call()
	}

	status := *v.Intent.Status.DeepCopy()
	switch setback := v.Memory.Setback; {
	case v.Named != nil:
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonNameTaken, v.nameTaken())
	case setback != nil && setback.Failure.Operation == v1alpha1.OperationReadSecret:
		_, message := describe(setback)
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonSecretMissing, message)
	case reason != "" && !v.deleteOrdered():
		status = v.held(reason)
	case setback != nil || status.Reason != v1alpha1.ReasonSecretMissing:
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonResolving, resolving)
	}
	status.ResolveBy, status.SourceIdle = stamp(deadline), v.sourceIdle()
	return v.rest(status, v.Memory.RetryAt, deadline)
}

// replayable reports whether the orphan's request may be sent again. A replay
// can destroy a volume that holds data, so where one might, only an order to
// delete allows it.
func (v View) replayable() bool {
	if !open(v.Intent) || v.Intent.Spec.HeldAs == v1alpha1.ReasonPersistentVolumeLost {
		return false
	}
	reason := v.hold()
	return reason == "" || replayed(reason) || v.deleteOrdered()
}

// resolveBy is when replays stop. An operator's order starts the time afresh.
func (v View) resolveBy() time.Time {
	var start time.Time
	if lost := v.Intent.Status.ClaimLostAt; lost != nil {
		start = lost.Time
	}
	if order := v.Intent.Spec.Order; order != nil && order.IssuedAt.After(start) {
		start = order.IssuedAt.Time
	}
	return start.Add(v.Policy.ResolveTimeout)
}
