package dropin_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestUpstreamDeletesTheVolumesThatWeMade(t *testing.T) {
	binary := harness.UpstreamProvisioner.Path(t)
	w := newWorld(t)
	secret := map[string]string{"password": "swordfish"}
	w.StartDriver(sampledriver.Config{Capabilities: copying, Backend: sampledriver.Backend{Secret: secret}})
	w.CreateSecret("backend", secret)
	class := w.Class("standard").Secret("provisioner", "backend").Create()
	ours := w.StartSidecar()
	source, _ := w.Claim("source", class).Bind()
	clone, clonePV := w.Claim("clone", class).CloneOf(source).Bind()
	snapshot, _ := w.CreateSnapshot("snapshot", source)
	restore, _ := w.Claim("restore", class).RestoreOf(snapshot).Bind()
	w.WaitFinalizer(source, ledgerv1.SourceFinalizer, false)
	halfDone, _ := ours.KillDuringCreate(w.Claim("half-done", class))

	theirs := w.StartSidecarWith(harness.SidecarOptions{Binary: binary})
	w.WaitBound(halfDone)
	w.Want(len(w.Driver.Volumes()) == 4, "the claim that we left half done got a second volume")
	// With the class gone, only the PVs say which secret a deletion takes.
	w.Delete(class, clonePV)
	w.DeleteAndWait(source, clone, snapshot, restore, halfDone)
	w.Driver.WaitVolumes(0)
	w.Eventually("the PVs are gone", func() error { return harness.Expect(len(w.PVs()) == 0, "some remain") })

	// On our return nothing says that these were deleted, so they are shown and not guessed at.
	theirs.Kill()
	w.StartSidecar()
	w.WaitReason(source, ledgerv1.ReasonPersistentVolumeLost)
	w.WaitReason(clone, ledgerv1.ReasonPersistentVolumeLost)
	w.WaitReason(halfDone, ledgerv1.ReasonStale)
	w.Driver.WaitVolumes(0)
}

func TestEjectKeepsWaitingVolumesFromUpstream(t *testing.T) {
	binary := harness.UpstreamProvisioner.Path(t)
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{})
	ours, class := w.StartSidecar(), w.Class("delayed").Annotate(ledgerv1.DeletionDelayAnnotation, "1h").Create()
	claim, pv := w.Claim("data", class).BindAndFill()
	other, otherPV := w.Claim("its-pv-too", class).BindAndFill()
	later, _ := w.Claim("later", class).Bind()
	w.Delete(claim, otherPV, other)
	w.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)
	w.WaitReason(other, ledgerv1.ReasonDeletionDelayed)
	ours.Kill()
	w.Must(w.PluginEject())

	w.StartSidecarWith(harness.SidecarOptions{Binary: binary})
	w.Delete(later)
	w.Driver.WaitVolumes(2)
	w.Driver.WantKept(handle(pv), handle(otherPV))
}

func TestWeLeaveOnlyFinalizersThatUpstreamRemovesExceptForACloneInFlight(t *testing.T) {
	w := withSource(newWorld(t))
	snapshot, _ := w.CreateSnapshot("snapshot", w.source)
	clone, _ := w.clone("clone").Bind()
	restore, _ := w.claim("restore").RestoreOf(snapshot).Bind()
	w.WaitFinalizer(w.source, ledgerv1.SourceFinalizer, false)
	inFlight, _ := w.sidecar.KillDuringCreate(w.claim("in-flight").CloneOf(clone))

	objects := []client.Object{w.source, snapshot, clone, restore, inFlight}
	for _, pv := range w.PVs() {
		w.Want(slices.Contains(pv.Finalizers, harness.PVFinalizer) && pv.Annotations[harness.ProvisionedByAnnotation] == w.DriverName, "csi-provisioner would not serve %+v", pv.ObjectMeta)
		objects = append(objects, &pv)
	}
	for _, intent := range w.Intents() {
		objects = append(objects, &intent)
	}
	var left []string
	for _, object := range objects {
		w.Refresh(object)
		for _, finalizer := range object.GetFinalizers() {
			if finalizer != harness.PVFinalizer && !strings.HasPrefix(finalizer, "kubernetes.io/") {
				left = append(left, object.GetName()+" "+finalizer)
			}
		}
	}
	w.Want(slices.Equal(left, []string{"clone " + ledgerv1.SourceFinalizer}), "we leave %q", left)
}

