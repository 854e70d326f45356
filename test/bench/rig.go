package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	// senders is how many requests the benchmark itself has in flight.
	senders = 32
	// patience outlasts 10,000 claims on a slow machine.
	patience = 40 * time.Minute
)

// rig is one control plane with an instant driver and one class.
type rig struct {
	*harness.World
	bench *bench
	t     harness.T
	class *storagev1.StorageClass
	// bound gets the name of each claim as it turns Bound.
	bound  chan string
	serial int
}

// on runs an experiment on a fresh rig.
func (b *bench) on(options harness.Options, body func(*rig)) error {
	options.StockBinder = true
	return harness.Run(b.ctx, os.Stderr, func(t harness.T) {
		r := &rig{World: harness.StartCluster(t, options).NewWorld(t), bench: b, t: t, bound: make(chan string, 1<<16)}
		r.StartDriver(sampledriver.Config{})
		r.class = r.Class("bench").Create()
		r.watchClaims()
		body(r)
	})
}

// sides returns the programs in their order for a pair, which alternates.
func (b *bench) sides(pair int) []side {
	switch {
	case b.upstream == "":
		return []side{ours}
	case pair%2 == 0:
		return []side{ours, upstream}
	default:
		return []side{upstream, ours}
	}
}

// alternate gives each program a fresh rig, pairs times over.
func (b *bench) alternate(pairs int, options harness.Options, body func(*rig, side)) error {
	for pair := range pairs {
		for _, s := range b.sides(pair) {
			if err := b.on(options, func(r *rig) { body(r, s) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rig) must(err error) {
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) watchClaims() {
	ctx, cancel := context.WithCancel(r.t.Context())
	r.t.Cleanup(cancel)
	factory := informers.NewSharedInformerFactoryWithOptions(r.Cluster.Clientset(), 0, informers.WithNamespace(r.Namespace))
	_, err := factory.Core().V1().PersistentVolumeClaims().Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(before, after any) {
			claim := after.(*corev1.PersistentVolumeClaim)
			if claim.Status.Phase == corev1.ClaimBound && before.(*corev1.PersistentVolumeClaim).Status.Phase != corev1.ClaimBound {
				r.bound <- claim.Name
			}
		},
	})
	r.must(err)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
}

// launch starts a program with its own defaults, but for the flags given.
func (r *rig) launch(s side, flags ...string) *harness.Sidecar {
	options := harness.SidecarOptions{StockTiming: true, Flags: flags}
	if s == upstream {
		options.Binary = r.bench.upstream
	} else if r.bench.profile != "" {
		options.HTTP, options.Flags = true, append([]string{"--enable-pprof"}, flags...)
	}
	return r.StartSidecarWith(options)
}

// start is launch, and returns once a first claim has bound.
func (r *rig) start(s side, flags ...string) *harness.Sidecar {
	sidecar := r.launch(s, flags...)
	r.provision(1)
	return sidecar
}

// inParallel calls do for each number below n.
func (r *rig) inParallel(n int, do func(ctx context.Context, i int) error) {
	group, ctx := errgroup.WithContext(r.t.Context())
	group.SetLimit(senders)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	r.must(group.Wait())
}

// claim creates n claims at once.
func (r *rig) claim(n int) {
	first := r.serial
	r.serial += n
	r.inParallel(n, func(ctx context.Context, i int) error {
		return r.Cluster.Client.Create(ctx, r.Claim(fmt.Sprintf("claim-%d", first+i), r.class).Object())
	})
}

// provision returns the time from creating n claims to the last one being Bound.
func (r *rig) provision(n int) time.Duration {
	start, timeout := time.Now(), time.After(patience)
	r.claim(n)
	for i := range n {
		select {
		case <-r.bound:
		case <-timeout:
			r.t.Fatalf("only %d of %d claims were bound", i, n)
		case <-r.t.Context().Done():
			r.t.Fatalf("interrupted")
		}
	}
	return time.Since(start)
}

func (r *rig) deleteClaims() {
	r.must(r.Cluster.Client.DeleteAllOf(r.t.Context(), &corev1.PersistentVolumeClaim{}, client.InNamespace(r.Namespace)))
}

// until polls slowly, so as to disturb little.
func (r *rig) until(what string, done func() bool) {
	err := wait.PollUntilContextTimeout(r.t.Context(), 500*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		r.t.Fatalf("waiting until %s: %v", what, err)
	}
}

// anyIntent reports whether there is an intent in a phase.
func (r *rig) anyIntent(phase ledgerv1.Phase) bool {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(ledgerv1.SchemeGroupVersion.WithKind(ledgerv1.Kind + "List"))
	r.List(list, client.MatchingFields{ledgerv1.FieldPhase: string(phase)}, client.Limit(1))
	return len(list.Items) > 0
}

// settle waits for the work that our sidecar puts off until the claims are bound.
func (r *rig) settle() {
	r.until("every intent is Bound", func() bool { return !r.anyIntent(ledgerv1.PhasePending) })
}

// pause lets time pass where that is the experiment.
func (r *rig) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.t.Context().Done():
		r.t.Fatalf("interrupted")
	}
}
