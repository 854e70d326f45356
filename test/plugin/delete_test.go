package plugin_test

import (
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestDeleteActsOnlyAfterConfirmation(t *testing.T) {
	o := start(t, holdPolicy)
	orphan := o.orphan("data", ledgerv1.ReasonPolicyHold)

	o.run("delete", orphan.Name, "--dry-run", "--yes").want(0, orphan.Spec.VolumeHandle, "nothing was changed")
	o.run("delete", orphan.Name).want(1, "pass --yes")
	o.converse(nothing, "", "delete", orphan.Name).want(1, "not confirmed")
	o.converse(nothing, "n", "delete", orphan.Name).want(1, "not confirmed")
	o.wantUntouched(orphan)
	o.wantVolumes(1)

	o.converse(nothing, "y", "delete", "pvc/data").want(0, "deleted volume "+orphan.Spec.VolumeHandle).without("WARNING")
	o.wantVolumes(0)
	o.WaitEmpty()
}

func TestAFilterDeletesDataOnlyIfItGivesTheReason(t *testing.T) {
	o := start(t, holdPolicy)
	_, _, live := o.inUse("live")
	kept := o.retained("kept")
	first, second := o.orphan("first", ledgerv1.ReasonPolicyHold), o.orphan("second", ledgerv1.ReasonPolicyHold)

	o.ofDriver("delete", "--older-than", "1d", "--yes").want(0, "Nothing to do")
	o.wantVolumes(4)

	o.ofDriver("delete", "--yes", "-o", "json").want(0, "--reason Retained").
		wantResults(map[string]string{first.Name: "Done", second.Name: "Done", kept.Name: "Skipped"})
	o.wantVolumes(2)

	byReason := []string{"delete", "--driver", o.DriverName, "--reason", "Retained"}
	o.converse(nothing, "y", byReason...).want(1, "CAN HOLD DATA", "not confirmed")
	o.Driver.WantIntact(kept.Spec.VolumeHandle)
	o.converse(nothing, "delete", byReason...).want(0)
	o.wantVolumes(1)
	o.Driver.WantIntact(live.Spec.VolumeHandle)
}

func TestPartialFailureExitsNonZeroAndDoesTheRest(t *testing.T) {
	o := start(t, holdPolicy)
	_, pv, live := o.inUse("live")
	orphan := o.orphan("lost", ledgerv1.ReasonPolicyHold)

	o.run("delete", live.Name, "no-such-intent", orphan.Name, orphan.Name, "--yes").
		want(1, "PersistentVolume "+pv.Name+" names its volume", "kubectl delete pvc live -n "+o.Namespace, `name or handle "no-such-intent"`, "2 of 3 did not succeed")
	o.wantVolumes(1)
	o.wantUntouched(live)
	o.Driver.WantIntact(live.Spec.VolumeHandle)
}

func TestDeleteDoesNotChooseAmongClaimsOfOneName(t *testing.T) {
	o := start(t)
	old := o.retained("data")
	_, _, present := o.inUse("data")

	o.run("delete", "pvc/data", "--yes").want(1, "matches 2 intents")
	o.wantUntouched(old, present)
}

func TestAnOrderIsOnlyForTheIntentThatWasListed(t *testing.T) {
	for _, verb := range []string{"delete", "restore", "hold", "forget"} {
		t.Run(verb, func(t *testing.T) {
			o := start(t, holdPolicy)
			listed := o.orphan("data", ledgerv1.ReasonPolicyHold)
			o.sidecar.Kill()
			sameName := &harness.Intent{ObjectMeta: metav1.ObjectMeta{Name: listed.Name, Labels: listed.Labels}, Spec: listed.Spec}
			replace := func() {
				o.DeleteAndWait(listed)
				o.Create(sameName)
				o.UpdateStatus(sameName, func() { sameName.Status = listed.Status })
			}

			o.converse(replace, "y", verb, listed.Name).want(1, "another intent has taken its name")
			o.wantUntouched(sameName)
		})
	}
}

func TestDeleteFailsIfTheIntentChangedWhileTheOperatorRead(t *testing.T) {
	o := start(t, longGrace)
	orphan := o.orphan("data", ledgerv1.ReasonGracePeriod)

	colleague := func() { o.run("hold", orphan.Name, "--yes").want(0) }
	o.converse(colleague, "y", "delete", orphan.Name).want(1, "changed since it was listed")
	if o.Refresh(orphan); !orphan.Spec.Hold || orphan.Spec.Order != nil {
		t.Fatalf("the colleague's hold was overridden: %+v", orphan.Spec)
	}

	o.WaitFor(orphan, "shows the hold", func() bool { return orphan.Status.Reason == ledgerv1.ReasonPolicyHold })
	o.run("release", orphan.Name, "--yes").want(0)
	o.WaitFor(orphan, "is in its grace period", func() bool { return orphan.Status.Reason == ledgerv1.ReasonGracePeriod })
	label := func() { o.Update(orphan, func() { orphan.Labels["team"] = "storage" }) }
	o.converse(label, "y", "delete", orphan.Name).want(0)
	o.wantVolumes(0)
}

// unresolved is an orphan whose driver makes the volume and then fails, until the rule is released.
func unresolved(t *testing.T) (*operator, *harness.Intent, harness.Rule) {
	t.Helper()
	o := start(t, "--orphan-resolve-timeout=3s")
	o.inUse("live")
	fault := o.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect, Code: codes.Internal, Message: "the array is on fire"})
	claim := o.Claim("data", o.class).Create()
	fault.Wait(1)
	o.DeleteAndWait(claim)
	return o, o.WaitReason(claim, ledgerv1.ReasonUnresolved), fault
}

