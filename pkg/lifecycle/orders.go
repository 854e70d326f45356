package lifecycle

import (
	"fmt"
	"slices"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/text"
)

// ordered reports whether an operator has ordered an action on this very object.
func ordered(intent *Intent, action v1alpha1.Action) bool {
	order := intent.Spec.Order
	return order != nil && order.Action == action && order.IntentUID == intent.UID
}

func (v View) deleteOrdered() bool {
	return ordered(v.Intent, v1alpha1.ActionDelete) && !v.Intent.Spec.Hold
}

// obey refuses an order, or takes the step that it needs from the intent loop.
// An order that needs none changes what the other decisions see.
func (v View) obey() (Step, bool) {
	spec := &v.Intent.Spec
	order := spec.Order
	if order == nil {
		return Step{}, false
	}
	restoring := ordered(v.Intent, v1alpha1.ActionRestore)
	if restoring && spec.VolumeHandle != "" && v.Named != nil && v.holds(v.Named.UID) {
		restored := Published(*spec, *v.Named)
		restored.Order, restored.Hold = nil, false
		return v.confirmed(Step{Action: Write, Spec: &restored, Why: "restored"}), true
	}
	switch objection := v.objection(); {
	case objection != "":
		return v.confirmed(v.Refusal(objection)), true
	case spec.VolumeHandle == "" && order.VolumeHandle != "":
		return v.confirmed(v.write("an operator gave the handle", func(spec *v1alpha1.IntentSpec) { spec.VolumeHandle = order.VolumeHandle })), true
	case restoring:
		return v.confirmed(Step{Action: Restore}), true
	default:
		return Step{}, false
	}
}

// objection returns why the order cannot be carried out, or nothing.
func (v View) objection() string {
	spec := &v.Intent.Spec
	order := spec.Order
	switch {
	case order.IntentUID != v.Intent.UID:
		return "The order was given for another object of this name. Look at this one, and order again."
	case order.Action == v1alpha1.ActionRetry:
		if spec.VolumeHandle == "" && !v.replayable() && (!open(v.Intent) || spec.HeldAs != "" || v.claimState() != claimWaiting) {
			return "This request is never replayed, since a replay can destroy a volume that holds data. Delete, restore or forget the intent."
		}
		return ""
	case len(v.Holders) > 0:
		return fmt.Sprintf("PersistentVolume %s has this volume. Deal with that instead.", v.Holders[0].Name)
	case v.claimState() == claimWaiting && (!v.inClaimsWay() || order.Action == v1alpha1.ActionRestore):
		return "The claim still waits, and may get this volume. Order again once it is bound or deleted."
	case order.Action == v1alpha1.ActionDelete && spec.Hold:
		return "The intent is on hold. Release it first."
	case order.VolumeHandle != "" && spec.VolumeHandle != "" && order.VolumeHandle != spec.VolumeHandle:
		return "The intent has another handle than the order."
	case order.Action == v1alpha1.ActionRestore && v.Named != nil:
		return fmt.Sprintf("PersistentVolume %s exists and is another volume.", v.Named.Name)
	case spec.VolumeHandle != "":
		return ""
	case order.VolumeHandle != "":
		// The handle is written once, so a wrong one must not get that far.
		if i := slices.IndexFunc(v.Twins, tracked); i >= 0 {
			return fmt.Sprintf("Intent %s has that handle. Deal with that one instead.", v.Twins[i].Name)
		}
		return ""
	case order.Action == v1alpha1.ActionRestore || !v.replayable() || v.Named != nil || !v.Now.Before(v.resolveBy()):
		return fmt.Sprintf("The handle is unknown, and no replay will tell it. Look for %q on the backend, then give --handle, or forget the intent.", spec.VolumeName)
	default:
		return ""
	}
}

// inClaimsWay reports whether the intent will never serve its claim, and yet keeps
// that from getting another.
func (v View) inClaimsWay() bool {
	return defective(&v.Intent.Spec) || open(v.Intent) && v.Intent.Spec.HeldAs != ""
}

// Refusal returns the step that drops the intent's order and says why.
func (v View) Refusal(why string) Step {
	spec, status := v.Intent.Spec, v.Intent.Status.DeepCopy()
	status.RefusedOrder = &v1alpha1.RefusedOrder{
		Action: spec.Order.Action, IssuedAt: spec.Order.IssuedAt, Message: text.Line(why, v1alpha1.MaxMessageLength),
	}
	spec.Order = nil
	return Step{Action: Refuse, Spec: &spec, Status: status, Why: why}
}
