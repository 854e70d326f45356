package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// move is something that happens to the sidecar. Its number picks the object and the variant.
type move struct {
	name   string
	weight int
	do     func(w *world, n int)
}

var moves = []move{
	{"nothing", 2, func(*world, int) {}},
	{"create a claim", 12, (*world).createClaim},
	{"delete a claim", 9, onClaim(func(c *claim) { c.terminating = true })},
	{"strip and delete a claim", 1, onClaim(func(c *claim) { c.terminating, c.held = true, false })},
	{"reschedule a claim", 2, onClaim(func(c *claim) {
		if c.VolumeName == "" {
			c.SelectedNode = map[string]string{"east": "west", "west": "east"}[c.SelectedNode]
		}
	})},
	{"write data", 3, (*world).writeData},
	{"attach or detach", 1, func(w *world, n int) {
		if p := pick(n, w.pvs.all()); p != nil {
			w.attach(p.handle, map[bool]string{true: "node"}[p.Phase == corev1.VolumeBound && !w.attached(p.handle)])
		}
	}},
	{"patch a PV's policy", 3, onPV(func(_ *world, p *pv) { p.Policy = policies[1-slices.Index(policies, p.Policy)] })},
	{"delete a PV", 3, onPV(func(_ *world, p *pv) { p.Terminating = true })},
	{"strip and delete a PV", 1, onPV(func(w *world, p *pv) {
		p.Terminating, p.Finalized, p.protected, w.stripped[p.UID] = true, false, false, true
	})},
	{"make a static PV", 2, func(w *world, n int) { w.makePV(n, false) }},
	{"duplicate a PV", 2, func(w *world, n int) { w.makePV(n, true) }},
	{"delete the class", 1, func(w *world, _ int) { w.classes.remove(className) }},
	{"recreate the class", 3, (*world).mendClass},
	{"delete or mend the secret", 1, func(w *world, _ int) { w.secretGone = !w.secretGone }},
	{"forget an intent", 2, func(w *world, n int) {
		if i := pick(n, w.intents.all()); i != nil {
			w.forgive(i)
			_ = w.deleteIntent(i)
		}
	}},
	{"restore an intent from a backup", 1, func(w *world, n int) {
		if i := pick(n/64, pick(n, w.intents.history)); i != nil {
			_ = w.createIntent(i.Name, i.Spec, map[string]string{"velero.io/restore-name": "backup"})
		}
	}},
	{"audit", 1, func(w *world, n int) {
		id := pick(n, w.backend.Volumes()).ID
		if id != "" && len(holders(w.pvs.all(), id, ""))+len(twins(w.intents.all(), id, "")) == 0 {
			_ = w.createIntent("untracked-"+id[4:8], v1alpha1.IntentSpec{Origin: v1alpha1.OriginAudit, VolumeHandle: id, ReclaimPolicy: policies[1]}, nil)
		}
	}},
	{"hold or release", 2, func(w *world, n int) {
		if i := pick(n, w.intents.all()); i != nil {
			spec := i.Spec
			spec.Hold = !spec.Hold
			_, _ = w.updateIntent(i, &spec, nil)
		}
	}},
	{"give an order", 4, (*world).order},
	{"wait", 8, func(w *world, n int) {
		wait := pick(n, []time.Duration{2 * time.Second, 2 * time.Second, 70 * time.Second, 70 * time.Second, 16 * time.Minute, 2 * time.Hour, 7 * time.Hour})
		w.now = w.now.Add(wait)
		w.logf("    %s", wait)
	}},
	{"restart the sidecar", 5, func(w *world, n int) {
		if p := pick(n, w.processes); p != nil {
			w.kill(p)
		}
		w.start()
	}},
	{"stop a sidecar", 1, func(w *world, n int) {
		if p := pick(n, w.processes); p != nil {
			w.kill(p)
		}
	}},
	{"start another sidecar", 2, func(w *world, _ int) {
		if len(w.processes) < 2 {
			w.overlapped = w.overlapped || len(w.processes) == 1
			w.start()
		}
	}},
}

var policies = []corev1.PersistentVolumeReclaimPolicy{corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain}

func pick[S ~[]T, T any](n int, from S) (picked T) {
	if len(from) > 0 {
		picked = from[n%len(from)]
	}
	return picked
}

func onClaim(edit func(*claim)) func(*world, int) {
	return func(w *world, n int) {
		if c := pick(n, w.claims.all()); c != nil {
			w.editClaim(c, edit)
		}
	}
}

