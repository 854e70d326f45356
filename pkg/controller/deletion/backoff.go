package deletion

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// try is a run of failed deletions. A new order, or a change to the PV, ends it.
type try struct {
	failures  int
	retryAt   time.Time
	orderedAt int64
	pvVersion string
}

func (r *reconciler) lastTry(f standing.Facts) try {
	var fresh try
	if order := f.Intent.Spec.Order; order != nil {
		fresh.orderedAt = order.IssuedAt.UnixMicro()
	}
	if pv := f.PV(); pv != nil {
		fresh.pvVersion = pv.ResourceVersion
	}
	value, _ := r.tries.Get(f.Intent.Name)
	if last, ok := value.(try); ok && last.orderedAt == fresh.orderedAt && last.pvVersion == fresh.pvVersion {
		return last
	}
	return fresh
}

func (r *reconciler) backOff(ctx context.Context, f standing.Facts, cause error) (time.Time, error) {
	failure := r.Failure(v1alpha1.OperationDeleteVolume, cause)
	klog.FromContext(ctx).Info("A try failed", "intent", f.Intent.Name, "operation", failure.Operation, "err", failure.Message)
	next := r.lastTry(f)
	next.failures++
	next.retryAt = clock.Now().Add(r.Backoff.After(next.failures))
	r.tries.Set(f.Intent.Name, next, r.Backoff.Max+cacheLag)

	if f.PV() != nil {
		r.Metrics.DeleteFailed(cluster.ClassName(&f.Intent.Spec))
		r.warn(ctx, f, "Deleting the volume: "+failure.Message)
		if !standing.Ordered(f.Intent, v1alpha1.ActionDelete) {
			return next.retryAt, nil // An operator who waits for an order reads the intent.
		}
	}
	_, err := r.Ledger.WriteStatus(ctx, f.Intent, new(lifecycle.AfterFailedDeletion(f, failure)))
	return next.retryAt, err
}
