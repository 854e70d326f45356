package e2e_test

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

const (
	quickClient  = "--kube-api-qps=200"
	metadataFlag = "--extra-create-metadata"
	longGrace    = "--orphan-grace-period=1h"
	// slowRetry gives the sidecar's cache the time to show an edit before the next try, on a loaded machine too.
	slowRetry = "--retry-interval-start=1s"
)

// A scenario is a world with a driver and its latest sidecar, in which a test does what an operator would.
type scenario struct {
	*harness.World
	t       *testing.T
	sidecar *harness.Sidecar
}

// startScenario begins a parallel test with a well-behaved driver that the sidecar does not know.
func startScenario(t *testing.T, flags ...string) *scenario {
	t.Helper()
	return startScenarioWith(t, sampledriver.Config{}, flags...)
}

// startScenarioWith is startScenario with a chosen driver.
func startScenarioWith(t *testing.T, config sampledriver.Config, flags ...string) *scenario {
	t.Helper()
	s := newScenario(t, config)
	s.restart(flags...)
	return s
}

// newScenario is startScenarioWith, less the sidecar.
func newScenario(t *testing.T, config sampledriver.Config) *scenario {
	t.Helper()
	t.Parallel()
	s := &scenario{World: harness.New(t), t: t}
	s.StartDriver(config)
	return s
}

// restart kills the sidecar, if there is one, and starts another with just these flags.
func (s *scenario) restart(flags ...string) {
	s.t.Helper()
	if s.sidecar != nil {
		s.sidecar.Kill()
	}
	s.sidecar = s.StartSidecar(append([]string{quickClient}, flags...)...)
}
