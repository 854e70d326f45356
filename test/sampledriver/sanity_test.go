package sampledriver

import (
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/kubernetes-csi/csi-test/v5/pkg/sanity"
	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/volume-ledger/volume-ledger/test/sampledriver/server"
)

var sanityRan atomic.Bool

func TestSanity(t *testing.T) {
	if sanityRan.Swap(true) {
		t.Skip("ginkgo runs a suite only once in a process")
	}
	r := start(t, Config{
		Capabilities: everything,
		NodeTopology: map[string]string{server.DefaultTopologyKey: "b"},
		Backend:      Backend{Zones: []string{"a", "b"}, MutableKeys: []string{"iops"}},
	})
	config := sanity.NewTestConfig()
	config.Address = "unix://" + r.Socket()
	config.TargetPath = filepath.Join(t.TempDir(), "target")
	config.StagingPath = filepath.Join(t.TempDir(), "staging")
	config.TestVolumeMutableParameters = map[string]string{"iops": "100"}
	defer sanity.GinkgoTest(&config).Finalize()

	suite, reporter := ginkgo.GinkgoConfiguration()
	suite.FocusStrings = []string{"Identity Service", `\[Controller Server\]`}
	suite.FailOnEmpty = true
	reporter.NoColor = true
	gomega.RegisterFailHandler(ginkgo.Fail)
	ginkgo.RunSpecs(t, "CSI sanity", suite, reporter)
	r.wantVolumes(0)
}
