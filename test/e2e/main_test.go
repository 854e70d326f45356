// Package e2e_test runs the real programs on a real control plane, does what users and operators do,
// and checks what the backend has afterwards.
//
// Invariant: data is deleted only while its PV is Released under Delete, or on an order,
// and a volume that nobody can have used is deleted with no person involved.
package e2e_test

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, harness.Options{SnapshotCRDs: true, ReferenceGrantCRD: true})
}
