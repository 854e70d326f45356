package model

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func volumeName(claim types.UID) string { return "pvc-" + string(claim) }

// claimLoop mirrors package controller/claim, without its backoff.
func (t *task) claimLoop() {
	c, class := t.cached.claims.get(t.name), t.cached.classes.get(className)
	if c == nil || c.VolumeName != "" || class == nil {
		return
	}
	name, began := volumeName(c.UID), t.steps
	reserved := t.cached.pvs.all().where(func(p *pv) bool {
		return p.Name == name || p.Dynamic && p.claim.UID == c.UID && p.Phase != corev1.VolumeBound
	})
	if t.cached.intents.get(name) != nil || len(reserved) > 0 {
		return
	}
	if t.marked[c.UID] {
		if t.read(); t.intents.get(name) != nil {
			return
		}
		if t.read(); t.pvs.get(name) != nil {
			return
		}
		if t.read(); t.claims.get(c.name) != c {
			return
		}
	}
	if t.read(); t.secretGone || c.source != nil && !t.clonable(c.source) {
		return
	}
	spec := v1alpha1.IntentSpec{
		Origin: v1alpha1.OriginProvisioned, RecordedAt: metav1.NewMicroTime(t.now), VolumeName: name, Size: size,
		Claim: &v1alpha1.ClaimReference{Name: c.name, UID: c.UID}, SelectedNode: c.SelectedNode, Source: c.source,
		Class:         &v1alpha1.ClassReference{Name: className, UID: class.ClassUID},
		ReclaimPolicy: class.Reclaim, OrphanPolicy: class.Orphan, DataSharing: class.Sharing,
		Request: &v1alpha1.Request{RequiredBytes: size.Value(), Parameters: map[string]string{"class": string(class.ClassUID)}},
	}
	if class.Sharing != "" {
		spec.Request.Parameters["subDir"] = map[bool]string{true: c.name, false: "fixed"}[class.Sharing == v1alpha1.DataSharingByClaimName]
	}
	if class.broken {
		spec.Request.MutableParameters = map[string]string{"unknown": ""}
	}
	recording := string(t.newUID())
	t.marked[c.UID], t.handovers[recording] = true, began
	_ = t.must(func() error { return t.createIntent(name, spec, map[string]string{recordingLabel: recording}) }) // Another process may have been first.
}

func (w *world) clonable(source *v1alpha1.Source) bool {
	c := w.claims.get(source.Name)
	return c != nil && c.UID == source.UID && !c.terminating
}

// cleanupLoop mirrors package controller/cleanup.
func (t *task) cleanupLoop() {
	i := t.cached.intents.get(t.name)
	if i == nil || !i.Spec.Discarded {
		delete(t.backoffs, t.name)
	}
	if i == nil {
		return
	}
	v := t.view(i, t.backoffs[t.name])
	for range maxSteps {
		step := lifecycle.Discard(v)
		t.decided(string(step.Action), step.Why)
		switch step.Action {
		case lifecycle.Rest:
			return
		case lifecycle.Confirm:
			v = t.confirmOrphan(v)
		case lifecycle.Write:
			v.Intent, _ = t.update(v.Intent, step.Spec, nil)
		case lifecycle.Refuse:
			_, _ = t.refuse(v.Intent, step)
			return
		case lifecycle.Close:
			_ = t.drop(v.Intent)
			return
		case lifecycle.DeleteVolume:
			if !t.unchanged(v.Intent) {
				return
			}
			if t.deleteVolume(v.Intent.Spec.VolumeHandle) {
				_ = t.drop(v.Intent)
				return
			}
			v.Now, v.Confirmed = t.now, false
			v.Memory = v.AfterSetback(lifecycle.Setback{Answer: driver.Failed, Failure: t.failure(v1alpha1.OperationDeleteVolume)}, backoff)
			status := lifecycle.AfterFailedDeletion(v)
			v.Memory.Setback = nil
			t.backoffs[t.name] = v.Memory
			v.Intent, _ = t.update(v.Intent, nil, &status)
		default:
			t.violate("an action that its loop lacks", "%s", step.Action)
		}
		if v.Intent == nil {
			return
		}
	}
	t.unsettled++
}

