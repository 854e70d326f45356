package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/oracle"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

var (
	claims = flag.Int("claims", 100, "how many claims are churned")
	kills  = flag.Int("kills", 4, "how many times a replica is killed")
	seed   = flag.Uint64("seed", 0, "chooses scripts and faults; 0 picks a seed")
	lease  = flag.Duration("lease", 2*time.Second, "the leader's lease, in whole seconds; a slow machine needs a longer one")
)

const password = "correct-horse-battery-staple"

// A run is a cluster with its replicas and its users. Its methods belong on the test's goroutine.
type run struct {
	*harness.World
	t        *testing.T
	random   *rand.Rand
	replicas []*replica
	recorder *oracle.Recorder
	churn    *churn
	// fsType is the value of --default-fstype, which operators change.
	fsType string
	// resumeIn is how many more kills the pause of deletions is to last, if there is one.
	resumeIn int
	// counts has the number of faults of each name.
	counts map[string]int
}

func TestChaos(t *testing.T) {
	if *claims < 1 || *kills < 1 || *lease < time.Second {
		t.Fatal("-claims and -kills must be at least 1, and -lease at least 1s")
	}
	if *seed == 0 {
		*seed = rand.Uint64N(1e9) + 1
	}
	fmt.Printf("chaos: -seed=%d -claims=%d -kills=%d\n", *seed, *claims, *kills)
	began := time.Now()
	s := newRun(t)
	randomErrors := s.startRandomErrors()

	faults := s.planFaults()
	for round := range *kills {
		s.withLaggingWatches(func() {
			for s.churn.started < (round+1)**claims / *kills {
				s.until("there is room for another claim", s.churn.hasRoom)
				s.churn.start(s.random)
			}
			for _, fault := range faults[round] {
				s.letWork()
				fault.cause(s)
				s.counts[fault.name]++
			}
			s.letWork()
			s.resumeIfDue()
			s.kill()
		})
		if (round+1)%10 == 0 {
			fmt.Printf("[%s] %d kills, %d claims\n", time.Since(began).Round(time.Second), round+1, s.churn.started)
		}
	}
	if s.recorder.Paused() {
		s.resumeDeletions()
	}
	answers := randomErrors.stop()
	s.until("every user has finished their script", s.churn.isOver)
	result := s.recorder.Settle(harness.Timeout, s.restartExited)

	made := 0
	for _, call := range s.Driver.Calls(sampledriver.CreateVolume, "") {
		made += len(call.Created)
	}
	deletions := map[ledgerv1.DeletionReason]int{}
	for _, record := range s.Deletions() {
		deletions[record.Spec.Reason]++
	}
	fmt.Printf("chaos: %d claims and %d volumes in %s, of which %d remain\nfaults: %v\nanswers: %v\ndeletions: %v\nresult: %s; %d late calls\n",
		s.churn.started, made, time.Since(began).Round(time.Second), len(s.Driver.Volumes()), s.counts, answers, deletions, result, len(result.Late))
	if err := result.Err(); err != nil {
		t.Error(err)
	}
	for _, volume := range s.Driver.Volumes() {
		// In a rollback, eject puts a hold in the place of an order that still waits.
		intent := s.recorder.Intent(volume.Name)
		if claim, ordered := s.churn.orderedDeleted.Load(volume.ID); ordered && (intent == nil || !intent.Spec.Hold) {
			t.Errorf("the volume of claim %s was ordered deleted, and exists", claim)
		}
	}
	for _, err := range s.churn.failures {
		t.Error(err)
	}
}

func newRun(t *testing.T) *run {
	// The binder's quick resync would have it do little else with thousands of claims.
	cluster := harness.StartCluster(t, harness.Options{ControlPlane: controlplane.Options{Stock: *claims > 1000}})
	s := &run{World: cluster.NewWorld(t), t: t, random: rand.New(rand.NewPCG(*seed, 0)), counts: map[string]int{}}
	credentials := map[string]string{"password": password}
	// Calls that take a while are likelier to be cut short.
	modes := sampledriver.Modes{Slow: 100 * time.Millisecond, SharedFolders: true, FolderParameter: oracle.FolderParameter}
	s.StartDriver(sampledriver.Config{Backend: sampledriver.Backend{Secret: credentials, Modes: modes}})
	s.CreateSecret("backend", credentials)

	s.replicas = []*replica{s.newReplica(), s.newReplica()}
	s.recorder = oracle.Record(t, s.World, oracle.Options{Secrets: []string{password}}, s.replicas[0].api, s.replicas[1].api)
	s.churn = s.newChurn()
	s.startAll()
	s.leader()
	return s
}

// until waits for a condition, and meanwhile restarts replicas that exit, as a kubelet would.
func (s *run) until(what string, matches func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * harness.Timeout); !matches(); time.Sleep(poll) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s: %v", what, s.recorder.Settle(0, s.restartExited).Err())
		}
		s.restartExited()
	}
}

const poll = 20 * time.Millisecond
