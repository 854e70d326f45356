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
	case v.Memory.UnstoredResult != nil:
		return v.storeResult()
	case spec.Node != v.Sidecar.Node:
		return v.ofOtherNode()
	case v.Intent.Status.UnrecordedDeletion != nil:
		return Step{Action: Wait} // The volume is gone.
	case v.NamedPV != nil && isResultOf(*v.NamedPV, v.Intent):
		if v.noVolumeCanExist() {
			return closeIntent("a PersistentVolume had the name before any call")
		}
		return Step{Action: Publish}
	}
	if step, ok := v.newHold(); ok && !v.noVolumeCanExist() {
		return step
	}
	if ids := v.StaticIDs(); v.Stage().Open() && len(ids) > len(spec.StaticIDs) {
		return v.write("a static PersistentVolume may have the volume", func(spec *v1alpha1.IntentSpec) { spec.StaticIDs = ids })
	}
	if step, ok := v.applyOrder(); ok {
		return step
	}
	if v.beingDeleted() {
		return Step{Action: Wait}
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

// beingDeleted reports a volume whose status is left to the deletion loop. That is not so for
// one that has to wait after all, nor for one whose status still says that it waits.
func (v View) beingDeleted() bool {
	reason, at := v.Due()
	spec, shown, hasPV := &v.Intent.Spec, v.Intent.Status.Reason, v.PV() != nil
	if reason == "" || v.Paused || hasPV && (spec.Hold || v.Now.Before(at)) {
		return false
	}
	return shown == v1alpha1.ReasonDeleteFailed || v.Stage().Deleting() && (!hasPV || shown == "")
}

// storeResult makes sure that a handle which only this process knows is stored.
func (v View) storeResult() Step {
	made, spec := v.Memory.UnstoredResult, &v.Intent.Spec
	switch {
	case spec.VolumeHandle == made.VolumeHandle:
		// The reply to that write was lost. Repeating it clears Memory.UnstoredResult.
		return v.write("the handle is already stored", func(*v1alpha1.IntentSpec) {})
	case v.Stage().HasHandle():
		return Step{Action: RecordCopy, Spec: CopyOf(made), Why: "the intent has another handle"}
	case v.NamedPV != nil && v.NamedPV.OtherNode && !v.Seen.OwnPV:
		return v.confirmed(Step{Action: Supersede, Spec: CopyOf(made), Why: "another node has served the claim"})
	case v.NamedPVHasVolume() && v.NamedPV.Name == v.Intent.Name:
		published := pvspec.Follow(*made, v.NamedPV.PersistentVolume)
		published.Hold, published.Order = spec.Hold, spec.Order
		return Step{Action: WriteSpec, Spec: &published, Why: "published"}
	case v.NamedPV == nil && v.ClaimWaits() && !standing.Unusable(made) && v.Memory.FailedTry == nil:
		if v.Sidecar.Node != "" && v.Claim.SelectedNode != v.Sidecar.Node {
			// The claim's new node may have superseded this intent.
			return v.confirmed(v.createPV(*made))
		}
		return v.createPV(*made)
	}
	return v.write("the volume has no PersistentVolume yet", func(spec *v1alpha1.IntentSpec) {
		spec.VolumeHandle, spec.Volume, spec.Size, spec.InDoubt = made.VolumeHandle, made.Volume, made.Size, false
	})
}

// createPV respects a class that has been recreated to say Retain since the call was sent.
func (v View) createPV(spec v1alpha1.IntentSpec) Step {
	if v.Class != nil && v.Class.Reclaim == corev1.PersistentVolumeReclaimRetain {
		spec.ReclaimPolicy = v.Class.Reclaim
	}
	return Step{Action: CreatePV, Spec: &spec}
}

// ofOtherNode deals with another node's intent, whose driver cannot be reached and whose
// sidecar may never be back. It is superseded only if its claim has moved to this node.
func (v View) ofOtherNode() Step {
	spec := &v.Intent.Spec
	if pv := v.PV(); pv != nil && (pv.Terminating() || !pv.OtherNode) {
		if step, ok := v.follow(*pv); ok {
			return step
		}
	}
	if spec.Origin == v1alpha1.OriginSuperseded && v.Intent.Status.Phase == v1alpha1.PhasePending {
		return v.waitWith(v.held(v.HoldReason()))
	}
	if pv := v.NamedPV; pv != nil && isResultOf(*pv, v.Intent) && !pv.OtherNode && !pv.CreatedByLedger {
		return v.supersede("another provisioner has served the claim on this node")
	}
	moved := v.ClaimWaits() && (v.Sidecar.Node == "" || v.Claim.SelectedNode == v.Sidecar.Node)
	if !moved || !standing.NamedAfterVolume(v.Intent) || v.NamedPV != nil || v.Stage().Deleting() || v.Copies >= MaxCopies {
		return Step{Action: Wait}
	}
	return v.supersede("the claim has left the node of its intent")
}

func (v View) supersede(why string) Step {
	copied := CopyOf(&v.Intent.Spec)
	if failed := v.Memory.FailedTry; failed != nil {
		copied.SupersededAfter = failed.Failure.Message
	} else if failure := v.Intent.Status.LastError; failure != nil {
		copied.SupersededAfter = failure.Message
	}
	return v.confirmed(Step{Action: Supersede, Spec: copied, Why: why})
}

// CopyOf returns the spec under which a request is kept once it has to give up
// its name. Nothing is ever replayed, or deleted unasked, for such a copy.
func CopyOf(spec *v1alpha1.IntentSpec) *v1alpha1.IntentSpec {
	copied := *spec
	copied.Order = nil
	if stage := standing.StageOf(&standing.Intent{Spec: copied}); !stage.HadPV() {
		copied.Origin, copied.InDoubt = v1alpha1.OriginSuperseded, !stage.HasHandle()
	}
	return &copied
}
