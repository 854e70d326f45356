package main

import "testing"

func TestRowShowsMediansRangesAndTheirRatio(t *testing.T) {
	for want, r := range map[string]row{
		"| rate | 20.0 (10.0 to 90.0, n=3) | 5.0 (4.0 to 6.0, n=2) | 4.00 |": {"rate", [2][]float64{{90, 10, 20}, {6, 4}}},
		"| alone | 3.0 |  |  |":   {"alone", [2][]float64{{3}}},
		"| idle | 0.0 | 0.0 |  |": {"idle", [2][]float64{{0}, {0}}},
	} {
		if got := r.String(); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
