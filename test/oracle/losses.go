package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// readToCall is how long a call may take to reach the driver after the read that allowed it.
// No sidecar can react to a change within that time.
const readToCall = 2 * time.Second

// losses checks the first rule: data that anyone wrote is gone only if its PV was Released under Delete and
// its delay was over, or on an order that named it. A volume that had a PV counts as having data.
func (c *checker) losses() {
	explained := map[string]bool{}
	lose := func(id, format string, args ...any) {
		if !explained[id] && (c.dataByVolume[id] != nil || c.pvsByHandle[id] != nil) {
			report(&c.Lost, format, args...)
			explained[id] = true
		}
	}
	for _, call := range c.Calls {
		for _, volume := range call.Destroyed {
			released := c.released(volume.ID, call)
			switch {
			case c.ordered(volume, call):
			case !released:
				lose(volume.ID, "%s destroyed %s, with no order and no PV that was Released under Delete", call.Method, c.describe(volume.Name))
			case c.early(volume.ID, call):
				lose(volume.ID, "%s destroyed %s during its delay, with no order, at %s", call.Method, c.describe(volume.Name), timeOfDay(call.Start.Time))
			}
			for _, id := range call.Wiped {
				// A Released PV takes its whole folder with it under any provisioner, but only ours makes it wait.
				if !released || c.waited(volume.ID, call) {
					lose(id, "%s of %s wiped volume %s", call.Method, c.describe(volume.Name), id)
				}
				explained[id] = explained[id] || released
			}
		}
	}

	// Another provisioner may have deleted a volume with no call that we saw. That too needs a Released PV.
	mayBeGone := func(id string) bool {
		return c.destroyed[id] || slices.ContainsFunc(c.pvsByHandle[id], func(history pvHistory) bool { return history.ever(deletable) })
	}
	for _, pv := range present(c.PVs) {
		if id := handleOf(pv); !c.stored[id] && !mayBeGone(id) {
			lose(id, "PV %s names a volume that the backend lacks", c.describe(pv.Name))
		}
	}
	for _, data := range c.Data {
		if !data.Intact && !mayBeGone(data.VolumeID) {
			lose(data.VolumeID, "the data of %s is gone from volume %s", data.Owner, data.VolumeID)
		}
	}
}

func (c *checker) ordered(volume sampledriver.Volume, call sampledriver.Call) bool {
	return call.Method == sampledriver.DeleteVolume && c.commandGiven("delete", volume.Name)
}

// released reports whether some PV of a volume asked for its deletion, and no other PV still needed it.
func (c *checker) released(id string, call sampledriver.Call) bool {
	read, asked := c.earliestRead(call), false
	for _, history := range c.pvsByHandle[id] {
		switch {
		case deletableBetween(history, read, call.Start.Time):
			asked = true
		case !history.goneBy(call.Start.Time.Add(readToCall)):
			return false
		}
	}
	return asked && call.Method == sampledriver.DeleteVolume
}

// earliestRead is the earliest time of the read that allowed a call. That read has seen every change before it.
func (c *checker) earliestRead(call sampledriver.Call) time.Time {
	// A process has read nothing before its first call.
	read := call.Start.Time.Add(-readToCall)
	if connected := c.callsByProcess[call.Connection][0].Start.Time; connected.After(read) {
		return connected
	}
	return read
}

// deletableBetween reports whether a PV can have been Released with policy Delete at some moment of a period.
func deletableBetween(history pvHistory, from, to time.Time) bool {
	over := history.goneBy(from)
	for _, version := range slices.Backward(history.Versions) {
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
