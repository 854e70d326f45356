package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// senders is how many requests the benchmark itself has in flight.
const senders = 32

// claimTemplate describes a claim of a given name.
type claimTemplate func(name string) harness.ClaimBuilder

func (r *run) plain(name string) harness.ClaimBuilder { return r.Claim(name, r.class) }

// source binds one claim to be copied.
func (r *run) source() *corev1.PersistentVolumeClaim {
	r.provision(1, r.plain)
	claim := r.plain(r.claims[len(r.claims)-1]).Object()
	r.Refresh(claim)
	return claim
}

func (r *run) cloneTemplate() claimTemplate {
	source := r.source()
	return func(name string) harness.ClaimBuilder { return r.plain(name).CloneOf(source) }
}

func (r *run) restoreTemplate() claimTemplate {
	snapshot, _ := r.CreateSnapshot("source", r.source())
	return func(name string) harness.ClaimBuilder { return r.plain(name).RestoreOf(snapshot) }
}

// inParallel calls do for each number below n.
func (b bench) inParallel(n int, do func(ctx context.Context, i int) error) {
	group, ctx := errgroup.WithContext(b.t.Context())
	group.SetLimit(senders)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	b.must(group.Wait())
}

// newNames are for n claims that the caller creates.
func (r *run) newNames(n int) []string {
	for range n {
		r.serial++
		r.claims = append(r.claims, fmt.Sprintf("claim-%06d", r.serial))
	}
	return r.claims[len(r.claims)-n:]
}

// createClaims creates n claims at once.
func (r *run) createClaims(n int, like claimTemplate) []*corev1.PersistentVolumeClaim {
	names, claims := r.newNames(n), make([]*corev1.PersistentVolumeClaim, n)
	r.inParallel(n, func(ctx context.Context, i int) error {
		claims[i] = like(names[i]).Object()
		return r.Cluster.Client.Create(ctx, claims[i])
	})
	return claims
}

// deleteClaims deletes the newest n claims at once. One request for the collection
// would delete them in turn, and so set the pace.
func (r *run) deleteClaims(n int) {
	kept := len(r.claims) - n
	r.inParallel(n, func(ctx context.Context, i int) error {
		return r.Cluster.Client.Delete(ctx, r.plain(r.claims[kept+i]).Object())
	})
	r.claims = r.claims[:kept]
}

// provision returns the time from creating n claims until the last is Bound.
func (r *run) provision(n int, like claimTemplate) time.Duration {
	start := time.Now()
	r.createClaims(n, like)
	return r.await("the claims are Bound", n, r.bound)[n-1].at.Sub(start)
}

// provisionWithin is provision with a time limit. It also returns how many claims were not Bound by then.
func (r *run) provisionWithin(limit time.Duration, n int, like claimTemplate) (took time.Duration, unbound int) {
	start, expired := time.Now(), time.After(limit)
	r.createClaims(n, like)
	for unbound = n; unbound > 0; unbound-- {
		select {
		case bound := <-r.bound:
			took = bound.at.Sub(start)
		case <-expired:
			r.checkWait("the claims are Bound", start)
			return limit, unbound
		}
	}
	return took, 0
}

// remove returns the time from deleting the newest n claims until their PVs and volumes are gone.
func (r *run) remove(n int) time.Duration {
	gone, stop := r.watchGone()
	defer stop()
	start := time.Now()
	r.deleteClaims(n)
	end := r.await("the PVs are gone", n, gone)[n-1].at
	// Both programs delete the volume before its PV, so reading the driver's journal can wait until now.
	if left := len(r.Driver.Volumes()); left != len(r.claims) {
		r.t.Fatalf("the backend has %d volumes for %d claims", left, len(r.claims))
	}
	return end.Sub(start)
}
