package chaos

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
)

// A replica runs one sidecar process after another. It uses the driver's own socket, and so sees the driver die.
type replica struct {
	api     *proxy.API
	sidecar *harness.Sidecar
	started time.Time
	// renewed is when the last accepted write to the lease was sent.
	renewed atomic.Pointer[time.Time]
}

func (s *run) newReplica() *replica {
	r := &replica{api: proxy.StartAPI(s.t, s.Cluster.SidecarKubeconfig)}
	r.renewed.Store(&time.Time{})
	r.api.Intercept(func(_ context.Context, _ proxy.Stage, request proxy.Request) error {
		if request.Resource == "leases" && request.Applied() {
			r.renewed.Store(&request.Start)
		}
		return nil
	})
	return r
}

// start kills the replica's process, if it has one, and starts another.
func (s *run) start(r *replica) {
	if r.sidecar != nil {
		r.sidecar.Kill()
	}
	r.started = time.Now()
	r.sidecar = s.StartSidecarWith(harness.SidecarOptions{Kubeconfig: r.api.Kubeconfig, Flags: []string{
		"--leader-election",
		"--leader-election-lease-duration=" + lease.String(),
		"--leader-election-renew-deadline=" + (*lease * 4 / 5).String(),
		"--leader-election-retry-period=" + (*lease / 10).String(),
		"--kube-api-qps=-1", "--worker-threads=20", "--default-fstype=" + s.fsType,
	}})
}

// stopAll kills both replicas, and returns once what they sent has landed.
func (s *run) stopAll() {
	for _, r := range s.replicas {
		s.checkLog(r)
		r.sidecar.Kill()
		harness.Eventually(s.t, "what was sent has landed", func() error { return harness.Expect(r.api.Idle(), "it has not") })
	}
}

func (s *run) startAll() {
	for _, r := range s.replicas {
		s.start(r)
	}
}

// restartExited restarts replicas that have lost their lease or their driver. A panic fails the test.
func (s *run) restartExited() {
	const backOff = 500 * time.Millisecond
	for _, r := range s.replicas {
		if _, exited := r.sidecar.Exited(); exited && time.Since(r.started) > backOff {
			s.checkLog(r)
			s.counts["exits"]++
			s.start(r)
		}
	}
}

func (s *run) checkLog(r *replica) {
	if log := r.sidecar.Logs(); strings.Contains(log, "\ngoroutine ") || strings.Contains(log, "Observed a panic") {
		s.t.Errorf("a sidecar panicked:\n%s", r.sidecar.Tail(60))
	}
}

func (r *replica) leads() bool {
	renewed := *r.renewed.Load()
	_, exited := r.sidecar.Exited()
	return !exited && renewed.After(r.started) && time.Since(renewed) < *lease
}

// leader waits until there is one, and returns it and the other replica.
func (s *run) leader() (leader, standby *replica) {
	s.until("a replica leads", func() bool {
		if leader, standby = s.replicas[0], s.replicas[1]; standby.leads() {
			leader, standby = standby, leader
		}
		return leader.leads()
	})
	return leader, standby
}
