package e2e_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func wantCreateCalls(t *testing.T, w *harness.World, claim *corev1.PersistentVolumeClaim, want int) {
	t.Helper()
	if got := len(w.Driver.Calls(sampledriver.CreateVolume, harness.VolumeName(claim))); got != want {
		t.Errorf("claim %s caused %d CreateVolume calls, want %d", claim.Name, got, want)
	}
}

func TestCrashDuringCreateLeaksNothing(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*harness.World, *corev1.PersistentVolumeClaim){
		"claim deleted": func(w *harness.World, claim *corev1.PersistentVolumeClaim) { w.DeleteAndWait(claim) },
		"finalizers stripped": func(w *harness.World, claim *corev1.PersistentVolumeClaim) {
			w.Update(claim, func() { claim.Finalizers = append(claim.Finalizers, "example.com/keep") })
			w.Delete(claim)
			w.StripFinalizers(claim)
			w.WaitGone(claim)
		},
		"class deleted too": func(w *harness.World, claim *corev1.PersistentVolumeClaim) {
			w.Kubectl("delete", "storageclass", *claim.Spec.StorageClassName)
			w.DeleteAndWait(claim)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, sidecar := harness.Start(t)
			claim, _ := sidecar.KillDuringCreate(w.Claim("data", w.Class("standard").Parameter("type", "gold").Create()))
			lose(w, claim)
			w.WaitIntent(claim, ledgerv1.PhasePending)

			sidecar.Restart()
			w.WaitEmpty()
			wantSameRequests(t, w.Driver.CreateRequests(""))
		})
	}
}

func TestCrashDuringCreateEndsWithOneVolumeForAWaitingClaim(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	claim, volume := sidecar.KillDuringCreate(w.Claim("data", w.Class("standard").Create()))
	sidecar.Restart()
	if got := w.WaitBound(claim).Spec.CSI.VolumeHandle; got != volume {
		t.Errorf("the PV names %s, want the first call's volume %s", got, volume)
	}
	w.Driver.WaitVolumes(1)
}

func TestClaimRecreatedDuringAnOutageGetsItsOwnVolume(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	data := w.Claim("data", w.Class("standard").Create())
	first, _ := sidecar.LeakVolume(data)
	second := data.Create()

	sidecar.Restart()
	pv := w.WaitBound(second)
	w.WaitNoIntent(first)
	if left := w.Driver.WaitVolumes(1)[0]; left.ID != pv.Spec.CSI.VolumeHandle || left.Name != harness.VolumeName(second) {
		t.Errorf("the backend has %+v, want only the second claim's volume", left)
	}
}

func TestInternalAnswerHidesNoVolume(t *testing.T) {
	t.Parallel()
	// The backoff outlasts the test, so it is the loss of the claim that brings the replay.
	w, _ := harness.Start(t, "--retry-interval-start=1h", "--retry-interval-max=1h")
	w.Driver.SetModes(sampledriver.Modes{CreateThenInternal: true})
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	w.WaitReason(claim, ledgerv1.ReasonCreateFailed)
	w.Driver.WaitVolumes(1)

	w.Delete(claim)
	w.WaitEmpty()
}

func TestCallThatOutlivesItsClaimLeaksNothing(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t, "--timeout=1s")
	slow := w.Driver.HoldNextCreate(sampledriver.BeforeEffect)
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	slow.Wait(1)
	w.DeleteAndWait(claim)
	w.WaitReason(claim, ledgerv1.ReasonResolving)

	slow.Release()
	w.Driver.WaitCalls(sampledriver.DeleteVolume, "", 1)
	w.WaitEmpty()
}

func TestOrphanIsResolvedAtOnceAndDeletedAfterTheGracePeriod(t *testing.T) {
	t.Parallel()
	const grace = 6 * time.Second
	w, sidecar := harness.Start(t, "--orphan-grace-period=1h")
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	sidecar = sidecar.Restart()
	orphan := w.WaitReason(claim, ledgerv1.ReasonGracePeriod)
	lost := orphan.Status.ClaimLostAt.Time
	if orphan.Status.Phase != ledgerv1.PhaseOrphaned || orphan.Spec.VolumeHandle != volume || orphan.Status.DeleteAfter.Sub(lost).Round(time.Minute) != time.Hour {
		t.Errorf("want an orphan with handle %s that is due in an hour, got %+v", volume, orphan)
	}
	w.Driver.WantKept(volume)

	// The backend could not answer a late replay, and none is needed.
	w.Must(w.Driver.ForgetNames())
	sidecar.Kill()
	w.StartSidecar("--orphan-grace-period=" + grace.String())
	w.WaitEmpty()
	if waited := w.Driver.Calls(sampledriver.DeleteVolume, "")[0].Start.Time.Sub(lost); waited < grace {
		t.Errorf("the volume was deleted %s after the loss, within the grace period of %s", waited, grace)
	}
	wantCreateCalls(t, w, claim, 2)
	w.WaitEvent(orphan, "OrphanDeleted")
}

func TestNoCallWithoutARecord(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	lift := w.DenyOwn(admissionv1.Create, ledgerv1.Plural)
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	w.WaitEvent(claim, "ProvisioningFailed", harness.Denial)
	w.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
	wantCreateCalls(t, w, claim, 0)

	lift()
	w.WaitBound(claim)
}

func TestRecordsThatFailForEverDelayNothingElse(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t, "--worker-threads=1", "--kube-api-qps=100")
	class := w.Class("standard").Create()
	undeletable, _ := w.Claim("undeletable", class).Bind()
	orphan, _ := sidecar.LeakVolume(w.Claim("orphan", class))
	failing := w.Claim("failing", class).Create()
	for claim, method := range map[*corev1.PersistentVolumeClaim]string{
		undeletable: sampledriver.DeleteVolume, orphan: sampledriver.DeleteVolume, failing: sampledriver.CreateVolume,
	} {
		w.Driver.Fail(sampledriver.Fault{Method: method, Name: harness.VolumeName(claim), Code: codes.Internal})
	}
	w.Delete(undeletable)
	sidecar = sidecar.Restart()
	w.WaitReason(orphan, ledgerv1.ReasonDeleteFailed)
	w.WaitReason(failing, ledgerv1.ReasonCreateFailed)

	leaked, _ := sidecar.LeakVolume(w.Claim("leaked", class))
	sidecar.Restart()
	claim, pv := w.Claim("data", class).Bind()
	w.Delete(claim)
	w.WaitGone(pv)
	w.WaitNoIntent(leaked)
	w.Driver.WaitVolumes(2)
}

func TestDriverRestartDuringCreateLeaksNothing(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	class := w.Class("standard").Create()
	w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	kept, dropped := w.Claim("kept", class).Create(), w.Claim("dropped", class).Create()
	volume := w.Driver.WaitVolumeOf(kept)
	w.Driver.WaitVolumeOf(dropped)

	w.Driver.Kill()
	w.DeleteAndWait(dropped)
	w.WaitReason(dropped, ledgerv1.ReasonResolving)
	w.Driver.Restart()

	w.WaitBound(kept)
	w.WaitNoIntent(dropped)
	if left := w.Driver.WaitVolumes(1)[0]; left.ID != volume {
		t.Errorf("the backend has %s, want %s", left.ID, volume)
	}
}
