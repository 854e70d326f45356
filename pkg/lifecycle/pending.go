package lifecycle

import (
	"fmt"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const (
	// MaxCopies bounds the requests that are set aside for one claim. At the
	// bound the claim waits, since a silent leak is worse.
	MaxCopies = 10
	// runningPatience is how long an outdated request may go on answering
	// Running. Some drivers say Aborted for ever.
	runningPatience = 10 * time.Minute
	// recheck is how often an obstacle that no watch reports is looked at.
	recheck = time.Minute
)

// pending drives an open intent whose claim waits.
func (v View) pending() Step {
	spec := &v.Intent.Spec
	if v.Named != nil {
		return v.rest(v.status(v1alpha1.PhasePending, v1alpha1.ReasonNameTaken, v.nameTaken()), v.Now.Add(recheck))
	}
	if v.Memory.Setback != nil {
		return v.weighSetback()
	}
	if v.backingOff() {
		status := *v.Intent.Status.DeepCopy()
		status.SourceIdle = v.sourceIdle()
		return v.rest(status, v.Memory.RetryAt)
	}
	switch outdated := v.Class == nil || v.Memory.Edited; {
	case v.Stage() == standing.StageCreated:
		return v.confirmed(v.createPV(*spec))
	case v.certain() && (outdated || v.Class.ClassUID != spec.Class.UID):
		// The first call has no Prepare, and the record may have waited long for its turn.
		return closeIntent("the class changed before any call")
	case v.Class == nil:
		// The class that takes its place may say Retain, or encrypt.
		return v.rest(v.status(v1alpha1.PhasePending, v1alpha1.ReasonClassMissing, "The claim's class is gone. No call is made until there is one of that name."))
	case outdated && v.Copies < MaxCopies:
		return v.setAside("the class, the claim or the flags have changed")
	case outdated:
		return v.rest(v.status(v1alpha1.PhasePending, v1alpha1.ReasonCreateFailed, v.tooManyCopies()), v.Now.Add(recheck))
	default:
		return v.call()
	}
}

func (v View) tooManyCopies() string {
	return fmt.Sprintf("The request is outdated, but this claim has %d possible duplicates already; delete or forget some.", v.Copies)
}

func (v View) nameTaken() string {
	return fmt.Sprintf("PersistentVolume %s exists and is not this volume, so CreateVolume is not sent for that name.", v.Named.Name)
}

// call leads up to CreateVolume. The caller has seen no PV of the name and no handle.
func (v View) call() Step {
	switch {
	case v.Intent.Spec.Request == nil:
		return v.rest(v.status(v.Intent.Status.Phase, v1alpha1.ReasonCreateFailed, "The intent holds no request. Forget it."))
	case !v.certain() && v.Stage() == standing.StageRequested:
		return v.doubt()
	case !v.Memory.Prepared:
		return Step{Action: Prepare}
	case v.certain() && !v.Memory.Called:
		return Step{Action: Call}
	default:
		return v.confirmed(Step{Action: Call})
	}
}

func (v View) doubt() Step {
	return v.write("a volume may exist", func(spec *v1alpha1.IntentSpec) { spec.InDoubt = true })
}

// weighSetback closes, supersedes or keeps a request after a failed try.
func (v View) weighSetback() Step {
	setback := v.Memory.Setback
	if v.certain() {
		return closeIntent("the request was refused")
	}
	if v.Stage() == standing.StageRequested {
		return v.doubt()
	}
	reason, message := describe(setback)
	if v.Stage() == standing.StageInDoubt && v.outdated() {
		if v.Copies < MaxCopies {
			return v.setAside("the request is outdated")
		}
		message = v.tooManyCopies() + " " + message
	}
	status := v.status(v1alpha1.PhasePending, reason, message)
	if setback.Change < Replaced {
		status.OutdatedAt = nil
	} else if status.OutdatedAt == nil {
		status.OutdatedAt = stamp(v.Now)
	}
	return v.rest(status, v.Memory.RetryAt)
}

// outdated reports whether a request in doubt should make way for a fresh one.
func (v View) outdated() bool {
	setback, since := v.Memory.Setback, v.Intent.Status.OutdatedAt
	switch setback.Answer {
	case Refused:
		return setback.Change != Unchanged
	case Failed:
		return setback.Change >= Replaced
	default:
		return setback.Change >= Replaced && since != nil && v.Now.Sub(since.Time) >= runningPatience
	}
}

func describe(setback *Setback) (v1alpha1.Reason, string) {
	failure := setback.Failure
	switch {
	case failure.Operation == v1alpha1.OperationReadSecret:
		return v1alpha1.ReasonSecretMissing, "No call is made until the secret can be read: " + failure.Message
	case failure.Operation == v1alpha1.OperationProtectSource:
		return v1alpha1.ReasonSourceUnprotected, "No call is made until the source is held: " + failure.Message
	case failure.Operation == v1alpha1.OperationCreatePersistentVolume:
		return v1alpha1.ReasonPublishFailed, "The volume exists, and its PersistentVolume will be tried again: " + failure.Message
	case setback.Answer == Running:
		return v1alpha1.ReasonCreating, "The driver has not finished, and will be asked again: " + failure.Message
	default:
		return v1alpha1.ReasonCreateFailed, "The same request will be sent again: " + failure.Message
	}
}

// CallHidesVolume reports whether the next call would make a second volume, while no
// intent would show the first.
func (v View) CallHidesVolume() bool {
	last := v.Intent.Status.LastError
	return last != nil && v.Copies == 0 && classpolicy.CreatesAnotherAfter(v.Intent.Spec.Driver, last.Code)
}
