package stories_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestOrphanIsDeletedAFullGracePeriodAfterARestart(t *testing.T) {
	const grace = 3 * time.Second
	s := start(t, longGrace)
	claim, volume := s.abandon(s.standard("data"))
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
	s := start(t)
	class := s.Class("standard").Create()
	ordinary, unused, outage := s.stick(s.Claim("ordinary", class))
	claim, volume := s.sidecar.DieCreating(s.Claim("data", class))
	outage.Release()

	// What csi-provisioner does when it runs without --leader-election.
	s.CreateStaticPV("", volume, s.reserve(claim.Name), func(pv *corev1.PersistentVolume) {
		pv.Name, pv.Spec.StorageClassName, pv.Annotations = harness.VolumeName(claim), class.Name, map[string]string{provisionedBy: s.DriverName}
	})
	s.Create(&corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: claim.Namespace, GenerateName: claim.Name},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		Type:           corev1.EventTypeNormal, Reason: "ProvisioningSucceeded", Message: "Successfully provisioned volume " + harness.VolumeName(claim),
		Source:         corev1.EventSource{Component: s.DriverName + "_csi-provisioner-0"},
		FirstTimestamp: metav1.Now(), LastTimestamp: metav1.Now(), Count: 1,
	})
	pv := s.WaitBound(claim)
	s.Driver.WriteData(volume, precious)
	s.DeleteAndWait(claim, pv, ordinary)

	s.restart()
	s.waitHeld(claim, ledgerv1.ReasonStale, volume)
	s.waitRecord(unused, ledgerv1.DeletionOrphaned)
	s.wantLeftAlone(volume)
}

func TestPendingIntentThatIsCreatedAgainFromAFileIsHeld(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"create", "apply"} {
		t.Run(verb, func(t *testing.T) {
			s := start(t)
			claim, volume, outage := s.stick(s.standard("data"))
			saved := filepath.Join(s.Dir, "intent.yaml")
			s.check(os.WriteFile(saved, []byte(s.Kubectl("get", "volumeintent", harness.VolumeName(claim), "--output=yaml")), 0o600))
			outage.Release()
			pv := s.WaitBound(claim)
			s.Driver.WriteData(volume, precious)
			s.DeleteAndWait(s.retire(claim, pv))

			s.Kubectl(verb, "--filename", saved)
			s.waitHeld(claim, ledgerv1.ReasonImported, volume)
			s.wantLeftAlone(volume)
		})
	}
}
