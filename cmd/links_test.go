package cmd_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The linter sees only direct imports, and a dependency could bring gRPC in as well.
func TestOnlyTheSidecarLinksGRPC(t *testing.T) {
	for program, want := range map[string]bool{"ledger-provisioner": true, "ledger-exporter": false, "kubectl-volumeledger": false} {
		packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./"+program).Output()
		if err != nil {
			t.Fatalf("listing the packages of %s: %v", program, err)
		}
		if got := strings.Contains(string(packages), "\ngoogle.golang.org/grpc"); got != want {
			t.Errorf("%s links gRPC: %t, want %t", program, got, want)
		}
	}
}
