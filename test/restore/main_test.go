// Package restore_test puts the ledger through restores and mistakes: lost records, old
// records, a cluster that goes back in time, and a tenant who edits whatever they may.
//
// Invariant: whatever happens to the records, no volume with data goes.
package restore_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Options{SnapshotCRDs: true})
}

const quickClient = "--kube-api-qps=100"

// onOwnCluster is harness.Start for a test that would disturb the others.
func onOwnCluster(t *testing.T, flags ...string) (*harness.World, *harness.Sidecar) {
	w := harness.StartCluster(t, harness.Options{}).NewWorld(t)
	w.StartDriver(sampledriver.Config{})
	return w, w.StartSidecar(append(flags, quickClient)...)
}

// volumeSet is a filled volume in each state that has data to lose.
type volumeSet struct {
	bound, released, retained, held *corev1.PersistentVolumeClaim
	volumes                         []string
	// early are the intents of the first three as they were before the driver answered.
	early []harness.Intent
}

// createVolumeSet returns the sidecar that it leaves running. From then on any replay destroys data.
func createVolumeSet(w *harness.World, sidecar *harness.Sidecar) (volumeSet, *harness.Sidecar) {
	var e volumeSet
	var volume string
	e.held, volume = sidecar.KillDuringCreate(w.Claim("held", w.Class("keep").Retain().Create()))
	w.DeleteAndWait(e.held)
	sidecar = sidecar.Restart()
	w.WaitIntentWhere(e.held, "has its handle", func(intent *harness.Intent) bool { return intent.Spec.VolumeHandle == volume })
	w.WaitReason(e.held, ledgerv1.ReasonRetainPolicy)

	class := w.Class("standard").Create()
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
	e.bound, e.released, e.retained = w.Claim("bound", class).Create(), w.Claim("released", class).Create(), w.Claim("retained", class).Create()
	gate.Wait(3)
	for _, claim := range []*corev1.PersistentVolumeClaim{e.bound, e.released, e.retained} {
		e.early = append(e.early, w.IntentsOf(claim)...)
	}
	gate.Release()
	w.WaitBound(e.bound)
	releasedPV, retainedPV := w.WaitBound(e.released), w.WaitBound(e.retained)
	w.SetReclaimPolicy(releasedPV, corev1.PersistentVolumeReclaimRetain)
	w.SetReclaimPolicy(retainedPV, corev1.PersistentVolumeReclaimRetain)
	w.DeleteAndWait(e.released, e.retained, retainedPV)
	w.WaitIntent(e.bound, ledgerv1.PhaseBound)
	w.WaitIntent(e.released, ledgerv1.PhaseBound)
	w.WaitIntent(e.retained, ledgerv1.PhaseRetained)

	for _, volume := range w.Driver.WaitVolumes(4) {
		w.Driver.Fill(volume.ID)
		e.volumes = append(e.volumes, volume.ID)
	}
	w.Driver.SetModes(sampledriver.Modes{DestructiveReplay: true})
	return e, sidecar
}

// wantServed checks that all data is there, that the PVs have intents, and that a new volume is still made and deleted.
func (e volumeSet) wantServed(w *harness.World) {
	w.WaitIntent(e.bound, ledgerv1.PhaseBound)
	w.WaitIntent(e.released, ledgerv1.PhaseBound)
	claim, pv := w.Claim("later", w.Class("later").Create()).Bind()
	w.Delete(claim)
	w.WaitGone(pv)
	w.Driver.WantKept(e.volumes...)
	w.Driver.WaitVolumes(len(e.volumes))
}

func deleteAllIntents(w *harness.World) {
	for _, intent := range w.Intents() {
		w.DeleteAndWait(&intent)
	}
}
