// Command bench measures the sidecar, and csi-provisioner beside it, on a real
// control plane. It prints a Markdown table of medians and ranges.
//
// Every run gets a control plane of its own, and the two programs take turns.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

// bench is the command line.
type bench struct {
	ctx context.Context
	// upstream is the path of csi-provisioner, or empty to measure only ours.
	upstream               string
	pairs, claims, volumes int
	profile                string
}

type experiment struct {
	name string
	run  func(*bench) ([]row, error)
}

var experiments = []experiment{
	{"default", burst("default flags", nil, nil)},
	{"unthrottled", burst("upstream unthrottled", nil, unthrottled)},
	{"ebs", burst("both at 20 QPS", ebsLimits, ebsLimits)},
	{"latency", (*bench).latency},
	{"writes", (*bench).writes},
	{"neighbours", (*bench).neighbours},
	{"scale", (*bench).scale},
	{"orphans", (*bench).orphans},
	{"binder", (*bench).binderCap},
}

func main() {
	var names []string
	for _, e := range experiments {
		names = append(names, e.name)
	}
	b := &bench{upstream: os.Getenv(string(harness.UpstreamProvisioner))}
	only := flag.String("only", strings.Join(names, ","), "the experiments to run")
	flag.IntVar(&b.pairs, "pairs", 3, "runs of each program in the experiments that are repeated")
	flag.IntVar(&b.claims, "claims", 1000, "claims in a burst, and orphans")
	flag.IntVar(&b.volumes, "volumes", 10000, "volumes of our own in the scale run; another driver gets twice as many")
	flag.StringVar(&b.profile, "profiles", "", "a folder for CPU profiles of our sidecar and the API server, over the first 15 s of a burst")
	flag.Parse()

	chosen := strings.Split(*only, ",")
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			fail(fmt.Errorf("there is no experiment %q; choose from %s", name, strings.Join(names, ", ")))
		}
	}
	if min(b.pairs, b.claims, b.volumes) < 1 {
		fail(fmt.Errorf("-pairs, -claims and -volumes must be at least 1"))
	}
	if b.upstream == "" {
		progress("%s is not set, so upstream is skipped", harness.UpstreamProvisioner)
	}
	var stop context.CancelFunc
	b.ctx, stop = signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()

	fmt.Println("| Figure | Volume Ledger | csi-provisioner | Ratio |\n|---|---|---|---|")
	for _, e := range experiments {
		if !slices.Contains(chosen, e.name) {
			continue
		}
		progress("experiment %s", e.name)
		rows, err := e.run(b)
		if err != nil {
			fail(fmt.Errorf("%s: %w", e.name, err))
		}
		for _, r := range rows {
			fmt.Println(r)
		}
	}
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func fail(err error) {
	fmt.Fprintln(os.Stderr, "bench:", err)
	os.Exit(1)
}
