package lifecycle

import (
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// PinsSource reports whether an intent keeps its source claim from going. idle
// says that no call for it has been running for a grace period, which frees only
// a source that somebody is waiting to delete.
func PinsSource(intent *Intent, terminating, idle bool) bool {
	if !cloning(intent) || terminating && idle {
		return false
	}
	reason := intent.Status.Reason
	return reason != v1alpha1.ReasonNameTaken && (!reason.Held() || replayed(reason) || ordered(intent, v1alpha1.ActionDelete))
}

// cloning reports whether the intent is a clone that has not been answered yet.
func cloning(intent *Intent) bool {
	source := intent.Spec.Source
	return source != nil && source.Kind == v1alpha1.SourceKindClaim && open(intent) && intent.Spec.VolumeHandle == ""
}

// Idle reports whether the process has had answers, none of them Running, for a
// grace period. Time for which it was not there does not count.
func (m Memory) Idle(now time.Time, grace time.Duration) bool {
	return !m.IdleSince.IsZero() && !now.Before(m.IdleSince.Add(grace))
}

func (v View) sourceIdle() bool {
	// Between its own tries a process leaves another's word standing, or the two
	// would undo each other's writes without end.
	stands := v.Intent.Status.SourceIdle && v.Memory.Failures > 0 && v.Memory.Setback == nil
	return cloning(v.Intent) && (stands || v.Memory.Idle(v.Now, v.Policy.GracePeriod))
}

func (v View) sourceIdleAt() time.Time {
	if !cloning(v.Intent) || v.Memory.IdleSince.IsZero() {
		return time.Time{}
	}
	return v.Memory.IdleSince.Add(v.Policy.GracePeriod)
}
