// Command bench measures the sidecar, and csi-provisioner beside it, on a real
// control plane. The programs take turns, and it prints a Markdown table of
// medians and ranges. Single samples go to standard error as they are taken.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

const (
	pairsFlag    = "pairs"
	profilesFlag = "profiles"
)

// settings are the command line.
type settings struct {
	// upstream is the path of csi-provisioner, or empty to measure only ours.
	upstream string
	pairs    int
	scale    float64
	profiles string
}

// size scales a number of objects.
func (s settings) size(full int) int { return max(1, int(float64(full)*s.scale+0.5)) }

type experiment struct {
	name, about string
	run         func(bench)
	// obeys names those of the flags above that have an effect on it.
	obeys []string
}

var experiments = []experiment{
	{"writes", "API requests for a volume, a clone, a deletion, a restart and at rest; one pair", bench.writes, nil},
	{"burst", "500 claims at once, and then their deletion, unthrottled", bench.burst, []string{pairsFlag, profilesFlag}},
	{"clone", "200 clones of one claim, unthrottled", bench.clones, []string{pairsFlag, profilesFlag}},
	{"restore", "200 restores of one snapshot, unthrottled", bench.restores, []string{pairsFlag, profilesFlag}},
	{"delete-default", "500 deletions at default flags, 100 for upstream; one pair", bench.deletionsAtDefaults, []string{profilesFlag}},
	{"listings", "list requests for 1,000 orphans, adoptions and deletions; ours alone", bench.listings, nil},
	{"failing", "new claims beside 500 that fail in another namespace; ours alone", bench.failing, nil},
	{"memory", "the sidecar and the exporter beside 20,000 volumes of another driver", bench.memory, []string{pairsFlag}},
	{"growth", "CPU for each volume from 1,000 to 10,000 volumes, memory, and an intent's size; ours alone", bench.growth, nil},
	{"burst-default", "100 claims at once, at default flags; one pair", bench.burstAtDefaults, []string{profilesFlag}},
	{"latency", "one claim at a time", bench.latency, []string{pairsFlag}},
	{"report", "the report on 100,000 disks and as many saved PVs, in each format; ours alone", bench.report, nil},
	{"report-live", "the same with the PVs on an API server; ours alone", bench.reportLive, nil},
}

func main() {
	s := settings{upstream: os.Getenv(string(harness.UpstreamProvisioner))}
	only := flag.String("only", "", "the experiments to run, with commas between them (default all)")
	flag.IntVar(&s.pairs, pairsFlag, 3, "runs of each program, in the experiments that repeat")
	flag.Float64Var(&s.scale, "scale", 1, "a factor for every number of objects, such as 0.05 for a quick try")
	flag.StringVar(&s.profiles, profilesFlag, "", fmt.Sprintf("a folder for CPU profiles of the sidecar and the API server, over the first %s of each rate", profileTime))
	flag.Usage = usage
	flag.Parse()

	var given []string
	flag.Visit(func(f *flag.Flag) { given = append(given, f.Name) })
	chosen, err := choose(*only, given)
	switch {
	case err != nil:
	case flag.NArg() > 0:
		err = fmt.Errorf("%q is not a flag; name experiments with -only", flag.Arg(0))
	case s.pairs < 1 || !(s.scale > 0):
		err = errors.New("-pairs and -scale must be above 0")
	default:
		err = s.run(chosen)
	}
	if err != nil {
		progress("bench: %v", err)
		os.Exit(1)
	}
}

func usage() {
	flag.PrintDefaults()
	progress("\nExperiments, with the flags that each obeys besides -scale:")
	for _, e := range experiments {
		progress("  %-15s %s %v", e.name, e.about, e.obeys)
	}
}

// choose returns the experiments in a comma list. It refuses a given flag that none of them obeys.
func choose(only string, given []string) ([]experiment, error) {
	if only == "" {
		return experiments, nil
	}
	var chosen []experiment
	obeyed := []string{"only", "scale"}
	for name := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(experiments, func(e experiment) bool { return e.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no experiment %q; -h lists them", name)
		}
		chosen, obeyed = append(chosen, experiments[i]), append(obeyed, experiments[i].obeys...)
	}
	for _, name := range given {
		if !slices.Contains(obeyed, name) {
			return nil, fmt.Errorf("-%s has no effect on %s; leave it out", name, only)
		}
	}
	return chosen, nil
}

// run carries on after a failed experiment, since a quiet machine is hard to come by.
func (s settings) run(chosen []experiment) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	if s.upstream == "" {
		progress("%s is not set, so upstream is skipped", harness.UpstreamProvisioner)
	}
	fmt.Println(header)
	var failed []string
	for _, e := range chosen {
		progress("experiment %s", e.name)
		start, results := time.Now(), &table{}
		err := harness.Run(ctx, os.Stderr, func(t harness.T) { e.run(bench{settings: s, t: t, table: results}) })
		results.flush()
		progress("experiment %s took %s", e.name, time.Since(start).Round(time.Second))
		if ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			progress("experiment %s failed: %v", e.name, err)
			failed = append(failed, e.name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these failed, and their rows are incomplete: %s", strings.Join(failed, ", "))
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
