// Package dropin_test checks that the sidecar can take csi-provisioner's place, and give it back,
// with each of that program's features kept under the ledger's promises.
//
// A test that needs another project's binary skips without it; see CONTRIBUTING.md.
package dropin_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"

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
	w.Want(len(calls)+len(intents) == 0, "claim %s has had %d calls and has %d intents", claim.Name, len(calls), len(intents))
}

func (w world) wantOnlyVolume(pv *corev1.PersistentVolume) {
	w.t.Helper()
	volumes, pvs := w.Driver.Volumes(), w.PVs()
	w.Want(len(volumes) == 1 && len(pvs) == 1 && volumes[0].ID == handle(pv),
		"want only volume %s and its PV, got %d PVs and volumes %+v", handle(pv), len(pvs), volumes)
}

func handle(pv *corev1.PersistentVolume) string { return pv.Spec.CSI.VolumeHandle }

func (w world) waitUnselected(claim *corev1.PersistentVolumeClaim) {
	w.t.Helper()
	w.WaitFor(claim, "the claim is back with the scheduler", func() bool { return claim.Annotations[harness.SelectedNodeAnnotation] == "" })
}

// wantNoDeletionsSince watches, for longer than any orphan would wait, that the count of DeleteVolume calls stands.
func (w world) wantNoDeletionsSince(count int) {
	w.t.Helper()
	w.Consistently("no volume is deleted", harness.PastGrace, func() error {
		calls := w.Driver.Calls(sampledriver.DeleteVolume, "")
		return harness.Expect(len(calls) == count, "DeleteVolume was called %d more times", len(calls)-count)
	})
}
