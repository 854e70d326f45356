package harness_test

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, harness.Options{}) }

// Were the sidecar given more than a real cluster gives it, every other test could pass in vain.
func TestSidecarHasOnlyTheReferenceRoleAndTheCharts(t *testing.T) {
	w := harness.New(t)
	usual := w.Cluster.SidecarKubeconfig
	lessCore := w.KubeconfigWithout("persistentvolumes", "patch")
	lessLedger := w.KubeconfigWithout("volumeprovisioningintents", "create")
	for _, test := range []struct{ kubeconfig, action, want string }{
		{usual, "patch persistentvolumes", "yes"},
		{usual, "create volumeprovisioningintents", "yes"},
		{usual, "update leases --namespace " + harness.SystemNamespace, "yes"},
		{usual, "update leases --namespace default", "no"},
		{usual, "update persistentvolumes", "no"},
		{usual, "patch persistentvolumeclaims", "no"},
		{usual, "list secrets", "no"},
		{lessCore, "patch persistentvolumes", "no"},
		{lessCore, "create persistentvolumes", "yes"},
		{lessCore, "create volumeprovisioningintents", "yes"},
		{lessLedger, "create volumeprovisioningintents", "no"},
	} {
		// kubectl exits 1 for "no", so the answer is in its output.
		got, err := w.Cluster.Kubectl(t.Context(), append([]string{"--kubeconfig", test.kubeconfig, "auth", "can-i"}, strings.Fields(test.action)...)...)
		if strings.TrimSpace(got) != test.want {
			t.Errorf("%s may %s: got %q (%v), want %q", test.kubeconfig, test.action, got, err, test.want)
		}
	}
}

func TestRunTurnsAFailureIntoAnErrorAndCleansUp(t *testing.T) {
	var steps []string
	err := harness.Run(t.Context(), io.Discard, func(t harness.T) {
		t.Cleanup(func() { steps = append(steps, "first") })
		t.Cleanup(func() { steps = append(steps, "second") })
		t.Fatalf("step %d failed", 1)
		steps = append(steps, "went on")
	})
	if err == nil || err.Error() != "step 1 failed" || !slices.Equal(steps, []string{"second", "first"}) {
		t.Errorf("got error %v after steps %q", err, steps)
	}
}

func TestWaitEndsWhenTheSidecarCrashes(t *testing.T) {
	err := harness.Run(t.Context(), io.Discard, func(t harness.T) {
		w, _ := harness.Start(t, "--no-such-flag")
		w.Claim("data", w.Class("standard").Create()).Bind()
	})
	if err == nil || !strings.Contains(err.Error(), "exited unexpectedly") {
		t.Errorf("got %v, want word of the sidecar's end", err)
	}
}
