// Package observe gathers the facts of an intent, from the caches or past them.
//
// Invariant: facts are marked Confirmed only if every read succeeded.
package observe

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// ErrGone means that the intent has been deleted.
var ErrGone = errors.New("the intent is gone")

// Observer reads one driver's part of the cluster.
type Observer struct {
	Cluster *cluster.Reader
	Ledger  *ledger.Ledger
	Passing *Passing
	// Policy may be called once the caches have synced.
	Policy func() standing.Policy
}

// Cached returns the facts of an intent whose volume has, or would have, a handle.
func (o Observer) Cached(intent *standing.Intent, handle string, seen standing.Seen) standing.Facts {
	spec, policy := &intent.Spec, o.Policy()
	id, claim := pvspec.IDWith(spec, handle), o.Cluster.Claim(cluster.ClaimKey(spec))
	f := standing.Facts{
		Now: time.Now(), Policy: policy, Intent: intent, Seen: o.Passing.add(seen, intent),
		Claim:    cluster.ClaimFacts(claim),
		Named:    o.Cluster.VolumeFacts(o.Cluster.Volume(standing.PVName(intent))),
		Holders:  o.Cluster.Holders(id),
		Others:   others(o.Ledger.WithHandle(id), intent, policy.Node),
		Attached: o.Cluster.Attached(standing.PVName(intent)),
	}
	if standing.Open(intent) {
		if f.ClaimState() == standing.ClaimGone {
			claim = nil
		}
		f.Class = o.Cluster.ClassFacts(o.Cluster.Class(cluster.ClassName(spec)), claim)
	}
	if f.Seen.Since.IsZero() {
		f.Seen.Since = f.Now
	}
	return f
}

func others(intents []*standing.Intent, but *standing.Intent, node string) []*standing.Intent {
	return slices.DeleteFunc(intents, func(intent *standing.Intent) bool { return intent.UID == but.UID || !standing.SameNode(intent, node) })
}

// Search says what is listed, for a step that cannot be taken back. Otherwise
// only the objects that the caches or the intent name are read again.
type Search struct{ Intents, PVs bool }

// Live reads past the caches. A volume passes from an intent to a PV by the PV
// being created first, so reading intents first cannot miss both. The named PV is
// read last, since it is what the next call depends on most.
func (o Observer) Live(ctx context.Context, intent *standing.Intent, handle string, seen standing.Seen, search Search) (standing.Facts, error) {
	id := pvspec.IDWith(&intent.Spec, handle)
	var listed []*standing.Intent
	var err error
	if search.Intents {
		if listed, err = o.Ledger.LiveWithHandle(ctx, id); err != nil {
			return standing.Facts{}, err
		}
	}
	if intent, err = o.reread(ctx, intent, listed); err != nil {
		return standing.Facts{}, err
	}
	if intent.Spec.VolumeHandle != "" && handle == "" {
		handle = intent.Spec.VolumeHandle
	}
	f := o.Cached(intent, handle, seen)
	if search.Intents {
		f.Others = others(listed, intent, f.Policy.Node)
	}
	if intent.Spec.Discarded {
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
	if err := o.readPVs(ctx, &f, pvspec.IDWith(&intent.Spec, handle), search.PVs); err != nil {
		return standing.Facts{}, err
	}
	f.Now, f.Confirmed = time.Now(), true
	return f, nil
}

// reread leaves an intent that is yet to be stored as it is.
func (o Observer) reread(ctx context.Context, intent *standing.Intent, listed []*standing.Intent) (*standing.Intent, error) {
	if intent.UID == "" {
		return intent, nil
	}
	if i := slices.IndexFunc(listed, func(other *standing.Intent) bool { return other.UID == intent.UID }); i >= 0 {
		return listed[i], nil
	}
	live, err := o.Ledger.Live(ctx, intent.Name)
	if err == nil && (live == nil || live.UID != intent.UID) {
		return nil, ErrGone
	}
	return live, err
}

func (o Observer) readPVs(ctx context.Context, f *standing.Facts, id volumeid.ID, list bool) error {
	named := standing.PVName(f.Intent)
	var names []string
	if list {
		found, err := o.Cluster.Find(ctx, cluster.Question{
			Volume: id, Class: cluster.ClassName(&f.Intent.Spec), Claim: cluster.ClaimKey(&f.Intent.Spec), Words: standing.Words(f.Intent),
		})
		if err != nil {
			return err
		}
		f.Holders, f.MentionedBy, f.Class = found.Holders, found.MentionedBy, o.Cluster.ClassFacts(found.Class, nil)
		f.Seen.StaticPV = f.Seen.StaticPV || found.Rescued
	} else {
		for _, pv := range f.Holders {
			if pv.Name != named {
				names = append(names, pv.Name)
			}
		}
	}
	for _, name := range append(names, named) {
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
