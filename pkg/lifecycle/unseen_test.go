package lifecycle_test

import (
	"testing"
	"time"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func hadPV(v *lifecycle.View) { v.Memory.HadPV, v.Memory.SawClaim = true, true }

func TestPVThatWentBeforeThePublishedMark(t *testing.T) {
	decide(t, lifecycle.Next, hadPV, []decision{
		{"handle not stored", all(made, noClaim), "Write handle PersistentVolumeLost"},
		{"handle not stored, says the cache", all(made, noClaim, cached), "Confirm"},
		{"handle stored", all(handled, noClaim), "Write PersistentVolumeLost"},
		{"the claim was never bound", made, "CreatePV"},
	})
}

func TestPVThatCameWhileNoSidecarRan(t *testing.T) {
	older := func(p *lifecycle.PV) { p.Created = now.Add(-time.Minute) }
	wasBound := func(v *lifecycle.View) { v.Intent.Status.Phase = v1alpha1.PhaseBound }
	decide(t, lifecycle.Next, all(published, retaining, wasBound, noClaim), []decision{
		{"may have stood beside ours", holder(second, older), "Write published"},
		{"so it does not take over", all(holder(second, older), shared), "Rest Retained"},
		{"one that came since does", holder(second), "Close"},
	})
}

func TestVolumeOfAClaimThatAnotherNodeServed(t *testing.T) {
	decide(t, lifecycle.Next, all(made, named(elsewhere), holder(elsewhere)), []decision{
		{"is not that PV's, whatever its handle", all(), "SetAside"},
	})
}

func TestOrdersOnAHeldIntentWhoseClaimWaits(t *testing.T) {
	decide(t, lifecycle.Next, all(inDoubt, prepared, heldAs(v1alpha1.ReasonStale)), []decision{
		{"delete clears the way", order(v1alpha1.ActionDelete), "Call"},
		{"retry", order(v1alpha1.ActionRetry), "Refuse"},
	})
}
