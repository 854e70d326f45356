package observe

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// Search says what is listed, for a step that cannot be taken back. Otherwise
// only the objects that the caches or the intent name are read again.
type Search struct {
	Intents bool
	// PVsFor, unless empty, says what the PVs are listed for, such as an order. The
	// listing starts after this intent was first seen with that value.
	PVsFor string
	// Deletion reads the class too, and the pauses if there may be one. The gate always
	// reads those before its call, so this only avoids marking a volume in vain.
	Deletion bool
}

// Live returns facts from uncached reads. It waits for a listing first, so that the other reads do not
// age meanwhile. The named PV is read late, since it is what the next call depends on most.
func (o *Observer) Live(ctx context.Context, intent *standing.Intent, handle string, seen standing.Seen, search Search) (standing.Facts, error) {
	listing, err := o.listing(ctx, intent.Name, search.PVsFor)
	if err != nil {
		return standing.Facts{}, err
	}
	if intent, err = o.reread(ctx, intent); err != nil {
		return standing.Facts{}, err
	}
	handle = cmp.Or(handle, intent.Spec.VolumeHandle)
	id, f := pvspec.IDWith(&intent.Spec, handle), o.Cached(intent, handle, seen)
	if search.Intents {
		f.OtherIntents, err = o.Ledger.LiveWithHandle(ctx, id)
	} else {
		f.OtherIntents, err = o.Ledger.Reread(ctx, f.OtherIntents)
	}
	if err != nil {
		return standing.Facts{}, err
	}
	f.OtherIntents = others(f.OtherIntents, intent, f.Sidecar.Node)
	if f.Stage().Deleting() {
		if f.HasDeletionRecord, err = o.Ledger.HasDeletion(ctx, intent); err != nil {
			return standing.Facts{}, err
		}
	}
	// A PV's phase shows whether its claim is gone, so the claim is read only if there is no PV, or the cache has it.
	if f.PV() == nil || f.Claim != nil {
		claim, err := o.Cluster.LiveClaim(ctx, cluster.ClaimKey(&intent.Spec))
		if err != nil {
			return standing.Facts{}, err
		}
		f.Claim = cluster.ClaimFacts(claim)
	}
	if search.Deletion || listing != nil {
		if f.Class, err = o.liveClass(ctx, f); err != nil {
			return standing.Facts{}, err
		}
	}
	if err := o.readPVs(ctx, &f, id, listing); err != nil {
		return standing.Facts{}, err
	}
	if search.Deletion && (f.Paused || o.Ledger.WasPaused()) {
		if f.Paused, err = o.Ledger.LivePaused(ctx); err != nil {
			return standing.Facts{}, err
		}
	}
	f.Now, f.Confirmed = clock.Now(), true
	return f, nil
}

// liveClass goes by the PV's class, which the intent may not have followed yet.
func (o *Observer) liveClass(ctx context.Context, f standing.Facts) (*classpolicy.Terms, error) {
	name := cluster.ClassName(&f.Intent.Spec)
	if pv := f.PV(); pv != nil {
		name = volumehelpers.GetPersistentVolumeClass(pv.PersistentVolume)
	}
	class, err := o.Cluster.LiveClass(ctx, name)
	return o.Cluster.ClassFacts(class, nil), err
}

// listing returns nil if there is no purpose.
func (o *Observer) listing(ctx context.Context, intent, purpose string) (*cluster.Listing, error) {
	if purpose == "" {
		return nil, nil
	}
	key := [2]string{intent, purpose}
	asked, ok := o.asked.Get(key)
	if !ok {
		o.asked.Set(key, time.Now(), remembered)
		return nil, ErrWaitForListing
	}
	return o.Cluster.Listing(ctx, asked.(time.Time))
}

// reread leaves an intent that is yet to be stored as it is.
func (o *Observer) reread(ctx context.Context, intent *standing.Intent) (*standing.Intent, error) {
	if intent.UID == "" {
		return intent, nil
	}
	live, err := o.Ledger.Live(ctx, intent.Name)
	if err == nil && (live == nil || live.UID != intent.UID) {
		return nil, ErrGone
	}
	return live, err
}

// readPVs reads each PV that the cache or a listing, which may be nil, has for a volume.
func (o *Observer) readPVs(ctx context.Context, f *standing.Facts, id volumeid.ID, listing *cluster.Listing) error {
	names := sets.New[string]()
	for _, pv := range f.PVs {
		names.Insert(pv.Name)
	}
	if listing != nil {
		names.Insert(listing.PVs[id.Key()]...)
	}
	if spec := &f.Intent.Spec; listing != nil && f.Stage().Open() {
		f.Seen.StaticPV = f.Seen.StaticPV || listing.Rescued.Has(cluster.ClaimKey(spec))
		for _, word := range standing.Identifiers(f.Intent) {
			f.MentionedBy = cmp.Or(f.MentionedBy, listing.Mentions[word])
		}
	}
	named := standing.PVName(f.Intent)
	for _, name := range append(sets.List(names.Delete(named)), named) {
		pv, err := o.Cluster.LiveVolume(ctx, name)
		if err != nil {
			return err
		}
		o.Replace(f, id, name, pv)
	}
	return nil
}
