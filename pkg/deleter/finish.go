package deleter

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func newRecord(intent *standing.Intent, reason v1alpha1.DeletionReason) *v1alpha1.DeletionSpec {
	spec, last := &intent.Spec, pvspec.Last(&intent.Spec)
	record := &v1alpha1.DeletionSpec{
		Driver: spec.Driver, VolumeHandle: spec.VolumeHandle, IntentName: intent.Name,
		Claim: last.Claim, StorageClassName: last.StorageClassName, Size: spec.Size,
		DeletedAt: metav1.NewTime(clock.Now()), Reason: reason,
	}
	if spec.Published != nil {
		record.PersistentVolumeName = spec.Published.Name
	}
	if reason == v1alpha1.DeletionOrdered {
		record.OrderedBy = spec.Order.IssuedBy
	}
	return record
}

// Finish goes on with a deletion that the driver has confirmed. It makes no call.
func (g *Gate) Finish(ctx context.Context, f standing.Facts) error {
	if pv := f.PV(); pv != nil && !pv.ReleasedUnderDelete() && !standing.OrderCovers(f.Intent, *pv) {
		f.PVs = nil // Somebody has changed the PV since, so it is theirs to remove.
	}
	return g.finish(ctx, f, f.Intent.Status.UnrecordedDeletion)
}

// finish writes the record, unless that is nil. The PV does not wait for it. The
// intent does, and goes last: until then it brings any later process back here.
func (g *Gate) finish(ctx context.Context, f standing.Facts, record *v1alpha1.DeletionSpec) error {
	var unrecorded error
	if record != nil {
		unrecorded = g.Ledger.RecordDeletion(ctx, f.Intent, *record)
	}
	if unrecorded != nil && f.Intent.Status.UnrecordedDeletion == nil {
		if _, err := g.Ledger.WriteStatus(ctx, f.Intent, new(lifecycle.AfterFailedRecord(f, *record, unrecorded))); err != nil {
			return errors.Join(unrecorded, err) // The call is repeated, which is harmless.
		}
	}
	if err := errors.Join(unrecorded, g.RemovePV(ctx, f), g.RemoveStandIn(ctx, f.Intent)); err != nil {
		return err
	}
	return g.Ledger.DeleteAnyVersion(ctx, f.Intent)
}

// holdUnconfirmed removes the PV, as csi-provisioner would, and keeps the intent.
func (g *Gate) holdUnconfirmed(ctx context.Context, result Result) error {
	spec := result.Intent.Spec
	spec.HeldAs = v1alpha1.ReasonDeletionUnconfirmed
	if err := g.RemoveStandIn(ctx, result.Intent); err != nil {
		return err
	}
	held, err := g.Ledger.WriteSpec(ctx, result.Intent, &spec)
	if err == nil && spec.Order != nil {
		_, err = g.Ledger.Refuse(ctx, held, "The driver answered OK, which proves nothing: "+result.Missing.Error())
	}
	if err != nil {
		return err
	}
	return g.RemovePV(ctx, result.Facts)
}

// RemovePV removes the PV that an intent follows, if it is there. It touches no volume.
func (g *Gate) RemovePV(ctx context.Context, f standing.Facts) error {
	pv := f.PV()
	if pv == nil {
		return nil
	}
	if !pv.Terminating() {
		if err := g.Client.Delete(ctx, pv.PersistentVolume, client.Preconditions{UID: &pv.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting PersistentVolume %s: %w", pv.Name, err)
		}
	}
	if !pv.HasFinalizer() {
		return nil
	}
	return client.IgnoreNotFound(cluster.SetFinalizer(ctx, g.Client, pv.PersistentVolume, "", false))
}
