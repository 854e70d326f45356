// Package observe gathers the facts of an intent, from the caches or past them.
//
// Invariant: facts are marked Confirmed only if every read succeeded.
package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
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
	// ErrAskAgain means that a need for a listing has been noted. The caller goes to the
	// back of its queue, so that all who need one are noted before it starts.
	ErrAskAgain = errors.New("the intent waits for a listing of PersistentVolumes")
)

// Observer reads one driver's part of the cluster.
type Observer struct {
	Cluster *cluster.Reader
	Ledger  *ledger.Ledger
	Passing *Passing
	// Policy may be called once the caches have synced.
	Policy func() standing.Policy

	// asked has the time at which each occasion for a listing first arose.
	asked *cache.Expiring
}

// New returns an Observer that has yet to get its Policy.
func New(cluster *cluster.Reader, ledger *ledger.Ledger, passing *Passing) Observer {
	return Observer{Cluster: cluster, Ledger: ledger, Passing: passing, asked: cache.NewExpiring()}
}

// Cached returns the facts of an intent whose volume has, or would have, a handle.
func (o Observer) Cached(intent *standing.Intent, handle string, seen standing.Seen) standing.Facts {
	spec, policy := &intent.Spec, o.Policy()
	id, claim := pvspec.IDWith(spec, handle), o.Cluster.Claim(cluster.ClaimKey(spec))
	f := standing.Facts{
		Now: clock.Now(), Policy: policy, Intent: intent, Seen: o.Passing.add(seen, intent),
		Claim:    cluster.ClaimFacts(claim),
		Named:    o.Cluster.VolumeFacts(o.Cluster.Volume(standing.PVName(intent))),
		Holders:  o.Cluster.Holders(id),
		Others:   others(o.Ledger.WithHandle(id), intent, policy.Node),
		Attached: o.Cluster.Attached(standing.PVName(intent)),
		Paused:   o.Ledger.Paused(),
	}
	if !standing.StageOf(intent).Open() || f.ClaimState() == standing.ClaimGone {
		claim = nil
	}
	f.Class = o.Cluster.ClassFacts(o.Cluster.Class(cluster.ClassName(spec)), claim)
	if f.Seen.Since.IsZero() {
		f.Seen.Since = f.Now
	}
	f.Seen.Since = clock.NotBeforeLastSet(f.Seen.Since) // No jump may use up a grace period.
	return f
}

func others(intents []*standing.Intent, but *standing.Intent, node string) []*standing.Intent {
	return slices.DeleteFunc(intents, func(intent *standing.Intent) bool { return intent.UID == but.UID || !standing.SameNode(intent, node) })
}

// Search says what is listed, for a step that cannot be taken back. Otherwise
// only the objects that the caches or the intent name are read again.
type Search struct {
	Intents bool
	// PVsFor, unless empty, is an occasion, such as an order. The PVs are from a listing
	// that started after this intent first had that occasion.
	PVsFor string
	// Deletion reads the class too, and the pauses if there may be one. The gate always
	// reads those before its call, so this only spares a volume the mark.
	Deletion bool
}

// Live reads past the caches. It waits for a listing first, so that the other reads do not
// age meanwhile. The named PV is read late, since it is what the next call depends on most.
func (o Observer) Live(ctx context.Context, intent *standing.Intent, handle string, seen standing.Seen, search Search) (standing.Facts, error) {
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
		f.Others, err = o.Ledger.LiveWithHandle(ctx, id)
	} else {
		f.Others, err = o.Ledger.Reread(ctx, f.Others)
	}
	if err != nil {
		return standing.Facts{}, err
	}
	f.Others = others(f.Others, intent, f.Policy.Node)
	if f.Stage().Deleting() {
		if f.Recorded, err = o.Ledger.HasDeletion(ctx, intent); err != nil {
			return standing.Facts{}, err
		}
	}
	// A PV's phase speaks for its claim, unless the cache disagrees.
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
func (o Observer) liveClass(ctx context.Context, f standing.Facts) (*classpolicy.Terms, error) {
	name := cluster.ClassName(&f.Intent.Spec)
	if pv := f.PV(); pv != nil {
		name = volumehelpers.GetPersistentVolumeClass(pv.PersistentVolume)
	}
	class, err := o.Cluster.LiveClass(ctx, name)
	return o.Cluster.ClassFacts(class, nil), err
}

// listing returns nil if there is no occasion.
func (o Observer) listing(ctx context.Context, intent, occasion string) (*cluster.Listing, error) {
	if occasion == "" {
		return nil, nil
	}
	key := [2]string{intent, occasion}
	asked, ok := o.asked.Get(key)
	if !ok {
		o.asked.Set(key, time.Now(), remembered)
		return nil, ErrAskAgain
	}
	return o.Cluster.Listing(ctx, asked.(time.Time))
}

// reread leaves an intent that is yet to be stored as it is.
func (o Observer) reread(ctx context.Context, intent *standing.Intent) (*standing.Intent, error) {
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
func (o Observer) readPVs(ctx context.Context, f *standing.Facts, id volumeid.ID, listing *cluster.Listing) error {
	names := sets.New[string]()
	for _, pv := range f.Holders {
		names.Insert(pv.Name)
	}
	if listing != nil {
		names.Insert(listing.Holders[id.Key()]...)
	}
	if spec := &f.Intent.Spec; listing != nil && f.Stage().Open() {
		f.Seen.StaticPV = f.Seen.StaticPV || listing.Rescued.Has(cluster.ClaimKey(spec))
		for _, word := range standing.Words(f.Intent) {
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

// Replace puts a PV, or its absence, in place of the one of that name in the facts of a volume.
func (o Observer) Replace(f *standing.Facts, id volumeid.ID, name string, pv *corev1.PersistentVolume) {
	facts := o.Cluster.VolumeFacts(pv)
	if name == standing.PVName(f.Intent) {
		f.Named = facts
	}
	f.Holders = slices.DeleteFunc(slices.Clone(f.Holders), func(holder standing.PV) bool { return holder.Name == name })
	if pv != nil && id.Same(volumeid.Of(pv)) {
		f.Holders = append(f.Holders, *facts)
	}
}
