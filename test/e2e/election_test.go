package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/volume-ledger/volume-ledger/pkg/election"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const otherProvisionerAnnotation = "volumeledger.io/rival-until"

// electing is a sidecar with a lease that is short, yet outlasts a loaded machine's stalls.
func electing(flags ...string) harness.SidecarOptions {
	return harness.SidecarOptions{HTTP: true, Flags: append([]string{
		"--leader-election", "--leader-election-lease-duration=8s",
		"--leader-election-renew-deadline=6s", "--leader-election-retry-period=500ms",
	}, flags...)}
}

func leaseHolder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// waitNewLeader returns the lease once its holder is someone other than the old one.
func waitNewLeader(w *harness.World, old string) *coordinationv1.Lease {
	lease := w.Lease()
	w.Eventually("the lease exists", func() error { return harness.Expect(w.Exists(lease), "it does not") })
	w.WaitFor(lease, "the lease has a new holder", func() bool { return leaseHolder(lease) != "" && leaseHolder(lease) != old })
	return lease
}

// startStandby returns once the sidecar contends for the lease.
func startStandby(w *harness.World, options harness.SidecarOptions) *harness.Sidecar {
	standby := w.StartSidecarWith(options)
	standby.WaitLog("to acquire leader lease")
	return standby
}

// wantTerms fails unless the driver's CreateVolume calls came from that many
// sidecars, each of which was done before the next began.
func wantTerms(t *testing.T, w *harness.World, want int) {
	t.Helper()
	var callers []uint64
	for _, call := range w.Driver.Calls(sampledriver.CreateVolume, "") {
		callers = append(callers, call.Connection)
	}
	if terms := slices.Compact(slices.Clone(callers)); len(terms) != want {
		t.Errorf("CreateVolume came over the connections %v, want %d unbroken terms", callers, want)
	}
}

func TestStandbyFinishesWhatTheDeadLeaderBegan(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	class := w.Class("standard").Create()
	leader := w.StartSidecarWith(electing("--leader-election-labels=role:provisioner"))
	lease := waitNewLeader(w, "")
	standby := startStandby(w, electing())

	if host, _ := os.Hostname(); !strings.HasPrefix(leaseHolder(lease), strings.Split(host, ".")[0]) {
		t.Errorf("the holder %q does not begin with the host name %q", leaseHolder(lease), host)
	}
	if lease.Labels["role"] != "provisioner" || !election.HeldByLedger(lease) {
		t.Errorf("the lease lacks the label or our stamp: %v %v", lease.Labels, lease.Annotations)
	}
	if event := w.WaitEvent(lease, "LeaderElection", "became leader"); !strings.HasPrefix(event.Source.Component, w.DriverName+"/") {
		t.Errorf("the event's source is %q", event.Source.Component)
	}
	for sidecar, status := range map[*harness.Sidecar]int{leader: 1, standby: 0} {
		if body := sidecar.Get("/healthz/leader-election"); body != "ok" {
			t.Errorf("the health path says %q", body)
		}
		if want := fmt.Sprintf("leader_election_master_status{name=%q} %d", lease.Name, status); !strings.Contains(sidecar.Get("/metrics"), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}

	gate := w.Driver.HoldNextCreate(sampledriver.AfterEffect)
	claim := w.Claim("data", class).Create()
	gate.Wait(1)
	leader.Kill()
	gate.Release()

	pv := w.WaitBound(claim)
	if volume := w.Driver.WaitVolumes(1)[0]; volume.ID != pv.Spec.CSI.VolumeHandle {
		t.Errorf("the PV names %s, but the backend has %s", pv.Spec.CSI.VolumeHandle, volume.ID)
	}
	wantTerms(t, w, 2)
	if lease = waitNewLeader(w, leaseHolder(lease)); lease.Annotations[otherProvisionerAnnotation] != "" {
		t.Errorf("a takeover from one of our own was marked as from another provisioner: %v", lease.Annotations)
	}
}

func TestPausedLeaderSendsNothingAndExitsOnWaking(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	class := w.Class("standard").Create()
	// The tries are far enough apart for the pause to fall between two, not within one.
	leader := w.StartSidecarWith(electing("--retry-interval-start=2s", "--retry-interval-max=2s"))
	w.Claim("first", class).Bind()
	startStandby(w, electing())
	old := leaseHolder(waitNewLeader(w, ""))

	// The leader is paused between two tries, and so wakes with a call overdue.
	fault := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Unavailable})
	claim := w.Claim("second", class).Create()
	fault.Wait(2)
	leader.Pause()
	waitNewLeader(w, old)
	fault.Wait(len(w.Driver.Calls(sampledriver.CreateVolume, "")) + 1)
	leader.Resume()
	if status := leader.WaitExit(); status != 1 || !strings.Contains(leader.Logs(), "lost the lease") {
		t.Errorf("the old leader exited with status %d:\n%s", status, leader.Tail(5))
	}

	fault.Release()
	w.WaitBound(claim)
	wantTerms(t, w, 2)
}

