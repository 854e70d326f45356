package request

import "testing"

func TestAccounts(t *testing.T) {
	w := newWorld(zones)
	spec := w.spec(t)
	first := firstPreferred(must(CreateVolume(spec, nil))(t)).GetSegments()
	elsewhere := pairs{"zone": "elsewhere"}
	for name, c := range map[string]struct {
		reach        pairs
		ours         bool
		claimVersion string
		want         bool
	}{
		"in the first zone":                     {first, false, "7", true},
		"in no particular zone":                 {nil, false, "7", true},
		"elsewhere, of this very request":       {elsewhere, true, "7", true},
		"elsewhere, of another request of ours": {elsewhere, true, "8", false},
		"elsewhere, of another provisioner":     {elsewhere, false, "7", false},
	} {
		pv := w.publish(t, answer(c.reach))
		pv.Spec.ClaimRef.ResourceVersion = c.claimVersion
		if got := Accounts(pv, c.ours, spec); got != c.want {
			t.Errorf("a PV %s: got %t, want %t", name, got, c.want)
		}
	}
	same(t, Accounts(w.publish(t, answer(elsewhere)), false, newWorld().spec(t)), true)
}
