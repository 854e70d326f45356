package oracle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func setDelay(object client.Object, delay string) {
	annotations := map[string]string{harness.ProvisionedByAnnotation: "driver"}
	if delay != "" {
		annotations[ledgerv1.DeletionDelayAnnotation] = delay
	}
	object.SetAnnotations(annotations)
}

// delayedBy is released at second 30, from a class that always had a delay.
func delayedBy(delay string) func() *example {
	return func() *example {
		s := released()
		setDelay(s.Classes[0].last(), delay)
		return s
	}
}

func (s *example) delayClass(second int, delay string) {
	change(s.Classes, second, func(c *storagev1.StorageClass) { setDelay(c, delay) })
}

func (s *example) delayPV(second int, delay string) {
	change(s.PVs, second, func(pv *corev1.PersistentVolume) { setDelay(pv, delay) })
}

func (s *example) show(reason ledgerv1.Reason) {
	change(s.Intents, 31, func(i *harness.Intent) { i.Status.Reason = reason })
}

func (s *example) order(action ledgerv1.Action) {
	s.intent().Spec.Order = &ledgerv1.Order{Action: action}
}

func (s *example) share() {
	s.Classes[0].last().Parameters = map[string]string{FolderParameter: "team"}
}

// pause has no end if until is 0.
func (s *example) pause(from, until int) {
	s.Pauses = []Pause{{From: at(from)}}
	if until != 0 {
		s.Pauses[0].Until = at(until)
	}
}

// sendMark says when the sidecar wrote the mark.
func (s *example) sendMark(second int) {
	s.Writes = append(s.Writes, proxy.Request{Verb: "update", Resource: ledgerv1.Plural, Name: name, Start: at(second), Result: s.intent()})
}

// dieInCall leaves the volume deleted, and all else as it was.
func (s *example) dieInCall() {
	s.destroy(40)
	s.Deletions, s.Intents[0].Gone, s.PVs[0].Gone = nil, time.Time{}, time.Time{}
}

func TestDelays(t *testing.T) {
	const early = "lost: DeleteVolume destroyed pvc-1 (claim data) during its delay"
	brief, long := delayedBy("20s"), delayedBy("7d")
	runCases(t, []testCase{
		{"deleted at its end", brief, func(s *example) { s.destroy(50) }, ""},
		{"deleted a second early", brief, func(s *example) { s.destroy(49) }, early},
		{"deleted on an order", long, func(s *example) { s.command("delete"); s.destroy(40) }, ""},
		{"deleted on an order that nobody gave", long, func(s *example) { s.order(ledgerv1.ActionDelete); s.destroy(40) }, early},
		{"unreadable", delayedBy("soon"), func(s *example) { s.destroy(50) }, early},
		{"class deleted", brief, func(s *example) { s.Classes[0].Gone = at(25); s.destroy(40) }, early},
		{"longer on the PV", brief, func(s *example) { s.delayPV(35, "1h"); s.destroy(50) }, early},
		{"shorter on the PV", brief, func(s *example) { s.delayPV(35, "1s"); s.destroy(40) }, early},
		{"taken off the PV", released, func(s *example) { s.delayPV(30, "1h"); s.delayPV(39, ""); s.destroy(40) }, ""},
		{"put on the PV too late", released, func(s *example) { s.delayPV(39, "1h"); s.destroy(40) }, ""},
		{"put on the class later", released, func(s *example) { s.delayClass(25, "1h"); s.destroy(40) }, early},
		{"put on the class too late", released, func(s *example) { s.delayClass(39, "1h"); s.destroy(40) }, ""},
		{"taken off the class unseen", released, func(s *example) { s.delayClass(25, "1h"); s.delayClass(26, ""); s.destroy(40) }, ""},
		{"taken off the class once recorded", released, func(s *example) {
			s.delayClass(20, "1h")
			s.intent().Spec.DeletionDelay.Seconds = 3600
			s.delayClass(26, "")
			s.destroy(40)
		}, early},
		{"an orphan has none", orphaned, func(s *example) { setDelay(s.Classes[0].last(), "1h"); s.destroy(40) }, ""},
		{"deleted though restored", released, func(s *example) { s.order(ledgerv1.ActionRestore); s.destroy(40) }, "ordered it restored"},

		{"waiting", long, func(s *example) { s.show(ledgerv1.ReasonDeletionDelayed) }, ""},
		{"waiting with class and PV deleted", long, func(s *example) {
			s.show(ledgerv1.ReasonDeletionDelayed)
			s.Classes[0].Gone, s.PVs[0].last().DeletionTimestamp = at(35), s.PVs[0].last().Status.LastPhaseTransitionTime
		}, ""},
		{"waiting in silence", long, func(*example) {}, "stuck: intent"},
		{"waiting with an order", long, func(s *example) { s.show(ledgerv1.ReasonDeletionDelayed); s.order(ledgerv1.ActionDelete) }, "still has the order"},
		{"left after its end", brief, func(*example) {}, "stuck: PV"},
		{"left for a delay that nobody asked for", released, func(s *example) { s.intent().Spec.DeletionDelay.Seconds = 3600 }, "stuck: PV"},
		{"said to wait while in use", bound, func(s *example) { s.show(ledgerv1.ReasonDeletionDelayed) }, "stuck: intent"},
		{"unrecorded while it waits", released, func(s *example) { s.dieInCall(); s.delayPV(45, "1h"); s.show(ledgerv1.ReasonDeletionDelayed) }, ""},

		{"shared and held", brief, func(s *example) { s.share(); s.show(ledgerv1.ReasonSharedData) }, ""},
		{"shared and wiped", brief, func(s *example) { s.share(); s.destroy(50); s.wipe() }, "wiped volume vol-2"},
		{"shared, held and deleted", brief, func(s *example) { s.share(); s.show(ledgerv1.ReasonSharedData); s.destroy(50) }, "held after its wait"},
		{"held though not shared", brief, func(s *example) { s.show(ledgerv1.ReasonSharedData) }, "without a cause"},
		{"held though it never waited", released, func(s *example) { s.share(); s.show(ledgerv1.ReasonSharedData) }, "without a cause"},
		{"held since adopted with no class", brief, func(s *example) {
			s.Classes[0].Gone, s.intent().Spec.Origin = at(25), ledgerv1.OriginAdopted
			s.show(ledgerv1.ReasonSharedData)
		}, ""},
	})
}

