package lifecycle

import (
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Action is the kind of a step.
type Action string

// After any action but Rest and Close, the caller observes and asks again.
// Each write to the intent, and its deletion, is conditional on the version in the view.
const (
	// Rest ends the pass: write Status, if set, and come back at Until, if set.
	Rest Action = "Rest"
	// Confirm asks for a view read past the cache.
	Confirm Action = "Confirm"
	// Write stores Spec.
	Write Action = "Write"
	// Report stores Status.
	Report Action = "Report"
	// Prepare reads the secret and takes hold of the source.
	Prepare Action = "Prepare"
	// Call sends CreateVolume.
	Call Action = "Call"
	// CreatePV creates the PV for Spec.
	CreatePV Action = "CreatePV"
	// Publish stores Published(...) for the view's named PV, which also has to
	// supply the handle.
	Publish Action = "Publish"
	// Restore creates the PV that an operator has ordered.
	Restore Action = "Restore"
	// Refuse stores Status, which explains the refusal, and then drops the order.
	Refuse Action = "Refuse"
	// SetAside copies Spec to a suffixed intent and then deletes this one.
	SetAside Action = "SetAside"
	// RecordStray stores Spec, a volume that this intent cannot hold, as a suffixed intent.
	RecordStray Action = "RecordStray"
	// Close deletes the intent and touches no volume.
	Close Action = "Close"
	// DeleteVolume deletes the backend volume and then the intent.
	DeleteVolume Action = "DeleteVolume"
)

// Step is what to do next about an intent.
type Step struct {
	Action Action
	Spec   *v1alpha1.IntentSpec
	Status *v1alpha1.IntentStatus
	Until  time.Time
	// IfUnchanged allows a Call only if the intent, read past the cache, has the
	// view's version. Unlike Confirm it costs nothing of the core rate limit.
	IfUnchanged bool
	// Why is for the log.
	Why string
}

// confirmed returns a step that only a view read past the cache can justify.
func (v View) confirmed(step Step) Step {
	if !v.Confirmed {
		return Step{Action: Confirm}
	}
	return step
}

func (v View) write(why string, edit func(*v1alpha1.IntentSpec)) Step {
	spec := v.Intent.Spec
	edit(&spec)
	return Step{Action: Write, Spec: &spec, Why: why}
}

func (v View) holdAs(reason v1alpha1.Reason) Step {
	return v.confirmed(v.write("held as "+string(reason), func(spec *v1alpha1.IntentSpec) { spec.HeldAs = reason }))
}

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
