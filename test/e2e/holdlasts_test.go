package e2e_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

const holdFlag = "--orphan-policy=Hold"

func TestHoldByFlagOutlastsTheFlag(t *testing.T) {
	s := startScenario(t, holdFlag)
	claim, volume := s.orphanVolume(s.standardClaim("data"))
	s.Driver.Fill(volume)
	intent := s.WaitVolumeReason(volume, ledgerv1.ReasonPolicyHold)

	// The orphan that comes later shows that the new sidecar is at work, and deletes.
	s.restart()
	_, later := s.orphanVolume(s.standardClaim("later"))
	s.waitDeleted(later)
	s.WaitHeld(claim, ledgerv1.ReasonPolicyHold, volume)
	s.wantLeftAlone(volume)

	s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	s.WaitEmpty()
}

func TestHoldByClassOutlastsTheAnnotation(t *testing.T) {
	s := startScenario(t, longGrace)
	class := s.Class("standard").Create()
	claim, volume := s.orphanVolume(s.Claim("data", class))
	s.Driver.Fill(volume)
	s.WaitReason(claim, ledgerv1.ReasonGracePeriod)
	s.Update(class, func() { class.Annotations = map[string]string{ledgerv1.OrphanPolicyAnnotation: "Hold"} })
	s.restart(longGrace)
	s.WaitHeld(claim, ledgerv1.ReasonPolicyHold, volume)

	s.Update(class, func() { class.Annotations[ledgerv1.OrphanPolicyAnnotation] = "Delete" })
	s.restart()
	_, later := s.orphanVolume(s.Claim("later", class))
	s.waitDeleted(later)
	s.wantLeftAlone(volume)
	s.WaitHeld(claim, ledgerv1.ReasonPolicyHold, volume)
}

func TestOperatorsHoldKeepsTheVolumeOfAReleasedPV(t *testing.T) {
	s := startScenario(t)
	claim, pv, volume := s.bindAndWrite(s.standardClaim("data"))
	intent := s.waitFollows(pv, volume)
	s.Update(intent, func() { intent.Spec.Hold = true })
	s.DeleteAndWait(claim)
	s.Driver.WantKept(volume)

	// Deleting the PV is no way round the hold.
	s.Delete(pv)
	s.restart()
	s.Driver.WantKept(volume)

	s.Update(intent, func() { intent.Spec.Hold = false })
	s.waitRecord(volume, ledgerv1.DeletionReleased)
	s.WaitEmpty()
}

func TestHeldVolumeThatIsUnusableDoesNotBlockItsClaim(t *testing.T) {
	s := startScenario(t, holdFlag)
	s.Driver.SetModes(sampledriver.Modes{Reply: backend.ReplyTooSmall})
	reply := s.Driver.HoldNextCreate(sampledriver.AfterEffect)
	claim := s.standardClaim("data").Create()
	small := s.Driver.WaitVolumeOf(claim)
	s.Driver.Fill(small)
	// The driver is fixed, and makes a new volume on the next call.
	s.Driver.SetModes(sampledriver.Modes{})
	s.Must(s.Driver.ForgetNames())
	reply.Release()

	if got := s.WaitBound(claim).Spec.CSI.VolumeHandle; got == small {
		t.Errorf("the claim is bound to the volume that is too small")
	}
	if got := s.WaitHeld(claim, ledgerv1.ReasonPossibleDuplicate, small).Spec.VolumeHandle; got != small {
		t.Errorf("the held intent has the handle %q, want %s", got, small)
	}
	s.wantLeftAlone(small)
}

func TestReleasedPVThatIsSetToRetainAfterAFailedDeletionKeepsItsData(t *testing.T) {
	s := startScenario(t)
	claim, pv, volume := s.bindAndWrite(s.standardClaim("data"))
	call, fail := s.holdDeletion()
	s.Delete(claim)
	call.Wait(1)
	s.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	fail()
	s.wantDataKept(volume)

	// A call that failed may yet finish, so the volume is not promised to be there.
	s.DeleteAndWait(pv)
	s.restart()
	s.WaitHeld(claim, ledgerv1.ReasonDeletionUnconfirmed, volume)
	s.wantLeftAlone(volume)
	s.wantNoRecord(volume)
}
