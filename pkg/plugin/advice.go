package plugin

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// meaningOf says how things stand.
func meaningOf(r record) string {
	switch reason := r.reason(); {
	case reason != "":
		return cmp.Or(standing.Facts{Intent: r.intent}.Meaning(reason), meanings[reason], r.Status.Message)
	case !r.bound():
		return "The request is recorded, and the volume may or may not exist yet."
	case released(r.pv):
		return fmt.Sprintf("PersistentVolume %s names the volume, and its claim is gone.", r.pv.Name)
	default:
		return fmt.Sprintf("PersistentVolume %s names the volume.", r.pv.Name)
	}
}

// outlookOf says what happens if nobody does anything, and when.
func outlookOf(r record, now time.Time) string {
	status, reason := r.Status, r.reason()
	switch open := r.pendingOrder(); {
	case r.unreadable():
		return "Nothing: " + r.Unreadable
	case open != nil:
		return fmt.Sprintf("The sidecar carries out the %s order, or refuses it.", open.Action)
	case r.bound():
		return outlookOfPV(r.pv, r.Spec.Hold)
	case r.Spec.Discarded && !r.held() && r.Spec.Published == nil:
		return "The sidecar calls DeleteVolume until that succeeds, and then removes the intent."
	case reason == ledgerv1.ReasonClassMissing:
		return "Nothing, until the class is created again or the claim is deleted."
	case r.pv != nil:
		return fmt.Sprintf("PersistentVolume %s names the volume too. While this intent exists, deleting that does not delete the volume.", r.pv.Name)
	case r.inService():
		return "The sidecar keeps trying for as long as the claim waits. If the claim is deleted, it cleans up."
	case reason == reasonPVGone:
		return "A sidecar will mark it Retained, or hold it as PersistentVolumeLost. Neither deletes the volume."
	case reason == reasonClaimGone && r.Spec.Hold:
		return "A sidecar will look for the volume, and keep it because of the hold."
	case reason == reasonClaimGone:
		return "A sidecar will look for the volume and delete it after the grace period, unless it has reason to hold it."
	case status.ResolveBy != nil && r.held():
		return fmt.Sprintf("The sidecar repeats the call until %s to learn the handle. The volume is then kept for you.", moment(status.ResolveBy.Time, now))
	case status.ResolveBy != nil:
		return fmt.Sprintf("The sidecar repeats the call to learn the handle, and then deletes the volume. At %s it gives up and holds the intent.", moment(status.ResolveBy.Time, now))
	case r.held() || reason == reasonRetained:
		return "Nothing, until you decide."
	case status.DeleteAfter != nil && status.DeleteAfter.After(now):
		return fmt.Sprintf("The sidecar deletes the volume at %s.", moment(status.DeleteAfter.Time, now))
	case status.DeleteAfter != nil:
		return fmt.Sprintf("The sidecar deletes the volume, as has been due since %s.", moment(status.DeleteAfter.Time, now))
	default:
		return "The sidecar looks for the volume, and deletes it unless it has reason to hold it."
	}
}

func outlookOfPV(pv *corev1.PersistentVolume, hold bool) string {
	switch policy := pv.Spec.PersistentVolumeReclaimPolicy; {
	case hold && policy == corev1.PersistentVolumeReclaimDelete:
		return "The hold keeps the volume. With neither hold nor claim it is deleted, since the reclaim policy is Delete."
	case awaitsDeletion(pv):
		return "The sidecar deletes the volume and then the PersistentVolume, whose events say what is in the way."
	case policy == corev1.PersistentVolumeReclaimDelete:
		return "The volume is deleted when its claim is, since the reclaim policy is Delete."
	case released(pv):
		return fmt.Sprintf("Nothing: the reclaim policy is %s. Deleting the PersistentVolume leaves the volume Retained, to be restored or deleted.", policy)
	default:
		return fmt.Sprintf("The volume outlives its claim, since the reclaim policy is %s.", policy)
	}
}

