package main

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// listings counts list requests, whose cost grows with the cluster. Upstream neither adopts nor cleans up.
// The work begins with the sidecar, so the first two counts include the listings that fill its caches.
func (b bench) listings() {
	const grace, batch = 5 * time.Second, 20
	n := b.size(1000)
	cluster, log := b.startAuditedCluster()
	r := b.newRun(cluster, ours)
	count := func(what string, work func()) {
		var took time.Duration
		counts := r.requests(log, func() {
			start := time.Now()
			work()
			took = time.Since(start)
			r.settle()
		}).only("list")
		r.record(counts.total()*batch/float64(n), "listings: %s, for each %d volumes", what, batch)
		r.recordRequests("listings: "+what+", in all", counts, 1)
		r.record(took.Seconds(), "listings: %s, seconds taken", what)
		b.table.flush()
	}

	r.leak(n)
	count(fmt.Sprintf("a start and cleaning %d orphans after a grace period of %s", n, grace), func() {
		r.launch("--orphan-grace-period=" + grace.String())
		r.until("the orphans are gone", slowPoll, func() bool { return len(r.Driver.Volumes()) == 0 })
	})
	r.kill()

	r.seedBound(n)
	adopted, stop := r.watchNewIntents()
	count(fmt.Sprintf("a start and adopting %d PVs", n), func() {
		r.launch()
		r.await("the PVs are adopted", n, adopted)
	})
	stop()
	count(fmt.Sprintf("deleting %d PVs", n), func() { r.remove(n) })
}

// leak leaves n volumes whose handles nobody knows and whose claims are gone,
// with no sidecar running. No claim goes before the last has its volume, since orphans hold up new claims.
func (r *run) leak(n int) {
	lost := r.Driver.FailCreates(sampledriver.AfterEffect, codes.Unavailable)
	r.launch(append([]string{"--retry-interval-start=5m"}, unthrottled...)...)
	r.createClaims(n, r.plain)
	r.until("the backend has every volume", slowPoll, func() bool { return len(r.Driver.Volumes()) == n })
	r.kill()
	lost.Release()

	r.deleteClaims(n)
	r.until("the claims are gone", slowPoll, func() bool {
		var claims corev1.PersistentVolumeClaimList
		r.List(&claims, client.InNamespace(r.Namespace), client.Limit(1))
		return len(claims.Items) == 0
	})
}
