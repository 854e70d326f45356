package intent

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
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
		p.Traffic.Note()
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

// publish takes note of a PV that an earlier process, or another provisioner, created.
func (p *pass) publish(ctx context.Context) error {
	spec, pv := p.Latest.Spec, p.view.Named.PersistentVolume
	p.Seen.OwnPV = true
	if spec.VolumeHandle == "" {
		// Some backends make a second volume for a name whose parameters have changed.
		ours, class := cluster.CreatedByLedger(pv), p.view.Class
		if !request.Accounts(pv, ours, &spec) || !ours && class != nil && class.ClassUID != spec.Class.UID {
			// The PV is then adopted like any other.
			return p.act(ctx, lifecycle.Step{Action: lifecycle.SetAside, Spec: lifecycle.Aside(&spec), Why: "the PersistentVolume came of another request"})
		}
		described, err := pvspec.Describe(pv)
		if err != nil {
			return err
		}
		spec.VolumeHandle, spec.Volume = volumeid.Of(pv).Handle, described.Volume
	}
	return p.write(ctx, new(pvspec.Follow(spec, pv)))
}

func (p *pass) restore(ctx context.Context) error {
	pv, err := p.restoredPV()
	if err != nil {
		return p.refuse(ctx, err.Error())
	}
	switch err := p.Client.Create(ctx, pv); {
	case err == nil:
		p.livePV = pv
		return nil
	case apierrors.IsInvalid(err):
		return p.refuse(ctx, err.Error())
	case apierrors.IsAlreadyExists(err):
		return controller.ErrUnsettled
	default:
		return fmt.Errorf("creating PersistentVolume %s: %w", pv.Name, err)
	}
}

// reserve is one write, on the version that was read, so that no other claim gets a moment in which to bind.
func (p *pass) reserve(ctx context.Context) error {
	released := p.view.PV().PersistentVolume
	pv := pvspec.Reserved(released, p.Latest)
	if err := p.Client.Patch(ctx, pv, client.MergeFromWithOptions(released, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("reserving PersistentVolume %s: %w", pv.Name, err)
	}
	p.livePV = pv
	return nil
}

// restoredPV takes the secrets of a volume that nothing is known of from the order's class.
func (p *pass) restoredPV() (*corev1.PersistentVolume, error) {
	intent := p.Latest.DeepCopy()
	restore := ptr.Deref(intent.Spec.Order.Restore, v1alpha1.Restore{})
	if class := p.Cluster.Class(restore.StorageClassName); class != nil && pvspec.Last(&intent.Spec).Template == nil {
		intent.Spec.VolumeName = intent.Name
		if err := request.AddSecrets(&intent.Spec, class, restore.Claim); err != nil {
			return nil, err
		}
	}
	return pvspec.Restored(intent, p.Identity)
}
