package lifecycle

import (
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// PinsSource reports whether an intent keeps its source claim from going. idle
// says that no call for it has been running for a grace period, which frees only
// a source that somebody is waiting to delete.
func PinsSource(intent *standing.Intent, terminating, idle bool) bool {
	if !cloning(intent) || terminating && idle {
		return false
	}
	unchecked := intent.Status.Phase == v1alpha1.PhaseOrphaned && intent.Spec.DataSharing != v1alpha1.DataSharingNever
	return mayCall(intent.Status.Reason) && !unchecked || standing.Ordered(intent, v1alpha1.ActionDelete)
}

// mayCall reports whether CreateVolume is sent for an intent that shows a reason.
func mayCall(reason v1alpha1.Reason) bool {
	return reason != v1alpha1.ReasonNameTaken && reason != v1alpha1.ReasonClassMissing && (!reason.Held() || !standing.MayHoldData(reason))
}

// cloning reports whether the intent is a clone that has not been answered yet.
func cloning(intent *standing.Intent) bool {
	source := intent.Spec.Source
	return source != nil && source.Kind == v1alpha1.SourceKindClaim && standing.StageOf(intent).AwaitsHandle()
}

// Idle reports whether the process has had answers, none of them Running, for a
// grace period. Time for which it was not there does not count.
func (m Memory) Idle(now time.Time, grace time.Duration) bool {
	return !m.IdleSince.IsZero() && !now.Before(m.IdleSince.Add(grace))
}

func (v View) sourceIdle() bool {
	return cloning(v.Intent) && v.Memory.Idle(v.Now, v.Policy.GracePeriod)
}

func (v View) sourceIdleAt() time.Time {
	if !cloning(v.Intent) || v.Memory.IdleSince.IsZero() {
		return time.Time{}
	}
	return v.Memory.IdleSince.Add(v.Policy.GracePeriod)
}
