package plugin_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestStatusHasEachVolumeOnceAndSaysWhatItLeftOut(t *testing.T) {
	o := start(t)
	o.CreateStaticPV("static", "made-by-hand", func(pv *corev1.PersistentVolume) { pv.Spec.StorageClassName = o.class.Name })
	o.Claim("static", o.class).With(func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = o.Name("static") }).Bind()
	o.ofDriver("status").want(0, "Not checked:", "1 static PersistentVolume in use")

	o.inUse("live")
	retained := o.retained("retained")
	o.class = o.Class("kept").Retain().Create()
	o.orphan("unused", ledgerv1.ReasonRetainPolicy)
	pv, in := o.waiting("old", ledgerv1.ReasonReleased)
	o.releasedAgo(pv, 120*24*time.Hour)
	o.run("explain", in.Name).want(0, "Released, since", "(120d ago)").without("Bound")
	o.ofDriver("status").want(0, "Total          4 ", "Unused and still billed: 3 volumes, 3Gi", "has data, its PV is deleted", "never used, its class retains")

	o.run("delete", retained.Name, "--yes").want(0)
	o.WaitEvent(retained, "OrphanDeleted", "of claim "+o.Namespace+"/retained", "as ordered by")
}

func TestStatusNamesTheClaimsThatADeadSidecarLeavesWaiting(t *testing.T) {
	o := start(t)
	o.sidecar.Kill()
	claim := o.Claim("data", o.class).Create()
	o.WaitFor(claim, "is handed to the driver", func() bool { return len(claim.Annotations) > 0 })
	o.ofDriver("status").want(0, "Waiting for a volume of "+o.DriverName+": "+o.Namespace+"/data")

	o.Update(claim, func() {
		claim.Labels = map[string]string{"aged": "true"} // A change of times alone is not stored.
		for i := range claim.ManagedFields {
			claim.ManagedFields[i].Time.Time = time.Now().Add(-35 * time.Minute)
		}
	})
	o.ofDriver("status").want(0, "Claims have waited 35m for "+o.DriverName, "describe pvc data").without("No errors")
}

func TestAPolicyHoldSaysWhoAskedForIt(t *testing.T) {
	o := start(t, holdPolicy)
	byFlag := o.orphan("flag", ledgerv1.ReasonPolicyHold)
	o.class = o.Class("held").Annotate(ledgerv1.OrphanPolicyAnnotation, "Hold").Create()
	byClass := o.orphan("class", ledgerv1.ReasonPolicyHold)

	o.run("explain", byFlag.Name).want(0, "--orphan-policy=Hold holds").without("annotation", "An operator")
	o.run("explain", byClass.Name).want(0, "on class "+o.class.Name+" holds").without("--orphan-policy")
	o.run("hold", byFlag.Name, "--yes").want(0)
	o.run("explain", byFlag.Name).want(0, "An operator holds")
}

func TestExplainPromisesNoDeletionForAFailedPV(t *testing.T) {
	o := start(t)
	o.sidecar.Kill()
	pv := o.olderPV("failed", corev1.ObjectReference{Namespace: o.Namespace, Name: "gone", UID: "gone"})
	o.releasedAgo(pv, time.Minute)
	o.UpdateStatus(pv, func() { pv.Status.Phase = corev1.VolumeFailed })
	o.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimDelete)
	o.sidecar.Restart()
	o.Eventually("it is adopted", func() error { return harness.Expect(len(o.Intents()) == 1, "it is not") })

	o.run("explain", "pv/"+pv.Name).want(0, "Failed (ReclaimFailed)", "Nothing will delete it", "delete "+pv.Name).without("The sidecar deletes")
	o.run("delete", pv.Name, "--yes").want(0)
	o.WaitEmpty()
}

func TestExplainPromisesNoDeletionForAVolumeWhoseNodeIsGone(t *testing.T) {
	o := withoutSidecar(t)
	o.StartDriver(sampledriver.Config{})
	node := o.Node("a").Create()
	sidecar := o.StartSidecarWith(harness.SidecarOptions{Flags: []string{"--node-deployment"}, Env: []string{"NODE_NAME=" + node.Name}})
	claim, pv := o.Claim("data", o.Class("local").WaitForConsumer().Create()).On(node).Bind()
	in := o.WaitIntent(claim, ledgerv1.PhaseBound)
	o.ofDriver("pause").want(0, "each node runs its own sidecar")
	o.ofDriver("resume").want(0)
	sidecar.Kill()
	o.RemoveNode(node)
	o.DeleteAndWait(claim)

	o.ofDriver("status").want(0, "NodeGone").without("No errors")
	o.run("explain", in.Name).want(0, "Node "+node.Name+" is gone", "delete pv "+pv.Name, "forget "+in.Name).without("The sidecar deletes")
	o.run("delete", in.Name, "--yes").want(1, "is gone")
	o.run("forget", in.Name, "--yes").want(0)
}

func TestRequestsLeftByAMistypedClassGetOneLine(t *testing.T) {
	o := start(t)
	fault := o.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Internal, Message: "no such type gp33"})
	class := o.Class("typo").Parameter("type", "gp33")
	mistyped := class.Create()
	var claims []*corev1.PersistentVolumeClaim
	for i := range 3 {
		claims = append(claims, o.Claim(fmt.Sprint("data-", i), mistyped).Create())
		o.WaitReason(claims[i], ledgerv1.ReasonCreateFailed)
	}
	o.DeleteAndWait(mistyped)
	for _, claim := range claims {
		o.WaitReason(claim, ledgerv1.ReasonClassMissing)
	}
	fault.Release()
	class.Parameter("type", "gp3").Create()
	for _, claim := range claims {
		o.WaitBound(claim)
		o.WaitReason(claim, ledgerv1.ReasonPossibleDuplicate)
	}

	o.ofDriver("status").want(0, "3 requests of "+o.DriverName, "no such type gp33", "forget --driver "+o.DriverName+" --reason PossibleDuplicate")
	o.ofDriver("forget", "--reason", "PossibleDuplicate", "--yes").want(0, "3 done")
	o.ofDriver("status").want(0, "No errors")
}
