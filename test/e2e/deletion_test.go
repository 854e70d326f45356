package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// bindThroughStaticPV gives a volume one more PV, and binds a claim to that.
func bindThroughStaticPV(w *harness.World, name, handle string, policy corev1.PersistentVolumeReclaimPolicy) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	class := w.Class(name).With(func(class *storagev1.StorageClass) { class.Provisioner = "kubernetes.io/no-provisioner" }).Create()
	w.CreateStaticPV(name, handle, func(pv *corev1.PersistentVolume) {
		pv.Spec.StorageClassName, pv.Spec.PersistentVolumeReclaimPolicy = class.Name, policy
	})
	return w.Claim(name, class).Bind()
}

// retainVolume takes a filled volume through the deletion of its claim and of its PV, which was patched to Retain.
func retainVolume(w *harness.World) (*harness.Intent, string) {
	claim, pv := w.Claim("data", w.Class("standard").Create()).BindAndFill()
	return w.DeleteRetained(claim, pv), pv.Spec.CSI.VolumeHandle
}

func TestPVDeletedBeforeItsClaimStillLosesItsVolume(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	class := w.Class("standard").Create()
	watched, watchedPV := w.Claim("watched", class).BindAndFill()
	unseen, unseenPV := w.Claim("unseen", class).Bind()
	w.Delete(watchedPV)
	w.Driver.WantKept(watchedPV.Spec.CSI.VolumeHandle)
	w.Delete(watched)
	w.WaitGone(watchedPV)

	sidecar.Kill()
	w.Delete(unseenPV, unseen, class)
	w.WaitGone(unseen)
	sidecar.Restart()
	w.WaitEmpty()
}

func TestEditDuringDeleteVolumeNeitherStrandsThePVNorIsLost(t *testing.T) {
	t.Parallel()
	const theirs = "example.com/backup"
	w, _ := harness.Start(t)
	claim, pv := w.Claim("data", w.Class("standard").Create()).Bind()
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume, Stage: sampledriver.AfterEffect})
	w.Delete(claim)
	gate.Wait(1)
	w.Update(pv, func() { pv.Finalizers = append([]string{theirs}, pv.Finalizers...) })
	gate.Release()

	w.WaitFor(pv, "waits for the other finalizer alone", func() bool { return pv.DeletionTimestamp != nil && slices.Equal(pv.Finalizers, []string{theirs}) })
	w.StripFinalizers(pv)
	w.WaitEmpty()
}

func TestFailingDeleteVolumeIsRetriedAndKeepsTheRecords(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	claim, pv := w.Claim("data", w.Class("standard").Create()).Bind()
	intent := w.WaitIntent(claim, ledgerv1.PhaseBound)
	fault := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.NotFound, Message: "no such pool"})
	w.Delete(claim)
	fault.Wait(2)
	w.WaitEvent(pv, "VolumeFailedDelete", "no such pool")
	if !w.Exists(pv) || !w.Exists(intent) {
		t.Error("the PV or the intent is gone, and the volume is not")
	}
	fault.Release()
	w.WaitEmpty()
}

func TestPVPatchedToRetainKeepsItsVolume(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	_, watched := retainVolume(w)

	claim, pv := w.Claim("unseen", w.Class("other").Create()).BindAndFill()
	w.WaitIntent(claim, ledgerv1.PhaseBound)
	sidecar.Kill()
	w.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	w.Delete(claim, pv)
	sidecar.Restart()
	w.WaitGone(pv)
	w.WaitIntent(claim, ledgerv1.PhaseRetained)
	w.Driver.WantKept(watched, pv.Spec.CSI.VolumeHandle)
}

func TestPVFinalizerAndDeletionFollowThePVsPolicy(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	claim, pv := w.Claim("data", w.Class("keep").Retain().Create()).BindAndFill()
	w.WaitFinalizer(pv, harness.PVFinalizer, false)
	for _, policy := range []corev1.PersistentVolumeReclaimPolicy{corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain} {
		w.SetReclaimPolicy(pv, policy)
		w.WaitFinalizer(pv, harness.PVFinalizer, policy == corev1.PersistentVolumeReclaimDelete)
		w.WaitIntentWhere(claim, "has the PV's policy", func(intent *harness.Intent) bool { return intent.Spec.ReclaimPolicy == policy })
	}
	w.Delete(claim)
	w.WaitReleased(pv)
	w.Driver.WantKept(pv.Spec.CSI.VolumeHandle)

	w.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimDelete)
	w.WaitEmpty()
}

