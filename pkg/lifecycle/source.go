package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// SourceView is the source claim of some clones, and what the decision about its finalizers depends on.
type SourceView struct {
	// DeletedAt is set if the claim is being deleted.
	DeletedAt *metav1.Time
	Has       SourceFinalizers
	Intents   []CloneIntent
	// Claims are the unbound claims that name it as their source.
	Claims []CloneClaim
}

// SourceFinalizers says whether a claim has our finalizer, and csi-provisioner's.
type SourceFinalizers struct{ Ours, Upstream bool }

// CloneIntent is the intent of a clone.
type CloneIntent struct {
	Intent *standing.Intent
	// Idle is as in Memory.Idle. Protected means that this process has added the finalizer for it.
	Idle, Protected bool
}

// CloneClaim is the claim of a clone.
type CloneClaim struct {
	Created time.Time
	Memory  ClaimMemory
}

// NextForSource is the decision of the source loop. It returns the finalizers that the claim should have.
func NextForSource(v SourceView) SourceFinalizers {
	terminating := v.DeletedAt != nil
	var needed, called bool
	for _, clone := range v.Intents {
		if NeedsSource(clone.Intent, terminating, clone.Idle) {
			needed = true
			called = called || clone.Protected || standing.StageOf(clone.Intent) == standing.StageInDoubt
		}
	}
	// csi-provisioner's finalizer stands for a call that it may have left running.
	upstreamMayRun := slices.ContainsFunc(v.Claims, func(clone CloneClaim) bool {
		return !terminating || !clone.Memory.InvalidSource && clone.Memory.Refusals == 0 && !clone.Created.After(v.DeletedAt.Time)
	})
	return SourceFinalizers{
		// The intent loop adds the finalizer at first. This puts it back if somebody has removed it.
		Ours:     v.Has.Ours && needed || called && !terminating,
		Upstream: v.Has.Upstream && (needed || upstreamMayRun),
	}
}

// NeedsSource reports whether an intent's source claim must be protected. If the source
// claim is being deleted, we release it once the intent is idle, that is, once the
// driver has reported no clone in progress for one grace period.
func NeedsSource(intent *standing.Intent, terminating, idle bool) bool {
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

// Idle reports whether the driver has reported no call in progress for a grace
// period. Time before this process started does not count.
func (m Memory) Idle(now time.Time, grace time.Duration) bool {
	return !m.IdleSince.IsZero() && !now.Before(m.IdleSince.Add(grace))
}

func (v View) sourceIdle() bool {
	return cloning(v.Intent) && v.Memory.Idle(v.Now, v.Sidecar.GracePeriod)
}

func (v View) sourceIdleAt() time.Time {
	if !cloning(v.Intent) || v.Memory.IdleSince.IsZero() {
		return time.Time{}
	}
	return v.Memory.IdleSince.Add(v.Sidecar.GracePeriod)
}
