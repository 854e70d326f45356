package intent

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func (p *pass) act(ctx context.Context, step lifecycle.Step) error {
	if step.Why != "" {
		klog.FromContext(ctx).V(2).Info("Next step", "action", step.Action, "why", step.Why)
	}
	switch step.Action {
	case lifecycle.Rest, lifecycle.Report:
		return p.report(ctx, step.Status)
	case lifecycle.Confirm:
		return p.confirm(ctx)
	case lifecycle.Write:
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
	case lifecycle.SetAside:
		if err := p.recordAside(ctx, step.Spec, standing.Imported(p.Latest, p.view.Policy.ClusterID)); err != nil {
			return err
		}
		return p.close(ctx)
	case lifecycle.RecordStray:
		if err := p.recordStray(ctx, p.Memory.Made); err != nil {
			return err
		}
		p.Memory.Made = nil
		return nil
	case lifecycle.Close:
		return p.close(ctx)
	default:
		return fmt.Errorf("the intent loop has no action %q", step.Action)
	}
}

func (p *pass) write(ctx context.Context, spec *v1alpha1.IntentSpec) error {
	stored, err := p.Ledger.Write(ctx, p.Latest, spec)
	if err != nil {
		return err
	}
	p.Latest = stored
	if made := p.Memory.Made; made != nil && made.VolumeHandle == stored.Spec.VolumeHandle {
		p.Memory.Made = nil
	}
	return nil
}

func (p *pass) refuse(ctx context.Context, why string) error {
	stored, err := p.Ledger.Refuse(ctx, p.Latest, why)
	if err != nil {
		return err
	}
	p.Latest = stored
	p.Events.Warning(stored, controller.EventOrderRefused, why)
	return nil
}

func (p *pass) close(ctx context.Context) error {
	if setback := p.Memory.Setback; setback != nil {
		p.rebuff(setback, nil)
	}
	if err := p.Ledger.Delete(ctx, p.Latest); err != nil {
		return err
	}
	// The cache may show the intent once more. It must not look certain then.
	p.gone, p.Memory, p.Secret = true, lifecycle.Memory{}, nil
	return nil
}

// recordStray keeps a volume on the books whose intent can no longer hold it.
func (r *reconciler) recordStray(ctx context.Context, made *v1alpha1.IntentSpec) error {
	if made == nil {
		return nil
	}
	return r.recordAside(ctx, lifecycle.Aside(made), false)
}

func (r *reconciler) recordAside(ctx context.Context, aside *v1alpha1.IntentSpec, imported bool) error {
	spec := *aside
	if !imported {
		spec.RecordedAt = metav1.MicroTime{} // Or the copy would be taken for a restored one.
	}
	if err := r.Ledger.Record(ctx, asideName(&spec), spec); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// asideName is the same for the same request, so that each is set aside once.
func asideName(spec *v1alpha1.IntentSpec) string {
	var pv string
	if spec.Published != nil {
		pv = string(spec.Published.UID)
	}
	return ledger.Suffixed(spec.VolumeName, request.Fingerprint(spec), spec.Node, spec.VolumeHandle, pv)
}
