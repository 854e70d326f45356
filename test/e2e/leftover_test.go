package e2e_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	sweptFinalizer = "provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection"
	quickSweep     = "--snapshot-orphan-sweep-interval=200ms"
)

// snapshottingWorld has a driver, a sidecar, and a Bound claim to take snapshots of.
func snapshottingWorld(w *harness.World, flags ...string) (*harness.Sidecar, *corev1.PersistentVolumeClaim) {
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Snapshots: true}})
	sidecar := w.StartSidecar(append([]string{"--kube-api-qps=100"}, flags...)...)
	source, _ := w.Claim("source", w.Class("standard").Create()).Bind()
	return sidecar, source
}

func markAsUpstreamWould(w *harness.World, snapshots ...*snapshotv1.VolumeSnapshot) {
	for _, snapshot := range snapshots {
		w.Update(snapshot, func() { snapshot.Finalizers = append(snapshot.Finalizers, sweptFinalizer) })
	}
}

func waitSwept(w *harness.World, snapshot *snapshotv1.VolumeSnapshot) {
	w.WaitFor(snapshot, snapshot.Name+" is swept", func() bool { return !slices.Contains(snapshot.Finalizers, sweptFinalizer) })
}

func wantUnswept(w *harness.World, snapshots ...*snapshotv1.VolumeSnapshot) {
	w.Consistently("the snapshots keep the finalizer", time.Second, func() error {
		for _, snapshot := range snapshots {
			if w.Refresh(snapshot); !slices.Contains(snapshot.Finalizers, sweptFinalizer) {
				return harness.Expect(false, "%s lost it", snapshot.Name)
			}
		}
		return nil
	})
}

func TestSweepReleasesOnlyOurSnapshotsThatNoClaimWaitsFor(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	_, source := snapshottingWorld(w, quickSweep)
	free, _ := w.CreateSnapshot("free", source)
	needed, _ := w.CreateSnapshot("needed", source)
	foreign, foreignContent := w.CreateSnapshot("foreign", source)
	w.Update(foreignContent, func() { foreignContent.Spec.Driver = "other." + w.DriverName })
	w.Update(free, func() { free.Finalizers = []string{"example.com/keep"} })
	waiting := w.Claim("waiting", w.Class("late").WaitForConsumer().Create()).RestoreOf(needed).Create()
	markAsUpstreamWould(w, needed, foreign, free)

	waitSwept(w, free)
	if !slices.Equal(free.Finalizers, []string{"example.com/keep"}) {
		t.Errorf("the snapshot's finalizers are %v", free.Finalizers)
	}
	wantUnswept(w, needed, foreign)
	w.Delete(waiting)
	waitSwept(w, needed)

	// The snapshot controller deletes the content while the snapshot is terminating.
	w.Delete(foreign, foreignContent)
	w.WaitGone(foreign)
}

func TestSweepRunsAtStartUpUnlessOffAndToleratesMissingRights(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	off, source := snapshottingWorld(w, "--snapshot-orphan-sweep-interval=0")
	snapshot, _ := w.CreateSnapshot("free", source)
	markAsUpstreamWould(w, snapshot)
	off = off.Restart()
	class := w.Class("other").Create()
	w.Claim("off", class).Bind()
	wantUnswept(w, snapshot)
	off.Kill()

	for _, verb := range []string{"list", "update"} {
		sidecar := w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: w.KubeconfigWithout("volumesnapshots", verb), Flags: []string{quickSweep}})
		sidecar.WaitLog("Not sweeping")
		w.Claim("without-"+verb, class).Bind()
		wantUnswept(w, snapshot)
		if count := strings.Count(sidecar.Logs(), "cannot "+verb); count != 1 {
			t.Errorf("the missing %s was logged %d times", verb, count)
		}
		sidecar.Kill()
	}

	w.StartSidecar("--snapshot-orphan-sweep-interval=1h")
	waitSwept(w, snapshot)
}

func TestSweepBeginsWhenTheSnapshotCRDsArrive(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{})
	w := cluster.NewWorld(t)
	sidecar, source := snapshottingWorld(w, quickSweep)
	if strings.Contains(sidecar.Logs(), "not sweep") {
		t.Errorf("absent CRDs were logged as an error:\n%s", sidecar.Tail(5))
	}
	w.Must(cluster.InstallSnapshotCRDs(t.Context()))
	snapshot, _ := w.CreateSnapshot("free", source)
	markAsUpstreamWould(w, snapshot)
	waitSwept(w, snapshot)
}
