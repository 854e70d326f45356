// Package image_test runs the programs of the image that `make image` builds as
// their pods would: with the manifests' settings, a projected token, and a
// read-only root that has nothing but the image.
//
// Invariant: mounts and listeners of a pod exist only in that pod's own namespaces.
//
// The tests that run the image skip without root or buildah.
package image_test

import (
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
)

// scratch has buildah's storage and the audit log.
var scratch string

func auditLog() string { return filepath.Join(scratch, "audit.log") }

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "ledger-image-"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	harness.Main(m, harness.Options{ControlPlane: controlplane.Options{Args: map[controlplane.Component][]string{
		controlplane.APIServer: {"--audit-policy-file=testdata/audit-policy.yaml", "--audit-log-path=" + auditLog()},
	}}})
}

// world adds pods to the harness's.
type world struct {
	*harness.World
	t *testing.T
}
