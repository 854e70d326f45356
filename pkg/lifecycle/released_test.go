package lifecycle_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

var (
	twoHours = v1alpha1.Delay{Seconds: 2 * 3600}
	minute   = v1alpha1.Delay{Seconds: 60}
	invalid  = v1alpha1.Delay{Invalid: true}
)

func paused(v *lifecycle.View)  { v.Paused = true }
func noClass(v *lifecycle.View) { v.Class = nil }

// anHourAgo is a PV that the intent's claim released then.
func anHourAgo(p *standing.PV) {
	p.Spec.ClaimRef = &corev1.ObjectReference{Name: "data", UID: "claim"}
	p.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumeReleased, LastPhaseTransitionTime: new(metav1.NewTime(now.Add(-time.Hour)))}
}

// its makes the view's only PV one that was released an hour ago, and that the intent is up to date with.
func its(edits ...pvEdit) edit {
	edits = append([]pvEdit{anHourAgo}, edits...)
	return func(v *lifecycle.View) {
		v.PVs, v.NamedPV = []standing.PV{pv(edits...)}, new(pv(edits...))
		all(handled, noClaim, follows(edits...))(v)
	}
}

func delayed(d v1alpha1.Delay) pvEdit { return func(p *standing.PV) { p.Delay = d } }
func untimed(p *standing.PV)          { p.Status.LastPhaseTransitionTime = nil }
func failed(p *standing.PV)           { p.Status.Phase = corev1.VolumeFailed }
func usedAgain(p *standing.PV)        { p.Spec.ClaimRef.UID = "later" }
func reserved(p *standing.PV)         { kept(p); p.Spec.ClaimRef.UID = "" }

func classDelay(d v1alpha1.Delay) edit { return class(func(c *classpolicy.Terms) { c.Delay = d }) }

func recordedDelay(d v1alpha1.Delay) edit {
	return func(v *lifecycle.View) { v.Intent.Spec.DeletionDelay = d }
}

func seenReleased(d time.Duration) edit {
	return func(v *lifecycle.View) { v.Intent.Spec.ReleasedAt = new(metav1.NewTime(now.Add(-d))) }
}

// orderOnPV is an order that was given while the PV was Released by the intent's claim.
func orderOnPV(action v1alpha1.Action) edit {
	return all(order(action), func(v *lifecycle.View) { v.Intent.Spec.Order.ClaimUID = "claim" })
}

func TestDeletionDelay(t *testing.T) {
	decide(t, nextDeletion, its(), []decision{
		{"none", all(), "DeleteVolume"},
		{"none, and released by a clock that is ahead", its(func(p *standing.PV) { p.Status.LastPhaseTransitionTime.Time = now.Add(time.Hour) }), "DeleteVolume"},
		{"over", recordedDelay(minute), "DeleteVolume"},
		{"on the PV", its(delayed(twoHours)), "Postpone"},
		{"on the class, and so recorded", classDelay(twoHours), "WriteSpec"},
		{"recorded, and the class is gone", all(recordedDelay(twoHours), noClass), "Postpone"},
		{"recorded, and shortened on the class", all(recordedDelay(twoHours), classDelay(minute)), "Postpone"},
		{"on another PV of the volume", holder(second, anHourAgo, delayed(twoHours)), "Postpone"},
		{"the PV is being deleted", its(delayed(twoHours), terminating), "Postpone"},
		{"the PV could be deleted without its volume", its(delayed(twoHours), unfinalized), "ProtectPV"},
		{"the PV has no intent", all(its(delayed(twoHours)), func(v *lifecycle.View) { v.Intent.UID = "" }), "WriteSpec"},

		{"no time of release", its(delayed(minute), untimed), "WriteSpec"},
		{"first seen just now", all(its(delayed(minute), untimed), seenReleased(time.Second)), "Postpone"},
		{"first seen long ago", all(its(delayed(minute), untimed), seenReleased(time.Hour)), "DeleteVolume"},

		{"invalid on the PV", its(delayed(invalid)), "Warn"},
		{"invalid on a class that is gone", all(recordedDelay(invalid), noClass), "Warn"},
		{"corrected on the class", all(recordedDelay(invalid), classDelay(minute)), "DeleteVolume"},
	})
}

func TestADeletionThatHasWaitedNeedsDataOfItsOwn(t *testing.T) {
	shared, adopted := sharing(v1alpha1.DataSharingPossible), sharing("")
	newerClass := class(func(c *classpolicy.Terms) { c.Created = now })
	decide(t, nextDeletion, its(), []decision{
		{"no wait", shared, "DeleteVolume"},
		{"a delay", all(shared, its(delayed(twoHours))), "WriteSpec SharedData"},
		{"a delay that ended unseen", all(shared, recordedDelay(minute)), "WriteSpec SharedData"},
		{"a hold", all(shared, onHold), "WriteSpec SharedData"},
		{"a pause", all(shared, paused), "WriteSpec SharedData"},
		{"the wait is over", all(shared, heldAs(v1alpha1.ReasonSharedData)), "Warn"},
		{"the class shares now", all(recordedDelay(minute), class(func(c *classpolicy.Terms) { c.Sharing = v1alpha1.DataSharingPossible })), "WriteSpec SharedData"},
		{"an admin vouches for the class", all(shared, recordedDelay(minute), class(func(c *classpolicy.Terms) { c.Orphan = v1alpha1.OrphanPolicyDelete })), "DeleteVolume"},
		{"adopted, of a class that does not share", all(adopted, recordedDelay(minute)), "DeleteVolume"},
		{"adopted, and the class is newer", all(adopted, recordedDelay(minute), newerClass), "WriteSpec SharedData"},
		{"adopted, and the class is gone", all(adopted, recordedDelay(minute), noClass), "WriteSpec SharedData"},
		{"an order ends the hold", all(shared, heldAs(v1alpha1.ReasonSharedData), orderOnPV(v1alpha1.ActionDelete)), "DeleteVolume"},
	})
	decide(t, lifecycle.Next, all(its(), shared), []decision{
		{"an order does not wait", all(paused, orderOnPV(v1alpha1.ActionDelete)), "Refuse"},
	})
}

