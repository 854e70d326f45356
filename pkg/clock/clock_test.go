package clock

import (
	"testing"
	"time"
)

func TestEstimate(t *testing.T) {
	const minute = time.Minute
	sent := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct{ last, took, date, want time.Duration }{
		"a clock that is about right":    {0, 0, 3 * time.Second, 0},
		"a slow clock":                   {0, 0, 3 * minute, 3 * minute},
		"a fast clock":                   {0, 0, -3 * minute, -3*minute + time.Second},
		"a clock that is still slow":     {3 * minute, 0, 3*minute + time.Second, 3 * minute},
		"a clock that was put right":     {3 * minute, 0, time.Second, 0},
		"an answer that was long coming": {0, 10 * minute, 0, 0},
		"a request that was long going":  {0, 10 * minute, 10 * minute, 0},
	} {
		if got := estimate(c.last, sent, sent.Add(c.took), sent.Add(c.date)); got != c.want {
			t.Errorf("%s: %s behind, want %s", name, got, c.want)
		}
	}
}