func TestDeleteWithAHandleFoundByHand(t *testing.T) {
	o, orphan, _ := unresolved(t)
	volumes := o.Driver.WaitVolumes(2)
	live, leaked := volumes[0], volumes[1]
	o.run("explain", orphan.Name).want(0, "name or tag "+leaked.Name, "the array is on fire", "delete "+orphan.Name+" --handle HANDLE")

	o.run("delete", orphan.Name, "--handle", live.ID, "--yes").want(1, "is the volume of PersistentVolume")
	o.wantUntouched(orphan)

	o.run("delete", orphan.Name, "--handle", leaked.ID, "--yes").want(0, "CAN HOLD DATA", "deleted volume "+leaked.ID)
	o.wantVolumes(1)
	o.Driver.WantIntact(live.ID)
}

func TestTheSidecarsRefusalIsReported(t *testing.T) {
	o, orphan, _ := unresolved(t)
	leaked := o.Driver.WaitVolumes(2)[1]

	importByHand := func() { o.CreateStaticPV("imported", leaked.ID) }
	o.converse(importByHand, "delete", "delete", orphan.Name, "--handle", leaked.ID).want(1, "the sidecar refused", o.Name("imported"))
	o.wantVolumes(2)
	o.run("explain", orphan.Name).want(0, "the sidecar refused")
}

func TestDeleteWithoutAHandleReplays(t *testing.T) {
	o, orphan, fault := unresolved(t)
	fault.Release()

	o.run("delete", orphan.Name, "--yes").want(0, "repeat the call")
	o.wantVolumes(1)
}

func TestAnOrderOutlastsTheWaitForAnAbsentSidecar(t *testing.T) {
	o := start(t, holdPolicy)
	ordered, withdrawn := o.orphan("ordered", ledgerv1.ReasonPolicyHold), o.orphan("withdrawn", ledgerv1.ReasonPolicyHold)
	o.sidecar.Kill()

	o.run("delete", ordered.Name, "--yes", "--timeout", "1s").want(1, "no sidecar has answered", "order stays on the intent")
	o.run("retry", ordered.Name, "--yes", "--timeout", "0").want(0, "open Delete order")
	o.run("delete", withdrawn.Name, "--yes", "--timeout", "0").want(0, "ordered")
	o.run("hold", withdrawn.Name, "--yes").want(0, "withdrawn")
	o.wantVolumes(2)

	o.sidecar.Restart()
	o.WaitGone(ordered)
	o.waitReconciled(withdrawn)
	if left := o.Driver.Volumes(); len(left) != 1 || left[0].ID != withdrawn.Spec.VolumeHandle {
		t.Errorf("the backend has %v, want only %s", left, withdrawn.Spec.VolumeHandle)
	}
}

func TestAForgottenIntentIsNotReportedAsADeletedVolume(t *testing.T) {
	o := start(t, holdPolicy)
	orphan := o.orphan("data", ledgerv1.ReasonPolicyHold)
	o.sidecar.Kill()

	waiting := make(chan reply, 1)
	go func() { waiting <- o.run("delete", orphan.Name, "--yes") }()
	ordered := orphan.DeepCopy()
	o.WaitFor(ordered, "has the order", func() bool { return ordered.Spec.Order != nil })
	o.Delete(ordered)
	(<-waiting).want(1, "no deletion is on record")
}

func TestDeleteOfManyVolumes(t *testing.T) {
	const many = 100
	o := start(t, audit)
	_, _, live := o.inUse("live")
	o.untracked(many)

	o.ofDriver("delete", "--reason", "Untracked", "--yes").want(0, "100 of 100 volumes CAN HOLD DATA", "100 done")
	o.wantVolumes(1)
	o.Driver.WantIntact(live.Spec.VolumeHandle)
}

func TestInterruptingTheWaitSaysThatTheOrderStays(t *testing.T) {
	o := start(t, holdPolicy)
	orphan := o.orphan("data", ledgerv1.ReasonPolicyHold)
	o.sidecar.Kill()

	cmd := o.command("delete", orphan.Name, "--yes", "-o", "json")
	interrupt := func() {
		if err := cmd.Process.Signal(os.Interrupt); err != nil {
			t.Error(err)
		}
	}
	o.interact(cmd, interrupt, "", "for the sidecar.\n").want(1, `"result": "Unfinished"`, "order stays on the intent")
	o.sidecar.Restart()
	o.WaitEmpty()
}

