package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// waits outlast the backoff, the patience with a running call and the resolve timeout.
var waits = []time.Duration{time.Second, 6 * time.Minute, 11 * time.Minute, 6 * time.Minute, resolveTimeout, 6 * time.Minute, 6 * time.Minute}

// settle stops the faults, and checks that every claim is served. It then
// deletes the claims, and checks that everything comes to rest.
func (w *world) settle() {
	w.logf("faults stop")
	w.faultRate, w.secretGone = 0, false
	m := &w.backend.Config.Modes
	m.AlwaysAborted, m.Reply, m.Slow = false, "", 0
	for _, volume := range w.backend.Volumes() {
		w.attach(volume.ID, "")
	}
	if class := w.classes.get(className); class == nil || class.broken {
		w.mendClass(0)
	}
	if len(w.processes) == 0 {
		w.start()
	}
	w.converge()
	for _, c := range w.claims.all() {
		if c.VolumeName == "" && !w.waitsForPerson(c) {
			w.violate("nothing stays stuck", "a claim is not served: %s", c.name)
		}
	}

	w.logf("all claims are deleted")
	for _, c := range w.claims.all() {
		w.editClaim(c, func(c *claim) { c.terminating = true })
	}
	w.converge()
	w.checkAtRest()
	writes, unsettled := w.writes(), w.unsettled
	w.logf("a day passes, and the sidecar restarts")
	w.now = w.now.Add(24 * time.Hour)
	w.round()
	w.kill(w.processes[0])
	w.start()
	if w.round(); w.writes() != writes || w.unsettled != unsettled {
		w.violate("nothing more is written", "the sidecar is still at work")
	}
}

func (w *world) converge() {
	for _, wait := range waits {
		w.now = w.now.Add(wait)
		w.logf("%s pass", wait)
		for rounds := 0; rounds < 20 && w.round(); rounds++ {
		}
	}
}

// round gives everything a turn, and reports whether anything changed.
func (w *world) round() bool {
	writes := w.writes()
	for len(w.creations) > 0 {
		w.finish(w.creations[0])
	}
	for _, p := range w.processes {
		for len(p.tasks) > 0 {
			for _, t := range slices.Clone(p.tasks) {
				w.run(p, t.job)
			}
		}
		p.catchUp()
		for _, j := range p.jobs() {
			for w.run(p, j) {
			}
			p.catchUp()
		}
	}
	for _, p := range w.pvs.all() {
		w.bind(p)
	}
	if w.writes() == writes {
		return false
	}
	w.step()
	return true
}

// waitsForPerson reports whether a claim cannot be served, for a reason that it shows.
func (w *world) waitsForPerson(c *claim) bool {
	name := volumeName(c.UID)
	if i := w.intents.get(name); i != nil && i.Status.Reason.Held() || w.pvs.get(name) != nil {
		return true
	}
	// A driver may refuse a name for which it has a volume of another request, or two.
	refuses := slices.ContainsFunc(w.backend.Volumes(), func(v backend.Volume) bool { return v.Name == name })
	if i := w.intents.get(name); refuses && i != nil && i.Status.Reason == v1alpha1.ReasonCreateFailed {
		return true
	}
	// The claim is told at each try that the driver returns an unusable volume, which a person keeps.
	if slices.ContainsFunc(w.backend.Volumes(), func(v backend.Volume) bool {
		held := slices.ContainsFunc(twins(w.intents.all(), v.ID, ""), func(i *intent) bool { return i.Spec.Hold || i.Spec.Published != nil })
		kept := held || len(holders(w.pvs.all(), v.ID, "")) > 0
		return v.Name == name && kept && (v.Size < v.AskedSize || v.Source != v.AskedSource)
	}) {
		return true
	}
	if c.source == nil {
		return false
	}
	_, exists := w.backend.Volume(c.source.Handle)
	return !exists || !w.clonable(c.source)
}

func (w *world) checkAtRest() {
	stuck := func(format string, args ...any) { w.violate("nothing stays stuck", format, args...) }
	for _, c := range w.claims.all() {
		stuck("a claim keeps its finalizer: %s", c.name)
	}
	for _, p := range w.pvs.all() {
		if p.Terminating || p.Doomed() {
			stuck("a PV does not go, though %s: %s", p.Phase, p.Name)
		}
		own := slices.ContainsFunc(w.intents.all(), func(i *intent) bool { return i.Spec.Published != nil && i.Spec.Published.UID == p.UID })
		if p.Dynamic && !own {
			stuck("a PV gets no intent: %s", p.Name)
		}
		if p.Finalized && p.Policy == corev1.PersistentVolumeReclaimRetain {
			stuck("a retained PV keeps the finalizer: %s", p.Name)
		}
	}
	for _, i := range w.intents.all() {
		phase, reason := i.Status.Phase, i.Status.Reason
		if phase == v1alpha1.PhasePending || phase == v1alpha1.PhaseOrphaned && !reason.Held() {
			stuck("an intent is neither settled nor held, but %s: %s", reason, describe(i))
		}
		if order := i.Spec.Order; order != nil && order.Action != v1alpha1.ActionRetry {
			stuck("an order lies in wait: %s", describe(i))
		}
		if phase == v1alpha1.PhaseBound && len(holders(w.pvs.all(), i.Spec.VolumeHandle, "")) == 0 {
			stuck("an intent is Bound with no PV: %s", describe(i))
		}
	}
	for _, volume := range w.backend.Volumes() {
		if !w.accountedFor(volume) {
			w.excuse(w.factsOf(volume.ID).leakExcuse, "no silent leak", "nothing names %.8s", volume.ID)
		}
	}
}
