package deletion

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// search asks for a listing of PVs that starts once nothing else is in the way. Each
// try marks the intent, and so the next needs another.
func (r *reconciler) search(f standing.Facts) observe.Search {
	if r.cacheWillDo(f) {
		return observe.Search{Deletion: true}
	}
	occasion := fmt.Sprint("deletion ", f.Intent.ResourceVersion, " ", f.Obstacle())
	if pv := f.PV(); pv != nil {
		occasion += pv.ResourceVersion
	}
	return observe.Search{Deletion: true, PVsFor: occasion}
}

// cacheWillDo reports whether the first try for a Released PV needs no listing. A watch is
// ordered, so a cache that shows a PV released or deleted just now shows every PV made before.
func (r *reconciler) cacheWillDo(f standing.Facts) bool {
	justNow := func(at *metav1.Time) bool { return at != nil && f.Now.Sub(at.Time).Abs() < cluster.MaxLag }
	pv := f.PV()
	return pv != nil && pv.Reclaimable() && !f.Stage().Deleting() && (justNow(pv.Status.LastPhaseTransitionTime) || justNow(r.pvDeletedAt.Load()))
}
