package intent

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// writeStatus writes a status, if there is one, and an event if the phase or the reason is new.
func (p *pass) writeStatus(ctx context.Context, status *v1alpha1.IntentStatus) error {
	if status == nil {
		return nil
	}
	before := p.Latest.Status
	if status.Phase == v1alpha1.PhaseBound && lifecycle.StatusIsBehindPV(p.Latest) {
		return nil // Package bound writes this one.
	}
	stored, err := p.Ledger.WriteStatus(ctx, p.Latest, status)
	if err != nil {
		return err
	}
	p.Latest, p.Memory.FailedTry = stored, nil

	if status.Phase == before.Phase && status.Reason == before.Reason {
		return nil
	}
	klog.FromContext(ctx).Info("Intent changed", "phase", status.Phase, "reason", status.Reason, "message", status.Message)
	if status.Reason.Held() {
		p.Events.Warning(stored, events.OrphanHeld, status.Message)
	}
	if p.view.ClaimWaits() && (status.Reason.Held() || status.Reason == v1alpha1.ReasonNameTaken || status.Reason == v1alpha1.ReasonClassMissing) && standing.NamedAfterVolume(stored) {
		p.Events.Warning(events.ClaimOf(&stored.Spec), events.ProvisioningFailed, "Waiting for an operator: "+status.Message)
	}
	return nil
}

// warnOfError puts the error of a step where the person who waits for it will look.
func (p *pass) warnOfError(ctx context.Context, err error, step lifecycle.Step) {
	switch pv := p.view.NamedPV; {
	case ctx.Err() != nil:
	case pv != nil && (step.Action == lifecycle.WriteSpec || step.Action == lifecycle.Publish):
		p.Events.Warning(pv.PersistentVolume, events.IntentUpdateFailed, "This PersistentVolume cannot be deleted until its intent records it. "+
			"Do not remove its finalizer, or the volume may be taken for one that was never used. Cause: "+err.Error())
	case p.view.ClaimWaits() && !standing.StageOf(p.Latest).HadPV():
		p.warnClaim("Provisioning waits for the API server: " + err.Error())
	}
}

// warnUnreadable is all that is done for an unreadable intent: it is named wherever
// someone may be waiting for it. Fixing it wakes the loop.
func (p *pass) warnUnreadable(ctx context.Context) {
	p.Seen.Unreadable = true
	klog.FromContext(ctx).Error(p.Latest.ReadError(), "An intent waits for an operator")
	p.Events.Warning(p.Latest, events.IntentUnreadable, p.Latest.Unreadable)
	if pv := p.view.PV(); pv != nil {
		p.Events.Warning(pv.PersistentVolume, events.IntentUnreadable, p.Latest.Unreadable)
	} else if p.view.ClaimWaits() {
		p.warnClaim("Waiting for an operator: " + p.Latest.Unreadable)
	}
}

func (p *pass) warnClaim(message string) {
	spec := &p.Latest.Spec
	p.Metrics.ProvisionFailed(cluster.ClassName(spec), sourceKind(spec))
	p.Events.Warning(events.ClaimOf(spec), events.ProvisioningFailed, message)
}

func sourceKind(spec *v1alpha1.IntentSpec) string {
	if spec.Source == nil {
		return ""
	}
	return string(spec.Source.Kind)
}
