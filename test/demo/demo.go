package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const sampleData = "the only copy"

func runDemo(t harness.T) {
	e := setUp(t, "")

	e.say(`Claim "kept" is created, binds, and gets some data.`)
	kept, pv := e.Claim("kept", e.class).Bind()
	e.Driver.WriteData(pv.Spec.CSI.VolumeHandle, sampleData)
	e.WaitIntent(kept, ledgerv1.PhaseBound)
	keptVolume := e.Driver.WaitVolumes(1)[0]
	e.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound})

	e.say(`Claim "lost" is created. The driver makes its volume, but is slow to answer.`)
	reply := e.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	lost := e.Claim("lost", e.class).Create()
	reply.Wait(1)
	e.say("kill -9 %d: the sidecar is killed during the call, and never learns the volume's ID.", e.sidecar.PID())
	e.sidecar.Kill()
	reply.Release()
	e.DeleteAndWait(lost)
	e.check(harness.Expect(len(e.PVs()) == 1, "the interrupted call should have left no PV"))
	e.say(`Claim "lost" is deleted. Now only the intent refers to its volume.`)
	leaked := e.Driver.WaitVolumes(2)[1]
	e.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound}, entry{leaked, ledgerv1.PhasePending})

	e.say("The sidecar returns, finds the claim gone, and repeats the recorded call to learn the ID.")
	// On a slow machine the grace period could otherwise end before kubectl has looked.
	deletion := e.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
	e.sidecar = e.sidecar.Restart()
	e.WaitIntentWhere(lost, "is Orphaned and has the handle", func(intent *harness.Intent) bool {
		return intent.Status.Phase == ledgerv1.PhaseOrphaned && intent.Spec.VolumeHandle == leaked.ID
	})
	e.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound}, entry{leaked, ledgerv1.PhaseOrphaned})
	deletion.Release()

	e.say("After the grace period (%s here, a minute by default) it deletes the volume, and records the deletion.", gracePeriod)
	e.WaitNoIntent(lost)
	e.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound})

	records := e.Kubectl("get", "volumedeletions")
	show("kubectl get volumedeletions", records+"\n")
	e.check(harness.Expect(strings.Count(records, "\n") == 2 && strings.Contains(records, leaked.ID), "there should be one record, of %s", leaked.ID))

	e.Driver.WantData(keptVolume.ID, sampleData)
	e.WaitBound(kept)
	e.say(`The leaked volume is gone, and "kept" still has its data.`)
	e.undoADeletion(kept, keptVolume)
}

func (e *environment) undoADeletion(claim *corev1.PersistentVolumeClaim, volume sampledriver.Volume) {
	fmt.Println()
	e.say("The class gets a deletion delay.")
	e.run("annotate", "storageclass", e.class.Name, ledgerv1.DeletionDelayAnnotation+"=24h")
	e.say(`Claim "kept" is deleted by mistake. The delay keeps its volume.`)
	e.DeleteAndWait(claim)
	e.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)
	e.showAndCheck(entry{volume, ledgerv1.PhaseBound})

	e.say("An operator restores it, and the claim's manifest is applied again.")
	e.run("volumeledger", "restore", "pvc/kept", "--yes")
	_, pv := e.Claim("kept", e.class).Bind()
	e.check(harness.Expect(pv.Spec.CSI.VolumeHandle == volume.ID, "the claim should have got %s back, and has %s", volume.ID, pv.Spec.CSI.VolumeHandle))
	e.Driver.WantData(volume.ID, sampleData)
	e.say(`"kept" is bound to %s again, which still reads %q.`, volume.ID, sampleData)
}

// entry is a volume, and the phase that its intent should show.
type entry struct {
	volume sampledriver.Volume
	phase  ledgerv1.Phase
}

// showAndCheck prints the state, and checks that the printed output has exactly these entries.
func (e *environment) showAndCheck(entries ...entry) {
	table, folders := e.showState()
	shown := map[string]ledgerv1.Phase{}
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); len(cells) > 1 && cells[0] != "NAME" {
			shown[cells[0]] = ledgerv1.Phase(cells[1])
		}
	}

	wantShown, wantFolders := map[string]ledgerv1.Phase{}, []string{}
	for _, want := range entries {
		wantShown[want.volume.Name] = want.phase
		wantFolders = append(wantFolders, filepath.Base(want.volume.Folder))
	}
	slices.Sort(wantFolders)
	e.check(harness.Expect(maps.Equal(shown, wantShown), "kubectl shows %v, but should show %v", shown, wantShown))
	e.check(harness.Expect(slices.Equal(folders, wantFolders), "the driver has folders %v, but should have %v", folders, wantFolders))
}
