package harness

import (
	"cmp"
	"context"
	"fmt"

	"github.com/container-storage-interface/spec/lib/go/csi"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// Driver is a sample driver. The methods that tests use most fail the test instead of
// returning an error; the embedded driver has the rest, and the originals.
type Driver struct {
	*sampledriver.Driver
	world *World
}

// StartDriver runs a sample driver, whose name and topology key default to the world's.
// The first becomes w.Driver; further ones serve as other nodes' drivers.
func (w *World) StartDriver(config sampledriver.Config) *Driver {
	w.t.Helper()
	config.Name = cmp.Or(config.Name, w.DriverName)
	config.TopologyKey = cmp.Or(config.TopologyKey, w.ZoneKey())
	started, err := sampledriver.Start(w.t.Context(), sampledriver.Options{Binary: w.program("sample-driver"), Config: config})
	must(w.t, err)

	d := &Driver{Driver: started, world: w}
	if w.Driver == nil {
		w.Driver, w.DriverName = d, config.Name
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drivers = append(w.drivers, d)
	return d
}

// Restart kills the driver, if it runs, and starts it again with the same volumes.
func (d *Driver) Restart() {
	d.world.t.Helper()
	must(d.world.t, d.Driver.Restart(d.world.t.Context()))
}

// SetModes replaces the driver's habits.
func (d *Driver) SetModes(modes sampledriver.Modes) {
	d.world.t.Helper()
	must(d.world.t, d.Driver.SetModes(modes))
}

// Volumes are those that the backend holds, oldest first.
func (d *Driver) Volumes() []sampledriver.Volume {
	d.world.t.Helper()
	volumes, err := d.Driver.Volumes()
	must(d.world.t, err)
	return volumes
}

// WaitVolumes waits until the backend holds exactly that many volumes, and returns them.
func (d *Driver) WaitVolumes(count int) (volumes []sampledriver.Volume) {
	d.world.t.Helper()
	d.world.Eventually(fmt.Sprintf("the backend holds %d volumes", count), func() error {
		volumes = d.Volumes()
		return Expect(len(volumes) == count, "it holds %d", len(volumes))
	})
	return volumes
}

// Calls is the history of one method, and of one volume name unless that is empty.
func (d *Driver) Calls(method, name string) []sampledriver.Call {
	d.world.t.Helper()
	calls, err := d.Driver.Calls(method, name)
	must(d.world.t, err)
	return calls
}

// WaitCalls waits until Calls has at least that many entries, ended or not, and returns them.
func (d *Driver) WaitCalls(method, name string, count int) (calls []sampledriver.Call) {
	d.world.t.Helper()
	d.world.Eventually(fmt.Sprintf("the driver has had %d %s calls", count, method), func() error {
		calls = d.Calls(method, name)
		return Expect(len(calls) >= count, "it has had %d", len(calls))
	})
	return calls
}

// CreateRequests are the requests of all CreateVolume calls, of one volume name unless that is empty.
func (d *Driver) CreateRequests(name string) []*csi.CreateVolumeRequest {
	d.world.t.Helper()
	var requests []*csi.CreateVolumeRequest
	for _, call := range d.Calls(sampledriver.CreateVolume, name) {
		requests = append(requests, call.Request.(*csi.CreateVolumeRequest))
	}
	return requests
}

// WriteData replaces what a volume holds.
func (d *Driver) WriteData(volumeID, data string) {
	d.world.t.Helper()
	must(d.world.t, d.Driver.WriteData(volumeID, []byte(data)))
}

// WantData fails unless the volume exists and holds the data.
func (d *Driver) WantData(volumeID, want string) {
	d.world.t.Helper()
	got, err := d.ReadData(volumeID)
	must(d.world.t, err)
	must(d.world.t, Expect(string(got) == want, "volume %s holds %q, want %q", volumeID, got, want))
}

// Rule is a fault or a gate in force.
type Rule struct {
	rule  *sampledriver.Rule
	world *World
}

// Fail makes calls fail.
func (d *Driver) Fail(fault sampledriver.Fault) Rule {
	d.world.t.Helper()
	rule, err := d.Driver.Fail(fault)
	must(d.world.t, err)
	return Rule{rule, d.world}
}

// Hold stops calls at a stage, until the rule is released.
func (d *Driver) Hold(gate sampledriver.Gate) Rule {
	d.world.t.Helper()
	rule, err := d.Driver.Hold(gate)
	must(d.world.t, err)
	return Rule{rule, d.world}
}

// Wait returns once the rule has held or failed that many calls in all.
func (r Rule) Wait(calls int) {
	r.world.t.Helper()
	r.world.Eventually(fmt.Sprintf("the driver has held or failed %d calls", calls), func() error {
		// Short turns let the wait notice a sidecar that has crashed.
		ctx, cancel := context.WithTimeout(r.world.t.Context(), Timeout/30)
		defer cancel()
		return r.rule.Wait(ctx, calls)
	})
}

// Release ends the rule, and lets held calls go on.
func (r Rule) Release() {
	r.world.t.Helper()
	must(r.world.t, r.rule.Release())
}
