package plugin_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// wantRestored checks, without waiting, that the claim is bound to the volume under the policy Retain.
func (o *operator) wantRestored(claimName, handle string) *corev1.PersistentVolume {
	o.t.Helper()
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: claimName}}
	if o.Refresh(claim); claim.Status.Phase != corev1.ClaimBound {
		o.t.Fatalf("claim %s is %s", claimName, claim.Status.Phase)
	}
	pv := o.WaitBound(claim)
	if got, policy := pv.Spec.CSI.VolumeHandle, pv.Spec.PersistentVolumeReclaimPolicy; got != handle || policy != corev1.PersistentVolumeReclaimRetain {
		o.t.Errorf("the claim has volume %s under the policy %s, want %s under Retain", got, policy, handle)
	}
	return pv
}

func TestRestoreGivesARetainedVolumeToANewClaim(t *testing.T) {
	o := start(t)
	o.inUse("taken")
	kept := o.retained("data")

	o.run("restore", kept.Name, "--claim", "taken", "--yes").want(1, "exists already")
	o.run("restore", kept.Name, "--claim", "back", "-n", "no-such-namespace", "--yes").want(1, "no-such-namespace")
	o.run("restore", kept.Name, "--claim", "back", "--dry-run").want(0)
	o.wantUntouched(kept)

	o.run("restore", "pvc/data", "--claim", "back", "--yes").want(0, "is bound")
	o.wantRestored("back", kept.Spec.VolumeHandle)
	o.WaitFor(kept, "is Bound", func() bool { return kept.Status.Phase == ledgerv1.PhaseBound && kept.Spec.Order == nil })
	o.Driver.WantIntact(kept.Spec.VolumeHandle)
	o.wantVolumes(2)

	o.run("explain", "pvc/back").want(0, kept.Name, "bound to claim "+o.Namespace+"/back")
}

func TestRestoreGivesALostVolumeBackToItsClaim(t *testing.T) {
	o := start(t)
	claim, pv, lost := o.inUse("data")
	o.sidecar.Kill()
	o.ForceDelete(pv)
	o.run("explain", "pvc/data").want(0, "PersistentVolumeGone", "doctor")
	o.run("delete", "pvc/data", "--yes").want(1, "no sidecar has recorded")

	o.sidecar.Restart()
	o.WaitReason(claim, ledgerv1.ReasonPersistentVolumeLost)
	o.WaitFor(claim, "is Lost", func() bool { return claim.Status.Phase == corev1.ClaimLost })
	o.run("explain", "pvc/data").want(0, "Yes: it has had a PersistentVolume", "restore "+lost.Name)
	o.run("restore", lost.Name, "--claim", "data", "--yes").want(0)
	o.wantRestored("data", lost.Spec.VolumeHandle)
	o.Driver.WantIntact(lost.Spec.VolumeHandle)
}

func TestRestoreOfAnUntrackedVolumeNeedsItsMode(t *testing.T) {
	o := start(t, audit)
	found := o.untracked(1)[0]
	o.run("explain", found.Name).want(0, "Unknown:", "--volume-mode MODE")
	o.ofDriver("delete", "--yes").want(0, "skipped")
	o.run("restore", found.Name, "--yes").want(1, "--volume-mode")
	o.run("restore", found.Name, "--volume-mode", "Block", "--fs-type", "ext4", "--yes").want(1, "--fs-type")

	o.run("restore", found.Name, "--volume-mode", "Block", "--size", "3Gi", "--access-mode", "ReadWriteMany", "--claim", "found", "--yes").want(0)
	spec := o.wantRestored("found", o.Driver.Volumes()[0].ID).Spec
	if *spec.VolumeMode != corev1.PersistentVolumeBlock || spec.Capacity.Storage().String() != "3Gi" || spec.AccessModes[0] != corev1.ReadWriteMany {
		t.Errorf("the PV is not as described: %+v", spec)
	}
}

func TestRestoreWithAHandleFoundByHand(t *testing.T) {
	o, orphan, _ := unresolved(t)
	leaked := o.Driver.WaitVolumes(2)[1]

	o.run("restore", orphan.Name, "--yes").want(1, "pass --handle")
	o.run("restore", orphan.Name, "--handle", leaked.ID, "--yes").want(0, "reclaim policy Retain")
	pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: orphan.Name}}
	if o.Refresh(pv); pv.Spec.CSI.VolumeHandle != leaked.ID || pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.Name != "data" {
		t.Errorf("want a reserved PV for %s, got %+v", leaked.ID, pv.Spec)
	}
}

func TestRestoreCanBeRunAgainForItsClaim(t *testing.T) {
	o := start(t, holdPolicy)
	orphan := o.orphan("data", ledgerv1.ReasonPolicyHold)
	o.sidecar.Kill()

	o.run("restore", orphan.Name, "--claim", "back", "--yes", "--timeout", "1s").want(1, "run this command again")
	o.sidecar.Restart()
	o.WaitFor(orphan, "is Bound", func() bool { return orphan.Status.Phase == ledgerv1.PhaseBound })
	o.run("restore", orphan.Name, "--claim", "back", "--yes").want(0)
	o.wantRestored("back", orphan.Spec.VolumeHandle)
}

