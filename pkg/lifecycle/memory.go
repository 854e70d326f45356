package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// Memory is what one process knows of an intent beyond what is stored. A crash
// loses it, and the zero value is the cautious one.
type Memory struct {
	// CreatedNothing means that this process recorded the intent and that none of its
	// calls can have made a volume.
	CreatedNothing bool
	// Called means that this process has sent the request.
	Called bool
	// Prepared means that the secret was just read and the source is protected.
	Prepared bool
	// RequestOutdated means that the claim would now get a volume of another kind than was asked for.
	RequestOutdated bool
	// UnstoredResult is the spec with a handle that the driver returned and that is not stored yet.
	UnstoredResult *v1alpha1.IntentSpec
	// FailedTry is a failed try that the status does not show yet.
	FailedTry *FailedTry
	// Failures counts the tries in a row that failed.
	Failures int
	// RetryAt ends the backoff, unless the circumstances change first.
	RetryAt time.Time
	// IdleSince is the first of an unbroken run of answers other than Running.
	IdleSince time.Time

	backedOffIn circumstances
}

// Answer is what the outcome of CreateVolume says about the backend.
type Answer string

const (
	// Created means that the volume exists.
	Created Answer = "Created"
	// Running means that the call may still be at work.
	Running Answer = "Running"
	// Refused means that this call created nothing. An earlier one may have.
	Refused Answer = "Refused"
	// Failed means that the call is over and the volume may exist: real drivers
	// create and then answer Internal.
	Failed Answer = "Failed"
)

// FailedTry is a try that failed.
type FailedTry struct {
	Answer  Answer
	Failure v1alpha1.Failure
	// Sent means that CreateVolume reached the driver.
	Sent bool
	// Change compares the request with the one that its claim would get now.
	Change Change
}

// Change says how much a recorded request differs from the one that its claim would get now.
type Change int

const (
	// Unchanged also stands for a request that cannot be rebuilt at present.
	Unchanged Change = iota
	// Drifted means that zones or nodes have come and gone.
	Drifted
	// Replaced means that the class, the attributes class, the flags, the source,
	// the selected node or the first zone is another now.
	Replaced
	// Unschedulable means that the claim must go back to the scheduler.
	Unschedulable
)

// Backoff is a delay that doubles with each failure.
type Backoff struct{ Start, Max time.Duration }

// After returns the delay that follows the given number of failures in a row.
func (b Backoff) After(failures int) time.Duration {
	delay := b.Start
	for ; failures > 1 && delay < b.Max; failures-- {
		delay *= 2
	}
	return min(delay, b.Max)
}

// circumstances are what a backoff was started in. If they change, the next try need not wait.
type circumstances struct {
	claim        standing.ClaimState
	selectedNode string
	class        types.UID
	orderedAt    int64
}

func (v View) circumstances() circumstances {
	c := circumstances{claim: v.ClaimState()}
	if c.claim == standing.ClaimWaiting {
		c.selectedNode = v.Claim.SelectedNode
		if v.Class != nil {
			c.class = v.Class.ClassUID
		}
	}
	if order := v.Intent.Spec.Order; order != nil {
		c.orderedAt = order.IssuedAt.UnixMicro()
	}
	return c
}

func (v View) backingOff() bool {
	return v.Now.Before(v.Memory.RetryAt) && v.Memory.backedOffIn == v.circumstances()
}

// AfterFailedTry returns the memory once a try has failed.
func (v View) AfterFailedTry(failed FailedTry, backoff Backoff) Memory {
	m := v.Memory
	if m.backedOffIn != v.circumstances() {
		m.Failures = 0
	}
	m.CreatedNothing = m.CreatedNothing && failed.Answer == Refused
	m.Called = m.Called || failed.Sent
	m.Prepared = false
	m.FailedTry = &failed
	m.Failures++
	m.RetryAt = v.Now.Add(backoff.After(m.Failures))
	if !v.ClaimWaits() && failed.countsAsReplay() {
		m.RetryAt = v.Now.Add(backoff.Start << (2 * (maxReplays - v.replays().Left)))
	}
	m.backedOffIn = v.circumstances()
	if failed.Answer == Running {
		m.IdleSince = time.Time{}
	} else if m.IdleSince.IsZero() {
		m.IdleSince = v.Now
	}
	return m
}

// noVolumeCanExist reports whether no call by any process can have made a volume. A
// process that did not record an intent sets spec.inDoubt before it calls.
func (v View) noVolumeCanExist() bool {
	return v.Memory.CreatedNothing && v.Stage() == standing.StageRequested
}
