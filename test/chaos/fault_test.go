package chaos

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/proxy"
)

// A fault is a failure, or an operator's action, that is rarer than a kill.
type fault struct {
	name string
	// killsApart is how many kills there are to one of these. Even the shortest run has one.
	killsApart int
	cause      func(*run)
}

// planFaults says which faults each round has.
func (s *run) planFaults() map[int][]fault {
	rounds := map[int][]fault{}
	for _, u := range []fault{
		{"pauses of the leader", 20, (*run).pauseLeader},
		{"pauses of deletions", 20, (*run).pauseDeletions},
		{"driver restarts", 20, (*run).restartDriver},
		{"API server restarts", 100, (*run).restartAPIServer},
		{"recreated classes", 50, (*run).recreateClass},
		{"changes of flags", 100, (*run).changeFlags},
		{"rollbacks", 100, (*run).rollBack},
		{"inspections", 20, (*run).inspect},
	} {
		for range max(1, *kills/u.killsApart) {
			round := s.random.IntN(*kills)
			rounds[round] = append(rounds[round], u)
		}
	}
	return rounds
}

// letWork lets the leader make a random number of writes, so that the next fault finds it at a random step.
func (s *run) letWork() {
	const writesPerClaim = 10
	share := s.random.Float64()
	leader, _ := s.leader()
	enough := len(leader.api.Writes()) + int(share*writesPerClaim*float64(*claims)/float64(*kills))
	deadline := time.Now().Add(time.Second)
	s.until("the leader has worked", func() bool { return len(leader.api.Writes()) > enough || time.Now().After(deadline) })
}

// kill takes the leader three times in four, and else the standby.
func (s *run) kill() {
	killed, standby := s.leader()
	name := "leader kills"
	if s.random.IntN(4) == 0 {
		killed, name = standby, "standby kills"
	}
	s.checkLog(killed)
	s.start(killed)
	s.counts[name]++
}

// pauseLeader wakes the leader only once another has taken over, and done some of its work.
func (s *run) pauseLeader() {
	leader, standby := s.leader()
	paused, at := leader.sidecar, time.Now()
	paused.Pause()
	s.until("the standby takes over", func() bool { return standby.leads() && time.Since(at) > *lease })
	s.letWork()
	s.recorder.LeaderResuming()
	paused.Resume()
	s.until("the former leader exits", func() bool { return paused.State() != nil })
}

func (s *run) restartDriver() { s.Driver.Restart() }

func (s *run) restartAPIServer() {
	s.Cluster.Process(controlplane.APIServer).Kill()
	s.Must(s.Cluster.Restart(s.t.Context(), controlplane.APIServer))
}

// maxLagPeriod ends a lag even if its round does not end. Near two seconds the gate refuses every
// deletion, and once orphans pile up, new claims wait.
const maxLagPeriod = 10 * time.Second

// withLaggingWatches runs a round in which each kind's watches may be up to two seconds behind.
func (s *run) withLaggingWatches(round func()) {
	for _, resource := range []string{"persistentvolumeclaims", "persistentvolumes", "storageclasses", ledgerv1.Plural, ledgerv1.PausePlural} {
		if s.random.IntN(3) > 0 {
			continue
		}
		s.counts["delayed watches"]++
		delay := time.Duration(s.random.Int64N(int64(2 * time.Second)))
		for _, r := range s.replicas {
			lag := r.api.DelayWatches(resource, delay)
			defer lag.Release()
			time.AfterFunc(maxLagPeriod, lag.Release)
		}
	}
	round()
}

// randomErrors are the rules that fail requests at random, by name.
type randomErrors map[string][]*proxy.Rule

// startRandomErrors fails one request in a hundred in each way. It leaves out leases, watches and the checks at
// start-up, whose failure would only be another exit.
func (s *run) startRandomErrors() randomErrors {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(*seed, 1))
	anyRequest := func(r proxy.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		return r.Resource != "leases" && (r.IsWrite() || r.Name != "") && r.Resource != "selfsubjectaccessreviews" && random.IntN(100) == 0
	}
	anyWrite := func(r proxy.Request) bool { return r.IsWrite() && anyRequest(r) }

	rules := randomErrors{}
	for _, r := range s.replicas {
		answer := func(status int, match func(proxy.Request) bool) {
			name := strconv.Itoa(status)
			rules[name] = append(rules[name], r.api.Answer(status, match))
		}
		answer(http.StatusConflict, anyWrite)
		answer(http.StatusTooManyRequests, anyRequest)
		answer(http.StatusInternalServerError, anyRequest)
		rules["lost"] = append(rules["lost"], r.api.DropReply(anyWrite))
	}
	return rules
}

// stop returns how many requests met each fault.
func (n randomErrors) stop() map[string]int {
	hits := map[string]int{}
	for name, rules := range n {
		for _, rule := range rules {
			rule.Release()
			hits[name] += rule.Hits()
		}
	}
	return hits
}
