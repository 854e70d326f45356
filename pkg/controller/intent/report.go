package intent

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// report writes a status, if there is one. That an intent is Bound is news that
// no decision waits for, so it goes to the backlog.
func (p *pass) report(ctx context.Context, status *v1alpha1.IntentStatus) error {
	if status == nil {
		return nil
	}
	before := p.Latest.Status
	if status.Phase == v1alpha1.PhaseBound && before.Phase == v1alpha1.PhasePending {
		p.reports.Add(p.Latest.Name)
		return nil
	}
	stored, err := p.Ledger.Report(ctx, p.Latest, status)
	if err != nil {
		return err
	}
	p.Latest, p.Memory.Setback = stored, nil

	if status.Phase == before.Phase && status.Reason == before.Reason {
		return nil
	}
	klog.FromContext(ctx).Info("Intent changed", "phase", status.Phase, "reason", status.Reason, "message", status.Message)
	if status.Reason.Held() {
		p.Events.Warning(stored, controller.EventOrphanHeld, status.Message)
	}
	if p.view.ClaimWaits() && (status.Reason.Held() || status.Reason == v1alpha1.ReasonNameTaken || status.Reason == v1alpha1.ReasonClassMissing) && standing.HasPlainName(stored) {
		p.Events.Warning(controller.ClaimOf(&stored.Spec), controller.EventProvisioningFailed, "Waiting for an operator: "+status.Message)
	}
	return nil
}

// tellOf puts the error of a step where the person who waits for it will look.
func (p *pass) tellOf(err error, step lifecycle.Step) {
	switch pv := p.view.Named; {
	case pv != nil && (step.Action == lifecycle.Write || step.Action == lifecycle.Publish):
		p.Events.Warning(pv.PersistentVolume, controller.EventIntentUpdateFailed, "This PersistentVolume cannot be deleted until its intent records it. "+
			"Do not remove its finalizer, or the volume may be taken for one that was never used. Cause: "+err.Error())
	case p.view.ClaimWaits() && !standing.StageOf(p.Latest).HadPV():
		p.tellClaim("Provisioning waits for the API server: " + err.Error())
	}
}

// reportBound is the backlog's work. If it finds the intent changed, that change
// wakes the loop, which queues the report again.
func (r *reconciler) reportBound(ctx context.Context, name string) error {
	intent := r.Ledger.Cached(name)
	if intent == nil || intent.Status.Phase != v1alpha1.PhasePending {
		return nil
	}
	step := lifecycle.Next(lifecycle.View{Facts: r.Cached(intent, intent.Spec.VolumeHandle, standing.Seen{})})
	if step.Action != lifecycle.Rest || step.Status == nil || step.Status.Phase != v1alpha1.PhaseBound {
		return nil
	}
	if _, err := r.Ledger.Report(ctx, intent, step.Status); err != nil {
		if ledger.Outdated(err) {
			return nil
		}
		return err
	}
	if intent.Spec.Origin == v1alpha1.OriginProvisioned && intent.Spec.Claim != nil {
		if err := r.Events.Succeeded(ctx, controller.ClaimOf(&intent.Spec), intent.Spec.Published.Name); err != nil {
			klog.FromContext(ctx).V(2).Info("Dropped an event", "err", err)
		}
	}
	return nil
}
