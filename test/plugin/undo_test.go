package plugin_test

import (
	"os"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func (o *operator) delay(value string) {
	o.t.Helper()
	o.Update(o.class, func() { metav1.SetMetaDataAnnotation(&o.class.ObjectMeta, ledgerv1.DeletionDelayAnnotation, value) })
}

// waiting makes a volume with data, deletes its claim, and waits until its intent has a reason.
func (o *operator) waiting(name string, reason ledgerv1.Reason) (*corev1.PersistentVolume, *harness.Intent) {
	o.t.Helper()
	claim, pv := o.Claim(name, o.class).BindAndFill()
	o.DeleteAndWait(claim)
	return pv, o.WaitReason(claim, reason)
}

// pause waits for the Lease, by which the plugin knows that the sidecar obeys.
func (o *operator) pause() {
	o.t.Helper()
	o.sidecar.WaitLog("Started provisioning")
	o.ofDriver("pause").want(0).without("WARNING")
}

func TestADelayOutlastsItsClassItsPVAndARestart(t *testing.T) {
	o := start(t)
	claim, pv := o.Claim("data", o.class).BindAndFill()
	o.delay("1h")
	o.WaitIntentWhere(claim, "has the delay", func(in *harness.Intent) bool { return in.Spec.DeletionDelay.Seconds == 3600 })
	o.run("explain", "pvc/data").want(0, "deleted 1h after its claim")
	o.sidecar.Kill()
	o.Delete(o.class, pv, claim)
	o.sidecar.Restart()

	in := o.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)
	if event := o.WaitEvent(pv, "VolumeDelete", "explain "+in.Name); event.Type != corev1.EventTypeNormal {
		t.Errorf("the wait is a %s event", event.Type)
	}
	o.run("explain", pv.Spec.CSI.VolumeHandle).want(0, "Released (DeletionDelayed), since", "(in 59m)", "restore "+in.Name)
	o.ofDriver("status", "--exit-code").want(2, "Waiting for their deletion delay: 1 volume")
	o.run("forget", in.Name, "--yes").want(1, "deleted early")
	o.Driver.WantIntact(in.Spec.VolumeHandle)

	o.releasedAgo(pv, time.Hour-2*time.Second)
	o.WaitEmpty()
	o.run("explain", in.Spec.VolumeHandle).want(1, "was deleted")
}

func TestAnInvalidDelayKeepsTheVolume(t *testing.T) {
	o := start(t)
	o.delay("7 days")
	pv, in := o.waiting("data", ledgerv1.ReasonInvalidDeletionDelay)
	o.WaitEvent(pv, "VolumeFailedDelete", "90m, 24h or 7d")
	o.ofDriver("doctor").want(0, `"7 days", which is not a duration`)
	o.run("explain", in.Name).want(0, "annotate storageclass "+o.class.Name)
	o.Driver.WantIntact(in.Spec.VolumeHandle)

	o.delay("1s")
	o.WaitEmpty()
}

func TestADelayOnAStaticPVOutlastsItsDeletion(t *testing.T) {
	o := start(t)
	handle := o.Driver.AddVolume(sampledriver.Volume{}).ID
	pv := o.CreateStaticPV("static", handle, func(pv *corev1.PersistentVolume) {
		pv.Annotations = map[string]string{ledgerv1.DeletionDelayAnnotation: "2h"}
		pv.Spec.StorageClassName, pv.Spec.ClaimRef = o.class.Name, &corev1.ObjectReference{Namespace: o.Namespace, Name: "gone", UID: "gone"}
	})
	o.releasedAgo(pv, time.Hour)
	o.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimDelete)
	o.WaitEvent(pv, "VolumeDelete", "its deletion delay ends")
	o.Delete(pv)
	o.Driver.Fill(handle)
	o.Driver.WantKept(handle)

	o.releasedAgo(pv, 2*time.Hour)
	o.WaitEmpty()
}

func TestAVolumeThatHasWaitedIsHeldIfItsClassMayShareData(t *testing.T) {
	o := start(t)
	o.class = o.Class("folders").Parameter("path", "/team").Create()
	o.pause()
	_, seen := o.waiting("seen", ledgerv1.ReasonSharedData)
	o.run("delete", seen.Name, "--yes").want(1, "after `resume`")
	claim, pv := o.Claim("unseen", o.class).BindAndFill()
	o.WaitIntent(claim, ledgerv1.PhaseBound)
	o.sidecar.Kill()
	o.Delete(claim)
	o.releasedAgo(pv, time.Minute)

	o.ofDriver("resume", "--yes").want(0, "hold the volume", "with 0 volumes due")
	o.sidecar.Restart()
	o.WaitReason(claim, ledgerv1.ReasonReleasedOnHold)
	o.Driver.WantKept(seen.Spec.VolumeHandle, pv.Spec.CSI.VolumeHandle)
	o.run("explain", seen.Name).want(0, `"path"`, "Nothing will delete it")
	o.run("delete", seen.Name, "--yes").want(0)
	o.wantVolumes(1)
}

