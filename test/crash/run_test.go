package crash

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const password = "correct-horse-battery-staple"

// A plan is one run of a sidecar. With no point, it has no faults.
type plan struct {
	// binary is empty for our sidecar.
	binary   string
	scenario scenario
	policy   corev1.PersistentVolumeReclaimPolicy
	point    point
}

func (p plan) String() string {
	if p.point == (point{}) {
		return fmt.Sprintf("%s,%s", p.scenario.name, p.policy)
	}
	return fmt.Sprintf("%s,%s,%s", p.scenario.name, p.policy, p.point)
}

// A subject is the claim that meets one outage. It has a class of its own.
type subject struct {
	name, namespace string
	outage          outage
	class           *storagev1.StorageClass
	builder         harness.ClaimBuilder
	claim           *corev1.PersistentVolumeClaim
	// handle is set in the scenarios that begin with the volume in use.
	handle string
	// rescue is the claim that a person has made for the subject's volume, if any.
	rescue *corev1.PersistentVolumeClaim
	trace  *trace
}

func (s *subject) sourceName() string { return "source-" + s.name }

func (s *subject) volumeName() string { return harness.VolumeName(s.claim) }

// A run is a plan under way, in a world of its own.
type run struct {
	plan
	*harness.World
	t          harness.T
	api        *proxy.API
	csi        *proxy.CSI
	breakpoint *breakpoint
	recorder   *oracle.Recorder
	sidecar    *harness.Sidecar
	subjects   []*subject
	// resumePending is true until the operator of a paused scenario has done so, or the sidecar is killed.
	resumePending bool
}

func start(t harness.T, p plan, outages []outage) *run {
	r := &run{plan: p, World: harness.New(t), t: t, breakpoint: &breakpoint{point: p.point}}
	credentials := map[string]string{"password": password}
	config := sampledriver.Config{
		Capabilities: sampledriver.Capabilities{Clone: true, Snapshots: true, Topology: p.scenario.zoned},
		Backend:      sampledriver.Backend{Secret: credentials, Modes: p.scenario.modes},
		Kubeconfig:   r.Cluster.Kubeconfig(),
	}
	if !p.scenario.modes.SharedFolders {
		// The sidecar deletes the orphans of a class with a secret only if it knows the driver.
		r.DriverName = r.Namespace + ".rbd.csi.ceph.com"
	}
	if p.scenario.zoned {
		config.Backend.Zones, config.Backend.Capacity = []string{fullZone, freeZone}, map[string]int64{fullZone: 1}
	}
	r.api = proxy.StartAPI(t, r.Cluster.SidecarKubeconfig)
	r.csi = proxy.StartCSI(t, r.StartDriver(config).Socket())
	r.recorder = oracle.Record(t, r.World, oracle.Options{NoLedger: p.binary != "", Secrets: []string{password}}, r.api)
	r.api.Intercept(r.breakpoint.onRequest)
	r.csi.Intercept(r.breakpoint.onCall)

	r.CreateSecret("backend", credentials)
	for i, o := range outages {
		r.addSubject(fmt.Sprintf("%s-%d", o.name, i), o)
	}
	if swap := p.scenario.swap; swap != nil {
		r.startSidecar(swap.before...)
	} else {
		r.startSidecar()
	}
	if p.scenario.paused {
		// The plugin tells by the Lease that the provisioner obeys, and the sidecar may not have that yet.
		r.Eventually("deletions are paused", r.recorder.Pause)
		r.resumePending = true
	}
	p.scenario.play(r)
	return r
}

func (r *run) startSidecar(flags ...string) {
	flags = append([]string{"--strict-topology", "--timeout=1m", "--snapshot-orphan-sweep-interval=2s", "--v=2"}, flags...)
	if r.scenario.unresolvable && r.binary == "" {
		flags = append(flags, "--orphan-resolve-timeout=5s")
	}
	r.sidecar = r.StartSidecarWith(harness.SidecarOptions{Binary: r.binary, Kubeconfig: r.api.Kubeconfig, CSIAddress: r.csi.Socket, Flags: flags})
}

func (r *run) addSubject(name string, o outage) {
	s := &subject{name: name, namespace: r.Namespace, outage: o}
	if o.ownNamespace {
		s.namespace = r.Name("deleted")
		r.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})
	}
	s.class = r.createClass(name)
	s.builder = r.Claim(name, s.class).With(func(c *corev1.PersistentVolumeClaim) { c.Namespace = s.namespace })
	s.trace = r.breakpoint.follow(name, s.sourceName())
	r.subjects = append(r.subjects, s)
}

func (r *run) createClass(name string) *storagev1.StorageClass {
	class := r.Class(name).Secret("provisioner", "backend").With(func(c *storagev1.StorageClass) { c.ReclaimPolicy = new(r.policy) })
	if r.scenario.zoned {
		class = class.WaitForConsumer()
	}
	if r.scenario.modes.SharedFolders {
		class = class.Parameter(oracle.FolderParameter, name)
	}
	if r.scenario.delay != "" {
		class = class.Annotate(ledgerv1.DeletionDelayAnnotation, r.scenario.delay)
	}
	return class.Create()
}

