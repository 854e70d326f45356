// Package oracle judges a run by the backend's own history, the sidecar's writes, and every version
// of the claims, classes, PVs and intents.
//
// Invariant: Judge is a pure function of its evidence, and shares no code with the sidecar. A change
// is only known to have happened by the time it was seen, and no check assumes more than that.
package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// Terms are what a test says of its run.
type Terms struct {
	// NoLedger leaves out the checks that only our sidecar can pass.
	NoLedger bool
	// Secrets are values that must appear in no write and no log.
	Secrets []string
	// Holds are reasons for which the test has given a cause that the history does not show, such as Imported.
	Holds []ledgerv1.Reason
}

// Evidence is all that is known of a run with one driver.
type Evidence struct {
	Terms
	Calls   []sampledriver.Call
	Volumes []sampledriver.Volume
	Writes  []proxy.Request

	Claims  []Life[*corev1.PersistentVolumeClaim]
	Classes []Life[*storagev1.StorageClass]
	PVs     []Life[*corev1.PersistentVolume]
	Intents []Life[*harness.Intent]
	// Others are further objects, as they are now, on which a sidecar may have put a finalizer.
	Others []client.Object

	// Data is by volume ID, for the volumes that must outlast the run.
	Data map[string]Data
	Logs []string
	// Wakings are the moments at which a paused leader was let go on.
	Wakings []time.Time
	// QuietFrom, unless zero, is the moment after which there should be nothing to write.
	QuietFrom time.Time
}

// Data is what was put into a volume, and what it holds now.
type Data struct{ Written, Read string }

// Version is one state of an object, which it had reached by the time Seen.
type Version[T client.Object] struct {
	Object T
	Seen   time.Time
}

// Life is the history of one object, by UID.
type Life[T client.Object] struct {
	// Versions are in the order stored. There is at least one.
	Versions []Version[T]
	// Gone, unless zero, is a time by which the object was deleted.
	Gone time.Time
}

func (l Life[T]) last() T { return l.Versions[len(l.Versions)-1].Object }

func (l Life[T]) exists() bool { return l.Gone.IsZero() }

func (l Life[T]) goneBy(moment time.Time) bool { return !l.exists() && l.Gone.Before(moment) }

func (l Life[T]) ever(holds func(T) bool) bool {
	return slices.ContainsFunc(l.Versions, func(v Version[T]) bool { return holds(v.Object) })
}

// knownBy reports whether a version with some property had been seen before a moment.
func (l Life[T]) knownBy(moment time.Time, holds func(T) bool) bool {
	return slices.ContainsFunc(l.Versions, func(v Version[T]) bool { return v.Seen.Before(moment) && holds(v.Object) })
}

// present returns the last version of each object that still exists.
func present[T client.Object](lives []Life[T]) []T {
	var objects []T
	for _, life := range lives {
		if life.exists() {
			objects = append(objects, life.last())
		}
	}
	return objects
}

func groupBy[E any, K comparable](all []E, key func(E) K) map[K][]E {
	groups := map[K][]E{}
	for _, e := range all {
		groups[key(e)] = append(groups[key(e)], e)
	}
	return groups
}
