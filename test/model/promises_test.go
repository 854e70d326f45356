package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// limit is a stated exception to the promises. Nothing else excuses a breach,
// and each use of one is counted.
type limit string

const (
	// lateCall is a call whose check held when it was made: another process, or
	// a person, acted between the check and the call.
	lateCall limit = "a late call"
	// justReleased is a second PV made in the two seconds after the first was Released.
	justReleased limit = "a PV made just after a release"
	// twoForOneName is a driver that makes two volumes for one name, and reports one.
	twoForOneName limit = "two volumes for one name"
	// unseenPV is a PV whose whole life passed before an intent took note of it,
	// because it never had our finalizer or was stripped of it by hand.
	unseenPV limit = "a PV life that passed unseen"
	// forgotten is an intent that an operator deleted, or gave another volume's handle.
	forgotten limit = "forgotten by an operator"
	// handedOver is a volume that a PV made by hand has taken over.
	handedOver limit = "taken over by a PV made by hand"
)

// facts are the truth about a volume, which no sidecar can see.
type facts struct {
	hadPV, hasData bool
	// ordered means that an operator has ordered it deleted.
	ordered bool
	// deletable is the last step after which it was right to delete it.
	deletable  int
	lossExcuse limit
	leakExcuse limit
}

func (w *world) factsOf(handle string) *facts {
	if w.facts[handle] == nil {
		w.facts[handle] = &facts{deletable: -1}
	}
	return w.facts[handle]
}

func (w *world) excuse(by limit, promise, format string, args ...any) {
	if by == "" {
		w.violate(promise, format, args...)
	}
	w.tally["limit: "+string(by)]++
}

// audit runs after each step.
func (w *world) audit() {
	for _, i := range w.intents.all() {
		if order := i.Spec.Order; order != nil && order.Action == v1alpha1.ActionDelete && order.IntentUID == i.UID {
			w.factsOf(i.Spec.VolumeHandle).ordered = true
		}
		if w.mayCall(i.Name) {
			w.callable[i.UID] = w.steps
		}
	}
	for _, volume := range w.backend.Volumes() {
		f := w.factsOf(volume.ID)
		if w.whyKeep(volume.ID) == "" {
			f.deletable = w.steps
		}
		if f.leakExcuse == "" && !w.accountedFor(volume) {
			w.violate("no silent leak", "nothing names %.8s of %s", volume.ID, volume.Name)
		}
	}
}

func (w *world) accountedFor(volume backend.Volume) bool {
	return len(holders(w.pvs.all(), volume.ID, "")) > 0 || slices.ContainsFunc(w.intents.all(), func(i *intent) bool {
		return i.Spec.VolumeHandle == volume.ID || i.Spec.VolumeHandle == "" && i.Spec.VolumeName == volume.Name
	})
}

// whyKeep returns why a volume must not be deleted now, or nothing.
func (w *world) whyKeep(handle string) string {
	f, pvs := w.factsOf(handle), holders(w.pvs.all(), handle, "")
	if slices.ContainsFunc(pvs, func(p lifecycle.PV) bool { return !p.Doomed() }) {
		return "a PV has it and is not Released with the policy Delete"
	}
	if len(pvs) == 0 && f.hadPV && !f.ordered {
		return "it has had a PV"
	}
	for _, i := range twins(w.intents.all(), handle, "") {
		spec, c := &i.Spec, claimOf(w.claims.all(), i)
		unusable := spec.Volume != nil && spec.Volume.Defect != ""
		switch {
		case spec.Discarded:
		case len(pvs) > 0:
			if i.Status.Phase == v1alpha1.PhaseRetained && spec.Published.UID != pvs[0].UID && !f.ordered {
				return "an intent retains it"
			}
		case spec.Hold:
			return "an operator holds it"
		case i.Name == spec.VolumeName && c != nil && c.UID == spec.Claim.UID && c.VolumeName == "" && !unusable:
			return "its claim waits"
		case f.ordered || spec.Origin == v1alpha1.OriginAudit:
		case spec.OrphanPolicy == v1alpha1.OrphanPolicyHold,
			spec.OrphanPolicy == "" && spec.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain && !unusable:
			return "its class keeps orphans"
		}
	}
	return ""
}

func (t *task) checkDeletion(change backend.Change) {
	id := change.Volume.ID
	f := t.factsOf(id)
	if why := t.whyKeep(id); why != "" {
		by := f.lossExcuse
		if len(holders(t.pvs.all(), id, "")) > 0 {
			by = ""
		}
		if f.deletable >= t.checked {
			by = lateCall
		} else if f.deletable >= t.released {
			by = justReleased
		}
		t.excuse(by, "no loss", "%s loop deleted a volume although %s: %.8s", t.loop, why, id)
	}
	// Deleting a Released PV's volume is the user's own wish, whatever shares its data.
	if t.loop != "cleanup" || f.ordered {
		return
	}
	for _, wiped := range change.Wiped {
		if other := t.factsOf(wiped); other.hasData {
			by := other.leakExcuse
			if t.dataWritten[wiped] >= t.checked {
				by = lateCall
			}
			t.excuse(by, "no loss", "deleting an orphan wiped shared data: %.8s and %.8s", id, wiped)
		}
	}
}

