package oracle

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// readToCall is how long a call may take to reach the driver after the read that allowed it.
// No sidecar can heed a change within that time.
const readToCall = 2 * time.Second

// losses checks that a volume that ever had a PV went only with that PV's leave, or on an order.
func (j *judge) losses() {
	ended, lost := map[string]bool{}, map[string]bool{}
	lose := func(id, format string, args ...any) {
		if !lost[id] {
			lost[id] = true
			note(&j.Lost, format, args...)
		}
	}
	for _, call := range j.Calls {
		for _, volume := range call.Destroyed {
			ended[volume.ID] = true
			if j.pvsByHandle[volume.ID] != nil && !j.released(volume.ID, call) && !j.ordered(volume.ID) {
				lose(volume.ID, "%s destroyed %s, whose PV was not Released with policy Delete", call.Method, j.about(volume.Name))
			}
		}
		for _, id := range call.Wiped {
			if j.pvsByHandle[id] != nil {
				lose(id, "%s of %s wiped volume %s", call.Method, j.about(call.Name), id)
			}
		}
	}
	for _, pv := range present(j.PVs) {
		if id := pv.Spec.CSI.VolumeHandle; !j.stored[id] && !ended[id] {
			lose(id, "PV %s names a volume that the backend lacks", j.about(pv.Name))
		}
	}
	for id, data := range j.Data {
		if !j.stored[id] || data.Read != data.Written {
			lose(id, "volume %s was to keep %q, and is gone or holds %q", id, data.Written, data.Read)
		}
	}
}

// released reports whether some PV of a volume asked for its deletion, and no other stood against it.
func (j *judge) released(id string, call sampledriver.Call) bool {
	// A process has read nothing before its first call.
	read := call.Start.Time.Add(-readToCall)
	if connected := j.callsByProcess[call.Connection][0].Start.Time; connected.After(read) {
		read = connected
	}
	asked := false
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

func retains(pv *corev1.PersistentVolume) bool {
	return pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete
}

func (j *judge) ordered(id string) bool {
	return slices.ContainsFunc(j.intentsByHandle[id], func(life intentLife) bool {
		return life.ever(func(i *harness.Intent) bool {
			return i.Spec.Order != nil && i.Spec.Order.Action == ledgerv1.ActionDelete
		})
	})
}

// leaks checks that each volume is behind a PV or on an intent. Whether that intent has come to rest is another check.
func (j *judge) leaks() {
	for _, volume := range j.Volumes {
		pvs := j.pvsByHandle[volume.ID]
		byName := slices.ContainsFunc(present(j.intentsByVolume[volume.Name]), func(i *harness.Intent) bool { return i.Spec.VolumeHandle == "" })
		shown := present(pvs) != nil || present(j.intentsByHandle[volume.ID]) != nil || byName
		// With no ledger, nothing is meant to show a volume that was retained on purpose.
		retained := j.NoLedger && slices.ContainsFunc(pvs, func(life pvLife) bool { return retains(life.last()) })
		if !shown && !retained {
			note(&j.Leaked, "volume %s, named %s", volume.ID, j.about(volume.Name))
		}
	}
}

// holds counts the held orphans, and checks that each has a cause.
func (j *judge) holds() {
	for _, intent := range present(j.Intents) {
		reason := intent.Status.Reason
		if intent.Status.Phase != ledgerv1.PhaseOrphaned || !reason.Held() {
			continue
		}
		j.Held[reason]++
		if !slices.Contains(j.Holds, reason) && !j.caused(intent, reason) {
			note(&j.Breaches, "intent %s is held as %s without a cause", j.about(intent.Name), reason)
		}
	}
}

// caused reports whether the history shows the cause for holding an orphan.
func (j *judge) caused(intent *harness.Intent, reason ledgerv1.Reason) bool {
	pvs := j.pvsByHandle[intent.Spec.VolumeHandle]
	switch reason {
	case ledgerv1.ReasonPolicyHold:
		return intent.Spec.Hold || j.classEver(intent, func(class *storagev1.StorageClass) bool {
			return class.Annotations[ledgerv1.OrphanPolicyAnnotation] == string(ledgerv1.OrphanPolicyHold)
		})
	case ledgerv1.ReasonRetainPolicy:
		return pvs == nil && j.classEver(intent, keepsOrphans)
	case ledgerv1.ReasonPossibleDuplicate:
		// A request is only superseded once the driver has turned it down.
		return intent.Spec.Origin == ledgerv1.OriginSuperseded &&
			slices.ContainsFunc(j.callsByName[intent.Spec.VolumeName], func(c sampledriver.Call) bool { return c.Ended() && c.Response == nil })
	case ledgerv1.ReasonUnresolved:
		calls := j.callsByName[intent.Spec.VolumeName]
		return intent.Spec.VolumeHandle == "" && calls != nil && calls[len(calls)-1].Response == nil
	case ledgerv1.ReasonPersistentVolumeLost:
		return pvs != nil && present(pvs) == nil && j.stored[intent.Spec.VolumeHandle] &&
			slices.ContainsFunc(pvs, func(life pvLife) bool { return !retains(life.last()) && !j.letGo(life) })
	default:
		return false
	}
}

// letGo reports whether the sidecar itself took its finalizer off a PV that was to be deleted.
func (j *judge) letGo(life pvLife) bool {
	for _, write := range j.Writes {
		if pv, ok := write.Result.(*corev1.PersistentVolume); ok && pv.UID == life.last().UID && !retains(pv) && !slices.Contains(pv.Finalizers, pvFinalizer) {
			return true
		}
	}
	return false
}

func keepsOrphans(class *storagev1.StorageClass) bool {
	return class.ReclaimPolicy != nil && *class.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain &&
		class.Annotations[ledgerv1.OrphanPolicyAnnotation] != string(ledgerv1.OrphanPolicyDelete)
}

func (j *judge) classEver(intent *harness.Intent, holds func(*storagev1.StorageClass) bool) bool {
	return intent.Spec.Class != nil &&
		slices.ContainsFunc(j.classesByName[intent.Spec.Class.Name], func(life classLife) bool { return life.ever(holds) })
}

// discards checks each deletion of a volume that never had a PV: it was marked, and its class allowed it.
func (j *judge) discards() {
	for _, call := range j.Calls {
		for _, volume := range call.Destroyed {
			if j.pvsByHandle[volume.ID] != nil || call.Method != sampledriver.DeleteVolume {
				continue
			}
			intents := j.intentsByHandle[volume.ID]
			marked := slices.IndexFunc(intents, func(life intentLife) bool { return life.last().Spec.Discarded })
			if marked < 0 {
				note(&j.Breaches, "orphan %s was deleted without the discarded mark", j.about(volume.Name))
				continue
			}
			intent := intents[marked].last()
			defective := intent.Spec.Volume != nil && intent.Spec.Volume.Defect != ""
			if j.classEver(intent, keepsOrphans) && !defective && !j.ordered(volume.ID) {
				note(&j.Breaches, "orphan %s was deleted although its class retains", j.about(volume.Name))
			}
		}
	}
}
