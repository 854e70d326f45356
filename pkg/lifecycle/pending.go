package lifecycle

import (
	"fmt"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const (
	// MaxCopies bounds the requests that are superseded for one claim. At the
	// bound the claim waits, since a silent leak is worse.
	MaxCopies = 10
	// maxRunning is how long an outdated request may go on answering
	// Running. Some drivers say Aborted for ever.
	maxRunning = 10 * time.Minute
	// recheck is how often an obstacle that no watch reports is looked at.
	recheck = time.Minute
)

// pending decides for a request whose claim waits.
func (v View) pending() Step {
	spec := &v.Intent.Spec
	if v.NamedPV != nil {
		return v.waitWith(v.status(v1alpha1.PhasePending, v1alpha1.ReasonNameTaken, v.nameTaken()), v.Now.Add(recheck))
	}
	if v.Memory.FailedTry != nil {
		return v.afterFailedTry()
	}
	if v.backingOff() {
		status := *v.Intent.Status.DeepCopy()
		status.SourceIdle = v.sourceIdle()
		return v.waitWith(status, v.Memory.RetryAt)
	}
	switch outdated := v.Class == nil || v.Memory.RequestOutdated; {
	case v.Stage() == standing.StageCreated:
		return v.confirmed(v.createPV(*spec))
	case v.noVolumeCanExist() && (outdated || v.Class.ClassUID != spec.Class.UID):
		// The first call has no Prepare, and the record may have waited long for its turn.
		return closeIntent("the class changed before any call")
	case v.Class == nil:
		// The class that takes its place may say Retain, or encrypt.
		return v.waitWith(v.status(v1alpha1.PhasePending, v1alpha1.ReasonClassMissing, "The claim's class is gone. No call is made until there is one of that name."))
	case outdated && v.Copies < MaxCopies:
		return v.supersede("the class, the claim or the flags have changed")
	case outdated:
		return v.waitWith(v.status(v1alpha1.PhasePending, v1alpha1.ReasonCreateFailed, v.tooManyCopies()), v.Now.Add(recheck))
	default:
		return v.call()
	}
}

func (v View) tooManyCopies() string {
	return fmt.Sprintf("The request is outdated, but this claim has %d possible duplicates already; delete or forget some.", v.Copies)
}

func (v View) nameTaken() string {
	return fmt.Sprintf("PersistentVolume %s exists and is not this volume, so CreateVolume is not sent for that name.", v.NamedPV.Name)
}

// call returns the next of the steps up to CreateVolume. The caller has seen no PV of the name and no handle.
func (v View) call() Step {
	switch {
	case v.Intent.Spec.Request == nil:
		return v.waitWith(v.status(v.Intent.Status.Phase, v1alpha1.ReasonCreateFailed, "The intent holds no request. Forget it."))
	case !v.noVolumeCanExist() && v.Stage() == standing.StageRequested:
		return v.markInDoubt()
	case !v.Memory.Prepared:
		return Step{Action: Prepare}
	case v.noVolumeCanExist() && !v.Memory.Called:
		return Step{Action: Call}
	default:
		return v.confirmed(Step{Action: Call})
	}
}

func (v View) markInDoubt() Step {
	return v.write("a volume may exist", func(spec *v1alpha1.IntentSpec) { spec.InDoubt = true })
}

// afterFailedTry closes, supersedes or keeps a request after a failed try.
func (v View) afterFailedTry() Step {
	failed := v.Memory.FailedTry
	if v.noVolumeCanExist() {
		return closeIntent("the request was refused")
	}
	if v.Stage() == standing.StageRequested {
		return v.markInDoubt()
	}
	reason, message := describe(failed)
	if v.Stage() == standing.StageInDoubt && v.outdated() {
		if v.Copies < MaxCopies {
			return v.supersede("the request is outdated")
		}
		message = v.tooManyCopies() + " " + message
	}
	status := v.status(v1alpha1.PhasePending, reason, message)
	if failed.Change < Replaced {
		status.OutdatedAt = nil
	} else if status.OutdatedAt == nil {
		status.OutdatedAt = stamp(v.Now)
	}
	return v.waitWith(status, v.Memory.RetryAt)
}

// outdated reports whether a request in doubt should make way for a fresh one.
func (v View) outdated() bool {
	failed, since := v.Memory.FailedTry, v.Intent.Status.OutdatedAt
	switch failed.Answer {
	case Refused:
		return failed.Change != Unchanged
	case Failed:
		return failed.Change >= Replaced
	default:
		return failed.Change >= Replaced && since != nil && v.Now.Sub(since.Time) >= maxRunning
	}
}

func describe(failed *FailedTry) (v1alpha1.Reason, string) {
	failure := failed.Failure
	switch {
	case failure.Operation == v1alpha1.OperationReadSecret:
		return v1alpha1.ReasonSecretMissing, "No call is made until the secret can be read: " + failure.Message
	case failure.Operation == v1alpha1.OperationProtectSource:
		return v1alpha1.ReasonSourceUnprotected, "No call is made until the source is protected: " + failure.Message
	case failure.Operation == v1alpha1.OperationCreatePersistentVolume:
		return v1alpha1.ReasonPublishFailed, "The volume exists, and its PersistentVolume will be tried again: " + failure.Message
	case failed.Answer == Running:
		return v1alpha1.ReasonCreating, "The driver has not finished, and will be asked again: " + failure.Message
	default:
		return v1alpha1.ReasonCreateFailed, "The same request will be sent again: " + failure.Message
	}
}

// CallMakesSecondVolume reports whether the next call would make a second volume, while no
// intent would show the first.
func (v View) CallMakesSecondVolume() bool {
	last := v.Intent.Status.LastError
	return last != nil && v.Copies == 0 && classpolicy.CreatesAnotherAfter(v.Intent.Spec.Driver, last.Code)
}
