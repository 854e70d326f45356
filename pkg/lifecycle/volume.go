package lifecycle

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// VolumeView is one PV of this driver and all that bears on it.
type VolumeView struct {
	PV PV
	// Confirmed means that the PV and the intents were just read past the cache,
	// and that Others is at least as new as the PV.
	Confirmed bool
	// Node is set where each node runs its own sidecar.
	Node string
	// Reachable is false for a PV that belongs to another node's sidecar.
	Reachable bool
	Attached  bool
	// Named is the intent that has the PV's name, if there is one.
	Named *Intent
	// Intents are the intents that have the PV's handle.
	Intents []*Intent
	// Others are the other PVs that have its handle.
	Others []PV
}

// VolumeAction is the kind of a step for a PV.
type VolumeAction string

// After Follow and Adopt the caller observes and asks again.
const (
	// LeaveVolume does nothing.
	LeaveVolume VolumeAction = "Leave"
	// ConfirmVolume asks for a view read past the cache.
	ConfirmVolume VolumeAction = "Confirm"
	// Follow stores Spec on Intents[0], so that the PV's policy outlives the PV.
	Follow VolumeAction = "Follow"
	// Adopt records an intent for the PV.
	Adopt VolumeAction = "Adopt"
	// AddFinalizer and DropFinalizer are conditional on the PV's version.
	AddFinalizer  VolumeAction = "AddFinalizer"
	DropFinalizer VolumeAction = "DropFinalizer"
	// AwaitDetach says, with an event, that the volume is still attached.
	AwaitDetach VolumeAction = "AwaitDetach"
	// Reclaim deletes the backend volume, then Intents, then the PV.
	Reclaim VolumeAction = "Reclaim"
	// Unlink deletes Intents and then the PV, and keeps the volume for Keeper.
	Unlink VolumeAction = "Unlink"
)

// VolumeStep is what to do next about a PV.
type VolumeStep struct {
	Action  VolumeAction
	Intents []*Intent
	Spec    *v1alpha1.IntentSpec
	Keeper  string
}

// NextForVolume is the decision of the volume loop: the one way by which a
// volume that has a PV is deleted.
func NextForVolume(v VolumeView) VolumeStep {
	// Another node's copy of the request may have the same handle and yet be another volume.
	v.Intents = slices.DeleteFunc(slices.Clone(v.Intents), func(intent *Intent) bool {
		return intent.Spec.Node != v.Node && intent.Spec.Published == nil && intent.Name != v.PV.Name
	})
	step := v.next()
	if !v.Confirmed && step.Action != LeaveVolume && step.Action != AddFinalizer && step.Action != AwaitDetach {
		return VolumeStep{Action: ConfirmVolume}
	}
	return step
}

func (v VolumeView) next() VolumeStep {
	pv := v.PV
	keeps := pv.Policy != corev1.PersistentVolumeReclaimDelete
	// A PV that is deleted before it is bound never will be, nor be Released. It goes
	// without its volume, whose intent is then held.
	keeps = keeps || pv.Terminating && pv.Phase != corev1.VolumeBound && pv.Phase != corev1.VolumeReleased
	// Any node may let go of a retained PV, since its own node may be gone for good.
	if !v.Reachable && (!keeps || !pv.Terminating) {
		return VolumeStep{Action: LeaveVolume}
	}
	own := v.own()
	for _, intent := range own {
		if spec, changed := v.followed(intent); changed {
			return VolumeStep{Action: Follow, Intents: []*Intent{intent}, Spec: &spec}
		}
	}
	switch {
	case !keeps && pv.Phase == corev1.VolumeBound && !pv.Terminating && !pv.Finalized:
		return VolumeStep{Action: AddFinalizer}
	case v.awaited():
		// Were the PV to go now, its volume would look as if it had never been used.
		return VolumeStep{Action: LeaveVolume}
	case keeps && pv.Finalized && v.Reachable && v.NeedsIntent():
		return VolumeStep{Action: Adopt}
	case keeps && pv.Finalized:
		return VolumeStep{Action: DropFinalizer}
	case !pv.Doomed() || pv.Terminating && !pv.Finalized:
		return VolumeStep{Action: LeaveVolume}
	case v.Attached:
		return VolumeStep{Action: AwaitDetach}
	}
	if keeper := v.keeper(); keeper != "" {
		return VolumeStep{Action: Unlink, Intents: own, Keeper: keeper}
	}
	return VolumeStep{Action: Reclaim, Intents: v.Intents}
}

func (v VolumeView) own() []*Intent {
	return slices.DeleteFunc(slices.Clone(v.Intents), func(intent *Intent) bool {
		return intent.Spec.Published == nil || intent.Spec.Published.UID != v.PV.UID
	})
}

// followed returns an intent's spec with what must be remembered of its PV.
func (v VolumeView) followed(intent *Intent) (v1alpha1.IntentSpec, bool) {
	spec, published := intent.Spec, *intent.Spec.Published
	shared := published.Shared || len(v.Others) > 0
	changed := spec.ReclaimPolicy != v.PV.Policy || !spec.Size.Equal(v.PV.Size) || shared != published.Shared
	published.Shared = shared
	spec.ReclaimPolicy, spec.Size, spec.Published = v.PV.Policy, v.PV.Size, &published
	return spec, changed
}

// awaited reports whether an intent has yet to take note of this PV, by
// publishing or by closing.
func (v VolumeView) awaited() bool {
	if v.Named != nil && v.Named.Spec.VolumeHandle == "" && answers(v.PV, v.Named, false) {
		return true
	}
	return slices.ContainsFunc(v.Intents, func(intent *Intent) bool {
		if intent.Spec.Published != nil {
			return ordered(intent, v1alpha1.ActionRestore) && intent.Name == v.PV.Name
		}
		// An intent that merely shares the handle matters only if the volume would go.
		return intent.Name == v.PV.Name || v.PV.Doomed()
	})
}

// keeper names whatever else wants the volume kept.
func (v VolumeView) keeper() string {
	for _, other := range v.Others {
		if !other.Doomed() {
			return "PersistentVolume " + other.Name
		}
	}
	for _, intent := range v.Intents {
		if !retains(intent) {
			continue
		}
		// An intent whose PV is still there only lags behind that PV's policy.
		uid := intent.Spec.Published.UID
		if uid != v.PV.UID && !slices.ContainsFunc(v.Others, func(other PV) bool { return other.UID == uid }) {
			return "retained intent " + intent.Name
		}
	}
	return ""
}

// NeedsIntent reports whether the PV should be adopted. A PV made by hand is its
// maker's affair, and a doomed one is about to go.
func (v VolumeView) NeedsIntent() bool {
	if !v.Reachable || !v.PV.Dynamic || v.PV.Doomed() || len(v.own()) > 0 || v.awaited() {
		return false
	}
	// The intent of an earlier PV of this name is about to give the name up.
	return !slices.ContainsFunc(v.Intents, func(intent *Intent) bool {
		return intent.Name == v.PV.Name && intent.Spec.Published != nil && intent.Spec.Published.Name == v.PV.Name && takesOver(v.PV, intent)
	})
}
