package volume

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/volume-ledger/volume-ledger/pkg/ledger"
)

// adoptionsPerSecond keeps moving in from showing on the API server.
const adoptionsPerSecond = 20

// adoptLater is the backlog's work.
func (r *reconciler) adoptLater(ctx context.Context, name string) error {
	if cached, ok := r.observe(r.Cluster.Volume(name)); !ok || !cached.NeedsIntent() {
		return nil
	}
	if err := r.adoptionRate.Wait(ctx); err != nil {
		return err
	}
	seen, ok, err := r.confirm(ctx, name)
	if !ok || !seen.NeedsIntent() {
		return err
	}
	return r.adopt(ctx, seen)
}

func (r *reconciler) adopt(ctx context.Context, seen observed) error {
	spec, err := r.Builder.Adopt(seen.pv)
	if err != nil {
		return fmt.Errorf("adopting PersistentVolume %s: %w", seen.pv.Name, err)
	}
	spec.Published.Shared = len(seen.Others) > 0
	name := seen.pv.Name
	if seen.Named != nil {
		name = ledger.Suffixed(name, string(seen.pv.UID))
	}
	// If another process was first, its intent wakes this loop to look again.
	if err := r.Ledger.Record(ctx, name, spec); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	klog.FromContext(ctx).V(2).Info("Adopted a PersistentVolume", "intent", name)
	return nil
}
