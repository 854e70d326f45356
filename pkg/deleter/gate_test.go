package deleter_test

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/deleter"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// The loop never asks for these, so only this test shows that the gate does not trust it.
// The gate has no client and no driver: any step past the check would panic.
func TestGateChecksForItself(t *testing.T) {
	now := time.Now()
	due := func() standing.Facts {
		return standing.Facts{
			Now: now, Confirmed: true, Seen: standing.Seen{ClaimWaiting: true},
			Sidecar: standing.Sidecar{OrphanPolicy: v1alpha1.OrphanPolicyDelete},
			Intent: &standing.Intent{
				ObjectMeta: metav1.ObjectMeta{Name: "pvc-1"},
				Spec: v1alpha1.IntentSpec{
					Origin: v1alpha1.OriginProvisioned, VolumeName: "pvc-1", VolumeHandle: "vol-1",
					ReclaimPolicy: corev1.PersistentVolumeReclaimDelete, DataSharing: v1alpha1.DataSharingNever,
				},
				Status: v1alpha1.IntentStatus{ClaimLostAt: new(metav1.NewMicroTime(now))},
			},
		}
	}
	if reason, at := due().Due(); reason != v1alpha1.DeletionOrphaned || at.After(now) {
		t.Fatalf("the plain case is due as %q at %v, want an orphan that is due now", reason, at)
	}
	for name, change := range map[string]func(*standing.Facts){
		"read from a cache":  func(f *standing.Facts) { f.Confirmed = false },
		"held":               func(f *standing.Facts) { f.Intent.Spec.HeldAs = v1alpha1.ReasonStale },
		"in grace period":    func(f *standing.Facts) { f.Sidecar.GracePeriod = time.Minute },
		"has another intent": func(f *standing.Facts) { f.OtherIntents = []*standing.Intent{{}} },
		"has an unreadable intent from the audit": func(f *standing.Facts) {
			f.OtherIntents = []*standing.Intent{{Unreadable: "why", Spec: v1alpha1.IntentSpec{Origin: v1alpha1.OriginAudit}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := due()
			change(&f)
			if _, err := new(deleter.Gate).Delete(t.Context(), f, nil); !errors.Is(err, deleter.ErrChanged) {
				t.Errorf("got %v, want ErrChanged", err)
			}
		})
	}
}
