package harness

import (
	"slices"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// PastGrace outlasts the grace period and the longest backoff of a sidecar with the default options.
const PastGrace = 2500 * time.Millisecond

// Fill writes data that is the volume's own, for WantIntact to find.
func (d *Driver) Fill(volumeID string) {
	d.world.t.Helper()
	d.WriteData(volumeID, "data of "+volumeID)
}

// BindAndFill is Bind, then Fill.
func (b ClaimBuilder) BindAndFill() (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	b.world.t.Helper()
	claim, pv := b.Bind()
	b.world.Driver.Fill(pv.Spec.CSI.VolumeHandle)
	return claim, pv
}

// WantFilled fails unless the volumes have what Fill wrote.
func (d *Driver) WantFilled(volumeIDs ...string) {
	d.world.t.Helper()
	for _, id := range volumeIDs {
		d.WantData(id, "data of "+id)
	}
}

// WantIntact is WantFilled, and also fails if a DeleteVolume call ever named one of the volumes.
func (d *Driver) WantIntact(volumeIDs ...string) {
	d.world.t.Helper()
	d.WantFilled(volumeIDs...)
	for _, call := range d.Calls(sampledriver.DeleteVolume, "") {
		id := call.Request.(*csi.DeleteVolumeRequest).GetVolumeId()
		d.world.Want(!slices.Contains(volumeIDs, id), "DeleteVolume was called for %s", id)
	}
}

// WantKept is WantIntact for as long as it would take a sidecar to delete an orphan.
func (d *Driver) WantKept(volumeIDs ...string) {
	d.world.t.Helper()
	d.world.Consistently("the volumes are kept", PastGrace, func() error {
		d.WantIntact(volumeIDs...)
		return nil
	})
}

// WantNoMoreCalls fails if the method is called in the time that a retry would take.
func (d *Driver) WantNoMoreCalls(method string) {
	d.world.t.Helper()
	before := len(d.Calls(method, ""))
	d.world.Consistently(method+" is not called again", PastGrace, func() error {
		now := len(d.Calls(method, ""))
		return Expect(now == before, "there were %d calls, and are %d now", before, now)
	})
}
