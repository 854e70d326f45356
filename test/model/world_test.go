package model

import (
	"fmt"
	"math/rand/v2"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

const (
	clusterID      = "here"
	className      = "standard"
	gracePeriod    = time.Minute
	resolveTimeout = 6 * time.Hour
	callTimeout    = 10 * time.Second
	freshRelease   = 2 * time.Second
	maxSteps       = 24
)

var (
	size    = resource.MustParse("1Gi")
	backoff = lifecycle.Backoff{Start: time.Second, Max: 5 * time.Minute}
)

// world is a cluster, its sidecars and the storage behind them.
type world struct {
	now        time.Time
	serial     int
	intents    store[*intent]
	claims     store[*claim]
	pvs        store[*pv]
	classes    store[*class]
	secretGone bool

	backend   *backend.Backend
	creations []*creation
	processes []*process
	started   int

	random *rand.Rand
	// faultRate is the percentage of requests, and of replies, that are lost.
	faultRate int

	// The rest is for judging.
	steps, unsettled  int
	overlapped        bool
	facts             map[string]*facts
	callable, born    map[types.UID]int
	stripped, noticed map[types.UID]bool
	dataWritten       map[string]int
	replayOrdered     map[string]bool
	lastRunning       map[string]time.Time
	tally             map[string]int
	tracing           bool
	trace             []string
}

// scene is a move, and then a stretch of time in which the machines work.
type scene struct {
	Move, Variant int
	Ticks         int
	Seed          uint64
	FaultRate     int
	// Frozen has a bit for each kind whose caches stand still.
	Frozen int
}

// violation ends a run.
type violation struct{ promise, detail string }

func (w *world) violate(promise, format string, args ...any) {
	panic(&violation{promise, fmt.Sprintf(format, args...)})
}

func (w *world) logf(format string, args ...any) {
	if w.tracing {
		w.trace = append(w.trace, fmt.Sprintf(format, args...))
	}
}

func (w *world) fault() bool { return w.faultRate > 0 && w.random.IntN(100) < w.faultRate }

// step counts a request, a reply, a move or a write by the binder, and checks the promises.
func (w *world) step() {
	for _, p := range w.pvs.all() {
		if _, known := w.born[p.UID]; !known {
			w.born[p.UID] = w.steps
		}
	}
	w.audit()
	w.steps++
	w.now = w.now.Add(time.Millisecond)
}

// play runs scenes to the end. The same scenes always give the same history.
func play(modes backend.Modes, scenes []scene, tracing bool) (w *world, broken *violation) {
	w = &world{
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.New(rand.NewPCG(0, 0)), tracing: tracing,
		backend: backend.New(backend.Config{Modes: modes, Secret: secret, MutableKeys: []string{"known"}}),
		facts:   map[string]*facts{}, callable: map[types.UID]int{}, born: map[types.UID]int{}, stripped: map[types.UID]bool{},
		noticed: map[types.UID]bool{}, dataWritten: map[string]int{}, replayOrdered: map[string]bool{}, lastRunning: map[string]time.Time{}, tally: map[string]int{},
	}
	defer func() {
		cause := recover()
		for len(w.processes) > 0 {
			w.tracing = false
			w.kill(w.processes[0])
		}
		if broken, _ = cause.(*violation); broken == nil && cause != nil {
			panic(cause)
		}
	}()
	w.mendClass(0)
	w.start()
	for _, s := range scenes {
		w.random, w.faultRate = rand.New(rand.NewPCG(s.Seed, 0)), s.FaultRate
		w.logf("%s (frozen caches: %04b)", moves[s.Move].name, s.Frozen)
		moves[s.Move].do(w, s.Variant)
		w.step()
		for range s.Ticks {
			w.tick(s.Frozen)
		}
	}
	w.settle()
	return w, nil
}

// tick lets one of the machines act.
func (w *world) tick(frozen int) {
	n := w.random.Int()
	switch p, turn := pick(w.random.Int(), w.processes), w.random.IntN(20); {
	case turn < 2:
		if v, writes := pick(n, w.pvs.all()), w.writes(); v != nil {
			if w.bind(v); w.writes() != writes {
				w.step()
			}
		}
	case turn == 2:
		if c := pick(n, w.creations); c != nil {
			w.finish(c)
			w.step()
		}
	case p == nil:
	case turn < 7:
		for kind := range kinds {
			if frozen>>kind&1 == 0 {
				p.sync(kind, pick(w.random.Int(), []int{0, 1, 1, 100}))
			}
		}
	case turn < 16 && len(p.tasks) > 0:
		w.run(p, pick(n, p.tasks).job)
	default:
		if jobs := p.jobs(); len(jobs) > 0 {
			w.run(p, pick(n, jobs))
		}
	}
}
