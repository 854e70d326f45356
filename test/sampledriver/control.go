package sampledriver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"google.golang.org/grpc/codes"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/server"
)

// Stage is a point in a call; see server.Stage.
type Stage = server.Stage

// The stages, in the order in which a call passes them. The default is BeforeEffect.
const (
	OnArrival    = server.OnArrival
	BeforeEffect = server.BeforeEffect
	AfterEffect  = server.AfterEffect
)

// The methods that tests most often name.
const (
	CreateVolume = "CreateVolume"
	DeleteVolume = "DeleteVolume"
	ListVolumes  = "ListVolumes"
)

// ErrNotRunning is the result of controlling a driver that was killed.
var ErrNotRunning = errors.New("the sample driver is not running")

// Fault makes calls fail. It is a rule with a Code other than OK.
type Fault = server.Rule

// Gate holds calls until it is released. A held call then carries on and takes
// effect, even if its caller has died or timed out.
type Gate struct {
	Method string
	// Name, if set, is the name of the volume, also for calls that give its ID.
	Name  string
	Stage Stage
	// Count is how many calls are held, while later ones pass; 0 is all.
	Count int
}

// Rule is a Fault or a Gate in force. It ends with the driver's process.
type Rule struct {
	driver *Driver
	id     int
}

// Fail puts a fault in force. Of several that match a call, the oldest applies.
func (d *Driver) Fail(f Fault) (*Rule, error) {
	if f.Code == codes.OK {
		return nil, errors.New("a fault needs a Code other than OK")
	}
	return d.addRule(f)
}

// Hold puts a gate in force.
func (d *Driver) Hold(g Gate) (*Rule, error) {
	return d.addRule(server.Rule{Method: g.Method, Name: g.Name, Stage: g.Stage, Count: g.Count})
}

func (d *Driver) addRule(rule server.Rule) (*Rule, error) {
	id := int(d.ruleIDs.Add(1))
	if err := send(d, "AddRule", server.NewRule{ID: id, Rule: rule}); err != nil {
		return nil, err
	}
	return &Rule{driver: d, id: id}, nil
}

// Wait returns once the rule has held or failed that many calls in all.
func (r *Rule) Wait(ctx context.Context, calls int) error {
	_, err := ask[server.None](ctx, r.driver, "AwaitRule", server.Progress{ID: r.id, Calls: calls})
	return err
}

// Release ends the rule and lets held calls go on. It does not wait for them,
// and does nothing if the rule has ended.
func (r *Rule) Release() error {
	if err := send(r.driver, "LiftRule", r.id); !errors.Is(err, ErrNotRunning) {
		return err
	}
	return nil
}

// SetModes replaces the modes. It also works while the driver is killed.
func (d *Driver) SetModes(modes Modes) error {
	return d.Configure(func(b *Backend) { b.Modes = modes })
}

// Configure edits the backend's zones, capacity, secret or modes. It also works
// while the driver is killed.
func (d *Driver) Configure(edit func(*Backend)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	edit(&d.config.Backend)
	if err := send(d, "Configure", d.config.Backend); !errors.Is(err, ErrNotRunning) {
		return err
	}
	return nil
}

// ForgetNames keeps every volume, but no later CreateVolume finds one by its name.
func (d *Driver) ForgetNames() error { return send(d, "ForgetNames", server.None{}) }

// LoseClaim tells the driver, which cannot see the cluster, that the claim
// behind a volume name is gone; see Modes.NeedsClaim.
func (d *Driver) LoseClaim(volumeName string) error { return send(d, "LoseClaim", volumeName) }

// InsertVolume adds a volume with no CSI call. An empty ID, Name or Size is filled in.
func (d *Driver) InsertVolume(v Volume) (Volume, error) {
	v, err := ask[Volume](context.Background(), d, "InsertVolume", v)
	if err != nil {
		return Volume{}, err
	}
	return d.located(v), nil
}

// RemoveVolume destroys a volume with no CSI call.
func (d *Driver) RemoveVolume(id string) error { return send(d, "RemoveVolume", id) }

// InsertSnapshot adds a snapshot with no CSI call: of the volume VolumeID, or
// else an empty one. An empty ID, Name or Size is filled in.
func (d *Driver) InsertSnapshot(s Snapshot) (Snapshot, error) {
	return ask[Snapshot](context.Background(), d, "InsertSnapshot", s)
}

// RemoveSnapshot destroys a snapshot with no CSI call. It fails while
// Modes.KeepSnapshotsInUse keeps the snapshot.
func (d *Driver) RemoveSnapshot(id string) error { return send(d, "RemoveSnapshot", id) }

// WriteData replaces the data in a volume. Clones and snapshots copy it.
func (d *Driver) WriteData(volumeID string, data []byte) error {
	file, err := d.dataFile(volumeID)
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

// ReadData returns the data in a volume, which is nil if it is new or was wiped.
func (d *Driver) ReadData(volumeID string) ([]byte, error) {
	file, err := d.dataFile(volumeID)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

func (d *Driver) dataFile(volumeID string) (string, error) {
	v, err := d.Volume(volumeID)
	return filepath.Join(v.Folder, "data"), err
}

func send[Argument any](d *Driver, method string, argument Argument) error {
	_, err := ask[server.None](context.Background(), d, method, argument)
	return err
}

func ask[Result, Argument any](ctx context.Context, d *Driver, method string, argument Argument) (Result, error) {
	var result, none Result
	err := ErrNotRunning
	if p := d.running.Load(); p != nil {
		select {
		case call := <-p.control.Go("Control."+method, argument, &result, nil).Done:
			err = call.Error
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return none, fmt.Errorf("sample driver: %s: %w", method, err)
	}
	return result, nil
}
