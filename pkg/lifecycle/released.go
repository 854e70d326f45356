package lifecycle

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// follow returns the step that brings the intent up to date with a PV and its class, unless it is.
func (v View) follow(pv standing.PV) (Step, bool) {
	spec := pvspec.Follow(v.Intent.Spec, pv.PersistentVolume)
	switch {
	case !pv.Released() || pv.Status.LastPhaseTransitionTime != nil:
		spec.ReleasedAt = nil
	case spec.ReleasedAt == nil:
		spec.ReleasedAt = stamp(v.Now)
	}
	switch {
	case spec.HeldAs == "" && v.HeldAsSharedData():
		spec.HeldAs = v1alpha1.ReasonSharedData
	case spec.HeldAs == v1alpha1.ReasonSharedData && !pv.ReleasedUnderDelete():
		spec.HeldAs = ""
	}
	changed := !equality.Semantic.DeepEqual(spec, v.Intent.Spec) || v.Intent.UID == ""

	// The delay and the verdict on sharing are stored, since the class may be deleted along with the claim.
	if spec.DeletionDelay = v.ClassDelay(); v.Delay() != (v1alpha1.Delay{}) || v.Paused && pv.Released() {
		spec.DataSharing = v.DataSharing()
	}
	step := Step{Action: WriteSpec, Spec: &spec, Why: "following PersistentVolume " + pv.Name}
	if changed {
		return v.confirmed(step), true
	}
	// A class's new delay goes to all its volumes at once, and a stale one does no harm.
	return step, spec.DeletionDelay != v.Intent.Spec.DeletionDelay || spec.DataSharing != v.Intent.Spec.DataSharing
}

// bound returns the status of a volume that has its PV. A deletion that does not wait gets none.
func (v View) bound() Step {
	state := v.Evaluate()
	if state.Reason == v1alpha1.ReasonDeleting || state.Reason == v1alpha1.ReasonReleasedNotDeleted {
		state.Reason = ""
	}
	status := v.status(v1alpha1.PhaseBound, state.Reason, v.Meaning(state.Reason))
	if state.Reason == v1alpha1.ReasonDeletionDelayed {
		status.DeleteAfter = stamp(state.DueAt)
	}
	if state.Reason == v1alpha1.ReasonDeletionDelayed && v.Paused {
		return v.waitWith(status, state.DueAt)
	}
	return v.waitWith(status)
}

// postpone is the deletion loop's step for a volume that is not to go yet. A Released PV
// gets an intent and a finalizer, so that it still waits after its class or the PV is deleted.
func (v View) postpone(step Step) Step {
	pv := v.PV()
	if pv == nil || !pv.Reclaimable() {
		return Step{Action: Wait, Until: step.Until}
	}
	if write, ok := v.follow(*pv); ok {
		return write
	}
	if !pv.HasFinalizer() {
		return Step{Action: ProtectPV}
	}
	return step
}

// reserve restores a volume that still has its PV. One that is being deleted cannot bind
// again: under Retain it goes without its volume, and the order then makes a new one.
func (v View) reserve(pv standing.PV) (Step, bool) {
	order, want := v.Intent.Spec.Order, pvspec.ReservedFor(v.Intent)
	ref := pv.Spec.ClaimRef
	reserved := pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain &&
		ref != nil && ref.Namespace == want.Namespace && ref.Name == want.Name && (ref.UID == want.UID || !pv.Released())
	switch {
	case reserved && pv.Terminating():
		return Step{}, false
	case reserved:
		return v.restored(pv), true
	case !standing.OrderCovers(v.Intent, pv):
		return v.refuse(changedSinceOrder(pv)), true
	case order.Restore != nil && !equality.Semantic.DeepEqual(*order.Restore, v1alpha1.Restore{Claim: order.Restore.Claim}):
		return v.refuse("A Released PersistentVolume is restored as it is. Give only the claim."), true
	}
	if step, ok := v.follow(pv); ok {
		return step, true
	}
	return v.confirmed(Step{Action: Reserve}), true
}

func changedSinceOrder(pv standing.PV) string {
	return "PersistentVolume " + pv.Name + " is no longer Released by the claim that the order names. Look at it, and order again."
}
