package placement

import (
	"testing"
	"time"
)

func TestDelay(t *testing.T) {
	for _, c := range []struct {
		attempt int
		jitter  float64
		want    time.Duration
	}{
		{0, 0, 20 * time.Second},
		{0, 1, 0},
		{1, 0.5, 30 * time.Second},
		{2, 0, time.Minute},
		{1000, 0.25, 55 * time.Second},
	} {
		if got := delay(20*time.Second, time.Minute, c.attempt, c.jitter); got != c.want {
			t.Errorf("attempt %d with jitter %v waits %s, want %s", c.attempt, c.jitter, got, c.want)
		}
	}
}
