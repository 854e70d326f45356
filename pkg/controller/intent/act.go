package intent

import (
	"context"
	"fmt"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

// act carries out one step.
func (p *pass) act(ctx context.Context, step lifecycle.Step) error {
	if step.Why != "" {
		klog.FromContext(ctx).V(2).Info("Next step", "action", step.Action, "why", step.Why)
	}
	switch step.Action {
	case lifecycle.Wait, lifecycle.WriteStatus:
		return p.writeStatus(ctx, step.Status)
	case lifecycle.Confirm:
		return p.confirm(ctx)
	case lifecycle.WriteSpec:
		return p.write(ctx, step.Spec)
	case lifecycle.Prepare:
		p.prepare(ctx)
		return nil
	case lifecycle.Call:
		return p.call(ctx)
	case lifecycle.CreatePV:
		p.createPV(ctx, step.Spec)
		return nil
	case lifecycle.Publish:
		return p.publish(ctx)
	case lifecycle.Restore:
		return p.restore(ctx)
	case lifecycle.Reserve:
		return p.reserve(ctx)
	case lifecycle.Refuse:
		return p.refuse(ctx, step.Why)
	case lifecycle.Supersede:
		return p.supersede(ctx, step.Spec)
	case lifecycle.RecordCopy:
		if err := p.recordCopyOf(ctx, p.Memory.UnstoredResult); err != nil {
			return err
		}
		p.Memory.UnstoredResult = nil
		return nil
	case lifecycle.Close:
		return p.close(ctx)
	default:
		return fmt.Errorf("the intent loop has no action %q", step.Action)
	}
}

func (p *pass) write(ctx context.Context, spec *v1alpha1.IntentSpec) error {
	stored, err := p.Ledger.WriteSpec(ctx, p.Latest, spec)
	if err != nil {
		return err
	}
	p.Latest = stored
	if made := p.Memory.UnstoredResult; made != nil && made.VolumeHandle == stored.Spec.VolumeHandle {
		p.Memory.UnstoredResult = nil
	}
	return nil
}

func (p *pass) refuse(ctx context.Context, why string) error {
	stored, err := p.Ledger.Refuse(ctx, p.Latest, why)
	if err != nil {
		return err
	}
	p.Latest = stored
	p.Events.Warning(stored, events.OrderRefused, why)
	return nil
}

func (p *pass) close(ctx context.Context) error {
	if failed := p.Memory.FailedTry; failed != nil {
		p.noteRefusal(failed, nil)
	}
	if err := p.Ledger.Delete(ctx, p.Latest); err != nil {
		return err
	}
	// The cache may show the intent once more. It must not be taken for one that created nothing.
	p.gone, p.Memory, p.Secret = true, lifecycle.Memory{}, nil
	return nil
}
