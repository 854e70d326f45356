package dropin_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func (w world) startHost(zone string) harness.Host {
	w.t.Helper()
	return w.StartHost(zone, sampledriver.Config{Capabilities: sampledriver.Capabilities{Topology: true, Clone: true}}, "--strict-topology")
}

// wantCallsOnlyFor checks that the host's driver has heard of no other volumes than these claims'.
func (w world) wantCallsOnlyFor(h harness.Host, claims ...*corev1.PersistentVolumeClaim) {
	w.t.Helper()
	// A deletion may be repeated, and by then the driver has no name for the volume.
	made := map[string]bool{}
	for _, call := range h.Driver.Calls(sampledriver.CreateVolume, "") {
		own := slices.ContainsFunc(claims, func(claim *corev1.PersistentVolumeClaim) bool { return harness.VolumeName(claim) == call.Name })
		w.Want(own, "%s was asked to create %s", h.Node.Name, call.Name)
		if response, ok := call.Response.(*csi.CreateVolumeResponse); ok {
			made[response.GetVolume().GetVolumeId()] = true
		}
	}
	for _, call := range h.Driver.Calls(sampledriver.DeleteVolume, "") {
		id := call.Request.(*csi.DeleteVolumeRequest).GetVolumeId()
		w.Want(made[id], "%s was asked to delete %s, which it did not make", h.Node.Name, id)
	}
}

// newQuietWorld has a cluster of its own, for tests that call waitIdle. On the shared one, the wait can last until the other tests end.
func newQuietWorld(t *testing.T) world {
	t.Helper()
	t.Parallel()
	return world{harness.StartCluster(t, harness.Options{}).NewWorld(t), t}
}

// waitIdle returns once a sidecar has queued no work and asked the API server nothing for a while.
func (w world) waitIdle(sidecar *harness.Sidecar) {
	w.t.Helper()
	activity := regexp.MustCompile(`(?m)^(workqueue_adds_total|rest_client_requests_total)\{.*$`)
	var last []string
	since := time.Now()
	w.Eventually("the sidecar comes to rest", func() error {
		if now := activity.FindAllString(sidecar.Get("/metrics"), -1); len(now) == 0 || !slices.Equal(now, last) {
			last, since = now, time.Now()
		}
		return harness.Expect(time.Since(since) > harness.PastGrace, "its counters go on moving: %q", last)
	})
}

func (w world) plugin(args ...string) string {
	w.t.Helper()
	output, err := w.Cluster.Kubectl(w.t.Context(), append([]string{"volumeledger"}, args...)...)
	w.Must(err)
	return output
}

func TestEachNodeCallsOnlyForItsOwnIntents(t *testing.T) {
	w := newQuietWorld(t)
	a, b := w.startHost("a"), w.startHost("b")
	class := w.Class("local").WaitForConsumer().Create()
	onA, pv := w.Claim("on-a", class).On(a.Node).Bind()
	w.wantAffinity(pv, "a")
	w.Want(w.WaitIntent(onA, ledgerv1.PhaseBound).Spec.Node == a.Node.Name, "the intent does not name its node")

	// While a's sidecar is down it has an orphan, a Released PV and a waiting claim.
	lost, _ := a.Sidecar.KillDuringCreate(w.Claim("lost", class).On(a.Node))
	w.DeleteAndWait(lost, onA)
	waiting := w.Claim("waiting", class).On(a.Node).Create()
	onB, _ := w.Claim("on-b", class).On(b.Node).Bind()
	w.Delete(onB)
	w.WaitNoIntent(onB)
	w.waitIdle(b.Sidecar)
	w.Want(w.Exists(pv) && len(w.IntentsOf(lost)) == 1 && len(w.IntentsOf(waiting)) == 0, "b's sidecar has changed a's objects")

	a.Sidecar.Restart()
	w.WaitBound(waiting)
	w.Delete(waiting)
	w.WaitEmpty()
	b.Driver.WaitVolumes(0)
	w.wantCallsOnlyFor(a, onA, lost, waiting)
	w.wantCallsOnlyFor(b, onB)
}

func TestClaimMovesOnFromADeadNode(t *testing.T) {
	w := newQuietWorld(t)
	a, b := w.startHost("a"), w.startHost("b")
	claim, _ := a.Sidecar.KillDuringCreate(w.Claim("data", w.Class("local").WaitForConsumer().Create()).On(a.Node))

	w.SelectNode(claim, b.Node)
	pv := w.WaitBound(claim)
	w.wantAffinity(pv, "b")
	b.Driver.WriteData(handle(pv), "written on b")
	aside := w.WaitIntentWhere(claim, "is the dead node's", func(intent *harness.Intent) bool { return intent.Spec.Node == a.Node.Name })
	w.WaitFor(aside, "the dead node's request shows as a possible duplicate", func() bool {
		return aside.Status.Phase == ledgerv1.PhaseOrphaned && aside.Status.Reason == ledgerv1.ReasonPossibleDuplicate
	})

	// The node comes back. Its volume has the name of one in use, and so is left to an operator.
	w.waitIdle(a.Sidecar.Restart())
	w.Want(len(a.Driver.Volumes()) == 1 && len(a.Driver.CreateRequests("")) == 1, "the node that came back has called its driver")
	b.Driver.WantData(handle(pv), "written on b")

	w.Delete(claim)
	b.Driver.WaitVolumes(0)
	w.WaitGone(pv)
	w.Want(w.Exists(aside), "the record of a's volume went with the claim")
}

func TestRemovedNodesIntentsAreVisibleCheapAndCanBeForgotten(t *testing.T) {
	w := newQuietWorld(t)
	a, b := w.startHost("a"), w.startHost("b")
	class := w.Class("local").WaitForConsumer().Create()
	used, pv := w.Claim("used", class).On(a.Node).Bind()
	w.WaitIntent(used, ledgerv1.PhaseBound)
	lost, _ := a.Sidecar.KillDuringCreate(w.Claim("lost", class).On(a.Node))
	a.Driver.Kill()
	w.RemoveNode(a.Node)
	w.DeleteAndWait(used, lost)
	w.Delete(pv)
	w.StripFinalizers(pv)
	w.WaitGone(pv)

	w.waitIdle(b.Sidecar)
	for _, claim := range []*corev1.PersistentVolumeClaim{used, lost} {
		name := harness.VolumeName(claim)
		account := w.plugin("explain", name)
		w.Want(strings.Contains(account, a.Node.Name), "the account of %s does not name its node:\n%s", claim.Name, account)
		w.plugin("forget", name, "--yes")
	}
	w.waitIdle(b.Sidecar)
	w.Want(len(w.Intents()) == 0, "a forgotten intent came back")
	w.wantCallsOnlyFor(b)
}

func TestOtherNodesLeaveTheSourceOfARunningCloneProtected(t *testing.T) {
	w := newWorld(t)
	a, b := w.startHost("a"), w.startHost("b")
	class := w.Class("local").WaitForConsumer().Create()
	source, _ := w.Claim("source", class).On(a.Node).Bind()
	b.Sidecar.WaitLog(started)
	clone, _ := a.Sidecar.KillDuringCreate(w.Claim("clone", class).CloneOf(source).On(a.Node))
	w.Delete(source, clone)
	w.WantFinalizerKept(source, ledgerv1.SourceFinalizer)

	a.Sidecar.Restart()
	w.WaitGone(source)
	w.WaitEmpty()
	w.wantCallsOnlyFor(b)
}
