package model

import (
	"errors"
	"iter"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

// process is one life of a sidecar. All of it is lost in a crash.
type process struct {
	id     int
	policy lifecycle.Policy
	cached struct {
		intents cache[*intent]
		claims  cache[*claim]
		pvs     cache[*pv]
		classes cache[*class]
	}
	tasks []*task

	notes map[string]note
	// handovers has the step at which the claim loop set out on each recording.
	handovers map[string]int
	marked    map[types.UID]bool
	backoffs  map[string]lifecycle.Memory
	delayed   map[string]bool
	busy      map[string]bool
	called    map[types.UID]bool
}

// The kinds that have a cache.
const (
	intentKind = iota
	claimKind
	pvKind
	classKind
	kinds
)

func (w *world) start() {
	w.started++
	p := &process{
		id: w.started, notes: map[string]note{}, handovers: map[string]int{}, marked: map[types.UID]bool{},
		backoffs: map[string]lifecycle.Memory{}, delayed: map[string]bool{}, busy: map[string]bool{}, called: map[types.UID]bool{},
		policy: lifecycle.Policy{
			ClusterID: clusterID, GracePeriod: gracePeriod, ResolveTimeout: resolveTimeout, CallTimeout: callTimeout,
			OrphanPolicy: v1alpha1.OrphanPolicyDelete, Started: w.now,
		},
	}
	p.cached.intents.store, p.cached.claims.store, p.cached.pvs.store, p.cached.classes.store = &w.intents, &w.claims, &w.pvs, &w.classes
	p.catchUp()
	w.processes = append(w.processes, p)
	w.logf("process %d starts", p.id)
}

func (w *world) kill(p *process) {
	for _, t := range p.tasks {
		t.stop()
	}
	w.processes = slices.DeleteFunc(w.processes, func(other *process) bool { return other == p })
	w.logf("process %d dies", p.id)
}

func (p *process) catchUp() {
	for kind := kinds - 1; kind >= 0; kind-- {
		p.sync(kind, math.MaxInt32)
	}
}

// sync moves a cache on. The versions that it skips are never seen, as after a relist.
func (p *process) sync(kind, by int) {
	switch kind {
	case claimKind:
		p.cached.claims.advance(by)
	case pvKind:
		p.cached.pvs.advance(by)
	case classKind:
		p.cached.classes.advance(by)
	default:
		before := p.cached.intents.all()
		p.cached.intents.advance(by)
		after := p.cached.intents.all()
		for _, i := range slices.Concat(before, after) {
			if before.get(i.Name) != after.get(i.Name) && i.Spec.Claim != nil {
				if c := p.cached.claims.get(i.Spec.Claim.Name); c != nil && c.VolumeName == "" {
					p.marked[i.Spec.Claim.UID] = true
				}
			}
		}
	}
}

// job is one loop's work on one object.
type job struct{ loop, name string }

var loops = map[string]func(*task){
	"claim": (*task).claimLoop, "intent": (*task).intentLoop, "cleanup": (*task).cleanupLoop,
	"volume": (*task).volumeLoop, "adopt": (*task).adoptLater, "source": (*task).sourceLoop,
}

func (p *process) jobs() []job {
	var jobs, forgotten []job
	for _, c := range p.cached.claims.all() {
		if c.VolumeName == "" {
			jobs = append(jobs, job{"claim", c.name})
		} else if c.held || len(p.cached.intents.all().where(clonesOf(c))) > 0 {
			jobs = append(jobs, job{"source", c.name})
		}
	}
	for _, i := range p.cached.intents.all() {
		jobs = append(jobs, job{"intent", i.Name})
		if i.Status.Phase == v1alpha1.PhaseOrphaned || i.Spec.Discarded {
			jobs = append(jobs, job{"cleanup", i.Name})
		}
	}
	for _, v := range p.cached.pvs.all() {
		jobs = append(jobs, job{"volume", v.Name})
		if p.volumeView(v).NeedsIntent() {
			jobs = append(jobs, job{"adopt", v.Name})
		}
	}
	for name := range p.notes {
		if p.cached.intents.get(name) == nil {
			forgotten = append(forgotten, job{"intent", name})
		}
	}
	slices.SortFunc(forgotten, func(a, b job) int { return slices.Compare([]byte(a.name), []byte(b.name)) })
	return append(jobs, forgotten...)
}

// task is one pass of a loop. It pauses before each request and before each reply to a write.
type task struct {
	*world
	*process
	job
	pause func(struct{}) bool
	next  func() (struct{}, bool)
	stop  func()
	// checked is the step at which the pass last began to read past the caches.
	checked int
	// released is the step of a release that was fresh when the pass checked it.
	released int
}

// errEnded unwinds a pass that has met an error, or whose process has died.
var errEnded = errors.New("the pass has ended")

// run takes a job one step further, and reports whether its pass goes on.
func (w *world) run(p *process, j job) bool {
	at := slices.IndexFunc(p.tasks, func(t *task) bool { return t.job == j })
	if at < 0 {
		t := &task{world: w, process: p, job: j, checked: math.MaxInt, released: math.MaxInt}
		t.next, t.stop = iter.Pull(func(pause func(struct{}) bool) {
			defer func() {
				if cause := recover(); cause != nil && cause != any(errEnded) {
					panic(cause)
				}
			}()
			t.pause = pause
			loops[j.loop](t)
		})
		at, p.tasks = len(p.tasks), append(p.tasks, t)
	}
	writes := w.writes()
	_, more := p.tasks[at].next()
	if !more {
		p.tasks = slices.Delete(p.tasks, at, at+1)
	}
	if more || w.writes() != writes {
		w.step()
	}
	return more
}

func (t *task) wait() {
	if !t.pause(struct{}{}) {
		panic(errEnded)
	}
}

// read stands before each read past the cache.
func (t *task) read() {
	t.wait()
	if t.fault() {
		panic(errEnded)
	}
}

// try makes a write, which may be lost, or land and lose its reply.
func (t *task) try(write func() error) error {
	t.wait()
	if t.fault() {
		return errUnavailable
	}
	t.say("writes")
	err := write()
	t.wait()
	if t.fault() {
		t.say("loses the reply")
		return errUnavailable
	}
	return err
}

// must is try for a write whose loss ends the pass.
func (t *task) must(write func() error) error {
	err := t.try(write)
	if errors.Is(err, errUnavailable) {
		panic(errEnded)
	}
	return err
}

func (t *task) update(seen *intent, spec *v1alpha1.IntentSpec, status *v1alpha1.IntentStatus) (stored *intent, err error) {
	err = t.must(func() error {
		stored, err = t.updateIntent(seen, spec, status)
		return err
	})
	if err == nil && status != nil && status.Reason.Held() {
		t.tally["held: "+string(status.Reason)]++
	}
	return stored, err
}

func (t *task) refuse(seen *intent, step lifecycle.Step) (*intent, error) {
	stored, err := t.update(seen, nil, step.Status)
	if err != nil {
		return nil, err
	}
	return t.update(stored, step.Spec, nil)
}

func (t *task) drop(seen *intent) error {
	return t.must(func() error { return t.deleteIntent(seen) })
}

func (t *task) say(what string) {
	if t.tracing {
		t.logf("  %d/%s/%s %s", t.id, t.loop, t.name, what)
	}
}

func (t *task) decided(action, why string) {
	t.tally[t.loop+": "+action]++
	if t.tracing && action != "Rest" && action != "Leave" {
		t.say("decides " + action + " " + why)
	}
}

// view builds a view from the caches.
func (t *task) view(i *intent, memory lifecycle.Memory) lifecycle.View {
	handle := lifecycle.Handle(i, memory)
	return lifecycle.View{
		Now: t.now, Policy: t.policy, Intent: i, Memory: memory,
		Claim:   claimOf(t.cached.claims.all(), i),
		Class:   classOf(t.cached.classes.all(), i),
		Named:   pvFacts(t.cached.pvs.get(lifecycle.PVName(i))),
		Holders: holders(t.cached.pvs.all(), handle, ""),
		Twins:   twins(t.cached.intents.all(), handle, i.UID),
	}
}

func claimOf(claims list[*claim], i *intent) *lifecycle.Claim {
	if i.Spec.Claim == nil || claims.get(i.Spec.Claim.Name) == nil {
		return nil
	}
	return &claims.get(i.Spec.Claim.Name).Claim
}

func classOf(classes list[*class], i *intent) *lifecycle.Terms {
	if i.Spec.Class == nil || len(classes) == 0 {
		return nil
	}
	return &classes[0].Terms
}

func pvFacts(p *pv) *lifecycle.PV {
	if p == nil {
		return nil
	}
	return &p.PV
}

func holders(pvs list[*pv], handle, but string) (found []lifecycle.PV) {
	for _, p := range pvs {
		if p.handle == handle && p.Name != but {
			found = append(found, p.PV)
		}
	}
	return found
}

func twins(intents list[*intent], handle string, but types.UID) []*intent {
	return intents.where(func(i *intent) bool { return handle != "" && i.Spec.VolumeHandle == handle && i.UID != but })
}

func clonesOf(source *claim) func(*intent) bool {
	return func(i *intent) bool { return i.Spec.Source != nil && i.Spec.Source.UID == source.UID }
}
