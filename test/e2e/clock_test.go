package e2e_test

import (
	"testing"
	"time"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestOrphanOfANodeWhoseClockIsWrongIsDeleted(t *testing.T) {
	t.Parallel()
	for name, behind := range map[string]time.Duration{"slow": 3 * time.Minute, "very slow": time.Hour, "fast": -time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{})
			api := proxy.StartAPI(t, w.Cluster.SidecarKubeconfig)
			api.ShiftClock(ledgerv1.Plural, behind)
			sidecar := w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: api.Kubeconfig})
			sidecar.WaitLog("This node's clock")
			claim, _ := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
			intent := w.IntentsOf(claim)[0]
			if gap := intent.CreationTimestamp.Sub(intent.Spec.RecordedAt.Time); gap.Abs() > time.Minute {
				t.Errorf("the intent is created %s after it says that it was recorded", gap)
			}
			sidecar.Restart()
			w.WaitEmpty()
		})
	}
}

func TestAnotherProvisionersTermHoldsAnOrphanOfANodeWhoseClockIsSlow(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	api := proxy.StartAPI(t, w.Cluster.SidecarKubeconfig)
	api.ShiftClock(ledgerv1.Plural, time.Minute)
	sidecar := w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: api.Kubeconfig})
	claim, volume := sidecar.LeakVolume(w.Claim("data", w.Class("standard").Create()))
	w.OtherProvisioner().TakeLease()

	sidecar.Restart()
	w.WaitReason(claim, ledgerv1.ReasonStale)
	w.Driver.WantKept(volume)
}
