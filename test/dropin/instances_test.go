package dropin_test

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

const started = "Started provisioning"

// withTwoInstances is the middle of a rolling update without leader election.
func withTwoInstances(t *testing.T, modes sampledriver.Modes, flags ...string) (w world, first, second *harness.Sidecar) {
	t.Helper()
	w = newWorld(t)
	w.StartDriver(sampledriver.Config{Capabilities: copying, Backend: sampledriver.Backend{Modes: modes}})
	first, second = w.StartSidecar(flags...), w.StartSidecar(flags...)
	first.WaitLog(started)
	second.WaitLog(started)
	return w, first, second
}

func TestTwoInstancesGiveEachClaimOneVolume(t *testing.T) {
	t.Parallel()
	const count, slow = 12, 200 * time.Millisecond
	for name, modes := range map[string]sampledriver.Modes{
		"conforming driver":            {Slow: slow},
		"overlapping calls make two":   {Slow: slow, NoLock: true},
		"a replay destroys the volume": {Slow: slow, DestructiveReplay: true},
	} {
		t.Run(name, func(t *testing.T) {
			// The timeout is also how long one leaves the first call to the other.
			w, _, _ := withTwoInstances(t, modes, "--timeout=1m")
			class := w.Class("standard").Create()
			var claims []*corev1.PersistentVolumeClaim
			for i := range count {
				claims = append(claims, w.Claim(fmt.Sprint("data-", i), class).Create())
			}
			handles := map[string]string{}
			for _, claim := range claims {
				handles[claim.Name] = handle(w.WaitBound(claim))
				w.Driver.WriteData(handles[claim.Name], claim.Name)
			}
			for _, claim := range claims {
				w.WaitIntent(claim, ledgerv1.PhaseBound)
			}
			w.wantNoDeletionsSince(0)
			w.want(len(w.Driver.Volumes()) == count && len(w.Intents()) == count, "%d volumes and %d intents", len(w.Driver.Volumes()), len(w.Intents()))
			for _, claim := range claims {
				w.Driver.WantData(handles[claim.Name], claim.Name)
				w.Delete(claim)
			}
			w.WaitEmpty()
		})
	}
}

func TestTwoInstancesCleanUpALostClaimAndKeepALiveOne(t *testing.T) {
	// The grace period outlasts the slower one's replay, which would make the volume again.
	w, first, _ := withTwoInstances(t, sampledriver.Modes{}, "--orphan-grace-period=5s")
	class := w.Class("standard").Create()
	failure := w.failCreates(sampledriver.AfterEffect, codes.Internal)
	lost, live := w.Claim("lost", class).Create(), w.Claim("live", class).Create()
	w.Driver.WaitVolumes(2)
	w.DeleteAndWait(lost)
	failure.Release()
	pv := w.WaitBound(live)
	w.WaitNoIntent(lost)
	w.Driver.WaitVolumes(1)
	w.wantOnlyVolume(pv)

	// The update ends, and the other instance carries on alone.
	first.Stop()
	clone, _ := w.Claim("clone", class).CloneOf(live).Bind()
	w.Delete(clone, live)
	w.WaitEmpty()
}

func TestSecondInstanceLeavesTheSourceOfARunningCloneHeld(t *testing.T) {
	w := withSource(newWorld(t), "--timeout=5m")
	clone, call := w.startClone("clone")
	w.StartSidecar().WaitLog(started)
	w.Delete(w.source)
	w.wantSourceKept()
	call.Release()
	w.wantCopy(clone)
	w.WaitGone(w.source)
	w.Driver.WaitVolumes(1)
}
