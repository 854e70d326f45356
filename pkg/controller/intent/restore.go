package intent

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/request"
)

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
		return controller.ErrKeepsChanging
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
