package lifecycle

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// maxReplays bounds the replays of an orphan that may fail, since with some
// drivers each makes another volume. Each wait is four times the last.
const maxReplays = 6

const resolving = "The claim is gone. The request is replayed to learn whether it made a volume."

// resolve replays the request of an orphan, to learn its handle.
func (v View) resolve() Step {
	reason, replays, failed := v.shownHold(), v.replays(), v.Memory.FailedTry
	if !v.replayable() {
		return v.waitWith(v.held(reason))
	}
	if replays.Left > 0 && v.NamedPV == nil && failed == nil && !v.backingOff() {
		return v.call()
	}
	if replays.Left > 0 && failed != nil && failed.countsAsReplay() {
		replays.Left--
	}

	status := *v.Intent.Status.DeepCopy()
	switch {
	case replays.Left == 0 && standing.MayHoldData(reason):
		status = v.held(reason)
	case replays.Left == 0:
		status = v.held(v1alpha1.ReasonUnresolved)
	case failed != nil && failed.Failure.Operation == v1alpha1.OperationReadSecret:
		_, message := describe(failed)
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonSecretMissing, message)
	case reason != "" && !standing.Ordered(v.Intent, v1alpha1.ActionDelete):
		status = v.held(reason)
	case failed != nil || status.Reason != v1alpha1.ReasonSecretMissing:
		status = v.status(v1alpha1.PhaseOrphaned, v1alpha1.ReasonResolving, resolving)
	}
	if status.Replays = &replays; replays.Left == 0 {
		return v.waitWith(status)
	}
	deadline := replays.Since.Add(v.Sidecar.ResolveTimeout)
	status.ResolveBy, status.SourceIdle = stamp(deadline), v.sourceIdle()
	return v.waitWith(status, v.Memory.RetryAt, deadline)
}

// replayable reports whether the orphan's request may be sent again. A replay
// can destroy a volume that holds data, so where one might, only an order to
// delete allows it.
func (v View) replayable() bool {
	reason := v.HoldReason()
	unused := !standing.MayHoldData(reason) && v.Intent.Spec.DataSharing == v1alpha1.DataSharingNever
	return v.Stage().Open() && reason != v1alpha1.ReasonPersistentVolumeLost && (unused || standing.Ordered(v.Intent, v1alpha1.ActionDelete))
}

// replays returns the present run of replays. An operator's order starts a new one.
func (v View) replays() v1alpha1.Replays {
	status := &v.Intent.Status
	run := v1alpha1.Replays{Since: ptr.Deref(status.ClaimLostAt, metav1.NewMicroTime(v.Now)), Left: maxReplays}
	if order := v.Intent.Spec.Order; order != nil && order.IssuedAt.After(run.Since.Time) {
		run.Since = order.IssuedAt
	}
	if stored := status.Replays; stored != nil && !stored.Since.Before(&run.Since) {
		run.Left = min(max(stored.Left, 0), maxReplays)
	}
	if !v.Now.Before(run.Since.Add(v.Sidecar.ResolveTimeout)) {
		run.Left = 0
	}
	return run
}

// countsAsReplay is false while the driver is still at work, or out of reach.
func (s FailedTry) countsAsReplay() bool { return s.Sent && s.Answer != Running }
