package model

import (
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var (
	steps = flag.Int("steps", 100_000, "run the model for at least this many steps")
	seed  = flag.Int("seed", 1, "the seed of the run")
)

// milestones must all be reached, or the run has shown too little.
var milestones = map[string]string{
	"intent":  "Rest Confirm Write Report Prepare Call CreatePV Publish Restore Refuse SetAside Close",
	"cleanup": "Rest Confirm Write Close DeleteVolume",
	"volume":  "Leave Confirm Follow Adopt AddFinalizer DropFinalizer AwaitDetach Reclaim Unlink",
	"source":  "Release",
	"held":    "PolicyHold RetainPolicy Unresolved PossibleDuplicate PersistentVolumeLost SharedData Imported Stale Untracked",
}

// deck has each move as often as its weight says.
var deck = func() (deck []int) {
	for i, m := range moves {
		deck = append(deck, slices.Repeat([]int{i}, m.weight)...)
	}
	return deck
}()

// anyScene spreads rapid's draws, which favour small numbers, over the moves.
// Faults and frozen caches are drawn by themselves, so that they shrink away.
var anyScene = rapid.Custom(func(t *rapid.T) scene {
	s := scene{Seed: rapid.Uint64().Draw(t, "seed")}
	random := rand.New(rand.NewPCG(s.Seed, 1))
	s.Move, s.Variant = pick(random.Int(), deck), random.IntN(1<<20)
	s.Ticks = rapid.SampledFrom([]int{0, 80, 20, 40, 5, 10, 160, 30}).Draw(t, "ticks")
	s.FaultRate = rapid.SampledFrom([]int{0, 0, 5, 25}).Draw(t, "faults")
	if rapid.Bool().Draw(t, "lag") {
		s.Frozen = random.IntN(1 << kinds)
	}
	return s
})

var anyStory = rapid.Custom(func(t *rapid.T) []scene {
	return slices.Concat(rapid.SliceOfN(rapid.SliceOfN(anyScene, 2, 12), 1, 16).Draw(t, "acts")...)
})

func TestPromisesHold(t *testing.T) {
	set := func(name, value string) {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	set("rapid.checks", "20")
	set("rapid.nofailfile", "true")
	total, runs, tally := 0, 0, map[string]int{}
	for m, mode := range modes {
		t.Run(mode.name, func(t *testing.T) {
			for batch, goal := 0, total+*steps/len(modes)+1; total < goal && !t.Failed(); batch++ {
				set("rapid.seed", strconv.Itoa(*seed<<40+m<<32+batch<<12))
				rapid.Check(t, func(t *rapid.T) {
					story := anyStory.Draw(t, "story")
					w, broken := play(mode.Modes, story, false)
					if broken != nil {
						w, _ = play(mode.Modes, story, true)
						t.Fatalf("%s: %s\n%s", broken.promise, broken.detail, strings.Join(w.trace, "\n"))
					}
					total, runs = total+w.steps, runs+1
					for what, count := range w.tally {
						tally[what] += count
					}
				})
			}
		})
	}
	t.Logf("%d steps in %d runs, seed %d", total, runs, *seed)
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%9d  %s", tally[what], what)
	}
	if t.Failed() || strings.Contains(flag.Lookup("test.run").Value.String(), "/") {
		return
	}
	for group, names := range milestones {
		for name := range strings.FieldsSeq(names) {
			if tally[group+": "+name] == 0 {
				t.Errorf("the run never reached %s: %s", group, name)
			}
		}
	}
}
