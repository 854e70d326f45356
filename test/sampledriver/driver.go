// Package sampledriver starts and controls the sample CSI driver, a process whose
// volumes are folders and which can misbehave as real drivers do.
//
// Its invariant: what it reports comes from the driver's journal and folders,
// so it is true of the backend whatever callers were told, and can be read
// while the driver is dead. A Driver is safe for concurrent use.
package sampledriver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
	"github.com/volume-ledger/volume-ledger/test/sampledriver/server"
)

// The types that most tests need, so that one import does.
type (
	Config       = server.Config
	Capabilities = server.Capabilities
	Backend      = backend.Config
	Modes        = backend.Modes
	Volume       = backend.Volume
	Snapshot     = backend.Snapshot
	Source       = backend.Source
)

// The values of Modes.DeleteReadsPV.
const (
	FailsWithoutPV = backend.FailsWithoutPV
	SkipsWithoutPV = backend.SkipsWithoutPV
)

// Build compiles the driver into dir and returns the program's path. The
// working directory must be inside this module.
func Build(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, "sample-driver")
	build := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/volume-ledger/volume-ledger/test/cmd/sample-driver")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the sample driver: %w\n%s", err, out)
	}
	return binary, nil
}

// Options say how to run a driver.
type Options struct {
	// Binary is the program test/cmd/sample-driver; see Build.
	Binary string
	// Dir has the driver's state. If empty, it is a folder that Close removes.
	Dir string
	// Socket is where CSI is served. If empty, a short enough path is chosen.
	Socket string
	// Config gets a random Backend.Seed if it has none, so that two drivers
	// do not hand out the same IDs.
	Config Config
}

// Driver is a sample driver, running or killed.
type Driver struct {
	binary, dir, socket, name string
	// scratch is short, since the path of a Unix socket is limited to about 100 bytes.
	scratch string
	ruleIDs atomic.Int64

	mu      sync.Mutex
	config  Config
	running atomic.Pointer[instance]

	replica *replica
}

// instance is one run of the driver's program.
type instance struct {
	*process.Process
	control *rpc.Client
}

// Start runs a driver and returns once it serves. The process ends with Close
// or with this one, not with ctx.
func Start(ctx context.Context, o Options) (*Driver, error) {
	scratch, err := os.MkdirTemp("", "csi")
	if err != nil {
		return nil, err
	}
	d := &Driver{
		binary:  o.Binary,
		dir:     cmp.Or(o.Dir, filepath.Join(scratch, "state")),
		socket:  cmp.Or(o.Socket, filepath.Join(scratch, "csi.sock")),
		scratch: scratch,
		replica: newReplica(),
		config:  o.Config.WithDefaults(),
	}
	d.name = d.config.Name
	d.config.Backend.Seed = cmp.Or(d.config.Backend.Seed, rand.Uint64())
	if err := d.Restart(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Name is the driver's CSI name.
func (d *Driver) Name() string { return d.name }

// Socket is the path of the CSI socket. It stays the same across restarts.
func (d *Driver) Socket() string { return d.socket }

// LogFile has the output of every run, which is empty unless one has failed.
func (d *Driver) LogFile() string { return filepath.Join(d.scratch, "driver.log") }

// VolumesDir is the folder that has the folders of the volumes.
func (d *Driver) VolumesDir() string { return server.VolumesDir(d.dir) }

// Kill ends the process with SIGKILL, if it runs, and waits until it is gone.
func (d *Driver) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running.Swap(nil).kill()
}

// Restart kills the process, if it runs, and starts another. Volumes, history
// and modes carry over; faults, gates and calls in progress do not.
func (d *Driver) Restart(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running.Swap(nil).kill()

	configFile, controlSocket := filepath.Join(d.scratch, "config.json"), filepath.Join(d.scratch, "control.sock")
	config, err := json.Marshal(d.config)
	if err != nil {
		return err
	}
	if err := os.WriteFile(configFile, config, 0o600); err != nil {
		return err
	}
	p, err := process.Start(process.Spec{
		Path: d.binary, Log: d.LogFile(),
		Args: []string{"--dir", d.dir, "--socket", d.socket, "--control-socket", controlSocket, "--config", configFile},
	})
	if err != nil {
		return err
	}
	started := &instance{Process: p}
	err = p.WaitReady(ctx, func(context.Context) (err error) {
		started.control, err = rpc.Dial("unix", controlSocket)
		return err
	})
	if err != nil {
		p.Kill()
		return err
	}
	d.running.Store(started)
	return nil
}

// Close kills the process and removes its sockets, and its state unless Options.Dir was given.
func (d *Driver) Close() error {
	d.Kill()
	return os.RemoveAll(d.scratch)
}

func (i *instance) kill() {
	if i != nil {
		i.Kill()
		_ = i.control.Close()
	}
}
