package harness

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
)

// Intent is short for the ledger's record.
type Intent = ledgerv1.VolumeProvisioningIntent

// Intents are those of the world's driver.
func (w *World) Intents() []Intent {
	w.t.Helper()
	intents, err := w.intents()
	w.Must(err)
	return intents
}

func (w *World) intents() ([]Intent, error) {
	var list ledgerv1.VolumeProvisioningIntentList
	err := w.Cluster.Client.List(w.context(), &list, client.MatchingFields{ledgerv1.FieldDriver: w.DriverName})
	return list.Items, err
}

// IntentsOf are those recorded for this claim, by UID.
func (w *World) IntentsOf(claim *corev1.PersistentVolumeClaim) []Intent {
	w.t.Helper()
	intents, err := w.intentsOf(claim)
	w.Must(err)
	return intents
}

func (w *World) intentsOf(claim *corev1.PersistentVolumeClaim) ([]Intent, error) {
	intents, err := w.intents()
	return slices.DeleteFunc(intents, func(intent Intent) bool {
		return intent.Spec.Claim == nil || intent.Spec.Claim.UID != claim.UID
	}), err
}

func summarize(intents []Intent) []string {
	lines := []string{}
	for _, intent := range intents {
		lines = append(lines, fmt.Sprintf("%s:%s/%s", intent.Name, intent.Status.Phase, intent.Status.Reason))
	}
	return lines
}

// WaitIntent waits until some intent of the claim, which may be gone, is in the phase, and returns it.
func (w *World) WaitIntent(claim *corev1.PersistentVolumeClaim, phase ledgerv1.Phase) *Intent {
	w.t.Helper()
	return w.WaitIntentWhere(claim, "is "+string(phase), func(intent *Intent) bool { return intent.Status.Phase == phase })
}

// WaitReason waits until some intent of the claim shows the reason, and returns it.
func (w *World) WaitReason(claim *corev1.PersistentVolumeClaim, reason ledgerv1.Reason) *Intent {
	w.t.Helper()
	return w.WaitIntentWhere(claim, "has reason "+string(reason), func(intent *Intent) bool { return intent.Status.Reason == reason })
}

// WaitIntentWhere waits until some intent of the claim matches, and returns it.
func (w *World) WaitIntentWhere(claim *corev1.PersistentVolumeClaim, what string, matches func(*Intent) bool) *Intent {
	w.t.Helper()
	return w.waitIntent("an intent of claim "+claim.Name+" "+what, func() ([]Intent, error) { return w.intentsOf(claim) }, matches)
}

// WaitNoIntent waits until the claim has no intent. That is true before the first is recorded, too.
func (w *World) WaitNoIntent(claim *corev1.PersistentVolumeClaim) {
	w.t.Helper()
	w.Eventually("claim "+claim.Name+" has no intent", func() error {
		intents, err := w.intentsOf(claim)
		if err != nil {
			return err
		}
		return Expect(len(intents) == 0, "it has %s", summarize(intents))
	})
}

// WaitHeld waits until some intent of the claim is a held orphan with the reason, and returns it.
// It fails at once if one of the filled volumes loses its data meanwhile.
func (w *World) WaitHeld(claim *corev1.PersistentVolumeClaim, reason ledgerv1.Reason, filled ...string) *Intent {
	w.t.Helper()
	held := w.waitIntent("an intent of claim "+claim.Name+" is held as "+string(reason), func() ([]Intent, error) {
		w.Driver.WantFilled(filled...)
		return w.intentsOf(claim)
	}, func(intent *Intent) bool { return intent.Status.Reason == reason })
	status := held.Status
	w.Want(status.Phase == ledgerv1.PhaseOrphaned && status.DeleteAfter == nil && meta.IsStatusConditionTrue(status.Conditions, ledgerv1.ConditionHeld),
		"want an orphan with the condition Held and no time of deletion, got %+v", status)
	return held
}

// WaitVolumeIntent waits until some intent with the handle matches, and returns it.
func (w *World) WaitVolumeIntent(handle, what string, matches func(*Intent) bool) *Intent {
	w.t.Helper()
	return w.waitIntent("an intent of volume "+handle+" "+what, w.intents, func(intent *Intent) bool {
		return intent.Spec.VolumeHandle == handle && matches(intent)
	})
}

// WaitVolumePhase waits until some intent with the handle is in the phase, and returns it.
func (w *World) WaitVolumePhase(handle string, phase ledgerv1.Phase) *Intent {
	w.t.Helper()
	return w.WaitVolumeIntent(handle, "is "+string(phase), func(intent *Intent) bool { return intent.Status.Phase == phase })
}

// WaitVolumeReason waits until some intent with the handle shows the reason, and returns it.
func (w *World) WaitVolumeReason(handle string, reason ledgerv1.Reason) *Intent {
	w.t.Helper()
	return w.WaitVolumeIntent(handle, "has reason "+string(reason), func(intent *Intent) bool { return intent.Status.Reason == reason })
}

func (w *World) waitIntent(what string, list func() ([]Intent, error), matches func(*Intent) bool) (found *Intent) {
	w.t.Helper()
	w.Eventually(what, func() error {
		intents, err := list()
		if err != nil {
			return err
		}
		for i := range intents {
			if found = &intents[i]; matches(found) {
				return nil
			}
		}
		return fmt.Errorf("the intents are %s", summarize(intents))
	})
	return found
}

// Order puts an order on an intent, as the plugin would.
func (w *World) Order(intent *Intent, order ledgerv1.Order) {
	w.t.Helper()
	order.IntentUID, order.IssuedAt = intent.UID, metav1.NowMicro()
	w.Update(intent, func() { intent.Spec.Order = &order })
}

// Deletions are the driver's records of deletions.
func (w *World) Deletions() []ledgerv1.VolumeDeletion {
	w.t.Helper()
	var list ledgerv1.VolumeDeletionList
	w.List(&list, client.MatchingFields{ledgerv1.FieldDriver: w.DriverName})
	return list.Items
}
