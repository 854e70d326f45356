package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// readToCall is how long a call may take to reach the driver after the read that allowed it.
// No sidecar can heed a change within that time.
const readToCall = 2 * time.Second

// losses checks the first rule: data that anyone wrote is gone only if its PV was Released under Delete and
// its delay was over, or on an order that named it. A volume that had a PV counts as having data.
func (j *judge) losses() {
	explained := map[string]bool{}
	lose := func(id, format string, args ...any) {
		if !explained[id] && (j.dataByVolume[id] != nil || j.pvsByHandle[id] != nil) {
			note(&j.Lost, format, args...)
			explained[id] = true
		}
	}
	for _, call := range j.Calls {
		for _, volume := range call.Destroyed {
			released := j.released(volume.ID, call)
			switch {
			case j.ordered(volume, call):
			case !released:
				lose(volume.ID, "%s destroyed %s, with no order and no PV that was Released under Delete", call.Method, j.about(volume.Name))
			case j.early(volume.ID, call):
				lose(volume.ID, "%s destroyed %s during its delay, with no order, at %s", call.Method, j.about(volume.Name), clock(call.Start.Time))
			}
			for _, id := range call.Wiped {
				// A Released PV takes its whole folder with it under any provisioner, but only ours makes it wait.
				if !released || j.waited(volume.ID, call) {
					lose(id, "%s of %s wiped volume %s", call.Method, j.about(volume.Name), id)
				}
				explained[id] = explained[id] || released
			}
		}
	}

	// What went with no call may be another provisioner's doing, and needs a Released PV all the same.
	excused := func(id string) bool {
		return j.destroyed[id] || slices.ContainsFunc(j.pvsByHandle[id], func(life pvLife) bool { return life.ever(deletable) })
	}
	for _, pv := range present(j.PVs) {
		if id := handleOf(pv); !j.stored[id] && !excused(id) {
			lose(id, "PV %s names a volume that the backend lacks", j.about(pv.Name))
		}
	}
	for _, data := range j.Data {
		if !data.Intact && !excused(data.VolumeID) {
			lose(data.VolumeID, "the data of %s is gone from volume %s", data.Owner, data.VolumeID)
		}
	}
}

func (j *judge) ordered(volume sampledriver.Volume, call sampledriver.Call) bool {
	return call.Method == sampledriver.DeleteVolume && j.typed("delete", volume.Name)
}

// released reports whether some PV of a volume asked for its deletion, and no other stood against it.
func (j *judge) released(id string, call sampledriver.Call) bool {
	read, asked := j.earliestRead(call), false
	for _, life := range j.pvsByHandle[id] {
		switch {
		case deletableBetween(life, read, call.Start.Time):
			asked = true
		case !life.goneBy(call.Start.Time.Add(readToCall)):
			return false
		}
	}
	return asked && call.Method == sampledriver.DeleteVolume
}

// earliestRead is the moment before which no change can have escaped the read that allowed a call.
func (j *judge) earliestRead(call sampledriver.Call) time.Time {
	// A process has read nothing before its first call.
	read := call.Start.Time.Add(-readToCall)
	if connected := j.callsByProcess[call.Connection][0].Start.Time; connected.After(read) {
		return connected
	}
	return read
}

// deletableBetween reports whether a PV can have been Released with policy Delete at some moment of a period.
func deletableBetween(life pvLife, from, to time.Time) bool {
	over := life.goneBy(from)
	for _, version := range slices.Backward(life.Versions) {
		pv := version.Object
		since := pv.Status.LastPhaseTransitionTime
		if !over && deletable(pv) && (since == nil || !since.After(to)) {
			return true
		}
		over = over || version.Seen.Before(from)
	}
	return false
}

func deletable(pv *corev1.PersistentVolume) bool {
	return pv.Status.Phase == corev1.VolumeReleased && !retains(pv)
}
