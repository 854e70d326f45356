package stories_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

const holdFlag = "--orphan-policy=Hold"

func TestHoldByFlagOutlastsTheFlag(t *testing.T) {
	s := start(t, holdFlag)
	claim, volume := s.abandon(s.standard("data"))
	s.Driver.WriteData(volume, precious)
	intent := s.waitIntentOf(volume, "is held", func(intent *harness.Intent) bool { return intent.Status.Reason == ledgerv1.ReasonPolicyHold })

	// The orphan that comes later shows that the new sidecar is at work, and deletes.
	s.restart()
	_, later := s.abandon(s.standard("later"))
	s.waitDeleted(later)
	s.waitHeld(claim, ledgerv1.ReasonPolicyHold, volume)
	s.wantLeftAlone(volume)

	s.order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	s.WaitEmpty()
}

func TestHoldByClassOutlastsTheAnnotation(t *testing.T) {
	s := start(t, longGrace)
	class := s.Class("standard").Create()
	claim, volume := s.abandon(s.Claim("data", class))
	s.Driver.WriteData(volume, precious)
	s.WaitReason(claim, ledgerv1.ReasonGracePeriod)
	s.Update(class, func() { class.Annotations = map[string]string{ledgerv1.OrphanPolicyAnnotation: "Hold"} })
	s.restart(longGrace)
	s.waitHeld(claim, ledgerv1.ReasonPolicyHold, volume)

	s.Update(class, func() { class.Annotations[ledgerv1.OrphanPolicyAnnotation] = "Delete" })
	s.restart()
	_, later := s.abandon(s.Claim("later", class))
	s.waitDeleted(later)
	s.wantLeftAlone(volume)
	s.waitHeld(claim, ledgerv1.ReasonPolicyHold, volume)
}

func TestOperatorsHoldKeepsTheVolumeOfAReleasedPV(t *testing.T) {
	s := start(t)
	claim, pv, volume := s.use(s.standard("data"))
	intent := s.waitFollows(pv, volume)
	s.Update(intent, func() { intent.Spec.Hold = true })
	s.DeleteAndWait(claim)
	s.wantKept(volume)

	// Deleting the PV is no way round the hold.
	s.Delete(pv)
	s.restart()
	s.wantKept(volume)

	s.Update(intent, func() { intent.Spec.Hold = false })
	s.waitRecord(volume, ledgerv1.DeletionReleased)
	s.WaitEmpty()
}

func TestHeldVolumeThatIsUnusableDoesNotBlockItsClaim(t *testing.T) {
	s := start(t, holdFlag)
	s.Driver.SetModes(sampledriver.Modes{Reply: backend.ReplyTooSmall})
	reply := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect, Count: 1})
	claim := s.standard("data").Create()
	small := s.Driver.WaitVolumeOf(claim)
	s.Driver.WriteData(small, precious)
	// The driver is mended, and makes a new volume on the next call.
	s.Driver.SetModes(sampledriver.Modes{})
	s.check(s.Driver.ForgetNames())
	reply.Release()

	if got := s.WaitBound(claim).Spec.CSI.VolumeHandle; got == small {
		t.Errorf("the claim is bound to the volume that is too small")
	}
	if got := s.waitHeld(claim, ledgerv1.ReasonPossibleDuplicate, small).Spec.VolumeHandle; got != small {
		t.Errorf("the held intent has the handle %q, want %s", got, small)
	}
	s.wantLeftAlone(small)
}

func TestReleasedPVThatIsSetToRetainAfterAFailedDeletionKeepsItsData(t *testing.T) {
	s := start(t)
	claim, pv, volume := s.use(s.standard("data"))
	call, fail := s.holdDeletion()
	s.Delete(claim)
	call.Wait(1)
	s.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	fail()
	s.wantKept(volume)

	// A call that failed may yet finish, so the volume is not promised to be there.
	s.DeleteAndWait(pv)
	s.restart()
	s.waitHeld(claim, ledgerv1.ReasonDeletionUnconfirmed, volume)
	s.wantLeftAlone(volume)
	s.wantNoRecord(volume)
}
