package deletion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/deleter"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// cacheLag outlasts any lag of a cache that still works.
const cacheLag = time.Minute

func (r *reconciler) act(ctx context.Context, f standing.Facts, step lifecycle.Step) (until time.Time, err error) {
	if lifecycle.DeletionStopped(f) {
		if err := r.gate.RemoveStandIn(ctx, f.Intent); err != nil {
			return time.Time{}, err
		}
	}
	switch step.Action {
	case lifecycle.Wait:
	case lifecycle.Postpone, lifecycle.Warn:
		r.announceWait(f, step)
	case lifecycle.ProtectPV:
		err = cluster.SetFinalizer(ctx, r.Client, f.PV().PersistentVolume, f.PV().ResourceVersion, true)
	case lifecycle.WriteSpec:
		err = r.write(ctx, f.Intent, step.Spec)
	case lifecycle.Refuse:
		if _, err = r.Ledger.Refuse(ctx, f.Intent, step.Why); err == nil {
			r.Events.Warning(f.Intent, events.OrderRefused, step.Why)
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
	_, err := r.Ledger.WriteSpec(ctx, intent, spec)
	return err
}

// keepVolume removes a Released PV whose volume something else has. The intent goes
// first: left without its PV, it would be held.
func (r *reconciler) keepVolume(ctx context.Context, f standing.Facts, step lifecycle.Step) error {
	pv := f.PV()
	klog.FromContext(ctx).Info("Removing a PersistentVolume and keeping its volume", "pv", pv.Name, "why", step.Why)
	r.Events.Warning(pv.PersistentVolume, events.VolumeKept, "The PersistentVolume is removed, but its volume is not deleted, because "+step.Why+" too.")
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
			r.Events.Normal(result.Intent, events.OrphanDeleted, describe(result.Record))
		}
		if err == nil {
			r.markGone(result.Facts)
		}
	case result.Missing != nil:
		r.Events.Warning(result.Intent, events.OrphanHeld, "The driver answered OK to DeleteVolume, which proves nothing: "+result.Missing.Error())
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
