package capacity

import (
	"sync"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/driver"
)

// board holds the goals, and what is known of each. It is safe for concurrent use.
type board struct {
	mu sync.Mutex
	// entries is nil until the first plan.
	entries map[target]*entry
}

type entry struct {
	goal goal
	// expired means that the driver must be asked again.
	expired bool

	// The rest belongs to the one worker that the queue has given the target.

	// answer is the driver's last, so that the echo of our own write costs no call.
	answer *driver.Capacity
	// createdAt is set from creating the object until the cache shows it.
	createdAt time.Time
}

// setGoals returns the targets that came, went, or have a new class of the old name.
func (b *board) setGoals(goals map[target]goal) (changed []target, first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if first = b.entries == nil; first {
		b.entries = map[target]*entry{}
	}
	for t := range b.entries {
		if _, wanted := goals[t]; !wanted {
			delete(b.entries, t)
			changed = append(changed, t)
		}
	}
	for t, g := range goals {
		if old := b.entries[t]; old == nil || old.goal.class.UID != g.class.UID {
			b.entries[t] = &entry{goal: g, expired: true}
			changed = append(changed, t)
		}
	}
	return changed, first
}

// expire marks the answers of the matching goals as old, and returns their targets.
func (b *board) expire(matches func(goal) bool) []target {
	b.mu.Lock()
	defer b.mu.Unlock()
	var targets []target
	for t, e := range b.entries {
		if matches(e.goal) {
			e.expired = true
			targets = append(targets, t)
		}
	}
	return targets
}

// find returns a nil entry for a target that should have no object. Before the
// first plan that is not known.
func (b *board) find(t target) (e *entry, planned bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.entries[t], b.entries != nil
}

// swapExpired sets the entry's mark and returns the old one.
func (b *board) swapExpired(e *entry, expired bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	e.expired, expired = expired, e.expired
	return expired
}

// tally counts the goals, and how many of them are among the given targets.
func (b *board) tally(present []string) (goals, met int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range present {
		if b.entries[target(t)] != nil {
			met++
		}
	}
	return len(b.entries), met
}
