package lifecycle_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/classpolicy"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
	"github.com/volume-ledger/volume-ledger/pkg/standing"
)

func TestCallForWaitingClaim(t *testing.T) {
	edited := func(v *lifecycle.View) { v.Memory.RequestOutdated = true }
	decide(t, lifecycle.Next, prepared, []decision{
		{"first call needs no read", all(createdNothing, cached, recorded(0)), "Call"},
		{"class recreated during the record", all(createdNothing, cached, recorded(0), class(func(c *classpolicy.Terms) { c.ClassUID = "new" })), "Close"},
		{"first call needs the secret", all(createdNothing, func(v *lifecycle.View) { v.Memory.Prepared = false }), "Prepare"},
		{"another process writes doubt first", all(), "WriteSpec doubt"},
		{"repeat", inDoubt, "Call"},
		{"repeat reads uncached", all(inDoubt, cached), "Confirm"},
		{"second call of the recorder reads uncached", all(createdNothing, called, cached, recorded(0)), "Confirm"},
		{"doubt of another process ends certainty", all(createdNothing, inDoubt, cached, recorded(0)), "Confirm"},
		{"backoff", all(inDoubt, backingOff), "Wait"},
		{"fixed class ends the backoff", all(inDoubt, backingOff, prepared, class(func(c *classpolicy.Terms) { c.ClassUID = "new" })), "Call"},
		{"name has a provisioned PV", all(inDoubt, named()), "Publish"},
		{"name has a static PV", all(inDoubt, named(static)), "WriteSpec StaticPersistentVolume"},
		{"name has another driver's PV", all(inDoubt, named(otherDriver), heldAs(v1alpha1.ReasonStaticPersistentVolume)), "Wait Pending NameTaken"},
		{"intent has a handle", handled, "CreatePV"},
		{"no request", all(inDoubt, func(v *lifecycle.View) { v.Intent.Spec.Request = nil }), "Wait Pending CreateFailed"},
		{"class is gone", all(inDoubt, func(v *lifecycle.View) { v.Class = nil }), "Wait Pending ClassMissing"},
		{"class was recreated", all(inDoubt, edited), "Supersede"},
		{"class was recreated, too many copies", all(inDoubt, edited, func(v *lifecycle.View) { v.Copies = lifecycle.MaxCopies }), "Wait Pending CreateFailed"},
		{"intent of another node", all(inDoubt, otherNode), "Wait"},
		{"copy", all(inDoubt, suffixed), "Wait Orphaned PossibleDuplicate"},
		{"superseded", all(inDoubt, origin(v1alpha1.OriginSuperseded)), "Wait Orphaned PossibleDuplicate"},
		{"a hold does not keep the claim waiting", all(inDoubt, heldAs(v1alpha1.ReasonPersistentVolumeLost)), "Call"},
		{"claim was bound to the name", all(inDoubt, boundTo(name)), "WriteSpec PersistentVolumeLost"},
		{"claim was bound to the name, says the cache", all(inDoubt, boundTo(name), cached), "Confirm"},
		{"user set the volume name", all(inDoubt, func(v *lifecycle.View) { v.Claim.VolumeName = name }), "Call"},
	})
}

