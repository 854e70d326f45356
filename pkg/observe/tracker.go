package observe

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/clock"
	"github.com/volume-ledger/volume-ledger/pkg/cluster"
	"github.com/volume-ledger/volume-ledger/pkg/ledger"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

// remembered is ample for the intent loop to store what was noticed.
const remembered = time.Hour

// Tracker remembers static PVs and import annotations. Either is a reason to hold an orphan, and can be gone
// again by the time that a loop looks, after a long call. So the watches show it each version of an object.
type Tracker struct {
	ledger  atomic.Pointer[ledger.Ledger]
	started time.Time

	mu sync.Mutex
	// seen has a standing.Seen for the UID of an intent.
	seen *cache.Expiring
}

// NewTracker notices nothing until Start.
func NewTracker() *Tracker { return &Tracker{seen: cache.NewExpiring(), started: clock.Now()} }

// Start begins to notice, once the ledger's cache has synced.
func (t *Tracker) Start(l *ledger.Ledger) { t.ledger.Store(l) }

// PV returns the open intents to whose volume a PV, of any driver or none, may lead.
func (t *Tracker) PV(pv *corev1.PersistentVolume) []*standing.Intent {
	l := t.ledger.Load()
	if l == nil || cluster.CreatedByLedger(pv) {
		return nil
	}
	noticed := t.note(l.NamedBy(pv), standing.Seen{StaticPV: true})
	// A request with no handle yet is compared with the PV once a replay has told it, and
	// the PV may be gone by then. So its IDs are kept, and its own handle by adoption.
	if volumeid.Of(pv).Driver == l.Driver() && classpolicy.ReplayDestroys(l.Driver()) {
		return append(noticed, t.note(l.InDoubtBefore(pv, t.started), standing.Seen{StaticPV: true})...)
	}
	if !namedForItsClaim(pv) {
		if ids := volumeid.IDsInPaths(pv); len(ids) > 0 {
			return append(noticed, t.note(l.InDoubtBefore(pv, t.started), standing.Seen{StaticIDs: ids})...)
		}
	}
	return noticed
}

// namedForItsClaim tells a provisioned PV from a copy of one, which has its annotations.
func namedForItsClaim(pv *corev1.PersistentVolume) bool {
	return pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID != "" && strings.Contains(pv.Name, fmt.Sprintf("%.8s", pv.Spec.ClaimRef.UID))
}

// Claim is shown a claim with the intents of its name. A driver may read it in mid-call.
func (t *Tracker) Claim(claim *corev1.PersistentVolumeClaim, intents []*standing.Intent) {
	if len(intents) > 0 && classpolicy.Imports(intents[0].Spec.Driver, claim.Annotations) {
		t.note(intents, standing.Seen{Import: true})
	}
}

// note returns those of the intents that are open.
func (t *Tracker) note(intents []*standing.Intent, seen standing.Seen) []*standing.Intent {
	t.mu.Lock()
	defer t.mu.Unlock()
	intents = slices.DeleteFunc(slices.Clone(intents), func(intent *standing.Intent) bool { return !standing.StageOf(intent).Open() })
	for _, intent := range intents {
		t.seen.Set(intent.UID, t.add(seen, intent), remembered)
	}
	return intents
}

// add returns what a loop has seen of an intent, with what was noticed here.
func (t *Tracker) add(seen standing.Seen, intent *standing.Intent) standing.Seen {
	value, _ := t.seen.Get(intent.UID)
	if noticed, ok := value.(standing.Seen); ok {
		seen.StaticPV, seen.Import = seen.StaticPV || noticed.StaticPV, seen.Import || noticed.Import
		seen.StaticIDs = sets.New(seen.StaticIDs...).Insert(noticed.StaticIDs...).UnsortedList()
	}
	return seen
}
