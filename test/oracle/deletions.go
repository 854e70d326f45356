package oracle

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// deletions checks that each followed a discarded mark, and that nothing held the volume.
func (j *judge) deletions() {
	for _, call := range j.Calls {
		for _, volume := range call.Destroyed {
			if call.Method != sampledriver.DeleteVolume {
				continue
			}
			intents := j.intentsByHandle[volume.ID]
			marked := slices.IndexFunc(intents, func(life intentLife) bool { return j.markedBy(life, call.Start.Time) })
			if marked < 0 {
				note(&j.Breaches, "%s was deleted without the discarded mark", j.about(volume.Name))
			} else if objection := j.objection(intents[marked], volume, call); objection != "" && !j.ordered(volume, call) {
				note(&j.Breaches, "%s was deleted although %s", j.about(volume.Name), objection)
			}
		}
	}
}

func discarded(intent *harness.Intent) bool { return intent.Spec.Discarded }

func onHold(intent *harness.Intent) bool { return intent.Spec.Hold }

func hasOrder(intent *harness.Intent, action ledgerv1.Action) bool {
	return intent.Spec.Order != nil && intent.Spec.Order.Action == action
}

func (j *judge) markedBy(life intentLife, moment time.Time) bool {
	// If the API server died before it answered, the sidecar can learn of its mark before the witness does.
	unanswered := slices.ContainsFunc(j.writesByName[life.last().Name], func(w proxy.Request) bool { return w.Status == 0 && w.Start.Before(moment) })
	return life.knownBy(moment, discarded) || unanswered && life.ever(discarded)
}

// objection is what should have kept a volume that no order named, or empty.
func (j *judge) objection(life intentLife, volume sampledriver.Volume, call sampledriver.Call) string {
	mark := slices.IndexFunc(life.Versions, func(v Version[*harness.Intent]) bool { return discarded(v.Object) })
	intent := life.Versions[mark].Object
	class, _ := j.classOf(intent)
	defective := intent.Spec.Volume != nil && intent.Spec.Volume.Defect != ""
	switch {
	case onHold(intent) || onHold(life.last()) && life.knownBy(j.earliestRead(call), onHold):
		return "an operator held it"
	case hasOrder(intent, ledgerv1.ActionRestore):
		return "an operator had ordered it restored"
	case heldAfterWait(intent):
		return "it was held after its wait"
	case j.pvsByHandle[volume.ID] != nil || defective:
		return ""
	case class.ever(keepsOrphans):
		return "its class retains"
	case j.Commands[volume.Name] == nil && life.knownBy(call.Start.Time, func(i *harness.Intent) bool { return i.Status.Reason.Held() }):
		return "it had been held"
	default:
		return ""
	}
}

// records checks that each deletion is on record, and that each record is true.
func (j *judge) records() {
	recorded := map[string]bool{}
	for _, record := range j.Deletions {
		id := record.Spec.VolumeHandle
		recorded[id] = true
		if j.stored[id] && !j.destroyed[id] {
			note(&j.Breaches, "%s is recorded as deleted, and its volume exists", j.about(record.Spec.IntentName))
		}
	}
	for _, call := range j.Calls {
		for _, volume := range call.Destroyed {
			unconfirmed := slices.ContainsFunc(present(j.intentsByHandle[volume.ID]), func(i *harness.Intent) bool {
				// A hold, delay, pause or Retain that came after the call keeps the sidecar from asking the driver again.
				kept := slices.ContainsFunc(present(j.pvsByHandle[volume.ID]), func(pv *corev1.PersistentVolume) bool {
					return j.delayed(pv) || pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain && strings.Contains(i.Status.Message, "may be gone")
				})
				return i.Spec.Discarded && (i.Status.Reason.Held() || onHold(i) || j.paused() || kept)
			})
			if call.Method == sampledriver.DeleteVolume && !recorded[volume.ID] && !unconfirmed && !j.typed("forget", volume.Name) {
				note(&j.Breaches, "%s was deleted without a record", j.about(volume.Name))
			}
		}
	}
}
