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
	trail  *trail
}

func (s *subject) sourceName() string { return "source-" + s.name }

func (s *subject) volumeName() string { return harness.VolumeName(s.claim) }

// A run is a plan under way, in a world of its own.
type run struct {
	plan
	*harness.World
	t        harness.T
	api      *proxy.API
	csi      *proxy.CSI
	trap     *trap
	witness  *oracle.Witness
	sidecar  *harness.Sidecar
	subjects []*subject
	// meansToResume is true until the operator of a paused scenario has done so, or the sidecar is killed.
	meansToResume bool
}

func start(t harness.T, p plan, outages []outage) *run {
	r := &run{plan: p, World: harness.New(t), t: t, trap: &trap{point: p.point}}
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
		config.Backend.Zones, config.Backend.Capacity = []string{fullZone, roomyZone}, map[string]int64{fullZone: 1}
	}
	r.api = proxy.StartAPI(t, r.Cluster.SidecarKubeconfig)
	r.csi = proxy.StartCSI(t, r.StartDriver(config).Socket())
	r.witness = oracle.Watch(t, r.World, oracle.Terms{NoLedger: p.binary != "", Secrets: []string{password}}, r.api)
	r.api.Intercept(r.trap.onRequest)
	r.csi.Intercept(r.trap.onCall)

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
		r.Eventually("deletions are paused", r.witness.Pause)
		r.meansToResume = true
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
		s.namespace = r.Name("doomed")
		r.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}})
	}
	s.class = r.createClass(name)
	s.builder = r.Claim(name, s.class).With(func(c *corev1.PersistentVolumeClaim) { c.Namespace = s.namespace })
	s.trail = r.trap.follow(name, s.sourceName())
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
func discover(t harness.T, p plan) (steps []step, verdict oracle.Verdict) {
	r := start(t, p, []outage{nothing, nothing})
	if swap := p.scenario.swap; swap != nil {
		// The first sidecar's flags can be the cause of a hold, too.
		r.witness.Changed(swap.change)
	}
	verdict = r.settle()
	r.trap.locked(func() {
		for _, s := range r.subjects[0].trail.steps {
			if slices.Contains(r.subjects[1].trail.steps, s) {
				steps = append(steps, s)
			}
		}
	})
	return steps, verdict
}

// A result is that of one run or of many.
type result struct {
	oracle.Verdict
	// cases has the name of the outage for each claim that met its point and its outage.
	cases []string
	// missed claims came to rest without passing their point.
	missed int
}

func (r *result) add(other result) {
	r.Add(other.Verdict)
	r.cases, r.missed = append(r.cases, other.cases...), r.missed+other.missed
}

func crash(t harness.T, p plan) (outcome result) {
	r := start(t, p, p.outages())
	var unfinished []*subject
	strike := func(s *subject) {
		r.use(s)
		if !s.outage.happen(r, s) {
			return
		}
		outcome.cases = append(outcome.cases, s.outage.name)
		if s.outage.afterwards != nil {
			unfinished = append(unfinished, s)
		}
	}
	if p.point.moment == replyLost {
		outcome.missed = r.await(func(s *subject) {
			strike(s)
			close(s.trail.resume)
		})
		r.trap.arm(false)
	} else {
		var stopped []*subject
		outcome.missed = r.await(func(s *subject) { stopped = append(stopped, s) })
		r.sidecar.Kill()
		r.Eventually("what was sent has landed", func() error { return harness.Expect(r.api.Idle() && r.csi.Idle(), "it has not") })
		r.trap.arm(false)
		if p.scenario.paused {
			r.meansToResume = false
			r.Must(r.witness.Pause())
		}
		for _, s := range r.subjects {
			if slices.Contains(stopped, s) {
				strike(s)
			}
		}
		r.restart()
	}
	outcome.Verdict = r.finish(unfinished)
	return outcome
}

// finish lets the sidecar come to rest, and again after each move that people have yet to make.
func (r *run) finish(unfinished []*subject) oracle.Verdict {
	verdict := r.settle()
	if verdict.Stuck == nil && r.witness.Paused() {
		r.Must(r.witness.Resume())
		verdict = r.settle()
	}
	if verdict.Stuck != nil || r.scenario.ending != nil && verdict.Err() != nil {
		return verdict
	}
	for _, s := range r.subjects {
		if r.scenario.ending != nil && s.outage.sameEnding {
			r.scenario.ending(r, s)
		}
	}
	for _, s := range unfinished {
		s.outage.afterwards(r, s)
	}
	if unfinished == nil && r.witness.AtRest() {
		return verdict
	}
	return r.settle()
}

// await calls stopped for each subject as it reaches the point, and returns how many never do.
func (r *run) await(stopped func(*subject)) (missed int) {
	waiting, taken, moved := slices.Clone(r.subjects), 0, time.Now()
	for len(waiting) > 0 && time.Since(moved) < r.patience() {
		time.Sleep(20 * time.Millisecond)
		r.tend()
		waiting = slices.DeleteFunc(waiting, func(s *subject) bool {
			reached := r.trap.hasStopped(s.trail)
			if reached {
				stopped(s)
				moved = time.Now()
			}
			return reached
		})
		if now := r.trap.stepsTaken(); now > taken {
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
		canary = canary.Annotate(harness.SelectedNodeAnnotation, r.Name(roomyZone))
	}
	canary.Bind()
}

func (r *run) settle() oracle.Verdict { return r.witness.Settle(r.patience(), r.tend) }

// tend does what others would do while the test waits.
func (r *run) tend() {
	r.checkAlive()
	r.schedule()
	r.resumeOnceAllWait()
}

// patience is how long a run may stand still. It is short for another provisioner, whose stuck objects are only counted.
func (r *run) patience() time.Duration {
	if r.binary != "" {
		return 15 * time.Second
	}
	return 45 * time.Second
}

func (r *run) checkAlive() {
	if status, exited := r.sidecar.Exited(); exited {
		r.t.Fatalf("the sidecar ended unasked, with status %d", status)
	}
}