func (t *task) confirmOrphan(v lifecycle.View) lifecycle.View {
	spec := v.Intent.Spec
	t.read()
	t.checked = t.steps
	live := t.intents.get(t.name)
	if live == nil || live.UID != v.Intent.UID {
		return lifecycle.View{}
	}
	v.Intent, v.Twins = live, twins(t.intents.all(), spec.VolumeHandle, live.UID)
	t.read()
	v.Claim = claimOf(t.claims.all(), live)
	t.read()
	v.Class = classOf(t.classes.all(), live)
	t.read()
	v.Named, v.Holders = pvFacts(t.pvs.get(lifecycle.PVName(live))), holders(t.pvs.all(), spec.VolumeHandle, "")
	if spec.Claim != nil {
		v.Namesake = slices.ContainsFunc(t.pvs.all(), func(p *pv) bool { return p.claim.Name == spec.Claim.Name || !p.Dynamic })
		byName := spec.DataSharing == v1alpha1.DataSharingByClaimName || v.Class != nil && v.Class.Sharing == v1alpha1.DataSharingByClaimName
		if byName && !v.Namesake {
			t.read()
			v.Namesake = slices.ContainsFunc(t.intents.all(), func(i *intent) bool {
				return i.UID != live.UID && i.Spec.Claim != nil && i.Spec.Claim.Name == spec.Claim.Name && v.MayHoldData(i)
			})
		}
	}
	v.Now, v.Confirmed = t.now, true
	return v
}

func (p *process) volumeView(v *pv) lifecycle.VolumeView {
	return lifecycle.VolumeView{
		PV: v.PV, Reachable: true, Named: p.cached.intents.get(v.Name),
		Intents: twins(p.cached.intents.all(), v.handle, ""), Others: holders(p.cached.pvs.all(), v.handle, v.Name),
	}
}

// volumeLoop mirrors package controller/volume.
func (t *task) volumeLoop() {
	p := t.cached.pvs.get(t.name)
	if p == nil {
		delete(t.delayed, t.name)
		return
	}
	v := t.volumeView(p)
	for range maxSteps {
		v.Attached = t.attached(p.handle)
		if !t.actOnVolume(p, v, lifecycle.NextForVolume(v)) {
			return
		}
		if p, v = t.confirmVolume(); p == nil {
			return
		}
	}
	t.unsettled++
}

// actOnVolume reports whether the step calls for another decision.
func (t *task) actOnVolume(p *pv, v lifecycle.VolumeView, step lifecycle.VolumeStep) bool {
	t.decided(string(step.Action), step.Keeper)
	switch step.Action {
	case lifecycle.LeaveVolume:
		return false
	case lifecycle.ConfirmVolume:
	case lifecycle.Follow:
		_, _ = t.update(step.Intents[0], step.Spec, nil) // A conflict leads to another look too.
	case lifecycle.Adopt:
		t.adopt(p, v)
	case lifecycle.AddFinalizer, lifecycle.DropFinalizer:
		return t.must(func() error {
			if t.pvs.get(p.Name) != p {
				return errOutdated
			}
			t.editPV(p, func(p *pv) { p.Finalized = step.Action == lifecycle.AddFinalizer })
			return nil
		}) != nil
	case lifecycle.AwaitDetach:
		t.delayed[t.name] = true
		return false
	case lifecycle.Reclaim, lifecycle.Unlink:
		return errors.Is(t.reclaim(p, step), errOutdated)
	default:
		t.violate("an action that its loop lacks", "%s", step.Action)
	}
	return true
}