func TestReplayForOrphan(t *testing.T) {
	replaysLeft := func(left int32) edit {
		return func(v *lifecycle.View) {
			v.Intent.Status.Replays = &v1alpha1.Replays{Since: *v.Intent.Status.ClaimLostAt, Left: left}
		}
	}
	decide(t, lifecycle.Next, all(inDoubt, prepared, lost(time.Second)), []decision{
		{"plain", all(), "Call"},
		{"reads uncached", cached, "Confirm"},
		{"cache still shows the claim", all(cached, lost(2*time.Hour), waiting), "Wait Orphaned Unresolved"},
		{"on hold", onHold, "Call"},
		{"class retains", all(retaining, heldAs(v1alpha1.ReasonRetainPolicy)), "Call"},
		{"name has a PV", named(otherDriver), "WriteSpec StaticPersistentVolume"},
		{"backoff", backingOff, "Wait Orphaned Resolving"},
		{"failure is reported first", all(failedTry(lifecycle.Failed, lifecycle.Unchanged), func(v *lifecycle.View) { v.Memory.RetryAt = now }), "Wait Orphaned Resolving"},
		{"time is up", lost(time.Hour), "Wait Orphaned Unresolved"},
		{"one more may fail", replaysLeft(1), "Call"},
		{"the last has failed", all(replaysLeft(1), failedTry(lifecycle.Failed, lifecycle.Unchanged)), "Wait Orphaned Unresolved"},
		{"the last is still running", all(replaysLeft(1), failedTry(lifecycle.Running, lifecycle.Unchanged)), "Wait Orphaned Resolving"},
		{"none is left", replaysLeft(0), "Wait Orphaned Unresolved"},
		{"retry gives more", all(lost(time.Minute), replaysLeft(0), order(v1alpha1.ActionRetry)), "Call"},
		{"a graver hold replaces a lighter", all(heldAs(v1alpha1.ReasonPolicyHold), named(static)), "WriteSpec StaticPersistentVolume"},
		{"retry starts the time afresh", all(lost(time.Hour), order(v1alpha1.ActionRetry)), "Call"},
		{"has a handle", handled, "Wait Orphaned GracePeriod"},
		{"imported", imported, "WriteSpec Imported"},
		{"class was not checked", all(sharing(""), retaining, heldAs(v1alpha1.ReasonRetainPolicy)), "Wait Orphaned RetainPolicy"},
		{"stale", heldAs(v1alpha1.ReasonStale), "Wait Orphaned Stale"},
		{"shares data", sharing(v1alpha1.DataSharingAlways), "WriteSpec SharedData"},
		{"stale and ordered deleted", all(heldAs(v1alpha1.ReasonStale), order(v1alpha1.ActionDelete)), "Call"},
		{"stale and retried", all(heldAs(v1alpha1.ReasonStale), order(v1alpha1.ActionRetry)), "Refuse"},
		{"lost PV and ordered deleted", all(heldAs(v1alpha1.ReasonPersistentVolumeLost), order(v1alpha1.ActionDelete)), "Refuse"},
		{"copy and ordered deleted", all(suffixed, order(v1alpha1.ActionDelete)), "Refuse"},
	})
}

func TestLosingTheClaim(t *testing.T) {
	decide(t, lifecycle.Next, all(inDoubt, noClaim), []decision{
		{"gone", all(), "WriteStatus Orphaned Resolving"},
		{"gone, says the cache", cached, "Confirm"},
		{"recreated", recreated, "WriteStatus Orphaned Resolving"},
		{"bound elsewhere", boundTo("another"), "WriteSpec ClaimBoundElsewhere"},
		{"bound to another volume of the name", all(handled, boundTo(name), named(otherVolume)), "WriteSpec ClaimBoundElsewhere"},
		{"unattended for long", recorded(2 * time.Hour), "WriteSpec Stale"},
		{"other provisioner", func(v *lifecycle.View) { v.Sidecar.AtStart.OtherProvisionerUntil = now }, "WriteSpec Stale"},
		{"seen by this process", all(recorded(2*time.Hour), func(v *lifecycle.View) { v.Seen.ClaimWaiting = true }), "WriteStatus Orphaned Resolving"},
		{"tried of late", all(recorded(2*time.Hour), func(v *lifecycle.View) {
			v.Intent.Status.LastError = &v1alpha1.Failure{Time: metav1.NewTime(now)}
		}), "WriteStatus Orphaned Resolving"},
		{"its PV comes first", named(released), "Publish"},
		{"its PV came and went", all(handled, func(v *lifecycle.View) { v.Seen.OwnPV = true }), "WriteSpec PersistentVolumeLost"},
	})
}