// discover returns the steps that two claims both take when nothing goes wrong. One that only
// one of them takes is an accident of timing, to which no other claim could be steered.
func discover(t harness.T, p plan) (steps []step, result oracle.Result) {
	r := start(t, p, []outage{nothing, nothing})
	if swap := p.scenario.swap; swap != nil {
		// The first sidecar's flags can be the cause of a hold, too.
		r.recorder.Changed(swap.change)
	}
	result = r.settle()
	r.breakpoint.locked(func() {
		for _, s := range r.subjects[0].trace.steps {
			if slices.Contains(r.subjects[1].trace.steps, s) {
				steps = append(steps, s)
			}
		}
	})
	return steps, result
}

// A summary is the result of one run or of many.
type summary struct {
	oracle.Result
	// cases has the name of the outage for each claim that met its point and its outage.
	cases []string
	// missed claims came to rest without passing their point.
	missed int
}

func (r *summary) add(other summary) {
	r.Add(other.Result)
	r.cases, r.missed = append(r.cases, other.cases...), r.missed+other.missed
}

func crash(t harness.T, p plan) (outcome summary) {
	r := start(t, p, p.outages())
	var unfinished []*subject
	applyOutage := func(s *subject) {
		r.use(s)
		if !s.outage.apply(r, s) {
			return
		}
		outcome.cases = append(outcome.cases, s.outage.name)
		if s.outage.afterwards != nil {
			unfinished = append(unfinished, s)
		}
	}
	if p.point.moment == replyLost {
		outcome.missed = r.await(func(s *subject) {
			applyOutage(s)
			close(s.trace.resume)
		})
		r.breakpoint.arm(false)
	} else {
		var stopped []*subject
		outcome.missed = r.await(func(s *subject) { stopped = append(stopped, s) })
		r.sidecar.Kill()
		r.Eventually("what was sent has landed", func() error { return harness.Expect(r.api.Idle() && r.csi.Idle(), "it has not") })
		r.breakpoint.arm(false)
		if p.scenario.paused {
			r.resumePending = false
			r.Must(r.recorder.Pause())
		}
		for _, s := range r.subjects {
			if slices.Contains(stopped, s) {
				applyOutage(s)
			}
		}
		r.restart()
	}
	outcome.Result = r.finish(unfinished)
	return outcome
}

// finish lets the sidecar come to rest, and again after each action that people have yet to take.
func (r *run) finish(unfinished []*subject) oracle.Result {
	result := r.settle()
	if result.Stuck == nil && r.recorder.Paused() {
		r.Must(r.recorder.Resume())
		result = r.settle()
	}
	if result.Stuck != nil || r.scenario.wantEnd != nil && result.Err() != nil {
		return result
	}
	for _, s := range r.subjects {
		if r.scenario.wantEnd != nil && s.outage.sameEnd {
			r.scenario.wantEnd(r, s)
		}
	}
	for _, s := range unfinished {
		s.outage.afterwards(r, s)
	}
	if unfinished == nil && r.recorder.AtRest() {
		return result
	}
	return r.settle()
}

// await calls stopped for each subject as it reaches the point, and returns how many never do.
func (r *run) await(stopped func(*subject)) (missed int) {
	waiting, taken, moved := slices.Clone(r.subjects), 0, time.Now()
	for len(waiting) > 0 && time.Since(moved) < r.stallTimeout() {
		time.Sleep(20 * time.Millisecond)
		r.eachPoll()
		waiting = slices.DeleteFunc(waiting, func(s *subject) bool {
			reached := r.breakpoint.hasStopped(s.trace)
			if reached {
				stopped(s)
				moved = time.Now()
			}
			return reached
		})
		if now := r.breakpoint.stepsTaken(); now > taken {
			taken, moved = now, time.Now()
		}
	}
	return len(waiting)
}

// restart waits until the new sidecar has served a claim, so that a slow start cannot pass for doing no harm.
func (r *run) restart() {
	if swap := r.scenario.swap; swap != nil {
		swap.make(r)
	} else {
		r.startSidecar()
	}
	canary := r.Claim("canary", r.createClass("canary"))
	if r.scenario.zoned {
		canary = canary.Annotate(harness.SelectedNodeAnnotation, r.Name(freeZone))
	}
	canary.Bind()
}

func (r *run) settle() oracle.Result { return r.recorder.Settle(r.stallTimeout(), r.eachPoll) }

// eachPoll does what others would do while the test waits.
func (r *run) eachPoll() {
	r.checkAlive()
	r.schedule()
	r.resumeOnceAllWait()
}

// stallTimeout is how long a run may stand still. It is short for another provisioner, whose stuck objects are only counted.
func (r *run) stallTimeout() time.Duration {
	if r.binary != "" {
		return 15 * time.Second
	}
	return 45 * time.Second
}

func (r *run) checkAlive() {
	if status, exited := r.sidecar.Exited(); exited {
		r.t.Fatalf("the sidecar exited unexpectedly, with status %d", status)
	}
}
