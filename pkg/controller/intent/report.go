package intent

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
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
	if p.view.SeesClaim() && (status.Reason.Held() || status.Reason == v1alpha1.ReasonNameTaken) && stored.Name == stored.Spec.VolumeName {
		p.Events.Warning(controller.ClaimOf(&stored.Spec), controller.EventProvisioningFailed, "Waiting for an operator: "+status.Message)
	}
	return nil
}

// reportBound is the backlog's work. If it finds the intent changed, that change
// wakes the loop, which queues the report again.
func (r *reconciler) reportBound(ctx context.Context, name string) error {
	intent := r.Ledger.Cached(name)
	if intent == nil || intent.Status.Phase != v1alpha1.PhasePending {
		return nil
	}
	step := lifecycle.Next(r.Observe(intent, lifecycle.Memory{}))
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