func TestCreatePV(t *testing.T) {
	decide(t, lifecycle.Next, all(), []decision{
		{"right after the call", all(made, cached), "CreatePV"},
		{"PV is there", all(made, named(), holder()), "WriteSpec handle published"},
		{"name is another volume's", all(made, named()), "WriteSpec handle"},
		{"claim is gone", all(made, noClaim), "WriteSpec handle"},
		{"unusable", all(unusable, made), "WriteSpec handle"},
		{"held meanwhile", all(made, heldAs(v1alpha1.ReasonStale)), "CreatePV"},
		{"creating it has failed", all(made, failedTry(lifecycle.Failed, lifecycle.Unchanged)), "WriteSpec handle"},
		{"another node has served the claim", all(made, named(elsewhere), holder(elsewhere)), "Supersede"},
		{"the reply to storing the handle was lost", all(made, handled), "WriteSpec"},
		{"an operator gave another handle", all(made, func(v *lifecycle.View) { v.Intent.Spec.VolumeHandle = "vol-2" }), "RecordCopy"},

		{"stored handle", handled, "CreatePV"},
		{"stored handle, says the cache", all(handled, cached), "Confirm"},
		{"stored handle, unusable", all(handled, unusable), "Wait Orphaned Deleting"},
		{"stored handle, unusable and held", all(handled, unusable, onHold), "Supersede"},
		{"stored handle, discarded", all(handled, unusable, discarded), "Wait"},
		{"stored handle, name taken", all(handled, named(otherVolume), heldAs(v1alpha1.ReasonStaticPersistentVolume)), "Wait Pending NameTaken"},
		{"stored handle, PV is there", all(handled, named(), holder()), "Publish"},
		{"stored handle, PV has been there", published, "Supersede"},
	})
}

func TestCloseWithoutVolume(t *testing.T) {
	refused := failedTry(lifecycle.Refused, lifecycle.Unchanged)
	decide(t, lifecycle.Next, createdNothing, []decision{
		{"refused", refused, "Close"},
		{"refused, in doubt", all(inDoubt, refused), "Wait Pending CreateFailed"},
		{"refused, recorded by another process", all(refused, func(v *lifecycle.View) { v.Memory.CreatedNothing = false }), "WriteSpec doubt"},
		{"refused, with a handle", all(handled, refused), "Wait Pending CreateFailed"},
		{"refused after a failure", all(failedTry(lifecycle.Failed, lifecycle.Unchanged), refused), "WriteSpec doubt"},
		{"running", failedTry(lifecycle.Running, lifecycle.Unchanged), "WriteSpec doubt"},
		{"claim lost before any call", noClaim, "Close"},
		{"PV had the name before any call", named(), "Close"},
		{"PV has the name after a call", all(inDoubt, named()), "Publish"},
	})
}

func TestFollowTheVolume(t *testing.T) {
	decide(t, lifecycle.Next, all(handled, lost(time.Second)), []decision{
		{"orphan has a PV", holder(second), "WriteSpec StaticPersistentVolume"},
		{"held orphan has a Bound PV", all(heldAs(v1alpha1.ReasonStaticPersistentVolume), holder(second)), "WriteSpec published"},
		{"held orphan has a Released PV", all(heldAs(v1alpha1.ReasonStaticPersistentVolume), holder(second, released)), "Wait Orphaned StaticPersistentVolume"},
		{"copy has its successor's PV", all(suffixed, holder()), "Close"},
		{"copy's handle is another volume on another node", all(suffixed, holder(elsewhere)), "Wait Orphaned PossibleDuplicate"},
		{"orphan has a PV, says the cache", all(holder(second), cached), "Confirm"},
		{"untracked has an intent", all(origin(v1alpha1.OriginAudit), sameHandle()), "Close"},
		{"untracked has an intent, says the cache", all(origin(v1alpha1.OriginAudit), sameHandle(), cached), "Confirm"},
		{"untracked on hold has an intent", all(origin(v1alpha1.OriginAudit), onHold, sameHandle()), "Wait Orphaned Untracked"},
		{"untracked twice", all(origin(v1alpha1.OriginAudit), sameHandle(origin(v1alpha1.OriginAudit))), "Wait Orphaned Untracked"},
		{"orphan has a sameHandle", sameHandle(), "Wait Orphaned GracePeriod"},

		{"bound", all(published, holder(), holder(second)), "Wait Bound"},
		{"PV lost", published, "Wait Orphaned PersistentVolumeLost"},
		{"PV lost, says the cache", all(published, cached), "Confirm"},
		{"retained", all(published, retaining), "Wait Retained"},
		{"imported", all(published, retaining, imported), "Wait Orphaned Imported"},
		{"taken over", all(published, retaining, holder(second)), "WriteSpec published"},
		{"taken over, says the cache", all(published, holder(second), cached), "Confirm"},
		{"another intent follows the other PV", all(published, holder(second), sameHandle(follows(second))), "Close"},
		{"the same, on hold", all(published, retaining, onHold, holder(second), sameHandle(follows(second))), "Wait Retained"},
		{"policy changed", all(published, holder(kept)), "WriteSpec"},
		{"PV went while no sidecar ran", all(published, func(v *lifecycle.View) {
			v.Intent.Status.Phase, v.Sidecar.AtStart.PVGone = v1alpha1.PhaseBound, sets.New[types.UID]("pv")
		}), "WriteSpec probably deleted"},
		{"other PV was never Bound", all(published, retaining, holder(second, released)), "Wait Retained"},
	})
}

