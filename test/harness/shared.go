package harness

import (
	"context"
	"flag"
	"os"
	"sync"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// parallelTests is how many tests run at once unless -parallel is given. They wait more than they compute.
// The flag cannot be given for all packages, since the CSI sanity suite refuses it.
const parallelTests = "12"

var shared func() (*Cluster, error)

// Main is a test package's TestMain. The package's tests share one cluster, which starts when first needed.
func Main(m *testing.M, options Options) {
	s := &scope{ctx: context.Background(), log: os.Stderr}
	defer s.close()
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	shared = sync.OnceValues(func() (cluster *Cluster, _ error) {
		s.call(func() { cluster = StartCluster(s, options) })
		return cluster, s.failure()
	})
	m.Run()
}

// SharedCluster is the test package's cluster. A test that would disturb others,
// by deleting the CRD or restarting the API server, calls StartCluster instead.
func SharedCluster(t T) *Cluster {
	t.Helper()
	if shared == nil {
		t.Fatalf("this package's TestMain must call harness.Main")
	}
	cluster, err := shared()
	Must(t, err)
	return cluster
}

// New makes a world on the shared cluster, and clears its objects away afterwards. Tests that use it can run in parallel.
func New(t T) *World {
	t.Helper()
	w := SharedCluster(t).NewWorld(t)
	w.clearAtEnd = true
	return w
}

// Start is New with a well-behaved sample driver and our sidecar running.
func Start(t T, sidecarFlags ...string) (*World, *Sidecar) {
	t.Helper()
	w := New(t)
	w.StartDriver(sampledriver.Config{})
	return w, w.StartSidecar(sidecarFlags...)
}