// client-go gives a lease up a retry period later than its renew deadline, by when it may have expired.
func TestLeaderThatCannotRenewStopsCallingBeforeItsLeaseEnds(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	options := electing("--leader-election-lease-duration=7s", "--leader-election-renew-deadline=5s", "--leader-election-retry-period=4s")
	options.Kubeconfig = w.KubeconfigWithout("secrets", "get")
	leader := w.StartSidecarWith(options)
	fault := w.Driver.Fail(sampledriver.Fault{Method: sampledriver.CreateVolume, Code: codes.Unavailable})
	w.Claim("data", w.Class("standard").Create()).Create()
	fault.Wait(1)

	// That account is this world's own, and has its rights on leases through one binding.
	var bindings rbacv1.RoleBindingList
	w.List(&bindings, client.InNamespace(harness.SystemNamespace))
	for _, binding := range bindings.Items {
		if strings.HasPrefix(binding.Name, w.Name("")) {
			w.Delete(&binding)
		}
	}
	if status := leader.WaitExit(); status != 1 || !strings.Contains(leader.Logs(), "could not be renewed") {
		t.Errorf("the leader exited with status %d:\n%s", status, leader.Tail(5))
	}
	expiry, calls := waitNewLeader(w, "").Spec.RenewTime.Add(7*time.Second), w.Driver.Calls(sampledriver.CreateVolume, "")
	if last := calls[len(calls)-1].Start.Time; last.After(expiry) {
		t.Errorf("a call came %s after the lease had expired", last.Sub(expiry))
	}
}

func TestSIGTERMReleasesTheLeaseOnlyWithTheGate(t *testing.T) {
	t.Parallel()
	for _, release := range []bool{true, false} {
		t.Run(fmt.Sprintf("gate=%t", release), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{})
			options := electing(fmt.Sprintf("--feature-gates=ReleaseLeaderElectionOnExit=%t", release))
			leader := w.StartSidecarWith(options)
			lease := waitNewLeader(w, "")
			holder := leaseHolder(lease)

			if status := startStandby(w, options).Stop(); status != 0 {
				t.Errorf("the standby exited with status %d", status)
			}
			if w.Refresh(lease); leaseHolder(lease) != holder {
				t.Errorf("the standby's exit changed the holder to %q", leaseHolder(lease))
			}

			gate := w.Driver.HoldNextCreate(sampledriver.AfterEffect)
			claim := w.Claim("data", w.Class("standard").Create()).Create()
			gate.Wait(1)
			if status := leader.Stop(); status != 0 {
				t.Errorf("the leader exited with status %d:\n%s", status, leader.Tail(5))
			}
			if w.Refresh(lease); (leaseHolder(lease) == "") != release || !election.HeldByLedger(lease) {
				t.Errorf("after the exit the holder is %q, with annotations %v", leaseHolder(lease), lease.Annotations)
			}

			gate.Release()
			w.StartSidecarWith(options)
			w.WaitBound(claim)
			w.Driver.WaitVolumes(1)
		})
	}
}

func TestRollingSwapWithUpstreamNeverHasTwoLeaders(t *testing.T) {
	t.Parallel()
	ours, theirs := electing(), electing()
	theirs.Binary = harness.UpstreamProvisioner.Path(t)
	w := harness.New(t)
	w.StartDriver(sampledriver.Config{})
	class := w.Class("standard").Create()

	leader := w.StartSidecarWith(theirs)
	lease := waitNewLeader(w, "")
	for round, next := range []harness.SidecarOptions{ours, theirs} {
		standby := startStandby(w, next)
		for i := range 3 {
			w.Claim(fmt.Sprintf("data-%d-%d", round, i), class).Bind()
		}
		wantTerms(t, w, round+1)

		stoppedAt := time.Now()
		leader.Stop()
		leader, lease = standby, waitNewLeader(w, leaseHolder(lease))
		if got, want := election.HeldByLedger(lease), next.Binary == ""; got != want {
			t.Errorf("HeldByLedger is %t in round %d", got, round)
		}
		if until, err := time.Parse(time.RFC3339, lease.Annotations[otherProvisionerAnnotation]); round == 0 && (err != nil || until.Before(stoppedAt)) {
			t.Errorf("upstream led until %s, but the lease says %v", stoppedAt, lease.Annotations)
		}
	}
	w.Claim("last", class).Bind()
	wantTerms(t, w, 3)
	w.Driver.WaitVolumes(7)
}