func (t *task) reclaim(p *pv, step lifecycle.VolumeStep) error {
	was := t.delayed[t.name]
	t.delayed[t.name] = true // Unless all of this succeeds.
	if step.Action == lifecycle.Reclaim && !t.deleteVolume(p.handle) {
		return errUnavailable
	}
	for _, i := range step.Intents {
		if err := t.drop(i); err != nil {
			return err
		}
	}
	edit := func(edit func(*pv)) {
		_ = t.must(func() error {
			if live := t.pvs.get(p.Name); live != nil && live.UID == p.UID {
				t.editPV(live, edit)
			}
			return nil
		})
	}
	if !p.Terminating {
		edit(func(p *pv) { p.Terminating = true })
	}
	if p.Finalized {
		edit(func(p *pv) { p.Finalized = false })
	}
	t.delayed[t.name] = was
	return nil
}

func (t *task) confirmVolume() (*pv, lifecycle.VolumeView) {
	cached := t.cached.pvs.get(t.name)
	if cached == nil {
		return nil, lifecycle.VolumeView{}
	}
	t.read()
	t.checked = t.steps
	intents := twins(t.intents.all(), cached.handle, "")
	named := list[*intent](intents).get(t.name)
	if named == nil {
		t.read()
		if named = t.intents.get(t.name); named != nil && named.Spec.VolumeHandle == cached.handle {
			intents = append(intents, named)
		}
	}
	var others []lifecycle.PV
	census := cached.Doomed() && (t.delayed[t.name] || t.now.Sub(cached.phaseAt) >= freshRelease)
	if census {
		t.read()
		others = holders(t.pvs.all(), cached.handle, t.name)
	}
	t.read()
	live := t.pvs.get(t.name)
	if live == nil || live.UID != cached.UID || live.Doomed() && !cached.Doomed() {
		return nil, lifecycle.VolumeView{}
	}
	v := t.volumeView(live)
	v.Confirmed, v.Named, v.Intents = true, named, intents
	if census {
		v.Others = others
	} else if cached.phaseStep == live.phaseStep {
		t.released = live.phaseStep
	}
	return live, v
}

func (t *task) adoptLater() {
	if p, v := t.confirmVolume(); p != nil && v.NeedsIntent() {
		t.adopt(p, v)
	}
}

func (t *task) adopt(p *pv, v lifecycle.VolumeView) {
	spec := v1alpha1.IntentSpec{
		Origin: v1alpha1.OriginAdopted, VolumeName: p.Name, Size: p.Size, ReclaimPolicy: p.Policy, VolumeHandle: p.handle,
		Published: &v1alpha1.Publication{Name: p.Name, UID: p.UID, Shared: len(v.Others) > 0},
	}
	if p.claim.UID != "" {
		spec.Claim = &p.claim
	}
	name := p.Name
	if v.Named != nil {
		name += "-" + string(p.UID)
	}
	_ = t.must(func() error { return t.createIntent(name, spec, nil) }) // Another process may have been first.
}

// sourceLoop mirrors package controller/source.
func (t *task) sourceLoop() {
	if c := t.cached.claims.get(t.name); c == nil || c.held == t.wantsHeld(c, t.cached.intents.all()) {
		return
	}
	t.read()
	c := t.claims.get(t.name)
	if c == nil {
		return
	}
	t.read()
	held := t.wantsHeld(c, t.intents.all())
	if held == c.held {
		return
	}
	if !held {
		t.decided("Release", "")
		t.checkRelease(c)
	}
	_ = t.must(func() error {
		if t.claims.get(t.name) == c {
			t.editClaim(c, func(c *claim) { c.held = held })
		}
		return nil
	})
}

func (t *task) wantsHeld(c *claim, intents list[*intent]) bool {
	return slices.ContainsFunc(intents.where(clonesOf(c)), func(i *intent) bool {
		n := t.notes[i.Name]
		if n.latest == nil || n.latest.UID != i.UID {
			n = note{}
		}
		idle := n.memory.Idle(t.now, gracePeriod) && !t.busy[i.Spec.VolumeName]
		return lifecycle.PinsSource(i, c.terminating, idle) && (c.held || i.Spec.InDoubt || n.holdsSource)
	})
}
