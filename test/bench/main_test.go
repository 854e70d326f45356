package main

import "testing"

func TestChooseRefusesUnknownNamesAndIdleFlags(t *testing.T) {
	for _, c := range []struct {
		only  string
		given []string
		want  int
	}{
		{"", []string{profilesFlag}, len(experiments)},
		{"writes,clone", []string{"only", "scale", profilesFlag}, 2},
		{"writes", []string{"only", pairsFlag}, 0},
		{"burst,bust", []string{"only"}, 0},
	} {
		if chosen, err := choose(c.only, c.given); len(chosen) != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("-only %q with %v: got %d experiments and %v, want %d", c.only, c.given, len(chosen), err, c.want)
		}
	}
}
