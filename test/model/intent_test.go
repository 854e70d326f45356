package model

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

type note struct {
	latest      *intent
	memory      lifecycle.Memory
	secret      bool
	holdsSource bool
	// recorded is the step at which this process set out to record the intent.
	recorded int
}

// recordingLabel stands in for the annotation that has a ledger.Recording.
const recordingLabel = "recording"

// pass mirrors package controller/intent.
type pass struct {
	*task
	note
	v    lifecycle.View
	seen *pv
	// unlisted is the claim as just read, if the cache has none of its name.
	unlisted *lifecycle.Claim
	gone     bool
}

func (t *task) intentLoop() {
	n, cached := t.notes[t.name], t.cached.intents.get(t.name)
	if n.latest != nil && (cached == nil || cached.UID != n.latest.UID) {
		t.recordStray(n.memory.Made)
		delete(t.notes, t.name)
		n = note{}
	}
	if cached == nil {
		return
	}
	key := cached.Labels[recordingLabel]
	if step, ours := t.handovers[key]; ours {
		delete(t.handovers, key)
		n.secret, n.recorded = true, step
		n.memory = lifecycle.Memory{Certain: true, SawClaim: true, Prepared: cached.Spec.Source == nil}
	}
	p := &pass{task: t, note: n}
	p.refresh(cached)
	defer p.save(cached)
	p.observe()
	for range maxSteps {
		step := lifecycle.Next(p.v)
		t.decided(string(step.Action), step.Why)
		err := p.act(step)
		if errors.Is(err, errOutdated) {
			step, err = lifecycle.Step{Action: lifecycle.Confirm}, nil
			p.confirm()
		}
		if err != nil || p.gone || step.Action == lifecycle.Rest {
			return
		}
		if step.Action != lifecycle.Confirm {
			p.observe()
		}
	}
	t.unsettled++
}

func (p *pass) refresh(i *intent) {
	if p.latest == nil || i != nil && i.UID == p.latest.UID && i.ResourceVersion >= p.latest.ResourceVersion {
		p.latest = i
	}
}

func (p *pass) save(cached *intent) {
	if p.latest.Spec.Published != nil && p.latest == cached && p.memory.Made == nil {
		delete(p.notes, p.name)
		return
	}
	p.memory.Prepared = false
	p.notes[p.name] = p.note
}

func (p *pass) observe() {
	p.refresh(p.cached.intents.get(p.name))
	p.v = p.view(p.latest, p.memory)
	if p.v.Claim == nil {
		p.v.Claim = p.unlisted
	}
	if p.seen != nil {
		p.overlay(p.seen.Name, p.seen)
	}
	p.complete()
}

func (p *pass) confirm() {
	p.read()
	p.checked = p.steps
	live := p.intents.get(p.name)
	if live == nil || live.UID != p.latest.UID {
		p.gone = true
		p.recordStray(p.memory.Made)
		p.memory.Made = nil
		return
	}
	p.latest, p.v = live, p.view(live, p.memory)
	p.read()
	if p.unlisted = nil; p.v.Claim == nil {
		p.unlisted = claimOf(p.claims.all(), live)
	}
	p.v.Claim = claimOf(p.claims.all(), live)
	handle := lifecycle.Handle(live, p.memory)
	ordered := live.Spec.Order != nil && live.Spec.Order.Action != v1alpha1.ActionRetry && handle != ""
	if ordered || live.Spec.Origin == v1alpha1.OriginAudit && live.Spec.Published == nil {
		p.read()
		p.v.Twins = twins(p.intents.all(), handle, live.UID)
		p.read()
		p.v.Holders = holders(p.pvs.all(), handle, "")
	}
	named := lifecycle.PVName(live)
	for _, holder := range slices.Clone(p.v.Holders) {
		if holder.Name != named {
			p.read()
			p.overlay(holder.Name, p.pvs.get(holder.Name))
		}
	}
	p.read()
	p.seen = p.pvs.get(named)
	p.overlay(named, p.seen)
	p.v.Confirmed = true
	p.complete()
}

func (p *pass) overlay(name string, v *pv) {
	if name == lifecycle.PVName(p.latest) {
		p.v.Named = pvFacts(v)
	}
	p.v.Holders = slices.DeleteFunc(p.v.Holders, func(holder lifecycle.PV) bool { return holder.Name == name })
	if v != nil && v.handle == lifecycle.Handle(p.latest, p.memory) {
		p.v.Holders = append(p.v.Holders, v.PV)
	}
}

