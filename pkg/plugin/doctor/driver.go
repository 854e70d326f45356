package doctor

import (
	"cmp"
	"time"

	"github.com/volume-ledger/volume-ledger/pkg/plugin/output"
	"github.com/volume-ledger/volume-ledger/pkg/plugin/volumes"
)

func (f *findings) checkLease(d *volumes.Driver, now time.Time) {
	if len(d.Leases) == 0 {
		if d.Intents > 0 && !d.PerNode {
			f.add(topicLease, d.Name, severityWarning, "there is none, although every sidecar of this release takes one; look at the driver's controller pods, and at their image")
		}
		return
	}
	switch l := d.Leases[0]; {
	case d.HasTwoLeaders(now):
		f.add(topicLease, d.Name, severityFailed, "two provisioners lead at once, with the Leases %s and %s; stop one, or give both the same --leader-election-namespace", l, d.Leases[1])
	case l.Ours() && l.Live(now):
		f.add(topicLease, d.Name, severityOK, "our sidecar %s is the holder of %s", l.Holder(), l)
	case l.Ours():
		f.add(topicLease, d.Name, severityFailed, "no sidecar has renewed %s for %s, so nothing is provisioned or cleaned up; look at the driver's controller pods", l, output.Age(l.Renewed(), now))
	case d.Intents == 0:
		// The coverage check reports a driver that never had our sidecar.
	default:
		f.add(topicLease, d.Name, severityFailed, "another provisioner, %s, was the last to hold %s, so nothing acts on the driver's intents; put our image back, or run `eject`", cmp.Or(l.Holder(), "now stopped"), l)
	}
}

func (f *findings) checkCoverage(d *volumes.Driver, now time.Time) {
	ours := len(d.Leases) > 0 && d.Leases[0].Ours()
	const remedy = "replace its csi-provisioner image with ours"
	switch {
	case !ours && len(d.Leases) > 0 && d.Leases[0].Live(now):
		f.add(topicCoverage, d.Name, severityWarning, "not covered: another provisioner leads, and its leaks go unseen; %s", remedy)
	case !ours && d.Intents == 0 && d.PVsWithoutIntent > 0:
		f.add(topicCoverage, d.Name, severityWarning, "not covered: it has %s and no intent; %s", output.Count(d.PVsWithoutIntent, "PersistentVolume"), remedy)
	case !ours && d.Intents == 0:
		f.add(topicCoverage, d.Name, severityWarning, "cannot tell whether this driver uses Volume Ledger: it has no intents and no Lease of ours. If it does not, %s", remedy)
	case d.PVsWithoutIntent > 0:
		f.add(topicCoverage, d.Name, severityWarning, "there is no intent for %s; a running sidecar adopts them within moments, so check that the image is still ours", output.Count(d.PVsWithoutIntent, "PersistentVolume"))
	default:
		f.add(topicCoverage, d.Name, severityOK, "%s, and no provisioned PersistentVolume without one", output.Count(d.Intents, "intent"))
	}
}
