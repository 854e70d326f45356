// Package observe gathers the facts of an intent, from the caches or uncached.
//
// Invariant: facts are marked Confirmed only if every read succeeded.
package observe

import (
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

var (
	// ErrGone means that the intent has been deleted.
	ErrGone = errors.New("the intent is gone")
	// ErrWaitForListing means that the intent is in line for the next listing. The caller goes to the
	// back of its queue, so that one listing serves all who are waiting.
	ErrWaitForListing = errors.New("the intent waits for a listing of PersistentVolumes")
)

// Observer reads one driver's part of the cluster.
type Observer struct {
	Cluster *cluster.Reader
	Ledger  *ledger.Ledger
	Tracker *Tracker
	// Sidecar may be called once the caches have synced.
	Sidecar func() standing.Sidecar

	// asked has the time at which each Search.PVsFor was first seen for an intent.
	asked *cache.Expiring
}

// Cached returns the facts of an intent whose volume has, or would have, a handle.
func (o *Observer) Cached(intent *standing.Intent, handle string, seen standing.Seen) standing.Facts {
	spec, sidecar := &intent.Spec, o.Sidecar()
	id, claim := pvspec.IDWith(spec, handle), o.Cluster.Claim(cluster.ClaimKey(spec))
	f := standing.Facts{
		Now: clock.Now(), Sidecar: sidecar, Intent: intent, Seen: o.Tracker.add(seen, intent),
		Claim:        cluster.ClaimFacts(claim),
		NamedPV:      o.Cluster.VolumeFacts(o.Cluster.Volume(standing.PVName(intent))),
		PVs:          o.Cluster.WithHandle(id),
		OtherIntents: others(o.Ledger.WithHandle(id), intent, sidecar.Node),
		Attached:     o.Cluster.Attached(standing.PVName(intent)),
		Paused:       o.Ledger.Paused(),
	}
	if !standing.StageOf(intent).Open() || f.ClaimState() == standing.ClaimGone {
		claim = nil
	}
	f.Class = o.Cluster.ClassFacts(o.Cluster.Class(cluster.ClassName(spec)), claim)
	if f.Seen.Since.IsZero() {
		f.Seen.Since = f.Now
	}
	f.Seen.Since = clock.NotBeforeLastSet(f.Seen.Since) // A jump of the clock must not use up a grace period.
	return f
}

func others(intents []*standing.Intent, but *standing.Intent, node string) []*standing.Intent {
	return slices.DeleteFunc(intents, func(intent *standing.Intent) bool { return intent.UID == but.UID || !standing.SameNode(intent, node) })
}

// Replace puts a PV, or its absence, in place of the one of that name in the facts of a volume.
func (o *Observer) Replace(f *standing.Facts, id volumeid.ID, name string, pv *corev1.PersistentVolume) {
	facts := o.Cluster.VolumeFacts(pv)
	if name == standing.PVName(f.Intent) {
		f.NamedPV = facts
	}
	f.PVs = slices.DeleteFunc(slices.Clone(f.PVs), func(holder standing.PV) bool { return holder.Name == name })
	if pv != nil && id.Same(volumeid.Of(pv)) {
		f.PVs = append(f.PVs, *facts)
	}
}