func (p *pass) complete() {
	spec := &p.latest.Spec
	p.memory.SawClaim = p.memory.SawClaim || p.v.SeesClaim()
	p.v.Memory = p.memory
	if spec.Claim != nil && spec.Published == nil {
		p.v.Copies = len(p.cached.intents.all().where(func(i *intent) bool {
			return i.Spec.Origin == v1alpha1.OriginSuperseded && i.Spec.Claim.UID == spec.Claim.UID && i.Name != asideName(spec)
		}))
	}
}

func (p *pass) act(step lifecycle.Step) error {
	switch step.Action {
	case lifecycle.Rest, lifecycle.Report:
		return p.report(step.Status)
	case lifecycle.Confirm:
		p.confirm()
	case lifecycle.Write:
		return p.write(step.Spec)
	case lifecycle.Prepare:
		p.prepare()
	case lifecycle.Call:
		checked := p.lastCheck()
		if step.IfUnchanged {
			if !p.unchanged(p.latest) {
				return errOutdated
			}
			checked = p.recorded
		}
		p.call(checked)
	case lifecycle.CreatePV:
		p.provide(step.Spec)
	case lifecycle.Publish:
		return p.publish()
	case lifecycle.Restore:
		return p.must(func() (err error) {
			restored := lifecycle.PV{Name: p.name, Policy: corev1.PersistentVolumeReclaimRetain, Dynamic: true, Finalized: true}
			p.seen, err = p.createPV(pv{PV: restored, handle: p.latest.Spec.VolumeHandle})
			return err
		})
	case lifecycle.Refuse:
		stored, err := p.refuse(p.latest, step)
		p.refresh(stored)
		return err
	case lifecycle.SetAside:
		p.recordAside(step.Spec, p.v.Imported())
		return p.close()
	case lifecycle.RecordStray:
		p.recordStray(p.memory.Made)
		p.memory.Made = nil
	case lifecycle.Close:
		return p.close()
	default:
		p.violate("an action that its loop lacks", "%s", step.Action)
	}
	return nil
}

func (p *pass) report(status *v1alpha1.IntentStatus) error {
	if status == nil {
		return nil
	}
	stored, err := p.update(p.latest, nil, status)
	if err == nil {
		p.latest, p.memory.Setback = stored, nil
		if p.v.Named != nil {
			p.noticed[p.v.Named.UID] = true
		}
	}
	return err
}

func (p *pass) write(spec *v1alpha1.IntentSpec) error {
	stored, err := p.update(p.latest, spec, nil)
	if err != nil {
		return err
	}
	p.latest = stored
	if made := p.memory.Made; made != nil && made.VolumeHandle == stored.Spec.VolumeHandle {
		p.memory.Made = nil
	}
	return nil
}

func (p *pass) close() error {
	err := p.drop(p.latest)
	if err == nil {
		p.gone, p.memory, p.secret = true, lifecycle.Memory{}, false
	}
	return err
}

func (t *task) recordStray(made *v1alpha1.IntentSpec) {
	if made != nil {
		t.recordAside(lifecycle.Aside(made), false)
	}
}

func (t *task) recordAside(aside *v1alpha1.IntentSpec, imported bool) {
	spec := *aside
	if !imported {
		spec.RecordedAt = metav1.MicroTime{}
	}
	_ = t.must(func() error { return t.createIntent(asideName(&spec), spec, nil) }) // A copy that is there already will do.
}

func asideName(spec *v1alpha1.IntentSpec) string {
	distinction := fmt.Sprint(spec.Request, spec.SelectedNode, spec.VolumeHandle)
	if spec.Published != nil {
		distinction += string(spec.Published.UID)
	}
	return fmt.Sprintf("%s-%08x", spec.VolumeName, crc32.ChecksumIEEE([]byte(distinction)))
}

func (p *pass) prepare() {
	spec := &p.latest.Spec
	p.wait()
	if p.secret = p.secret || !p.secretGone; !p.secret {
		p.fail(v1alpha1.OperationReadSecret, driver.Refused, nil)
		return
	}
	if spec.Source != nil && !p.holdsSource {
		err := p.try(func() error {
			c := p.claims.get(spec.Source.Name)
			if c == nil || c.UID != spec.Source.UID {
				return errOutdated
			}
			p.editClaim(c, func(c *claim) { c.held = true })
			return nil
		})
		if err != nil && (!errors.Is(err, errOutdated) || !spec.InDoubt) {
			p.fail(v1alpha1.OperationProtectSource, driver.Refused, nil)
			return
		}
		p.holdsSource = err == nil
	}
	p.memory.Prepared = true
}

