package e2e_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// rescue binds a stuck claim to a PV that is made by hand, and writes to the volume.
func (s *scenario) rescue(claim *corev1.PersistentVolumeClaim, volume string, source pvEdit) *corev1.PersistentVolume {
	s.t.Helper()
	s.CreateStaticPV("rescue", "", source, s.reserve(claim.Name), func(pv *corev1.PersistentVolume) {
		pv.Spec.StorageClassName = *claim.Spec.StorageClassName
	})
	s.Driver.Fill(volume)
	return s.WaitBound(claim)
}

// waitStoredHold gives the sidecar the moment that a person would: nobody drops a PV as soon as it is made.
func (s *scenario) waitStoredHold(claim *corev1.PersistentVolumeClaim) {
	s.t.Helper()
	s.WaitIntentWhere(claim, "has stored a hold", func(intent *harness.Intent) bool { return intent.Spec.HeldAs != "" })
}

func TestStuckClaimThatIsBoundByHandKeepsItsData(t *testing.T) {
	t.Parallel()
	// The paths say nothing of the volume, as when the backend picks the folder.
	for name, source := range map[string]pvEdit{"hostPath": hostPath("/mnt/rescued"), "nfs": nfsPath("/exports/rescued")} {
		t.Run(name, func(t *testing.T) {
			s := startScenario(t)
			claim, volume, outage := s.standardClaim("data").CreateStuck()
			pv := s.rescue(claim, volume, source)
			s.WaitIntent(claim, ledgerv1.PhaseOrphaned)
			outage.Release()
			s.WaitHeld(claim, ledgerv1.ReasonClaimBoundElsewhere, volume)

			// The hold outlasts all that showed the rescue.
			s.DeleteAndWait(claim, pv)
			s.restart()
			s.wantLeftAlone(volume)
			s.WaitHeld(claim, ledgerv1.ReasonClaimBoundElsewhere, volume)
		})
	}
}

func TestClaimThatIsBoundByHandWhileTheSidecarIsDownKeepsItsData(t *testing.T) {
	s := startScenario(t)
	claim, volume := s.sidecar.KillDuringCreate(s.standardClaim("data"))
	s.rescue(claim, volume, hostPath("/mnt/rescued"))
	s.Driver.SetModes(sampledriver.Modes{DestructiveReplay: true})
	s.restart()
	s.WaitHeld(claim, ledgerv1.ReasonClaimBoundElsewhere, volume)
	s.wantLeftAlone(volume)
}

func TestRescueThroughANewClaimKeepsTheData(t *testing.T) {
	t.Parallel()
	for name, rescue := range map[string]func(s *scenario, stuck *corev1.PersistentVolumeClaim, volume string){
		"the claim is recreated": func(s *scenario, stuck *corev1.PersistentVolumeClaim, _ string) {
			s.DeleteAndWait(stuck)
			s.bindByHand(stuck.Name, "", hostPath("/mnt/rescued"))
		},
		"the path has the volume's name": func(s *scenario, stuck *corev1.PersistentVolumeClaim, _ string) {
			s.bindByHand("other", "", nfsPath("/exports/"+harness.VolumeName(stuck)))
			s.DeleteAndWait(stuck)
		},
		"the path has the volume's name and is dropped again": func(s *scenario, stuck *corev1.PersistentVolumeClaim, _ string) {
			claim, pv := s.bindByHand("other", "", hostPath("/mnt/"+harness.VolumeName(stuck)+"/files"))
			s.waitStoredHold(stuck)
			s.DeleteAndWait(claim, pv, stuck)
		},
		"the path has the handle, which is not known yet": func(s *scenario, stuck *corev1.PersistentVolumeClaim, volume string) {
			s.bindByHand("other", "", hostPath("/mnt/"+volume))
			s.DeleteAndWait(stuck)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startScenario(t)
			claim, volume, outage := s.standardClaim("data").CreateStuck()
			s.Driver.Fill(volume)
			rescue(s, claim, volume)
			outage.Release()
			s.WaitHeld(claim, ledgerv1.ReasonStaticPersistentVolume, volume)
			s.wantLeftAlone(volume)
		})
	}
}