func TestPause(t *testing.T) {
	decide(t, nextDeletion, paused, []decision{
		{"a Released PV", its(), "Postpone"},
		{"one whose volume another PV has", all(its(), holder(second)), "Postpone"},
		{"an orphan", all(handled, lost(2*time.Minute)), "Wait"},
		{"an unusable volume", all(handled, unusable), "Wait"},
		{"an order", all(published, retaining, noClaim, order(v1alpha1.ActionDelete)), "Wait"},
		{"an order for a Released PV", all(its(kept), orderOnPV(v1alpha1.ActionDelete)), "Wait"},
		{"a deletion that has failed", all(its(), discarded), "Postpone"},
		{"one that the driver has confirmed", all(its(), discarded, func(v *lifecycle.View) { v.HasDeletionRecord = true }), "FinishDeletion"},
	})
}

func TestOrderToDeleteAReleasedPV(t *testing.T) {
	decide(t, nextDeletion, orderOnPV(v1alpha1.ActionDelete), []decision{
		{"under Retain", its(kept), "DeleteVolume"},
		{"in its delay", its(delayed(twoHours)), "DeleteVolume"},
		{"in the phase Failed", its(failed), "DeleteVolume"},
		{"used again, and released again", its(kept, usedAgain), "Wait"},
		{"reserved since", its(reserved), "Wait"},
		{"given when there was no PV", all(its(kept), order(v1alpha1.ActionDelete)), "Wait"},
		{"on hold", all(its(kept), onHold), "Wait"},
		{"attached", all(its(kept), attached), "Refuse"},
		{"another PV has the volume", all(its(kept), holder(second, released)), "Refuse"},
	})
	decide(t, lifecycle.Next, orderOnPV(v1alpha1.ActionDelete), []decision{
		{"used again, and released again", its(kept, usedAgain), "Refuse"},
		{"given when there was no PV", all(its(kept), order(v1alpha1.ActionDelete)), "Refuse"},
	})
}

func TestOrderToRestoreAReleasedPV(t *testing.T) {
	restore := orderOnPV(v1alpha1.ActionRestore)
	decide(t, nextDeletion, all(its(), restore), []decision{
		{"keeps a volume that is due", all(), "Wait"},
	})
	decide(t, nextDeletion, all(its(), holder(second, anHourAgo)), []decision{
		{"keeps it from another PV", sameHandle(follows(second), restore), "RemovePVAndIntent"},
	})
	decide(t, lifecycle.Next, restore, []decision{
		{"under Delete", its(), "Reserve"},
		{"under Retain", its(kept), "Reserve"},
		{"says the cache", all(its(), cached), "Confirm"},
		{"reserved", its(reserved), "WriteSpec"},
		{"being deleted", its(terminating), "Reserve"},
		{"being deleted, and reserved", its(terminating, reserved), "Wait Bound Restoring"},
		{"gone since", all(its(reserved), func(v *lifecycle.View) { v.PVs, v.NamedPV = nil, nil }), "Restore"},
		{"used again", its(usedAgain), "Refuse"},
		{"used again under Retain", its(kept, usedAgain), "Refuse"},
		{"marked", all(its(), discarded), "Refuse"},
		{"with another size", all(its(), func(v *lifecycle.View) { v.Intent.Spec.Order.Restore = &v1alpha1.Restore{FSType: "xfs"} }), "Refuse"},
	})
}

func TestAVolumeInUseKeepsItsClasssDelay(t *testing.T) {
	step := lifecycle.Next(view(published, holder(), cached, sharing(""), classDelay(twoHours)))
	if step.Action != lifecycle.WriteSpec || step.Spec.DeletionDelay != twoHours || step.Spec.DataSharing != v1alpha1.DataSharingNever {
		t.Errorf("got %s of %+v, want the delay and the class's verdict written", step.Action, step.Spec)
	}
}

func TestAMarkedVolumeSaysWhetherItWaits(t *testing.T) {
	decide(t, lifecycle.Next, all(its(), discarded), []decision{
		{"due", all(), "Wait"},
		{"paused", paused, "Wait Bound DeletionPaused"},
		{"on hold", onHold, "Wait Bound ReleasedOnHold"},
		{"its delay is over", reason(v1alpha1.ReasonDeletionDelayed), "Wait Bound"},
	})
}
