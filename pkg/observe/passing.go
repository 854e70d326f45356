package observe

import (
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// remembered is ample for the intent loop to store what was noticed.
const remembered = time.Hour

// Passing notices what holds an orphan and can be gone again by the time a loop
// looks, which may be after a long call. It is shown each version of an object.
type Passing struct {
	ledger atomic.Pointer[ledger.Ledger]
	// staticPV and imports hold the UIDs of intents.
	staticPV, imports *cache.Expiring
	started           time.Time
}

// NewPassing notices nothing until Start.
func NewPassing() *Passing {
	return &Passing{staticPV: cache.NewExpiring(), imports: cache.NewExpiring(), started: time.Now()}
}

// Start begins to notice, once the ledger's cache has synced.
func (p *Passing) Start(l *ledger.Ledger) { p.ledger.Store(l) }

// PV returns the open intents to whose volume a PV, of any driver or none, may lead.
func (p *Passing) PV(pv *corev1.PersistentVolume) (open []*standing.Intent) {
	l := p.ledger.Load()
	if l == nil || cluster.CreatedByLedger(pv) {
		return nil
	}
	intents := l.NamedBy(pv)
	// Most PVs that have a handle which is yet to be learned can be told by it later: the
	// driver's own get an intent, and others are listed. That fails if there is no replay
	// to learn it from, or if the PV has gone by then.
	ownDriver := volumeid.Of(pv).Driver == l.Driver()
	if ownDriver && classpolicy.ReplayDestroys(l.Driver()) || !ownDriver && cluster.MadeByHand(pv) && pv.DeletionTimestamp != nil {
		intents = append(intents, l.Unanswered(pv, p.started)...)
	}
	for _, intent := range intents {
		if standing.Open(intent) {
			open = append(open, intent)
			p.staticPV.Set(intent.UID, true, remembered)
		}
	}
	return open
}

// Claim is shown a claim with the intents of its name. A driver may read it in mid-call.
func (p *Passing) Claim(claim *corev1.PersistentVolumeClaim, intents []*standing.Intent) {
	for _, intent := range intents {
		if classpolicy.Imports(intent.Spec.Driver, claim.Annotations) {
			p.imports.Set(intent.UID, true, remembered)
		}
	}
}

func (p *Passing) addTo(seen *standing.Seen, intent *standing.Intent) {
	_, staticPV := p.staticPV.Get(intent.UID)
	_, imports := p.imports.Get(intent.UID)
	seen.StaticPV, seen.Import = seen.StaticPV || staticPV, seen.Import || imports
}
