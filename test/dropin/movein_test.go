package dropin_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestOlderVolumesAreAdoptedUntouchedAndThenServed(t *testing.T) {
	withEachOtherProvisioner(t, func(w world, other otherProvisioner) {
		class := w.Class("standard").Create()
		other.start(false)
		used, retained, released := w.Claim("used", class).Create(), w.Claim("retained", class).Create(), w.Claim("released", class).Create()
		usedPV, retainedPV, releasedPV := other.serve(used), other.serve(retained), other.serve(released)
		other.retain(retainedPV)
		other.stop()
		w.DeleteAndWait(released)
		w.Driver.WriteData(handle(retainedPV), "kept")
		calls := len(w.Driver.CreateRequests(""))

		w.StartSidecar()
		intent := w.WaitIntent(used, ledgerv1.PhaseBound)
		w.Want(intent.Spec.Origin == ledgerv1.OriginAdopted && intent.Spec.VolumeHandle == handle(usedPV), "the intent is %+v", intent.Spec)
		before := usedPV.DeepCopy()
		w.Refresh(usedPV)
		w.Want(cmp.Equal(before.Spec, usedPV.Spec) && maps.Equal(before.Annotations, usedPV.Annotations), "adoption changed the PV:\n%s", cmp.Diff(before, usedPV))
		w.WaitIntent(retained, ledgerv1.PhaseBound)

		w.Delete(used, retained, retainedPV)
		w.WaitGone(usedPV, retainedPV, releasedPV)
		w.WaitIntent(retained, ledgerv1.PhaseRetained)
		w.Driver.WaitVolumes(1)
		w.Driver.WantData(handle(retainedPV), "kept")
		w.Want(len(w.Driver.CreateRequests("")) == calls, "CreateVolume was sent for a volume that has a PV")
	})
}

func TestAdoptionDoesNotHoldUpANewClaim(t *testing.T) {
	const older = 80
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{})
	for i := range older {
		w.CreateStaticPV(fmt.Sprint("older-", i), fmt.Sprint("older-", i), harness.ProvisionedBy(w.DriverName), harness.Finalized, harness.UnderDelete)
	}
	claim := w.Claim("new", w.Class("late").WaitForConsumer().Create()).Create()
	w.StartSidecar("--worker-threads=1")
	w.Eventually("adoption begins", func() error { return harness.Expect(len(w.Intents()) > 0, "there is no intent") })
	w.SelectNode(claim, w.Node("a").Create())
	w.WaitBound(claim)

	var intents []harness.Intent
	w.Eventually("every PV has a Bound intent", func() error {
		intents = slices.DeleteFunc(w.Intents(), func(intent harness.Intent) bool { return intent.Status.Phase != ledgerv1.PhaseBound })
		return harness.Expect(len(intents) == older+1, "%d have", len(intents))
	})
	// This checks the order of events, not their speed.
	answered := w.Driver.Calls(sampledriver.CreateVolume, "")[0].End.Time
	overtaken := slices.ContainsFunc(intents, func(intent harness.Intent) bool { return intent.Spec.RecordedAt.After(answered) })
	w.Want(overtaken, "the new claim waited for all %d adoptions", older)
}

func TestClaimLeftHalfDoneBindsToTheSameVolume(t *testing.T) {
	withEachOtherProvisioner(t, func(w world, other otherProvisioner) {
		other.start(false)
		claim := other.crashWhileServing(w.Claim("data", w.Class("standard").Create()))
		made := w.Driver.WaitVolumes(1)[0]

		w.StartSidecar()
		pv := w.WaitBound(claim)
		w.Want(handle(pv) == made.ID, "the claim has volume %s, want %s", handle(pv), made.ID)
		w.wantOnlyVolume(pv)
	})
}

func TestLeftoverCloneFinalizerIsReleasedOnceNoClaimWaits(t *testing.T) {
	withEachOtherProvisioner(t, func(w world, other otherProvisioner) {
		class := w.Class("standard").Create()
		other.start(false)
		done, busy := w.Claim("done", class).Create(), w.Claim("busy", class).Create()
		other.serve(done)
		other.serve(busy)
		other.serve(w.Claim("finished-clone", class).CloneOf(done).Create())
		unfinished := other.crashWhileServing(w.Claim("unfinished-clone", class).CloneOf(busy))
		// The sources are not deleted yet: another test's csi-provisioner would release them for us.
		w.WaitFinalizer(done, upstreamCloneFinalizer, true)

		call := w.Driver.HoldNextCreate(sampledriver.BeforeEffect)
		w.StartSidecar()
		w.WaitFinalizer(done, upstreamCloneFinalizer, false)
		call.Wait(1)
		w.Refresh(busy)
		w.Want(slices.Contains(busy.Finalizers, upstreamCloneFinalizer), "the finalizer went while a Pending claim names the source")

		call.Release()
		w.WaitBound(unfinished)
		w.WaitFinalizer(busy, upstreamCloneFinalizer, false)
		w.DeleteAndWait(done, busy)
		w.Driver.WaitVolumes(2)
	})
}

// The source waits for the Pending claim, so refusing that claim would leave each waiting for the other.
func TestHalfDoneCloneOfATerminatingSourceStillEnds(t *testing.T) {
	withEachOtherProvisioner(t, func(w world, other otherProvisioner) {
		class := w.Class("standard").Create()
		other.start(false)
		source := w.Claim("source", class).Create()
		other.serve(source)
		clone := other.crashWhileServing(w.Claim("clone", class).CloneOf(source))
		made := w.Driver.WaitVolumes(2)[1]
		w.Delete(source)

		w.StartSidecar()
		pv := w.WaitBound(clone)
		w.Want(handle(pv) == made.ID, "the clone has volume %s, want %s", handle(pv), made.ID)
		w.WaitGone(source)
	})
}

func TestLeftoverCloneFinalizerDoesNotKeepASourceForAnInvalidClone(t *testing.T) {
	w := withSource(newWorld(t))
	w.wantRefused(w.clone("too-small").Size("1Gi").Create(), "at least that size")
	w.Update(w.source, func() { w.source.Finalizers = append(w.source.Finalizers, upstreamCloneFinalizer) })
	w.DeleteAndWait(w.source)
	w.Driver.WaitVolumes(0)
}
