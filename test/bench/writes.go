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
	b.alternate(cluster, 1, func(r *rig) {
		// finish outlasts a first retry, during which the sidecar looks idle.
		finish := func() {
			r.pause(quiet)
			r.settle()
		}
		count := func(what string, per int, work func()) {
			counts := r.requests(log, what, func() { work(); finish() })
			unit := "in all"
			if per > 1 {
				unit = "for each"
			}
			r.record(counts.total("create", "update", "patch", "delete", "deletecollection")/float64(per), "writes: %s, API writes %s", what, unit)
			r.record(counts.total("get", "list", "page")/float64(per), "writes: %s, API reads %s", what, unit)
		}
		r.launch(unthrottled...)
		clone := r.cloneShape()
		finish()
		count(fmt.Sprintf("%d volumes made", n), n, func() { r.provision(n, r.plain) })
		count("a restart with those", 1, func() { r.launch(unthrottled...); r.awaitStartUp() })
		count(fmt.Sprintf("%s at rest", rest), 1, func() { r.pause(rest) })
		count(fmt.Sprintf("%d deletions", n), n, func() { r.remove(n) })
		count(fmt.Sprintf("%d clones of one claim", n), n, func() { r.provision(n, clone) })
		r.clear()
	})
}
