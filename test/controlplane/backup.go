package controlplane

import (
	"context"
	"fmt"
	"os"
)

// Backup is a copy of etcd's data.
type Backup struct{ dir string }

// BackUp copies etcd's data. The control plane is down meanwhile, and returns on the same port.
func (cp *ControlPlane) BackUp(ctx context.Context) (Backup, error) {
	dir, err := os.MkdirTemp(cp.dir, "backup-")
	if err != nil {
		return Backup{}, fmt.Errorf("back up etcd: %w", err)
	}
	return Backup{dir: dir}, cp.copyWhileDown(ctx, dir, cp.etcdData())
}

// Restore takes the cluster back to a backup, resource versions included. The components
// restart and so lose their caches. Any other client keeps its cache, as after a real restore.
func (cp *ControlPlane) Restore(ctx context.Context, backup Backup) error {
	if _, err := os.Stat(backup.dir); err != nil {
		return fmt.Errorf("restore etcd: %w", err)
	}
	return cp.copyWhileDown(ctx, cp.etcdData(), backup.dir)
}

func (cp *ControlPlane) copyWhileDown(ctx context.Context, to, from string) error {
	cp.halt(cp.components()...)
	err := os.RemoveAll(to)
	if err == nil {
		err = os.CopyFS(to, os.DirFS(from))
	}
	if err != nil {
		return fmt.Errorf("copy etcd's data: %w", err)
	}
	return cp.start(ctx, cp.components()...)
}
