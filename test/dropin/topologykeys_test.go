package dropin_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// withOneRack has four zones of one node each. The node in d registers a rack as well, whose key sorts first.
func withOneRack(w world) zonedWorld {
	w.t.Helper()
	z := withZones(w, "a", "b", "c")
	z.nodes["d"] = w.Node("d").Zone("d").Topology(w.DriverName+"/rack", "1").Create()
	return z
}

// wantOffered checks the claim's preferred segments, each written as its values in the order of their keys.
func (w world) wantOffered(claim *corev1.PersistentVolumeClaim, want string) {
	w.t.Helper()
	var offered []string
	for _, topology := range w.request(claim).GetAccessibilityRequirements().GetPreferred() {
		var word string
		for _, key := range slices.Sorted(maps.Keys(topology.GetSegments())) {
			word += topology.GetSegments()[key]
		}
		offered = append(offered, word)
	}
	w.Want(strings.Join(offered, " ") == want, "claim %s was offered %q, want %q", claim.Name, offered, want)
}

func TestImmediateClaimsSpreadOverNodesWhoseKeysDiffer(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		full string
		want map[string]int
	}{
		"all have room":        {want: map[string]int{"a": 3, "b": 3, "c": 3, "d": 3}},
		"the odd node is full": {full: "d", want: map[string]int{"a": 6, "b": 3, "c": 3}},
	} {
		t.Run(name, func(t *testing.T) {
			w := withOneRack(newWorld(t))
			if test.full != "" {
				w.fillZone(test.full)
			}
			w.StartSidecar()
			var claims []*corev1.PersistentVolumeClaim
			for i := range 12 {
				claims = append(claims, w.Claim(fmt.Sprint("data-web-", i), w.immediate).Create())
			}
			for _, claim := range claims {
				w.WaitBound(claim)
			}
			got := map[string]int{}
			for _, volume := range w.Driver.Volumes() {
				got[volume.Zone]++
			}
			w.Want(maps.Equal(got, test.want), "the zones have %v volumes, want %v", got, test.want)
			w.wantOffered(claims[0], "b c 1d a")
		})
	}
}

func TestLateBindingOffersNodesWhoseKeysDiffer(t *testing.T) {
	w := withOneRack(newWorld(t))
	// Its segment takes in the node with the rack, and must not be preferred to that node's own.
	w.Node("d2").Zone("d").Create()
	w.StartSidecar()
	for zone, want := range map[string]string{"b": "b c d 1d a", "d": "1d a b c d"} {
		claim, pv := w.Claim("in-"+zone, w.late).On(w.nodes[zone]).Bind()
		w.wantOffered(claim, want)
		w.wantAffinity(pv, zone)
	}
}
