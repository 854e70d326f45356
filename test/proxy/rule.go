// Package proxy stands between a sidecar and a test's own API server or CSI driver. It records what
// passes, and holds, fails or delays it on request, so that the sidecar needs no hooks for tests.
//
// Invariant: a write or a call that a proxy passes on is seen through to its answer and recorded,
// even if its sender has died. One that it has not passed on by then is never applied.
package proxy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// Stage is a point on the way of a request or a call.
type Stage string

const (
	// Before is the point at which the server has seen nothing.
	Before Stage = "before"
	// After is the point at which the server has answered, and the sender does not know it.
	After Stage = "after"
)

// ErrDrop, returned by an interceptor, leaves the sender with a transport error.
var ErrDrop = errors.New("the connection broke")

// Times limits a match to the first n things that it accepts.
func Times[E any](n int, match func(E) bool) func(E) bool {
	var accepted atomic.Int64
	return func(e E) bool { return match(e) && accepted.Add(1) <= int64(n) }
}

// Rule is a fault in force. It outlasts the sidecars that meet it.
type Rule struct {
	t        harness.T
	hits     atomic.Int64
	released context.Context
	release  context.CancelFunc
}

func newRule(t harness.T) *Rule {
	r := &Rule{t: t}
	r.released, r.release = context.WithCancel(context.Background())
	t.Cleanup(r.release)
	return r
}

// Release ends the rule, and lets what it holds go on.
func (r *Rule) Release() { r.release() }

// Hits is how many requests, calls or pieces of a watch the rule has met.
func (r *Rule) Hits() int { return int(r.hits.Load()) }

// Wait returns once Hits is at least that many.
func (r *Rule) Wait(hits int) {
	r.t.Helper()
	harness.Eventually(r.t, "the proxy's rule is met", func() error {
		return harness.Expect(r.Hits() >= hits, "it was met %d times of %d", r.Hits(), hits)
	})
}

func (r *Rule) inForce() bool { return r.released.Err() == nil }

// interceptor is what both proxies share: rules for, and a record of, a Request or a Call.
type interceptor[E any] struct {
	t        harness.T
	inFlight atomic.Int64

	mu           sync.Mutex
	interceptors []func(context.Context, Stage, E) error
	record       []E
}

// Intercept calls a function at both stages of everything that passes, on the sender's time and
// from many goroutines. The context ends when the sender gives up. An error takes the place of
// the server's answer: ErrDrop, or else an API status error or a gRPC status error.
func (p *interceptor[E]) Intercept(intercept func(context.Context, Stage, E) error) *Rule {
	rule := newRule(p.t)
	p.add(rule, intercept)
	return rule
}

// Hold stops what matches at a stage, until the rule is released or the sender gives up.
func (p *interceptor[E]) Hold(stage Stage, match func(E) bool) *Rule {
	return p.when(stage, match, func(ctx context.Context, rule *Rule, _ E) error {
		select {
		case <-rule.released.Done():
			return nil
		case <-ctx.Done():
			return ErrDrop
		}
	})
}

// DropReply lets what matches be applied, and leaves the sender with a transport error.
func (p *interceptor[E]) DropReply(match func(E) bool) *Rule {
	return p.when(After, match, func(context.Context, *Rule, E) error { return ErrDrop })
}

// Idle reports whether every write or call that was passed on has been answered and recorded.
func (p *interceptor[E]) Idle() bool { return p.inFlight.Load() == 0 }

func (p *interceptor[E]) when(stage Stage, match func(E) bool, act func(context.Context, *Rule, E) error) *Rule {
	rule := newRule(p.t)
	p.add(rule, func(ctx context.Context, at Stage, e E) error {
		if at != stage || !match(e) {
			return nil
		}
		rule.hits.Add(1)
		return act(ctx, rule, e)
	})
	return rule
}

func (p *interceptor[E]) add(rule *Rule, intercept func(context.Context, Stage, E) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.interceptors = append(p.interceptors, func(ctx context.Context, stage Stage, e E) error {
		if !rule.inForce() {
			return nil
		}
		return intercept(ctx, stage, e)
	})
}

// pass runs the rules, oldest first, until one gives an error.
func (p *interceptor[E]) pass(ctx context.Context, stage Stage, e E) error {
	p.mu.Lock()
	interceptors := p.interceptors
	p.mu.Unlock()
	for _, intercept := range interceptors {
		if err := intercept(ctx, stage, e); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ErrDrop
	}
	return nil
}

// forward passes a write or a call on, and records it with its answer.
func (p *interceptor[E]) forward(send func() E) {
	p.inFlight.Add(1)
	defer p.inFlight.Add(-1)
	e := send()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.record = append(p.record, e)
}

func (p *interceptor[E]) recorded() []E {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.record)
}