func (o *operator) deletionOf(in *harness.Intent) ledgerv1.DeletionSpec {
	o.t.Helper()
	record := &ledgerv1.VolumeDeletion{ObjectMeta: metav1.ObjectMeta{Name: string(in.UID)}}
	o.Refresh(record)
	return record.Spec
}

func TestDeleteIsDoneOnARecordThatNamesTheOperator(t *testing.T) {
	o := start(t)
	kept := o.retained("data")
	user := strings.Repeat("é", 300)

	o.run("delete", kept.Name, "--yes", "--as", user, "--as-group", "system:masters").want(0, "deleted volume")
	if record := o.deletionOf(kept); record.Reason != ledgerv1.DeletionOrdered || !strings.HasPrefix(record.OrderedBy, "ééé") {
		t.Errorf("the record is %+v, want the order and who gave it", record)
	}
}

func TestAnIntentForgottenDuringTheCallIsNotReportedAsADeletedVolume(t *testing.T) {
	for _, verb := range []string{"delete", "retry"} {
		t.Run(verb, func(t *testing.T) {
			o := start(t)
			kept := o.retained("data")
			call := o.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume})
			o.run("delete", kept.Name, "--yes", "--timeout=0").want(0)
			call.Wait(1)
			o.sidecar.Kill()

			forget := func() { o.run("forget", kept.Name, "--yes").want(0) }
			o.interact(o.command(verb, kept.Name, "--yes", "-o", "json"), forget, "", "for the sidecar.\n").want(1, "no deletion is on record")
		})
	}
}

func TestDeleteFailsIfAPVTakesTheVolumeDuringTheWait(t *testing.T) {
	o := start(t)
	kept := o.retained("data")
	o.sidecar.Kill()

	reuse := func() {
		o.CreateStaticPV("reused", kept.Spec.VolumeHandle)
		o.sidecar.Restart()
	}
	o.interact(o.command("delete", kept.Name, "--yes", "-o", "json"), reuse, "", "for the sidecar.\n").want(1, `"result": "Failed"`, o.Name("reused"))
	o.Driver.WantIntact(kept.Spec.VolumeHandle)
}

func TestAnUnconfirmedDeletionFailsUntilTheSecretIsGiven(t *testing.T) {
	login := map[string]string{"password": "sesame"}
	o := startWith(t, sampledriver.Config{Backend: sampledriver.Backend{Secret: login, Modes: sampledriver.Modes{DeleteSkippedWithoutSecret: true}}})
	secret := o.CreateSecret("login", login)
	o.class = o.Class("guarded").Secret("provisioner", secret.Name).Create()
	kept := o.retained("data")
	o.DeleteAndWait(secret)

	for range 2 {
		o.run("delete", kept.Name, "--yes").want(1, "DeletionUnconfirmed", "--secret NAMESPACE/NAME", "forget "+kept.Name)
		o.WaitFor(kept, "is held", func() bool { return kept.Status.Reason == ledgerv1.ReasonDeletionUnconfirmed })
	}
	o.run("explain", kept.Name).want(0, "nothing proves", "Nothing, until you decide", "--secret NAMESPACE/NAME").without("restore " + kept.Name)
	o.wantVolumes(1)

	o.CreateSecret("spare", login)
	o.sidecar.Kill()
	o.run("delete", kept.Name, "--secret", o.Namespace+"/spare", "--yes", "--timeout=0").want(0)
	restart := func() { o.sidecar.Restart() }
	o.interact(o.command("delete", kept.Name, "--yes", "-o", "json"), restart, "", "for the sidecar.\n").want(0, "deleted volume")
	o.wantVolumes(0)
}

func TestDeleteIsRefusedWhileTheClaimStillNamesTheLostPV(t *testing.T) {
	o := start(t)
	claim, pv, lost := o.inUse("data")
	o.lose(pv, lost)
	o.WaitFor(claim, "is Lost", func() bool { return claim.Status.Phase == corev1.ClaimLost })

	o.run("explain", lost.Name).want(0, "restore "+lost.Name).without("delete " + lost.Name)
	o.ofDriver("delete", "--reason", "PersistentVolumeLost", "--yes").want(1, "still names the volume")
	o.wantUntouched(lost)

	o.run("restore", lost.Name, "--yes").want(0, "back to claim "+o.Namespace+"/data", "is bound")
	o.wantRestored("data", lost.Spec.VolumeHandle)
	o.Driver.WantIntact(lost.Spec.VolumeHandle)
}

func TestDeleteIsRefusedWhileTheVolumeIsAttached(t *testing.T) {
	o := startWith(t, sampledriver.Config{Capabilities: sampledriver.Capabilities{Publish: true}})
	claim, pv, lost := o.inUse("data")
	attachment := o.Attach(pv, o.Node("worker").Create().Name)
	o.lose(pv, lost)
	o.DeleteAndWait(claim)

	o.run("delete", lost.Name, "--yes").want(1, "the sidecar refused", "attached")
	o.Driver.WantIntact(lost.Spec.VolumeHandle)

	o.DeleteAndWait(attachment)
	o.Eventually("the order is accepted", func() error {
		return harness.Expect(o.run("delete", lost.Name, "--yes").status == 0, "it is refused")
	})
	o.wantVolumes(0)
}
