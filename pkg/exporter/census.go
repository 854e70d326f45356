package exporter

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// These reasons mark orphans that no sidecar has looked at since their loss.
// No status carries them; the kubectl plugin uses the same words.
const (
	reasonClaimGone  ledgerv1.Reason = "ClaimGone"
	reasonVolumeGone ledgerv1.Reason = "PersistentVolumeGone"
)

// view is all that a census depends on.
type view struct {
	now time.Time
	// drivers are covered even if they have no intent.
	drivers []string
	intents map[types.UID]*intent
	volumes map[types.UID]*volume
	claims  map[types.UID]*claim
	// noticed comes from the last census. It says when each intent's status was
	// first found out of date, since no object records when a claim went.
	noticed map[types.UID]time.Time
}

type census struct {
	groups map[group]*tally
	// drivers are the covered ones.
	drivers map[string]*driverTally
	noticed map[types.UID]time.Time
}

type group struct {
	driver, class string
	phase         ledgerv1.Phase
	reason        ledgerv1.Reason
}

// held reports whether the group's intents wait for an operator.
func (g group) held() bool {
	return g.phase == ledgerv1.PhaseOrphaned && g.reason.Held() || g.reason == ledgerv1.ReasonUnreadable
}

type tally struct {
	count                         int
	confirmedBytes, possibleBytes float64
	oldest                        time.Duration
}

type driverTally struct {
	// coveredSince is when the oldest intent was created. It is zero if there is none.
	coveredSince time.Time
	overdue      map[ledgerv1.Reason]time.Duration

	released, outside, unadopted int
	oldestReleased               time.Duration
}

// takeCensus is a pure function of the view.
func takeCensus(v view) census {
	c := census{groups: map[group]*tally{}, drivers: map[string]*driverTally{}, noticed: map[types.UID]time.Time{}}
	for _, name := range v.drivers {
		c.cover(name)
	}

	// An intent finds its PersistentVolumes under its ID's key or, with no handle, under its name.
	candidates := map[string][]*volume{}
	for _, pv := range v.volumes {
		for _, key := range []string{pv.id.Key(), pv.name} {
			candidates[key] = append(candidates[key], pv)
		}
	}
	recorded, held := sets.New[*volume](), sets.New[*volume]()
	for uid, stored := range v.intents {
		in, served := *stored, false
		for _, pv := range candidates[cmp.Or(in.id.Key(), in.name)] {
			if in.ties(pv.link) {
				served = true
				recorded.Insert(pv)
				if in.hold {
					held.Insert(pv)
				}
			}
		}
		in.phase, in.reason = in.standing(served, v.claims[in.claim])
		if in.phase != stored.phase {
			in.since = cmp.Or(v.noticed[uid], v.now)
			c.noticed[uid] = in.since
		}
		c.countIntent(in, v.now)
	}
	for _, pv := range v.volumes {
		if d, covered := c.drivers[pv.id.Driver]; covered && !held.Has(pv) {
			d.countVolume(pv, recorded.Has(pv), v.now)
		}
	}
	return c
}

// standing is the intent's phase and reason, corrected by what the cluster holds:
// the status may lag, or have no sidecar to write it. The claim is nil if it is gone.
func (in *intent) standing(hasVolume bool, c *claim) (ledgerv1.Phase, ledgerv1.Reason) {
	switch {
	case in.phase == ledgerv1.PhaseOrphaned || in.phase == ledgerv1.PhaseRetained || in.reason == ledgerv1.ReasonUnreadable:
		return in.phase, in.reason
	case hasVolume:
		return ledgerv1.PhaseBound, ""
	case in.published && in.retains:
		return ledgerv1.PhaseRetained, ""
	case in.published:
		return ledgerv1.PhaseOrphaned, reasonVolumeGone
	case in.origin == ledgerv1.OriginAudit:
		return ledgerv1.PhaseOrphaned, ledgerv1.ReasonUntracked
	case in.origin == ledgerv1.OriginSuperseded:
		return ledgerv1.PhaseOrphaned, ledgerv1.ReasonPossibleDuplicate
	case c == nil || c.volumeName != "" && c.volumeName != in.name:
		return ledgerv1.PhaseOrphaned, reasonClaimGone
	default:
		return in.phase, in.reason
	}
}

func (c census) cover(driver string) *driverTally {
	if c.drivers[driver] == nil {
		c.drivers[driver] = &driverTally{overdue: map[ledgerv1.Reason]time.Duration{}}
	}
	return c.drivers[driver]
}

func (c census) countIntent(in intent, now time.Time) {
	if c.groups[in.group] == nil {
		c.groups[in.group] = &tally{}
	}
	t := c.groups[in.group]
	t.count++
	t.oldest = max(t.oldest, now.Sub(in.since))
	// A PersistentVolume that went unseen may have gone with its volume, by another provisioner's hand.
	if in.exists && in.reason != reasonVolumeGone {
		t.confirmedBytes += in.bytes
	} else {
		t.possibleBytes += in.bytes
	}

	d := c.cover(in.driver)
	if d.coveredSince.IsZero() || in.created.Before(d.coveredSince) {
		d.coveredSince = in.created
	}
	if in.phase == ledgerv1.PhaseOrphaned && !in.held() {
		due := cmp.Or(in.deleteAfter, in.since)
		d.overdue[in.reason] = max(d.overdue[in.reason], now.Sub(due))
	}
}

func (d *driverTally) countVolume(pv *volume, recorded bool, now time.Time) {
	switch {
	case !pv.doomedSince.IsZero():
		d.released++
		d.oldestReleased = max(d.oldestReleased, now.Sub(pv.doomedSince))
	case recorded || !pv.provisioned:
	case pv.touchedByLedger || pv.created.Before(d.coveredSince):
		// Adopting a large cluster's volumes takes a while, and is no cause for alarm.
		d.unadopted++
	default:
		d.outside++
	}
}
