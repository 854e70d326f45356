package restore_test

import (
	"maps"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestAllIntentsDeleted(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t, quickClient)
	e, sidecar := createVolumeSet(w, sidecar)
	deleteAllIntents(w)
	w.WaitIntent(e.bound, ledgerv1.PhaseBound)
	w.WaitIntent(e.released, ledgerv1.PhaseBound)

	sidecar.Kill()
	deleteAllIntents(w)
	sidecar.Restart()
	e.wantServed(w)
}

func TestCRDDeletedAndReinstalled(t *testing.T) {
	t.Parallel()
	w, sidecar := onOwnCluster(t)
	e, _ := createVolumeSet(w, sidecar)
	w.Kubectl("delete", "crd", ledgerv1.Plural+"."+ledgerv1.GroupName)

	waiting := w.Claim("waiting", w.Class("other").Create()).Create()
	w.WaitEvent(waiting, "ProvisioningFailed")
	if calls := w.Driver.CreateRequests(harness.VolumeName(waiting)); len(calls) > 0 {
		t.Errorf("there were %d calls with no ledger to record them", len(calls))
	}
	w.Driver.WantKept(e.volumes...)

	// The sidecar has run all along.
	w.Cluster.InstallChart(t)
	volume := w.WaitBound(waiting).Spec.CSI.VolumeHandle
	w.Driver.Fill(volume)
	e.volumes = append(e.volumes, volume)
	e.wantServed(w)
}

// restoreIntents creates copies as a backup tool would: with no status, UID or version.
func restoreIntents(w *harness.World, backup []harness.Intent, edit func(*harness.Intent)) {
	for _, intent := range backup {
		restored := &harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: intent.Name, Labels: maps.Clone(intent.Labels)}, Spec: intent.Spec}
		edit(restored)
		w.Create(restored)
	}
}

func TestIntentsRestoredIntoTheSameCluster(t *testing.T) {
	t.Parallel()
	// A record cannot be aged in place, so its copy is: the API server sees no difference.
	dayOld := func(intent *harness.Intent) {
		intent.Spec.RecordedAt.Time = intent.Spec.RecordedAt.Add(-24 * time.Hour)
	}
	byVelero := func(intent *harness.Intent) { intent.Labels["velero.io/restore-name"] = "nightly" }
	for name, c := range map[string]struct {
		early bool
		edit  func(*harness.Intent)
	}{
		"settled, a day later":           {false, dayOld},
		"taken in mid-call, a day later": {true, dayOld},
		"taken in mid-call, by Velero":   {true, byVelero},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, sidecar := harness.Start(t, quickClient)
			e, sidecar := createVolumeSet(w, sidecar)
			backup := w.Intents()
			if c.early {
				backup = append(e.early, w.IntentsOf(e.held)...)
			}
			sidecar.Kill()
			deleteAllIntents(w)
			restoreIntents(w, backup, c.edit)

			sidecar.Restart()
			w.WaitReason(e.retained, ledgerv1.ReasonImported)
			w.WaitReason(e.held, ledgerv1.ReasonImported)
			e.wantServed(w)
		})
	}
}

func TestIntentsRestoredIntoAnotherCluster(t *testing.T) {
	t.Parallel()
	original, sidecar := harness.Start(t, quickClient)
	e, _ := createVolumeSet(original, sidecar)
	other := harness.StartCluster(t, harness.Options{}).NewNamedWorld(t, original.Namespace)
	other.Driver = original.Driver
	other.Class("standard").Create()
	other.StartSidecar(quickClient)

	for _, backup := range [][]harness.Intent{original.Intents(), e.early} {
		restoreIntents(other, backup, func(*harness.Intent) {})
		for _, intent := range backup {
			other.WaitReason(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: intent.Spec.Claim.Name, UID: intent.Spec.Claim.UID}}, ledgerv1.ReasonImported)
		}
		other.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
		other.Driver.WantIntact(e.volumes...)
		deleteAllIntents(other)
	}
	e.wantServed(original)
}
