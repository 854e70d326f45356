package load_test

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// neighbour begins a claim in another namespace.
func (w *world) neighbour() harness.ClaimBuilder {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.Name("neighbour")}}
	w.Create(namespace)
	return w.plain("data").With(func(claim *corev1.PersistentVolumeClaim) { claim.Namespace = namespace.Name })
}

func TestCallsThatHangForOneNamespaceLeaveWorkersForAnother(t *testing.T) {
	t.Parallel()
	const claims, busy = 30, 9
	w := newWorld(t)
	w.start("--worker-threads=10", "--timeout=1h")
	neighbour := w.neighbour()

	hang := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume, Count: busy})
	w.createClaims(claims, w.plain)
	hang.Wait(busy)
	w.waitIntents(claims, ledgerv1.PhasePending)
	claim, pv := neighbour.Bind()
	if calls := len(w.Driver.Calls(sampledriver.CreateVolume, "")); calls != busy+1 {
		t.Errorf("there were %d calls, want the %d that hang and the neighbour's", calls, busy)
	}
	hang.Release()
	w.waitIntents(claims+1, ledgerv1.PhaseBound)

	hang = w.Driver.Hold(sampledriver.Gate{Method: sampledriver.DeleteVolume, Count: busy})
	w.deleteClaims()
	hang.Wait(busy)
	w.DeleteAndWait(claim)
	w.WaitGone(pv)
	if calls := len(w.Driver.Calls(sampledriver.DeleteVolume, "")); calls != busy+1 {
		t.Errorf("there were %d deletions, want the %d that hang and the neighbour's", calls, busy)
	}
	hang.Release()
	w.WaitEmpty()
}

func TestWaitingClaimGoesBeforeItsNamespacesOrphans(t *testing.T) {
	t.Parallel()
	const orphans = 20
	w := newWorld(t)
	sidecar := w.start()
	fault := w.Driver.FailCreates(sampledriver.AfterEffect, codes.Unavailable)
	w.createClaims(orphans, w.plain)
	w.Driver.WaitVolumes(orphans)
	w.deleteClaims()
	w.waitIntents(orphans, ledgerv1.PhaseOrphaned)
	sidecar.Kill()
	fault.Release()

	replay := w.Driver.Hold(sampledriver.Gate{Method: sampledriver.CreateVolume})
	w.start("--worker-threads=1", "--timeout=1h")
	replay.Wait(1)
	before := len(w.Driver.CreateRequests(""))
	claim := w.plain("new").Create()
	w.WaitIntent(claim, ledgerv1.PhasePending)
	// Nothing shows when the intent is queued, so this gives that time.
	w.Driver.WantNoMoreCalls(sampledriver.CreateVolume)
	replay.Release()
	w.WaitBound(claim)
	if next := w.Driver.CreateRequests("")[before].GetName(); next != harness.VolumeName(claim) {
		t.Errorf("the next call was for the orphan %s", next)
	}
}

func TestNamespaceThatMakesAndDropsClaimsHasABoundOnItsOrphans(t *testing.T) {
	t.Parallel()
	const limit = 5
	for name, replays := range map[string]codes.Code{"while replays fail": codes.Internal, "in their grace period": codes.OK} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			flags := []string{fmt.Sprint("--orphan-max-per-namespace=", limit), "--retry-interval-start=1h", "--retry-interval-max=1h"}
			sidecar := w.start(append(flags, "--orphan-grace-period=1h")...)
			for i := range limit {
				fault := sampledriver.Fault{Method: sampledriver.CreateVolume, Stage: sampledriver.AfterEffect, Code: codes.Internal, Count: 2}
				if replays == codes.OK {
					fault.Count = 1
				}
				rule := w.Driver.Fail(fault)
				claim := w.plain(fmt.Sprint("dropped-", i)).Create()
				w.WaitReason(claim, ledgerv1.ReasonCreateFailed)
				w.Delete(claim)
				rule.Wait(fault.Count)
				w.WaitIntent(claim, ledgerv1.PhaseOrphaned)
				if replays == codes.OK {
					w.WaitReason(claim, ledgerv1.ReasonGracePeriod)
				}
			}

			// The neighbour's intent also shows that the sidecar's cache has all the orphans.
			w.neighbour().Bind()
			waiting := w.plain("waiting").Create()
			w.WaitEvent(waiting, "ProvisioningFailed", "orphans", "--orphan-max-per-namespace")
			w.Claim("other", w.Class("other").Create()).Bind()
			if volumes, intents := len(w.Driver.Volumes()), w.IntentsOf(waiting); volumes != limit+2 || len(intents) > 0 {
				t.Errorf("the backend has %d volumes, want %d; the waiting claim has intents %v", volumes, limit+2, intents)
			}

			sidecar.Stop()
			w.start(flags...)
			w.WaitBound(waiting)
			w.Driver.WaitVolumes(3)
		})
	}
}
