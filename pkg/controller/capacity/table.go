package capacity

import (
	"sync"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

// table has an entry for each object that should exist. It is safe for concurrent use.
type table struct {
	mu sync.Mutex
	// entries is nil until the first plan.
	entries map[target]*entry
}

type entry struct {
	goal goal
	// expired means that the driver must be asked again.
	expired bool

	// The other fields need no lock, because the queue gives a target to one worker at a time.

	// capacity is what the driver last reported. It is kept so that the watch event for our own write causes no call.
	capacity *driver.Capacity
	// createdAt is set from creating the object until the cache shows it.
	createdAt time.Time
}

// setGoals returns the targets that were added or removed, or whose class was recreated.
func (tab *table) setGoals(goals map[target]goal) (changed []target, first bool) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	if first = tab.entries == nil; first {
		tab.entries = map[target]*entry{}
	}
	for t := range tab.entries {
		if _, wanted := goals[t]; !wanted {
			delete(tab.entries, t)
			changed = append(changed, t)
		}
	}
	for t, g := range goals {
		if old := tab.entries[t]; old == nil || old.goal.class.UID != g.class.UID {
			tab.entries[t] = &entry{goal: g, expired: true}
			changed = append(changed, t)
		}
	}
	return changed, first
}

// expire marks the entries of the matching goals as expired, and returns their targets.
func (tab *table) expire(matches func(goal) bool) []target {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	var targets []target
	for t, e := range tab.entries {
		if matches(e.goal) {
			e.expired = true
			targets = append(targets, t)
		}
	}
	return targets
}

// find returns a nil entry for a target that should have no object. Before the
// first plan that is not known.
func (tab *table) find(t target) (e *entry, planned bool) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return tab.entries[t], tab.entries != nil
}

// swapExpired sets the entry's expired flag and returns its old value.
func (tab *table) swapExpired(e *entry, expired bool) bool {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	e.expired, expired = expired, e.expired
	return expired
}

// count counts the goals, and how many of them are among the given targets.
func (tab *table) count(present []string) (goals, existing int) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	for _, t := range present {
		if tab.entries[target(t)] != nil {
			existing++
		}
	}
	return len(tab.entries), existing
}
