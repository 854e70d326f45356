package e2e_test

import (
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func (s *scenario) createPlainClass() *storagev1.StorageClass {
	s.t.Helper()
	return s.Class("standard").Parameter("encrypted", "false").Create()
}

func (s *scenario) createSafeClass() {
	s.t.Helper()
	s.Class("standard").Parameter("encrypted", "true").Retain().MountOptions("noatime").Create()
}

// waitClassesSeen waits until the sidecar has seen every change to a class so far. Its watch
// is ordered, so its refusal of a later class shows that.
func (s *scenario) waitClassesSeen() {
	s.t.Helper()
	claim := s.Claim("refused", s.Class("refused").Parameter("csi.storage.k8s.io/typo", "x").Create()).Create()
	s.WaitEvent(claim, "ProvisioningFailed")
	s.DeleteAndWait(claim)
}

// wantSafeVolume waits until the claim is bound on the safe class's terms, and returns its volume, filled.
func (s *scenario) wantSafeVolume(claim *corev1.PersistentVolumeClaim) string {
	s.t.Helper()
	pv := s.WaitBound(claim)
	volume, err := s.Driver.Volume(pv.Spec.CSI.VolumeHandle)
	s.Must(err)
	if spec := pv.Spec; volume.Parameters["encrypted"] != "true" || spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain || !slices.Equal(spec.MountOptions, []string{"noatime"}) {
		s.t.Fatalf("the volume has %v, the policy %s and the options %v, want the new class's", volume.Parameters, spec.PersistentVolumeReclaimPolicy, spec.MountOptions)
	}
	s.Driver.Fill(volume.ID)
	return volume.ID
}

func TestClassThatIsRecreatedWhileTheDriverIsDownDecides(t *testing.T) {
	s := startScenario(t)
	s.waitServing()
	s.Driver.Kill()
	class := s.createPlainClass()
	claim := s.Claim("data", class).Create()
	s.WaitEvent(claim, "ProvisioningFailed")
	s.DeleteAndWait(class)
	s.createSafeClass()
	s.waitClassesSeen()
	s.Driver.Restart()

	volume := s.wantSafeVolume(claim)
	s.Delete(claim)
	s.Driver.WantKept(volume)
	if volumes, intents := s.Driver.Volumes(), s.Intents(); len(volumes) != 1 || len(intents) != 1 {
		t.Errorf("there are %d volumes and %d intents, want one of each: the old request reached no driver", len(volumes), len(intents))
	}
}

func TestClassThatIsRecreatedWhileTheDriverFailsDecides(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stage   sampledriver.Stage
		code    codes.Code
		volumes int
	}{
		"Unavailable":             {sampledriver.BeforeEffect, codes.Unavailable, 1},
		"Internal after creating": {sampledriver.AfterEffect, codes.Internal, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := startScenario(t, slowRetry)
			s.Driver.SetModes(sampledriver.Modes{ForgetOnConflict: true})
			class := s.createPlainClass()
			claim, fail := s.holdCreate(s.Claim("data", class), c.stage, c.code)
			s.DeleteAndWait(class)
			s.createSafeClass()
			fail()

			volume := s.wantSafeVolume(claim)
			if old := s.WaitHeld(claim, ledgerv1.ReasonPossibleDuplicate); old.Spec.Request.Parameters["encrypted"] != "false" {
				t.Errorf("the held intent has %v, want the old request", old.Spec.Request.Parameters)
			}
			s.Delete(claim)
			s.wantLeftAlone(volume)
			s.Driver.WaitVolumes(c.volumes)
		})
	}
}

func TestClaimGetsNoVolumeWhileItsClassIsMissing(t *testing.T) {
	s := startScenario(t, slowRetry)
	class := s.createPlainClass()
	claim, fail := s.holdCreate(s.Claim("data", class), sampledriver.BeforeEffect, codes.Unavailable)
	s.DeleteAndWait(class)
	fail()
	s.Consistently("the backend has no volume", harness.PastGrace, func() error { return harness.Expect(len(s.Driver.Volumes()) == 0, "it has one") })
	s.WaitReason(claim, ledgerv1.ReasonClassMissing)

	s.createSafeClass()
	s.wantSafeVolume(claim)
	s.Driver.WaitVolumes(1)
}

func TestClassThatIsRecreatedWithOnlyAnotherPolicyDecides(t *testing.T) {
	s := startScenario(t, slowRetry)
	class := s.Class("standard").Create()
	claim, fail := s.holdCreate(s.Claim("data", class), sampledriver.AfterEffect, codes.Internal)
	s.DeleteAndWait(class)
	s.Class("standard").Retain().Create()
	fail()

	volume := s.WaitBound(claim).Spec.CSI.VolumeHandle
	s.Driver.Fill(volume)
	s.DeleteAndWait(claim)
	s.Driver.WantKept(volume)
	s.Driver.WaitVolumes(1)
}

func TestFlagsThatChangeWhileAClaimWaitsDecide(t *testing.T) {
	s := startScenario(t, "--default-fstype=ext4")
	claim, _ := s.sidecar.KillDuringCreate(s.standardClaim("data"))
	s.restart("--default-fstype=xfs")
	if got := s.WaitBound(claim).Spec.CSI.FSType; got != "xfs" {
		t.Errorf("the PV has the file system %q, want the new flag's", got)
	}
}
