package dropin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const started = "Started provisioning"

// A rolling update without --leader-election, on a driver that two callers would harm.
func TestSecondInstanceWaitsUntilTheFirstHasStopped(t *testing.T) {
	const count = 12
	w := newWorld(t)
	w.StartDriver(sampledriver.Config{Backend: sampledriver.Backend{Modes: sampledriver.Modes{Slow: 200 * time.Millisecond, NoLock: true}}})
	first := w.StartSidecar()
	first.WaitLog(started)
	second := w.StartSidecar("--leader-election-retry-period=200ms")
	second.WaitLog("Attempting to acquire")

	class := w.Class("standard").Create()
	var claims []*corev1.PersistentVolumeClaim
	for i := range count {
		claims = append(claims, w.Claim(fmt.Sprint("data-", i), class).Create())
	}
	for _, claim := range claims {
		w.WaitIntent(claim, ledgerv1.PhaseBound)
	}
	w.Want(len(w.Driver.CreateRequests("")) == count, "%d calls for %d claims", len(w.Driver.CreateRequests("")), count)
	w.Want(!strings.Contains(second.Logs(), started), "both instances have started")

	first.Stop()
	for _, claim := range claims {
		w.Delete(claim)
	}
	w.WaitEmpty()
}
