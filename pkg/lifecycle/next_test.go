package lifecycle_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/driver"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

func TestCallForWaitingClaim(t *testing.T) {
	justRecorded := all(recorded(time.Second), func(v *lifecycle.View) { v.Policy.Started = now.Add(-time.Hour) })
	decide(t, lifecycle.Next, prepared, []decision{
		{"first call needs no read", all(certain, cached, recorded(0)), "Call"},
		{"late first call checks the intent", all(certain, cached), "Call if unchanged"},
		{"first call needs the secret", all(certain, func(v *lifecycle.View) { v.Memory.Prepared = false }), "Prepare"},
		{"another process writes doubt first", all(), "Write doubt"},
		{"another process leaves the recorder its turn", justRecorded, "Rest"},
		{"repeat", inDoubt, "Call"},
		{"repeat reads past the cache", all(inDoubt, cached), "Confirm"},
		{"second call of the recorder reads past the cache", all(certain, called, cached, recorded(0)), "Confirm"},
		{"doubt of another process ends certainty", all(certain, inDoubt, cached, recorded(0)), "Confirm"},
		{"backoff", all(inDoubt, backingOff), "Rest"},
		{"mended class ends the backoff", all(inDoubt, backingOff, prepared, class(lifecycle.Terms{ClassUID: "new"})), "Call"},
		{"name has a provisioned PV", all(inDoubt, named()), "Publish"},
		{"name has a static PV", all(inDoubt, named(static)), "Write Stale"},
		{"name has another driver's PV", all(inDoubt, named(alien)), "Rest Pending NameTaken"},
		{"intent has a handle", handled, "CreatePV"},
		{"no request", all(inDoubt, func(v *lifecycle.View) { v.Intent.Spec.Request = nil }), "Rest Pending CreateFailed"},
		{"intent of another node", all(inDoubt, foreign), "Rest"},
		{"copy", all(inDoubt, suffixed), "Rest Orphaned PossibleDuplicate"},
		{"superseded", all(inDoubt, origin(v1alpha1.OriginSuperseded)), "Rest Orphaned PossibleDuplicate"},
		{"held", all(inDoubt, heldAs(v1alpha1.ReasonPersistentVolumeLost)), "Rest Orphaned PersistentVolumeLost"},
		{"claim was bound to the name", all(inDoubt, boundTo(name)), "Write PersistentVolumeLost"},
		{"claim was bound to the name, says the cache", all(inDoubt, boundTo(name), cached), "Confirm"},
		{"user set the volume name", all(inDoubt, func(v *lifecycle.View) { v.Claim.VolumeName = name }), "Call"},
	})
}

func TestReplayForOrphan(t *testing.T) {
	decide(t, lifecycle.Next, all(inDoubt, prepared, lost(time.Second)), []decision{
		{"plain", all(), "Call"},
		{"reads past the cache", cached, "Confirm"},
		{"cache still shows the claim", all(cached, lost(2*time.Hour), waiting), "Rest Orphaned Unresolved"},
		{"on hold", onHold, "Call"},
		{"class retains", retaining, "Call"},
		{"name has a PV", named(alien), "Rest Orphaned NameTaken"},
		{"backoff", backingOff, "Rest Orphaned Resolving"},
		{"failure is reported first", all(setback(driver.Failed, lifecycle.Unchanged), func(v *lifecycle.View) { v.Memory.RetryAt = now }), "Rest Orphaned Resolving"},
		{"time is up", lost(time.Hour), "Rest Orphaned Unresolved"},
		{"retry starts the time afresh", all(lost(time.Hour), order(v1alpha1.ActionRetry)), "Call"},
		{"has a handle", handled, "Rest Orphaned GracePeriod"},
		{"imported", imported, "Rest Orphaned Imported"},
		{"stale", heldAs(v1alpha1.ReasonStale), "Rest Orphaned Stale"},
		{"shares data", sharing(v1alpha1.DataSharingAlways), "Rest Orphaned SharedData"},
		{"namesake is remembered", all(sharing(v1alpha1.DataSharingByClaimName), recreated), "Write SharedData"},
		{"stale and ordered deleted", all(heldAs(v1alpha1.ReasonStale), order(v1alpha1.ActionDelete)), "Call"},
		{"stale and retried", all(heldAs(v1alpha1.ReasonStale), order(v1alpha1.ActionRetry)), "Refuse"},
		{"lost PV and ordered deleted", all(heldAs(v1alpha1.ReasonPersistentVolumeLost), order(v1alpha1.ActionDelete)), "Refuse"},
		{"copy and ordered deleted", all(suffixed, order(v1alpha1.ActionDelete)), "Refuse"},
	})
}

