package main

import (
	"time"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// rate records how fast work on n claims goes, and its CPU time with the work that was put off.
func (r *rig) rate(label, figure string, n int, work func() time.Duration) {
	r.settle()
	awaitProfiles, recordCPU := r.profile(label), r.meter()
	r.record(float64(n)/work().Seconds(), "%s: %d %s", label, n, figure)
	r.settle()
	recordCPU(label, n)
	awaitProfiles()
}

func (b bench) burst() {
	n := b.size(500)
	b.alternate(b.startCluster(harness.Options{}), b.pairs, func(r *rig) {
		r.start(unthrottled...)
		r.rate("burst", "claims, unthrottled, Bound per second", n, func() time.Duration { return r.provision(n, r.plain) })
		r.rate("delete", "deletions, unthrottled, per second", n, func() time.Duration { return r.remove(n) })
	})
}

func (b bench) clones() { b.copies("clone", "clones of one claim", (*rig).cloneShape) }

func (b bench) restores() { b.copies("restore", "restores of one snapshot", (*rig).restoreShape) }

func (b bench) copies(label, what string, prepare func(*rig) shape) {
	n := b.size(200)
	b.alternate(b.startCluster(harness.Options{SnapshotCRDs: true}), b.pairs, func(r *rig) {
		r.launch(unthrottled...)
		like := prepare(r)
		r.rate(label, what+", unthrottled, Bound per second", n, func() time.Duration { return r.provision(n, like) })
		r.clear()
	})
}

func (b bench) burstAtDefaults() {
	n := b.size(100)
	b.alternate(b.startCluster(harness.Options{}), b.fewPairs(), func(r *rig) {
		r.start()
		r.rate("burst-default", "claims, default flags, Bound per second", n, func() time.Duration { return r.provision(n, r.plain) })
		r.launch(unthrottled...)
		r.clear()
	})
}

func (b bench) deletionsAtDefaults() {
	n := b.size(500)
	b.alternate(b.startCluster(harness.Options{}), b.longPairs, func(r *rig) {
		r.launch(unthrottled...)
		r.provision(n, r.plain)
		r.settle()
		r.start()
		r.rate("delete-default", "deletions, default flags, per second", n, func() time.Duration { return r.remove(n) })
	})
}

// latency measures single claims on an idle cluster. Even these few would reach upstream's default limit.
func (b bench) latency() {
	const spacing = 400 * time.Millisecond
	n := b.size(30)
	b.alternate(b.startCluster(harness.Options{}), b.fewPairs(), func(r *rig) {
		r.start(r.lightlyThrottled()...)
		var times []float64
		for range n {
			r.pause(spacing)
			times = append(times, milliseconds(r.provision(1, r.plain)))
		}
		r.record(median(times), "latency: one claim, created to Bound, upstream unthrottled, median of %d, ms", n)
		r.clear()
	})
}