func TestRestoreReservesTheVolumeForItsLastClaim(t *testing.T) {
	o := start(t)
	claim, pv := o.Claim("db", o.class).Size("200Gi").BindAndFill()
	kept := o.DeleteRetained(claim, pv)
	reserved := "reserved for claim " + o.Namespace + "/db"
	o.run("restore", kept.Name, "--dry-run").want(0, reserved)
	if result := decode[outcomes](o.run("restore", kept.Name, "--yes", "-o", "json").want(0)).Items[0]; !strings.Contains(result.Message, reserved) {
		t.Errorf("the result is %+v, want it to name the reservation", result)
	}

	_, inBilling := o.otherTeam()
	if _, theirs := o.Claim("db", o.class).With(inBilling).Bind(); theirs.Spec.CSI.VolumeHandle == kept.Spec.VolumeHandle {
		t.Fatal("another team's claim got the restored volume")
	}
	o.run("explain", kept.Name).want(0, "--claim db")
	o.run("restore", kept.Name, "--claim", "db", "--yes").want(0)
	o.wantRestored("db", kept.Spec.VolumeHandle)
	o.Driver.WantIntact(kept.Spec.VolumeHandle)
}

func TestRestoreSaysHowToSwapWithANewClaimOfTheName(t *testing.T) {
	o := start(t)
	kept := o.retained("data")
	newer, _, _ := o.inUse("data")

	o.run("restore", kept.Name, "--yes").want(0, "another claim has that name", "restore "+kept.Name+" -n "+o.Namespace+" --claim data")
	o.DeleteAndWait(newer)
	o.run("restore", kept.Name, "-n", o.Namespace, "--claim", "data", "--yes").want(0)
	o.wantRestored("data", kept.Spec.VolumeHandle)
}

func TestRestoreBringsBackTheLastOptions(t *testing.T) {
	o := startWith(t, sampledriver.Config{Capabilities: sampledriver.Capabilities{Modify: true}})
	slow, fast := o.CreateAttributesClass("slow", map[string]string{"iops": "1"}), o.CreateAttributesClass("fast", map[string]string{"iops": "9"})
	claim, pv := o.Claim("data", o.class).Attributes(slow).Bind()
	o.WaitIntent(claim, ledgerv1.PhaseBound)
	modes, options := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}, []string{"noatime"}
	o.Update(pv, func() {
		pv.Spec.AccessModes, pv.Spec.MountOptions, pv.Spec.VolumeAttributesClassName = modes, options, &fast.Name
	})
	in := o.DeleteRetained(claim, pv)

	o.run("restore", in.Name, "--claim", "data", "--yes").want(0)
	spec := o.wantRestored("data", in.Spec.VolumeHandle).Spec
	if !slices.Equal(spec.AccessModes, modes) || !slices.Equal(spec.MountOptions, options) || *spec.VolumeAttributesClassName != fast.Name {
		t.Errorf("the PV lacks the last options: %+v", spec)
	}
}

func TestRestoreTakesTheSecretForALaterDeletion(t *testing.T) {
	o := start(t)
	kept := o.retained("data")

	o.run("restore", kept.Name, "--secret", "login", "--claim", "data", "--yes").want(0)
	annotations := o.wantRestored("data", kept.Spec.VolumeHandle).Annotations
	if annotations[pvspec.DeletionSecretStem+"-name"] != "login" || annotations[pvspec.DeletionSecretStem+"-namespace"] != o.Namespace {
		t.Errorf("the PV does not name the secret: %v", annotations)
	}
}

func TestAVolumeThatAnotherProvisionerProbablyDeletedIsNotTakenToExist(t *testing.T) {
	o := start(t)
	claim, pv, in := o.inUse("data")
	wantPossible := func(phase string) {
		t.Helper()
		got := decode[status](o.ofDriver("status", "-o", "json").want(0)).Drivers[0].Phases[phase]
		if got != (tally{1, 0, 1 << 30}) {
			t.Errorf("%s: %+v, want possible bytes only", phase, got)
		}
	}
	o.sidecar.Kill()
	o.DeleteAndWait(claim)
	o.ForceDelete(pv)
	wantPossible("Orphaned")

	o.sidecar.Restart()
	o.WaitReason(claim, ledgerv1.ReasonPersistentVolumeLost)
	wantPossible("Orphaned")
	o.run("explain", in.Name).want(0, "probably deleted").without("vanished")
	o.run("restore", in.Name, "--dry-run").want(0, "probably deleted")
	if result := decode[outcomes](o.run("restore", in.Name, "--yes", "-o", "json").want(0)).Items[0]; !strings.Contains(result.Message, "probably deleted") {
		t.Errorf("the result is %+v, want a warning", result)
	}
}
