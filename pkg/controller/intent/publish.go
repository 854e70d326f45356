package intent

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// createPV leaves in p.livePV the PV that has the name now. If that is somebody
// else's, the next decision will see so.
func (p *pass) createPV(ctx context.Context, spec *v1alpha1.IntentSpec) {
	pv, err := pvspec.New(spec, p.Identity)
	if err == nil {
		err = p.Client.Create(ctx, pv)
	}
	switch {
	case err == nil:
		p.livePV, p.Seen.OwnPV = pv, true
		p.Traffic.RecordProgress()
		p.Metrics.Provisioned(cluster.ClassName(spec), sourceKind(spec), time.Since(p.started))
		klog.FromContext(ctx).V(1).Info("Provisioned", "claim", cluster.ClaimKey(spec), "handle", spec.VolumeHandle)
		return
	case apierrors.IsAlreadyExists(err):
		if existing, readErr := p.Cluster.LiveVolume(ctx, pv.Name); readErr == nil && existing != nil {
			p.livePV = existing
			return
		}
	}
	p.fail(ctx, v1alpha1.OperationCreatePersistentVolume, lifecycle.Failed, err)
}

// publish records a PV that an earlier process, or another provisioner, created.
func (p *pass) publish(ctx context.Context) error {
	spec, pv := p.Latest.Spec, p.view.NamedPV.PersistentVolume
	p.Seen.OwnPV = true
	if !p.view.Stage().HasHandle() {
		// Some backends make a second volume for a name whose parameters have changed.
		ours, class := cluster.CreatedByLedger(pv), p.view.Class
		if !request.RulesOutSecondVolume(pv, ours, &spec) || !ours && class != nil && class.ClassUID != spec.Class.UID {
			// The PV is then adopted like any other.
			klog.FromContext(ctx).V(2).Info("Next step", "action", lifecycle.Supersede, "why", "the PersistentVolume came of another request")
			return p.supersede(ctx, lifecycle.CopyOf(&spec))
		}
		described, err := pvspec.Describe(pv)
		if err != nil {
			return err
		}
		spec.VolumeHandle, spec.Volume = volumeid.Of(pv).Handle, described.Volume
	}
	return p.write(ctx, new(pvspec.Follow(spec, pv)))
}
