// Package stories_test does to a cluster what its operators do: rescue a stuck claim by hand,
// recreate a class, reuse a volume, roll back. It judges by what the backend holds afterwards.
//
// Invariant: data goes only while its PV is Released under Delete, or on an order,
// and a volume that nobody can have used goes with no person involved.
package stories_test

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{}) }

const (
	quickClient = "--kube-api-qps=200"
	metadata    = "--extra-create-metadata"
	longGrace   = "--orphan-grace-period=1h"
	// slowRetry gives the sidecar's cache the time to show an edit before the next try, on a loaded machine too.
	slowRetry = "--retry-interval-start=1s"
)

// story is a world with a driver and its latest sidecar.
type story struct {
	*harness.World
	t       *testing.T
	sidecar *harness.Sidecar
}

// start begins a parallel test with a well-behaved driver that the sidecar does not know.
func start(t *testing.T, flags ...string) *story {
	t.Helper()
	return startWith(t, sampledriver.Config{}, flags...)
}

// startWith is start with a chosen driver.
func startWith(t *testing.T, config sampledriver.Config, flags ...string) *story {
	t.Helper()
	s := prepare(t, config)
	s.restart(flags...)
	return s
}

// prepare is startWith, less the sidecar.
func prepare(t *testing.T, config sampledriver.Config) *story {
	t.Helper()
	t.Parallel()
	s := &story{World: harness.New(t), t: t}
	s.StartDriver(config)
	return s
}

// restart kills the sidecar, if there is one, and starts another with just these flags.
func (s *story) restart(flags ...string) {
	s.t.Helper()
	if s.sidecar != nil {
		s.sidecar.Kill()
	}
	s.sidecar = s.StartSidecar(append([]string{quickClient}, flags...)...)
}
