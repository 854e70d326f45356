package e2e_test

import (
	"strings"
	"testing"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestVolumeWithTwoFormsOfItsHandleIsOneVolume(t *testing.T) {
	t.Parallel()
	for driver, c := range map[string]struct{ format, theirs, byHand string }{
		efs:   {"efs:fs-1::fsap-{unique}", "efs:", ""},
		gcePD: {"projects/shop/zones/multi-zone/disks/{name}", "multi-zone", "europe-west1-b"},
	} {
		t.Run(driver, func(t *testing.T) {
			s := startScenarioWith(t, sampledriver.Config{Name: driver})
			s.Driver.SetModes(sampledriver.Modes{IDFormat: c.format})
			inOtherForm := func(handle string) string { return strings.Replace(handle, c.theirs, c.byHand, 1) }

			// A Released PV, and an orphan, whose volumes are in use under the other form of their handles.
			claim, _, released := s.bindAndWrite(s.standardClaim("released"))
			s.bindByHand("beside-released", inOtherForm(released))
			s.DeleteAndWait(claim)
			claim, orphan, outage := s.standardClaim("orphan").CreateStuck()
			s.bindByHand("beside-orphan", inOtherForm(orphan))
			s.Driver.Fill(orphan)
			s.DeleteAndWait(claim)
			s.waitNonePending()
			outage.Release()

			claim, pv, retained := s.bindAndWrite(s.standardClaim("retained"))
			intent := s.DeleteRetained(claim, pv)
			_, pv = s.bindByHand("reused", inOtherForm(retained))
			s.Driver.WantKept(released, orphan, retained)
			if got := s.waitFollows(pv, retained); got.UID != intent.UID {
				t.Errorf("the reused volume has a new intent %s, want the old one", got.Name)
			}

			s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete})
			s.WaitFor(intent, "has refused the order", func() bool { return intent.Status.RefusedOrder != nil })
			s.Driver.WantFilled(released, orphan, retained)
		})
	}
}
