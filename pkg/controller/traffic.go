package controller

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/clock"
)

const (
	// quietPeriod is how long no claim must have made progress before other work goes on.
	quietPeriod = 150 * time.Millisecond
	// maxYield keeps a steady stream of claims from starving that work.
	maxYield = 30 * time.Second
)

// Traffic tracks whether claims are on their way to Bound. Work that no claim waits
// for yields to them, since it would compete with them at the API server.
type Traffic struct{ last atomic.Pointer[time.Time] }

// RecordProgress notes that a claim has just made progress.
func (t *Traffic) RecordProgress() { t.last.Store(new(time.Now())) }

// Yield waits until claims are quiet, or until maxYield after the latest of some times.
func (t *Traffic) Yield(ctx context.Context, since ...time.Time) {
	deadline := time.Now().Add(maxYield - max(clock.Now().Sub(slices.MaxFunc(since, time.Time.Compare)), 0))
	for last := t.last.Load(); last != nil; last = t.last.Load() {
		wait := min(time.Until(last.Add(quietPeriod)), time.Until(deadline))
		if wait <= 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}
