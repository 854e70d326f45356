package request

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

func TestRulesOutSecondVolume(t *testing.T) {
	fx := newFixture(zones)
	spec := fx.spec(t)
	first := firstPreferred(must(createRequest(spec, nil))(t)).GetSegments()
	elsewhere := pairs{"zone": "elsewhere"}
	for name, c := range map[string]struct {
		volume       driver.Volume
		ours         bool
		claimVersion string
		want         bool
	}{
		"in the first zone":                       {answer(first), false, "7", true},
		"in no particular zone":                   {answer(), false, "7", true},
		"elsewhere, from this request":            {answer(elsewhere), true, "7", true},
		"elsewhere, from another request of ours": {answer(elsewhere), true, "8", false},
		"elsewhere, from another provisioner":     {answer(elsewhere), false, "7", false},
	} {
		pv := fx.publish(t, c.volume)
		pv.Spec.ClaimRef.ResourceVersion = c.claimVersion
		if got := RulesOutSecondVolume(pv, c.ours, spec); got != c.want {
			t.Errorf("a PV %s: got %t, want %t", name, got, c.want)
		}
	}
	same(t, RulesOutSecondVolume(fx.publish(t, answer(elsewhere)), false, newFixture().spec(t)), true)
}
