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

// StaticPVs notices the PVs, of any driver or none, that may lead to the volume of
// an open intent. It is shown each version, since one can be gone again by the time
// a loop looks.
type StaticPVs struct {
	ledger  atomic.Pointer[ledger.Ledger]
	intents *cache.Expiring
	started time.Time
}

// NewStaticPVs notices nothing until Start.
func NewStaticPVs() *StaticPVs { return &StaticPVs{intents: cache.NewExpiring(), started: time.Now()} }

// Start begins to notice, once the ledger's cache has synced.
func (s *StaticPVs) Start(l *ledger.Ledger) { s.ledger.Store(l) }

// Notice reports whether a PV may lead to such a volume.
func (s *StaticPVs) Notice(pv *corev1.PersistentVolume) (leads bool) {
	l := s.ledger.Load()
	if l == nil || cluster.CreatedByLedger(pv) {
		return false
	}
	intents := l.NamedBy(pv)
	if driver := volumeid.Of(pv).Driver; classpolicy.ReplayDestroys(driver) && driver == l.Driver() {
		// With other drivers, a replay tells whether this is their volume.
		intents = append(intents, l.Unanswered(pv, s.started)...)
	}
	for _, intent := range intents {
		if standing.Open(intent) {
			leads = true
			s.intents.Set(intent.UID, true, remembered)
		}
	}
	return leads
}

func (s *StaticPVs) ledTo(intent *standing.Intent) bool {
	_, led := s.intents.Get(intent.UID)
	return led
}
