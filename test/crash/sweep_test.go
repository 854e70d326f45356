package crash

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
)

var (
	all     = flag.Bool("all", false, "run every point, and not a slice")
	points  = flag.Int("points", 12, "how many points a slice has")
	seed    = flag.Uint64("seed", 0, "chooses the slice; 0 picks a seed")
	workers = flag.Int("workers", 8, "how many sidecars run side by side")
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{SnapshotCRDs: true}) }

func TestSweep(t *testing.T) {
	t.Parallel()
	sweep(t, "")
}

func TestUpstream(t *testing.T) { sweep(t, harness.UpstreamProvisioner.Path(t)) }

func sweep(t *testing.T, binary string) {
	if *workers < 1 || *points < 1 {
		t.Fatal("-workers and -points must be at least 1")
	}
	if *seed == 0 {
		*seed = rand.Uint64N(1e9) + 1
	}
	began := time.Now()
	random := rand.New(rand.NewPCG(*seed, 0))
	fmt.Printf("crash sweep: -seed=%d\n", *seed)

	plans := enumerate(t, binary, random)
	found := len(plans)
	// Mixing the scenarios spreads their waits, too.
	random.Shuffle(len(plans), func(i, j int) { plans[i], plans[j] = plans[j], plans[i] })
	if !*all {
		plans = plans[:min(*points, found)]
	}
	fmt.Printf("crash sweep: found %d points, running %d\n", found, len(plans))

	var (
		mu   sync.Mutex
		done int
		// mostlyMissed counts the points that most claims did not pass.
		mostlyMissed int
		total        summary
		byScenario   = map[string]*summary{}
	)
	for _, s := range scenarios {
		byScenario[s.name] = &summary{}
	}
	inParallel(plans, func(_ int, p plan) {
		t.Run(p.String(), func(t *testing.T) {
			outcome := crash(t, p)
			if err := outcome.Err(); err != nil && binary == "" {
				t.Error(err)
			} else if err != nil {
				t.Log(err)
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			if outcome.missed > len(outcome.cases) {
				mostlyMissed++
			}
			total.add(outcome)
			byScenario[p.scenario.name].add(outcome)
			fmt.Printf("[%d/%d %s] %s: %d cases, %d missed; %s\n", done, len(plans), time.Since(began).Round(time.Second), p, len(outcome.cases), outcome.missed, outcome.Result)
		})
	})

	fmt.Print("\n| Scenario | Cases | Leaked | Lost | Stuck | Held |\n|---|--:|--:|--:|--:|---|\n")
	for _, s := range scenarios {
		printRow(s.name, *byScenario[s.name])
	}
	printRow("all", total)
	byOutage := map[string]int{}
	for _, name := range total.cases {
		byOutage[name]++
	}
	fmt.Printf("\nCases by outage: %v\n", byOutage)
	fmt.Printf("%d points in %s. %d more claims did not pass their point, and do not count as cases.\n", done, time.Since(began).Round(time.Second), total.missed)
	if mostlyMissed > done/3 {
		t.Errorf("most claims missed %d of the %d points: the traces do not describe the sidecar", mostlyMissed, done)
	}
	if *all && done == found && binary == "" {
		for _, s := range scenarios {
			for _, o := range s.outages {
				if byOutage[o.name] == 0 {
					t.Errorf("the outage %s of %s never had anything to act on", o.name, s.name)
				}
			}
		}
	}
}

func printRow(name string, r summary) {
	fmt.Printf("| %s | %d | %d | %d | %d | %s |\n", name, len(r.cases), len(r.Leaked), len(r.Lost), len(r.Stuck), r.HeldByReason())
}

// traced are the scenarios and policies to trace. A slice takes some of the scenarios, each under one policy.
func traced(binary string, random *rand.Rand) (traces []plan) {
	fitting := scenarios
	if binary != "" {
		fitting = basics
	}
	for _, s := range fitting {
		policies := []corev1.PersistentVolumeReclaimPolicy{corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain}
		if s.deleteOnly {
			policies = policies[:1]
		} else if s.retainOnly {
			policies = policies[1:]
		} else if !*all {
			policies = policies[random.IntN(2):][:1]
		}
		for _, policy := range policies {
			traces = append(traces, plan{binary: binary, scenario: s, policy: policy})
		}
	}
	if *all {
		return traces
	}
	random.Shuffle(len(traces), func(i, j int) { traces[i], traces[j] = traces[j], traces[i] })
	return traces[:min(len(traces), (*points+1)/2)]
}

// enumerate returns a plan for each point of each trace.
func enumerate(t *testing.T, binary string, random *rand.Rand) (plans []plan) {
	traces := traced(binary, random)
	steps := make([][]step, len(traces))
	inParallel(traces, func(i int, p plan) {
		// A trace is no subtest, so that -run can select a point without it.
		var result oracle.Result
		err := harness.Run(t.Context(), t.Output(), func(t harness.T) { steps[i], result = discover(t, p) })
		if err != nil || binary == "" && (steps[i] == nil || result.Err() != nil) {
			t.Errorf("tracing %s with no faults found %d steps: %v", p, len(steps[i]), cmp.Or(err, result.Err()))
		}
	})
	for i, p := range traces {
		t.Logf("%s takes the steps %v", p, steps[i])
		// Steps of different loops come in either order, and a seed must choose the same ones.
		slices.SortStableFunc(steps[i], func(a, b step) int { return cmp.Compare(a.kind, b.kind) })
		for _, s := range steps[i] {
			for _, m := range []moment{killBefore, killAfter, replyLost} {
				if m != replyLost || !p.scenario.killsOnly() {
					p.point = point{m, s}
					plans = append(plans, p)
				}
			}
		}
	}
	return plans
}

func inParallel(plans []plan, do func(int, plan)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, *workers)
	for i, p := range plans {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			do(i, p)
		})
	}
	running.Wait()
}
