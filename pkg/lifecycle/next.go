package lifecycle

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// Next is the decision of the intent loop. It never deletes a volume.
func Next(v View) Step {
	spec := &v.Intent.Spec
	switch {
	case v.Memory.Made != nil:
		return v.keepResult()
	case spec.Node != v.Policy.Node:
		return v.foreign()
	case v.Intent.Status.UnrecordedDeletion != nil:
		return Step{Action: Rest} // The volume is gone.
	case v.Named != nil && answers(*v.Named, v.Intent):
		if v.certain() {
			return closeIntent("a PersistentVolume had the name before any call")
		}
		return Step{Action: Publish}
	}
	if step, ok := v.newHold(); ok && !v.certain() {
		return step
	}
	if ids := v.StaticIDs(); v.Stage().Open() && len(ids) > len(spec.StaticIDs) {
		return v.write("a static PersistentVolume may have the volume", func(spec *v1alpha1.IntentSpec) { spec.StaticIDs = ids })
	}
	if step, ok := v.obey(); ok {
		return step
	}
	if v.beingDeleted() {
		return Step{Action: Rest}
	}
	switch v.Stage() {
	case standing.StagePublished, standing.StageDeletingPublished:
		return v.published()
	case standing.StageRequested, standing.StageInDoubt, standing.StageCreated:
		if v.ClaimWaits() {
			return v.pending()
		}
	}
	return v.orphaned()
}

// beingDeleted reports a volume that is the deletion loop's now. One that has to wait after all
// is not, nor one whose status still says that it waits.
func (v View) beingDeleted() bool {
	reason, at := v.Due()
	spec, shown, hasPV := &v.Intent.Spec, v.Intent.Status.Reason, v.PV() != nil
	if reason == "" || v.Paused || hasPV && (spec.Hold || v.Now.Before(at)) {
		return false
	}
	return shown == v1alpha1.ReasonDeleteFailed || v.Stage().Deleting() && (!hasPV || shown == "")
}

// keepResult makes sure that a handle which only this process knows is stored.
func (v View) keepResult() Step {
	made, spec := v.Memory.Made, &v.Intent.Spec
	switch {
	case spec.VolumeHandle == made.VolumeHandle:
		// The reply to that write was lost. Writing nothing new ends the memory of it.
		return v.write("the handle is already stored", func(*v1alpha1.IntentSpec) {})
	case v.Stage().HasHandle():
		return Step{Action: RecordStray, Spec: Aside(made), Why: "the intent has another handle"}
	case v.Named != nil && v.Named.Elsewhere && !v.Seen.OwnPV:
		return v.confirmed(Step{Action: SetAside, Spec: Aside(made), Why: "another node has served the claim"})
	case v.NamedIsHolder() && v.Named.Name == v.Intent.Name:
		published := pvspec.Follow(*made, v.Named.PersistentVolume)
		published.Hold, published.Order = spec.Hold, spec.Order
		return Step{Action: Write, Spec: &published, Why: "published"}
	case v.Named == nil && v.ClaimWaits() && !standing.Unusable(made) && v.Memory.Setback == nil:
		if v.Policy.Node != "" && v.Claim.SelectedNode != v.Policy.Node {
			// The claim's new node may have set this intent aside.
			return v.confirmed(v.createPV(*made))
		}
		return v.createPV(*made)
	}
	return v.write("the volume has no PersistentVolume yet", func(spec *v1alpha1.IntentSpec) {
		spec.VolumeHandle, spec.Volume, spec.Size, spec.InDoubt = made.VolumeHandle, made.Volume, made.Size, false
	})
}

// createPV heeds a class that has been recreated to say Retain since the call was sent.
func (v View) createPV(spec v1alpha1.IntentSpec) Step {
	if v.Class != nil && v.Class.Reclaim == corev1.PersistentVolumeReclaimRetain {
		spec.ReclaimPolicy = v.Class.Reclaim
	}
	return Step{Action: CreatePV, Spec: &spec}
}

// foreign deals with another node's intent, whose driver is out of reach and whose
// sidecar may never be back. It is in the way only if its claim has moved to this node.
func (v View) foreign() Step {
	spec := &v.Intent.Spec
	if pv := v.PV(); pv != nil && (pv.Terminating() || !pv.Elsewhere) {
		if step, ok := v.follow(*pv); ok {
			return step
		}
	}
	if spec.Origin == v1alpha1.OriginSuperseded && v.Intent.Status.Phase == v1alpha1.PhasePending {
		return v.rest(v.held(v.Hold()))
	}
	if pv := v.Named; pv != nil && answers(*pv, v.Intent) && !pv.Elsewhere && !pv.Ours {
		return v.setAside("another provisioner has served the claim on this node")
	}
	moved := v.ClaimWaits() && (v.Policy.Node == "" || v.Claim.SelectedNode == v.Policy.Node)
	if !moved || !standing.HasPlainName(v.Intent) || v.Named != nil || v.Stage().Deleting() || v.Copies >= MaxCopies {
		return Step{Action: Rest}
	}
	return v.setAside("the claim has left the node of its intent")
}

func (v View) setAside(why string) Step {
	aside := Aside(&v.Intent.Spec)
	if setback := v.Memory.Setback; setback != nil {
		aside.SupersededAfter = setback.Failure.Message
	} else if failure := v.Intent.Status.LastError; failure != nil {
		aside.SupersededAfter = failure.Message
	}
	return v.confirmed(Step{Action: SetAside, Spec: aside, Why: why})
}

// Aside returns the spec under which a request is kept once it has to give up
// its name. Nothing is ever replayed, or deleted unasked, for such a copy.
func Aside(spec *v1alpha1.IntentSpec) *v1alpha1.IntentSpec {
	aside := *spec
	aside.Order = nil
	if aside.Published == nil {
		aside.Origin = v1alpha1.OriginSuperseded
		aside.InDoubt = aside.VolumeHandle == ""
	}
	return &aside
}
