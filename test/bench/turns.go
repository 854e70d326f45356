package main

import (
	"os"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// side is one of the two programs.
type side int

const (
	ours side = iota
	upstream
)

func (s side) String() string { return [...]string{"ours", "upstream"}[s] }

// bench is what an experiment starts with. What it starts ends with t.
type bench struct {
	settings
	t     harness.T
	table *table
}

func (b bench) must(err error) { harness.Must(b.t, err) }

// within stops whatever body has started, once that returns.
func (b bench) within(body func(bench)) {
	b.must(harness.Run(b.t.Context(), os.Stderr, func(t harness.T) { body(bench{b.settings, t, b.table}) }))
}

func (b bench) startCluster(options harness.Options) *harness.Cluster {
	options.ControlPlane.Stock = true
	return harness.StartCluster(b.t, options)
}

// turns runs body for each program, pairs times over, and swaps their order from pair to pair.
func (b bench) turns(pairs int, cluster func(bench) *harness.Cluster, body func(*run)) {
	for pair := range pairs {
		for _, s := range [...][2]side{{ours, upstream}, {upstream, ours}}[pair%2] {
			if s == upstream && b.upstream == "" {
				continue
			}
			b.within(func(b bench) {
				r := b.newRun(cluster(b), s)
				r.pair = pair
				body(r)
			})
		}
	}
}

// alternate is turns on one cluster, so body must remove its volumes if they would slow the next turn.
func (b bench) alternate(cluster *harness.Cluster, pairs int, body func(*run)) {
	b.turns(pairs, func(bench) *harness.Cluster { return cluster }, body)
}
