package ledger

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Cached returns a cached intent, or nil.
func (l *Ledger) Cached(name string) *standing.Intent { return l.cached.Get(name) }

// All returns the cached intents.
func (l *Ledger) All() []*standing.Intent { return l.cached.All() }

// Unpublished returns the cached intents that have had no PV.
func (l *Ledger) Unpublished() []*standing.Intent { return l.cached.By(byState, noPV) }

// WithKey returns the cached intents whose volumes have a key.
func (l *Ledger) WithKey(key string) []*standing.Intent { return l.cached.By(byHandle, key) }

// WithHandle returns the cached intents of a volume.
func (l *Ledger) WithHandle(id volumeid.ID) []*standing.Intent {
	return slices.DeleteFunc(l.WithKey(id.Key()), func(intent *standing.Intent) bool { return !id.Same(pvspec.ID(&intent.Spec)) })
}

// Of returns the cached intents that have a PV's name or handle.
func (l *Ledger) Of(pv *corev1.PersistentVolume) []*standing.Intent {
	intents := l.WithHandle(volumeid.Of(pv))
	if named := l.Cached(pv.Name); named != nil {
		intents = append(intents, named)
	}
	return intents
}

// NamedBy returns the cached intents to whose volume a PV may lead, some more than once.
func (l *Ledger) NamedBy(pv *corev1.PersistentVolume) []*standing.Intent {
	intents := l.Of(pv)
	for _, word := range cluster.Mentions(pv) {
		intents = append(intents, l.cached.By(byIdentifier, word)...)
	}
	if claim, ok := cluster.RescuedClaim(pv); ok {
		intents = append(intents, l.OfClaim(claim)...)
	}
	return intents
}

// InDoubtBefore returns the requests in doubt, with no handle yet, whose volume a newer
// PV may lead to although it names none of them. A request from before the
// process started is in doubt whatever it says.
func (l *Ledger) InDoubtBefore(pv *corev1.PersistentVolume, started time.Time) []*standing.Intent {
	named := l.NamedBy(pv)
	return slices.DeleteFunc(l.Unpublished(), func(intent *standing.Intent) bool {
		spec := &intent.Spec
		stage := standing.StageOf(intent)
		inDoubt := stage == standing.StageInDoubt || stage == standing.StageRequested && spec.RecordedAt.Time.Before(started)
		return !inDoubt || standing.MayHoldData(spec.HeldAs) || pv.CreationTimestamp.Before(&intent.CreationTimestamp) || slices.Contains(named, intent)
	})
}

// OfClaim returns the cached, unpublished intents of all claims that had a name.
func (l *Ledger) OfClaim(claim types.NamespacedName) []*standing.Intent {
	return l.cached.By(byClaim, claim.String())
}

// OfSource returns the cached, unpublished intents that clone a claim.
func (l *Ledger) OfSource(source types.NamespacedName) []*standing.Intent {
	return l.cached.By(bySource, source.String())
}

// OfClass returns the cached, unpublished intents of a class.
func (l *Ledger) OfClass(class string) []*standing.Intent { return l.cached.By(byClass, class) }

// CleaningUp counts the cached orphans of a namespace and class that are not settled yet.
// Those of other nodes do not count: their volumes are elsewhere, and their sidecars may be gone.
func (l *Ledger) CleaningUp(namespace string, class types.UID, node string) int {
	return len(l.cached.By(byOrphan, orphanKey(namespace, class, node)))
}

func orphanKey(namespace string, class types.UID, node string) string {
	return namespace + "/" + string(class) + "/" + node
}
