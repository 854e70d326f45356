// Package lifecycle decides the sidecar's next step. Each function takes what was
// observed and returns that step; none does I/O or reads a clock.
//
// A view is built from caches first, and so may be stale. A step that would be
// wrong on a stale view is never returned for one: the caller is told to
// Confirm, that is to read uncached and ask again.
package lifecycle

import (
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// View is the facts of one intent, and what this process remembers of its calls.
type View struct {
	standing.Facts
	Memory Memory
	// Copies counts this claim's other superseded requests.
	Copies int
}

// Handle is the handle that the next decision is about: the one that a call has just returned,
// the recorded one, or the one that an operator proposes.
func Handle(intent *standing.Intent, memory Memory) string {
	switch {
	case memory.UnstoredResult != nil:
		return memory.UnstoredResult.VolumeHandle
	case !standing.StageOf(intent).HasHandle() && intent.Spec.Order != nil:
		return intent.Spec.Order.VolumeHandle
	default:
		return intent.Spec.VolumeHandle
	}
}

// ClaimWaits reports whether the view shows the claim waiting for this intent.
func (v View) ClaimWaits() bool { return v.ClaimState() == standing.ClaimWaiting }

// isResultOf reports whether a PV is the outcome of an intent's request. Without a
// handle to compare, the name decides, unless someone made the PV by hand.
func isResultOf(pv standing.PV, intent *standing.Intent) bool {
	switch standing.StageOf(intent) {
	case standing.StageRequested, standing.StageInDoubt:
		return pv.Name == intent.Name && pv.Dynamic
	case standing.StageCreated, standing.StageUnusable:
		return pv.Name == intent.Name && pvspec.ID(&intent.Spec).Same(volumeid.Of(pv.PersistentVolume))
	default:
		return false
	}
}
