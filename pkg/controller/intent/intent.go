// Package intent drives each intent to Bound, Orphaned or Retained.
//
// It is the only caller of CreateVolume, and creates every PV but the deleter's
// temporary ones. It never deletes a volume.
package intent

import (
	"context"
	"errors"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
)

type reconciler struct {
	*controller.Env
	start sync.Once
	// sourceWrites is keyed by the UID of a source claim.
	sourceWrites cluster.Batch[struct{}]
}

// Reconcile takes steps until the decision is to wait, so that a claim gets its PV in one reconcile.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.start.Do(func() { r.holdForStaticPVs(ctx) })
	p, err := r.begin(ctx, req.Name)
	if p == nil {
		return reconcile.Result{}, err
	}
	defer p.save()

	p.observe()
	for range controller.MaxSteps {
		if p.Latest.Unreadable != "" {
			p.warnUnreadable(ctx)
			return reconcile.Result{}, nil
		}
		step := lifecycle.Next(p.view)
		err := p.act(ctx, step)
		if ledger.Outdated(err) {
			step, err = lifecycle.Step{Action: lifecycle.Confirm}, p.confirm(ctx)
		}

		switch {
		case errors.Is(err, observe.ErrWaitForListing):
			return controller.Until(p.view.Now), nil
		case err != nil:
			p.warnOfError(ctx, err, step)
			return reconcile.Result{}, err
		case p.gone:
			return reconcile.Result{}, nil
		case step.Action == lifecycle.Wait:
			return controller.Until(step.Until), nil
		case step.Action != lifecycle.Confirm:
			p.observe()
		}
	}
	return reconcile.Result{}, controller.ErrKeepsChanging
}
