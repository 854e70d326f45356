package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	// waitLimit bounds each wait, on a slow machine too.
	waitLimit = 5 * time.Minute
	// slowPoll disturbs little. Rates are timed by watches instead.
	slowPoll = 250 * time.Millisecond
)

var unthrottled = []string{"--kube-api-qps=2000", "--kube-api-burst=3000"}

// run is one turn of one program, with a namespace, a class and an instant driver of its own.
type run struct {
	bench
	*harness.World
	side    side
	pair    int
	class   *storagev1.StorageClass
	sidecar *harness.Sidecar
	// claims are the names of those that exist.
	claims []string
	serial int
	bound  <-chan change
}

func (b bench) newRun(cluster *harness.Cluster, s side) *run {
	r := &run{bench: b, World: cluster.NewWorld(b.t), side: s}
	r.class = r.Class("bench").Create()
	r.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Clone: true, Snapshots: true}})
	r.bound = r.watchBound()
	return r
}

// record adds a sample to the row of that name.
func (r *run) record(sample float64, format string, args ...any) {
	r.table.add(fmt.Sprintf(format, args...), r.side, sample)
}

// launch starts the program with its own defaults, but for the flags given, in place of any that runs.
func (r *run) launch(flags ...string) {
	r.kill()
	options := harness.SidecarOptions{StockTiming: true, Flags: flags}
	if r.side == upstream {
		options.Binary = r.upstream
	}
	if r.profiles != "" {
		options.HTTP, options.Flags = true, slices.Concat(flags, []string{"--enable-pprof"})
	}
	r.sidecar = r.StartSidecarWith(options)
}

func (r *run) kill() {
	if r.sidecar != nil {
		r.sidecar.Kill()
		r.sidecar = nil
	}
}

// start is launch, and returns once a first claim has come and gone.
func (r *run) start(flags ...string) {
	r.launch(flags...)
	r.provision(1, r.plain)
	r.remove(1)
}

// awaitStartUp goes by the log, for experiments that a first claim would disturb.
func (r *run) awaitStartUp() {
	line := [...]string{ours: "Started provisioning", upstream: "Started provisioner controller"}[r.side]
	r.until("the sidecar has started", 10*time.Millisecond, func() bool { return strings.Contains(r.sidecar.Logs(), line) })
}

func (r *run) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.t.Context().Done():
		r.t.Fatalf("interrupted")
	}
}

// checkWait fails a wait that can no longer succeed.
func (r *run) checkWait(what string, since time.Time) {
	if r.sidecar != nil && r.sidecar.State() != nil {
		r.t.Fatalf("waiting until %s: the sidecar ended", what)
	}
	if r.t.Context().Err() != nil || time.Since(since) > waitLimit {
		r.t.Fatalf("gave up waiting until %s", what)
	}
}

func (r *run) until(what string, interval time.Duration, done func() bool) {
	for start := time.Now(); !done(); r.pause(interval) {
		r.checkWait(what, start)
	}
}

// anyIntent reports whether one of the driver's intents passes the selectors.
func (r *run) anyIntent(selectors ...fields.Selector) bool {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(ledgerv1.SchemeGroupVersion.WithKind(ledgerv1.Kind + "List"))
	selector := fields.AndSelectors(append(selectors, fields.OneTermEqualSelector(ledgerv1.FieldDriver, r.DriverName))...)
	r.List(list, client.MatchingFieldsSelector{Selector: selector}, client.Limit(1))
	return len(list.Items) > 0
}

// settle waits for the work that no claim waits for, such as events and the status of intents.
func (r *run) settle() {
	r.until("the sidecar is idle", 0, func() bool {
		before := r.cpu(r.sidecar.PID())
		r.pause(2 * slowPoll)
		return r.cpu(r.sidecar.PID())-before <= clockTick &&
			!r.anyIntent(fields.OneTermNotEqualSelector(ledgerv1.FieldPhase, string(ledgerv1.PhaseBound))) &&
			(len(r.claims) > 0 || !r.anyIntent())
	})
}
