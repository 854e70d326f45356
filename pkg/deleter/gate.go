// Package deleter is the gate: the only caller of DeleteVolume, for Released PVs,
// orphans and orders alike. Its steps are check, mark, call, record.
//
// Invariant: no call is sent unless package standing allows it, on facts that were
// read past the caches, and the intent has just been marked discarded.
package deleter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/observe"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/request"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// ErrChanged means that the volume is no longer to be deleted, or that its facts must be read again.
var ErrChanged = errors.New("the volume has changed since it was checked")

// Gate deletes one driver's volumes.
type Gate struct {
	observe.Observer
	// Client reads past the cache.
	Client   client.Client
	Driver   *driver.Client
	Settings request.Settings
	// Identity is the provisioner identity that goes on a stand-in.
	Identity string
}

// Result is how far a deletion has come.
type Result struct {
	// Facts have the intent as last stored.
	standing.Facts
	// Record is set once the driver has confirmed the deletion.
	Record *v1alpha1.DeletionSpec
	// Lacked says what a call went without, if the driver's OK therefore proves nothing.
	Lacked error
}

// Delete takes a volume through the gate. An intent with no UID adopts a Released
// PV. lastSecret, which may be nil, serves if the secret has gone since it was read.
func (g *Gate) Delete(ctx context.Context, f standing.Facts, lastSecret map[string]string) (Result, error) {
	result := Result{Facts: f}
	reason, allowed := check(f)
	if !allowed || !f.Confirmed {
		return result, ErrChanged
	}
	secret, noSecret, err := g.secret(ctx, f, lastSecret)
	if err != nil {
		return result, err
	}
	marked, err := g.mark(ctx, f)
	if err != nil {
		return result, err
	}
	result.Intent = marked
	noStandIn, err := g.addStandIn(ctx, result.Facts)
	if err == nil {
		err = g.checkAgain(ctx, result.Facts, reason)
	}
	if err != nil {
		if !f.Intent.Spec.Discarded {
			result.Intent = g.unmark(ctx, marked)
		}
		return result, err
	}

	lacked, id := cmp.Or(noSecret, noStandIn), pvspec.ID(&marked.Spec)
	if pv := f.PV(); pv != nil {
		id = volumeid.Of(pv.PersistentVolume) // The PV's own spelling is what csi-provisioner would send.
	}
	target := driver.Target{Name: cmp.Or(marked.Spec.VolumeName, marked.Name), Migrated: id.InTree}
	switch err := g.Driver.DeleteVolume(ctx, target, id.Handle, secret); {
	case err != nil && lacked != nil:
		return result, fmt.Errorf("%s; the call went without it, and the driver said: %w", lacked.Error(), err)
	case err != nil:
		return result, err
	case lacked != nil:
		result.Lacked = lacked
		return result, g.holdUnconfirmed(ctx, result)
	}
	result.Record = newRecord(marked, reason)
	return result, g.finish(ctx, result.Facts, result.Record)
}

func check(f standing.Facts) (v1alpha1.DeletionReason, bool) {
	reason, at := f.Due()
	return reason, reason != "" && !f.Now.Before(at) && !f.Paused && f.Obstacle() == nil
}

// mark writes even if the mark is there, so that any change since the check fails it.
func (g *Gate) mark(ctx context.Context, f standing.Facts) (*standing.Intent, error) {
	spec := f.Intent.Spec
	if pv := f.PV(); pv != nil {
		spec = pvspec.Follow(spec, pv.PersistentVolume)
	}
	spec.Discarded = true
	if f.Intent.UID != "" {
		return g.Ledger.Rewrite(ctx, f.Intent, &spec)
	}
	adopted, err := g.Ledger.RecordAs(ctx, ledger.NewRecording(), f.Intent.Name, spec)
	if apierrors.IsAlreadyExists(err) {
		return nil, ErrChanged
	}
	return adopted, err
}

// unmark takes back a volume's first mark, after which no call was sent, so that a pause or a
// hold which came just in time leaves it restorable. Any other try has a mark of its own. It
// returns the intent as it is stored. Should this fail, the volume is still there.
func (g *Gate) unmark(ctx context.Context, marked *standing.Intent) *standing.Intent {
	stored := marked
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := g.Ledger.Live(ctx, marked.Name)
		if err != nil || live == nil || ledger.RecordingOf(live) != ledger.RecordingOf(marked) {
			return err
		}
		if err := g.RemoveStandIn(ctx, live); err != nil {
			return err
		}
		spec := live.Spec
		spec.Discarded, spec.CalledOff = false, spec.CalledOff+1
		if live, err = g.Ledger.Write(ctx, live, &spec); err == nil {
			stored = live
		}
		return err
	})
	if err != nil {
		klog.FromContext(ctx).Info("An intent stays marked, although no call was sent", "intent", marked.Name, "err", err)
	}
	return stored
}

// checkAgain takes a last look, since the steps after the check may have taken long
// under a rate limit. It reads the PV and the pauses, and asks the caches for the rest. Once the
// mark has reached the cache, that shows any other intent of the volume.
func (g *Gate) checkAgain(ctx context.Context, f standing.Facts, reason v1alpha1.DeletionReason) error {
	if err := g.Ledger.CatchUp(ctx, f.Intent); err != nil {
		return err
	}
	id, checked := pvspec.ID(&f.Intent.Spec), f.Holders
	if own := f.PV(); own != nil {
		live, err := g.Cluster.LiveVolume(ctx, own.Name)
		if err != nil {
			return err
		}
		g.Replace(&f, id, own.Name, live)
	}
	var err error
	if f.Paused, err = g.Ledger.LivePaused(ctx); err != nil {
		return err
	}
	if now := g.Ledger.Cached(f.Intent.Name); now == nil || now.UID != f.Intent.UID || now.Generation != f.Intent.Generation {
		return ErrChanged
	}
	cached := g.Cached(f.Intent, id.Handle, f.Seen)
	f.Now, f.Attached, f.Seen, f.Others = cached.Now, cached.Attached, cached.Seen, cached.Others
	for _, pv := range cached.Holders {
		// The reads have a newer word on those that they saw.
		if !slices.ContainsFunc(slices.Concat(checked, f.Holders), func(seen standing.PV) bool { return seen.UID == pv.UID }) {
			f.Holders = append(slices.Clip(f.Holders), pv)
		}
	}
	if still, allowed := check(f); !allowed || still != reason {
		return ErrChanged
	}
	return nil
}
