package main

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// failing measures what one namespace's failing claims cost another's new ones. Failures that
// are quick load the API server, and slow ones occupy workers. Claims that stay Pending keep the
// binder busy, so each case gets a control plane of its own.
func (b bench) failing() {
	n, fresh := b.size(500), b.size(20)
	for _, delay := range []time.Duration{0, 3 * time.Second} {
		b.within(func(b bench) {
			r := b.newRun(b.startCluster(harness.Options{}), ours)
			r.start()
			alone := r.createSteadily(fresh)
			r.failElsewhere(n, delay)
			beside := r.createSteadily(fresh)

			figure := fmt.Sprintf("failing: %d new claims, %d others that fail after %s", fresh, n, delay)
			compare := func(which string, without, with float64) {
				r.record(without, "%s: %s before those exist, ms to Bound", figure, which)
				r.record(with-without, "%s: %s beside them, ms later", figure, which)
			}
			compare("median", median(alone), median(beside))
			compare("slowest", slices.Max(alone), slices.Max(beside))
		})
		b.table.flush()
	}
}

// failElsewhere creates n claims in another namespace that the driver always fails, and returns
// once each has been tried.
func (r *run) failElsewhere(n int, delay time.Duration) {
	fault := sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Internal, Delay: delay}
	// A volume's name is known only once its claim exists, so until then all calls fail.
	all := r.Driver.Fail(fault)
	other, untried := r.Cluster.NewWorld(r.t), sets.New[string]()
	for _, claim := range r.createClaims(n, func(name string) harness.ClaimBuilder { return other.Claim(name, r.class) }) {
		fault.Name = harness.VolumeName(claim)
		r.Driver.Fail(fault)
		untried.Insert(fault.Name)
	}
	all.Release()
	r.until("each failing claim has been tried", slowPoll, func() bool {
		for _, call := range r.Driver.Calls(sampledriver.CreateVolume, "") {
			untried.Delete(call.Name)
		}
		return untried.Len() == 0
	})
}

// createSteadily creates n claims at a steady pace, whether or not earlier ones have bound,
// and returns the milliseconds that each took.
func (r *run) createSteadily(n int) []float64 {
	const spacing = 500 * time.Millisecond
	created := map[string]time.Time{}
	for _, name := range r.newNames(n) {
		r.pause(spacing)
		created[name] = time.Now()
		r.plain(name).Create()
	}
	var times []float64
	for _, bound := range r.await("the new claims are Bound", n, r.bound) {
		times = append(times, milliseconds(bound.at.Sub(created[bound.name])))
	}
	return times
}
