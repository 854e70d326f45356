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

// deletions checks that each followed a discarded mark, and that nothing should have kept the volume.
func (c *checker) deletions() {
	for _, call := range c.Calls {
		for _, volume := range call.Destroyed {
			if call.Method != sampledriver.DeleteVolume {
				continue
			}
			intents := c.intentsByHandle[volume.ID]
			marked := slices.IndexFunc(intents, func(history intentHistory) bool { return c.markedBy(history, call.Start.Time) })
			if marked < 0 {
				report(&c.Violations, "%s was deleted without the discarded mark", c.describe(volume.Name))
			} else if reasonToKeep := c.reasonToKeep(intents[marked], volume, call); reasonToKeep != "" && !c.ordered(volume, call) {
				report(&c.Violations, "%s was deleted although %s", c.describe(volume.Name), reasonToKeep)
			}
		}
	}
}

func discarded(intent *harness.Intent) bool { return intent.Spec.Discarded }

func onHold(intent *harness.Intent) bool { return intent.Spec.Hold }

func hasOrder(intent *harness.Intent, action ledgerv1.Action) bool {
	return intent.Spec.Order != nil && intent.Spec.Order.Action == action
}

func (c *checker) markedBy(history intentHistory, moment time.Time) bool {
	// If the API server died before it answered, the sidecar can learn of its mark before the recorder does.
	unanswered := slices.ContainsFunc(c.writesByName[history.last().Name], func(w proxy.Request) bool { return w.Status == 0 && w.Start.Before(moment) })
	return history.knownBy(moment, discarded) || unanswered && history.ever(discarded)
}

// reasonToKeep is what should have kept a volume that no order named, or empty.
func (c *checker) reasonToKeep(history intentHistory, volume sampledriver.Volume, call sampledriver.Call) string {
	mark := slices.IndexFunc(history.Versions, func(v Version[*harness.Intent]) bool { return discarded(v.Object) })
	intent := history.Versions[mark].Object
	class, _ := c.classOf(intent)
	defective := intent.Spec.Volume != nil && intent.Spec.Volume.Defect != ""
	switch {
	case onHold(intent) || onHold(history.last()) && history.knownBy(c.earliestRead(call), onHold):
		return "an operator held it"
	case hasOrder(intent, ledgerv1.ActionRestore):
		return "an operator had ordered it restored"
	case heldAfterWait(intent):
		return "it was held after its wait"
	case c.pvsByHandle[volume.ID] != nil || defective:
		return ""
	case class.ever(keepsOrphans):
		return "its class retains"
	case c.Commands[volume.Name] == nil && history.knownBy(call.Start.Time, func(i *harness.Intent) bool { return i.Status.Reason.Held() }):
		return "it had been held"
	default:
		return ""
	}
}

// records checks that each deletion is on record, and that each record is true.
func (c *checker) records() {
	recorded := map[string]bool{}
	for _, record := range c.Deletions {
		id := record.Spec.VolumeHandle
		recorded[id] = true
		if c.stored[id] && !c.destroyed[id] {
			report(&c.Violations, "%s is recorded as deleted, and its volume exists", c.describe(record.Spec.IntentName))
		}
	}
	for _, call := range c.Calls {
		for _, volume := range call.Destroyed {
			unconfirmed := slices.ContainsFunc(present(c.intentsByHandle[volume.ID]), func(i *harness.Intent) bool {
				// A hold, delay, pause or Retain that came after the call keeps the sidecar from asking the driver again.
				kept := slices.ContainsFunc(present(c.pvsByHandle[volume.ID]), func(pv *corev1.PersistentVolume) bool {
					return c.delayed(pv) || pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain && strings.Contains(i.Status.Message, "may be gone")
				})
				return i.Spec.Discarded && (i.Status.Reason.Held() || onHold(i) || c.paused() || kept)
			})
			if call.Method == sampledriver.DeleteVolume && !recorded[volume.ID] && !unconfirmed && !c.commandGiven("forget", volume.Name) {
				report(&c.Violations, "%s was deleted without a record", c.describe(volume.Name))
			}
		}
	}
}
