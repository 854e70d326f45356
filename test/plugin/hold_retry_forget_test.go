package plugin_test

import (
	"testing"

	"google.golang.org/grpc/codes"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestHoldKeepsAVolumeUntilItIsReleased(t *testing.T) {
	o := start(t, longGrace)
	_, _, live := o.inUse("live")
	held, other := o.orphan("held", ledgerv1.ReasonGracePeriod), o.orphan("other", ledgerv1.ReasonGracePeriod)
	o.run("explain", held.Name).want(0, "deletes the volume at", "hold "+held.Name)

	o.run("hold", held.Name, "--yes").want(0)
	o.run("hold", held.Name, "--yes").want(0, "held already")
	o.sidecar.Kill()
	o.StartSidecar()
	o.WaitGone(other)
	o.WaitFor(held, "shows the hold", func() bool { return held.Status.Reason == ledgerv1.ReasonPolicyHold })
	o.wantVolumes(2)

	o.ofDriver("release", "--yes").want(0, "DELETED").without(live.Name)
	o.WaitGone(held)
	o.wantVolumes(1)
}

func TestHoldKeepsTheVolumeOfAReleasedPV(t *testing.T) {
	o := start(t)
	claim, pv, in := o.inUse("data")
	o.ofDriver("hold", "--yes").want(0, "Nothing to do")
	o.run("hold", "pvc/data", "--yes").want(0, "held")
	o.DeleteAndWait(claim)
	o.WaitReleased(pv)
	o.Driver.WantNoMoreCalls(sampledriver.DeleteVolume)

	o.run("explain", in.Name).want(0, "on hold", "The hold keeps the volume", "release "+in.Name).without("The sidecar deletes")
	o.ofDriver("status", "--exit-code").want(2, "ReleasedOnHold", "explain "+in.Name)
	o.run("forget", in.Name, "--yes").want(1, "the hold would be deleted with it")
	o.Driver.WantIntact(in.Spec.VolumeHandle)

	o.run("release", in.Name, "--yes").want(0, "DELETED with its data")
	o.WaitEmpty()
}

func TestReleaseLeavesTheSidecarsOwnHolds(t *testing.T) {
	o := start(t, holdPolicy)
	orphan := o.orphan("data", ledgerv1.ReasonPolicyHold)

	o.run("release", orphan.Name, "--yes").want(1, "`delete`, `restore` or `forget`")
	o.run("retry", orphan.Name, "--yes").want(1, "no call to try again")
	o.wantUntouched(orphan)

	o.run("hold", orphan.Name, "--yes").want(0)
	o.waitReconciled(orphan)
	o.run("release", orphan.Name, "--yes").want(0, "stays held as PolicyHold").without("DELETED")
}

func TestHoldSaysWhenItComesTooLate(t *testing.T) {
	o := start(t, longGrace)
	orphan := o.orphan("data", ledgerv1.ReasonGracePeriod)
	deletion := o.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
	graceEnds := func() {
		o.sidecar.Kill()
		o.StartSidecar()
		deletion.Wait(1)
	}

	o.converse(graceEnds, "y", "hold", orphan.Name).want(1, "too late")
	o.run("restore", orphan.Name, "--yes").want(1, "too late")
	deletion.Release()
	o.WaitEmpty()
}

func TestRetryResolvesAnOrphanThatWasGivenUp(t *testing.T) {
	o, orphan, fault := unresolved(t)

	o.run("retry", orphan.Name, "--yes").want(1, "the array is on fire")
	o.WaitFor(orphan, "is given up again", func() bool { return orphan.Status.Reason == ledgerv1.ReasonUnresolved })
	fault.Release()
	o.wantVolumes(2)

	o.ofDriver("retry", "--reason", "Unresolved", "--yes").want(0)
	o.WaitGone(orphan)
	o.wantVolumes(1)
}

const slowRetryStart, slowRetryMax = "--retry-interval-start=1h", "--retry-interval-max=1h"

func TestRetryCutsTheBackoffOfAWaitingClaimShort(t *testing.T) {
	o := start(t, slowRetryStart, slowRetryMax)
	o.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Internal, Count: 1})
	claim := o.Claim("data", o.class).Create()
	o.WaitReason(claim, ledgerv1.ReasonCreateFailed)

	o.run("delete", "pvc/data", "--yes").want(1, "still waits")
	o.run("retry", "pvc/data", "--yes").want(0, "has PersistentVolume")
	o.WaitBound(claim)
	o.wantVolumes(1)
}

func TestRetryOfAFailedDeletion(t *testing.T) {
	o := start(t, slowRetryStart, slowRetryMax)
	fault := o.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.FailedPrecondition, Message: "it has snapshots"})
	orphan := o.orphan("data", ledgerv1.ReasonDeleteFailed)
	o.ofDriver("status").want(0, "DeleteFailed", "explain "+orphan.Name)

	o.run("retry", orphan.Name, "--yes").want(1, "it has snapshots")
	fault.Release()
	o.run("retry", orphan.Name, "--yes").want(0, "deleted volume")
	o.wantVolumes(0)
}

func TestForgetDropsTheRecordAndKeepsTheVolume(t *testing.T) {
	o := start(t)
	claim, _, live := o.inUse("live")
	kept := o.retained("kept")

	o.ofDriver("forget", "--dry-run").want(0, kept.Name)
	o.wantUntouched(kept)
	o.ofDriver("forget", "--yes").want(0, "no longer protected").without(live.Name)
	if o.Exists(kept) || !o.Exists(live) {
		t.Fatalf("the intents are %v, want only that of the live volume", o.Intents())
	}

	o.run("forget", live.Name, "--yes").want(0, "gets its intent back")
	if back := o.WaitIntent(claim, ledgerv1.PhaseBound); back.UID == live.UID {
		t.Error("the live volume's intent was not deleted")
	}
	o.Driver.WantIntact(kept.Spec.VolumeHandle)
	o.Driver.WantIntact(live.Spec.VolumeHandle)
}
