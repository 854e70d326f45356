package oracle

import (
	"slices"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// leaks checks that each volume that a call made is gone, behind a PV, on an intent, or forgotten on purpose.
// Whether that intent has come to rest is another check.
func (c *checker) leaks() {
	for _, call := range c.Calls {
		for _, volume := range call.Created {
			if c.stored[volume.ID] && !c.accountedFor(volume) && !c.commandGiven("forget", volume.Name) {
				report(&c.Leaked, "volume %s, named %s", volume.ID, c.describe(volume.Name))
			}
		}
	}
}

func (c *checker) accountedFor(volume sampledriver.Volume) bool {
	pvs := c.pvsByHandle[volume.ID]
	if c.NoLedger {
		// With no ledger, nothing is meant to show a volume that was retained on purpose.
		return slices.ContainsFunc(pvs, func(history pvHistory) bool { return history.exists() || retains(history.last()) })
	}
	byName := slices.ContainsFunc(present(c.intentsByVolume[volume.Name]), func(i *harness.Intent) bool { return i.Spec.VolumeHandle == "" })
	return present(pvs) != nil || present(c.intentsByHandle[volume.ID]) != nil || byName
}
