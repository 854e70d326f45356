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

// An upset is a fault, or an operator's move, that is rarer than a kill.
type upset struct {
	name string
	// killsApart is how many kills there are to one of these. Even the shortest run has one.
	killsApart int
	cause      func(*storm)
}

// planUpsets says which upsets each round has.
func (s *storm) planUpsets() map[int][]upset {
	rounds := map[int][]upset{}
	for _, u := range []upset{
		{"pauses of the leader", 20, (*storm).pauseLeader},
		{"pauses of deletions", 20, (*storm).pauseDeletions},
		{"driver restarts", 20, (*storm).restartDriver},
		{"API server restarts", 100, (*storm).restartAPIServer},
		{"recreated classes", 50, (*storm).recreateClass},
		{"changes of flags", 100, (*storm).changeFlags},
		{"rollbacks", 100, (*storm).rollBack},
		{"inspections", 20, (*storm).inspect},
	} {
		for range max(1, *kills/u.killsApart) {
			round := s.random.IntN(*kills)
			rounds[round] = append(rounds[round], u)
		}
	}
	return rounds
}

// letWork lets the leader make a random number of writes, so that the next fault finds it at a random step.
func (s *storm) letWork() {
	const writesPerClaim = 10
	share := s.random.Float64()
	leader, _ := s.leader()
	enough := len(leader.api.Writes()) + int(share*writesPerClaim*float64(*claims)/float64(*kills))
	deadline := time.Now().Add(time.Second)
	s.until("the leader has worked", func() bool { return len(leader.api.Writes()) > enough || time.Now().After(deadline) })
}

// kill takes the leader three times in four, and else the standby.
func (s *storm) kill() {
	victim, standby := s.leader()
	name := "leader kills"
	if s.random.IntN(4) == 0 {
		victim, name = standby, "standby kills"
	}
	s.checkLog(victim)
	s.start(victim)
	s.tally[name]++
}

// pauseLeader wakes the leader only once another has taken over, and done some of its work.
func (s *storm) pauseLeader() {
	leader, standby := s.leader()
	paused, at := leader.sidecar, time.Now()
	paused.Pause()
	s.until("the standby takes over", func() bool { return standby.leads() && time.Since(at) > *lease })
	s.letWork()
	s.witness.Waking()
	paused.Resume()
	s.until("the former leader exits", func() bool { return paused.State() != nil })
}

func (s *storm) restartDriver() { s.Driver.Restart() }

func (s *storm) restartAPIServer() {
	s.Cluster.Process(controlplane.APIServer).Kill()
	s.Must(s.Cluster.Restart(s.t.Context(), controlplane.APIServer))
}

// lagLasts ends a lag even if its round does not end. Near two seconds the gate refuses every
// deletion, and once orphans pile up, new claims wait.
const lagLasts = 10 * time.Second

// watchesLag runs a round in which each kind's watches may be up to two seconds behind.
func (s *storm) watchesLag(round func()) {
	for _, resource := range []string{"persistentvolumeclaims", "persistentvolumes", "storageclasses", ledgerv1.Plural, ledgerv1.PausePlural} {
		if s.random.IntN(3) > 0 {
			continue
		}
		s.tally["delayed watches"]++
		delay := time.Duration(s.random.Int64N(int64(2 * time.Second)))
		for _, r := range s.replicas {
			lag := r.api.DelayWatches(resource, delay)
			defer lag.Release()
			time.AfterFunc(lagLasts, lag.Release)
		}
	}
	round()
}

// noise is the rules that spoil requests at random, by name.
type noise map[string][]*proxy.Rule

// startNoise spoils one request in a hundred in each way. It spares leases, watches and the checks at
// start-up, whose failure would only be another exit.
func (s *storm) startNoise() noise {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(*seed, 1))
	anyRequest := func(r proxy.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		return r.Resource != "leases" && (r.IsWrite() || r.Name != "") && r.Resource != "selfsubjectaccessreviews" && random.IntN(100) == 0
	}
	anyWrite := func(r proxy.Request) bool { return r.IsWrite() && anyRequest(r) }

	rules := noise{}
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
func (n noise) stop() map[string]int {
	hits := map[string]int{}
	for name, rules := range n {
		for _, rule := range rules {
			rule.Release()
			hits[name] += rule.Hits()
		}
	}
	return hits
}