func (w *world) mayCall(name string) bool {
	i := w.intents.get(name)
	return i != nil && i.Spec.VolumeHandle == "" && w.pvs.get(name) == nil
}

// checkCall judges a CreateVolume as it reaches the driver.
func (t *task) checkCall(i *intent, checked int) limit {
	live := t.intents.get(i.Spec.VolumeName)
	if live != nil && live.UID == i.UID && t.mayCall(live.Name) {
		t.called[i.UID] = true
		if slices.ContainsFunc(t.processes, func(p *process) bool { return p != t.process && p.called[i.UID] }) {
			return lateCall // The other process may be about to store its answer.
		}
		return ""
	}
	var by limit
	if at, ok := t.callable[i.UID]; ok && at >= checked || t.pvMade(i.Name) >= checked {
		by = lateCall
	}
	t.excuse(by, "no call without a record, or for a name with a PV or a handle", "%s", i.Name)
	return by
}

// pvMade is the step at which the PV of a name was first seen, or -1.
func (w *world) pvMade(name string) int {
	if p := w.pvs.get(name); p != nil {
		return w.born[p.UID]
	}
	return -1
}

func (w *world) checkCreation(c *creation, change backend.Change) {
	id, by := change.Volume.ID, c.excuse
	f := w.factsOf(id)
	if by == "" && !w.mayCall(c.name) {
		by = lateCall // The backend has taken its time.
	}
	if change.Kind == backend.VolumeDestroyed {
		if by == "" {
			by = f.lossExcuse
		}
		// A replay cannot know the handle, so it cannot look for a PV of another name.
		if by == "" && slices.ContainsFunc(w.pvs.all(), func(p *pv) bool { return p.handle == id && p.handMade }) {
			by = handedOver
		}
		if f.hasData && !f.ordered && !w.replayOrdered[c.name] {
			w.excuse(by, "no loss", "a replay destroyed data: %.8s", id)
		}
		return
	}
	f.leakExcuse = by
	if modes := w.backend.Config.Modes; modes.NoLock || modes.ForgetNamesAfter > 0 || modes.ForgetOnConflict || modes.DestructiveReplay {
		same := slices.DeleteFunc(w.backend.Volumes(), func(v backend.Volume) bool {
			return v.Name != c.name || v.Zone != change.Volume.Zone || v.Parameters["class"] != change.Volume.Parameters["class"]
		})
		for _, v := range same {
			if len(same) > 1 {
				w.factsOf(v.ID).leakExcuse = twoForOneName
			}
		}
	}
}

// checkProvided judges a PV as the sidecar creates it.
func (t *task) checkProvided(p *pv) {
	if _, exists := t.backend.Volume(p.handle); exists {
		return
	}
	var by limit
	if f := t.factsOf(p.handle); f.ordered || f.hadPV || t.overlapped {
		by = lateCall
	}
	t.excuse(by, "no PV without a volume", "%s", p.Name)
}

func (w *world) notePVGone(p *pv) {
	f := w.factsOf(p.handle)
	noted := slices.ContainsFunc(twins(w.intents.all(), p.handle, ""), func(i *intent) bool { return i.Spec.Published != nil })
	if !noted && !w.noticed[p.UID] && (p.handMade || w.stripped[p.UID]) {
		f.lossExcuse = unseenPV
	}
	if p.handMade {
		f.leakExcuse = handedOver
	}
}

// forgive excuses the loss of track of whatever an intent stands for.
func (w *world) forgive(i *intent) {
	for _, volume := range w.backend.Volumes() {
		if volume.ID == i.Spec.VolumeHandle || i.Spec.VolumeHandle == "" && volume.Name == i.Spec.VolumeName {
			f := w.factsOf(volume.ID)
			f.leakExcuse = forgotten
			if f.hadPV {
				f.lossExcuse = forgotten
			}
		}
	}
	for _, c := range w.creations {
		if c.name == i.Spec.VolumeName {
			c.excuse = forgotten
		}
	}
}

// checkRelease judges the decision to let a source go.
func (t *task) checkRelease(source *claim) {
	for _, i := range t.intents.all().where(clonesOf(source)) {
		running := t.now.Sub(t.lastRunning[i.Name]) < gracePeriod && !t.overlapped
		if i.Spec.VolumeHandle == "" && i.Name == i.Spec.VolumeName && i.Status.Reason == v1alpha1.ReasonCreating && (running || !source.terminating) {
			t.violate("a source is held while its clone may run", "%s", i.Name)
		}
	}
}