func TestPauses(t *testing.T) {
	const inPause = "lost: DeleteVolume destroyed pvc-1 (claim data) during a pause"
	runCases(t, []testCase{
		{"PV deleted", released, func(s *example) { s.pause(25, 0); s.destroy(40) }, inPause},
		{"orphan deleted", orphaned, func(s *example) { s.pause(25, 45); s.destroy(40) }, inPause},
		{"deleted on an order", released, func(s *example) { s.pause(25, 45); s.command("delete"); s.destroy(40) }, inPause},
		{"deleted before", released, func(s *example) { s.pause(45, 0); s.destroy(40) }, ""},
		{"deleted afterwards", released, func(s *example) { s.pause(25, 39); s.destroy(40) }, ""},
		{"paused too late", released, func(s *example) { s.pause(39, 0); s.destroy(40) }, ""},
		{"paused before the process began", released, func(s *example) { s.pause(39, 0); s.destroy(40); s.Calls[1].Connection = 2 }, inPause},
		{"paused after the mark", released, func(s *example) { s.pause(35, 0); s.destroy(40); s.sendMark(34) }, ""},
		{"marked again in the pause", released, func(s *example) { s.pause(35, 0); s.destroy(40); s.sendMark(34); s.sendMark(39) }, inPause},
		{"tried again on an old check", released, func(s *example) {
			s.pause(35, 0)
			s.call(sampledriver.DeleteVolume, 36)
			s.destroy(40)
			s.sendMark(34)
		}, inPause},
		{"deleted on waking", released, func(s *example) { s.pause(25, 0); s.LeaderResumes = []time.Time{at(39)}; s.destroy(40) }, ""},

		{"PV waiting", released, func(s *example) { s.pause(25, 0); s.show(ledgerv1.ReasonDeletionPaused) }, ""},
		{"PV waiting in silence", released, func(s *example) { s.pause(25, 0) }, "stuck: intent"},
		{"PV left afterwards", released, func(s *example) { s.pause(25, 45) }, "stuck: PV"},
		{"orphan waiting", orphaned, func(s *example) { s.pause(25, 0); s.show(ledgerv1.ReasonDeletionPaused) }, ""},
		{"orphan left afterwards", orphaned, func(s *example) { s.pause(25, 45); s.show(ledgerv1.ReasonDeletionPaused) }, "stuck: intent"},
		{"order waiting", released, func(s *example) {
			s.pause(25, 0)
			s.retainPV(32)
			s.order(ledgerv1.ActionDelete)
			s.show(ledgerv1.ReasonDeletionPaused)
		}, ""},
		{"order left afterwards", released, func(s *example) { s.pause(25, 45); s.retainPV(32); s.order(ledgerv1.ActionDelete) }, "still has the order"},
		{"restore waiting", released, func(s *example) { s.pause(25, 0); s.order(ledgerv1.ActionRestore) }, "still has the order"},
		{"claim waiting", made, func(s *example) { s.pause(0, 0); s.Intents, s.Calls, s.Volumes = nil, nil, nil }, "stuck: claim"},
		{"unrecorded while it waits", released, func(s *example) { s.dieInCall(); s.pause(45, 0); s.show(ledgerv1.ReasonDeletionPaused) }, ""},
		{"marked and waiting in silence", released, func(s *example) { s.dieInCall(); s.pause(45, 0) }, "stuck: intent"},

		{"shared and held", released, func(s *example) { s.pause(25, 45); s.share(); s.show(ledgerv1.ReasonSharedData) }, ""},
		{"shared and held for an old pause", released, func(s *example) { s.pause(1, 5); s.share(); s.show(ledgerv1.ReasonSharedData) }, "without a cause"},
		{"shared and wiped", released, func(s *example) {
			s.pause(25, 35)
			s.show(ledgerv1.ReasonDeletionPaused)
			s.destroy(40)
			s.wipe()
		}, "wiped volume vol-2"},
	})
}