func TestLosingTheClaim(t *testing.T) {
	decide(t, lifecycle.Next, all(inDoubt, noClaim), []decision{
		{"gone", all(), "Report Orphaned Resolving"},
		{"gone, says the cache", cached, "Confirm"},
		{"recreated", recreated, "Report Orphaned Resolving"},
		{"bound elsewhere", boundTo("another"), "Report Orphaned Resolving"},
		{"bound to another volume of the name", all(handled, boundTo(name), named()), "Report Orphaned Resolving"},
		{"unattended for long", recorded(2 * time.Hour), "Write Stale"},
		{"rival provisioner", func(v *lifecycle.View) { v.Policy.RivalUntil = now }, "Write Stale"},
		{"seen by this process", all(recorded(2*time.Hour), func(v *lifecycle.View) { v.Memory.SawClaim = true }), "Report Orphaned Resolving"},
		{"tried of late", all(recorded(2*time.Hour), func(v *lifecycle.View) {
			v.Intent.Status.LastError = &v1alpha1.Failure{Time: metav1.NewTime(now)}
		}), "Report Orphaned Resolving"},
		{"its PV comes first", named(released), "Publish"},
	})
}

func TestCreatePV(t *testing.T) {
	decide(t, lifecycle.Next, all(), []decision{
		{"right after the call", all(made, cached), "CreatePV"},
		{"PV is there", all(made, named(), holder()), "Write handle published"},
		{"name is another volume's", all(made, named()), "Write handle"},
		{"claim is gone", all(made, noClaim), "Write handle"},
		{"unusable", all(unusable, made), "Write handle"},
		{"held meanwhile", all(made, heldAs(v1alpha1.ReasonStale)), "Write handle"},
		{"creating it has failed", all(made, setback(driver.Failed, lifecycle.Unchanged)), "Write handle"},
		{"another process stored the handle", all(made, handled), "Write"},
		{"another process stored another handle", all(made, func(v *lifecycle.View) { v.Intent.Spec.VolumeHandle = "vol-2" }), "RecordStray"},

		{"stored handle", handled, "CreatePV"},
		{"stored handle, says the cache", all(handled, cached), "Confirm"},
		{"stored handle, unusable", all(handled, unusable), "Rest Orphaned Deleting"},
		{"stored handle, discarded", all(handled, discarded), "Rest"},
		{"stored handle, name taken", all(handled, named()), "Rest Pending NameTaken"},
		{"stored handle, PV is there", all(handled, named(), holder()), "Publish"},
		{"stored handle, PV has been there", published, "SetAside"},
	})
}

func TestCloseWithoutVolume(t *testing.T) {
	refused := setback(driver.Refused, lifecycle.Unchanged)
	decide(t, lifecycle.Next, certain, []decision{
		{"refused", refused, "Close"},
		{"refused, in doubt", all(inDoubt, refused), "Rest Pending CreateFailed"},
		{"refused, recorded by another process", all(refused, func(v *lifecycle.View) { v.Memory.Certain = false }), "Write doubt"},
		{"refused, with a handle", all(handled, refused), "Rest Pending CreateFailed"},
		{"refused after a failure", all(setback(driver.Failed, lifecycle.Unchanged), refused), "Write doubt"},
		{"running", setback(driver.Running, lifecycle.Unchanged), "Write doubt"},
		{"claim lost before any call", noClaim, "Close"},
		{"PV had the name before any call", named(), "Close"},
		{"PV has the name after a call", all(inDoubt, named()), "Publish"},
	})
}

func TestCloseForAnotherOwner(t *testing.T) {
	retained := func(since time.Duration) edit {
		return func(v *lifecycle.View) {
			v.Intent.Status.Phase, v.Intent.Status.PhaseChangedAt = v1alpha1.PhaseRetained, &metav1.Time{Time: now.Add(-since)}
		}
	}
	decide(t, lifecycle.Next, all(handled, lost(time.Second)), []decision{
		{"orphan has a PV", holder(second), "Close"},
		{"orphan has a PV, says the cache", all(holder(second), cached), "Confirm"},
		{"orphan's handle is another volume on another node", holder(second, elsewhere), "Rest Orphaned GracePeriod"},
		{"untracked has an intent", all(origin(v1alpha1.OriginAudit), twin()), "Close"},
		{"untracked has an intent, says the cache", all(origin(v1alpha1.OriginAudit), twin(), cached), "Confirm"},
		{"untracked on hold has an intent", all(origin(v1alpha1.OriginAudit), onHold, twin()), "Rest Orphaned Untracked"},
		{"imported mark has a PV", all(discarded, imported, holder(second)), "Close"},
		{"imported mark has a PV, says the cache", all(discarded, imported, holder(second), cached), "Confirm"},
		{"untracked twice", all(origin(v1alpha1.OriginAudit), twin(origin(v1alpha1.OriginAudit))), "Rest Orphaned Untracked"},
		{"orphan has a twin", twin(), "Rest Orphaned GracePeriod"},

		{"bound", all(published, holder(), holder(second)), "Rest Bound"},
		{"PV lost", published, "Rest Orphaned PersistentVolumeLost"},
		{"PV lost, says the cache", all(published, cached), "Confirm"},
		{"retained", all(published, retaining), "Rest Retained"},
		{"imported", all(published, retaining, imported), "Rest Orphaned Imported"},
		{"taken over", all(published, retaining, holder(second)), "Close"},
		{"taken over, says the cache", all(published, holder(second), cached), "Confirm"},
		{"other PV is going", all(published, retaining, holder(second, terminating)), "Rest Retained"},
		{"other PV is doomed", all(published, retaining, holder(second, released)), "Rest Retained"},
		{"other PV was there all along", all(published, retaining, shared, holder(second)), "Rest Retained"},
		{"other PV is older than the retention", all(published, retaining, shared, retained(0), holder(second)), "Rest Retained"},
		{"other PV may be newer only by the clocks", all(published, retaining, shared, retained(30*time.Second), holder(second)), "Rest Retained"},
		{"other PV is newer than the retention", all(published, retaining, shared, retained(time.Hour), holder(second)), "Close"},
	})
}