// backendHint says what to look for on the backend.
func backendHint(r record) string {
	name, handle := r.Spec.VolumeName, r.id().Handle
	switch {
	case handle != "" && name != "":
		return fmt.Sprintf("ID %s, created under the name %s", handle, name)
	case handle != "":
		return "ID " + handle
	case r.is(ledgerv1.ReasonPossibleDuplicate):
		return fmt.Sprintf("ID unknown; look for a volume with the name or tag %s whose ID no PersistentVolume has", name)
	default:
		return "ID unknown; look for a volume with the name or tag " + name
	}
}

// suggestion is a command to type. Words in capitals are for the operator to fill in.
type suggestion struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// suggest offers only what the commands' own plans accept, so the two cannot disagree.
func suggest(r record, found *survey, invocation string) []suggestion {
	suggestions := []suggestion{}
	if r.unreadable() {
		return suggestions
	}
	offer := func(purpose, verb, flags string) {
		suggestions = append(suggestions, suggestion{purpose, invocation + " " + verb + " " + r.Name + flags})
	}
	accepts := func(planned step, refusal error) bool { return refusal == nil && planned.write != nil }
	reason := r.reason()
	explained := reason.Held() || reason == ledgerv1.ReasonClassMissing || r.Status.LastError != nil
	if reason == reasonClaimGone || reason == reasonPVGone || !explained && r.needsPerson(found.now) {
		suggestions = append(suggestions, suggestion{"See whether a sidecar runs", invocation + " doctor --driver " + shellWord(r.Spec.Driver)})
	}
	if r.Status.LastError != nil && accepts(planRetry(r, found)) {
		offer("Try again now, once the cause is mended", "retry", "")
	}
	if r.Spec.Hold {
		offer("Lift the operator's hold", "release", "")
	} else if r.doomed() || r.pendingOrder() != nil {
		offer("Stop the deletion", "hold", "")
	}
	if ref := r.reservation(); ref != nil && found.claim(ref.Namespace, ref.Name) == nil {
		offer("Create the claim for which the volume is reserved", "restore", claimFlags(ref))
	}
	if r.inService() || r.pv != nil || reason == reasonPVGone {
		return suggestions
	}

	var handle, secret string
	if r.Spec.VolumeHandle == "" {
		handle = " --handle HANDLE"
	}
	if reason == ledgerv1.ReasonDeletionUnconfirmed || reason == ledgerv1.ReasonSecretMissing {
		secret = " --secret NAMESPACE/NAME"
	}
	if !r.Spec.Discarded {
		offer("Keep the volume, and give it a PersistentVolume for its last claim (or for another, with --claim)", "restore", lacking(r, "", ledgerv1.Restore{}))
	}
	if reason != ledgerv1.ReasonUnresolved && accepts(planDelete(r, found, volumeFlags{})) {
		offer("Delete the volume", "delete", secret)
	} else if !r.stranded {
		offer("Delete the volume, once you have found it on the backend", "delete", handle+secret)
	}
	offer("Drop the record, if the volume is gone or is someone else's", "forget", "")
	if reason == ledgerv1.ReasonSharedData && r.Spec.Class != nil {
		suggestions = append(suggestions, suggestion{"If each volume of the class has data of its own, have its later orphans deleted", vouching(invocation, r.Spec.Class.Name)})
	}
	return suggestions
}

// doomed reports a volume that is on its way to deletion with no order.
func (r record) doomed() bool {
	if r.bound() {
		return awaitsDeletion(r.pv)
	}
	return r.reason() == reasonClaimGone || r.phase() == ledgerv1.PhaseOrphaned && !r.held()
}

func vouching(invocation, class string) string {
	return fmt.Sprintf("%s annotate storageclass %s %s=Delete --overwrite", kubectl(invocation), shellWord(class), ledgerv1.OrphanPolicyAnnotation)
}

func claimFlags(ref *ledgerv1.ClaimReference) string {
	return " -n " + shellWord(ref.Namespace) + " --claim " + shellWord(ref.Name)
}
