// Package claim records an intent for each claim that waits for this driver.
//
// It never calls CreateVolume, and puts no finalizer on the claim.
package claim

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
)

type reconciler struct {
	*controller.Env
	nodeWaits nodeWaits
}

func (r reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	claim := r.Cluster.Claim(req.NamespacedName)
	class := r.classFor(claim)
	if class == nil {
		return reconcile.Result{}, nil
	}
	view := r.observe(claim, class)
	step := lifecycle.NextForClaim(view, r.Backoff)
	if step.Action == lifecycle.ConfirmClaim {
		var err error
		if view.Confirmed, err = r.stillWaits(ctx, claim); !view.Confirmed {
			return reconcile.Result{}, r.warn(claim, err)
		}
		step = lifecycle.NextForClaim(view, r.Backoff)
	}

	switch step.Action {
	case lifecycle.RecordIntent:
		return reconcile.Result{}, r.provision(ctx, claim, class)
	case lifecycle.RescheduleClaim:
		return reconcile.Result{}, r.reschedule(ctx, claim)
	case lifecycle.FailClaim:
		return reconcile.Result{}, r.warn(claim, step.Err)
	case lifecycle.DelayClaim:
		r.warnSeldom(claim, step.Err)
	}
	return reconcile.Result{RequeueAfter: step.After}, nil
}

// warn puts an error, if there is one, on the claim, and returns it.
func (r reconciler) warn(claim *corev1.PersistentVolumeClaim, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	var source string
	if claim.Spec.DataSource != nil {
		source = claim.Spec.DataSource.Kind
	}
	r.Metrics.ProvisionFailed(scope.ClassName(claim), source)
	r.Events.Warning(claim, events.ProvisioningFailed, err.Error())
	return err
}

// warnSeldom warns no more often than once in the longest backoff.
func (r reconciler) warnSeldom(claim *corev1.PersistentVolumeClaim, why error) {
	r.Notes.EditClaim(claim.UID, func(memory *lifecycle.ClaimMemory) {
		if time.Since(memory.WarnedAt) >= r.Backoff.Max {
			memory.WarnedAt, _ = time.Now(), r.warn(claim, why)
		}
	})
}