func TestAttachedVolumeIsNotDeleted(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Publish: true}})
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	sidecar := w.StartSidecar("--retry-interval-start=1h", "--retry-interval-max=1h")
	pv := w.WaitBound(claim)
	w.Driver.Fill(pv.Spec.CSI.VolumeHandle)
	attachment := w.Attach(pv, "node")
	// A pod's attachment is long known by the time its claim goes.
	sidecar.Restart()
	w.Delete(claim)
	if event := w.WaitEvent(pv, "VolumeDelete", "attached"); event.Type != corev1.EventTypeNormal {
		t.Errorf("the wait for a detach is a %s event", event.Type)
	}
	w.Driver.WantKept(pv.Spec.CSI.VolumeHandle)

	w.Delete(attachment)
	w.WaitEmpty()
}

func TestVolumeWithTwoPVsGoesWithTheLast(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	first, pv := w.Claim("data", w.Class("standard").Create()).BindAndFill()
	second, secondPV := bindThroughStaticPV(w, "restored", pv.Spec.CSI.VolumeHandle, corev1.PersistentVolumeReclaimDelete)

	w.Delete(first)
	w.WaitGone(pv)
	w.WaitIntentWhere(first, "follows the second PV", func(intent *harness.Intent) bool { return intent.Spec.Published.UID == secondPV.UID })
	if event := w.WaitEvent(pv, "VolumeKept", w.Name("restored")); event.Type != corev1.EventTypeWarning {
		t.Errorf("the event's type is %s, want Warning", event.Type)
	}
	w.Driver.WantKept(pv.Spec.CSI.VolumeHandle)

	w.Delete(second)
	w.WaitEmpty()
}

func TestRestoredPVWithAStaleClaimDoesNotDeleteRetainedData(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	intent, volume := retainVolume(w)
	restored := w.CreateStaticPV("restored", volume, releasedBy(w), harness.UnderDelete, harness.ProvisionedBy(w.DriverName))
	w.WaitGone(restored)
	w.WaitEvent(restored, "VolumeKept", intent.Name)
	w.Driver.WantKept(volume)
	if !w.Exists(intent) {
		t.Error("the Retained intent is gone")
	}
}

func TestNewPVTakesARetainedVolumeOver(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	intent, volume := retainVolume(w)
	claim, pv := bindThroughStaticPV(w, "again", volume, corev1.PersistentVolumeReclaimDelete)
	w.WaitFor(intent, "follows the new PV", func() bool { return intent.Spec.Published.UID == pv.UID })
	if row := strings.Fields(w.Kubectl("get", "volumeintents", intent.Name, "--no-headers")); !slices.Contains(row, claim.Name) || !slices.Contains(row, pv.Spec.StorageClassName) {
		t.Errorf("kubectl shows %q, want the new claim and class", row)
	}
	w.Driver.WantIntact(volume)

	w.Delete(claim)
	w.WaitEmpty()
}

func TestDeletingAnIntentOnlyForgetsIt(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	retained, retainedVolume := retainVolume(w)
	class := w.Class("held").Annotate(ledgerv1.OrphanPolicyAnnotation, "Hold").Create()
	live, pv := w.Claim("live", class).BindAndFill()
	fault := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	waiting, lost := w.Claim("waiting", class).Create(), w.Claim("lost", class).Create()
	waitingVolume, lostVolume := w.Driver.WaitVolumeOf(waiting), w.Driver.WaitVolumeOf(lost)
	w.Driver.Fill(waitingVolume)
	w.Driver.Fill(lostVolume)
	w.Delete(lost)

	w.DeleteAndWait(retained, w.WaitIntent(live, ledgerv1.PhaseBound), w.WaitReason(waiting, ledgerv1.ReasonCreateFailed), w.WaitReason(lost, ledgerv1.ReasonPolicyHold))
	w.WaitReason(waiting, ledgerv1.ReasonCreateFailed)
	fault.Release()
	w.WaitIntent(waiting, ledgerv1.PhaseBound)
	if again := w.WaitIntent(live, ledgerv1.PhaseBound); again.Spec.Origin != ledgerv1.OriginAdopted || again.Spec.VolumeHandle != pv.Spec.CSI.VolumeHandle {
		t.Errorf("want the live PV adopted, got %+v", again.Spec)
	}
	w.Driver.WantKept(retainedVolume, pv.Spec.CSI.VolumeHandle, waitingVolume, lostVolume)
	wantCreateCalls(t, w, live, 1)
	if intents := w.Intents(); len(intents) != 2 {
		t.Errorf("there are %d intents, want those of the two claims", len(intents))
	}
}
