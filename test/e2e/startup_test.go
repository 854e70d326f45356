package e2e_test

import (
	"path/filepath"
	"strings"
	"testing"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// worldWithWaitingClaim has a driver, and a claim that any sidecar that started would serve.
func worldWithWaitingClaim(w *harness.World) *harness.World {
	w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Topology: true, Clone: true, Publish: true, Capacity: true}})
	w.Node("node").Zone("a").Create()
	w.Claim("data", w.Class("standard").Create()).Create()
	return w
}

// wantRefusalToStart runs a sidecar that must exit with the status, having
// called no CreateVolume and said all the fragments in one line.
func wantRefusalToStart(t *testing.T, w *harness.World, options harness.SidecarOptions, status int, fragments ...string) {
	t.Helper()
	sidecar := w.StartSidecarWith(options)
	if got := sidecar.WaitExit(); got != status {
		t.Errorf("the exit status is %d, want %d", got, status)
	}
	var messages []string
	for line := range strings.Lines(sidecar.Logs()) {
		if strings.Contains(line, fragments[0]) {
			messages = append(messages, line)
		}
	}
	if len(messages) != 1 || strings.Contains(sidecar.Logs(), "goroutine ") {
		t.Fatalf("want one line with %q and no stack trace, got:\n%s", fragments[0], sidecar.Logs())
	}
	t.Log(messages[0])
	for _, fragment := range fragments {
		if !strings.Contains(messages[0], fragment) {
			t.Errorf("the message lacks %q", fragment)
		}
	}
	if calls := w.Driver.Calls(sampledriver.CreateVolume, ""); len(calls) > 0 {
		t.Errorf("the driver got %d CreateVolume calls", len(calls))
	}
}

func TestStartupNeedsThisReleasesCRD(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoChart: true})
	w := worldWithWaitingClaim(cluster.NewWorld(t))
	const crd = ledgerv1.Plural + "." + ledgerv1.GroupName
	wantRefusalToStart(t, w, harness.SidecarOptions{}, 1, crd, "not installed", "install the volume-ledger Helm chart")

	cluster.InstallChart(t)
	describe := func(description string) {
		w.Kubectl("patch", "crd", crd, "--type=json",
			`--patch=[{"op":"replace","path":"/spec/versions/0/schema/openAPIV3Schema/description","value":"`+description+`"}]`)
		w.Eventually("the API server publishes the schema", func() error {
			document, err := cluster.Kubectl(t.Context(), "get", "--raw", "/openapi/v3/apis/"+ledgerv1.SchemeGroupVersion.String())
			if err != nil {
				return err
			}
			return harness.Expect(strings.Contains(document, description), "it has the old one")
		})
	}
	describe("Schema revision 1.")
	wantRefusalToStart(t, w, harness.SidecarOptions{}, 1, "outdated", "upgrade the volume-ledger Helm chart")

	describe("Schema revision 100.")
	w.StartSidecar()
	w.Driver.WaitVolumes(1)
}

func TestStartupNamesAMissingRight(t *testing.T) {
	t.Parallel()
	const ourChart, theirRole = "sidecars.serviceAccounts", "the driver's own role"
	for _, c := range []struct{ verb, resource, fix string }{
		{"create", ledgerv1.Plural, ourChart},
		{"update", ledgerv1.Plural + "/status", ourChart},
		{"get", "namespaces", ourChart},
		{"patch", "persistentvolumes", theirRole},
		{"update", "persistentvolumeclaims", theirRole},
		{"watch", "nodes", theirRole},
		{"list", "volumeattachments", theirRole},
		{"update", "leases", ourChart},
		{"create", ledgerv1.DeletionPlural, ourChart},
		{"delete", "csistoragecapacities", theirRole},
	} {
		t.Run(c.verb+" "+c.resource, func(t *testing.T) {
			t.Parallel()
			w := worldWithWaitingClaim(harness.New(t))
			resource, subresource, _ := strings.Cut(c.resource, "/")
			wantRefusalToStart(t, w, harness.SidecarOptions{
				Kubeconfig: w.KubeconfigWithout(c.resource, c.verb),
				Flags:      []string{"--enable-capacity", "--capacity-ownerref-level=-1"},
			}, 1, "may not "+c.verb+" "+resource, subresource, c.fix, "service account "+harness.SystemNamespace+"/"+w.Namespace)
		})
	}
}

func TestStartupAsksForNoRightThatItDoesNotUse(t *testing.T) {
	t.Parallel()
	for _, resource := range []string{"secrets", "volumesnapshots", "volumeattachments", "nodes"} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			w.StartDriver(sampledriver.Config{Capabilities: sampledriver.Capabilities{Snapshots: true}})
			w.StartSidecarWith(harness.SidecarOptions{Kubeconfig: w.KubeconfigWithout(resource, "get", "list", "watch", "create", "update")})
			w.Claim("data", w.Class("standard").Create()).Bind()
		})
	}
}

func TestStartupNamesAnUnreachableSocket(t *testing.T) {
	t.Parallel()
	w := worldWithWaitingClaim(harness.New(t))
	socket := filepath.Join(w.Dir, "absent.sock")
	wantRefusalToStart(t, w, harness.SidecarOptions{CSIAddress: socket}, 1, "no CSI driver answered", socket, "--csi-address")
}

func TestStartupNamesABadFlag(t *testing.T) {
	t.Parallel()
	w := worldWithWaitingClaim(harness.New(t))
	wantRefusalToStart(t, w, harness.SidecarOptions{Flags: []string{"--no-such-flag"}}, 2, "--no-such-flag")
	wantRefusalToStart(t, w, harness.SidecarOptions{Flags: []string{"--orphan-policy=Keep"}}, 1, "--orphan-policy", "Hold")
	wantRefusalToStart(t, w, harness.SidecarOptions{Flags: []string{"--leader-election", "--leader-election-lease-duration=1s"}}, 1, "--leader-election-lease-duration")
}
