package harness

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"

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
// Tests that give the same name take turns, since intents and the Lease go by that name.
func (w *World) StartDriver(config sampledriver.Config) *Driver {
	w.t.Helper()
	if config.Name != "" && w.Driver == nil {
		w.reserveDriverName(config.Name)
	}
	config.Name = cmp.Or(config.Name, w.DriverName)
	config.TopologyKey = cmp.Or(config.TopologyKey, w.ZoneKey())
	started, err := sampledriver.Start(w.t.Context(), sampledriver.Options{Binary: Program(w.t, "sample-driver"), Config: config})
	w.Must(err)

	d := &Driver{Driver: started, world: w}
	if w.Driver == nil {
		w.Driver = d
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drivers = append(w.drivers, d)
	return d
}

// reserveDriverName waits until no other world has the name, and deletes the Lease that the last one left.
func (w *World) reserveDriverName(name string) {
	w.t.Helper()
	lock, _ := w.Cluster.driverNames.LoadOrStore(name, &sync.Mutex{})
	w.DriverName, w.nameLock = name, lock.(*sync.Mutex)
	w.nameLock.Lock()
	w.DeleteLease()
}

// Restart kills the driver, if it runs, and starts it again with the same volumes.
func (d *Driver) Restart() {
	d.world.t.Helper()
	d.world.Must(d.Driver.Restart(d.world.t.Context()))
}

// SetModes replaces the driver's behaviours.
func (d *Driver) SetModes(modes sampledriver.Modes) {
	d.world.t.Helper()
	d.world.Must(d.Driver.SetModes(modes))
}

// Volumes are those that the backend has, oldest first.
func (d *Driver) Volumes() []sampledriver.Volume {
	d.world.t.Helper()
	volumes, err := d.Driver.Volumes()
	d.world.Must(err)
	return volumes
}

// WaitVolumes waits until the backend has exactly that many volumes, and returns them.
func (d *Driver) WaitVolumes(count int) (volumes []sampledriver.Volume) {
	d.world.t.Helper()
	d.world.Eventually(fmt.Sprintf("the backend has %d volumes", count), func() error {
		volumes = d.Volumes()
		return Expect(len(volumes) == count, "it has %d", len(volumes))
	})
	return volumes
}

// VolumeNamed returns the oldest volume that was made under a name.
func (d *Driver) VolumeNamed(name string) (volume sampledriver.Volume, found bool) {
	d.world.t.Helper()
	for _, volume := range d.Volumes() {
		if volume.Name == name {
			return volume, true
		}
	}
	return volume, false
}

// WaitVolumeOf waits until the backend has a volume with the claim's VolumeName, and returns its ID.
func (d *Driver) WaitVolumeOf(claim *corev1.PersistentVolumeClaim) (id string) {
	d.world.t.Helper()
	d.world.Eventually("the backend has a volume for claim "+claim.Name, func() error {
		volume, found := d.VolumeNamed(VolumeName(claim))
		id = volume.ID
		return Expect(found, "it has none")
	})
	return id
}

// AddVolume puts a volume on the backend with no CSI call. An empty ID, Name or Size is filled in.
func (d *Driver) AddVolume(volume sampledriver.Volume) sampledriver.Volume {
	d.world.t.Helper()
	volume, err := d.InsertVolume(volume)
	d.world.Must(err)
	return volume
}

// Calls is the history of one method, and of one volume name unless that is empty.
func (d *Driver) Calls(method, name string) []sampledriver.Call {
	d.world.t.Helper()
	calls, err := d.Driver.Calls(method, name)
	d.world.Must(err)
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

// WriteData replaces what a volume has.
func (d *Driver) WriteData(volumeID, data string) {
	d.world.t.Helper()
	d.world.Must(d.Driver.WriteData(volumeID, []byte(data)))
}

// WantData fails unless the volume exists and has the data.
func (d *Driver) WantData(volumeID, want string) {
	d.world.t.Helper()
	got, err := d.ReadData(volumeID)
	d.world.Must(err)
	d.world.Want(string(got) == want, "volume %s holds %q, want %q", volumeID, got, want)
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
	d.world.Must(err)
	return Rule{rule, d.world}
}

// Hold stops calls at a stage, until the rule is released.
func (d *Driver) Hold(gate sampledriver.Gate) Rule {
	d.world.t.Helper()
	rule, err := d.Driver.Hold(gate)
	d.world.Must(err)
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
	r.world.Must(r.rule.Release())
}
