// Package stories_test does to a cluster what its operators do: rescue a stuck claim by hand,
// recreate a class, reuse a volume, roll back. It judges by what the backend holds afterwards.
//
// Invariant: data goes only while its PV is Released under Delete, or on an order,
// and a volume that nobody can have used goes with no person involved.
package stories_test

import (
	"sync"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/volume-ledger/volume-ledger/pkg/election"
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

// driverNames has a *sync.Mutex for each real driver's name, since intents and the Lease go by that name.
var driverNames sync.Map

// prepare is startWith, less the sidecar.
func prepare(t *testing.T, config sampledriver.Config) *story {
	t.Helper()
	t.Parallel()
	if config.Name != "" {
		turn, _ := driverNames.LoadOrStore(config.Name, &sync.Mutex{})
		turn.(*sync.Mutex).Lock()
		t.Cleanup(turn.(*sync.Mutex).Unlock)
	}
	s := &story{World: harness.New(t), t: t}
	s.StartDriver(config)
	if s.Exists(s.lease()) {
		s.Delete(s.lease())
	}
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

func (s *story) lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: harness.SystemNamespace, Name: election.LeaseName(s.DriverName)}}
}

func (s *story) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
