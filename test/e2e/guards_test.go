package e2e_test

import (
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// releasedBy gives a PV a claim that does not exist, so that it becomes Released.
func releasedBy(w *harness.World) func(*corev1.PersistentVolume) {
	return func(pv *corev1.PersistentVolume) {
		pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: w.Namespace, Name: "gone", UID: "gone"}
	}
}

func TestOrphanWhoseHandleHasAnUnboundPVIsHeld(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		driver string
		edit   func(*harness.World, *corev1.PersistentVolume)
		phase  corev1.PersistentVolumePhase
	}{
		"static":   {"", func(*harness.World, *corev1.PersistentVolume) {}, corev1.VolumeAvailable},
		"Released": {"", func(w *harness.World, pv *corev1.PersistentVolume) { releasedBy(w)(pv) }, corev1.VolumeReleased},
		"in-tree": {"pxd.portworx.com", func(_ *harness.World, pv *corev1.PersistentVolume) {
			pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{PortworxVolume: &corev1.PortworxVolumeSource{VolumeID: pv.Spec.CSI.VolumeHandle}}
		}, corev1.VolumeAvailable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{Name: c.driver})
			sidecar := w.StartSidecar("--orphan-grace-period=0")
			claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
			pv := w.CreateStaticPV("rescued", volume, func(pv *corev1.PersistentVolume) { c.edit(w, pv) })
			w.WaitFor(pv, "is "+string(c.phase), func() bool { return pv.Status.Phase == c.phase })

			sidecar.Restart()
			w.WaitReason(claim, ledgerv1.ReasonStaticPersistentVolume)
			w.Driver.WantKept(volume)
		})
	}
}

func TestOrphanWhoseHandleHasAnotherIntent(t *testing.T) {
	t.Parallel()
	withSameHandle := func(t *testing.T, edit func(*ledgerv1.IntentSpec)) (*harness.World, *harness.Intent, string) {
		w, sidecar := harness.Start(t)
		claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
		spec := w.WaitIntent(claim, ledgerv1.PhasePending).Spec
		sameHandle := &harness.Intent{
			ObjectMeta: metav1.ObjectMeta{Name: w.Name("same-handle"), Labels: ledgerv1.Labels(w.DriverName)},
			Spec: ledgerv1.IntentSpec{
				Driver: spec.Driver, ClusterID: spec.ClusterID, RecordedAt: metav1.NowMicro(), Size: spec.Size,
				ReclaimPolicy: corev1.PersistentVolumeReclaimRetain, VolumeHandle: volume,
			},
		}
		edit(&sameHandle.Spec)
		w.Create(sameHandle)
		sidecar.Restart()
		w.WaitNoIntent(claim)
		return w, sameHandle, volume
	}
	t.Run("a Retained one keeps the volume", func(t *testing.T) {
		t.Parallel()
		w, sameHandle, volume := withSameHandle(t, func(spec *ledgerv1.IntentSpec) {
			spec.Origin, spec.Published = ledgerv1.OriginAdopted, &ledgerv1.Publication{Name: "gone", UID: "gone"}
		})
		w.WaitFor(sameHandle, "is Retained", func() bool { return sameHandle.Status.Phase == ledgerv1.PhaseRetained })
		w.Driver.WantIntact(volume)
	})
	t.Run("an Untracked one does not", func(t *testing.T) {
		t.Parallel()
		w, _, _ := withSameHandle(t, func(spec *ledgerv1.IntentSpec) { spec.Origin = ledgerv1.OriginAudit })
		w.WaitEmpty()
	})
}

func TestOrphanIsMarkedDiscardedBeforeTheCallAndKeptUntilItSucceeds(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	claim, _ := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume, Stage: sampledriver.OnArrival})
	fault := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal})
	sidecar = sidecar.Restart()
	gate.Wait(1)
	if intent := w.IntentsOf(claim)[0]; !intent.Spec.Discarded {
		t.Errorf("DeleteVolume was sent for an intent without the mark: %+v", intent.Spec)
	}
	gate.Release()
	w.WaitReason(claim, ledgerv1.ReasonDeleteFailed)

	sidecar.Kill()
	fault.Release()
	sidecar.Restart()
	w.WaitEmpty()
	wantCreateCalls(t, w, claim, 2)
}
