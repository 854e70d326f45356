package intent

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

// createPV leaves in p.seen the PV that has the name now. If that is somebody
// else's, the next decision will see so.
func (p *pass) createPV(ctx context.Context, spec *v1alpha1.IntentSpec) {
	pv, err := request.PersistentVolume(spec, p.Identity)
	if err == nil {
		err = p.Client.Create(ctx, pv)
	}
	switch {
	case err == nil:
		p.seen, p.Memory.HadPV = pv, true
		p.Traffic.Note()
		p.Metrics.Provisioned(cluster.ClassName(spec), sourceKind(spec), time.Since(p.started))
		klog.FromContext(ctx).V(1).Info("Provisioned", "claim", cluster.ClaimKey(spec), "handle", spec.VolumeHandle)
		return
	case apierrors.IsAlreadyExists(err):
		if existing, readErr := p.Cluster.LiveVolume(ctx, pv.Name); readErr == nil && existing != nil {
			p.seen = existing
			return
		}
	}
	p.fail(ctx, v1alpha1.OperationCreatePersistentVolume, driver.Failed, err)
}

// publish takes note of a PV that an earlier process, or another provisioner, created.
func (p *pass) publish(ctx context.Context) error {
	spec, named := p.Latest.Spec, *p.view.Named
	p.Memory.HadPV = true
	if spec.VolumeHandle == "" {
		pv, err := p.Cluster.LiveVolume(ctx, named.Name)
		if err != nil {
			return err
		}
		if pv == nil || pv.UID != named.UID {
			// It is gone, which does not undo that the volume had one.
			if pv = p.seen; pv == nil {
				pv = p.Cluster.Volume(named.Name)
			}
		}
		if pv == nil || pv.UID != named.UID {
			spec.HeldAs = v1alpha1.ReasonPersistentVolumeLost
			return p.write(ctx, &spec)
		}
		// Some backends make a second volume for a name whose parameters have changed.
		ours, class := cluster.CreatedByLedger(pv), p.view.Class
		if !request.Accounts(pv, ours, &spec) || !ours && class != nil && class.ClassUID != spec.Class.UID {
			// The PV is then adopted like any other.
			return p.act(ctx, lifecycle.Step{Action: lifecycle.SetAside, Spec: lifecycle.Aside(&spec), Why: "the PersistentVolume came of another request"})
		}
		result, err := request.DescribeVolume(pv)
		if err != nil {
			return fmt.Errorf("reading the volume from PersistentVolume %s: %w", pv.Name, err)
		}
		spec.VolumeHandle, spec.Volume, named = result.Handle, result.Volume, *p.Cluster.VolumeFacts(pv)
	}
	return p.write(ctx, new(lifecycle.Published(spec, named)))
}

func (p *pass) restore(ctx context.Context) error {
	pv, err := request.RestoredVolume(p.Latest, p.Identity)
	if err != nil {
		return p.refuse(ctx, p.view.Refusal(err.Error()))
	}
	switch err := p.Client.Create(ctx, pv); {
	case err == nil:
		p.seen = pv
		return nil
	case apierrors.IsInvalid(err):
		return p.refuse(ctx, p.view.Refusal(err.Error()))
	case apierrors.IsAlreadyExists(err):
		return controller.ErrUnsettled
	default:
		return fmt.Errorf("creating PersistentVolume %s: %w", pv.Name, err)
	}
}
