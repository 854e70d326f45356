// Package ledger reads and writes the intents of one driver and the records of
// its deletions, and reads its pauses.
//
// Every write of an intent is conditional on the version that the caller
// decided on, and is validated strictly, so that no field is silently dropped.
package ledger

import (
	"context"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	typed "github.com/volume-ledger/volume-ledger/pkg/client/clientset/versioned/typed/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

const (
	byHandle     = "handle"
	byClaim      = "claim"
	bySource     = "source"
	byClass      = "class"
	byIdentifier = "word"
	byState      = "state"
	byOrphan     = "orphan"
	noPV         = "unpublished"
)

// Ledger is the intents of one driver. Those that it returns are never changed in place.
type Ledger struct {
	api       typed.VolumeProvisioningIntentInterface
	deletions typed.VolumeDeletionInterface
	cached    cluster.Store[*standing.Intent]
	driver    string
	clusterID types.UID

	pauses       typed.DeletionPauseInterface
	cachedPauses cluster.Store[*v1alpha1.DeletionPause]
	pauseReads   cluster.Batch[bool]
	wasPaused    atomic.Bool
}

// New must be called before the cache is started.
func New(ctx context.Context, informers cache.Informers, api typed.LedgerV1alpha1Interface, driver string, clusterID types.UID) (*Ledger, error) {
	l := &Ledger{api: api.VolumeProvisioningIntents(), deletions: api.VolumeDeletions(), pauses: api.DeletionPauses(), driver: driver, clusterID: clusterID}
	// A published intent is found by its name or handle, or not needed. Leaving those
	// out keeps the other indexes as small as the work in hand.
	unpublished := func(value func(*standing.Intent) string) func(*standing.Intent) []string {
		return func(intent *standing.Intent) []string {
			if standing.StageOf(intent).HadPV() {
				return nil
			}
			return []string{value(intent)}
		}
	}
	var err error
	if l.cachedPauses, err = cluster.NewStore(ctx, informers, &v1alpha1.DeletionPause{}, nil); err != nil {
		return nil, err
	}
	l.cached, err = cluster.NewStore(ctx, informers, &standing.Intent{}, cluster.Indexes[*standing.Intent]{
		byHandle:     func(intent *standing.Intent) []string { return []string{pvspec.ID(&intent.Spec).Key()} },
		byIdentifier: standing.Identifiers,
		byState:      unpublished(func(*standing.Intent) string { return noPV }),
		byClaim:      unpublished(func(intent *standing.Intent) string { return cluster.ClaimKey(&intent.Spec).String() }),
		byClass:      unpublished(func(intent *standing.Intent) string { return cluster.ClassName(&intent.Spec) }),
		byOrphan: func(intent *standing.Intent) []string {
			if spec := &intent.Spec; standing.CleaningUp(intent) && spec.Claim != nil && spec.Class != nil {
				return []string{orphanKey(spec.Claim.Namespace, spec.Class.UID, spec.Node)}
			}
			return nil
		},
		bySource: unpublished(func(intent *standing.Intent) string {
			if source, ok := SourceKey(intent); ok {
				return source.String()
			}
			return ""
		}),
	})
	return l, err
}

// SourceKey returns the source claim of a clone's intent.
func SourceKey(intent *standing.Intent) (types.NamespacedName, bool) {
	source := intent.Spec.Source
	if source == nil || source.Kind != v1alpha1.SourceKindClaim {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: source.Namespace, Name: source.Name}, true
}

// Driver is the name of the ledger's driver.
func (l *Ledger) Driver() string { return l.driver }

func wrap(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(err) && !cluster.Absent(err):
		return fmt.Errorf("%s: the CRD is missing; install the volume-ledger chart: %w", action, err)
	default:
		return fmt.Errorf("%s: %w", action, err)
	}
}
