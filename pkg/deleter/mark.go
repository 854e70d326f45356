package deleter

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// mark writes even if the mark is there, so that any change since the check fails it.
func (g *Gate) mark(ctx context.Context, f standing.Facts) (*standing.Intent, error) {
	spec := f.Intent.Spec
	if pv := f.PV(); pv != nil {
		spec = pvspec.Follow(spec, pv.PersistentVolume)
	}
	spec.Discarded = true
	if f.Intent.UID != "" {
		return g.Ledger.Rewrite(ctx, f.Intent, &spec)
	}
	adopted, err := g.Ledger.RecordWithID(ctx, ledger.NewWriteID(), f.Intent.Name, spec)
	if apierrors.IsAlreadyExists(err) {
		return nil, ErrChanged
	}
	return adopted, err
}

// unmark takes back a volume's first mark, after which no call was sent, so that a pause or a
// hold which came just in time leaves it restorable. Any other try has a mark of its own. It
// returns the intent as it is stored. Should this fail, the volume is still there.
func (g *Gate) unmark(ctx context.Context, marked *standing.Intent) *standing.Intent {
	stored := marked
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := g.Ledger.Live(ctx, marked.Name)
		if err != nil || live == nil || ledger.WriteIDOf(live) != ledger.WriteIDOf(marked) {
			return err
		}
		if err := g.RemoveStandIn(ctx, live); err != nil {
			return err
		}
		spec := live.Spec
		spec.Discarded, spec.CalledOff = false, spec.CalledOff+1
		if live, err = g.Ledger.WriteSpec(ctx, live, &spec); err == nil {
			stored = live
		}
		return err
	})
	if err != nil {
		klog.FromContext(ctx).Info("An intent stays marked, although no call was sent", "intent", marked.Name, "err", err)
	}
	return stored
}
