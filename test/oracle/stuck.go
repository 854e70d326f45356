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
func (c *checker) stuckClaims() {
	for _, claim := range present(c.Claims) {
		switch {
		case claim.DeletionTimestamp != nil:
			report(&c.Stuck, "claim %s is terminating, with %v", claim.Name, claim.Finalizers)
		case claim.Status.Phase != corev1.ClaimBound && (!c.lacksClass(claim) || claim.Spec.VolumeName != ""):
			report(&c.Stuck, "claim %s is %s", claim.Name, claim.Status.Phase)
		}
	}
}

func (c *checker) lacksClass(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.StorageClassName == nil || present(c.classesByName[*claim.Spec.StorageClassName]) == nil
}

func (c *checker) stuckPVs() {
	bound := map[string]bool{}
	for _, claim := range present(c.Claims) {
		bound[claim.Spec.VolumeName] = true
	}
	for _, pv := range present(c.PVs) {
		intents := present(c.intentsByHandle[handleOf(pv)])
		waits := deletable(pv) && (c.paused() || c.delayed(pv) || slices.ContainsFunc(intents, heldAfterWait))
		held := waits || slices.ContainsFunc(intents, onHold)
		finalized := slices.Contains(pv.Finalizers, harness.PVFinalizer)
		switch {
		case !bound[pv.Name] && !held && (pv.DeletionTimestamp != nil || provisioned(pv) && !retains(pv)):
			report(&c.Stuck, "PV %s has no claim, and is still %s, with %v", c.describe(pv.Name), pv.Status.Phase, pv.Finalizers)
		case c.NoLedger || !provisioned(pv):
		case finalized == retains(pv):
			report(&c.Stuck, "PV %s has policy %s and the finalizers %v", c.describe(pv.Name), pv.Spec.PersistentVolumeReclaimPolicy, pv.Finalizers)
		case intents == nil:
			report(&c.Stuck, "PV %s has no intent", c.describe(pv.Name))
		}
	}
}

func (c *checker) standIns() {
	for _, pv := range present(c.standInPVs) {
		report(&c.Stuck, "the stand-in PV %s is left, with %v", c.describe(pv.Name), pv.Finalizers)
	}
}

func (c *checker) stuckIntents() {
	for _, intent := range present(c.Intents) {
		// A retry stays on the intent as the time from which tries are counted.
		mayStay := hasOrder(intent, ledgerv1.ActionRetry) || hasOrder(intent, ledgerv1.ActionDelete) && c.paused()
		if order := intent.Spec.Order; order != nil && !mayStay {
			report(&c.Stuck, "intent %s still has the order %s: %s", c.describe(intent.Name), order.Action, intent.Status.Message)
		} else if !c.atRest(intent) {
			report(&c.Stuck, "intent %s is %s: %s %s", c.describe(intent.Name), intent.Status.Phase, intent.Status.Reason, intent.Status.Message)
		}
	}
}

// atRest reports whether an intent's phase is one to stay in, and true of its PV.
func (c *checker) atRest(intent *harness.Intent) bool {
	pvs := c.pvsByHandle[intent.Spec.VolumeHandle]
	switch intent.Status.Phase {
	case ledgerv1.PhasePending:
		return intent.Status.Reason == ledgerv1.ReasonClassMissing && slices.ContainsFunc(present(c.claimsByVolume[intent.Spec.VolumeName]), c.lacksClass)
	case ledgerv1.PhaseBound:
		return present(pvs) != nil && intent.Spec.Published != nil && c.showsWait(intent, present(pvs))
	case ledgerv1.PhaseRetained:
		return slices.ContainsFunc(pvs, func(history pvHistory) bool { return !history.exists() && retains(history.last()) })
	case ledgerv1.PhaseOrphaned:
		// A status that is older than the spec may show a hold that has been lifted.
		outdated := slices.ContainsFunc(intent.Status.Conditions, func(condition metav1.Condition) bool { return condition.ObservedGeneration < intent.Generation })
		return !outdated && (intent.Status.Reason.Held() || intent.Status.Reason == ledgerv1.ReasonDeletionPaused && c.paused())
	default:
		return false
	}
}

// showsWait reports whether an intent shows a delay or a pause exactly when one keeps its PV.
func (c *checker) showsWait(intent *harness.Intent, pvs []*corev1.PersistentVolume) bool {
	ordered := hasOrder(intent, ledgerv1.ActionDelete)
	delayed := !ordered && slices.ContainsFunc(pvs, c.delayed)
	paused := c.paused() && (ordered || slices.ContainsFunc(pvs, deletable))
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
func (c *checker) finalizers() {
	objects := slices.Clone(c.Others)
	needed := map[types.UID]bool{}
	for _, intent := range present(c.Intents) {
		objects = append(objects, intent)
		if intent.Spec.Source != nil && intent.Status.Phase == ledgerv1.PhasePending {
			needed[intent.Spec.Source.UID] = true
		}
	}
	for _, claim := range present(c.Claims) {
		// A terminating claim is already counted.
		if claim.DeletionTimestamp == nil && !needed[claim.UID] {
			objects = append(objects, claim)
		}
	}
	for _, object := range objects {
		// Another provisioner may choose to keep its finalizer for as long as that is in nobody's way.
		if c.NoLedger && object.GetDeletionTimestamp() == nil {
			continue
		}
		if slices.ContainsFunc(object.GetFinalizers(), func(name string) bool { return setBySidecar(object, name) }) {
			report(&c.Stuck, "%s keeps the finalizers %v", object.GetName(), object.GetFinalizers())
		}
	}
}

func setBySidecar(object client.Object, finalizer string) bool {
	_, isIntent := object.(*harness.Intent)
	return isIntent || strings.HasPrefix(finalizer, ledgerv1.GroupName+"/") || strings.HasPrefix(finalizer, "provisioner.storage.kubernetes.io/")
}
