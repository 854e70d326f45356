package e2e_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestOrphanIsDeletedAFullGracePeriodAfterARestart(t *testing.T) {
	const grace = 3 * time.Second
	s := startScenario(t, longGrace)
	claim, volume := s.orphanVolume(s.standardClaim("data"))
	orphan := s.WaitReason(claim, ledgerv1.ReasonGracePeriod)
	s.sidecar.Kill()
	s.UpdateStatus(orphan, func() { orphan.Status.ClaimLostAt.Time = orphan.Status.ClaimLostAt.Add(-5 * time.Minute) })

	restarted := time.Now()
	s.restart("--orphan-grace-period=" + grace.String())
	if waited := s.Driver.WaitCalls(sampledriver.DeleteVolume, "", 1)[0].Start.Time.Sub(restarted); waited < grace {
		t.Fatalf("the volume was deleted %s after the restart, within the grace period of %s", waited, grace)
	}
	s.waitRecord(volume, ledgerv1.DeletionOrphaned)
	s.WaitEmpty()
}

func TestVolumeThatWasUsedDuringAShortRollbackIsHeld(t *testing.T) {
	s := startScenario(t)
	class := s.Class("standard").Create()
	ordinary, unused, outage := s.Claim("ordinary", class).CreateStuck()
	claim, volume := s.sidecar.KillDuringCreate(s.Claim("data", class))
	outage.Release()

	// What csi-provisioner does when it runs without --leader-election.
	other := s.OtherProvisioner()
	other.Serve(claim)
	pv := s.WaitBound(claim)
	s.Driver.Fill(volume)
	s.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	s.DeleteAndWait(claim, ordinary)
	other.Remove(pv)

	s.restart()
	s.WaitHeld(claim, ledgerv1.ReasonStale, volume)
	s.waitRecord(unused, ledgerv1.DeletionOrphaned)
	s.wantLeftAlone(volume)
}

func TestPendingIntentThatIsCreatedAgainFromAFileIsHeld(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"create", "apply"} {
		t.Run(verb, func(t *testing.T) {
			s := startScenario(t)
			claim, volume, outage := s.standardClaim("data").CreateStuck()
			saved := filepath.Join(s.Dir, "intent.yaml")
			s.Must(os.WriteFile(saved, []byte(s.Kubectl("get", "volumeintent", harness.VolumeName(claim), "--output=yaml")), 0o600))
			outage.Release()
			pv := s.WaitBound(claim)
			s.Driver.Fill(volume)
			s.DeleteAndWait(s.DeleteRetained(claim, pv))

			s.Kubectl(verb, "--filename", saved)
			s.WaitHeld(claim, ledgerv1.ReasonImported, volume)
			s.wantLeftAlone(volume)
		})
	}
}
