package claim

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/scope"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// nodeGrace is time for a new node to pull the driver's image and start it.
const nodeGrace = 3 * time.Minute

// nodeWaits remembers since when claims have waited for their selected nodes.
// A restart loses that, which only makes them wait longer.
type nodeWaits struct{ since *cache.Expiring }

func newNodeWaits() nodeWaits { return nodeWaits{cache.NewExpiring()} }

type selection struct {
	claim types.UID
	node  string
}

// waited notes a failed try, and returns the time since the first. The entry
// outlasts the wait for the next try, and lapses if that does not renew it.
func (w nodeWaits) waited(s selection, longestRetry time.Duration) time.Duration {
	first, known := w.since.Get(s)
	if !known {
		first = time.Now()
	}
	w.since.Set(s, first, longestRetry+nodeGrace)
	return time.Since(first.(time.Time))
}

// waitsForNode reports whether the scheduler could fix an error by choosing again.
// The node of an Immediate claim was chosen by hand, and nothing would select another.
func waitsForNode(class *storagev1.StorageClass, err error) bool {
	_, ofNode := errors.AsType[request.NodeError](err)
	return ofNode && scope.WaitsForConsumer(class)
}

// waitForNode has the claim retried until the grace is over, and then hands it back to the scheduler.
func (r reconciler) waitForNode(ctx context.Context, claim *corev1.PersistentVolumeClaim, cause error) error {
	selected, grace := selection{claim.UID, scope.SelectedNode(claim)}, min(nodeGrace, r.Backoff.Max)
	if r.nodeWaits.waited(selected, r.Backoff.Max) < grace {
		return r.warn(claim, cause)
	}
	switch intent, err := r.anyIntent(ctx, claim); {
	case err != nil:
		return r.warn(claim, errors.Join(cause, err))
	case intent != nil:
		return r.warn(claim, fmt.Errorf("the claim keeps its node while intent %s may have a volume for it: %w", intent.Name, cause))
	}
	if err := r.reschedule(ctx, claim); err != nil {
		return r.warn(claim, err)
	}
	// If the scheduler selects this node again, the node gets a new grace.
	r.nodeWaits.since.Delete(selected)
	_ = r.warn(claim, fmt.Errorf("handed back to the scheduler after more than %s: %w", grace, cause)) // There is nothing to retry.
	return nil
}

// anyIntent returns one of the claim's intents, or nil.
func (r reconciler) anyIntent(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*standing.Intent, error) {
	if cached := r.intentsOf(claim); len(cached) > 0 {
		return cached[0], nil
	}
	// The cache has only this driver's, and the claim's class may have been another's.
	return r.Ledger.Live(ctx, r.Builder.VolumeName(claim.UID))
}

// reschedule hands a claim back to the scheduler.
func (r reconciler) reschedule(ctx context.Context, cached *corev1.PersistentVolumeClaim) error {
	claim, err := r.Cluster.LiveClaim(ctx, client.ObjectKeyFromObject(cached))
	if err != nil {
		return err
	}
	if r.waits(claim) && claim.UID == cached.UID && scope.SelectedNode(claim) == scope.SelectedNode(cached) {
		delete(claim.Annotations, scope.SelectedNodeAnnotation)
		delete(claim.Annotations, scope.AlphaSelectedNodeAnnotation)
		if err := r.Client.Update(ctx, claim); err != nil {
			return fmt.Errorf("taking the claim off its node: %w", err)
		}
		klog.FromContext(ctx).V(2).Info("Sent the claim back to the scheduler", "node", scope.SelectedNode(cached))
	}
	r.Notes.EditClaim(cached.UID, func(memory *lifecycle.ClaimMemory) { memory.Reschedule = false })
	return nil
}
