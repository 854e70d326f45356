package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// pauses checks that a volume went during a pause only if its check can have come before. An order is no excuse.
func (c *checker) pauses() {
	for _, call := range c.Calls {
		if call.Method != sampledriver.DeleteVolume || call.Destroyed == nil {
			continue
		}
		checked := c.earliestCheck(call)
		if slices.ContainsFunc(c.Pauses, func(p Pause) bool { return p.From.Before(checked) && p.lastsBeyond(call.Start.Time) }) {
			findings := &c.Lost
			if c.late(call) {
				findings = &c.Late
			}
			report(findings, "DeleteVolume destroyed %s during a pause, at %s", c.describe(call.Name), timeOfDay(call.Start.Time))
		}
	}
}

func (p Pause) lastsBeyond(moment time.Time) bool { return p.Until.IsZero() || p.Until.After(moment) }

// paused reports whether a pause outlasts the run.
func (e Observations) paused() bool {
	return slices.ContainsFunc(e.Pauses, func(p Pause) bool { return p.Until.IsZero() })
}

// earliestCheck is earliestRead for what is read before the intent is marked, and only watched from then on.
// Each call needs a check of its own, which so comes after the process's previous call for the volume.
func (c *checker) earliestCheck(call sampledriver.Call) time.Time {
	marked := call.Start.Time
	for _, write := range c.writesByName[call.Name] {
		if intent, ok := write.Result.(*harness.Intent); ok && write.Resource == ledgerv1.Plural && discarded(intent) && write.Start.Before(call.Start.Time) {
			marked = write.Start
		}
	}
	bounds := []time.Time{marked.Add(-readToCall), c.callsByProcess[call.Connection][0].Start.Time}
	for _, other := range c.callsByName[call.Name] {
		if other.Connection == call.Connection && other.Start.Seq < call.Start.Seq {
			bounds = append(bounds, other.Start.Time)
		}
	}
	return slices.MaxFunc(bounds, time.Time.Compare)
}

// mayHaveWaited reports whether a delay or a pause can have kept a Released PV.
func (c *checker) mayHaveWaited(pv *corev1.PersistentVolume) bool {
	// The end of a pause is noted before it is asked for, and a watch of it may lag.
	const lag = 5 * readToCall
	return c.allowedDelay(pv) > 0 || slices.ContainsFunc(c.Pauses, func(p Pause) bool { return p.lastsBeyond(releasedAt(pv).Add(-lag)) })
}

// waited reports whether the sender of a call must know that the volume has waited. It cannot know
// of a pause that came and went while no sidecar ran.
func (c *checker) waited(id string, call sampledriver.Call) bool {
	told := func(i *harness.Intent) bool {
		return i.Status.Reason == ledgerv1.ReasonDeletionPaused || heldAfterWait(i)
	}
	return slices.ContainsFunc(c.pvsByHandle[id], func(history pvHistory) bool { return c.requiredDelay(history, call) > 0 }) ||
		slices.ContainsFunc(c.intentsByHandle[id], func(history intentHistory) bool { return history.knownBy(call.Start.Time, told) })
}

func heldAfterWait(intent *harness.Intent) bool {
	return intent.Status.Phase == ledgerv1.PhaseBound && intent.Status.Reason == ledgerv1.ReasonSharedData
}
