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

const precious = "the only copy"

func tellStory(t harness.T) {
	s := setUp(t, "")

	s.say(`Claim "kept" is created, binds, and gets some data.`)
	kept, pv := s.Claim("kept", s.class).Bind()
	s.Driver.WriteData(pv.Spec.CSI.VolumeHandle, precious)
	s.WaitIntent(kept, ledgerv1.PhaseBound)
	keptVolume := s.Driver.WaitVolumes(1)[0]
	s.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound})

	s.say(`Claim "lost" is created. The driver makes its volume, but is slow to answer.`)
	reply := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect})
	lost := s.Claim("lost", s.class).Create()
	reply.Wait(1)
	s.say("kill -9 %d: the sidecar dies in mid-call, and never learns the volume's ID.", s.sidecar.PID())
	s.sidecar.Kill()
	reply.Release()
	s.DeleteAndWait(lost)
	s.check(harness.Expect(len(s.PVs()) == 1, "the cut-off call should have left no PV"))
	s.say(`Claim "lost" is deleted. No claim or PV names its volume now; only the intent does.`)
	leaked := s.Driver.WaitVolumes(2)[1]
	s.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound}, entry{leaked, ledgerv1.PhasePending})

	s.say("The sidecar returns, finds the claim gone, and repeats the recorded call to learn the ID.")
	// On a slow machine the grace period could otherwise end before kubectl has looked.
	deletion := s.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
	s.sidecar = s.sidecar.Restart()
	s.WaitIntentWhere(lost, "is Orphaned and has the handle", func(intent *harness.Intent) bool {
		return intent.Status.Phase == ledgerv1.PhaseOrphaned && intent.Spec.VolumeHandle == leaked.ID
	})
	s.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound}, entry{leaked, ledgerv1.PhaseOrphaned})
	deletion.Release()

	s.say("After the grace period (%s here, a minute by default) it deletes the volume, and a record takes the intent's place.", gracePeriod)
	s.WaitNoIntent(lost)
	s.showAndCheck(entry{keptVolume, ledgerv1.PhaseBound})

	records := s.Kubectl("get", "volumedeletions")
	show("kubectl get volumedeletions", records+"\n")
	s.check(harness.Expect(strings.Count(records, "\n") == 2 && strings.Contains(records, leaked.ID), "there should be one record, of %s", leaked.ID))

	s.Driver.WantData(keptVolume.ID, precious)
	s.WaitBound(kept)
	s.say(`The leaked volume is gone, and "kept" still has its data.`)
	s.undoADeletion(kept, keptVolume)
}

// undoADeletion is the second act.
func (s *stage) undoADeletion(claim *corev1.PersistentVolumeClaim, volume sampledriver.Volume) {
	fmt.Println()
	s.say("The class gets a deletion delay.")
	s.run("annotate", "storageclass", s.class.Name, ledgerv1.DeletionDelayAnnotation+"=24h")
	s.say(`Claim "kept" is deleted by mistake. Its volume waits.`)
	s.DeleteAndWait(claim)
	s.WaitReason(claim, ledgerv1.ReasonDeletionDelayed)
	s.showAndCheck(entry{volume, ledgerv1.PhaseBound})

	s.say("An operator restores it, and the claim's manifest is applied again.")
	s.run("volumeledger", "restore", "pvc/kept", "--yes")
	_, pv := s.Claim("kept", s.class).Bind()
	s.check(harness.Expect(pv.Spec.CSI.VolumeHandle == volume.ID, "the claim should have got %s back, and has %s", volume.ID, pv.Spec.CSI.VolumeHandle))
	s.Driver.WantData(volume.ID, precious)
	s.say(`"kept" is bound to %s again, which still reads %q.`, volume.ID, precious)
}

// entry is a volume, and the phase that its intent should show.
type entry struct {
	volume sampledriver.Volume
	phase  ledgerv1.Phase
}

// showAndCheck holds the very output that the viewer sees against the story: these entries, and no others.
func (s *stage) showAndCheck(entries ...entry) {
	table, folders := s.showState()
	shown := map[string]ledgerv1.Phase{}
	for line := range strings.Lines(table) {
		if cells := strings.Fields(line); len(cells) > 1 && cells[0] != "NAME" {
			shown[cells[0]] = ledgerv1.Phase(cells[1])
		}
	}

	wantShown, wantFolders := map[string]ledgerv1.Phase{}, []string{}
	for _, e := range entries {
		wantShown[e.volume.Name] = e.phase
		wantFolders = append(wantFolders, filepath.Base(e.volume.Folder))
	}
	slices.Sort(wantFolders)
	s.check(harness.Expect(maps.Equal(shown, wantShown), "kubectl shows %v, but should show %v", shown, wantShown))
	s.check(harness.Expect(slices.Equal(folders, wantFolders), "the driver has folders %v, but should have %v", folders, wantFolders))
}
