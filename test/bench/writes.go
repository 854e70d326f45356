package main

import (
	"fmt"
	"time"
)

// writes counts what the sidecar asks the API server to store, and to read.
func (b bench) writes() {
	const quiet, rest = 2 * time.Second, 10 * time.Second
	n := b.size(100)
	cluster, log := b.startAuditedCluster()
	b.alternate(cluster, 1, func(r *run) {
		// finish outlasts a first retry, during which the sidecar looks idle.
		finish := func() {
			r.pause(quiet)
			r.settle()
		}
		count := func(what string, per int, work func()) {
			counts := r.requests(log, func() { work(); finish() })
			r.recordRequests("writes: "+what, counts.only("create", "update", "patch", "delete", "deletecollection"), float64(per))
			r.recordRequests("reads: "+what, counts.only("get", "list", "page"), float64(per))
		}
		each := fmt.Sprintf(", mean of %d", n)
		r.launch(unthrottled...)
		clone := r.cloneTemplate()
		finish()
		count("a volume made"+each, n, func() { r.provision(n, r.plain) })
		count("a restart", 1, func() { r.launch(unthrottled...); r.awaitStartUp() })
		count(fmt.Sprintf("%s at rest", rest), 1, func() { r.pause(rest) })
		count("a deletion"+each, n, func() { r.remove(n) })
		count("a clone"+each, n, func() { r.provision(n, clone) })
	})
	b.table.sort()
}
