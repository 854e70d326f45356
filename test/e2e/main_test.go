// Package e2e_test drives the real programs on a real control plane, and judges by what the backend holds.
package e2e_test

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Options{SnapshotCRDs: true, ReferenceGrantCRD: true})
}
