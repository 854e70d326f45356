// Package deleter is the gate: the only caller of DeleteVolume, for Released PVs,
// orphans and orders alike. Its steps are check, mark, call, record.
//
// Invariant: no call is sent unless package standing allows it, on facts that were
// read uncached, and the intent has just been marked discarded.
package deleter

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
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
	Observer *observe.Observer
	Cluster  *cluster.Reader
	Ledger   *ledger.Ledger
	// Client reads uncached.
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
	// Missing says what a call went without, if the driver's OK therefore proves nothing.
	Missing error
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
		if !f.Stage().Deleting() {
			result.Intent = g.unmark(ctx, marked)
		}
		return result, err
	}

	missing, id := cmp.Or(noSecret, noStandIn), pvspec.ID(&marked.Spec)
	if pv := f.PV(); pv != nil {
		id = volumeid.Of(pv.PersistentVolume) // The PV's own spelling is what csi-provisioner would send.
	}
	target := driver.Target{Name: cmp.Or(marked.Spec.VolumeName, marked.Name), Migrated: id.InTree}
	switch err := g.Driver.DeleteVolume(ctx, target, id.Handle, secret); {
	case err != nil && missing != nil:
		return result, fmt.Errorf("%s; the call went without it, and the driver said: %w", missing.Error(), err)
	case err != nil:
		return result, err
	case missing != nil:
		result.Missing = missing
		return result, g.holdUnconfirmed(ctx, result)
	}
	result.Record = newRecord(marked, reason)
	return result, g.finish(ctx, result.Facts, result.Record)
}
