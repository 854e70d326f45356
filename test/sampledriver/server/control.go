package server

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/backend"
)

// Control is the net/rpc service on the control socket. Package sampledriver is its client.
type Control struct{ s *server }

// None stands for no argument or no result.
type None struct{}

// NewRule is a rule and the ID that the client chose for it.
type NewRule struct {
	ID   int
	Rule Rule
}

// Progress is a number of calls that a rule has applied to.
type Progress struct{ ID, Calls int }

// Configure replaces the backend's configuration.
func (c *Control) Configure(config backend.Config, _ *None) error {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.backend.Config = config
	return nil
}

// AddRule adds a gate or a fault.
func (c *Control) AddRule(r NewRule, _ *None) error {
	methods := slices.Concat(csi.Identity_ServiceDesc.Methods, csi.Controller_ServiceDesc.Methods, csi.Node_ServiceDesc.Methods)
	if !slices.ContainsFunc(methods, func(m grpc.MethodDesc) bool { return m.MethodName == r.Rule.Method }) {
		return fmt.Errorf("%q is no CSI method; use a name such as CreateVolume", r.Rule.Method)
	}
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	c.s.rules = append(c.s.rules, &rule{Rule: r.Rule, id: r.ID, progress: make(chan struct{}), lifted: make(chan struct{})})
	return nil
}

// LiftRule removes a rule, if it is there, and lets go the calls that it holds.
func (c *Control) LiftRule(id int, _ *None) error {
	c.s.mu.Lock()
	defer c.s.mu.Unlock()
	if i, r := c.s.rule(id); r != nil {
		close(r.lifted)
		c.s.rules = slices.Delete(c.s.rules, i, i+1)
	}
	return nil
}

// AwaitRule returns once a rule has applied to enough calls.
func (c *Control) AwaitRule(want Progress, _ *None) error {
	for {
		c.s.mu.Lock()
		_, r := c.s.rule(want.ID)
		if r == nil {
			c.s.mu.Unlock()
			return errors.New("the rule was lifted, or the driver has restarted")
		}
		matched, progress := r.matched, r.progress
		c.s.mu.Unlock()
		if matched >= want.Calls {
			return nil
		}
		select {
		case <-progress:
		case <-r.lifted:
		}
	}
}

// ForgetNames calls the backend's ForgetNames.
func (c *Control) ForgetNames(None, *None) error {
	return c.s.change(0, func() ([]backend.Change, error) { return c.s.backend.ForgetNames(), nil })
}

// LoseClaim calls the backend's LoseClaim.
func (c *Control) LoseClaim(name string, _ *None) error {
	return c.s.change(0, func() ([]backend.Change, error) { return c.s.backend.LoseClaim(name), nil })
}

// InsertVolume calls the backend's Insert.
func (c *Control) InsertVolume(v backend.Volume, inserted *backend.Volume) error {
	return c.s.change(0, func() (changes []backend.Change, err error) {
		*inserted, changes, err = c.s.backend.Insert(v, time.Now())
		return changes, err
	})
}

// RemoveVolume calls the backend's Remove.
func (c *Control) RemoveVolume(id string, _ *None) error {
	return c.s.change(0, func() ([]backend.Change, error) { return c.s.backend.Remove(id) })
}

// InsertSnapshot calls the backend's InsertSnapshot.
func (c *Control) InsertSnapshot(s backend.Snapshot, inserted *backend.Snapshot) error {
	return c.s.change(0, func() (changes []backend.Change, err error) {
		*inserted, changes, err = c.s.backend.InsertSnapshot(s, time.Now())
		return changes, err
	})
}

// RemoveSnapshot calls the backend's DeleteSnapshot.
func (c *Control) RemoveSnapshot(id string, _ *None) error {
	return c.s.change(0, func() ([]backend.Change, error) { return c.s.backend.DeleteSnapshot(id) })
}
