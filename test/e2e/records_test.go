package e2e_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// deletionCauses are the ways in which a claim's volume comes to be deleted. Each returns once DeleteVolume is due.
var deletionCauses = map[ledgerv1.DeletionReason]func(*scenario, harness.ClaimBuilder) (*corev1.PersistentVolumeClaim, string){
	ledgerv1.DeletionOrphaned: (*scenario).orphanVolume,
	ledgerv1.DeletionReleased: func(s *scenario, b harness.ClaimBuilder) (*corev1.PersistentVolumeClaim, string) {
		claim, _, volume := s.bindAndWrite(b)
		s.Delete(claim)
		return claim, volume
	},
	ledgerv1.DeletionOrdered: func(s *scenario, b harness.ClaimBuilder) (*corev1.PersistentVolumeClaim, string) {
		claim, pv, volume := s.bindAndWrite(b)
		s.Order(s.DeleteRetained(claim, pv), ledgerv1.Order{Action: ledgerv1.ActionDelete, IssuedBy: operator})
		return claim, volume
	},
}

func TestEachDeletionIsMarkedBeforeTheCallAndRecordedAfterIt(t *testing.T) {
	t.Parallel()
	for reason, cause := range deletionCauses {
		t.Run(string(reason), func(t *testing.T) {
			s := startScenario(t)
			call := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
			claim, volume := cause(s, s.standardClaim("data").Size("3Gi"))
			call.Wait(1)
			intent := s.IntentsOf(claim)[0]
			if !intent.Spec.Discarded {
				t.Error("DeleteVolume was called before the intent was marked")
			}
			s.wantNoRecord(volume)
			released := time.Now().Truncate(time.Second)
			call.Release()
			record := s.waitRecord(volume, reason)
			s.WaitEmpty()

			want := ledgerv1.DeletionSpec{
				Driver: s.DriverName, VolumeHandle: volume, IntentName: intent.Name, Reason: reason,
				Claim:            &ledgerv1.ClaimReference{Namespace: s.Namespace, Name: claim.Name, UID: claim.UID},
				StorageClassName: s.Name("data"), Size: resource.MustParse("3Gi"), DeletedAt: record.Spec.DeletedAt,
			}
			if reason != ledgerv1.DeletionOrphaned {
				want.PersistentVolumeName = harness.VolumeName(claim)
			}
			wide := []string{want.StorageClassName, s.DriverName}
			if reason == ledgerv1.DeletionOrdered {
				want.OrderedBy, wide = operator, append(wide, operator)
			}
			if diff := cmp.Diff(want, record.Spec); diff != "" {
				t.Errorf("the record (-want +got):\n%s", diff)
			}
			if at := record.Spec.DeletedAt; record.Name != string(intent.UID) || at.Time.Before(released) || at.After(time.Now()) {
				t.Errorf("the record is named %s and dated %s, want the intent's UID %s and the time of the answer", record.Name, at, intent.UID)
			}

			head, line, _ := strings.Cut(s.Kubectl("get", "volumedeletions", "--output=wide", "--field-selector=spec.claim.namespace="+s.Namespace), "\n")
			if want := "NAME REASON NAMESPACE CLAIM SIZE HANDLE AGE CLASS DRIVER ORDERED BY"; !slices.Equal(strings.Fields(head), strings.Fields(want)) {
				t.Errorf("kubectl's columns are %q, want %q", head, want)
			}
			const age = 6
			row := append([]string{record.Name, string(reason), s.Namespace, claim.Name, "3Gi", volume}, wide...)
			if got := slices.Delete(strings.Fields(line), age, age+1); !slices.Equal(got, row) {
				t.Errorf("but for the age, kubectl shows %q, want %q", got, row)
			}
		})
	}
}

func TestDeletionOfAnUnusableVolumeIsRecorded(t *testing.T) {
	s := startScenario(t)
	s.Driver.SetModes(sampledriver.Modes{Reply: backend.ReplyTooSmall})
	call := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
	claim := s.standardClaim("data").Create()
	small := s.Driver.WaitVolumeOf(claim)
	s.Driver.SetModes(sampledriver.Modes{})
	call.Release()
	s.waitRecord(small, ledgerv1.DeletionUnusable)
	s.WaitEvent(claim, "ProvisioningFailed", "it has 512Mi, and the claim asked for 1Gi")
	s.WaitBound(claim)
}

func TestIntentWaitsForADeniedRecordAndThePVDoesNot(t *testing.T) {
	t.Parallel()
	for reason, cause := range deletionCauses {
		t.Run(string(reason), func(t *testing.T) {
			s := startScenario(t)
			lift := s.DenyOwn(admissionv1.Create, ledgerv1.DeletionPlural)
			claim, volume := cause(s, s.standardClaim("data"))
			s.waitDeleted(volume)
			s.Eventually("no PV is left", func() error { return harness.Expect(len(s.PVs()) == 0, "one is") })
			intent := s.WaitIntentWhere(claim, "keeps the record", func(intent *harness.Intent) bool { return intent.Status.UnrecordedDeletion != nil })
			kept := *intent.Status.UnrecordedDeletion

			s.restart()
			s.standardClaim("later").Bind()
			if !s.Exists(intent) {
				t.Fatal("the intent went with no record")
			}
			s.wantNoRecord(volume)

			lift()
			if diff := cmp.Diff(kept, s.waitRecord(volume, reason).Spec); diff != "" {
				t.Errorf("the record (-kept +written):\n%s", diff)
			}
			s.WaitGone(intent)
		})
	}
}

func TestPVThatIsSetToRetainAfterAnUnansweredDeletionSaysThatItsVolumeMayBeGone(t *testing.T) {
	s := startScenario(t)
	claim, pv, volume := s.bindAndWrite(s.standardClaim("data"))
	answer := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume, Stage: sampledriver.AfterEffect})
	s.Delete(claim)
	answer.Wait(1)
	s.sidecar.Kill()
	answer.Release()
	s.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	s.restart()

	intent := s.WaitIntentWhere(claim, "is kept by Retain", func(intent *harness.Intent) bool { return intent.Status.Reason == ledgerv1.ReasonReleased })
	if !strings.Contains(intent.Status.Message, "may be gone") {
		t.Errorf("the intent of a deleted volume says only: %s", intent.Status.Message)
	}
	s.waitDeleted(volume)
	s.wantNoRecord(volume)
}

func TestRecordsArePrunedAfterThirtyDays(t *testing.T) {
	s := newScenario(t, sampledriver.Config{})
	record := func(name, driver string, days int) *ledgerv1.VolumeDeletion {
		record := &ledgerv1.VolumeDeletion{
			ObjectMeta: metav1.ObjectMeta{Name: s.Name(name), Labels: ledgerv1.Labels(driver)},
			Spec: ledgerv1.DeletionSpec{
				Driver: driver, VolumeHandle: name, Reason: ledgerv1.DeletionReleased, DeletedAt: metav1.NewTime(time.Now().AddDate(0, 0, -days)),
			},
		}
		s.Create(record)
		return record
	}
	recent, foreign, old := record("recent", s.DriverName, 29), record("foreign", "other."+s.DriverName, 31), record("old", s.DriverName, 31)
	s.restart()
	s.WaitGone(old)
	s.standardClaim("data").Bind()
	for _, kept := range []*ledgerv1.VolumeDeletion{recent, foreign} {
		if !s.Exists(kept) {
			t.Errorf("the record %s was pruned", kept.Name)
		}
	}
}
