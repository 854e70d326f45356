package e2e_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

var volumeContext = map[string]string{"subPath": "volumes"}

// startReadingPVs begins a scenario whose driver reads a volume's PV to delete it.
func startReadingPVs(t *testing.T, withoutPV backend.WithoutPV) *scenario {
	t.Helper()
	return startScenarioWith(t, sampledriver.Config{
		Kubeconfig: harness.SharedCluster(t).SidecarKubeconfig, VolumeContext: volumeContext,
		Backend: sampledriver.Backend{Modes: sampledriver.Modes{NameIsID: true, DeleteReadsPV: withoutPV}},
	})
}

// holdWithStandIn stops an orphan's DeleteVolume on its way to the driver, and returns the PV that is there meanwhile.
func (s *scenario) holdWithStandIn() (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume, harness.Rule) {
	s.t.Helper()
	call := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume, Stage: sampledriver.OnArrival})
	claim, volume := s.orphanVolume(s.standardClaim("data"))
	call.Wait(1)
	standIn := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: volume}}
	s.Refresh(standIn)
	return claim, standIn, call
}

func TestDriverThatReadsThePVDeletesVolumesThatHaveNone(t *testing.T) {
	t.Parallel()
	for _, withoutPV := range []backend.WithoutPV{backend.FailsWithoutPV, backend.SkipsWithoutPV} {
		t.Run(string(withoutPV), func(t *testing.T) {
			s := startReadingPVs(t, withoutPV)
			volumes := map[ledgerv1.DeletionReason]string{}
			for reason, cause := range deletionCauses {
				_, volumes[reason] = cause(s, s.standardClaim(strings.ToLower(string(reason))))
			}
			s.WaitEmpty()
			for reason, volume := range volumes {
				s.waitRecord(volume, reason)
			}
		})
	}
}

func TestStandInDescribesTheVolumeAndCannotBeBound(t *testing.T) {
	s := startReadingPVs(t, backend.FailsWithoutPV)
	claim, standIn, call := s.holdWithStandIn()
	intent := s.IntentsOf(claim)[0]
	spec := standIn.Spec
	if csi := spec.CSI; csi.Driver != s.DriverName || csi.VolumeHandle != standIn.Name || spec.StorageClassName != *claim.Spec.StorageClassName {
		t.Errorf("the stand-in names another volume or class: %+v", spec)
	}
	attributes := maps.Clone(spec.CSI.VolumeAttributes)
	delete(attributes, "storage.kubernetes.io/csiProvisionerIdentity")
	if !maps.Equal(attributes, volumeContext) {
		t.Errorf("the stand-in has the attributes %v, want the driver's", attributes)
	}
	if ref := spec.ClaimRef; spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain || ref == nil || ref.UID == "" || ref.UID == claim.UID {
		t.Errorf("want the policy Retain and a claim that never was, got %s and %v", spec.PersistentVolumeReclaimPolicy, ref)
	}
	if _, labelled := standIn.Labels[ledgerv1.StandInLabel]; !labelled || len(standIn.OwnerReferences) != 1 || standIn.OwnerReferences[0].UID != intent.UID {
		t.Errorf("want the stand-in's label and the intent as owner, got %v and %v", standIn.Labels, standIn.OwnerReferences)
	}

	successor := s.Claim(claim.Name, s.Class("other").Create())
	if _, pv := successor.Bind(); pv.UID == standIn.UID {
		t.Error("a new claim got the stand-in")
	}
	s.Refresh(standIn)
	if slices.ContainsFunc(standIn.Finalizers, func(finalizer string) bool { return finalizer != "kubernetes.io/pv-protection" }) {
		t.Errorf("the stand-in has the finalizers %v, want none of ours", standIn.Finalizers)
	}
	if s.Refresh(&intent); intent.Spec.Published != nil || intent.Spec.HeldAs != "" || len(s.Intents()) != 2 {
		t.Errorf("the stand-in was taken for a real PV: %+v", s.Intents())
	}
	call.Release()
	s.waitRecord(standIn.Name, ledgerv1.DeletionOrphaned)
	s.WaitGone(standIn, &intent)
}

func TestStandInKeepsTheFinalizersOfOthers(t *testing.T) {
	const theirs = "example.com/clean-up"
	s := startReadingPVs(t, backend.FailsWithoutPV)
	_, standIn, call := s.holdWithStandIn()
	s.Update(standIn, func() { standIn.Finalizers = append(standIn.Finalizers, theirs) })
	call.Release()
	s.waitRecord(standIn.Name, ledgerv1.DeletionOrphaned)
	s.WaitFor(standIn, "is being deleted", func() bool { return standIn.DeletionTimestamp != nil })
	s.WantFinalizerKept(standIn, theirs)

	s.StripFinalizers(standIn)
	s.WaitEmpty()
}

func TestStandInThatACrashLeftIsUsedAndRemoved(t *testing.T) {
	s := startReadingPVs(t, backend.SkipsWithoutPV)
	_, standIn, call := s.holdWithStandIn()
	s.sidecar.Kill()
	call.Release()
	s.restart()
	s.waitRecord(standIn.Name, ledgerv1.DeletionOrphaned)
	s.WaitEmpty()
}

func TestDeletionThatFailsForADeniedStandInIsRetried(t *testing.T) {
	s := startReadingPVs(t, backend.FailsWithoutPV)
	lift := s.denySidecarsPVs()
	claim, volume := s.orphanVolume(s.standardClaim("data"))
	s.WaitReason(claim, ledgerv1.ReasonDeleteFailed)
	s.wantNoRecord(volume)
	lift()
	s.waitRecord(volume, ledgerv1.DeletionOrphaned)
	s.WaitEmpty()
}

func TestOKWithoutTheStandInProvesNoDeletion(t *testing.T) {
	s := startReadingPVs(t, backend.SkipsWithoutPV)
	s.denySidecarsPVs()
	claim, volume := s.orphanVolume(s.standardClaim("data"))
	s.WaitHeld(claim, ledgerv1.ReasonDeletionUnconfirmed)
	s.Driver.WantNoMoreCalls(sampledriver.DeleteVolume)
	s.Driver.WaitVolumes(1)
	s.wantNoRecord(volume)
}

func TestStandInGoesWhenTheDeletionIsCalledOff(t *testing.T) {
	s := startReadingPVs(t, backend.FailsWithoutPV)
	claim, standIn, _ := s.holdWithStandIn()
	s.sidecar.Kill()
	intent := &s.IntentsOf(claim)[0]
	s.Update(intent, func() { intent.Spec.Hold = true })
	s.restart()
	s.WaitGone(standIn)
	s.Driver.WaitVolumes(1)
}
