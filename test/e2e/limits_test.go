package e2e_test

import (
	"strings"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestVolumeWithALongHandleAndALargeContextIsBoundClonedAndDeleted(t *testing.T) {
	t.Parallel()
	w, large := harness.New(t), strings.Repeat("x", 300_000)
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Clone: true}, VolumeContext: map[string]string{"large": large}})
	w.Driver.SetModes(sampledriver.Modes{IDFormat: strings.Repeat("h", 5000) + "-{unique}"})
	w.StartSidecar()
	class := w.Class("standard").Create()
	claim, pv := w.Claim("data", class).Bind()
	if len(pv.Spec.CSI.VolumeHandle) < 5000 || pv.Spec.CSI.VolumeAttributes["large"] != large {
		t.Error("the PV lacks the handle or the context")
	}
	clone, _ := w.Claim("clone", class).CloneOf(claim).Bind()

	// An intent whose PV has changed stores the context twice.
	w.Update(pv, func() { pv.Spec.MountOptions = []string{"noatime"} })
	w.WaitIntentWhere(claim, "follows its PV", func(intent *harness.Intent) bool { return intent.Spec.Current != nil })
	w.Delete(claim, clone)
	w.WaitEmpty()
}

func TestVolumeWhoseContextIsOverTheLimitIsMadeOnceAndDeleted(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{VolumeContext: map[string]string{"large": strings.Repeat("x", 600_000)}})
	w.StartSidecar()
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	w.WaitEvent(claim, "ProvisioningFailed", "the limit is 524288", "no other is made")
	w.WaitEmpty()
	w.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
	wantCreateCalls(t, w, claim, 1)
}
