package inspect

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// whatComesNext says what will happen if nobody does anything, and when.
func whatComesNext(v volumes.Volume) string {
	status, now := v.Status, v.Facts.Now
	switch open := standing.OpenOrder(v.Intent); {
	case v.IsUnreadable():
		return "Nothing: " + v.Unreadable
	case v.Reason == ledgerv1.ReasonNodeGone:
		return "Nothing will delete it, unless a node of that name returns."
	case v.Reason == ledgerv1.ReasonDeletionPaused:
		return "Nothing, while deletions are paused. On resume the sidecar deletes the volume."
	case open != nil:
		return fmt.Sprintf("The sidecar carries out the %s order, or refuses it.", open.Action)
	case v.FollowsPV():
		return whatComesNextForPV(v)
	case v.Stage().Deleting() && !v.Stage().HadPV() && !v.HasHold():
		return "The sidecar calls DeleteVolume until that succeeds, and then removes the intent."
	case v.Reason == ledgerv1.ReasonClassMissing:
		return "Nothing, until the class is created again or the claim is deleted."
	case v.PV != nil:
		return fmt.Sprintf("PersistentVolume %s names the volume too. While this intent exists, deleting that does not delete the volume.", v.PV.Name)
	case v.Claimed():
		return "The sidecar keeps trying for as long as the claim waits. If the claim is deleted, it cleans up."
	case v.Reason == ledgerv1.ReasonPersistentVolumeGone:
		return "A sidecar will hold it as PersistentVolumeLost, and not delete the volume."
	case v.Reason == ledgerv1.ReasonClaimGone && v.Spec.Hold:
		return "A sidecar will look for the volume, and keep it because of the hold."
	case v.Reason == ledgerv1.ReasonClaimGone:
		return "A sidecar will look for the volume and delete it after the grace period, unless it has reason to hold it."
	case status.ResolveBy != nil && v.HasHold():
		return fmt.Sprintf("The sidecar repeats the call until %s to learn the handle. The volume is then kept for you.", output.TimeAndAge(status.ResolveBy.Time, now))
	case status.ResolveBy != nil:
		return fmt.Sprintf("The sidecar repeats the call to learn the handle, and then deletes the volume. At %s it gives up and holds the intent.", output.TimeAndAge(status.ResolveBy.Time, now))
	case v.HasHold() || v.Reason == ledgerv1.ReasonRetained:
		return "Nothing, until you decide."
	case v.DueAt.After(now):
		return fmt.Sprintf("The sidecar deletes the volume at %s.", output.TimeAndAge(v.DueAt, now))
	case !v.DueAt.IsZero():
		return fmt.Sprintf("The sidecar deletes the volume. That has been due since %s.", output.TimeAndAge(v.DueAt, now))
	default:
		return "The sidecar looks for the volume, and deletes it unless it has reason to hold it."
	}
}

func whatComesNextForPV(v volumes.Volume) string {
	switch policy, delay := v.PV.Spec.PersistentVolumeReclaimPolicy, v.Facts.Delay(); {
	case v.Reason == ledgerv1.ReasonDeletionDelayed:
		return fmt.Sprintf("The sidecar deletes the volume and its PersistentVolume at %s.", output.TimeAndAge(v.DueAt, v.Facts.Now))
	case !v.DueAt.IsZero():
		return "The sidecar deletes the volume and then the PersistentVolume, whose events show any error."
	case v.Spec.Hold && policy == corev1.PersistentVolumeReclaimDelete:
		return "The hold keeps the volume. Once it has neither a hold nor a claim it is deleted, since the reclaim policy is Delete."
	case v.Reason != "":
		return "Nothing will delete it, until you decide."
	case policy != corev1.PersistentVolumeReclaimDelete:
		return fmt.Sprintf("The volume outlives its claim, since the reclaim policy is %s.", policy)
	case delay.Invalid:
		return fmt.Sprintf("The volume outlives its claim, since the annotation %s is not a duration such as 90m, 24h or 7d.", ledgerv1.DeletionDelayAnnotation)
	case delay.Seconds > 0 && !v.Facts.HasOwnData():
		return "The volume is held when its claim is deleted, since it has a deletion delay and may share data with another."
	case delay.Seconds > 0:
		return fmt.Sprintf("The volume is deleted %s after its claim is, since the reclaim policy is Delete and it has a deletion delay.", output.Delay(delay))
	default:
		return "The volume is deleted when its claim is, since the reclaim policy is Delete."
	}
}

// backendHint says what to look for on the backend.
func backendHint(v volumes.Volume) string {
	name, handle := v.Spec.VolumeName, v.ID().Handle
	switch {
	case handle != "" && name != "":
		return fmt.Sprintf("ID %s, created under the name %s", handle, name)
	case handle != "":
		return "ID " + handle
	case v.Facts.HeldFor(ledgerv1.ReasonPossibleDuplicate):
		return fmt.Sprintf("ID unknown; look for a volume with the name or tag %s whose ID no PersistentVolume has", name)
	default:
		return "ID unknown; look for a volume with the name or tag " + name
	}
}
