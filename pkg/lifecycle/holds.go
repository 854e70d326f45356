package lifecycle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

const (
	// restoreGap is how long after its recording an intent must have been created
	// to count as a restored copy. It allows for throttling and clock skew.
	restoreGap = 2 * time.Minute
	// veleroRestoreLabel gives away a restored copy however quick the restore was.
	veleroRestoreLabel = "velero.io/restore-name"
	// unattendedLimit is how long an intent may lie before a whole PV life is
	// taken to have fitted into the gap.
	unattendedLimit = time.Hour
)

// hold returns the reason why an orphan that never had a PV must not be deleted
// unasked, or nothing. The reasons that also forbid a replay come first.
func (v View) hold() v1alpha1.Reason {
	spec := &v.Intent.Spec
	// A live class can only tighten the recorded terms, so either may hold.
	byClass := []v1alpha1.Reason{v.holdBy(v.recordedTerms()), v.holdBy(v.Class), spec.HeldAs}
	switch {
	case spec.Origin == v1alpha1.OriginAudit:
		return v1alpha1.ReasonUntracked
	case v.Imported():
		return v1alpha1.ReasonImported
	case spec.Origin != v1alpha1.OriginProvisioned || !primary(v.Intent):
		return v1alpha1.ReasonPossibleDuplicate
	case spec.HeldAs != "" && !replayed(spec.HeldAs):
		return spec.HeldAs
	case slices.Contains(byClass, v1alpha1.ReasonSharedData):
		return v1alpha1.ReasonSharedData
	case slices.Contains(byClass, v1alpha1.ReasonPolicyHold) || spec.Hold || v.Policy.OrphanPolicy == v1alpha1.OrphanPolicyHold:
		return v1alpha1.ReasonPolicyHold
	case slices.Contains(byClass, v1alpha1.ReasonRetainPolicy):
		return v1alpha1.ReasonRetainPolicy
	default:
		return ""
	}
}

func (v View) recordedTerms() *Terms {
	spec := &v.Intent.Spec
	return &Terms{Reclaim: spec.ReclaimPolicy, Orphan: spec.OrphanPolicy, Sharing: spec.DataSharing}
}

// holdBy returns the hold, if any, that a class's terms put on the orphan.
func (v View) holdBy(terms *Terms) v1alpha1.Reason {
	switch {
	case terms == nil || terms.Orphan == v1alpha1.OrphanPolicyDelete:
		return ""
	case terms.Sharing == v1alpha1.DataSharingAlways || terms.Sharing == v1alpha1.DataSharingByClaimName && v.hasNamesake():
		return v1alpha1.ReasonSharedData
	case terms.Orphan == v1alpha1.OrphanPolicyHold:
		return v1alpha1.ReasonPolicyHold
	case terms.Reclaim != corev1.PersistentVolumeReclaimDelete && !defective(&v.Intent.Spec):
		// An unusable volume stands in its claim's way, and Retain speaks of used ones.
		return v1alpha1.ReasonRetainPolicy
	default:
		return ""
	}
}

// fleetingHold returns a hold that has to be stored because its ground may go:
// a class is recreated to change a parameter, and a namesake leaves its data behind.
func (v View) fleetingHold() v1alpha1.Reason {
	if !open(v.Intent) || v.Intent.Spec.HeldAs != "" || v.Imported() {
		return ""
	}
	recorded, live := v.holdBy(v.recordedTerms()), v.holdBy(v.Class)
	switch {
	case recorded == v1alpha1.ReasonSharedData && v.Intent.Spec.DataSharing == v1alpha1.DataSharingByClaimName:
		return recorded
	case recorded == "" || recorded != live && live == v1alpha1.ReasonSharedData:
		return live
	default:
		return ""
	}
}

// MayHoldData reports whether another intent's volume may ever have been used.
func (v View) MayHoldData(other *Intent) bool {
	v.Intent = other
	return other.Spec.Published != nil || v.Imported() ||
		other.Spec.HeldAs == v1alpha1.ReasonStale || other.Spec.HeldAs == v1alpha1.ReasonPersistentVolumeLost
}

// replayed reports whether an orphan held for this reason still has its handle looked for.
func replayed(reason v1alpha1.Reason) bool {
	return reason == v1alpha1.ReasonPolicyHold || reason == v1alpha1.ReasonRetainPolicy
}

// hasNamesake reports whether something else may use data kept under the claim's name.
func (v View) hasNamesake() bool {
	return v.Namesake || v.Claim != nil && v.claimState() == claimLost
}

// Imported reports whether the intent comes from another cluster or from a backup.
func (v View) Imported() bool {
	intent := v.Intent
	_, restored := intent.Labels[veleroRestoreLabel]
	return restored || intent.Spec.ClusterID != v.Policy.ClusterID ||
		intent.CreationTimestamp.Sub(intent.Spec.RecordedAt.Time) > restoreGap
}

// stale reports whether another provisioner may have served the claim, and its
// PV have come and gone, while nobody attended the intent.
func (v View) stale() bool {
	if v.Memory.SawClaim {
		return false
	}
	attended := v.Intent.Spec.RecordedAt.Time
	if last := v.Intent.Status.LastError; last != nil && last.Time.After(attended) {
		attended = last.Time.Time
	}
	return v.Policy.RivalUntil.After(attended) || v.Now.Sub(attended) > unattendedLimit
}

var holdMessages = map[v1alpha1.Reason]string{
	v1alpha1.ReasonPolicyHold:           "The orphan policy, or an operator, holds this volume.",
	v1alpha1.ReasonRetainPolicy:         "The volume was never used, but its class says Retain.",
	v1alpha1.ReasonUnresolved:           "The driver gave no handle within the resolve timeout, so a volume may exist.",
	v1alpha1.ReasonPossibleDuplicate:    "This request was replaced while it may have made a volume.",
	v1alpha1.ReasonPersistentVolumeLost: "The PersistentVolume vanished without the volume being deleted. It may hold data.",
	v1alpha1.ReasonSharedData:           "The class can map two volumes to the same data, so deleting this one may wipe another.",
	v1alpha1.ReasonImported:             "The intent comes from another cluster or from a backup. The volume may hold data.",
	v1alpha1.ReasonStale:                "Another provisioner may have served the claim meanwhile. The volume may hold data.",
	v1alpha1.ReasonUntracked:            "The backend lists this volume, and nothing here names it. It may be another cluster's.",
}

func (v View) held(reason v1alpha1.Reason) v1alpha1.IntentStatus {
	return v.status(v1alpha1.PhaseOrphaned, reason, holdMessages[reason]+" Run: kubectl volumeledger explain "+v.Intent.Name)
}
