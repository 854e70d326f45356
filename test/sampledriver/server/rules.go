package server

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Stage is a point in a call at which it can be held or made to fail.
type Stage int

const (
	// BeforeEffect is a call that is running but has changed nothing yet. A
	// CreateVolume has locked its name, so others for that name are Aborted.
	BeforeEffect Stage = iota
	// AfterEffect is a call whose work is done and whose reply is on its way.
	// It holds no lock.
	AfterEffect
	// OnArrival is a call that is still on its way, and holds no lock.
	OnArrival
)

// Rule picks out calls at one stage, and either holds them or fails them.
type Rule struct {
	// Method is a CSI method, such as "CreateVolume".
	Method string
	// Name, if set, is the name of the volume, also for calls that give its ID.
	Name  string
	Stage Stage
	// Count is how many calls the rule applies to; 0 is all.
	Count int
	// Code, unless OK, fails the call with Message. With OK the call is held.
	Code    codes.Code
	Message string
	// Delay is how long a call takes to fail.
	Delay time.Duration
}

type rule struct {
	Rule
	id      int
	matched int
	// progress is closed and replaced whenever matched grows.
	progress chan struct{}
	lifted   chan struct{}
}

func (r *rule) take(c *call, stage Stage) bool {
	if r.Stage != stage || r.Method != c.method || r.Name != "" && r.Name != c.name || r.Count > 0 && r.matched == r.Count {
		return false
	}
	r.matched++
	close(r.progress)
	r.progress = make(chan struct{})
	return true
}

// pass takes a call through a stage: the first gate that matches, then the
// first fault. It ignores the caller's deadline, as a real backend does.
func (s *server) pass(c *call, stage Stage) error {
	if gate := s.match(c, stage, true); gate != nil {
		<-gate.lifted
	}
	if fault := s.match(c, stage, false); fault != nil {
		time.Sleep(fault.Delay)
		return status.Error(fault.Code, cmp.Or(fault.Message, "scripted fault"))
	}
	return nil
}

func (s *server) match(c *call, stage Stage, gate bool) *rule {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.rules {
		if (r.Code == codes.OK) == gate && r.take(c, stage) {
			return r
		}
	}
	return nil
}

// rule finds a rule, with s.mu held.
func (s *server) rule(id int) (int, *rule) {
	i := slices.IndexFunc(s.rules, func(r *rule) bool { return r.id == id })
	if i < 0 {
		return i, nil
	}
	return i, s.rules[i]
}
