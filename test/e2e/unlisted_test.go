package e2e_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestAuditDoesNotMissWhatTheDriverNeverLists(t *testing.T) {
	t.Parallel()
	const disks = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/disks/"
	for driver, c := range map[string]struct {
		inTree corev1.PersistentVolumeSource
		// missing is 1 if the driver would list the volume of a CSI PV that is not attached.
		missing int
	}{
		"csi.vsphere.vmware.com": {corev1.PersistentVolumeSource{VsphereVolume: &corev1.VsphereVirtualDiskVolumeSource{VolumePath: "[store] old.vmdk"}}, 0},
		"disk.csi.azure.com": {corev1.PersistentVolumeSource{AzureDisk: &corev1.AzureDiskVolumeSource{
			DiskName: "old", DataDiskURI: disks + "old", Kind: new(corev1.AzureManagedDisk),
		}}, 1},
	} {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{Name: driver, Capabilities: sampledriver.Capabilities{List: true}})
			inTree := w.CreateStaticPV("in-tree", "", func(pv *corev1.PersistentVolume) { pv.Spec.PersistentVolumeSource = c.inTree })
			detached := w.CreateStaticPV("detached", disks+"new")
			sidecar := startAudit(w)

			waitListings(w, 4)
			waitSeries(w, sidecar, auditSeries(w, "missing_volumes", c.missing))
			if c.missing > 0 {
				w.WaitEvent(detached, "VolumeMissing")
			}
			if events := append(w.Events(inTree), w.Events(detached)...); len(events) != c.missing {
				t.Errorf("got the events %v, want %d", events, c.missing)
			}
		})
	}
}
