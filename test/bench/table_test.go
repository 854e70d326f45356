package main

import "testing"

func TestRowShowsEachSideAndTheRatiosOfPairs(t *testing.T) {
	for want, r := range map[string]row{
		"| rate | 20.0 (10.0 to 90.0, n=3) | 10.0 (4.00 to 30.0, n=3) | 3.00 (1.00 to 5.00, n=3) |": {"rate", [2][]float64{{90, 10, 20}, {30, 10, 4}}},
		"| alone | 3.00 |  |  |":    {"alone", [2][]float64{{3}}},
		"| idle | 0.00 | 0.00 |  |": {"idle", [2][]float64{{0}, {0}}},
	} {
		if got := r.String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