func TestRestoreRecreatesATerminatingPV(t *testing.T) {
	o := start(t)
	o.delay("1h")
	pv, in := o.waiting("data", ledgerv1.ReasonDeletionDelayed)
	o.Delete(pv)
	o.run("restore", in.Name, "--size=2Gi", "--yes").want(1, "restored as it is")
	o.run("restore", "pv/"+pv.Name, "--yes").want(0, "reserved for claim "+o.Namespace+"/data")
	o.WaitGone(pv)
	o.run("restore", in.Name, "--yes").want(0, "already")

	_, again := o.Claim("data", o.class).Bind()
	o.wantHandle(again, in.Spec.VolumeHandle)
}

func TestRestoreSaysHowToSwapAndDoesNotGuess(t *testing.T) {
	o := start(t)
	o.delay("1h")
	_, wanted := o.waiting("data", ledgerv1.ReasonDeletionDelayed)
	_, empty := o.waiting("data", ledgerv1.ReasonDeletionDelayed)
	o.run("hold", wanted.Name, "--yes").want(0)
	o.run("restore", "-n", o.Namespace, "--yes").want(1, "2 volumes have had claim")
	o.ofDriver("restore", "--yes").want(1, "2 volumes have had claim")
	o.wantUntouched(empty)

	newer, _ := o.Claim("data", o.class).Bind()
	o.run("restore", wanted.Name, "--yes").want(0, "another claim has that name now", "to swap, delete that claim")
	o.run("restore", empty.Name, "--yes").want(1, "is reserved for claim")
	o.DeleteAndWait(newer)
	_, pv := o.Claim("data", o.class).Bind()
	o.wantHandle(pv, wanted.Spec.VolumeHandle)
}

func TestAnOrderDoesNotReachAVolumeThatWasUsedAgain(t *testing.T) {
	o := start(t)
	o.class = o.Class("kept").Retain().Create()
	pv, in := o.waiting("data", ledgerv1.ReasonReleased)
	o.sidecar.Kill()
	o.run("delete", in.Name, "--yes", "--timeout=0").want(0)
	o.Update(pv, func() { pv.Spec.ClaimRef = nil })
	claim, _ := o.Claim("next", o.class).Bind()
	o.DeleteAndWait(claim)
	o.releasedAgo(pv, time.Minute)

	o.sidecar.Restart()
	o.WaitFor(in, "has refused the order", func() bool { return in.Status.RefusedOrder != nil && in.Spec.Order == nil })
	o.Driver.WantIntact(in.Spec.VolumeHandle)
}

func TestAPauseKeepsOrphansAndOrders(t *testing.T) {
	o := start(t)
	retained := o.retained("retained")
	o.pause()
	orphan := o.orphan("lost", ledgerv1.ReasonDeletionPaused)
	o.run("delete", retained.Name, "--yes").want(1, "deletions are paused; the order stays")
	o.ofDriver("pause").want(0, orphan.Name, retained.Name)
	o.ofDriver("status").want(0, "PAUSED for "+o.DriverName, "deleted after resume")
	o.ofDriver("resume", "--dry-run").want(0, "would delete 2 volumes")

	more := func() { o.waiting("late", ledgerv1.ReasonDeletionPaused) }
	o.converse(more, "y", "resume", "--driver", o.DriverName).want(1, "1 more volume came due", "stay paused")
	o.Driver.WantNoMoreCalls(sampledriver.DeleteVolume)
	o.wantVolumes(3)
	o.ofDriver("resume", "--yes").want(0, "3 volumes due")
	o.WaitEmpty()
	o.ofDriver("resume").want(0, "not paused")
}

func TestPauseFailsForADriverThatWouldNotObey(t *testing.T) {
	o := start(t)
	o.inUse("data")
	wantNoPause := func() {
		t.Helper()
		if o.Exists(&ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: o.DriverName}}) {
			t.Fatal("the driver is paused")
		}
	}
	o.run("pause", "--driver", o.DriverName+"x").want(1, "check its spelling")
	o.ofDriver("pause", o.as("viewer", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"list"}})).
		want(1, "nothing was paused", "volume-ledger-operator")
	o.sidecar.Kill()

	o.editLease(func(lease *coordinationv1.Lease) {
		lease.Annotations["volumeledger.io/flags"] = `{"orphanPolicy":"Delete"}`
	})
	o.ofDriver("pause").want(1, "older than release 0.3.0")
	o.OtherProvisioner().TakeLease()
	o.ofDriver("pause").want(1, "not our sidecar")
	wantNoPause()
}