func TestSupersede(t *testing.T) {
	outdatedFor := func(d time.Duration) edit {
		return func(v *lifecycle.View) { v.Intent.Status.OutdatedAt = &metav1.Time{Time: now.Add(-d)} }
	}
	replaced := failedTry(lifecycle.Failed, lifecycle.Replaced)
	movedHere := all(otherNode, func(v *lifecycle.View) { v.Claim.SelectedNode = "here" })
	full := func(v *lifecycle.View) { v.Copies = lifecycle.MaxCopies }
	decide(t, lifecycle.Next, inDoubt, []decision{
		{"refused and drifted", failedTry(lifecycle.Refused, lifecycle.Drifted), "Supersede"},
		{"failed and drifted", failedTry(lifecycle.Failed, lifecycle.Drifted), "Wait Pending CreateFailed"},
		{"failed and replaced", replaced, "Supersede"},
		{"failed and replaced, says the cache", all(replaced, cached), "Confirm"},
		{"has a handle", all(handled, replaced), "Wait Pending CreateFailed"},
		{"too many copies", all(replaced, full), "Wait Pending CreateFailed"},
		{"running for a while", all(failedTry(lifecycle.Running, lifecycle.Replaced), outdatedFor(9*time.Minute)), "Wait Pending Creating"},
		{"running for too long", all(failedTry(lifecycle.Running, lifecycle.Replaced), outdatedFor(10*time.Minute)), "Supersede"},
		{"claim has moved to this node", movedHere, "Supersede"},
		{"claim has moved, but the name has a PV", all(movedHere, named(elsewhere)), "Wait"},
		{"another provisioner has served it here", all(otherNode, named()), "Supersede"},
		{"its own node is about to publish", all(otherNode, named(func(p *standing.PV) { p.CreatedByLedger = true })), "Wait"},
		{"claim has moved, too many copies", all(movedHere, full), "Wait"},
	})
}

func TestOrders(t *testing.T) {
	del, restore := order(v1alpha1.ActionDelete), order(v1alpha1.ActionRestore)
	decide(t, lifecycle.Next, all(lost(time.Second), inDoubt), []decision{
		{"delete", all(handled, retaining, heldAs(v1alpha1.ReasonRetainPolicy), del), "Wait Orphaned Deleting"},
		{"for another object", all(handled, del, orderForAnother), "Refuse"},
		{"on hold", all(handled, onHold, del), "Refuse"},
		{"another handle", all(handled, del, orderHandle("vol-2")), "Refuse"},
		{"gives the handle", all(del, orderHandle(handle)), "WriteSpec handle"},
		{"gives the handle, says the cache", all(del, orderHandle(handle), cached), "Confirm"},
		{"gives the handle of a PV", all(suffixed, del, orderHandle(handle), holder(second)), "Refuse"},
		{"gives the handle of an intent", all(del, orderHandle(handle), sameHandle()), "Refuse"},
		{"delete with no handle, while a PV has its folder", all(del, mentioned, heldAs(v1alpha1.ReasonStaticPersistentVolume)), "Refuse"},
		{"restore does not lift the hold of a Released PV", all(published, onHold, restore, named(released), holder(released)), "Refuse"},
		{"restore", all(handled, restore), "Restore"},
		{"restore, says the cache", all(handled, restore, cached), "Confirm"},
		{"restore without a handle", restore, "Refuse"},
		{"restore under a name that is taken", all(suffixed, handled, restore, named(static, otherVolume)), "Refuse"},
		{"restore while the claim waits", all(handled, restore, waiting), "Refuse"},
		{"restore of a discarded volume", all(handled, discarded, restore), "Refuse"},
	})
}
