// Package harness is the fixture of the end-to-end tests, the demo and the benchmarks:
// a real control plane with the chart installed, and on it any number of worlds,
// each with its own driver, namespace and sidecars.
//
// Invariant: a sidecar runs as a process of its own, with no rights beyond those
// of external-provisioner's reference role and our chart's.
//
// Nothing here returns an error unless that is the thing to be observed. A failure ends the
// test, or the function given to Run, and so calls belong on that goroutine.
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
)

// T is the part of testing.TB that the harness uses. Programs get one from Run.
type T interface {
	Context() context.Context
	Cleanup(func())
	Helper()
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
	Failed() bool
}

// Run gives a program the use of the harness outside a test. Fatalf ends body and
// becomes the error. Cleanups run before Run returns, and Logf writes to log.
func Run(ctx context.Context, log io.Writer, body func(T)) error {
	s := &scope{ctx: ctx, log: log}
	s.call(func() { body(s) })
	s.close()
	return s.failure()
}

type scope struct {
	ctx context.Context
	log io.Writer

	mu       sync.Mutex
	err      error
	cleanups []func()
}

func (s *scope) Context() context.Context { return s.ctx }

func (s *scope) Helper() {}

func (s *scope) Logf(format string, args ...any) { fmt.Fprintf(s.log, format+"\n", args...) }

func (s *scope) Failed() bool { return s.failure() != nil }

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) Fatalf(format string, args ...any) {
	s.mu.Lock()
	s.err = errors.Join(s.err, fmt.Errorf(format, args...))
	s.mu.Unlock()
	runtime.Goexit()
}

func (s *scope) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// call runs f on a goroutine that Fatalf may end.
func (s *scope) call(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

func (s *scope) close() {
	for len(s.cleanups) > 0 {
		last := s.cleanups[len(s.cleanups)-1]
		s.cleanups = s.cleanups[:len(s.cleanups)-1]
		s.call(last)
	}
}

// Must fails on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
