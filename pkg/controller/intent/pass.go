package intent

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/volume-ledger/volume-ledger/pkg/controller"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

// pass is one reconcile of one intent.
type pass struct {
	*reconciler
	controller.IntentNote
	// cached is the intent as the cache had it at the start.
	cached *standing.Intent
	view   lifecycle.View
	// livePV is the named PV as just created or read, which the cache may lack.
	livePV *corev1.PersistentVolume
	// liveClaim is the claim as just read, if the cache has none of its name.
	liveClaim *standing.Claim
	// gone means that the intent was deleted.
	gone bool
	// started is when the present try began.
	started time.Time
}

// begin starts a pass with what this process remembers of an intent. It returns nil if the intent is gone.
func (r *reconciler) begin(ctx context.Context, name string) (*pass, error) {
	note, _ := r.Notes.Intents.Get(name)
	cached := r.Ledger.Cached(name)
	if note.Latest != nil && (cached == nil || cached.UID != note.Latest.UID) {
		if err := r.recordCopyOf(ctx, note.UnrecordedVolume()); err != nil {
			return nil, err
		}
		r.Notes.Intents.Delete(name)
		note = controller.IntentNote{}
	}
	if cached == nil {
		return nil, nil
	}
	if secret, ours := r.Notes.TakeOver(cached); ours {
		_, cloning := ledger.SourceKey(cached)
		note.Secret = secret
		note.Memory = lifecycle.Memory{CreatedNothing: true, Prepared: !cloning}
		note.Seen.ClaimWaiting = true
	}
	p := &pass{reconciler: r, IntentNote: note, cached: cached, started: time.Now()}
	p.refresh(cached)
	return p, nil
}

// refresh takes a version of the intent unless the pass has a newer one.
func (p *pass) refresh(intent *standing.Intent) {
	if p.Latest == nil {
		p.Latest = intent
	} else if intent != nil && intent.UID == p.Latest.UID {
		if order, err := resourceversion.CompareResourceVersion(intent.ResourceVersion, p.Latest.ResourceVersion); err != nil || order >= 0 {
			p.Latest = intent
		}
	}
}

// save keeps the note, unless the intent is settled and the cache has caught up:
// there is a Bound intent for every volume, and those must cost nothing.
func (p *pass) save() {
	if standing.StageOf(p.Latest).HadPV() {
		// Should the intent ever be open again, etcd has been restored.
		p.Secret, p.Seen = nil, standing.Seen{OwnPV: true}
		if p.Latest == p.cached && p.Memory.UnstoredResult == nil {
			p.Notes.Intents.Delete(p.cached.Name)
			return
		}
	}
	// A secret read for a call that was then not made is read afresh for the next.
	p.Memory.Prepared, p.Memory.RequestOutdated = false, false
	p.Notes.Intents.Set(p.cached.Name, p.IntentNote)
}
