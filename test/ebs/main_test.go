// Package ebs_test runs the sidecar, and csi-provisioner, against the real AWS EBS CSI driver and an
// emulated EC2. See docs/verification.md.
//
// Invariant: the driver and the AWS CLI can reach nothing but this package's own servers, and see
// none of the user's AWS settings.
package ebs_test

import (
	"log"
	"os"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestMain(m *testing.M) {
	// With no driver each test that needs one skips, so a machine that allows no namespaces passes too.
	if os.Getenv(string(ebsDriver)) != "" {
		if os.Getenv(isolatedVariable) == "" {
			os.Exit(rerunIsolated())
		}
		if err := raiseLoopback(); err != nil {
			log.Fatalf("prepare the tests' network namespace: %v", err)
		}
	}
	harness.Main(m, harness.Options{SnapshotCRDs: true})
}