func TestSupersede(t *testing.T) {
	outdatedFor := func(d time.Duration) edit {
		return func(v *lifecycle.View) { v.Intent.Status.OutdatedAt = &metav1.Time{Time: now.Add(-d)} }
	}
	replaced := setback(driver.Failed, lifecycle.Replaced)
	movedHere := all(foreign, func(v *lifecycle.View) { v.Claim.SelectedNode = "here" })
	full := func(v *lifecycle.View) { v.Copies = lifecycle.MaxCopies }
	decide(t, lifecycle.Next, inDoubt, []decision{
		{"refused and drifted", setback(driver.Refused, lifecycle.Drifted), "SetAside"},
		{"failed and drifted", setback(driver.Failed, lifecycle.Drifted), "Rest Pending CreateFailed"},
		{"failed and replaced", replaced, "SetAside"},
		{"failed and replaced, says the cache", all(replaced, cached), "Confirm"},
		{"has a handle", all(handled, replaced), "Rest Pending CreateFailed"},
		{"too many copies", all(replaced, full), "Rest Pending CreateFailed"},
		{"running for a while", all(setback(driver.Running, lifecycle.Replaced), outdatedFor(9*time.Minute)), "Rest Pending Creating"},
		{"running for too long", all(setback(driver.Running, lifecycle.Replaced), outdatedFor(10*time.Minute)), "SetAside"},
		{"claim has moved to this node", movedHere, "SetAside"},
		{"claim has moved, but the name has a PV", all(movedHere, named()), "Rest"},
		{"claim has moved, too many copies", all(movedHere, full), "Rest"},
	})
}

func TestOrders(t *testing.T) {
	del, restore := order(v1alpha1.ActionDelete), order(v1alpha1.ActionRestore)
	decide(t, lifecycle.Next, all(lost(time.Second), inDoubt), []decision{
		{"delete", all(handled, retaining, del), "Rest Orphaned Deleting"},
		{"for another object", all(handled, del, orderForAnother), "Refuse"},
		{"on hold", all(handled, onHold, del), "Refuse"},
		{"another handle", all(handled, del, orderHandle("vol-2")), "Refuse"},
		{"gives the handle", all(del, orderHandle(handle)), "Write handle"},
		{"gives the handle, says the cache", all(del, orderHandle(handle), cached), "Confirm"},
		{"gives the handle of a PV", all(del, orderHandle(handle), holder(second)), "Refuse"},
		{"gives the handle of an intent", all(del, orderHandle(handle), twin()), "Refuse"},
		{"restore", all(handled, restore), "Restore"},
		{"restore, says the cache", all(handled, restore, cached), "Confirm"},
		{"restore without a handle", restore, "Refuse"},
		{"restore under a name that is taken", all(handled, restore, named(static)), "Refuse"},
		{"restore while the claim waits", all(handled, restore, waiting), "Refuse"},
		{"restore of a discarded volume", all(handled, discarded, restore), "Refuse"},
	})
}

func TestPinsSource(t *testing.T) {
	for _, c := range []struct {
		name                    string
		given                   edit
		terminating, idle, want bool
	}{
		{name: "pending", given: all(), want: true},
		{name: "idle", given: all(), idle: true, want: true},
		{name: "terminating", given: all(), terminating: true, want: true},
		{name: "terminating and idle", given: all(), terminating: true, idle: true},
		{name: "claim lost", given: lost(time.Second), want: true},
		{name: "held but replayed", given: reason(v1alpha1.ReasonPolicyHold), want: true},
		{name: "no longer replayed", given: reason(v1alpha1.ReasonUnresolved)},
		{name: "replayed by order", given: all(reason(v1alpha1.ReasonStale), order(v1alpha1.ActionDelete)), want: true},
		{name: "name taken", given: reason(v1alpha1.ReasonNameTaken)},
		{name: "has a handle", given: handled},
		{name: "copy", given: suffixed},
		{name: "snapshot", given: func(v *lifecycle.View) { v.Intent.Spec.Source.Kind = v1alpha1.SourceKindSnapshot }},
	} {
		if got := lifecycle.PinsSource(view(clone, c.given).Intent, c.terminating, c.idle); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}
