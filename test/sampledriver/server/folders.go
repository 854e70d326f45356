package server

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// VolumesDir has one folder for each volume of the driver in dir.
func VolumesDir(dir string) string { return filepath.Join(dir, "volumes") }

// SnapshotsDir has one folder for each snapshot of the driver in dir.
func SnapshotsDir(dir string) string { return filepath.Join(dir, "snapshots") }

// applyToFolders makes the folders follow a change that the backend has just made.
func (s *server) applyToFolders(c backend.Change) error {
	switch c.Kind {
	case backend.VolumeCreated:
		return s.fill(filepath.Join(VolumesDir(s.dir), c.Volume.Folder), c.Volume.Source)
	case backend.SnapshotCreated:
		return s.fill(filepath.Join(SnapshotsDir(s.dir), c.Snapshot.Folder), backend.Source{VolumeID: c.Snapshot.VolumeID})
	case backend.VolumeDestroyed:
		folder := filepath.Join(VolumesDir(s.dir), c.Volume.Folder)
		if err := os.RemoveAll(folder); err != nil || len(c.Wiped) == 0 {
			return err
		}
		return os.Mkdir(folder, 0o750)
	case backend.SnapshotDestroyed:
		return os.RemoveAll(filepath.Join(SnapshotsDir(s.dir), c.Snapshot.Folder))
	default:
		return nil
	}
}

func (s *server) fill(folder string, source backend.Source) error {
	err := os.Mkdir(folder, 0o750)
	if errors.Is(err, os.ErrExist) {
		return nil // A shared folder keeps the data that it has.
	}
	if err != nil {
		return err
	}
	if v, ok := s.backend.Volume(source.VolumeID); ok {
		return os.CopyFS(folder, os.DirFS(filepath.Join(VolumesDir(s.dir), v.Folder)))
	}
	if snapshot, ok := s.backend.Snapshot(source.SnapshotID); ok {
		return os.CopyFS(folder, os.DirFS(filepath.Join(SnapshotsDir(s.dir), snapshot.Folder)))
	}
	return nil
}

// restoreFolders settles a change that a kill cut off between disk and journal,
// in the journal's favour.
func (s *server) restoreFolders() error {
	volumes, snapshots := map[string]bool{}, map[string]bool{}
	for _, v := range s.backend.Volumes() {
		volumes[v.Folder] = true
	}
	for _, snapshot := range s.backend.Snapshots() {
		snapshots[snapshot.Folder] = true
	}
	return errors.Join(keepOnly(VolumesDir(s.dir), volumes), keepOnly(SnapshotsDir(s.dir), snapshots))
}

func keepOnly(parent string, folders map[string]bool) error {
	if err := os.MkdirAll(parent, 0o750); err != nil {
		return err
	}
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if !folders[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(parent, entry.Name())))
		}
		delete(folders, entry.Name())
	}
	for missing := range folders {
		err = errors.Join(err, os.Mkdir(filepath.Join(parent, missing), 0o750))
	}
	return err
}
