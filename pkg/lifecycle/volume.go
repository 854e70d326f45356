package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// VolumeView is one PV of this driver and everything else that the decision about it depends on.
type VolumeView struct {
	PV standing.PV
	// Confirmed means that the PV and the intents were just read uncached.
	Confirmed bool
	// Node is set where each node runs its own sidecar.
	Node string
	// Intents are those that have the PV's name or handle.
	Intents []*standing.Intent
	// MayMatchRequest means that the PV is newer than a request in doubt that has no
	// handle yet, so somebody may have found that request's volume.
	MayMatchRequest bool
}

// VolumeAction is what to do next about a PV.
type VolumeAction string

const (
	// LeaveVolume does nothing.
	LeaveVolume VolumeAction = "Leave"
	// ConfirmVolume asks for a view from uncached reads.
	ConfirmVolume VolumeAction = "Confirm"
	// Adopt records an intent for the PV, and AdoptLater does so when no claim waits.
	Adopt      VolumeAction = "Adopt"
	AdoptLater VolumeAction = "AdoptLater"
	// AddFinalizer and DropFinalizer are conditional on the PV's version.
	AddFinalizer  VolumeAction = "AddFinalizer"
	DropFinalizer VolumeAction = "DropFinalizer"
)

// NextForVolume is the decision of the volume loop, which keeps each PV's
// finalizer right and sees that it has an intent.
func NextForVolume(v VolumeView) VolumeAction {
	pv := v.PV
	// A PV that is deleted before it is bound never will be, nor be Released. It goes
	// without its volume, whose intent is then held.
	keeps := pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete ||
		pv.Terminating() && pv.Status.Phase != corev1.VolumeBound && pv.Status.Phase != corev1.VolumeReleased
	action := DropFinalizer
	switch {
	case pv.OtherNode && (!keeps || !pv.Terminating()):
		// Any node may remove a retained PV's finalizer, since its own node may be gone for good.
		return LeaveVolume
	case !keeps && pv.Status.Phase == corev1.VolumeBound && !pv.Terminating() && !pv.HasFinalizer():
		return AddFinalizer
	case slices.ContainsFunc(v.Intents, v.hasYetToRecord):
		// Were the PV to go now, its volume would look as if it had never been used.
		return LeaveVolume
	case v.needsIntent() && (!pv.Dynamic || keeps && pv.HasFinalizer()):
		action = Adopt // Nothing keeps this PV for later.
	case v.needsIntent():
		return AdoptLater
	case !keeps || !pv.HasFinalizer():
		return LeaveVolume
	}
	if !v.Confirmed {
		return ConfirmVolume
	}
	return action
}

// hasYetToRecord reports whether an intent is about to follow the PV, or its new policy.
func (v VolumeView) hasYetToRecord(intent *standing.Intent) bool {
	if standing.Follows(intent, v.PV) {
		return intent.Spec.ReclaimPolicy != v.PV.Spec.PersistentVolumeReclaimPolicy
	}
	return isResultOf(v.PV, intent) || intent.Name == v.PV.Name && standing.Ordered(intent, v1alpha1.ActionRestore)
}

// needsIntent is false for most PVs made by hand, which we leave to whoever made them, unless
// they have a delay to be recorded.
// One that is about to be deleted gets its intent from the gate, and one that the gate
// has just removed must not get another.
func (v VolumeView) needsIntent() bool {
	id := volumeid.Of(v.PV.PersistentVolume)
	going := v.PV.ReleasedUnderDelete() || v.PV.Released() && v.PV.Terminating() && !v.PV.HasFinalizer()
	delayed := v.PV.Delay != v1alpha1.Delay{} && v.PV.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	return !v.PV.OtherNode && (v.PV.Dynamic || v.MayMatchRequest || delayed) && !going &&
		!slices.ContainsFunc(v.Intents, func(intent *standing.Intent) bool {
			return id.Same(pvspec.ID(&intent.Spec)) && standing.SameNode(intent, v.Node)
		})
}

// HasIntent reports whether one of some intents follows a PV, or is about to.
func HasIntent(pv standing.PV, intents []*standing.Intent) bool {
	return slices.ContainsFunc(intents, func(intent *standing.Intent) bool { return standing.Follows(intent, pv) || isResultOf(pv, intent) })
}
