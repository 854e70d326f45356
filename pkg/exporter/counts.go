package exporter

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/pvspec"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
	"github.com/volume-ledger/volume-ledger/pkg/volumeid"
)

const week = 7 * 24 * time.Hour

// view is everything that the counts are computed from.
type view struct {
	standing.Snapshot
	// drivers are those that the ledger should cover even if they have no intent.
	drivers   []string
	deletions []*deletion
	// noticed comes from the previous scrape. For a state whose start no object records, it says when the exporter
	// first saw the intent in it.
	noticed map[types.UID]time.Time
}

type counts struct {
	groups map[group]*tally
	// drivers has the drivers that the ledger covers.
	drivers map[string]*driverTally
	// provisioning has the covered drivers, and any other for which a claim waits.
	provisioning map[string]*claimTally
	// deleted has the covered drivers, and any other whose last volume was deleted recently.
	deleted map[string]*deletionTally
	noticed map[types.UID]time.Time
}

type group struct {
	driver, class string
	phase         ledgerv1.Phase
	reason        ledgerv1.Reason
	held          bool
}

type tally struct {
	count                         int
	confirmedBytes, possibleBytes float64
	oldest                        time.Duration
}

func (t *tally) add(v *standing.Volume, age time.Duration) {
	t.count++
	t.oldest = max(t.oldest, age)
	if bytes := v.Intent.Spec.Size.AsApproximateFloat64(); v.Exists {
		t.confirmedBytes += bytes
	} else {
		t.possibleBytes += bytes
	}
}

type driverTally struct {
	// coveredSince is when the oldest intent was created. It is zero if there is none.
	coveredSince time.Time
	overdue      map[ledgerv1.Reason]time.Duration
	unused       map[ledgerv1.Reason]*tally
	// released are the Released PVs that are due.
	released tally

	outside, unadopted, justReleased int
	// pausedFor is nil if there is no pause.
	pausedFor *time.Duration
}

type deletionTally struct{ inHour, inWeek int }

type claimTally struct {
	waiting         int
	oldest          time.Duration
	lastProvisioned time.Time
}

// entry returns the value of a key, and adds it if it is missing.
func entry[K comparable, V any](values map[K]*V, key K) *V {
	if values[key] == nil {
		values[key] = new(V)
	}
	return values[key]
}

// count is a pure function of the view.
func count(v view) counts {
	c := counts{
		groups: map[group]*tally{}, drivers: map[string]*driverTally{}, provisioning: map[string]*claimTally{},
		deleted: map[string]*deletionTally{}, noticed: map[types.UID]time.Time{},
	}
	for _, name := range v.drivers {
		c.cover(name, v)
	}
	for _, intent := range v.Intents {
		if d := c.cover(intent.Spec.Driver, v); d.coveredSince.IsZero() || intent.CreationTimestamp.Time.Before(d.coveredSince) {
			d.coveredSince = intent.CreationTimestamp.Time
		}
	}
	for _, claim := range v.WaitingClaims() {
		p := entry(c.provisioning, claim.Request.Driver)
		p.waiting, p.oldest = p.waiting+1, max(p.oldest, v.Now.Sub(claim.Request.Since))
	}
	// Other drivers' PVs can be most of the cluster. They affect only whether a volume holds data, which no gauge
	// shows.
	v.PVs = slices.DeleteFunc(slices.Clone(v.PVs), func(pv *corev1.PersistentVolume) bool { return c.provisioning[volumeid.Of(pv).Driver] == nil })
	for volume := range v.Volumes() {
		c.addVolume(volume, v)
	}
	for _, deleted := range v.deletions {
		if age := v.Now.Sub(deleted.at); age < week {
			d := entry(c.deleted, deleted.driver)
			d.inWeek++
			if age < time.Hour {
				d.inHour++
			}
		}
	}
	return c
}

func (c counts) cover(driver string, v view) *driverTally {
	if c.drivers[driver] == nil {
		c.drivers[driver] = &driverTally{overdue: map[ledgerv1.Reason]time.Duration{}, unused: map[ledgerv1.Reason]*tally{}}
		if pause := v.Pause(driver); pause != nil {
			c.drivers[driver].pausedFor = new(max(v.Now.Sub(pause.CreationTimestamp.Time), 0))
		}
		entry(c.provisioning, driver)
		entry(c.deleted, driver)
	}
	return c.drivers[driver]
}

func (c counts) addVolume(volume *standing.Volume, v view) {
	driver, pv := volume.Intent.Spec.Driver, volume.CurrentPV()
	if p := c.provisioning[driver]; p != nil && pv != nil && pv.Dynamic && pv.CreationTimestamp.After(p.lastProvisioned) {
		p.lastProvisioned = pv.CreationTimestamp.Time
	}
	d := c.drivers[driver]
	if d == nil {
		return
	}
	if volume.HasIntent() {
		c.addIntent(volume, v)
	}
	if volume.Unused() {
		entry(d.unused, volume.Reason).add(volume, 0)
	}
	waits := volume.Reason == ledgerv1.ReasonDeletionDelayed || volume.Reason == ledgerv1.ReasonDeletionPaused
	if waits && volume.Age(v.Now) < time.Hour {
		d.justReleased++
	}
	switch {
	case pv == nil:
	case volume.Reason == ledgerv1.ReasonDeleting || volume.Reason == ledgerv1.ReasonReleasedNotDeleted:
		d.released.add(volume, v.Now.Sub(volume.DueAt))
	case volume.HasIntent() || !pv.Dynamic:
	case pv.ManagedFields != nil || pv.CreationTimestamp.Time.Before(d.coveredSince):
		// Adopting a large cluster's volumes takes a while, and is no cause for alarm.
		d.unadopted++
	default:
		d.outside++
	}
}

func (c counts) addIntent(volume *standing.Volume, v view) {
	intent, since := volume.Intent, volume.Since
	if since.IsZero() {
		since = cmp.Or(v.noticed[intent.UID], v.Now)
		c.noticed[intent.UID] = since
	}
	g := group{intent.Spec.Driver, pvspec.Last(&intent.Spec).StorageClassName, volume.Phase, volume.Reason, volume.Held}
	if g.reason == ledgerv1.ReasonRetained {
		g.reason = "" // The phase Retained already says this.
	}
	entry(c.groups, g).add(volume, v.Now.Sub(since))
	if overdue := c.drivers[g.driver].overdue; g.phase == ledgerv1.PhaseOrphaned && !g.held && g.reason != ledgerv1.ReasonDeletionPaused {
		overdue[g.reason] = max(overdue[g.reason], v.Now.Sub(cmp.Or(volume.DueAt, since)))
	}
}
