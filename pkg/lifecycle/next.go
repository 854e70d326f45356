package lifecycle

import (
	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Next is the decision of the intent loop. It never deletes a volume.
func Next(v View) Step {
	spec := &v.Intent.Spec
	switch {
	case v.Memory.Made != nil:
		return v.keepResult()
	case spec.Node != v.Policy.Node:
		return v.foreign()
	case spec.Discarded && v.Imported() && !v.deleteOrdered():
		// The mark was set elsewhere or long ago, and the handle may name another volume by now.
		if len(v.Holders) > 0 {
			return v.confirmed(closeIntent("PersistentVolume " + v.Holders[0].Name + " has the volume"))
		}
		if spec.Order != nil {
			return v.Refusal("This volume was being deleted when the intent was copied. Delete or forget it.")
		}
		return v.rest(v.held(v1alpha1.ReasonImported))
	case spec.Discarded && ordered(v.Intent, v1alpha1.ActionRestore):
		return v.Refusal("The deletion of this volume has begun, so it cannot be restored.")
	case spec.Discarded:
		return Step{Action: Rest} // It is the cleanup loop's now.
	case v.Named != nil && answers(*v.Named, v.Intent, v.holds(v.Named.UID)):
		if v.certain() {
			return closeIntent("a PersistentVolume had the name before any call")
		}
		return Step{Action: Publish}
	}
	if step, ok := v.obey(); ok {
		return step
	}
	if spec.Published != nil {
		return v.published()
	}
	if open(v.Intent) && spec.HeldAs == "" {
		switch {
		case v.Named != nil && !v.Named.Foreign && spec.VolumeHandle == "" && !v.certain():
			// Someone may have found our volume and given it this PV by hand.
			return v.holdAs(v1alpha1.ReasonStale)
		case v.lostPV():
			return v.holdAs(v1alpha1.ReasonPersistentVolumeLost)
		case v.claimState() != claimLost && !defective(spec):
			return v.pending()
		}
	}
	return v.orphaned()
}

// lostPV reports whether an unpublished intent has had a PV that is gone, so that
// data may have been written. A claim binds only to a PV.
func (v View) lostPV() bool {
	state := v.claimState()
	return v.Named == nil && (state == claimServed || state == claimLost && v.Memory.HadPV)
}

// keepResult makes sure that a handle which only this process knows is stored.
func (v View) keepResult() Step {
	made, spec := v.Memory.Made, &v.Intent.Spec
	switch {
	case spec.VolumeHandle == made.VolumeHandle:
		// Another process was first. Writing nothing new ends the memory of it.
		return v.write("the handle is already stored", func(*v1alpha1.IntentSpec) {})
	case spec.VolumeHandle != "":
		return Step{Action: RecordStray, Spec: Aside(made), Why: "the intent has another handle"}
	case v.Named != nil && v.Named.Elsewhere && !v.Memory.HadPV:
		return v.confirmed(Step{Action: SetAside, Spec: Aside(made), Why: "another node has served the claim"})
	case v.Named != nil && v.Named.Name == v.Intent.Name && v.holds(v.Named.UID):
		published := Published(*made, *v.Named)
		published.Hold, published.Order, published.HeldAs = spec.Hold, spec.Order, spec.HeldAs
		return Step{Action: Write, Spec: &published, Why: "published"}
	case v.Named == nil && v.claimState() == claimWaiting && !defective(made) && spec.HeldAs == "" && v.Memory.Setback == nil:
		if v.Policy.Node != "" && v.Claim.SelectedNode != v.Policy.Node {
			// The claim's new node may have set this intent aside.
			return v.confirmed(Step{Action: CreatePV, Spec: made})
		}
		return Step{Action: CreatePV, Spec: made}
	}
	step := v.write("the volume has no PersistentVolume yet", func(spec *v1alpha1.IntentSpec) {
		spec.VolumeHandle, spec.Volume, spec.Size, spec.InDoubt = made.VolumeHandle, made.Volume, made.Size, false
	})
	if v.Memory.HadPV && v.lostPV() && spec.HeldAs == "" {
		step.Spec.HeldAs = v1alpha1.ReasonPersistentVolumeLost
		return v.confirmed(step)
	}
	return step
}

// foreign deals with another node's intent, whose driver is out of reach. It is
// in the way only if its claim has moved to this node.
func (v View) foreign() Step {
	if v.Intent.Spec.Origin == v1alpha1.OriginSuperseded && v.Intent.Status.Phase == v1alpha1.PhasePending {
		return v.rest(v.held(v.hold())) // Its own sidecar may never be back to say so.
	}
	moved := v.claimState() == claimWaiting && (v.Policy.Node == "" || v.Claim.SelectedNode == v.Policy.Node)
	if !moved || !primary(v.Intent) || v.Named != nil || v.Intent.Spec.Discarded || v.Copies >= MaxCopies {
		return Step{Action: Rest}
	}
	return v.setAside("the claim has left the node of its intent")
}

func (v View) setAside(why string) Step {
	return v.confirmed(Step{Action: SetAside, Spec: Aside(&v.Intent.Spec), Why: why})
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

// Published returns a spec, which must have its handle, once it has a PV.
func Published(spec v1alpha1.IntentSpec, pv PV) v1alpha1.IntentSpec {
	spec.Published = &v1alpha1.Publication{Name: pv.Name, UID: pv.UID}
	spec.ReclaimPolicy, spec.Size = pv.Policy, pv.Size
	spec.Request, spec.InDoubt = nil, false
	return spec
}