func TestUnrelatedStaticPVsDoNotHoldAnOrphan(t *testing.T) {
	s := startScenario(t)
	added := s.Driver.AddVolume(sampledriver.Volume{})
	s.Driver.Fill(added.ID)
	claim, volume, outage := s.standardClaim("data").CreateStuck()
	s.bindByHand("logs", "", hostPath("/var/log"))
	s.bindByHand("archive", added.ID)
	s.DeleteAndWait(claim)
	outage.Release()
	s.waitRecord(volume, ledgerv1.DeletionOrphaned)
	s.Driver.WantFilled(added.ID)
}

func TestVolumeThatAStaticPVHadWhileOursWasRefusedIsHeld(t *testing.T) {
	t.Parallel()
	for name, bound := range map[string]bool{"bound": true, "never bound": false} {
		t.Run(name, func(t *testing.T) {
			s := startScenario(t)
			s.denySidecarsPVs()
			claim := s.standardClaim("data").Create()
			volume := s.WaitReason(claim, ledgerv1.ReasonPublishFailed).Spec.VolumeHandle
			pv := s.CreateStaticPV("by-hand", volume, s.reserve("other"))
			s.Driver.Fill(volume)
			if bound {
				other, _ := s.claimOf(pv, "other").Bind()
				s.DeleteAndWait(other)
			}
			s.waitStoredHold(claim)
			s.DeleteAndWait(pv)
			s.DeleteAndWait(claim)
			s.WaitHeld(claim, ledgerv1.ReasonStaticPersistentVolume, volume)
			s.wantLeftAlone(volume)
		})
	}
}

func TestStaticPVThatCameAndWentBeforeTheHandleWasKnownKeepsTheData(t *testing.T) {
	s := startScenario(t)
	claim, volume, outage := s.standardClaim("data").CreateStuck()
	other, pv := s.bindByHand("other", volume)
	s.Driver.Fill(volume)
	s.waitFollows(pv, volume)
	s.DeleteAndWait(other, pv)
	s.WaitVolumePhase(volume, ledgerv1.PhaseRetained)

	s.DeleteAndWait(claim)
	outage.Release()
	s.restart()
	s.Eventually("the first claim's request is settled", func() error {
		s.Driver.WantFilled(volume)
		intents := s.IntentsOf(claim)
		return harness.Expect(len(intents) == 0 || intents[0].Status.Reason.Held(), "its intents are %+v", intents)
	})
	s.Driver.WantKept(volume)
	s.WaitVolumePhase(volume, ledgerv1.PhaseRetained)
}

func TestFolderThatWasUsedAndDroppedBeforeTheHandleWasKnownKeepsItsData(t *testing.T) {
	s := startScenario(t)
	claim, volume, outage := s.standardClaim("data").CreateStuck()
	other, pv := s.bindByHand("other", "", hostPath("/mnt/"+volume))
	s.Driver.Fill(volume)
	s.WaitIntentWhere(claim, "has stored the path's ID", func(intent *harness.Intent) bool { return slices.Contains(intent.Spec.StaticIDs, volume) })
	s.DeleteAndWait(other, pv)
	s.restart()
	s.DeleteAndWait(claim)
	outage.Release()
	s.WaitHeld(claim, ledgerv1.ReasonStaticPersistentVolume, volume)
	s.Driver.WantKept(volume)
}

func TestPVThatIsMadeBeforeADeletionIsRetriedKeepsTheVolume(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]func(volume string) []pvEdit{
		"csi":      func(string) []pvEdit { return nil },
		"hostPath": func(volume string) []pvEdit { return []pvEdit{hostPath("/mnt/" + volume)} },
	} {
		t.Run(name, func(t *testing.T) {
			s := startScenario(t)
			call, fail := s.holdDeletion()
			_, volume := s.orphanVolume(s.standardClaim("data"))
			call.Wait(1)
			claim, pv := s.bindByHand("other", volume, source(volume)...)
			s.Driver.Fill(volume)
			fail()
			s.wantDataKept(volume)
			s.WaitVolumeIntent(volume, "has taken note of the PV", func(intent *harness.Intent) bool {
				return intent.Spec.HeldAs != "" || intent.Spec.Published != nil
			})

			s.DeleteAndWait(claim, pv)
			s.restart()
			s.WaitVolumeIntent(volume, "waits for an operator", func(intent *harness.Intent) bool {
				return intent.Status.Reason.Held() || intent.Status.Phase == ledgerv1.PhaseRetained
			})
			s.wantDataKept(volume)
			s.wantNoRecord(volume)
		})
	}
}
