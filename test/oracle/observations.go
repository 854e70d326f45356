// Package oracle checks a run by the backend's own history, the sidecar's writes, what people wrote and
// typed, and every version of the claims, classes, PVs and intents. Its first rule is in losses.go.
//
// Invariant: Check is a pure function of the observations, and shares no code with the sidecar. A change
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

// Options say what to check in a run.
type Options struct {
	// NoLedger leaves out the checks that only our sidecar can pass.
	NoLedger bool
	// Secrets are values that must appear in no write and no log.
	Secrets []string
}

// FolderParameter is the class parameter by which a test's volumes share a folder, if any do.
const FolderParameter = "containerName"

// Observations are all that is known of a run with one driver.
type Observations struct {
	Options
	Calls   []sampledriver.Call
	Volumes []sampledriver.Volume
	Writes  []proxy.Request

	Claims  []History[*corev1.PersistentVolumeClaim]
	Classes []History[*storagev1.StorageClass]
	PVs     []History[*corev1.PersistentVolume]
	Intents []History[*harness.Intent]
	// Others are further objects, as they are now, on which a sidecar may have put a finalizer.
	Others []client.Object

	Deletions []ledgerv1.VolumeDeletion

	Data []Data
	// Commands are the plugin's commands that people typed, accepted or not, by the name of the intent.
	Commands map[string][]string
	// Changes has the last moment at which each was made.
	Changes map[Change]time.Time
	// Pauses are those of the driver's deletions.
	Pauses []Pause

	Logs []string
	// LeaderResumes are the moments at which a leader was resumed from SIGSTOP.
	LeaderResumes []time.Time
	// QuietFrom, unless zero, is the moment after which there should be nothing to write.
	QuietFrom time.Time
	// End is the moment by which all should be done. Only a delay that outlasts it excuses a Released PV.
	End time.Time
}

// Pause is a period in which deletions were certainly paused: from when the operator was told so,
// until they asked to resume. Until is zero if they have not.
type Pause struct{ From, Until time.Time }

// Data is something that a person wrote into a volume, by whatever way they got at it.
type Data struct {
	VolumeID, Owner string
	// Intact says that it can still be read.
	Intact bool
}

// Change is something that an operator does to the sidecar, and that the cluster's objects do not show.
type Change string

// The changes that can cause a hold.
const (
	// RolledBack is the return of our sidecar after another provisioner.
	RolledBack Change = "RolledBack"
	// RequestFlagsChanged is a restart with flags that give claims another request.
	RequestFlagsChanged Change = "RequestFlagsChanged"
	// HoldFlagDropped is a restart without --orphan-policy=Hold.
	HoldFlagDropped Change = "HoldFlagDropped"
)

// Version is one state of an object, which it had reached by the time Seen.
type Version[T client.Object] struct {
	Object T
	Seen   time.Time
}

// History is every version of one object, by UID.
type History[T client.Object] struct {
	// Versions are in the order stored. There is at least one.
	Versions []Version[T]
	// Gone, unless zero, is a time by which the object was deleted.
	Gone time.Time
}

func (l History[T]) last() T { return l.Versions[len(l.Versions)-1].Object }

func (l History[T]) exists() bool { return l.Gone.IsZero() }

func (l History[T]) goneBy(moment time.Time) bool { return !l.exists() && l.Gone.Before(moment) }

func (l History[T]) ever(matches func(T) bool) bool {
	return slices.ContainsFunc(l.Versions, func(v Version[T]) bool { return matches(v.Object) })
}

// knownBy reports whether a version with some property had been seen before a moment.
func (l History[T]) knownBy(moment time.Time, matches func(T) bool) bool {
	return slices.ContainsFunc(l.Versions, func(v Version[T]) bool { return v.Seen.Before(moment) && matches(v.Object) })
}

// since returns the versions that can have been the current one at a moment, or later.
func (l History[T]) since(moment time.Time) []Version[T] {
	for i, version := range slices.Backward(l.Versions) {
		if version.Seen.Before(moment) {
			return l.Versions[i:]
		}
	}
	return l.Versions
}

// present returns the last version of each object that still exists.
func present[T client.Object](histories []History[T]) []T {
	var objects []T
	for _, history := range histories {
		if history.exists() {
			objects = append(objects, history.last())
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