func onPV(edit func(*world, *pv)) func(*world, int) {
	return func(w *world, n int) {
		if p := pick(n, w.pvs.all()); p != nil {
			w.editPV(p, func(p *pv) { edit(w, p) })
		}
	}
}

func (w *world) createClaim(n int) {
	c := claim{name: pick(n, []string{"a", "b"}), Claim: lifecycle.Claim{SelectedNode: "east"}}
	if w.claims.get(c.name) != nil {
		return
	}
	if source := pick(0, w.claims.all()); source != nil && n/2%2 == 1 {
		if p := w.pvs.get(source.VolumeName); p != nil {
			c.source = &v1alpha1.Source{Kind: v1alpha1.SourceKindClaim, Name: source.name, UID: source.UID, Handle: p.handle}
		}
	}
	w.editClaim(&c, func(c *claim) { c.UID = w.newUID() })
}

func (w *world) writeData(int) {
	for _, c := range w.claims.all() {
		if p := w.pvs.get(c.VolumeName); p != nil && !w.factsOf(p.handle).hasData {
			w.factsOf(p.handle).hasData, w.dataWritten[p.handle] = true, w.steps
		}
	}
}

func (w *world) attach(handle, node string) {
	_, _ = w.backend.Attach(handle, node) // The volume may be gone.
}

// makePV gives a volume another PV: a static one, or a copy of a provisioned one
// as a backup tool restores it. It is free, for a claim, or for one that is gone.
func (w *world) makePV(n int, dynamic bool) {
	p := pv{PV: lifecycle.PV{Name: pick(n, []string{"hand-1", "hand-2"}), Policy: pick(n/2, policies), Dynamic: dynamic}, handMade: true}
	volumes := w.backend.Volumes()
	if dynamic {
		old := pick(n/4, pick(n/16, w.pvs.history))
		if old == nil || !old.Dynamic {
			return
		}
		volumes = slices.DeleteFunc(volumes, func(v backend.Volume) bool { return v.ID != old.handle })
		p.Name, p.Finalized = pick(n/8, []string{p.Name, old.Name}), old.Finalized
	}
	if p.handle = pick(n/4, volumes).ID; p.handle == "" {
		return
	}
	if !dynamic && n/256%3 == 0 {
		p.Name = pick(n/4, volumes).Name
	}
	if c := pick(n/32, w.claims.all()); c != nil && c.VolumeName == "" && n/64%3 == 0 {
		p.claim = v1alpha1.ClaimReference{Name: c.name, UID: c.UID}
	} else if n/64%3 == 1 {
		p.claim = v1alpha1.ClaimReference{Name: "restored", UID: "gone"}
	}
	_, _ = w.createPV(p) // The name may be taken.
}

func (w *world) mendClass(n int) {
	c := class{Terms: lifecycle.Terms{ClassUID: w.newUID(), Reclaim: policies[0]}}
	switch n % 8 {
	case 4, 5:
		c.Reclaim = policies[1]
	case 6:
		c.Orphan = v1alpha1.OrphanPolicyHold
	case 7:
		c.broken = true
	}
	if w.backend.Config.Modes.SharedFolders {
		c.Sharing = pick(n/8, []v1alpha1.DataSharing{v1alpha1.DataSharingByClaimName, v1alpha1.DataSharingByClaimName, v1alpha1.DataSharingAlways})
	}
	w.classes.put(&c)
	w.logf("    class %+v", c)
}

// order writes an order on any intent, due or not. For an intent without a
// handle, the operator may look the name up on the backend.
func (w *world) order(n int) {
	i := pick(n, w.intents.all())
	if i == nil {
		return
	}
	spec := i.Spec
	spec.Order = &v1alpha1.Order{
		Action:    pick(n/8, []v1alpha1.Action{v1alpha1.ActionDelete, v1alpha1.ActionRestore, v1alpha1.ActionRetry}),
		IntentUID: i.UID, IssuedAt: metav1.NewMicroTime(w.now),
	}
	if spec.VolumeHandle == "" && spec.Order.Action != v1alpha1.ActionRetry && n/32%2 == 0 {
		named := slices.DeleteFunc(w.backend.Volumes(), func(v backend.Volume) bool { return v.Name != spec.VolumeName })
		spec.Order.VolumeHandle = pick(n/64, named).ID
		if len(named)+len(w.creations) > 1 {
			w.forgive(i)
		}
	}
	if spec.Order.Action == v1alpha1.ActionDelete {
		w.replayOrdered[spec.VolumeName] = true
	}
	_, _ = w.updateIntent(i, &spec, nil)
}
