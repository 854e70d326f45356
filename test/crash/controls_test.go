package crash

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

const (
	briefDelay = "3s"
	// longDelay is never waited for. However slow the machine, what is to happen during a delay does.
	longDelay = "1h"
)

// controls are the scenarios of the delay, the pause, and orders for Released PVs.
var controls = []scenario{
	{
		name: "delay", deleteOnly: true, claimless: true, delay: briefDelay, play: (*run).release, wantEnd: (*run).wantGone,
		outages: []outage{classAndPVDeleted, claimRecreated, held, delayRaised, delayCutShort, restoredInDelay},
	},
	{
		name: "delay-without-class", deleteOnly: true, claimless: true, delay: briefDelay, play: (*run).tearDown, wantEnd: (*run).wantGone,
		outages: []outage{restoredInDelay},
	},
	{
		name: "restore-delayed", deleteOnly: true, claimless: true, delay: longDelay, play: (*run).restoreReleased, wantEnd: (*run).wantRestored,
		outages: []outage{claimRecreated, {name: "pv-deleted", apply: (*run).deletePV}},
	},
	{name: "restore-terminating", deleteOnly: true, claimless: true, delay: longDelay, play: (*run).restoreTerminating, wantEnd: (*run).wantRestored},
	{
		name: "delete-released", retainOnly: true, claimless: true, play: (*run).deleteReleased, wantEnd: (*run).wantGone,
		outages: []outage{classAndPVDeleted},
	},
	{
		name: "pause-released", deleteOnly: true, claimless: true, paused: true, play: (*run).release, wantEnd: (*run).wantGone,
		outages: []outage{classAndPVDeleted, restoredInDelay},
	},
	{name: "pause-orphan", deleteOnly: true, claimless: true, paused: true, play: (*run).orphan, wantEnd: (*run).wantGone},
	{name: "pause-order", retainOnly: true, claimless: true, paused: true, play: (*run).deleteReleased, wantEnd: (*run).wantGone},
	{
		name: "shared-delay", deleteOnly: true, claimless: true, modes: sharedFolders, delay: briefDelay, play: (*run).releaseShared, wantEnd: (*run).wantHeld,
		outages: []outage{classAndPVDeleted, claimRecreated},
	},
	{
		name: "shared-pause", deleteOnly: true, claimless: true, modes: sharedFolders, paused: true, play: (*run).releaseShared, wantEnd: (*run).wantHeld,
		outages: []outage{classAndPVDeleted, claimRecreated},
	},
	{
		name: "shared-pause-unseen", deleteOnly: true, claimless: true, modes: sharedFolders, paused: true, play: (*run).releaseShared, wantEnd: (*run).wantIntact,
		outages: []outage{classAndPVDeleted}, swap: &swap{between: func(r *run) { r.Must(r.recorder.Resume()) }},
	},
}

var (
	classAndPVDeleted = outage{name: "class-and-pv-deleted", sameEnd: true, apply: func(r *run, s *subject) bool { return r.deleteClass(s) && r.deletePV(s) }}
	delayRaised       = outage{name: "delay-raised", needsKill: true, apply: (*run).raiseDelay}
	delayCutShort     = outage{name: "delay-cut-short", needsKill: true, sameEnd: true, apply: func(r *run, s *subject) bool { return r.raiseDelay(s) && r.command(s, "delete") }}
	restoredInDelay   = outage{name: "restored-in-delay", needsKill: true, apply: func(r *run, s *subject) bool { return r.command(s, "restore") }, afterwards: (*run).wantRestored}
)

// tearDown is a deploy tool's prune of class, PV and claim together.
func (r *run) tearDown() {
	r.putInUse()
	r.breakpoint.arm(true)
	for _, s := range r.subjects {
		r.deleteClass(s)
		r.deletePV(s)
	}
	r.deleteClaims()
}

func (r *run) releaseShared() {
	r.addNeighbours()
	r.release()
}

func (r *run) restoreReleased() {
	r.releaseUntil(ledgerv1.ReasonDeletionDelayed)
	r.orderAll("restore")
}

func (r *run) restoreTerminating() {
	r.releaseUntil(ledgerv1.ReasonDeletionDelayed)
	for _, s := range r.subjects {
		r.deleteClass(s)
		r.Want(r.deletePV(s), "the PV of %s is gone", s.name)
	}
	r.orderAll("restore")
}

func (r *run) deleteReleased() {
	r.releaseUntil(ledgerv1.ReasonReleased)
	r.orderAll("delete")
}

// releaseUntil deletes claims that are in use, and waits until their intents show a reason.
func (r *run) releaseUntil(reason ledgerv1.Reason) {
	r.putInUse()
	r.deleteClaims()
	r.Eventually("every intent shows "+string(reason), func() error { return harness.Expect(r.allShow(reason), "some do not") })
}

func (r *run) allShow(reasons ...ledgerv1.Reason) bool {
	return !slices.ContainsFunc(r.subjects, func(s *subject) bool {
		intent := r.recorder.Intent(s.volumeName())
		return intent == nil || !slices.Contains(reasons, intent.Status.Reason)
	})
}

func (r *run) orderAll(command string) {
	r.breakpoint.arm(true)
	for _, s := range r.subjects {
		r.Want(r.command(s, command), "%s of %s was not taken", command, s.name)
	}
}

// resumeOnceAllWait does the operator's part in a paused scenario, up to the kill.
func (r *run) resumeOnceAllWait() {
	if r.resumePending && r.allShow(ledgerv1.ReasonDeletionPaused, ledgerv1.ReasonSharedData) {
		r.resumePending = false
		r.Must(r.recorder.Resume())
	}
}

func (r *run) deletePV(s *subject) bool {
	pv := r.pvOf(s)
	if pv != nil {
		r.Must(client.IgnoreNotFound(r.Cluster.Client.Delete(r.t.Context(), pv)))
	}
	return pv != nil
}

func (r *run) raiseDelay(s *subject) bool {
	pv := r.pvOf(s)
	if pv != nil {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, ledgerv1.DeletionDelayAnnotation, longDelay)
		r.Must(client.IgnoreNotFound(r.Cluster.Client.Patch(r.t.Context(), pv, client.RawPatch(types.MergePatchType, patch))))
	}
	return pv != nil
}

// wantGone is needed beside the oracle, to which an order that was refused or dropped is no failure.
func (r *run) wantGone(s *subject) {
	_, stored := r.Driver.VolumeNamed(s.volumeName())
	hasPV, hasIntent := r.pvOf(s) != nil, r.Exists(&harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: s.volumeName()}})
	r.Want(!stored && !hasPV && !hasIntent, "%s should be gone; volume left: %t, PV left: %t, intent left: %t", s.name, stored, hasPV, hasIntent)
}

func (r *run) wantIntact(s *subject) { r.Driver.WantIntact(s.handle) }

func (r *run) wantHeld(s *subject) {
	r.wantIntact(s)
	r.WaitReason(s.claim, ledgerv1.ReasonSharedData)
}

// wantRestored applies the claim's manifest again, as it was, and reads the data through the PV that it gets.
func (r *run) wantRestored(s *subject) {
	_, pv := s.builder.Bind()
	handle, policy := pv.Spec.CSI.VolumeHandle, pv.Spec.PersistentVolumeReclaimPolicy
	r.Want(handle == s.handle && policy == corev1.PersistentVolumeReclaimRetain && pv.DeletionTimestamp == nil,
		"%s was restored with volume %s, and got %+v", s.name, s.handle, pv)
	r.Driver.WantIntact(handle)
}
