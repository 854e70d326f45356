package main

import (
	"fmt"
	"time"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// rate records how fast work on n claims goes, and its CPU time with the work that was put off.
func (r *run) rate(label, figure string, n int, work func() time.Duration) {
	r.settle()
	awaitProfiles, recordCPU := r.profile(label), r.meter()
	r.record(float64(n)/work().Seconds(), "%s: %s", label, figure)
	r.settle()
	recordCPU(label, n)
	awaitProfiles()
}

func (b bench) burst() {
	n := b.size(500)
	b.alternate(b.startCluster(harness.Options{}), b.pairs, func(r *run) {
		r.start(unthrottled...)
		r.rate("burst", fmt.Sprintf("%d claims, unthrottled, Bound per second", n), n, func() time.Duration { return r.provision(n, r.plain) })
		r.rate("delete", fmt.Sprintf("%d deletions, unthrottled, per second", n), n, func() time.Duration { return r.remove(n) })
	})
}

func (b bench) clones() { b.copies("clone", "clones of one claim", (*run).cloneTemplate) }

func (b bench) restores() { b.copies("restore", "restores of one snapshot", (*run).restoreTemplate) }

// copies gives each turn a control plane of its own, which is no slower than deleting the volumes.
// Upstream's workers conflict over the source's finalizer and back off, which can take minutes.
// Counting it as done at a cutoff can only overstate its rate.
func (b bench) copies(label, what string, prepare func(*run) claimTemplate) {
	const cutoff = 20 * time.Second
	n := b.size(200)
	figure := fmt.Sprintf("%d %s, unthrottled, Bound per second (upstream counts as done after %s)", n, what, cutoff)
	cluster := func(b bench) *harness.Cluster { return b.startCluster(harness.Options{SnapshotCRDs: true}) }
	b.turns(b.pairs, cluster, func(r *run) {
		r.launch(unthrottled...)
		like := prepare(r)
		r.rate(label, figure, n, func() time.Duration {
			if r.side == ours {
				return r.provision(n, like)
			}
			took, unbound := r.provisionWithin(cutoff, n, like)
			r.record(float64(unbound), "%s: claims that upstream had not bound after %s", label, cutoff)
			return took
		})
	})
}

// burstAtDefaults runs once, since upstream's rate limit makes it slow and leaves little to vary.
func (b bench) burstAtDefaults() {
	n := b.size(100)
	figure := fmt.Sprintf("%d claims, default flags, one run, Bound per second", n)
	b.alternate(b.startCluster(harness.Options{}), 1, func(r *run) {
		r.start()
		r.rate("burst-default", figure, n, func() time.Duration { return r.provision(n, r.plain) })
	})
}

// deletionsAtDefaults gives upstream fewer, since its rate limit sets the same pace for any number.
// A time limit would understate its rate: its 100 workers wait their turns, and so finish in waves.
func (b bench) deletionsAtDefaults() {
	sizes := [...]int{ours: b.size(500), upstream: b.size(100)}
	figure := fmt.Sprintf("%d deletions (upstream %d), default flags, one run, per second", sizes[ours], sizes[upstream])
	b.alternate(b.startCluster(harness.Options{}), 1, func(r *run) {
		n := sizes[r.side]
		r.launch(unthrottled...)
		r.provision(n, r.plain)
		r.settle()
		r.start()
		r.rate("delete-default", figure, n, func() time.Duration { return r.remove(n) })
	})
}

// latency measures single claims on an idle cluster.
func (b bench) latency() {
	const spacing = 200 * time.Millisecond
	n := b.size(20)
	// Even these few would reach upstream's default limit.
	flags := [...][]string{ours: nil, upstream: unthrottled}
	b.alternate(b.startCluster(harness.Options{}), b.pairs, func(r *run) {
		r.start(flags[r.side]...)
		var times []float64
		for range n {
			r.pause(spacing)
			times = append(times, milliseconds(r.provision(1, r.plain)))
		}
		r.record(median(times), "latency: one claim, created to Bound, upstream unthrottled, median of %d, ms", n)
	})
}
