package dropin_test

import (
	"os"
	"path/filepath"
	"testing"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
)

// csiSnapshotter is the sidecar that takes snapshots for the snapshot controller.
const csiSnapshotter harness.ExternalProgram = "CSI_SNAPSHOTTER"

// It has a cluster of its own, since the snapshot controller would act on other tests' snapshots.
func TestCloneAndRestoreOnTheHostpathDriver(t *testing.T) {
	driver, controller, snapshotter := harness.HostpathDriver.Path(t), harness.SnapshotController.Path(t), csiSnapshotter.Path(t)
	t.Parallel()
	w := world{harness.StartCluster(t, harness.Options{SnapshotCRDs: true}).NewWorld(t), t}
	socket, state := filepath.Join(w.Dir, "csi.sock"), filepath.Join(w.Dir, "state")
	node := w.Node("a").Topology("topology.hostpath.csi/node", w.Name("a")).Create()
	w.StartProcess(process.Spec{Path: driver, Args: []string{
		"--endpoint=unix://" + socket, "--statedir=" + state, "--drivername=" + w.DriverName, "--nodeid=" + node.Name,
	}})
	asAdministrator := []string{"--kubeconfig=" + w.Cluster.Kubeconfig(), "--retry-interval-start=100ms", "--retry-interval-max=1s"}
	w.StartProcess(process.Spec{Path: controller, Args: asAdministrator})
	w.StartProcess(process.Spec{Path: snapshotter, Args: append([]string{"--csi-address=" + socket}, asAdministrator...)})
	w.StartSidecarWith(harness.SidecarOptions{CSIAddress: socket})

	file := func(pv *corev1.PersistentVolume) string { return filepath.Join(state, handle(pv), "file") }
	wantFile := func(pv *corev1.PersistentVolume, want string) {
		t.Helper()
		got, err := os.ReadFile(file(pv))
		w.Must(err)
		w.Want(string(got) == want, "%s holds %q, want %q", pv.Spec.ClaimRef.Name, got, want)
	}
	class := w.Class("hostpath").Create()
	source, sourcePV := w.Claim("source", class).Bind()
	w.Must(os.WriteFile(file(sourcePV), []byte("before the snapshot"), 0o600))

	snapshotClass := &snapshotv1.VolumeSnapshotClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name}, Driver: w.DriverName, DeletionPolicy: snapshotv1.VolumeSnapshotContentDelete}
	snapshot := &snapshotv1.VolumeSnapshot{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: "snapshot"},
		Spec:       snapshotv1.VolumeSnapshotSpec{VolumeSnapshotClassName: &class.Name, Source: snapshotv1.VolumeSnapshotSource{PersistentVolumeClaimName: &source.Name}},
	}
	w.Create(snapshotClass)
	w.Create(snapshot)
	_, restored := w.Claim("restore", class).RestoreOf(snapshot).Bind()
	w.Must(os.WriteFile(file(sourcePV), []byte("after the snapshot"), 0o600))
	_, cloned := w.Claim("clone", class).CloneOf(source).Bind()
	wantFile(restored, "before the snapshot")
	wantFile(cloned, "after the snapshot")

	// The controller keeps a deleted snapshot for a claim that waits for it, so that claim must still be served.
	late := w.Claim("late", w.Class("late").WaitForConsumer().Create()).RestoreOf(snapshot).Create()
	w.WaitEvent(late, "WaitForFirstConsumer")
	w.Delete(snapshot)
	w.WaitEvent(snapshot, "SnapshotDeletePending")
	w.SelectNode(late, node)
	wantFile(w.WaitBound(late), "before the snapshot")

	w.WaitGone(snapshot)
	w.WaitGone(w.DeleteNamespace())
	w.Eventually("the driver has nothing but its own state", func() error {
		entries, err := os.ReadDir(state)
		w.Must(err)
		return harness.Expect(len(entries) == 1 && len(w.Intents())+len(w.PVs()) == 0, "it has %v, and there are %d intents", entries, len(w.Intents()))
	})
}
