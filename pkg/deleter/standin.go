package deleter

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// readsPV reports whether the driver may look for a PV during DeleteVolume. Those
// that do use the volume's name as its handle, and look for that name.
func readsPV(intent *standing.Intent) bool { return intent.Spec.VolumeHandle == intent.Spec.VolumeName }

// addStandIn gives such a driver a PV to read. If none can be made, the call is worth
// a try without it, and missing says why it has to be.
func (g *Gate) addStandIn(ctx context.Context, f standing.Facts) (missing, err error) {
	name := f.Intent.Spec.VolumeHandle
	if !readsPV(f.Intent) || slices.ContainsFunc(f.PVs, func(pv standing.PV) bool { return pv.Name == name }) {
		return nil, nil
	}
	err = g.Client.Create(ctx, pvspec.StandIn(f.Intent, g.Identity, uuid.NewUUID()))
	if apierrors.IsAlreadyExists(err) {
		if standIn, err := g.standIn(ctx, name); standIn != nil || err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("the driver may read PersistentVolume %s, which is of another volume", name)
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return fmt.Errorf("the driver may need a PersistentVolume to read, and none can be created: %w", err), nil
	}
	return nil, err
}

// RemoveStandIn also serves when a deletion is called off. It leaves the finalizers that a driver may have put on it.
func (g *Gate) RemoveStandIn(ctx context.Context, intent *standing.Intent) error {
	if !readsPV(intent) {
		return nil
	}
	pv, err := g.standIn(ctx, intent.Spec.VolumeHandle)
	if pv == nil {
		return err
	}
	return client.IgnoreNotFound(g.Client.Delete(ctx, pv, client.Preconditions{UID: &pv.UID}))
}

func (g *Gate) standIn(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	pv := &corev1.PersistentVolume{}
	if err := g.Client.Get(ctx, client.ObjectKey{Name: name}, pv); err != nil || !pvspec.IsStandIn(pv) {
		return nil, client.IgnoreNotFound(err)
	}
	return pv, nil
}
