package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func classOfTier(w *harness.World, tier string) *storagev1.StorageClass {
	return w.Class("standard").Parameter("type", tier).Create()
}

func recreateWithTier(w *harness.World, class *storagev1.StorageClass, tier string) *storagev1.StorageClass {
	w.DeleteAndWait(class)
	return classOfTier(w, tier)
}

func waitTierRecorded(w *harness.World, claim *corev1.PersistentVolumeClaim, tier string) {
	w.WaitIntentWhere(claim, "is in doubt about tier "+tier, func(intent *harness.Intent) bool {
		return intent.Name == harness.VolumeName(claim) && intent.Spec.InDoubt && intent.Spec.Request.Parameters["type"] == tier
	})
}

func supersededIntents(w *harness.World) []harness.Intent {
	return slices.DeleteFunc(w.Intents(), func(intent harness.Intent) bool { return intent.Spec.Origin != ledgerv1.OriginSuperseded })
}

// claimInDoubt starts a world whose one claim, of the tier "typo", gets the answer for ever and no volume.
func claimInDoubt(t *testing.T, code codes.Code) (*harness.World, *harness.Sidecar, *storagev1.StorageClass, *corev1.PersistentVolumeClaim, harness.Rule) {
	w, sidecar := harness.Start(t, "--kube-api-qps=100")
	fault := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: code})
	class := classOfTier(w, "typo")
	claim := w.Claim("data", class).Create()
	waitTierRecorded(w, claim, "typo")
	return w, sidecar, class, claim, fault
}

func TestCorrectedClassBindsAndTheOldRequestIsHeld(t *testing.T) {
	t.Parallel()
	w, _, class, claim, fault := claimInDoubt(t, codes.Internal)
	recreateWithTier(w, class, "gold")
	waitTierRecorded(w, claim, "gold")
	fault.Release()
	w.WaitBound(claim)
	if got := w.Driver.WaitVolumes(1)[0].Parameters["type"]; got != "gold" {
		t.Errorf("the volume has the tier %q, want the corrected class's", got)
	}

	old := w.WaitHeld(claim, ledgerv1.ReasonPossibleDuplicate)
	if !strings.HasPrefix(old.Name, harness.VolumeName(claim)+"-") || old.Spec.Request.Parameters["type"] != "typo" || old.Spec.VolumeName != harness.VolumeName(claim) {
		t.Errorf("want the old request under a suffixed name, got %+v", old)
	}
	w.Delete(claim)
	w.Driver.WaitVolumes(0)
	w.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
	if !w.Exists(old) {
		t.Error("the possible duplicate was dropped with its claim")
	}
}

func TestRefusedRequestInDoubtIsSupersededWhenARebuiltOneDiffers(t *testing.T) {
	t.Parallel()
	w, _, class, claim, _ := claimInDoubt(t, codes.Aborted)
	refuseCreates(w).Wait(2)
	if copies := supersededIntents(w); len(copies) > 0 {
		t.Fatalf("an unchanged request was superseded: %+v", copies)
	}
	recreateWithTier(w, class, "gold")
	w.WaitHeld(claim, ledgerv1.ReasonPossibleDuplicate)
}

func TestChangedFlagsSupersedeAFailingRequest(t *testing.T) {
	t.Parallel()
	w, sidecar, _, claim, fault := claimInDoubt(t, codes.Internal)
	sidecar.Kill()
	w.StartSidecar("--default-fstype=xfs")
	w.WaitHeld(claim, ledgerv1.ReasonPossibleDuplicate)
	fault.Release()
	if got := w.WaitBound(claim).Spec.CSI.FSType; got != "xfs" {
		t.Errorf("the PV has the file system %q, want the new flag's", got)
	}
}

func TestRunningRequestFollowsItsClaimToAnotherNodeOnlyAfterTenMinutes(t *testing.T) {
	t.Parallel()
	w, _ := harness.Start(t)
	w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Aborted})
	claim := w.Claim("data", w.Class("standard").Create()).Annotate(harness.SelectedNodeAnnotation, "first").Create()
	w.WaitReason(claim, ledgerv1.ReasonCreating)
	w.Update(claim, func() { claim.Annotations[harness.SelectedNodeAnnotation] = "second" })
	intent := w.WaitIntentWhere(claim, "is outdated", func(intent *harness.Intent) bool { return intent.Status.OutdatedAt != nil })
	age := func(by time.Duration) {
		w.UpdateStatus(intent, func() { intent.Status.OutdatedAt.Time = time.Now().Add(-by) })
	}

	age(5 * time.Minute)
	w.Driver.WaitCalls(sampledriver.CreateVolume, "", len(w.Driver.CreateRequests(""))+2)
	wantSameRequests(t, w.Driver.CreateRequests(""))
	age(11 * time.Minute)
	w.WaitHeld(claim, ledgerv1.ReasonPossibleDuplicate)
	w.WaitIntentWhere(claim, "is for the second node", func(intent *harness.Intent) bool { return intent.Spec.SelectedNode == "second" })
}

func TestPossibleDuplicatesOfAClaimAreBounded(t *testing.T) {
	t.Parallel()
	const bound = 10
	w, _, class, claim, fault := claimInDoubt(t, codes.Internal)
	for i := range bound {
		class = recreateWithTier(w, class, strconv.Itoa(i))
		waitTierRecorded(w, claim, strconv.Itoa(i))
	}
	recreateWithTier(w, class, "gold")
	w.WaitIntentWhere(claim, "says that the bound is reached", func(intent *harness.Intent) bool {
		return strings.Contains(intent.Status.Message, "10 possible duplicates")
	})
	copies := supersededIntents(w)
	if len(copies) != bound {
		t.Fatalf("there are %d copies, want %d", len(copies), bound)
	}

	w.Delete(&copies[0])
	waitTierRecorded(w, claim, "gold")
	fault.Release()
	w.WaitBound(claim)
}
