package lifecycle

import (
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// Action is the kind of a step.
type Action string

// After any action but Wait and Close, the intent loop observes and asks again. Each write
// to the intent is conditional on the version in the view, and so is closing it.
const (
	// Wait ends the reconcile: write Status, if set, and come back at Until, if set.
	Wait Action = "Wait"
	// Confirm asks for a view from uncached reads.
	Confirm Action = "Confirm"
	// WriteSpec stores Spec.
	WriteSpec Action = "WriteSpec"
	// WriteStatus stores Status.
	WriteStatus Action = "WriteStatus"
	// Prepare checks that the request is still wanted, reads the secret and protects the source.
	Prepare Action = "Prepare"
	// Call sends CreateVolume.
	Call Action = "Call"
	// CreatePV creates the PV for Spec.
	CreatePV Action = "CreatePV"
	// Publish records the view's named PV on the intent, and takes the handle from it if need be.
	Publish Action = "Publish"
	// Restore creates the PV that an operator has ordered.
	Restore Action = "Restore"
	// Reserve does so with the Released PV that the volume still has.
	Reserve Action = "Reserve"
	// Refuse drops the order, and says Why.
	Refuse Action = "Refuse"
	// Supersede copies Spec to a suffixed intent and then deletes this one.
	Supersede Action = "Supersede"
	// RecordCopy stores Spec, a volume that this intent has no room for, as a suffixed intent.
	RecordCopy Action = "RecordCopy"
	// Close deletes the intent and touches no volume.
	Close Action = "Close"

	// DeleteVolume sends the volume through the gate.
	DeleteVolume Action = "DeleteVolume"
	// FinishDeletion removes what is left of a volume that the driver has deleted.
	FinishDeletion Action = "FinishDeletion"
	// Postpone says Why a Released PV's volume is not deleted yet, and Warn does if that needs a person.
	Postpone Action = "Postpone"
	Warn     Action = "Warn"
	// ProtectPV gives the finalizer to a Released PV that has to wait.
	ProtectPV Action = "ProtectPV"
	// RemovePV removes a Released PV without its volume, and RemovePVAndIntent its intent too.
	RemovePV          Action = "RemovePV"
	RemovePVAndIntent Action = "RemovePVAndIntent"
)

// Step is what to do next about an intent.
type Step struct {
	Action Action
	Spec   *v1alpha1.IntentSpec
	Status *v1alpha1.IntentStatus
	Until  time.Time
	// Why explains the step in the log and, for a refusal, a wait or a kept volume, in an event.
	Why string
}

// WaitsForEvent reports a step that changes nothing, and has no time at which to look again.
func (s Step) WaitsForEvent() bool {
	return (s.Action == Wait || s.Action == Postpone || s.Action == Warn) && s.Until.IsZero()
}

// confirmed returns a step that is safe only on uncached reads, or else asks for those.
func (v View) confirmed(step Step) Step {
	if !v.Confirmed {
		return Step{Action: Confirm}
	}
	return step
}

func (v View) write(why string, edit func(*v1alpha1.IntentSpec)) Step {
	spec := v.Intent.Spec
	edit(&spec)
	return Step{Action: WriteSpec, Spec: &spec, Why: why}
}

// newHold returns the step that stores a hold which is not stored yet. A hold
// by policy alone is stored only once the volume is an orphan.
func (v View) newHold() (Step, bool) {
	if !v.Stage().Open() {
		return Step{}, false
	}
	reason, spec := v.HoldReason(), &v.Intent.Spec
	if reason == spec.HeldAs || v.ClaimWaits() && !standing.MayHoldData(reason) && !standing.Unusable(spec) {
		return Step{}, false
	}
	return v.holdAs(reason), true
}

func (v View) holdAs(reason v1alpha1.Reason) Step {
	return v.confirmed(v.write("held as "+string(reason), func(spec *v1alpha1.IntentSpec) { spec.HeldAs = reason }))
}

func (v View) refuse(why string) Step { return v.confirmed(Step{Action: Refuse, Why: why}) }

func closeIntent(why string) Step { return Step{Action: Close, Why: why} }

// earliest returns the first of the moments that are still to come.
func (v View) earliest(moments ...time.Time) time.Time {
	var first time.Time
	for _, moment := range moments {
		if moment.After(v.Now) && (first.IsZero() || moment.Before(first)) {
			first = moment
		}
	}
	return first
}
