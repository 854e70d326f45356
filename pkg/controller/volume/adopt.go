package volume

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
)

// adoptLater adopts a PV whose finalizer keeps it meanwhile, when no claim is being provisioned.
func (r *reconciler) adoptLater(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	view, ok := r.observe(r.Cluster.Volume(req.Name))
	if !ok || lifecycle.NextForVolume(view) != lifecycle.AdoptLater {
		return reconcile.Result{}, nil
	}
	r.Traffic.Yield(ctx, r.Observer.Sidecar().AtStart.Time, view.PV.CreationTimestamp.Time)
	if err := r.adoptionRate.Wait(ctx); err != nil {
		return reconcile.Result{}, err
	}
	view, ok, err := r.confirm(ctx, view)
	if !ok || lifecycle.NextForVolume(view) != lifecycle.AdoptLater {
		return reconcile.Result{}, err // Whatever has changed wakes the loop.
	}
	return reconcile.Result{}, r.adopt(ctx, view)
}

func (r *reconciler) adopt(ctx context.Context, view lifecycle.VolumeView) error {
	pv := view.PV.PersistentVolume
	spec, err := pvspec.Adopt(pv, r.Scope.Node)
	if err != nil {
		return fmt.Errorf("adopting PersistentVolume %s: %w", pv.Name, err)
	}
	name := ledger.NameFor(pv, hasName(view.Intents, pv.Name))
	if err := r.Ledger.Record(ctx, name, spec); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	klog.FromContext(ctx).V(2).Info("Adopted a PersistentVolume", "intent", name)
	return nil
}
