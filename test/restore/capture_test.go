package restore_test

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

var capture = flag.String("capture", "", "add this build's intents and deletion records to the fixtures, under this prefix, such as a release's number")

// TestCaptureFixtures takes intents through their lives, and keeps what the API server has on the way.
func TestCaptureFixtures(t *testing.T) {
	if *capture == "" {
		t.Skip("run with -capture=<release> to add fixtures")
	}
	w := harness.SharedCluster(t).NewNamedWorld(t, "shop")
	keepAny := func(name, resource, object string) {
		t.Helper()
		stored, err := json.MarshalIndent(untyped(t, []byte(w.Kubectl("get", resource, object, "--output=json"))), "", "  ")
		harness.Must(t, err)
		file, err := os.OpenFile(filepath.Join(fixtureDir, *capture+"-"+name+".json"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		harness.Must(t, err)
		_, err = file.Write(append(stored, '\n'))
		harness.Must(t, err)
		harness.Must(t, file.Close())
	}
	keep := func(name string, intent *harness.Intent) { keepAny(name, ledgerv1.Plural, intent.Name) }

	w.StartDriver(sampledriver.Config{
		Capabilities:  sampledriver.Capabilities{Topology: true, Clone: true, Snapshots: true, Modify: true, List: true},
		VolumeContext: map[string]string{"pool": "fast"},
	})
	sidecar := w.StartSidecar(quickClient, "--extra-create-metadata", "--orphan-grace-period=1h")
	w.Node("a").Zone("a").Create()
	node := w.Node("b").Zone("b").Create()
	w.CreateSecret("login", map[string]string{"password": "not-in-any-fixture"})
	standard := w.Class("standard").WaitForConsumer().MountOptions("noatime").Parameter("tier", "gold").Parameter("csi.storage.k8s.io/fstype", "xfs")
	standard.Annotate(ledgerv1.OrphanPolicyAnnotation, "Delete")
	for _, kind := range []string{"provisioner", "controller-publish", "controller-expand", "controller-modify", "node-stage", "node-publish", "node-expand"} {
		standard.Secret(kind, "login")
	}
	class := standard.Create()
	claim := func(name string) harness.ClaimBuilder { return w.Claim(name, class).On(node) }

	data, _ := claim("data").Bind()
	bound := w.WaitIntent(data, ledgerv1.PhaseBound)
	keep("provisioned-bound", bound)
	w.DeleteAndWait(bound)
	bound = w.WaitIntent(data, ledgerv1.PhaseBound)
	keep("adopted-bound", bound)
	w.Order(bound, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	w.WaitFor(bound, "has refused the order", func() bool { return bound.Status.RefusedOrder != nil && bound.Spec.Order == nil })
	keep("adopted-bound-order-refused", bound)

	var retained *harness.Intent
	for _, origin := range []string{"provisioned", "adopted"} {
		raw, pv := claim(origin).Block().Bind()
		if origin == "adopted" {
			w.DeleteAndWait(w.WaitIntent(raw, ledgerv1.PhaseBound))
			w.WaitIntent(raw, ledgerv1.PhaseBound)
		}
		retained = w.DeleteRetained(raw, pv)
		keep(origin+"-retained", retained)
	}

	reused, pv := claim("reused").Bind()
	followed := w.DeleteRetained(reused, pv)
	pv = w.CreateStaticPV("by-hand", followed.Spec.VolumeHandle, func(pv *corev1.PersistentVolume) {
		pv.Spec.StorageClassName, pv.Spec.MountOptions, pv.Spec.CSI.VolumeAttributes = class.Name, []string{"ro"}, map[string]string{"pool": "slow"}
	})
	archive, _ := w.Claim("archive", class).For(pv).Bind()
	w.WaitFor(followed, "follows the new PV", func() bool { return followed.Spec.Current != nil && followed.Status.Phase == ledgerv1.PhaseBound })
	keep("provisioned-bound-by-hand", followed)
	w.DeleteAndWait(archive, pv)
	w.WaitIntent(reused, ledgerv1.PhaseRetained)
	lift := w.Deny(admissionv1.Create, ledgerv1.DeletionPlural, "true")
	w.Order(followed, ledgerv1.Order{Action: ledgerv1.ActionDelete, IssuedBy: "alice", SecretRef: followed.Spec.SecretRef})
	w.WaitFor(followed, "keeps its record", func() bool { return followed.Status.UnrecordedDeletion != nil })
	keep("provisioned-deleted-unrecorded", followed)
	lift()
	w.WaitGone(followed)
	keepAny("deletion-ordered", ledgerv1.DeletionPlural, string(followed.UID))
	vanished, vanishedPV := claim("vanished").Bind()
	w.WaitIntent(vanished, ledgerv1.PhaseBound)

	snapshot, _ := w.CreateSnapshot("nightly", data)
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
	fault := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Internal, Message: "the pool is offline"})
	restore := claim("restore").RestoreOf(snapshot).Attributes(w.CreateAttributesClass("fast", map[string]string{"iops": "3000"})).Create()
	keep("provisioned-pending-restore", w.WaitIntent(restore, ledgerv1.PhasePending))
	gate.Release()
	clone := claim("clone").CloneOf(data).Create()
	keep("provisioned-pending-clone-in-doubt", w.WaitReason(clone, ledgerv1.ReasonCreateFailed))
	w.Delete(restore)
	orphan := w.WaitReason(restore, ledgerv1.ReasonResolving)
	w.Order(orphan, ledgerv1.Order{Action: ledgerv1.ActionRetry})
	keep("provisioned-orphaned-order-retry", orphan)
	w.DeleteAndWait(class)
	class = standard.Parameter("subDir", "fixed").Create()
	keep("superseded-orphaned", w.WaitReason(clone, ledgerv1.ReasonPossibleDuplicate))
	fault.Release()
	keep("provisioned-orphaned-grace-period", w.WaitReason(restore, ledgerv1.ReasonGracePeriod))
	w.Update(orphan, func() { orphan.Spec.Hold = true })
	keep("provisioned-orphaned-held", w.WaitReason(restore, ledgerv1.ReasonPolicyHold))
	w.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal, Message: "the pool is offline"})
	w.Update(orphan, func() { orphan.Spec.Hold = false })
	w.Order(orphan, ledgerv1.Order{Action: ledgerv1.ActionDelete})
	keep("provisioned-orphaned-discarded", w.WaitReason(restore, ledgerv1.ReasonDeleteFailed))
	w.WaitBound(clone)
	keep("provisioned-bound-clone", w.WaitIntent(clone, ledgerv1.PhaseBound))

	sidecar.Kill()
	w.Order(retained, ledgerv1.Order{Action: ledgerv1.ActionRestore, Restore: &ledgerv1.Restore{
		Claim: &ledgerv1.ClaimReference{Namespace: w.Namespace, Name: "again"}, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany},
	}})
	keep("adopted-retained-order-restore", retained)
	w.ForceDelete(vanished, vanishedPV)
	unrecorded := w.Driver.AddVolume(sampledriver.Volume{})
	sidecar = w.StartSidecar(quickClient, "--audit-interval=300ms", "--orphan-grace-period=1s")
	keep("provisioned-orphaned-probably-deleted", w.WaitReason(vanished, ledgerv1.ReasonPersistentVolumeLost))
	keep("audit-orphaned", w.WaitVolumeReason(unrecorded.ID, ledgerv1.ReasonUntracked))

	sidecar.Kill()

	// A driver with a sidecar on each node. The functions above follow w.
	w = w.Cluster.NewNamedWorld(t, "edge")
	node = w.Node("a").Zone("a").Create()
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Topology: true}, NodeTopology: map[string]string{w.ZoneKey(): "a"}})
	sidecar = w.StartSidecarWith(harness.SidecarOptions{Flags: []string{"--node-deployment"}, Env: []string{"NODE_NAME=" + node.Name}})
	class = w.Class("local").WaitForConsumer().Parameter("path", "${.pvc.name}").Create()
	lost, _ := sidecar.KillDuringCreate(claim("data"))
	w.DeleteAndWait(lost)
	successor := claim("data").Create()
	sidecar.Restart()
	w.WaitBound(successor)
	keep("provisioned-orphaned-per-node-shared", w.WaitReason(lost, ledgerv1.ReasonSharedData))
	class = w.Class("plain").WaitForConsumer().Create()
	w.Driver.SetModes(sampledriver.Modes{Reply: backend.ReplyTooSmall})
	w.Driver.Fail(sampledriver.Fault{Method: sampledriver.DeleteVolume, Code: codes.Internal, Message: "the pool is offline"})
	keep("provisioned-orphaned-too-small", w.WaitReason(claim("small").Create(), ledgerv1.ReasonDeleteFailed))

	w = w.Cluster.NewNamedWorld(t, "undo")
	w.StartDriver(sampledriver.Config{})
	w.StartSidecar()
	released := func(name string, class harness.ClassBuilder, reason ledgerv1.Reason) *harness.Intent {
		claim, _ := w.Claim(name, class.Create()).Bind()
		w.Delete(claim)
		return w.WaitReason(claim, reason)
	}
	delayed := released("delayed", w.Class("delayed").Annotate(ledgerv1.DeletionDelayAnnotation, "7d"), ledgerv1.ReasonDeletionDelayed)
	keep("provisioned-bound-delayed", delayed)
	keep("provisioned-bound-invalid-delay", released("invalid", w.Class("invalid").Annotate(ledgerv1.DeletionDelayAnnotation, "a week"), ledgerv1.ReasonInvalidDeletionDelay))
	w.Create(&ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: w.DriverName}, Spec: ledgerv1.PauseSpec{PausedBy: "alice"}})
	keepAny("pause", ledgerv1.PausePlural, w.DriverName)
	keep("provisioned-bound-held-after-pause", released("shared", w.Class("shared").Parameter("path", "/team"), ledgerv1.ReasonSharedData))
	w.Order(delayed, ledgerv1.Order{Action: ledgerv1.ActionDelete, ClaimUID: delayed.Spec.Claim.UID})
	w.WaitFor(delayed, "waits for the pause", func() bool { return delayed.Status.Reason == ledgerv1.ReasonDeletionPaused })
	keep("provisioned-bound-order-paused", delayed)
}
