package clock

import (
	"net/http"
	"testing"
	"time"
)

// serverAhead is an API server whose clock is ahead.
type serverAhead struct{ ahead time.Duration }

func (d serverAhead) RoundTrip(*http.Request) (*http.Response, error) {
	date := time.Now().Add(d.ahead).UTC().Format(http.TimeFormat)
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Date": {date}}, Body: http.NoBody}, nil
}

func TestAJumpIsNotTakenForTimeThatHasPassed(t *testing.T) {
	before := Now()
	for _, ahead := range []time.Duration{time.Hour, 0} {
		response, err := Follow(serverAhead{ahead}).RoundTrip(&http.Request{})
		if err != nil || response.Body.Close() != nil {
			t.Fatal(err)
		}
		if jump, passed := Now().Sub(before), Now().Sub(NotBeforeLastSet(before)); (jump-ahead).Abs() > time.Minute || passed > time.Minute {
			t.Errorf("with a server %s ahead the clock has moved by %s, and %s have passed", ahead, jump, passed)
		}
	}
}

func TestEstimate(t *testing.T) {
	const minute = time.Minute
	sent := time.Unix(1_800_000_000, 0)
	for name, c := range map[string]struct{ last, took, date, want time.Duration }{
		"a clock that is about right": {0, 0, 3 * time.Second, 0},
		"a slow clock":                {0, 0, 3 * minute, 3 * minute},
		"a fast clock":                {0, 0, -3 * minute, -3*minute + time.Second},
		"a clock that is still slow":  {3 * minute, 0, 3*minute + time.Second, 3 * minute},
		"a clock that was corrected":  {3 * minute, 0, time.Second, 0},
		"a slow response":             {0, 10 * minute, 0, 0},
		"a slow request":              {0, 10 * minute, 10 * minute, 0},
	} {
		if got := estimate(c.last, sent, sent.Add(c.took), sent.Add(c.date)); got != c.want {
			t.Errorf("%s: %s behind, want %s", name, got, c.want)
		}
	}
}
