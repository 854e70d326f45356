package oracle

import (
	"slices"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// leaks checks that each volume that a call made is gone, behind a PV, on an intent, or forgotten on purpose.
// Whether that intent has come to rest is another check.
func (j *judge) leaks() {
	for _, call := range j.Calls {
		for _, volume := range call.Created {
			if j.stored[volume.ID] && !j.shown(volume) && !j.typed("forget", volume.Name) {
				note(&j.Leaked, "volume %s, named %s", volume.ID, j.about(volume.Name))
			}
		}
	}
}

func (j *judge) shown(volume sampledriver.Volume) bool {
	pvs := j.pvsByHandle[volume.ID]
	if j.NoLedger {
		// With no ledger, nothing is meant to show a volume that was retained on purpose.
		return slices.ContainsFunc(pvs, func(life pvLife) bool { return life.exists() || retains(life.last()) })
	}
	byName := slices.ContainsFunc(present(j.intentsByVolume[volume.Name]), func(i *harness.Intent) bool { return i.Spec.VolumeHandle == "" })
	return present(pvs) != nil || present(j.intentsByHandle[volume.ID]) != nil || byName
}
