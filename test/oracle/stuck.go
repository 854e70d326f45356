package oracle

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// stuckClaims expects a run to leave no claim that cannot be served, except for want of its class.
func (j *judge) stuckClaims() {
	for _, claim := range present(j.Claims) {
		switch {
		case claim.DeletionTimestamp != nil:
			note(&j.Stuck, "claim %s is terminating, with %v", claim.Name, claim.Finalizers)
		case claim.Status.Phase != corev1.ClaimBound && (!j.classless(claim) || claim.Spec.VolumeName != ""):
			note(&j.Stuck, "claim %s is %s", claim.Name, claim.Status.Phase)
		}
	}
}

func (j *judge) classless(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.StorageClassName == nil || present(j.classesByName[*claim.Spec.StorageClassName]) == nil
}

func (j *judge) stuckPVs() {
	bound := map[string]bool{}
	for _, claim := range present(j.Claims) {
		bound[claim.Spec.VolumeName] = true
	}
	for _, pv := range present(j.PVs) {
		intents := present(j.intentsByHandle[handleOf(pv)])
		waits := deletable(pv) && (j.paused() || j.delayed(pv) || slices.ContainsFunc(intents, heldAfterWait))
		held := waits || slices.ContainsFunc(intents, onHold)
		finalized := slices.Contains(pv.Finalizers, harness.PVFinalizer)
		switch {
		case !bound[pv.Name] && !held && (pv.DeletionTimestamp != nil || provisioned(pv) && !retains(pv)):
			note(&j.Stuck, "PV %s has no claim, and is still %s, with %v", j.about(pv.Name), pv.Status.Phase, pv.Finalizers)
		case j.NoLedger || !provisioned(pv):
		case finalized == retains(pv):
			note(&j.Stuck, "PV %s has policy %s and the finalizers %v", j.about(pv.Name), pv.Spec.PersistentVolumeReclaimPolicy, pv.Finalizers)
		case intents == nil:
			note(&j.Stuck, "PV %s has no intent", j.about(pv.Name))
		}
	}
}

func (j *judge) standIns() {
	for _, pv := range present(j.standInPVs) {
		note(&j.Stuck, "the stand-in PV %s is left, with %v", j.about(pv.Name), pv.Finalizers)
	}
}

func (j *judge) stuckIntents() {
	for _, intent := range present(j.Intents) {
		// A retry stays on the intent as the time from which tries are counted.
		mayStay := hasOrder(intent, ledgerv1.ActionRetry) || hasOrder(intent, ledgerv1.ActionDelete) && j.paused()
		if order := intent.Spec.Order; order != nil && !mayStay {
			note(&j.Stuck, "intent %s still has the order %s: %s", j.about(intent.Name), order.Action, intent.Status.Message)
		} else if !j.atRest(intent) {
			note(&j.Stuck, "intent %s is %s: %s %s", j.about(intent.Name), intent.Status.Phase, intent.Status.Reason, intent.Status.Message)
		}
	}
}

// atRest reports whether an intent's phase is one to stay in, and true of its PV.
func (j *judge) atRest(intent *harness.Intent) bool {
	pvs := j.pvsByHandle[intent.Spec.VolumeHandle]
	switch intent.Status.Phase {
	case ledgerv1.PhasePending:
		return intent.Status.Reason == ledgerv1.ReasonClassMissing && slices.ContainsFunc(present(j.claimsByVolume[intent.Spec.VolumeName]), j.classless)
	case ledgerv1.PhaseBound:
		return present(pvs) != nil && intent.Spec.Published != nil && j.showsWait(intent, present(pvs))
	case ledgerv1.PhaseRetained:
		return slices.ContainsFunc(pvs, func(life pvLife) bool { return !life.exists() && retains(life.last()) })
	case ledgerv1.PhaseOrphaned:
		// A status that is older than the spec may show a hold that has been lifted.
		outdated := slices.ContainsFunc(intent.Status.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration < intent.Generation })
		return !outdated && (intent.Status.Reason.Held() || intent.Status.Reason == ledgerv1.ReasonDeletionPaused && j.paused())
	default:
		return false
	}
}

// showsWait reports whether an intent tells of a delay or a pause just if one keeps its PV.
func (j *judge) showsWait(intent *harness.Intent, pvs []*corev1.PersistentVolume) bool {
	ordered := hasOrder(intent, ledgerv1.ActionDelete)
	delayed := !ordered && slices.ContainsFunc(pvs, j.delayed)
	paused := j.paused() && (ordered || slices.ContainsFunc(pvs, deletable))
	switch intent.Status.Reason {
	case ledgerv1.ReasonDeletionDelayed, ledgerv1.ReasonInvalidDeletionDelay:
		return delayed
	case ledgerv1.ReasonDeletionPaused:
		return paused
	default:
		return !delayed && !paused || onHold(intent) || heldAfterWait(intent)
	}
}

// finalizers checks that no source is protected without need, and that no intent has a finalizer.
func (j *judge) finalizers() {
	objects := slices.Clone(j.Others)
	needed := map[types.UID]bool{}
	for _, intent := range present(j.Intents) {
		objects = append(objects, intent)
		if intent.Spec.Source != nil && intent.Status.Phase == ledgerv1.PhasePending {
			needed[intent.Spec.Source.UID] = true
		}
	}
	for _, claim := range present(j.Claims) {
		// A terminating claim is already counted.
		if claim.DeletionTimestamp == nil && !needed[claim.UID] {
			objects = append(objects, claim)
		}
	}
	for _, object := range objects {
		// Another provisioner may choose to keep its finalizer for as long as that is in nobody's way.
		if j.NoLedger && object.GetDeletionTimestamp() == nil {
			continue
		}
		if slices.ContainsFunc(object.GetFinalizers(), func(name string) bool { return setBySidecar(object, name) }) {
			note(&j.Stuck, "%s keeps the finalizers %v", object.GetName(), object.GetFinalizers())
		}
	}
}

func setBySidecar(object client.Object, finalizer string) bool {
	_, isIntent := object.(*harness.Intent)
	return isIntent || strings.HasPrefix(finalizer, ledgerv1.GroupName+"/") || strings.HasPrefix(finalizer, "provisioner.storage.kubernetes.io/")
}