// lastCheck is the step from which the pass can claim to know that it may call.
func (p *pass) lastCheck() int {
	switch {
	case p.v.Confirmed:
		return p.checked
	case p.v.Now.Sub(p.latest.Spec.RecordedAt.Time) <= callTimeout:
		return p.recorded
	default:
		return math.MaxInt
	}
}

func (p *pass) call(checked int) {
	made := p.latest.Spec
	p.notes[p.name] = p.note
	volume, err := p.createVolume(p.latest, checked)
	answer := driver.Sort(err)
	p.seen = nil
	p.observe()
	switch {
	case err != nil:
		p.fail(v1alpha1.OperationCreateVolume, answer, err)
		return
	case volume.ID == "":
		p.fail(v1alpha1.OperationCreateVolume, driver.Failed, nil)
		return
	case volume.Size < made.Request.RequiredBytes:
		made.Volume = &v1alpha1.Volume{Defect: v1alpha1.DefectTooSmall}
	case made.Source != nil && volume.Source.VolumeID == "":
		made.Volume = &v1alpha1.Volume{Defect: v1alpha1.DefectSourceIgnored}
	}
	made.VolumeHandle = volume.ID
	p.memory = p.v.AfterSuccess(&made)
	if cached := p.cached.intents.get(p.name); cached == nil || cached.UID != p.latest.UID {
		p.confirm()
	}
}

func (p *pass) fail(operation v1alpha1.Operation, answer driver.Answer, err error) {
	setback := lifecycle.Setback{Answer: answer, Failure: p.failure(operation)}
	if p.v.SeesClaim() && (operation == v1alpha1.OperationCreateVolume || operation == v1alpha1.OperationReadSecret) {
		setback.Change = p.change(status.Code(err))
	}
	p.v.Now, p.v.Memory = p.now, p.memory
	p.memory = p.v.AfterSetback(setback, backoff)
}

func (w *world) failure(operation v1alpha1.Operation) v1alpha1.Failure {
	return v1alpha1.Failure{Operation: operation, Time: metav1.NewTime(w.now.Truncate(time.Second))}
}

func (p *pass) change(code codes.Code) lifecycle.Change {
	spec := &p.latest.Spec
	switch c, class := p.cached.claims.get(spec.Claim.Name), p.cached.classes.get(className); {
	case code == codes.ResourceExhausted:
		return lifecycle.Unschedulable
	case c == nil || c.UID != spec.Claim.UID || c.VolumeName != "":
		return lifecycle.Unchanged
	case c.SelectedNode != spec.SelectedNode || class != nil && class.ClassUID != spec.Class.UID:
		return lifecycle.Replaced
	default:
		return lifecycle.Unchanged
	}
}

func (p *pass) provide(spec *v1alpha1.IntentSpec) {
	var created *pv
	err := p.try(func() (err error) {
		facts := lifecycle.PV{Name: spec.VolumeName, Policy: spec.ReclaimPolicy, Dynamic: true, Finalized: true}
		created, err = p.createPV(pv{PV: facts, handle: spec.VolumeHandle, claim: *spec.Claim})
		if err == nil {
			p.checkProvided(created)
		}
		return err
	})
	if errors.Is(err, errExists) {
		p.wait()
		created = p.pvs.get(spec.VolumeName)
	}
	if created == nil || errors.Is(err, errUnavailable) {
		p.fail(v1alpha1.OperationCreatePersistentVolume, driver.Failed, nil)
		return
	}
	p.seen = created
}

func (p *pass) publish() error {
	spec, named := p.latest.Spec, *p.v.Named
	if spec.VolumeHandle == "" {
		p.read()
		v := p.pvs.get(named.Name)
		if v == nil || v.UID != named.UID {
			if v = p.seen; v == nil {
				v = p.cached.pvs.get(named.Name)
			}
		}
		if v == nil || v.UID != named.UID {
			spec.HeldAs = v1alpha1.ReasonPersistentVolumeLost
			return p.write(&spec)
		}
		if v.claim.UID != spec.Claim.UID {
			return p.act(lifecycle.Step{Action: lifecycle.SetAside, Spec: lifecycle.Aside(&spec)})
		}
		spec.VolumeHandle, named = v.handle, v.PV
	}
	return p.write(new(lifecycle.Published(spec, named)))
}
