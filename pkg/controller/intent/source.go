package intent

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var errSourceGone = errors.New("the source claim is gone or being deleted")

// protectSource puts the finalizer on the source of a stored intent. It writes even if
// the finalizer is there: a release decided before this intent existed must then
// fail on the claim's version. One write serves all clones that waited when it began.
func (r *reconciler) protectSource(ctx context.Context, intent *standing.Intent) error {
	_, err := r.sourceWrites.Do(string(intent.Spec.Source.UID), func() (struct{}, error) { return struct{}{}, r.addSourceFinalizer(ctx, intent) })
	return err
}

func (r *reconciler) addSourceFinalizer(ctx context.Context, intent *standing.Intent) error {
	key, _ := ledger.SourceKey(intent)
	// The sidecars of many nodes may be cloning one source.
	backoff := retry.DefaultBackoff
	backoff.Steps, backoff.Factor, backoff.Jitter = 10, 1.6, 1
	return retry.RetryOnConflict(backoff, func() error {
		claim, err := r.Cluster.LiveClaim(ctx, key)
		if err != nil {
			return err
		}
		if claim == nil || claim.UID != intent.Spec.Source.UID || claim.DeletionTimestamp != nil && !cluster.HasSourceFinalizer(claim) {
			return fmt.Errorf("%w: %s", errSourceGone, key)
		}
		// A terminating claim takes no new finalizer. csi-provisioner's then serves as ours.
		if claim.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(claim, v1alpha1.SourceFinalizer)
		}
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.SourceAnnotation, string(uuid.NewUUID()))
		return r.Client.Update(ctx, claim)
	})
}
