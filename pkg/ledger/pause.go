package ledger

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
)

// Paused reports whether the cache has a pause of the driver's deletions.
func (l *Ledger) Paused() bool {
	return slices.ContainsFunc(v1alpha1.PauseNames(l.driver), func(name string) bool { return l.cachedPauses.Get(name) != nil })
}

// LivePaused asks the API server. It reads by name, since a listing may wait for the server's own cache.
func (l *Ledger) LivePaused(ctx context.Context) (bool, error) {
	paused, err := l.pauseReads.Do(l.driver, func() (bool, error) {
		for _, name := range v1alpha1.PauseNames(l.driver) {
			if _, err := l.pauses.Get(ctx, name, metav1.GetOptions{}); !cluster.Absent(err) {
				return true, wrap("reading DeletionPause "+name, err)
			}
		}
		return false, nil
	})
	l.wasPaused.Store(paused)
	return paused, err
}

// WasPaused reports whether LivePaused last found a pause, or failed. The cache may not have that yet.
func (l *Ledger) WasPaused() bool { return l.wasPaused.Load() }
