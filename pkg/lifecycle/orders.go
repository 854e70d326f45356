package lifecycle

import (
	"fmt"
	"slices"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// applyOrder refuses an order, or takes the step that it needs from the intent loop.
// An order that needs none changes what the other decisions see.
func (v View) applyOrder() (Step, bool) {
	order := v.Intent.Spec.Order
	if order == nil {
		return Step{}, false
	}
	restoring := standing.Ordered(v.Intent, v1alpha1.ActionRestore)
	if restoring && v.Stage().HasHandle() && !v.Stage().Deleting() {
		if pv := v.PV(); pv != nil && order.ClaimUID != "" {
			return v.reserve(*pv)
		}
		if v.NamedPVHasVolume() && !v.NamedPV.ReleasedUnderDelete() {
			return v.restored(*v.NamedPV), true
		}
	}
	switch refusal := v.refusal(); {
	case refusal != "":
		return v.refuse(refusal), true
	case !v.Stage().HasHandle() && order.VolumeHandle != "":
		return v.confirmed(v.write("an operator gave the handle", func(spec *v1alpha1.IntentSpec) { spec.VolumeHandle = order.VolumeHandle })), true
	case restoring:
		return v.confirmed(Step{Action: Restore}), true
	default:
		return Step{}, false
	}
}

// restored ends an order to restore, and any hold.
func (v View) restored(pv standing.PV) Step {
	spec := pvspec.Follow(v.Intent.Spec, pv.PersistentVolume)
	spec.Order, spec.Hold = nil, false
	return v.confirmed(Step{Action: WriteSpec, Spec: &spec, Why: "restored"})
}

// refusal returns why the order cannot be carried out, or nothing. The gate has
// its own checks for an order to delete.
func (v View) refusal() string {
	spec := &v.Intent.Spec
	order, restoring := spec.Order, spec.Order.Action == v1alpha1.ActionRestore
	pv := v.PV()
	switch {
	case order.IntentUID != v.Intent.UID:
		return "The order was given for another object of this name. Look at this one, and order again."
	case order.Action == v1alpha1.ActionRetry:
		if !v.Stage().HasHandle() && !v.replayable() && (!v.Stage().Open() || !v.ClaimWaits()) {
			return "This request is never replayed, since a replay can destroy a volume that holds data. Delete, restore or forget the intent."
		}
		return ""
	case restoring && v.Stage().Deleting():
		return "The deletion of this volume has begun, so it cannot be restored."
	case pv != nil && order.ClaimUID != "" && !standing.OrderCovers(v.Intent, *pv):
		return changedSinceOrder(*pv)
	case len(v.PVs) > 0 && (pv == nil || order.ClaimUID == ""):
		return fmt.Sprintf("PersistentVolume %s has this volume. Deal with that instead.", v.PVs[0].Name)
	case !restoring && v.MentionedBy != "":
		return fmt.Sprintf("PersistentVolume %s has this volume's name or ID, and may lead to its data. Delete that first, or forget the intent.", v.MentionedBy)
	case v.ClaimWaits() && (restoring || !standing.Unusable(spec)):
		return "The claim still waits, and may get this volume. Order again once it is bound or deleted."
	case !restoring && spec.Hold:
		return "The intent is on hold. Release it first."
	case !restoring && v.PauseBlocksOrder() && (!v.Stage().Deleting() || v.Intent.Status.Reason == v1alpha1.ReasonDeleteFailed): // No call is in flight.
		return "Deletions are paused, and by the time they go on, another volume may be sharing this one's data. Order again then."
	case order.VolumeHandle != "" && v.Stage().HasHandle() && order.VolumeHandle != spec.VolumeHandle:
		return "The intent has another handle than the order."
	case restoring && v.NamedPV != nil:
		return fmt.Sprintf("PersistentVolume %s exists and is another volume.", v.NamedPV.Name)
	case v.Stage().HasHandle():
		return ""
	case order.VolumeHandle != "":
		// The handle is written once, so a wrong one must not get that far.
		if i := slices.IndexFunc(v.OtherIntents, standing.Tracked); i >= 0 {
			return fmt.Sprintf("Intent %s has that handle. Deal with that one instead.", v.OtherIntents[i].Name)
		}
		return ""
	case restoring || !v.replayable() || v.NamedPV != nil || v.replays().Left == 0:
		return fmt.Sprintf("The handle is unknown, and no replay will tell it. Look for %q on the backend, then give --handle, or forget the intent.", spec.VolumeName)
	default:
		return ""
	}
}
