package oracle

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// holds counts the held volumes, and checks that each has a cause. So a sidecar cannot pass by holding everything.
func (j *judge) holds() {
	for _, intent := range present(j.Intents) {
		reason := intent.Status.Reason
		if (intent.Status.Phase != ledgerv1.PhaseOrphaned || !reason.Held()) && !heldAfterWait(intent) {
			continue
		}
		j.Held[reason]++
		if !j.caused(intent, reason) {
			note(&j.Breaches, "intent %s is held as %s without a cause", j.about(intent.Name), reason)
		}
	}
}

// caused reports whether the history shows the cause for holding a volume.
func (j *judge) caused(intent *harness.Intent, reason ledgerv1.Reason) bool {
	name := intent.Spec.VolumeName
	pvs := slices.Concat(j.pvsByHandle[intent.Spec.VolumeHandle], j.pvsByName[name])
	calls := j.callsByName[name]
	class, known := j.classOf(intent)
	switch reason {
	case ledgerv1.ReasonPolicyHold:
		return intent.Spec.Hold || j.livedThrough(intent, HoldFlagDropped) || class.ever(func(c *storagev1.StorageClass) bool {
			return c.Annotations[ledgerv1.OrphanPolicyAnnotation] == string(ledgerv1.OrphanPolicyHold)
		})
	case ledgerv1.ReasonRetainPolicy:
		return pvs == nil && class.ever(keepsOrphans)
	case ledgerv1.ReasonSharedData:
		if heldAfterWait(intent) {
			return slices.ContainsFunc(present(pvs), func(pv *corev1.PersistentVolume) bool {
				return deletable(pv) && j.mayHaveWaited(pv) && j.mayShare(pv, intent.Spec.Origin)
			})
		}
		return class.ever(sharesFolder)
	case ledgerv1.ReasonStale:
		return j.livedThrough(intent, RolledBack)
	case ledgerv1.ReasonUnresolved:
		return intent.Spec.VolumeHandle == "" && calls != nil && calls[len(calls)-1].Response == nil
	case ledgerv1.ReasonPossibleDuplicate:
		turnedDown := slices.ContainsFunc(calls, func(c sampledriver.Call) bool { return c.Ended() && c.Response == nil })
		classReplaced := known && !class.exists() && len(j.classesByName[class.last().Name]) > 1
		return intent.Spec.Origin == ledgerv1.OriginSuperseded && (turnedDown || classReplaced || j.livedThrough(intent, RequestFlagsChanged))
	case ledgerv1.ReasonClaimBoundElsewhere:
		return slices.ContainsFunc(j.claimsByVolume[name], func(life claimLife) bool {
			return life.last().Spec.VolumeName != "" && life.last().Spec.VolumeName != name
		})
	case ledgerv1.ReasonStaticPersistentVolume:
		return j.pointedTo(intent)
	case ledgerv1.ReasonPersistentVolumeLost:
		return present(pvs) == nil && !j.destroyed[intent.Spec.VolumeHandle] && slices.ContainsFunc(pvs, j.vanished)
	case ledgerv1.ReasonDeletionUnconfirmed:
		// Someone must have come between the mark and the record.
		retained := slices.ContainsFunc(pvs, func(life pvLife) bool { return retains(life.last()) })
		return intent.Spec.Discarded && (retained || j.pointedTo(intent) || j.livedThrough(intent, RolledBack))
	default:
		return false
	}
}

// classOf is the very class that an intent's request was built from. One that is not known has no versions.
func (j *judge) classOf(intent *harness.Intent) (life classLife, known bool) {
	if class := intent.Spec.Class; class != nil {
		for _, life := range j.classesByName[class.Name] {
			if life.last().UID == class.UID {
				return life, true
			}
		}
	}
	return classLife{}, false
}

func keepsOrphans(class *storagev1.StorageClass) bool {
	return class.ReclaimPolicy != nil && *class.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain &&
		class.Annotations[ledgerv1.OrphanPolicyAnnotation] != string(ledgerv1.OrphanPolicyDelete)
}

// livedThrough reports whether an intent's claim was made before a change.
func (j *judge) livedThrough(intent *harness.Intent, change Change) bool {
	return slices.ContainsFunc(j.claimsByVolume[intent.Spec.VolumeName], func(life claimLife) bool {
		return life.last().CreationTimestamp.Time.Before(j.Changes[change])
	})
}

// pointedTo reports whether a PV that was made by hand led to an intent's volume, or was for a claim of the same name.
func (j *judge) pointedTo(intent *harness.Intent) bool {
	ids := []string{intent.Spec.VolumeHandle}
	for _, call := range j.callsByName[intent.Spec.VolumeName] {
		for _, volume := range call.Created {
			ids = append(ids, volume.ID)
		}
	}
	return slices.ContainsFunc(j.handMadePVs, func(life pvLife) bool {
		pv, claim := life.last(), intent.Spec.Claim
		if ref := pv.Spec.ClaimRef; ref != nil && claim != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name {
			return true
		}
		source := pv.Spec.PersistentVolumeSource.String()
		return slices.ContainsFunc(ids, func(id string) bool { return id != "" && strings.Contains(source, id) })
	})
}

// vanished reports whether a PV that had the policy Delete went without the sidecar taking its finalizer off.
func (j *judge) vanished(life pvLife) bool {
	letGo := slices.ContainsFunc(j.writesByName[life.last().Name], func(write proxy.Request) bool {
		pv, ok := write.Result.(*corev1.PersistentVolume)
		return ok && pv.UID == life.last().UID && !slices.Contains(pv.Finalizers, harness.PVFinalizer)
	})
	return !letGo && life.ever(func(pv *corev1.PersistentVolume) bool { return !retains(pv) })
}
