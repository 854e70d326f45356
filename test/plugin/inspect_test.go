package plugin_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

type tally struct{ Volumes, ConfirmedBytes, PossibleBytes int64 }

type status struct {
	Drivers []struct {
		Phases               map[string]tally
		Released, Unrecorded tally
		NeedsPerson          []struct{ Reason, Oldest string }
	}
}

type explanations struct {
	Items []struct {
		Name, Phase, Reason string
		History             []struct {
			Time *time.Time
			What string
		}
		Commands []struct{ Command string }
	}
}

func TestStatusSaysWhatATeardownWouldLeave(t *testing.T) {
	o := start(t, holdPolicy)
	check := []string{"status", "--driver", o.DriverName, "--exit-code"}
	o.run(check...).want(0, "No volume has an intent")

	claim, _, _ := o.inUse("live")
	o.run(check...).want(3, "No errors")

	orphan := o.orphan("lost", ledgerv1.ReasonPolicyHold)
	o.run(check...).want(2, "PolicyHold", "explain "+orphan.Name)
	o.ofDriver("status").want(0)

	o.run("delete", orphan.Name, "--yes").want(0)
	o.Delete(claim)
	o.WaitEmpty()
	o.run(check...).want(0)
}

func TestStatusIsRightWhileTheSidecarIsDown(t *testing.T) {
	o := start(t)
	o.retained("kept")
	user, pv, _ := o.inUse("released")
	claim, _ := o.sidecar.KillDuringCreate(o.Claim("lost", o.class).Size("5Gi"))
	o.DeleteAndWait(claim, user)
	o.WaitReleased(pv)
	o.CreateStaticPV("foreign", "made-by-another", harness.ProvisionedBy(o.DriverName))

	const gi = 1 << 30
	got := decode[status](o.ofDriver("status", "--exit-code", "-o", "json").want(2)).Drivers[0]
	want := map[string]tally{"Pending": {}, "Bound": {1, gi, 0}, "Orphaned": {1, 0, 5 * gi}, "Retained": {1, gi, 0}}
	if diff := cmp.Diff(want, got.Phases); diff != "" {
		t.Errorf("phases (-want +got):\n%s", diff)
	}
	if one := (tally{1, gi, 0}); got.Released != one || got.Unrecorded != one {
		t.Errorf("released %+v and unrecorded %+v, want %+v of each", got.Released, got.Unrecorded, one)
	}
	if len(got.NeedsPerson) != 1 || got.NeedsPerson[0].Reason != "ClaimGone" || got.NeedsPerson[0].Oldest != harness.VolumeName(claim) {
		t.Errorf("%+v need a person, want only the lost claim's intent", got.NeedsPerson)
	}
	o.ofDriver("status").want(0, "being deleted", "Unused and still billed: 4 volumes")
	o.run("explain", "pvc/lost").want(0, "no sidecar has noticed", "name or tag "+harness.VolumeName(claim))

	o.ofDriver("delete", "--reason", "ClaimGone", "--yes", "--timeout", "0").want(0)
	o.sidecar.Restart()
	o.WaitNoIntent(claim)
	o.Driver.WaitVolumes(1)
}

func TestTheCommandThatExplainSuggestsDeletesTheOrphan(t *testing.T) {
	o := start(t, holdPolicy)
	orphan := o.orphan("data", ledgerv1.ReasonPolicyHold)
	o.run("explain", "pvc/data").want(0, "No: it never had", orphan.Spec.VolumeHandle, "Nothing, until you decide")
	o.run("explain", orphan.Name, "-o", "yaml").want(0, "reason: PolicyHold")

	told := decode[explanations](o.run("explain", orphan.Name, "-o", "json", "--kubeconfig", o.Cluster.Kubeconfig()).want(0)).Items[0]
	if n := len(told.History); n < 2 || !strings.Contains(told.History[0].What, "asked for a volume") || !strings.Contains(told.History[n-1].What, "was deleted") {
		t.Errorf("the history is %+v, want the request first and the claim's loss last", told.History)
	}
	i := slices.IndexFunc(told.Commands, func(c struct{ Command string }) bool { return strings.Contains(c.Command, " delete ") })
	if i < 0 || !strings.Contains(told.Commands[i].Command, "--kubeconfig=") {
		t.Fatalf("no command deletes the volume in the same cluster: %v", told.Commands)
	}
	if _, err := o.Cluster.Kubectl(t.Context(), append(strings.Fields(told.Commands[i].Command)[1:], "--yes")...); err != nil {
		t.Fatal(err)
	}
	o.wantVolumes(0)
}

func TestExplainFindsAReboundVolumeByItsPresentClaim(t *testing.T) {
	o := start(t)
	earlier := o.retained("second")
	first, pv, in := o.inUse("first")
	o.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	o.DeleteAndWait(first)
	o.Update(pv, func() { pv.Spec.ClaimRef = nil })
	o.Claim("second", o.class).For(pv).Bind()

	told := decode[explanations](o.run("explain", "pvc/second", "-o", "json").want(0)).Items
	if len(told) != 2 || told[0].Name != in.Name || told[1].Name != earlier.Name {
		t.Errorf("explained %+v, want the present volume and then that of the earlier claim", told)
	}
	o.run("explain", "pvc/second").want(0, "an earlier claim of that name")
	o.run("explain", "pv/"+pv.Name).want(0, o.Namespace+"/second")
	o.run("explain", "pvc/third").want(1, "check the namespace")
}

