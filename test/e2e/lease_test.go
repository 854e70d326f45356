package e2e_test

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/utils/ptr"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// longLease outlasts any test, so a sidecar that leads has not waited for the Lease to run out.
var longLease = []string{"--leader-election-lease-duration=1h", "--leader-election-renew-deadline=30m", "--leader-election-retry-period=200ms"}

func (s *scenario) leader() string {
	s.t.Helper()
	lease := s.Lease()
	s.Refresh(lease)
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func withAndWithoutElection(t *testing.T, test func(t *testing.T, flags []string)) {
	t.Parallel()
	for _, elect := range []bool{true, false} {
		flag := fmt.Sprintf("--leader-election=%t", elect)
		t.Run(flag, func(t *testing.T) { test(t, append([]string{flag}, longLease...)) })
	}
}

func TestSidecarThatRestartsInPlaceLeadsAtOnce(t *testing.T) {
	withAndWithoutElection(t, func(t *testing.T, flags []string) {
		s := startScenarioWith(t, sampledriver.Config{}, flags...)
		claim, volume := s.sidecar.KillDuringCreate(s.standardClaim("data"))
		s.restart(flags...)
		if got := s.WaitBound(claim).Spec.CSI.VolumeHandle; got != volume {
			t.Errorf("the PV names %s, want the first call's volume %s", got, volume)
		}

		s.sidecar.Stop()
		s.restart(flags...)
		s.standardClaim("later").Bind()
	})
}

func TestTwoSidecarsOnOneHostAndSocketNeverBothLead(t *testing.T) {
	withAndWithoutElection(t, func(t *testing.T, flags []string) {
		s := startScenario(t, flags...)
		s.standardClaim("first").Bind()
		leader := s.leader()

		// A process that is stopped is not dead, and may go on at any time.
		s.sidecar.Pause()
		s.StartSidecar(flags...).WaitLog("to acquire leader lease")
		claim := s.standardClaim("second").Create()
		s.Consistently("the Lease keeps its holder", harness.PastGrace, func() error { return harness.Expect(s.leader() == leader, "it has another") })
		s.sidecar.Resume()
		s.WaitBound(claim)

		calls := s.Driver.Calls(sampledriver.CreateVolume, "")
		if slices.ContainsFunc(calls, func(call sampledriver.Call) bool { return call.Connection != calls[0].Connection }) {
			t.Error("both sidecars called CreateVolume")
		}
	})
}

func TestLeaseIsReleasedOnSIGTERMWithoutLeaderElection(t *testing.T) {
	s := startScenario(t, longLease...)
	s.standardClaim("first").Bind()
	// The next pod of a rolling update has a socket of its own.
	next := s.StartSidecarWith(harness.SidecarOptions{CSIAddress: proxy.StartCSI(t, s.Driver.Socket()).Socket, Flags: longLease})
	next.WaitLog("to acquire leader lease")
	if status := s.sidecar.Stop(); status != 0 {
		t.Errorf("the sidecar exited with status %d", status)
	}
	s.standardClaim("second").Bind()

	next.Stop()
	if holder := s.leader(); holder != "" {
		t.Errorf("after the last exit the Lease is held by %q", holder)
	}
}
