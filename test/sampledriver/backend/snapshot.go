package backend

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// CreateSnapshot snapshots a volume, or finds the snapshot of that name.
func (b *Backend) CreateSnapshot(name, volumeID string, now time.Time) (Snapshot, []Change, error) {
	if s, ok := b.snapshots[b.snapshotNames[name]]; ok && s.VolumeID == volumeID {
		return s, nil, nil
	}
	return b.InsertSnapshot(Snapshot{Name: name, VolumeID: volumeID}, now)
}

// InsertSnapshot adds a snapshot: of the volume VolumeID, or else an empty one.
// An empty ID, Name or Size is filled in.
func (b *Backend) InsertSnapshot(s Snapshot, now time.Time) (Snapshot, []Change, error) {
	if _, taken := b.snapshots[s.ID]; taken || b.snapshotNames[s.Name] != "" {
		return Snapshot{}, nil, status.Errorf(codes.AlreadyExists, "another snapshot has the ID or the name of %q", s.Name)
	}
	size, err := b.sourceSize(Source{VolumeID: s.VolumeID})
	if err != nil {
		return Snapshot{}, nil, err
	}
	s.Folder, s.Serial = b.nextID("snap")
	s.ID = cmp.Or(s.ID, s.Folder)
	s.Name = cmp.Or(s.Name, "inserted-"+s.Folder)
	s.Size = cmp.Or(s.Size, size, DefaultSize)
	s.Created = now
	return s, b.commit(Change{Kind: SnapshotCreated, Snapshot: &s}), nil
}

// DeleteSnapshot destroys a snapshot. An unknown ID is a success.
func (b *Backend) DeleteSnapshot(id string) ([]Change, error) {
	s, ok := b.snapshots[id]
	if !ok {
		return nil, nil
	}
	if n := b.dependents[id]; n > 0 && b.Config.Modes.KeepSnapshotsInUse {
		return nil, status.Errorf(codes.FailedPrecondition, "%d volumes depend on snapshot %q", n, id)
	}
	return b.commit(Change{Kind: SnapshotDestroyed, Snapshot: &s}), nil
}

// Snapshot returns the snapshot with an ID.
func (b *Backend) Snapshot(id string) (Snapshot, bool) {
	s, ok := b.snapshots[id]
	return s, ok
}

// Snapshots returns all snapshots, oldest first.
func (b *Backend) Snapshots() []Snapshot {
	return slices.SortedFunc(maps.Values(b.snapshots), func(x, y Snapshot) int { return cmp.Compare(x.Serial, y.Serial) })
}
