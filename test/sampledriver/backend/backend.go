// Package backend is the storage system behind the sample driver: names, zones
// and the behaviours of real drivers, in memory, with no I/O and no clock.
//
// Its invariant: every lasting change goes through Apply and is returned to the
// caller, so applying the same changes to a new Backend rebuilds this one.
// Errors are gRPC statuses. A Backend is not safe for concurrent use.
package backend

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Source names what a volume is filled from; at most one field is set.
type Source struct {
	VolumeID   string `json:",omitempty"`
	SnapshotID string `json:",omitempty"`
}

// Volume is a volume as the backend stores it. Its maps must not be changed.
type Volume struct {
	ID     string
	Name   string
	Zone   string `json:",omitempty"`
	Size   int64
	Source Source `json:",omitzero"`
	// Folder has the data. The backend only names it.
	Folder     string
	Parameters map[string]string `json:",omitempty"`
	Mutable    map[string]string `json:",omitempty"`
	AttachedTo string            `json:",omitempty"`
	Created    time.Time
	// Serial orders volumes and snapshots by creation.
	Serial uint64
	// AskedSize and AskedSource are what a replay is compared with. They differ
	// from Size and Source after a malformed reply.
	AskedSize   int64
	AskedSource Source `json:",omitzero"`
}

// Snapshot is a copy of a volume's data that outlives the volume.
type Snapshot struct {
	ID       string
	Name     string
	VolumeID string
	Size     int64
	Folder   string
	Created  time.Time
	Serial   uint64
}

// Kind says what a Change did.
type Kind string

// The kinds of change.
const (
	VolumeCreated     Kind = "VolumeCreated"
	VolumeUpdated     Kind = "VolumeUpdated"
	VolumeDestroyed   Kind = "VolumeDestroyed"
	SnapshotCreated   Kind = "SnapshotCreated"
	SnapshotDestroyed Kind = "SnapshotDestroyed"
	NameSpent         Kind = "NameSpent"
	NameForgotten     Kind = "NameForgotten"
	AllNamesForgotten Kind = "AllNamesForgotten"
	ClaimLost         Kind = "ClaimLost"
)

// Change is one lasting change. Its kind says whether Volume, Snapshot or Name is set.
type Change struct {
	Kind     Kind
	Volume   *Volume   `json:",omitempty"`
	Snapshot *Snapshot `json:",omitempty"`
	Name     string    `json:",omitempty"`
	// Wiped lists the other volumes that lost their data with a destroyed one.
	Wiped []string `json:",omitempty"`
}

// Backend stores volumes and snapshots.
type Backend struct {
	// Config may be changed between calls.
	Config Config

	serial     uint64
	volumes    map[string]Volume
	send       []listed
	names      index
	folders    index
	used       map[string]int64
	spent      map[string]bool
	lostClaims map[string]bool

	snapshots     map[string]Snapshot
	snapshotNames map[string]string
	dependents    map[string]int

	// These end with the process, as in a real driver.
	creating map[string]bool
	listings int
	random   *rand.Rand
}

// New returns an empty backend.
func New(config Config) *Backend {
	return &Backend{
		Config:        config,
		volumes:       map[string]Volume{},
		names:         index{},
		folders:       index{},
		used:          map[string]int64{},
		spent:         map[string]bool{},
		lostClaims:    map[string]bool{},
		snapshots:     map[string]Snapshot{},
		snapshotNames: map[string]string{},
		dependents:    map[string]int{},
		creating:      map[string]bool{},
		random:        rand.New(rand.NewPCG(config.Seed, 0)),
	}
}

// Apply makes a change that a Backend once returned.
func (b *Backend) Apply(c Change) {
	switch c.Kind {
	case VolumeCreated:
		v := *c.Volume
		b.serial = v.Serial
		b.volumes[v.ID] = v
		b.send = append(b.send, listed{v.Serial, v.ID})
		b.names.add(v.Name, v.ID)
		b.folders.add(v.Folder, v.ID)
		b.used[v.Zone] += v.Size
		b.dependents[v.Source.SnapshotID]++
	case VolumeUpdated:
		b.volumes[c.Volume.ID] = *c.Volume
	case VolumeDestroyed:
		v := c.Volume
		delete(b.volumes, v.ID)
		b.names.remove(v.Name, v.ID)
		b.folders.remove(v.Folder, v.ID)
		b.used[v.Zone] -= v.Size
		b.dependents[v.Source.SnapshotID]--
		b.compactOrder()
	case SnapshotCreated:
		b.serial = c.Snapshot.Serial
		b.snapshots[c.Snapshot.ID] = *c.Snapshot
		b.snapshotNames[c.Snapshot.Name] = c.Snapshot.ID
	case SnapshotDestroyed:
		delete(b.snapshots, c.Snapshot.ID)
		delete(b.snapshotNames, c.Snapshot.Name)
	case NameSpent:
		b.spent[c.Name] = true
	case NameForgotten:
		delete(b.names, c.Name)
		delete(b.spent, c.Name)
	case AllNamesForgotten:
		clear(b.names)
		clear(b.spent)
	case ClaimLost:
		b.lostClaims[c.Name] = true
	}
}

func (b *Backend) commit(changes ...Change) []Change {
	for _, c := range changes {
		b.Apply(c)
	}
	return changes
}

// ForgetNames keeps every volume, but no later create finds one by its name.
func (b *Backend) ForgetNames() []Change {
	return b.commit(Change{Kind: AllNamesForgotten})
}

// LoseClaim says that the claim behind a volume name is gone; see Modes.NeedsClaim.
func (b *Backend) LoseClaim(name string) []Change {
	return b.commit(Change{Kind: ClaimLost, Name: name})
}

// Volume returns the volume with an ID.
func (b *Backend) Volume(id string) (Volume, bool) {
	v, ok := b.volumes[id]
	return v, ok
}

// Volumes returns all volumes, oldest first.
func (b *Backend) Volumes() []Volume {
	volumes, _ := b.page(0, len(b.volumes))
	return volumes
}

// Available returns the free bytes of a zone.
func (b *Backend) Available(zone string) int64 {
	total, limited := b.Config.Capacity[zone]
	if !limited {
		if zone != "" && !b.hasZone(zone) {
			return 0
		}
		total = DefaultCapacity
	}
	return max(total-b.used[zone], 0)
}

func (b *Backend) hasZone(zone string) bool {
	return len(b.Config.Zones) == 0 || slices.Contains(b.Config.Zones, zone)
}

// nextID scrambles the next serial. Multiplying by an odd number is one-to-one,
// so no ID comes twice.
func (b *Backend) nextID(prefix string) (string, uint64) {
	serial := b.serial + 1
	return fmt.Sprintf("%s-%016x", prefix, (b.Config.Seed+serial)*0x9e3779b97f4a7c15), serial
}

// index maps a key to volume IDs, oldest first.
type index map[string][]string

func (x index) add(key, id string) { x[key] = append(x[key], id) }

func (x index) remove(key, id string) {
	x[key] = slices.DeleteFunc(x[key], func(other string) bool { return other == id })
	if len(x[key]) == 0 {
		delete(x, key)
	}
}

func merged(base, over map[string]string) map[string]string {
	all := make(map[string]string, len(base)+len(over))
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}
