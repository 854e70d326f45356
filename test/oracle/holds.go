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
func (c *checker) holds() {
	for _, intent := range present(c.Intents) {
		reason := intent.Status.Reason
		if (intent.Status.Phase != ledgerv1.PhaseOrphaned || !reason.Held()) && !heldAfterWait(intent) {
			continue
		}
		c.Held[reason]++
		if !c.hasCause(intent, reason) {
			report(&c.Violations, "intent %s is held as %s without a cause", c.describe(intent.Name), reason)
		}
	}
}

// hasCause reports whether the history shows the cause for holding a volume.
func (c *checker) hasCause(intent *harness.Intent, reason ledgerv1.Reason) bool {
	name := intent.Spec.VolumeName
	pvs := slices.Concat(c.pvsByHandle[intent.Spec.VolumeHandle], c.pvsByName[name])
	calls := c.callsByName[name]
	class, known := c.classOf(intent)
	switch reason {
	case ledgerv1.ReasonPolicyHold:
		return intent.Spec.Hold || c.predates(intent, HoldFlagDropped) || class.ever(func(class *storagev1.StorageClass) bool {
			return class.Annotations[ledgerv1.OrphanPolicyAnnotation] == string(ledgerv1.OrphanPolicyHold)
		})
	case ledgerv1.ReasonRetainPolicy:
		return pvs == nil && class.ever(keepsOrphans)
	case ledgerv1.ReasonSharedData:
		if heldAfterWait(intent) {
			return slices.ContainsFunc(present(pvs), func(pv *corev1.PersistentVolume) bool {
				return deletable(pv) && c.mayHaveWaited(pv) && c.mayShare(pv, intent.Spec.Origin)
			})
		}
		return class.ever(sharesFolder)
	case ledgerv1.ReasonStale:
		return c.predates(intent, RolledBack)
	case ledgerv1.ReasonUnresolved:
		return intent.Spec.VolumeHandle == "" && calls != nil && calls[len(calls)-1].Response == nil
	case ledgerv1.ReasonPossibleDuplicate:
		turnedDown := slices.ContainsFunc(calls, func(call sampledriver.Call) bool { return call.Ended() && call.Response == nil })
		classReplaced := known && !class.exists() && len(c.classesByName[class.last().Name]) > 1
		return intent.Spec.Origin == ledgerv1.OriginSuperseded && (turnedDown || classReplaced || c.predates(intent, RequestFlagsChanged))
	case ledgerv1.ReasonClaimBoundElsewhere:
		return slices.ContainsFunc(c.claimsByVolume[name], func(history claimHistory) bool {
			return history.last().Spec.VolumeName != "" && history.last().Spec.VolumeName != name
		})
	case ledgerv1.ReasonStaticPersistentVolume:
		return c.hasStaticPV(intent)
	case ledgerv1.ReasonPersistentVolumeLost:
		return present(pvs) == nil && !c.destroyed[intent.Spec.VolumeHandle] && slices.ContainsFunc(pvs, c.vanished)
	case ledgerv1.ReasonDeletionUnconfirmed:
		// Someone must have come between the mark and the record.
		retained := slices.ContainsFunc(pvs, func(history pvHistory) bool { return retains(history.last()) })
		return intent.Spec.Discarded && (retained || c.hasStaticPV(intent) || c.predates(intent, RolledBack))
	default:
		return false
	}
}

// classOf is the very class that an intent's request was built from. One that is not known has no versions.
func (c *checker) classOf(intent *harness.Intent) (history classHistory, known bool) {
	if class := intent.Spec.Class; class != nil {
		for _, history := range c.classesByName[class.Name] {
			if history.last().UID == class.UID {
				return history, true
			}
		}
	}
	return classHistory{}, false
}

func keepsOrphans(class *storagev1.StorageClass) bool {
	return class.ReclaimPolicy != nil && *class.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain &&
		class.Annotations[ledgerv1.OrphanPolicyAnnotation] != string(ledgerv1.OrphanPolicyDelete)
}

// predates reports whether an intent's claim was made before a change.
func (c *checker) predates(intent *harness.Intent, change Change) bool {
	return slices.ContainsFunc(c.claimsByVolume[intent.Spec.VolumeName], func(history claimHistory) bool {
		return history.last().CreationTimestamp.Time.Before(c.Changes[change])
	})
}

// hasStaticPV reports whether a PV that was made by hand led to an intent's volume, or was for a claim of the same name.
func (c *checker) hasStaticPV(intent *harness.Intent) bool {
	ids := []string{intent.Spec.VolumeHandle}
	for _, call := range c.callsByName[intent.Spec.VolumeName] {
		for _, volume := range call.Created {
			ids = append(ids, volume.ID)
		}
	}
	return slices.ContainsFunc(c.staticPVs, func(history pvHistory) bool {
		pv, claim := history.last(), intent.Spec.Claim
		if ref := pv.Spec.ClaimRef; ref != nil && claim != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name {
			return true
		}
		source := pv.Spec.PersistentVolumeSource.String()
		return slices.ContainsFunc(ids, func(id string) bool { return id != "" && strings.Contains(source, id) })
	})
}

// vanished reports whether a PV that had the policy Delete went without the sidecar taking its finalizer off.
func (c *checker) vanished(history pvHistory) bool {
	finalizerRemoved := slices.ContainsFunc(c.writesByName[history.last().Name], func(write proxy.Request) bool {
		pv, ok := write.Result.(*corev1.PersistentVolume)
		return ok && pv.UID == history.last().UID && !slices.Contains(pv.Finalizers, harness.PVFinalizer)
	})
	return !finalizerRemoved && history.ever(func(pv *corev1.PersistentVolume) bool { return !retains(pv) })
}