func TestEjectKeepsWhatWaitsFromAnOlderProvisioner(t *testing.T) {
	o := start(t)
	o.pause()
	paused, _ := o.waiting("paused", ledgerv1.ReasonDeletionPaused)
	orphan := o.orphan("lost", ledgerv1.ReasonDeletionPaused)
	_, ordered := o.waiting("ordered", ledgerv1.ReasonDeletionPaused)
	o.run("delete", ordered.Name, "--yes").want(1, "the order stays")
	o.delay("1h")
	deleted, in := o.waiting("deleted", ledgerv1.ReasonDeletionDelayed)
	o.Delete(deleted)

	o.ofDriver("eject", "--yes", "--save", "saved.yaml").want(0, "would delete these volumes at once", "the Delete order is withdrawn")
	o.ofDriver("resume", "--yes").want(0, "0 volumes due")
	o.WaitGone(deleted)
	o.WaitFor(in, "is Retained", func() bool { return in.Status.Phase == ledgerv1.PhaseRetained })
	o.Refresh(paused)
	o.Refresh(orphan)
	saved, err := os.ReadFile(o.Dir + "/saved.yaml")
	if paused.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain || !orphan.Spec.Hold || !strings.Contains(string(saved), in.Spec.VolumeHandle) {
		t.Errorf("the PV says %s, the orphan's hold is %t, and the file has %q: %v", paused.Spec.PersistentVolumeReclaimPolicy, orphan.Spec.Hold, saved, err)
	}
	o.wantVolumes(4)
}

func TestAPauseThatComesAfterTheMarkLeavesTheVolumeRestorable(t *testing.T) {
	o := start(t)
	claim, pv, in := o.inUse("data")
	o.sidecar.Kill()
	api := proxy.StartAPI(t, o.Cluster.SidecarKubeconfig)
	o.sidecar = o.StartSidecarWith(harness.SidecarOptions{Kubeconfig: api.Kubeconfig})
	o.sidecar.WaitLog("Started provisioning")
	stalled := api.PauseWatches(ledgerv1.PausePlural)
	mark := api.Hold(proxy.After, func(r proxy.Request) bool { return r.Resource == ledgerv1.Plural && r.Verb == "update" })
	o.Delete(claim)
	o.WaitFor(in, "is marked", func() bool { return in.Spec.Discarded })

	o.pause()
	mark.Release()
	o.WaitFor(in, "is called off", func() bool { return !in.Spec.Discarded })
	stalled.Release()
	o.run("restore", in.Name, "--claim=data", "--yes").want(0)
	o.Refresh(pv)
	o.wantHandle(pv, in.Spec.VolumeHandle)
}

func TestAStaticPVKeepsItsClasssDelay(t *testing.T) {
	o := start(t)
	handle := o.Driver.AddVolume(sampledriver.Volume{}).ID
	pv := o.CreateStaticPV("static", handle, func(pv *corev1.PersistentVolume) {
		pv.Spec.StorageClassName, pv.Spec.PersistentVolumeReclaimPolicy = o.class.Name, corev1.PersistentVolumeReclaimDelete
	})
	claim, _ := o.Claim("data", o.class).For(pv).BindAndFill()
	o.delay("1h")
	o.WaitIntentWhere(claim, "has the delay", func(in *harness.Intent) bool { return in.Spec.DeletionDelay.Seconds > 0 })
	o.DeleteAndWait(o.class, claim)
	o.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)
	o.Driver.WantIntact(handle)
}

func TestAVolumeThatMayShareDataIsDeletedOnlyByName(t *testing.T) {
	o := start(t)
	o.class = o.Class("folders").Parameter("path", "/team").Create()
	claim, _, held := o.inUse("held")
	o.run("hold", held.Name, "--yes").want(0)
	o.Delete(claim)
	o.WaitFor(held, "has the sidecar's hold too", func() bool { return held.Spec.HeldAs == ledgerv1.ReasonSharedData })
	o.run("release", held.Name, "--yes").want(0, "stays held as SharedData")

	o.class = o.Class("kept").Parameter("path", "/team").Retain().Create()
	_, released := o.waiting("released", ledgerv1.ReasonReleased)
	o.ofDriver("delete", "--reason=Released", "--yes").want(0, "skipped", "may wipe another")
	o.WaitReason(claim, ledgerv1.ReasonSharedData)
	o.wantVolumes(2)
	o.run("delete", released.Name, "--yes").want(0, "may wipe another")
	o.wantVolumes(1)
}
