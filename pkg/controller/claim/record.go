package claim

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/events"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// provision records a claim's intent, or deals with what prevents that.
func (r reconciler) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	switch err := r.record(ctx, claim, class); {
	case errors.Is(err, request.ErrPopulator):
		r.Events.Normal(claim, events.Provisioning, "Left to a volume populator: "+err.Error())
		return nil
	case errors.Is(err, request.ErrReschedule):
		_ = r.warn(claim, err) // Rescheduling fixes it, so there is nothing to retry.
		return r.reschedule(ctx, claim)
	case waitsForNode(class, err):
		return r.waitForNode(ctx, claim, err)
	default:
		return r.warn(claim, err)
	}
}

func (r reconciler) record(ctx context.Context, claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) error {
	spec, err := r.Builder.Build(ctx, claim, class)
	if _, cloning := cluster.CloneSource(claim); cloning {
		r.Notes.EditClaim(claim.UID, func(memory *lifecycle.ClaimMemory) { memory.InvalidSource = isInvalidSource(err) })
	}
	if err != nil {
		return err
	}
	// The driver may answer with the volume of an earlier request, which somebody has used.
	for _, earlier := range r.intentsOf(claim) {
		if standing.MayHoldData(earlier.Spec.HeldAs) {
			spec.HeldAs = earlier.Spec.HeldAs
		}
	}
	// Reading the secret first avoids storing an intent that could not be sent.
	secret, err := request.ReadSecret(ctx, r.Client, spec.SecretRef)
	if err != nil {
		return err
	}
	name, id := r.Builder.VolumeName(claim.UID), ledger.NewWriteID()
	r.Notes.MarkClaim(claim.UID)
	r.Notes.HandOver(id, secret)
	r.Traffic.RecordProgress()

	switch _, err := r.Ledger.RecordWithID(ctx, id, name, *spec); {
	case err == nil:
		klog.FromContext(ctx).V(2).Info("Recorded an intent", "intent", name)
		return nil
	case !apierrors.IsAlreadyExists(err):
		return fmt.Errorf("no volume is created until its intent can be stored: %w", err)
	}
	existing, err := r.Ledger.Live(ctx, name)
	if err != nil || existing == nil {
		return err
	}
	if existing.Spec.Driver != spec.Driver {
		// We do not watch that driver's intents, so this has to be an error, which is retried.
		return fmt.Errorf("driver %s has a request for this claim still; its sidecar must settle intent %s, or you forget it", existing.Spec.Driver, name)
	}
	if !isFor(existing, claim) {
		return lifecycle.NameTakenError(name)
	}
	return nil
}

// isInvalidSource reports whether an error says that a source does not fit, and not
// just that it could not be read.
func isInvalidSource(err error) bool {
	_, ofSource := errors.AsType[request.SourceError](err)
	_, transport := errors.AsType[*url.Error](err)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	return ofSource && !transport && (!answered || apierrors.IsNotFound(err))
}
