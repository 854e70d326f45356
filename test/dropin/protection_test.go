package dropin_test

import (
	"slices"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// startClone returns once the clone's call is running. It runs until the rule is released.
func (s sourceWorld) startClone(name string) (*corev1.PersistentVolumeClaim, harness.Rule) {
	s.t.Helper()
	call := s.Driver.HoldNextCreate(sampledriver.BeforeEffect)
	clone := s.clone(name).Create()
	call.Wait(1)
	s.Refresh(s.source)
	s.Want(slices.Contains(s.source.Finalizers, ledgerv1.SourceFinalizer), "the call began with the source unprotected")
	return clone, call
}

// wantSourceKept checks a source that somebody has asked to delete.
func (s sourceWorld) wantSourceKept() {
	s.t.Helper()
	s.WantFinalizerKept(s.source, ledgerv1.SourceFinalizer)
	s.Driver.WantData(s.volume, sourceData)
}

// wantCreated makes sure that an empty backend is the result of cleaning up.
func (w world) wantCreated(claim *corev1.PersistentVolumeClaim) {
	w.t.Helper()
	var made int
	for _, call := range w.Driver.Calls(sampledriver.CreateVolume, harness.VolumeName(claim)) {
		made += len(call.Created)
	}
	w.Want(made == 1, "the driver made %d volumes for claim %s, want 1", made, claim.Name)
}

func TestSourceOutlivesACrashAndItsTargetUntilTheCallSettles(t *testing.T) {
	t.Parallel()
	for name, modes := range map[string]sampledriver.Modes{"conforming driver": {}, "driver checks the source first": {SourceFirst: true}} {
		t.Run(name, func(t *testing.T) {
			w := withSource(newWorld(t))
			w.Driver.SetModes(modes)
			clone, call := w.startClone("clone")
			w.sidecar.Kill()
			w.Delete(w.source)
			w.DeleteAndWait(clone)

			w.sidecar.Restart()
			w.Driver.WaitCalls(sampledriver.CreateVolume, harness.VolumeName(clone), 2)
			w.wantSourceKept()

			call.Release()
			w.WaitGone(w.source)
			w.WaitEmpty()
			w.wantCreated(clone)
		})
	}
}

func TestOrphanedRestoreIsDeletedSoThatItsSnapshotCanGo(t *testing.T) {
	w := withSource(newWorld(t))
	w.Driver.SetModes(sampledriver.Modes{KeepSnapshotsInUse: true})
	snapshot, content := w.CreateSnapshot("snapshot", w.source)
	restore, _ := w.sidecar.KillDuringCreate(w.claim("restore").RestoreOf(snapshot))
	w.DeleteAndWait(restore, snapshot, content)
	w.Want(w.Driver.RemoveSnapshot(*content.Status.SnapshotHandle) != nil, "the backend deleted a snapshot that is in use")

	w.sidecar.Restart()
	w.WaitNoIntent(restore)
	w.Must(w.Driver.RemoveSnapshot(*content.Status.SnapshotHandle))
	w.Driver.WaitVolumes(1)
	w.Driver.WantData(w.volume, sourceData)
}

func TestCloneThatTheDriverRejectsReleasesItsSource(t *testing.T) {
	t.Parallel()
	for _, code := range []codes.Code{codes.InvalidArgument, codes.OutOfRange, codes.Internal} {
		t.Run(code.String(), func(t *testing.T) {
			w := withSource(newWorld(t))
			w.Driver.FailCreates(sampledriver.BeforeEffect, code)
			clone := w.clone("clone").Create()
			w.WaitEvent(clone, "ProvisioningFailed", code.String())
			w.DeleteAndWait(w.source)
			w.Driver.WaitVolumes(0)
		})
	}
}

func TestSharedSourceWaitsForItsLastClone(t *testing.T) {
	w := withSource(newWorld(t))
	first, firstCall := w.startClone("first")
	abandoned, abandonedCall := w.startClone("abandoned")
	last, lastCall := w.startClone("last")
	w.Delete(w.source, abandoned)

	firstCall.Release()
	abandonedCall.Release()
	w.wantCopy(first)
	w.WaitNoIntent(abandoned)
	w.wantSourceKept()

	lastCall.Release()
	w.wantCopy(last)
	w.WaitGone(w.source)
	w.Driver.WaitVolumes(2)
}

func TestStrippedSourceFinalizerComesBack(t *testing.T) {
	w := withSource(newWorld(t), "--timeout=5m")
	clone, call := w.startClone("clone")
	w.StripFinalizers(w.source)
	w.WaitFinalizer(w.source, ledgerv1.SourceFinalizer, true)

	w.sidecar.Kill()
	w.StripFinalizers(w.source)
	w.sidecar.Restart()
	w.WaitFinalizer(w.source, ledgerv1.SourceFinalizer, true)

	call.Release()
	w.wantCopy(clone)
	w.WaitFinalizer(w.source, ledgerv1.SourceFinalizer, false)
}

func TestAnotherDriversSidecarLeavesTheSourceAlone(t *testing.T) {
	t.Parallel()
	for name, binary := range map[string]func(testing.TB) string{
		"ours":     func(testing.TB) string { return "" },
		"upstream": harness.UpstreamProvisioner.Path,
	} {
		t.Run(name, func(t *testing.T) {
			options := harness.SidecarOptions{Binary: binary(t)}
			w := withSource(newWorld(t))
			clone, call := w.startClone("clone")
			// With no Pending claim that names it, only our driver's intent shows that the source is needed.
			w.sidecar.Kill()
			w.Delete(w.source)
			w.DeleteAndWait(clone)

			neighbour := harness.New(t)
			neighbour.StartDriver(sampledriver.Config{Capabilities: copying})
			neighbour.StartSidecarWith(options)
			neighbour.Claim("served", neighbour.Class("standard").Create()).Bind()
			w.wantSourceKept()

			call.Release()
			w.sidecar.Restart()
			w.WaitEmpty()
		})
	}
}

func TestNamespaceWithACloneInFlightGoesWithAllItsVolumes(t *testing.T) {
	w := withSource(newWorld(t))
	w.Driver.SetModes(sampledriver.Modes{SourceFirst: true})
	w.wantRefused(w.clone("invalid").Size("1Gi").Create())
	clone, call := w.startClone("clone")

	namespace := w.DeleteNamespace()
	w.WaitGone(clone)
	w.WaitFor(w.source, "the source is terminating", func() bool { return w.source.DeletionTimestamp != nil })
	w.wantSourceKept()

	call.Release()
	w.WaitGone(namespace)
	w.WaitEmpty()
	w.wantCreated(clone)
}

func TestCloneWhoseSourceWasForcedAwayStaysOnTheLedger(t *testing.T) {
	w := withSource(newWorld(t), "--orphan-resolve-timeout=3s")
	w.Driver.SetModes(sampledriver.Modes{SourceFirst: true})
	clone, _ := w.sidecar.KillDuringCreate(w.clone("clone"))
	w.Delete(clone, w.source)
	w.StripFinalizers(w.source)
	w.WaitGone(clone, w.source)
	w.Must(w.Driver.RemoveVolume(w.volume))

	w.sidecar.Restart()
	intent := w.WaitReason(clone, ledgerv1.ReasonUnresolved)
	volume := w.Driver.WaitVolumes(1)[0]
	w.Want(intent.Spec.VolumeName == volume.Name, "the intent names %q, and the backend has %q", intent.Spec.VolumeName, volume.Name)
}
