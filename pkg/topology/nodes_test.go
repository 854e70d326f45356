package topology

import (
	"slices"
	"testing"
)

func TestMostCommonKeys(t *testing.T) {
	zone, both := []string{"zone"}, []string{"rack", "zone"}
	for name, test := range map[string]struct {
		nodes NodeKeys
		want  []string
	}{
		"none": {},
		"most": {NodeKeys{"a": both, "b": zone, "c": zone}, zone},
		"tie":  {NodeKeys{"a": zone, "b": both, "c": zone, "d": both}, both},
	} {
		// A map's order changes between iterations, and the result must not.
		for range 50 {
			if got := test.nodes.MostCommon(); !slices.Equal(got, test.want) {
				t.Fatalf("%s: got %q, want %q", name, got, test.want)
			}
		}
	}
}
