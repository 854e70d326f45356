package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const (
	// lull is how long no claim must have moved for the backlog to be worked on.
	lull = 150 * time.Millisecond
	// maxYield keeps a steady stream of claims from starving the backlog.
	maxYield = 30 * time.Second
)

// Traffic tracks whether claims are on their way to Bound.
type Traffic struct{ last atomic.Pointer[time.Time] }

// Note records that a claim has just moved a step.
func (t *Traffic) Note() { t.last.Store(new(time.Now())) }

// yield waits for a lull, but not past a deadline.
func (t *Traffic) yield(ctx context.Context, deadline time.Time) {
	for last := t.last.Load(); last != nil; last = t.last.Load() {
		wait := min(time.Until(last.Add(lull)), time.Until(deadline))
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

// Backlog is a queue of work that no claim waits for. It yields to the work that
// one does, for which it would compete at the API server.
type Backlog struct {
	name    string
	workers int
	work    func(ctx context.Context, name string) error
	traffic *Traffic
	queue   workqueue.TypedRateLimitingInterface[string]
	since   Map[string, time.Time]
}

// NewBacklog returns a backlog, which a manager must run.
func (e *Env) NewBacklog(name string, workers int, work func(ctx context.Context, name string) error) *Backlog {
	return &Backlog{
		name: name, workers: workers, work: work, traffic: e.Traffic,
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](e.APIRetry(), e.Backoff.Max),
			workqueue.TypedRateLimitingQueueConfig[string]{Name: name}),
	}
}

// Add queues an object by name.
func (b *Backlog) Add(name string) {
	if _, waiting := b.since.Get(name); !waiting {
		b.since.Set(name, time.Now())
	}
	b.queue.Add(name)
}

// Start works until the context ends.
func (b *Backlog) Start(ctx context.Context) error {
	var workers sync.WaitGroup
	for range b.workers {
		workers.Go(func() {
			for b.next(ctx) {
			}
		})
	}
	<-ctx.Done()
	b.queue.ShutDown()
	workers.Wait()
	return nil
}

func (b *Backlog) next(ctx context.Context) bool {
	name, shutDown := b.queue.Get()
	if shutDown {
		return false
	}
	defer b.queue.Done(name)
	since, _ := b.since.Get(name)
	b.traffic.yield(ctx, since.Add(maxYield))
	b.since.Delete(name)

	err := b.work(ctx, name)
	switch {
	case ctx.Err() != nil:
		return false
	case err != nil:
		klog.FromContext(ctx).Error(err, "Will retry", "queue", b.name, "name", name)
		b.queue.AddRateLimited(name)
	default:
		b.queue.Forget(name)
	}
	return true
}
