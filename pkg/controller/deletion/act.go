package deletion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/deleter"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// cacheLag outlasts any lag of a cache that still works.
const cacheLag = time.Minute

func (r *reconciler) act(ctx context.Context, f standing.Facts, step lifecycle.Step) (until time.Time, err error) {
	if reason, _ := f.Due(); f.Stage().Deleting() && f.Intent.Spec.Node == f.Policy.Node && (reason == "" || f.Obstacle() != nil) {
		if err := r.gate.RemoveStandIn(ctx, f.Intent); err != nil {
			return time.Time{}, err
		}
	}
	switch step.Action {
	case lifecycle.Rest:
	case lifecycle.Postpone, lifecycle.Warn:
		r.tellOfWait(f, step)
	case lifecycle.ProtectPV:
		err = cluster.SetFinalizer(ctx, r.Client, f.PV().PersistentVolume, f.PV().ResourceVersion, true)
	case lifecycle.Write:
		err = r.write(ctx, f.Intent, step.Spec)
	case lifecycle.Refuse:
		if _, err = r.Ledger.Refuse(ctx, f.Intent, step.Why); err == nil {
			r.Events.Warning(f.Intent, controller.EventOrderRefused, step.Why)
		}
	case lifecycle.Close:
		klog.FromContext(ctx).Info("Closing an intent and keeping its volume", "intent", f.Intent.Name, "why", step.Why)
		err = r.Ledger.Delete(ctx, f.Intent)
	case lifecycle.RemovePV, lifecycle.RemovePVAndIntent:
		err = r.keepVolume(ctx, f, step)
	case lifecycle.FinishDeletion:
		if err = r.gate.Finish(ctx, f); err == nil {
			r.markGone(f)
		}
	case lifecycle.DeleteVolume:
		return r.deleteVolume(ctx, f)
	default:
		err = fmt.Errorf("the deletion loop has no action %q", step.Action)
	}
	return step.Until, err
}

// write also stores the intent of a Released PV that had none.
func (r *reconciler) write(ctx context.Context, intent *standing.Intent, spec *v1alpha1.IntentSpec) error {
	if intent.UID == "" {
		return client.IgnoreAlreadyExists(r.Ledger.Record(ctx, intent.Name, *spec))
	}
	_, err := r.Ledger.Write(ctx, intent, spec)
	return err
}

// keepVolume removes a Released PV whose volume something else has. The intent goes
// first: left without its PV, it would be held.
func (r *reconciler) keepVolume(ctx context.Context, f standing.Facts, step lifecycle.Step) error {
	pv := f.PV()
	klog.FromContext(ctx).Info("Removing a PersistentVolume and keeping its volume", "pv", pv.Name, "why", step.Why)
	r.Events.Warning(pv.PersistentVolume, controller.EventVolumeKept, "The PersistentVolume is removed, but its volume is not deleted, because "+step.Why+" too.")
	if step.Action == lifecycle.RemovePVAndIntent && f.Intent.UID != "" {
		if err := r.Ledger.Delete(ctx, f.Intent); err != nil {
			return err
		}
	}
	return r.gate.RemovePV(ctx, f)
}

func (r *reconciler) deleteVolume(ctx context.Context, f standing.Facts) (time.Time, error) {
	result, err := r.gate.Delete(ctx, f, r.Notes.Intent(f.Intent).Secret)
	spec, pv := &result.Intent.Spec, f.PV()
	switch {
	case result.Record != nil:
		klog.FromContext(ctx).Info("Deleted a volume", "handle", spec.VolumeHandle, "claim", cluster.ClaimKey(spec), "reason", result.Record.Reason, "orderedBy", result.Record.OrderedBy)
		r.pruner.added.Add(1)
		if pv == nil {
			r.Metrics.Reclaimed(spec.Size.Value())
			r.Events.Normal(result.Intent, controller.EventOrphanDeleted, describe(result.Record))
		}
		if err == nil {
			r.markGone(result.Facts)
		}
	case result.Lacked != nil:
		r.Events.Warning(result.Intent, controller.EventOrphanHeld, "The driver answered OK to DeleteVolume, which proves nothing: "+result.Lacked.Error())
	case errors.Is(err, deleter.ErrChanged) || ledger.Outdated(err) || ctx.Err() != nil:
		return time.Time{}, err
	default:
		return r.backOff(ctx, result.Facts, err)
	}
	r.tries.Delete(f.Intent.Name)
	r.VolumeChanged(cluster.ClassName(spec), controller.Topology(spec))
	if pv != nil && err == nil {
		r.Metrics.Deleted(cluster.ClassName(spec), clock.Now().Sub(f.Now))
	}
	return time.Time{}, err
}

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
	_, err := r.Ledger.Report(ctx, f.Intent, new(lifecycle.AfterFailedDeletion(f, failure)))
	return next.retryAt, err
}

// markGone spares the API server the checks that stale events would cause.
func (r *reconciler) markGone(f standing.Facts) {
	r.gone.Set(f.Intent.UID, true, cacheLag)
	if pv := f.PV(); pv != nil && pv.ReleasedUnderDelete() {
		r.gone.Set(pv.UID, true, cacheLag)
	}
}

func (r *reconciler) isGone(uid types.UID) bool {
	_, gone := r.gone.Get(uid)
	return gone
}
