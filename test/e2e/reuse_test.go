package e2e_test

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestRetainedVolumeIsFollowedThroughAPVMadeByHand(t *testing.T) {
	t.Parallel()
	for name, sameName := range map[string]bool{"under a new name": false, "under its old name": true} {
		t.Run(name, func(t *testing.T) {
			s := startScenario(t)
			first, firstPV, volume := s.bindAndWrite(s.standardClaim("data"))
			intent := s.DeleteRetained(first, firstPV)
			claim, pv := s.bindByHand("reused", volume, func(pv *corev1.PersistentVolume) {
				if sameName {
					pv.Name = firstPV.Name
				}
			})
			if got := s.waitFollows(pv, volume); got.UID != intent.UID {
				t.Errorf("the volume has a new intent %s, want the old one", got.Name)
			}

			s.DeleteRetained(claim, pv)
			if row := strings.Fields(s.Kubectl("get", "volumeintent", intent.Name, "--no-headers")); !slices.Contains(row, claim.Name) {
				t.Errorf("kubectl shows %q, want the last claim %s", row, claim.Name)
			}
			s.Driver.WantKept(volume)

			s.Order(intent, ledgerv1.Order{Action: ledgerv1.ActionDelete})
			if record := s.waitRecord(volume, ledgerv1.DeletionOrdered).Spec; record.Claim.UID != claim.UID || record.PersistentVolumeName != pv.Name {
				t.Errorf("the record is %+v, want the last claim and PV", record)
			}
			s.WaitEmpty()
		})
	}
}

func TestPVFromABackupWithAStaleClaimDoesNotDeleteARetainedVolume(t *testing.T) {
	s := startScenario(t)
	claim, pv, volume := s.bindAndWrite(s.standardClaim("data"))
	backup := pv.DeepCopy()
	s.DeleteRetained(claim, pv)

	backup.ResourceVersion, backup.UID = "", ""
	s.Create(backup)
	s.WaitReleased(backup)
	s.Driver.WantKept(volume)
	s.WaitVolumePhase(volume, ledgerv1.PhaseRetained)
}

// retainAndDelete uses a volume, and asks for its PV to go under Retain. It waits for no intent.
func (s *scenario) retainAndDelete() (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, string) {
	s.t.Helper()
	claim, pv := s.standardClaim("data").BindAndFill()
	volume := pv.Spec.CSI.VolumeHandle
	s.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	s.DeleteAndWait(claim)
	s.Delete(pv)
	return claim, pv, volume
}

func TestPVThatWaitsForADeniedIntentUpdateSaysWhy(t *testing.T) {
	s := startScenario(t)
	lift := s.DenyOwn(admissionv1.Update, ledgerv1.Plural)
	_, pv, volume := s.retainAndDelete()
	event := s.WaitEvent(pv, "IntentUpdateFailed", harness.Denial, "finalizer")
	if event.Type != corev1.EventTypeWarning || !strings.Contains(strings.ToLower(event.Message), "do not remove") || !s.Exists(pv) {
		t.Errorf("want the PV to stay, with a warning not to remove its finalizer; got %s %q", event.Type, event.Message)
	}

	lift()
	s.WaitGone(pv)
	s.WaitVolumePhase(volume, ledgerv1.PhaseRetained)
	s.Driver.WantKept(volume)
}

func TestFinalizerThatIsStrippedWhileIntentUpdatesAreDeniedLosesNoData(t *testing.T) {
	s := startScenario(t)
	lift := s.DenyOwn(admissionv1.Update, ledgerv1.Plural)
	claim, pv, volume := s.retainAndDelete()
	s.StripFinalizers(pv)
	s.WaitGone(pv)

	s.sidecar.Kill()
	lift()
	s.restart()
	s.WaitHeld(claim, ledgerv1.ReasonStale, volume)
	s.wantLeftAlone(volume)
}
