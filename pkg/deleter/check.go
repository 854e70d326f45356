package deleter

import (
	"context"
	"slices"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// check is the rule for every deletion: the volume is due, its time has come, and nothing stops it.
func check(f standing.Facts) (v1alpha1.DeletionReason, bool) {
	reason, at := f.Due()
	return reason, reason != "" && !f.Now.Before(at) && !f.Paused && f.Obstacle() == nil
}

// checkAgain repeats the check, since the steps after the check may have taken long
// under a rate limit. It reads the PV and the pauses, and asks the caches for the rest. Once the
// mark has reached the cache, that shows any other intent of the volume.
func (g *Gate) checkAgain(ctx context.Context, f standing.Facts, reason v1alpha1.DeletionReason) error {
	if err := g.Ledger.CatchUp(ctx, f.Intent); err != nil {
		return err
	}
	id, checked := pvspec.ID(&f.Intent.Spec), f.PVs
	if own := f.PV(); own != nil {
		live, err := g.Cluster.LiveVolume(ctx, own.Name)
		if err != nil {
			return err
		}
		g.Observer.Replace(&f, id, own.Name, live)
	}
	var err error
	if f.Paused, err = g.Ledger.LivePaused(ctx); err != nil {
		return err
	}
	if now := g.Ledger.Cached(f.Intent.Name); now == nil || now.UID != f.Intent.UID || now.Generation != f.Intent.Generation {
		return ErrChanged
	}
	cached := g.Observer.Cached(f.Intent, id.Handle, f.Seen)
	f.Now, f.Attached, f.Seen, f.OtherIntents = cached.Now, cached.Attached, cached.Seen, cached.OtherIntents
	for _, pv := range cached.PVs {
		// The uncached reads are newer, for the PVs that they returned.
		if !slices.ContainsFunc(slices.Concat(checked, f.PVs), func(seen standing.PV) bool { return seen.UID == pv.UID }) {
			f.PVs = append(slices.Clip(f.PVs), pv)
		}
	}
	if still, allowed := check(f); !allowed || still != reason {
		return ErrChanged
	}
	return nil
}
