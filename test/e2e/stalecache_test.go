package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// worldBehindProxy is harness.Start with a proxy between the sidecar and the API server.
func worldBehindProxy(t *testing.T, flags ...string) (*harness.World, *harness.Sidecar, *proxy.API) {
	return worldBehindProxyWith(t, sampledriver.Capabilities{}, flags...)
}

func worldBehindProxyWith(t *testing.T, capabilities sampledriver.Capabilities, flags ...string) (*harness.World, *harness.Sidecar, *proxy.API) {
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{Capabilities: capabilities})
	api := proxy.StartAPI(t, w.Cluster.SidecarKubeconfig)
	return w, w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: api.Kubeconfig, Flags: flags}), api
}

func TestViewOfAClaimThatOutlastsItsVolumeMakesNoOther(t *testing.T) {
	t.Parallel()
	w, _, api := worldBehindProxy(t)
	gate := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
	claim := w.Claim("data", w.Class("standard").Create()).Create()
	gate.Wait(1)
	api.PauseWatches("persistentvolumeclaims")
	gate.Release()

	w.WaitBound(claim)
	w.Delete(claim)
	w.WaitEmpty()
	w.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
	w.WaitEmpty()
	wantCreateCalls(t, w, claim, 1)
}

func TestPVThatTheCacheHasNotSeenKeepsAnOrphansVolume(t *testing.T) {
	t.Parallel()
	w, sidecar, api := worldBehindProxy(t)
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	replay := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
	sidecar.Restart()
	replay.Wait(1)
	api.PauseWatches("persistentvolumes")
	w.CreateStaticPV("rescued", volume)
	replay.Release()

	w.WaitReason(claim, ledgerv1.ReasonStaticPersistentVolume)
	w.Driver.WantKept(volume)
}

func TestHoldThatTheCacheHasNotSeenKeepsAnOrphansVolume(t *testing.T) {
	t.Parallel()
	w, sidecar, api := worldBehindProxy(t)
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	mark := api.Hold(proxy.Before, isMark)
	sidecar.Restart()
	mark.Wait(1)
	pause := api.PauseWatches(ledgerv1.Plural)
	intent := &w.IntentsOf(claim)[0]
	w.Update(intent, func() { intent.Spec.Hold = true })
	mark.Release()

	w.Driver.WantKept(volume)
	pause.Release()
	w.WaitHeld(claim, ledgerv1.ReasonPolicyHold)
}

func TestPolicyThatTheCacheHasNotSeenKeepsAReleasedVolume(t *testing.T) {
	t.Parallel()
	w, _, api := worldBehindProxy(t)
	claim, pv := w.Claim("data", w.Class("standard").Create()).BindAndFill()
	w.WaitIntent(claim, ledgerv1.PhaseBound)
	reads := api.Answer(http.StatusInternalServerError, proxy.Requests("persistentvolumes", "get", "list"))
	w.Delete(claim)
	reads.Wait(1)
	pause := api.PauseWatches("persistentvolumes")
	w.SetReclaimPolicy(pv, corev1.PersistentVolumeReclaimRetain)
	reads.Release()

	w.Driver.WantKept(pv.Spec.CSI.VolumeHandle)
	pause.Release()
	w.WaitFinalizer(pv, harness.PVFinalizer, false)
	if w.IntentsOf(claim)[0].Spec.Discarded {
		t.Error("the intent was marked because of a stale cache, and can never be restored")
	}
}

func TestFailedReadStopsTheDeletionOfAnOrphan(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"persistentvolumes", "persistentvolumeclaims", "storageclasses", ledgerv1.Plural} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()
			w, sidecar, api := worldBehindProxy(t)
			_, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
			replay := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
			sidecar.Restart()
			replay.Wait(1)
			reads := api.Answer(http.StatusInternalServerError, proxy.Requests(resource, "get", "list"))
			replay.Release()

			reads.Wait(2)
			w.Driver.WantKept(volume)
			reads.Release()
			w.WaitEmpty()
		})
	}
}

func TestConflictOnThePVFinalizerLeavesNoPVTerminating(t *testing.T) {
	t.Parallel()
	w, _, api := worldBehindProxy(t)
	claim, _ := w.Claim("data", w.Class("standard").Create()).Bind()
	conflicts := api.Answer(http.StatusConflict, proxy.Times(3, proxy.Requests("persistentvolumes", "patch")))
	w.Delete(claim)
	conflicts.Wait(3)
	w.WaitEmpty()
}

func TestNothingIsWrittenAtRest(t *testing.T) {
	t.Parallel()
	w, sidecar, api := worldBehindProxy(t, "--kube-api-qps=100")
	retainVolume(w)
	class := w.Class("keep").Retain().Create()
	orphan, _ := sidecar.LeakVolume(w.Claim("orphan", class))
	sidecar = sidecar.Restart()
	bound, pv := w.Claim("bound", class).Bind()
	w.WaitFinalizer(pv, harness.PVFinalizer, false)
	w.WaitIntent(bound, ledgerv1.PhaseBound)
	w.WaitEvent(bound, "ProvisioningSucceeded")
	w.WaitEvent(w.WaitReason(orphan, ledgerv1.ReasonRetainPolicy), "OrphanHeld")

	const quiet = 2 * time.Second
	w.Eventually("the writes end", func() error {
		writes := ownWrites(api)
		last := writes[len(writes)-1]
		return harness.Expect(time.Since(last.End) > quiet, "the last is a %s of %s %s", last.Verb, last.Resource, last.Name)
	})
	settled, calls := len(ownWrites(api)), len(w.Driver.CreateRequests(""))

	// A new process visits every object, and so does what a resync would.
	sidecar.Restart().WaitLog("Starting workers")
	w.Consistently("nothing is written", 2*quiet, func() error {
		if writes := ownWrites(api)[settled:]; len(writes) > 0 {
			return harness.Expect(false, "there is a %s of %s %s", writes[0].Verb, writes[0].Resource, writes[0].Name)
		}
		return harness.Expect(len(w.Driver.CreateRequests("")) == calls, "CreateVolume was called")
	})
}

// ownWrites leaves out the checks at start-up, the Lease and the events about it.
func ownWrites(api *proxy.API) []proxy.Request {
	return slices.DeleteFunc(slices.Clone(api.Writes()), func(r proxy.Request) bool {
		return strings.HasPrefix(r.Resource, "selfsubject") || r.Namespace == harness.SystemNamespace
	})
}
