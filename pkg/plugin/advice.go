package plugin

import (
	"cmp"
	"fmt"

	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// meaningOf says how things stand.
func meaningOf(r record) string {
	switch {
	case r.Reason != "":
		return cmp.Or(r.facts.Meaning(r.Reason), r.Status.Message)
	case !r.bound():
		return "The request is recorded, and the volume may or may not exist yet."
	default:
		return fmt.Sprintf("PersistentVolume %s names the volume.", r.pv.Name)
	}
}

// outlookOf says what happens if nobody does anything, and when.
func outlookOf(r record) string {
	status, now := r.Status, r.facts.Now
	switch open := standing.OpenOrder(r.intent); {
	case r.unreadable():
		return "Nothing: " + r.Unreadable
	case r.Reason == ledgerv1.ReasonNodeGone:
		return "Nothing will delete it, unless a node of that name returns."
	case r.Reason == ledgerv1.ReasonDeletionPaused:
		return "Nothing, while deletions are paused. On resume the sidecar deletes the volume."
	case open != nil:
		return fmt.Sprintf("The sidecar carries out the %s order, or refuses it.", open.Action)
	case r.bound():
		return outlookOfPV(r)
	case r.Spec.Discarded && !r.held() && r.Spec.Published == nil:
		return "The sidecar calls DeleteVolume until that succeeds, and then removes the intent."
	case r.Reason == ledgerv1.ReasonClassMissing:
		return "Nothing, until the class is created again or the claim is deleted."
	case r.pv != nil:
		return fmt.Sprintf("PersistentVolume %s names the volume too. While this intent exists, deleting that does not delete the volume.", r.pv.Name)
	case r.inService():
		return "The sidecar keeps trying for as long as the claim waits. If the claim is deleted, it cleans up."
	case r.Reason == ledgerv1.ReasonPersistentVolumeGone:
		return "A sidecar will hold it as PersistentVolumeLost, and not delete the volume."
	case r.Reason == ledgerv1.ReasonClaimGone && r.Spec.Hold:
		return "A sidecar will look for the volume, and keep it because of the hold."
	case r.Reason == ledgerv1.ReasonClaimGone:
		return "A sidecar will look for the volume and delete it after the grace period, unless it has reason to hold it."
	case status.ResolveBy != nil && r.held():
		return fmt.Sprintf("The sidecar repeats the call until %s to learn the handle. The volume is then kept for you.", moment(status.ResolveBy.Time, now))
	case status.ResolveBy != nil:
		return fmt.Sprintf("The sidecar repeats the call to learn the handle, and then deletes the volume. At %s it gives up and holds the intent.", moment(status.ResolveBy.Time, now))
	case r.held() || r.Reason == ledgerv1.ReasonRetained:
		return "Nothing, until you decide."
	case r.DueAt.After(now):
		return fmt.Sprintf("The sidecar deletes the volume at %s.", moment(r.DueAt, now))
	case !r.DueAt.IsZero():
		return fmt.Sprintf("The sidecar deletes the volume, as has been due since %s.", moment(r.DueAt, now))
	default:
		return "The sidecar looks for the volume, and deletes it unless it has reason to hold it."
	}
}

func outlookOfPV(r record) string {
	switch policy, delay := r.pv.Spec.PersistentVolumeReclaimPolicy, r.facts.Delay(); {
	case r.Reason == ledgerv1.ReasonDeletionDelayed:
		return fmt.Sprintf("The sidecar deletes the volume and its PersistentVolume at %s.", moment(r.DueAt, r.facts.Now))
	case !r.DueAt.IsZero():
		return "The sidecar deletes the volume and then the PersistentVolume, whose events say what is in the way."
	case r.Spec.Hold && policy == corev1.PersistentVolumeReclaimDelete:
		return "The hold keeps the volume. With neither hold nor claim it is deleted, since the reclaim policy is Delete."
	case r.Reason != "":
		return "Nothing will delete it, until you decide."
	case policy != corev1.PersistentVolumeReclaimDelete:
		return fmt.Sprintf("The volume outlives its claim, since the reclaim policy is %s.", policy)
	case delay.Invalid:
		return fmt.Sprintf("The volume outlives its claim, since the annotation %s is not a duration such as 90m, 24h or 7d.", ledgerv1.DeletionDelayAnnotation)
	case delay.Seconds > 0 && !r.facts.HasOwnData():
		return "The volume is held when its claim is deleted, since it has a deletion delay and may share data with another."
	case delay.Seconds > 0:
		return fmt.Sprintf("The volume is deleted %s after its claim is, since the reclaim policy is Delete and it has a deletion delay.", describeDelay(delay))
	default:
		return "The volume is deleted when its claim is, since the reclaim policy is Delete."
	}
}

func describeDelay(delay ledgerv1.Delay) string {
	return model.Duration(classpolicy.Duration(delay)).String()
}

// backendHint says what to look for on the backend.
func backendHint(r record) string {
	name, handle := r.Spec.VolumeName, r.id().Handle
	switch {
	case handle != "" && name != "":
		return fmt.Sprintf("ID %s, created under the name %s", handle, name)
	case handle != "":
		return "ID " + handle
	case r.facts.HeldFor(ledgerv1.ReasonPossibleDuplicate):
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

// adviser collects the suggestions for one volume.
type adviser struct {
	record
	found       *survey
	invocation  string
	suggestions []suggestion
}

func (a *adviser) command(purpose, format string, args ...any) {
	a.suggestions = append(a.suggestions, suggestion{purpose, fmt.Sprintf(format, args...)})
}

func (a *adviser) offer(purpose, verb, flags string) {
	a.command(purpose, "%s %s %s%s", a.invocation, verb, a.Name, flags)
}

func accepts(planned step, refusal error) bool { return refusal == nil && planned.write != nil }

// suggest offers only what the commands' own plans accept, so the two cannot disagree.
func suggest(r record, found *survey, invocation string) []suggestion {
	a := &adviser{r, found, invocation, []suggestion{}}
	switch {
	case r.unreadable():
	case r.Reason == ledgerv1.ReasonNodeGone:
		a.withoutNode()
	case r.pv != nil:
		a.always()
		a.withPV()
	case r.inService() || r.Reason == ledgerv1.ReasonPersistentVolumeGone:
		a.always()
	default:
		a.always()
		a.withoutPV()
	}
	return a.suggestions
}

func (a *adviser) always() {
	explained := a.Held || a.Spec.Hold || a.Reason == ledgerv1.ReasonClassMissing || a.Status.LastError != nil
	if a.NeedsPerson && (!explained || a.Reason == ledgerv1.ReasonClaimGone || a.Reason == ledgerv1.ReasonPersistentVolumeGone) {
		a.command("See whether a sidecar runs", "%s doctor --driver %s", a.invocation, shellWord(a.Spec.Driver))
	}
	if a.Status.LastError != nil && accepts(planRetry(a.record, a.found)) {
		a.offer("Try again now, once the cause is mended", "retry", "")
	}
	goesUnasked := !a.DueAt.IsZero() || a.Phase == ledgerv1.PhaseOrphaned && !a.Held && a.Reason != ledgerv1.ReasonPersistentVolumeGone
	if a.Spec.Hold {
		a.offer("Lift the operator's hold", "release", "")
	} else if goesUnasked || standing.OpenOrder(a.intent) != nil {
		a.offer("Stop the deletion", "hold", "")
	}
	if a.Reason == ledgerv1.ReasonDeletionPaused {
		a.command("See what else the pause keeps", "%s resume --dry-run", a.invocation)
	}
}

func (a *adviser) withPV() {
	if ref := a.reservation(); ref != nil && a.found.claim(ref.Namespace, ref.Name) == nil {
		a.offer("Create the claim for which the volume is reserved", "restore", claimFlags(ref))
	}
	if a.Reason == ledgerv1.ReasonReserved || a.Reason == ledgerv1.ReasonAvailable {
		a.command("If it is not wanted, delete the PersistentVolume; `delete` then deletes the volume", "%s delete pv %s", kubectl(a.invocation), a.pv.Name)
	}
	if !a.released() {
		return
	}
	if a.Reason == ledgerv1.ReasonInvalidDeletionDelay {
		object := "storageclass " + shellWord(pvspec.Last(&a.Spec).StorageClassName)
		if classpolicy.DelayOf(a.pv.Annotations).Invalid {
			object = "pv " + a.pv.Name
		}
		a.command("Correct the delay", "%s annotate %s %s=DURATION --overwrite", kubectl(a.invocation), object, ledgerv1.DeletionDelayAnnotation)
	}
	if accepts(planRestore(a.record, a.found, volumeFlags{}, ledgerv1.Restore{})) {
		a.offer("Keep the volume, and reserve it for its last claim (or for another, with --claim)", "restore", "")
	}
	if accepts(planDelete(a.record, a.found, volumeFlags{})) {
		a.offer("Delete the volume and its PersistentVolume now", "delete", "")
	}
}

func (a *adviser) withoutPV() {
	var handle, secret string
	if a.Spec.VolumeHandle == "" {
		handle = " --handle HANDLE"
	}
	if a.Reason == ledgerv1.ReasonDeletionUnconfirmed || a.Reason == ledgerv1.ReasonSecretMissing {
		secret = " --secret NAMESPACE/NAME"
	}
	if !a.Spec.Discarded {
		a.offer("Keep the volume, and give it a PersistentVolume for its last claim (or for another, with --claim)", "restore", lacking(a.record, "", ledgerv1.Restore{}))
	}
	// A driver that answers AlreadyExists has the volume, and will never name it.
	replayFails := handle != "" && (a.Reason == ledgerv1.ReasonUnresolved || a.Status.LastError != nil && a.Status.LastError.Code == "AlreadyExists")
	switch {
	case !replayFails && accepts(planDelete(a.record, a.found, volumeFlags{})):
		a.offer("Delete the volume", "delete", secret)
	case handle != "" && !a.facts.ClaimNamesLostPV() && !a.Spec.Hold:
		a.offer("Delete the volume, once you have found it on the backend by the name or tag "+a.Spec.VolumeName, "delete", handle+secret)
	}
	a.offer("Drop the record, if the volume is gone or is someone else's", "forget", "")
	if a.Reason == ledgerv1.ReasonSharedData && a.Spec.Class != nil {
		a.command("If each volume of the class has data of its own, have its later orphans deleted", "%s", vouching(a.invocation, a.Spec.Class.Name))
	}
}

// withoutNode goes by way of Retain, under which any node's sidecar lets a PersistentVolume go.
func (a *adviser) withoutNode() {
	if a.pv != nil {
		a.command("If the node's disks are gone for good, keep any sidecar from waiting for the volume",
			`%s patch pv %s -p '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'`, kubectl(a.invocation), a.pv.Name)
		a.command("Delete the PersistentVolume, after its claim", "%s delete pv %s", kubectl(a.invocation), a.pv.Name)
	}
	a.offer("Drop the record, if the volume went with the node", "forget", "")
}

func vouching(invocation, class string) string {
	return fmt.Sprintf("%s annotate storageclass %s %s=Delete --overwrite", kubectl(invocation), shellWord(class), ledgerv1.OrphanPolicyAnnotation)
}

func claimFlags(ref *ledgerv1.ClaimReference) string {
	return " -n " + shellWord(ref.Namespace) + " --claim " + shellWord(ref.Name)
}
