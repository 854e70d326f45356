package deletion

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// search asks for a listing of PVs that starts once nothing else is in the way. Each
// try marks the intent, and so the next needs another.
func (r *reconciler) search(f standing.Facts) observe.Search {
	if r.cacheIsRecent(f) {
		return observe.Search{Deletion: true}
	}
	purpose := fmt.Sprint("deletion ", f.Intent.ResourceVersion, " ", f.Obstacle())
	if pv := f.PV(); pv != nil {
		purpose += pv.ResourceVersion
	}
	return observe.Search{Deletion: true, PVsFor: purpose}
}

// cacheIsRecent reports whether the first try for a Released PV needs no listing. A watch is
// ordered, so a cache that shows a PV released or deleted just now shows every PV made before.
func (r *reconciler) cacheIsRecent(f standing.Facts) bool {
	justNow := func(at *metav1.Time) bool { return at != nil && f.Now.Sub(at.Time).Abs() < cluster.MaxLag }
	pv := f.PV()
	return pv != nil && pv.Reclaimable() && !f.Stage().Deleting() && (justNow(pv.Status.LastPhaseTransitionTime) || justNow(r.pvDeletedAt.Load()))
}

// intentsOf returns the intents of a key, and one that is yet to be stored for each
// Released PV that has none. It returns none while one is unreadable.
func (r *reconciler) intentsOf(key string) ([]*standing.Intent, error) {
	intents := slices.DeleteFunc(r.Ledger.WithKey(key), func(intent *standing.Intent) bool { return r.isGone(intent.UID) })
	if err := ledger.ReadError(intents); err != nil {
		return nil, err
	}
	for _, pv := range r.Cluster.WithKey(key) {
		if err := ledger.ReadError(r.Ledger.Of(pv.PersistentVolume)); err != nil {
			return nil, err
		}
		if !pv.Reclaimable() || r.isGone(pv.UID) || lifecycle.HasIntent(pv, r.Ledger.Of(pv.PersistentVolume)) {
			continue
		}
		spec, err := pvspec.Adopt(pv.PersistentVolume, r.Scope.Node)
		if err != nil {
			return intents, fmt.Errorf("adopting PersistentVolume %s: %w", pv.Name, err)
		}
		name := ledger.NameFor(pv.PersistentVolume, r.Ledger.Cached(pv.Name) != nil)
		intents = append(intents, &standing.Intent{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	}
	return intents, nil
}

// markGone spares the API server the checks that stale events would cause.
func (r *reconciler) markGone(f standing.Facts) {
	r.gone.Set(f.Intent.UID, true, cacheLag)
	if pv := f.PV(); pv != nil && pv.ReleasedUnderDelete() {
		r.gone.Set(pv.UID, true, cacheLag)
	}
}

func (r *reconciler) isGone(uid types.UID) bool {
	_, gone := r.gone.Get(uid)
	return gone
}