func TestTextFromADriverStaysText(t *testing.T) {
	o := start(t)
	o.Driver.FailCreates(sampledriver.BeforeEffect, codes.Internal)
	claim := o.Claim("data", o.class).Create()
	in := o.WaitReason(claim, ledgerv1.ReasonCreateFailed)
	o.sidecar.Kill()
	o.DeleteAndWait(claim)
	const garbled = "red\x1b[31m\nsecond\tline\u202e"
	o.Update(in, func() { in.Spec.VolumeHandle = garbled })
	o.UpdateStatus(in, func() { in.Status.FirstError.Message = garbled })

	for _, args := range [][]string{{"explain", in.Name}, {"delete", in.Name, "--dry-run"}, {"eject", "--driver", o.DriverName}} {
		o.run(args...).want(0, "second line").without("\x1b", "\u202e")
	}
}

func TestBadInputSaysHowToFixItAndChangesNothing(t *testing.T) {
	o := start(t, holdPolicy)
	orphan := o.orphan("data", ledgerv1.ReasonPolicyHold)
	name, driver := orphan.Name, "--driver="+o.DriverName
	for _, c := range []struct {
		want string
		args []string
	}{
		{"say what to delete", []string{"delete", "-y"}},
		{"not both", []string{"delete", name, driver, "-y"}},
		{"--reason is empty", []string{"delete", driver, "--reason=", "-y"}},
		{"--driver is empty", []string{"delete", "--driver=", "--older-than=1y", "-y"}},
		{"--namespace is empty", []string{"delete", driver, "--namespace=", "-y"}},
		{"NAMESPACE/NAME", []string{"delete", name, "--secret=a/b/c", "-y"}},
		{"--handle is empty", []string{"delete", name, "--handle=", "-y"}},
		{"PolicyHold", []string{"delete", driver, "--reason=PolicyHeld", "-y"}},
		{"--older-than", []string{"delete", driver, "--older-than=-1h", "-y"}},
		{"check its spelling", []string{"delete", driver + "x", "-y"}},
		{"check its spelling", []string{"status", driver + "x", "--exit-code"}},
		{"exactly one name", []string{"delete", driver, "--handle=vol-1", "-y"}},
		{"leave --handle out", []string{"delete", name, "--handle=another", "-y"}},
		{"white space", []string{"delete", name, "--handle=vol-1\n", "-y"}},
		{"negative", []string{"delete", name, "--timeout=-1s", "-y"}},
		{"json or yaml", []string{"delete", name, "-o=wide", "-y"}},
		{"pvc/NAME or NAMESPACE/NAME", []string{"delete", "a/b/c", "-y"}},
		{"such as 10Gi", []string{"restore", name, "--size=big", "-y"}},
		{"Filesystem Block", []string{"restore", name, "--volume-mode=raw", "-y"}},
		{"-n for a namespace", []string{"restore", name, "--claim=shop/data", "-y"}},
		{"--timeout above 0", []string{"restore", name, "--claim=data", "--timeout=0", "-y"}},
		{"NAMESPACE/NAME", []string{"doctor", "--service-account=a/b/c"}},
		{"give one intent", []string{"explain"}},
		{"status", []string{"statsu"}},
	} {
		o.run(c.args...).want(1, c.want)
	}
	o.wantUntouched(orphan)
}

func TestCompletionOffersWhatTheCommandAppliesTo(t *testing.T) {
	o := start(t, holdPolicy)
	_, _, live := o.inUse("live")
	orphan := o.orphan("lost", ledgerv1.ReasonPolicyHold)

	// kubectl asks a program of this name, which the docs have users link to the plugin.
	helper := filepath.Join(t.TempDir(), "kubectl_complete-volumeledger")
	complete := func(args ...string) reply {
		cmd := o.command(args...)
		cmd.Path, cmd.Args[0] = helper, helper
		return o.capture(cmd)
	}
	if err := os.Symlink(o.command().Path, helper); err != nil {
		t.Fatal(err)
	}
	complete("delete", "").want(0, orphan.Name).without(live.Name)
	complete("explain", "pvc/").want(0, "pvc/live", "pvc/lost")
	complete("status", "--driver", o.Namespace).want(0, o.DriverName)
	complete("hold", "--reason", "").want(0, "Unresolved", "ClaimBoundElsewhere", "StaticPersistentVolume", "DeletionUnconfirmed", "ClassMissing")
	complete("hold", "").want(0, live.Name)
}

func TestExplainDoesNotCallTheVolumeOfARescuedClaimEmpty(t *testing.T) {
	o := start(t)
	o.Driver.FailCreates(sampledriver.AfterEffect, codes.Internal)
	claim := o.Claim("data", o.class).Create()
	o.WaitReason(claim, ledgerv1.ReasonCreateFailed)
	pv := o.CreateStaticPV("rescue", "another-volume", func(pv *corev1.PersistentVolume) { pv.Spec.StorageClassName = o.class.Name })
	o.WaitBound(claim)
	in := o.WaitReason(claim, ledgerv1.ReasonClaimBoundElsewhere)

	o.run("explain", in.Name).want(0, "bound the claim to another", "Unknown: ", "--handle HANDLE").without("retry "+in.Name, pv.Name)
	o.ofDriver("delete", "--yes").want(0, "skipped")
	o.wantVolumes(1)
}

func TestExplainSaysThatAClaimWaitsForItsClass(t *testing.T) {
	o := start(t)
	o.Driver.FailCreates(sampledriver.BeforeEffect, codes.Internal)
	claim := o.Claim("data", o.class).Create()
	o.WaitReason(claim, ledgerv1.ReasonCreateFailed)
	o.DeleteAndWait(o.class)
	o.WaitReason(claim, ledgerv1.ReasonClassMissing)

	o.run("explain", "pvc/data").want(0, "StorageClass is gone", "until the class is created again").without("doctor")
}
