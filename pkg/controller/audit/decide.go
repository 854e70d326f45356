package audit

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/csi-translation-lib/plugins"
)

const (
	// listingsToReport is how many complete listings must agree before a volume is reported.
	listingsToReport = 2
	// listingsToForget is how many listings in a row must lack an unknown volume before it is
	// forgotten. Pages can skip entries, so one is not enough.
	listingsToForget = 3
)

// observation is one complete listing, with the cluster as it was before and after. A volume
// that is created or deleted during the listing then counts as neither untracked nor missing.
type observation struct {
	before, after *inventory
	listed        listing
	now           time.Time
}

// history is what the audit remembers from one listing to the next.
type history struct {
	// unknown has the listed volumes that no PV or intent names, by the key of their handle.
	unknown map[string]unknownVolume
	// absences counts, for each PV, the listings in a row that lacked its volume.
	absences map[types.UID]int
}

type unknownVolume struct {
	firstListed time.Time
	// listings counts all that had the volume, and absences the latest in a row that did not.
	listings, absences int
}

// findings is what the audit reports after a listing.
type findings struct {
	// untracked has the keys of the volumes that should get an intent, in order.
	untracked []string
	// missing counts the PVs whose volume is missing, and newlyMissing has those not yet reported.
	missing      int
	newlyMissing []expectedVolume
}

// decide adds an observation to the history, and says what to report. shouldList
// tells whether a PV's volume belongs in this sidecar's listing.
func decide(past history, seen observation, shouldList func(*corev1.PersistentVolume) bool) (history, findings) {
	next := history{unknown: unknownVolumes(past.unknown, seen), absences: map[types.UID]int{}}
	var found findings
	for key, volume := range next.unknown {
		if volume.absences == 0 && volume.listings >= listingsToReport {
			found.untracked = append(found.untracked, key)
		}
	}
	slices.Sort(found.untracked)
	found.untracked = next.stillUntracked(found.untracked, seen.after, seen.now)

	for uid, volume := range seen.after.expected {
		if _, existed := seen.before.expected[uid]; !existed || seen.listed[volume.key] != nil || !shouldList(volume.pv) {
			continue
		}
		next.absences[uid] = past.absences[uid] + 1
		if next.absences[uid] >= listingsToReport {
			found.missing++
		}
		if next.absences[uid] == listingsToReport {
			found.newlyMissing = append(found.newlyMissing, volume)
		}
	}
	return next, found
}

func unknownVolumes(past map[string]unknownVolume, seen observation) map[string]unknownVolume {
	next := map[string]unknownVolume{}
	for key, volume := range past {
		if volume.absences++; volume.absences < listingsToForget {
			next[key] = volume
		}
	}
	for key := range seen.listed {
		if seen.before.named.Has(key) || seen.after.named.Has(key) {
			continue
		}
		volume, remembered := past[key]
		if !remembered {
			volume.firstListed = seen.now
		}
		next[key] = unknownVolume{firstListed: volume.firstListed, listings: volume.listings + 1}
	}
	return next
}

// stillUntracked leaves out the volumes that the cluster names, or may be about to name.
func (h history) stillUntracked(keys []string, cluster *inventory, now time.Time) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return cluster.named.Has(key) || cluster.mayBeCreating(h.unknown[key].firstListed, now)
	})
}

// shouldList reports whether this sidecar's listing should have a PV's volume.
func (a *auditor) shouldList(pv *corev1.PersistentVolume) bool {
	switch {
	case a.driverName == plugins.VSphereDriverName:
		// It lists only attached volumes, so one that is gone looks like one that is idle.
		return false
	case a.driverName == plugins.AzureDiskDriverName && pv.Spec.CSI == nil:
		// It lists only the disks of PVs that have a CSI source.
		return false
	default:
		// In per-node mode, a PV with no node affinity could be any node's.
		return a.Node == "" || pv.Spec.NodeAffinity != nil && a.Reaches(pv)
	}
}