// retainAndDrop deletes a claim and its PV as an owner would who wants to keep the data.
func (w world) retainAndDrop(other otherProvisioner, claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) {
	w.t.Helper()
	w.Driver.WriteData(handle(pv), claim.Name)
	other.retain(pv)
	w.DeleteAndWait(claim, pv)
}

func TestComingBackKeepsWhatTheOtherProvisionerBoundOrRetained(t *testing.T) {
	withEachOtherProvisioner(t, func(w world, other otherProvisioner) {
		class := w.Class("standard").Create()
		ours := w.StartSidecar()
		dropped, droppedPV := w.Claim("dropped", class).Bind()
		w.WaitIntent(dropped, ledgerv1.PhaseBound)
		released, _ := ours.KillDuringCreate(w.Claim("released", class))

		other.start(false)
		releasedPV := other.serve(released)
		fresh := w.Claim("fresh", class).Create()
		freshPV := other.serve(fresh)
		w.retainAndDrop(other, dropped, droppedPV)
		other.retain(releasedPV)
		w.DeleteAndWait(released)
		other.stop()
		calls := len(w.Driver.CreateRequests(""))

		ours.Restart()
		w.WaitReason(dropped, ledgerv1.ReasonPersistentVolumeLost)
		for claim, pv := range map[*corev1.PersistentVolumeClaim]*corev1.PersistentVolume{released: releasedPV, fresh: freshPV} {
			w.Want(w.WaitIntent(claim, ledgerv1.PhaseBound).Spec.VolumeHandle == handle(pv), "the intent of %s has another handle", claim.Name)
		}
		w.wantNoDeletionsSince(0)
		w.Want(len(w.Driver.Volumes()) == 3 && len(w.Driver.CreateRequests("")) == calls, "coming back made a call")
		w.Driver.WantData(handle(droppedPV), dropped.Name)
	})
}

// An intent that we left Pending looks like any orphan's once the PV that another provisioner gave it has come and gone.
func TestComingBackHoldsAVolumeWhoseWholeLifeWeMissed(t *testing.T) {
	t.Parallel()
	for trace, elected := range map[string]bool{"the other provisioner had the lease": true, "the other provisioner made another PV": false} {
		t.Run(trace, func(t *testing.T) {
			withEachOtherProvisioner(t, func(w world, other otherProvisioner) {
				class := w.Class("standard").Create()
				ours := w.StartSidecar(electionFlags(elected)...)
				claim, _ := ours.KillDuringCreate(w.Claim("data", class))

				other.start(elected)
				pv := other.serve(claim)
				w.retainAndDrop(other, claim, pv)
				if !elected {
					other.serve(w.Claim("other", class).Create())
				}
				other.stop()
				calls := len(w.Driver.CreateRequests(""))

				ours = ours.Restart()
				w.WaitReason(claim, ledgerv1.ReasonStale)
				// The traces are gone by the next start, and the hold must not go with them.
				if !elected {
					w.Eventually("the other provisioner's PV is adopted", func() error { return harness.Expect(len(w.Intents()) == 2, "it is not") })
				}
				ours.Restart().WaitLog(started)
				w.wantNoDeletionsSince(0)
				w.Driver.WantData(handle(pv), claim.Name)
				w.Want(len(w.Driver.CreateRequests("")) == calls, "the request was replayed for a volume that may hold data")
			})
		})
	}
}
