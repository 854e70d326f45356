// Package dropin_test checks that the sidecar can take csi-provisioner's place, and give it back,
// with each of that program's features kept under the ledger's promises.
//
// A test that needs another project's binary skips without it; see docs/compatibility.md.
package dropin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Options{
		ControlPlane: controlplane.Options{Scheduler: true},
		SnapshotCRDs: true, ReferenceGrantCRD: true,
	})
}

// pastGrace is long enough for the harness's grace period to end, and for a retry to follow.
const pastGrace = 2500 * time.Millisecond

// world adds this package's checks to the harness's.
type world struct {
	*harness.World
	t *testing.T
}

// newWorld makes the test parallel, and gives it a share of the package's cluster.
func newWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	return world{harness.New(t), t}
}

func (w world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w world) want(holds bool, format string, args ...any) {
	w.t.Helper()
	w.must(harness.Expect(holds, format, args...))
}

// holdCreate stops the next CreateVolume at a stage. Repeats of it are Aborted meanwhile, if it is yet to take effect.
func (w world) holdCreate(stage sampledriver.Stage) harness.Rule {
	w.t.Helper()
	return w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: stage, Count: 1})
}

func (w world) failCreates(stage sampledriver.Stage, code codes.Code) harness.Rule {
	w.t.Helper()
	return w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Stage: stage, Code: code})
}

// request is the first CreateVolume request for a claim that has had one.
func (w world) request(claim *corev1.PersistentVolumeClaim) *csi.CreateVolumeRequest {
	w.t.Helper()
	return w.Driver.WaitCalls(sampledriver.CreateVolume, harness.VolumeName(claim), 1)[0].Request.(*csi.CreateVolumeRequest)
}

// wantRefused waits for the claim to be told why it cannot be provisioned, with no call and no record.
func (w world) wantRefused(claim *corev1.PersistentVolumeClaim, fragments ...string) {
	w.t.Helper()
	w.waitFailure(claim, fragments...)
	w.wantUntouched(claim)
}

// fromSidecar tells a sidecar's events from the volume binder's, which has some of the same reasons.
func (w world) fromSidecar(event corev1.Event) bool {
	return strings.HasPrefix(event.Source.Component, w.DriverName+"_")
}

func (w world) waitFailure(claim *corev1.PersistentVolumeClaim, fragments ...string) {
	w.t.Helper()
	w.WaitEvent(claim, "ProvisioningFailed", fragments...)
	w.Eventually("the sidecar reports a failure", func() error {
		return harness.Expect(slices.ContainsFunc(w.Events(claim), func(event corev1.Event) bool {
			return event.Reason == "ProvisioningFailed" && w.fromSidecar(event)
		}), "only the volume binder has")
	})
}

func (w world) wantUntouched(claim *corev1.PersistentVolumeClaim) {
	w.t.Helper()
	calls, intents := w.Driver.CreateRequests(harness.VolumeName(claim)), w.IntentsOf(claim)
	w.want(len(calls)+len(intents) == 0, "claim %s has had %d calls and has %d intents", claim.Name, len(calls), len(intents))
}

func (w world) wantOnlyVolume(pv *corev1.PersistentVolume) {
	w.t.Helper()
	volumes, pvs := w.Driver.Volumes(), w.PVs()
	w.want(len(volumes) == 1 && len(pvs) == 1 && volumes[0].ID == handle(pv),
		"want only volume %s and its PV, got %d PVs and volumes %+v", handle(pv), len(pvs), volumes)
}

func handle(pv *corev1.PersistentVolume) string { return pv.Spec.CSI.VolumeHandle }

func (w world) selectNode(claim *corev1.PersistentVolumeClaim, node *corev1.Node) {
	w.t.Helper()
	w.Update(claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, harness.SelectedNodeAnnotation, node.Name) })
}

func (w world) waitUnselected(claim *corev1.PersistentVolumeClaim) {
	w.t.Helper()
	w.WaitFor(claim, "the claim is back with the scheduler", func() bool { return claim.Annotations[harness.SelectedNodeAnnotation] == "" })
}

func (w world) waitFinalizer(object client.Object, finalizer string, present bool) {
	w.t.Helper()
	w.WaitFor(object, fmt.Sprintf("%s has %s: %t", object.GetName(), finalizer, present), func() bool {
		return slices.Contains(object.GetFinalizers(), finalizer) == present
	})
}

func (w world) wantFinalizerKept(object client.Object, finalizer string) {
	w.t.Helper()
	w.Consistently(object.GetName()+" keeps "+finalizer, pastGrace, func() error {
		w.Refresh(object)
		return harness.Expect(slices.Contains(object.GetFinalizers(), finalizer), "it has %v", object.GetFinalizers())
	})
}

// wantNoDeletionsSince watches, for longer than any orphan would wait, that the count of DeleteVolume calls stands.
func (w world) wantNoDeletionsSince(count int) {
	w.t.Helper()
	w.Consistently("no volume is deleted", pastGrace, func() error {
		calls := w.Driver.Calls(sampledriver.DeleteVolume, "")
		return harness.Expect(len(calls) == count, "DeleteVolume was called %d more times", len(calls)-count)
	})
}

// crashDuring stores a claim, and kills a sidecar once the volume is made and before it hears so.
func crashDuring(driver *harness.Driver, sidecar *harness.Sidecar, claim harness.ClaimBuilder) *corev1.PersistentVolumeClaim {
	call := driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect, Count: 1})
	stored := claim.Create()
	call.Wait(1)
	sidecar.Kill()
	call.Release()
	return stored
}
