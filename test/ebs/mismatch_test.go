package ebs_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// The driver derives its client token from the volume's name. After a mismatch it answers AlreadyExists, and moves
// on to the name's next token, so the next call makes a second volume. It keeps the current token only in memory.

func TestAnotherZoneAfterAKill(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		claim := w.interrupt(w.Claim("data", w.Class("late").WaitForConsumer().Create()).On(w.nodes[zoneA]))
		w.SelectNode(claim, w.nodes[zoneB])
		w.startSidecar()
		w.WaitBound(claim)

		// Ours repeats the recorded request, and so meets no mismatch.
		volumes := w.wantOutcome(outcomes{ours: {bound: 1}, upstream: {bound: 1, leaked: 1}})
		w.wantInZone(volumes, claim, map[provisioner]string{ours: zoneA, upstream: zoneB}[w.provisioner])
	})
}

func TestAnotherClassAfterAKill(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		claim, first := w.interruptAndChangeClass()
		w.startSidecar()
		second := handle(w.WaitBound(claim))

		volumes := w.wantOutcome(outcomes{ours: {bound: 1, held: 1}, upstream: {bound: 1, leaked: 1}})
		w.wantMismatches(1)
		if got := volumes[second].VolumeType; got != "gp3" {
			w.t.Errorf("the claim got a volume of type %q, want the new class's gp3", got)
		}
		if w.provisioner == upstream {
			return
		}

		duplicate := w.WaitReason(claim, ledgerv1.ReasonPossibleDuplicate)
		refusal, err := w.PluginChange("delete", duplicate.Name, "--handle", first)
		if err != nil || refusal != "" {
			w.t.Fatalf("order the first volume deleted: %v %s", err, refusal)
		}
		w.WaitGone(duplicate)
		w.wantOutcome(outcomes{ours: {bound: 1}})
	})
}

// The replay has to pass the first token again in order to reach the second volume.
func TestTheDriverForgetsItsSecondToken(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		claim, first := w.interruptAndChangeClass()
		w.killInMidCreate(1, w.startSidecar)
		w.DeleteAndWait(claim)
		w.startDriver()
		w.startSidecar()

		volumes := w.wantOutcome(outcomes{ours: {held: 1}, upstream: {leaked: 2}})
		w.wantMismatches(map[provisioner]int{ours: 2, upstream: 1}[w.provisioner])
		if _, exists := volumes[first]; !exists {
			w.t.Errorf("the first volume, %s, is gone, and EC2 has %+v", first, volumes)
		}
	})
}

// The CSI request stays the same, so only the driver's answer shows that there is a first volume.
func TestTheDriverGetsOtherTagsAfterAKill(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		class := w.Class("standard").Create()
		var kept, abandoned *corev1.PersistentVolumeClaim
		w.killInMidCreate(2, func() { kept, abandoned = w.Claim("kept", class).Create(), w.Claim("abandoned", class).Create() })
		w.DeleteAndWait(abandoned)
		w.startDriver("--extra-tags=team=shop")
		w.startSidecar()
		w.WaitBound(kept)

		w.wantOutcome(outcomes{ours: {bound: 1, held: 2}, upstream: {bound: 1, leaked: 2}})
	})
}

// EC2 itself removes a volume that fails after it was accepted, as with a bad KMS key. Its token stays used.
func TestTheVolumeVanishesAfterAKill(t *testing.T) {
	withEachProvisioner(t, func(w *world) {
		class := w.Class("standard").Create()
		var kept, abandoned *corev1.PersistentVolumeClaim
		w.killInMidCreate(2, func() { kept, abandoned = w.Claim("kept", class).Create(), w.Claim("abandoned", class).Create() })
		w.DeleteAndWait(abandoned)
		for id := range w.ec2.volumes() {
			w.ec2.run("delete-volume", "--volume-id", id)
		}
		w.startSidecar()
		w.WaitBound(kept)

		// Ours replays the orphan's request too, which makes a volume that it must then delete.
		w.wantOutcome(outcomes{ours: {bound: 1}, upstream: {bound: 1}})
		w.wantMismatches(map[provisioner]int{ours: 2, upstream: 1}[w.provisioner])
		if w.provisioner == ours {
			// To the sidecar this is no different from a first volume that still exists.
			w.WaitReason(kept, ledgerv1.ReasonPossibleDuplicate)
			w.WaitReason(abandoned, ledgerv1.ReasonPossibleDuplicate)
		}
	})
}

// interruptAndChangeClass leaves the sidecar dead, and a claim whose gp2 volume is made and whose class now says gp3.
func (w *world) interruptAndChangeClass() (claim *corev1.PersistentVolumeClaim, volumeID string) {
	w.t.Helper()
	old := w.Class("standard").Parameter("type", "gp2").Create()
	claim = w.interrupt(w.Claim("data", old))
	w.DeleteAndWait(old)
	w.Class("standard").Parameter("type", "gp3").Create()
	for id := range w.ec2.volumes() {
		volumeID = id
	}
	return claim, volumeID
}

// wantMismatches shows that the scenario did move the driver to another token.
func (w *world) wantMismatches(want int) {
	w.t.Helper()
	if got := w.ec2.traffic().mismatches; got != want {
		w.t.Errorf("EC2 answered %s %d times, want %d", mismatchCode, got, want)
	}
}
