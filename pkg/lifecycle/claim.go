package lifecycle

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ClaimView is a claim that waits for this driver, and what the decision to record its intent depends on.
type ClaimView struct {
	Now    time.Time
	Inputs ClaimInputs
	// HasIntentOrPV means that the claim is being provisioned already.
	HasIntentOrPV bool
	// NameTakenBy is the intent of another claim that has this claim's volume name, if there is one.
	NameTakenBy string
	// HadIntent means that this process has seen an earlier intent of the claim.
	HadIntent bool
	Memory    ClaimMemory
	// Orphans counts those of the claim's namespace and class that are being cleaned up.
	Orphans, MaxOrphans int
	// Confirmed means that uncached reads have just shown the same claim, no intent and no PV.
	Confirmed bool
}

// ClaimInputs are what an admin or the scheduler can change to give a claim another request.
type ClaimInputs struct {
	Class           types.UID
	AttributesClass string
	SelectedNode    string
}

// ClaimMemory is what one process remembers of a claim between its intents.
type ClaimMemory struct {
	// Refused are the inputs of the last request that gave the claim no usable volume.
	Refused ClaimInputs
	// Refusals counts such requests in a row.
	Refusals int
	// RetryAt is when the same request may be recorded again.
	RetryAt time.Time
	// Permanent says why that request is never recorded again.
	Permanent error
	// Reschedule asks for the claim to be taken off Refused.SelectedNode.
	Reschedule bool
	// InvalidSource means that the claim is a clone that its source does not fit.
	InvalidSource bool
	// WarnedAt is when the claim last got an event that says why it has no intent.
	WarnedAt time.Time
}

// ClaimAction is what to do next about a claim.
type ClaimAction string

const (
	// SkipClaim does nothing, and comes back after the step's delay, if it has one.
	SkipClaim ClaimAction = "Skip"
	// DelayClaim does the same, and now and then puts the step's error on the claim.
	DelayClaim ClaimAction = "Delay"
	// FailClaim puts the error on the claim, and backs off.
	FailClaim ClaimAction = "Fail"
	// RescheduleClaim hands the claim back to the scheduler.
	RescheduleClaim ClaimAction = "Reschedule"
	// ConfirmClaim asks for a view from uncached reads.
	ConfirmClaim ClaimAction = "Confirm"
	// RecordIntent builds the claim's request and stores it.
	RecordIntent ClaimAction = "Record"
)

// ClaimStep is the decision about a claim.
type ClaimStep struct {
	Action ClaimAction
	Err    error
	After  time.Duration
}

// NextForClaim is the decision of the claim loop.
func NextForClaim(v ClaimView, backoff Backoff) ClaimStep {
	refused := v.Memory.Refused == v.Inputs
	switch {
	case v.HasIntentOrPV:
		return ClaimStep{Action: SkipClaim}
	case v.NameTakenBy != "":
		return ClaimStep{Action: FailClaim, Err: NameTakenError(v.NameTakenBy)}
	case refused && v.Memory.Reschedule:
		return ClaimStep{Action: RescheduleClaim}
	case refused && v.Memory.Permanent != nil:
		return ClaimStep{Action: DelayClaim, Err: v.Memory.Permanent, After: backoff.Max}
	case refused && v.Now.Before(v.Memory.RetryAt):
		return ClaimStep{Action: SkipClaim, After: v.Memory.RetryAt.Sub(v.Now)}
	case v.Orphans >= v.MaxOrphans:
		return ClaimStep{Action: DelayClaim, After: time.Second, Err: fmt.Errorf("this claim waits while its namespace has %d or more orphans of its class, "+
			"from claims deleted in mid-creation, that are still being cleaned up; the limit is --orphan-max-per-namespace, and kubectl volumeledger status shows them", v.MaxOrphans)}
	case v.HadIntent && !v.Confirmed:
		return ClaimStep{Action: ConfirmClaim} // The caches may not show yet how that intent ended.
	default:
		return ClaimStep{Action: RecordIntent}
	}
}

// NameTakenError is for two claims with one volume name. The driver would hand the
// second claim the first one's data.
func NameTakenError(name string) error {
	return fmt.Errorf("the volume name %s belongs to another claim; recreate this claim, or raise --volume-name-uuid-length", name)
}
