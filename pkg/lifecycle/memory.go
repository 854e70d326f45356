package lifecycle

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

// Memory is what one process knows of an intent beyond what is stored. A crash
// loses it, and the zero value is the cautious one.
type Memory struct {
	// Certain means that this process recorded the intent and that none of its
	// calls can have made a volume.
	Certain bool
	// Called means that this process has sent the request.
	Called bool
	// SawClaim means that this process has seen the claim waiting.
	SawClaim bool
	// HadPV means that this process has created or seen the intent's PV, and so
	// knows what the published mark may not say yet.
	HadPV bool
	// Prepared means that the secret was just read and the source is held.
	Prepared bool
	// Made is the spec with a handle that the driver returned and that is not stored yet.
	Made *v1alpha1.IntentSpec
	// Setback is a failed try that the status does not show yet.
	Setback *Setback
	// Failures counts the tries in a row that failed.
	Failures int
	// RetryAt ends the backoff, unless the circumstances change first.
	RetryAt time.Time
	// IdleSince is the first of an unbroken run of answers other than Running.
	IdleSince time.Time

	backedOffIn circumstances
}

// Setback is a try that failed.
type Setback struct {
	Answer  driver.Answer
	Failure v1alpha1.Failure
	// Change compares the request with the one that its claim would get now.
	Change Change
}

// Change says how far a recorded request has fallen behind its claim.
type Change int

const (
	// Unchanged also stands for a request that cannot be rebuilt at present.
	Unchanged Change = iota
	// Drifted means that zones or nodes have come and gone, or the source has changed.
	Drifted
	// Replaced means that the class, the attributes class, the flags, the
	// selected node or the first zone is another now.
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

// circumstances are the things whose change is worth a try ahead of the backoff.
type circumstances struct {
	claim        claimState
	selectedNode string
	class        types.UID
	orderedAt    int64
}

func (v View) circumstances() circumstances {
	c := circumstances{claim: v.claimState()}
	if c.claim == claimWaiting {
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

// AfterSuccess returns the memory once the driver has returned a volume.
func (v View) AfterSuccess(made *v1alpha1.IntentSpec) Memory {
	return Memory{Called: true, SawClaim: v.Memory.SawClaim, HadPV: v.Memory.HadPV, Made: made}
}

// AfterSetback returns the memory once a try has failed.
func (v View) AfterSetback(setback Setback, backoff Backoff) Memory {
	m := v.Memory
	if m.backedOffIn != v.circumstances() {
		m.Failures = 0
	}
	m.Certain = m.Certain && setback.Answer == driver.Refused
	m.Called = m.Called || setback.Failure.Operation == v1alpha1.OperationCreateVolume
	m.Prepared = false
	m.Setback = &setback
	m.Failures++
	m.RetryAt = v.Now.Add(backoff.After(m.Failures))
	m.backedOffIn = v.circumstances()
	if setback.Answer == driver.Running {
		m.IdleSince = time.Time{}
	} else if m.IdleSince.IsZero() {
		m.IdleSince = v.Now
	}
	return m
}

// certain reports whether no call by any process can have made a volume. Every
// other process writes doubt before it calls.
func (v View) certain() bool {
	return v.Memory.Certain && !v.Intent.Spec.InDoubt && v.Intent.Spec.VolumeHandle == ""
}
