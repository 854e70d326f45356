package restore_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

// previousRelease is the environment variable that names a checkout of the release before this one.
const previousRelease = "PREVIOUS_RELEASE"

func TestUpgradeFromThePreviousRelease(t *testing.T) {
	t.Parallel()
	checkout := os.Getenv(previousRelease)
	if checkout == "" {
		t.Skipf("run `make upgrade`, which builds that release and sets %s", previousRelease)
	}
	cluster := harness.StartCluster(t, harness.Options{NoChart: true})
	installChartOf(t, cluster, checkout)
	t.Run("a new sidecar stops at the old chart", func(t *testing.T) { wantStopAtOldChart(t, cluster.NewWorld(t)) })

	binary := filepath.Join(checkout, ".bin", "ledger-provisioner")
	mixed, flagged := newOldInstall(t, cluster, binary), newOldInstall(t, cluster, binary)
	mixed.leaveEveryState()
	flagged.leaveHoldByFlag()

	// The chart goes first, and the old sidecars carry on with it.
	before := mixed.specs()
	cluster.InstallChart(t)
	if diff := cmp.Diff(before, mixed.specs()); diff != "" {
		t.Errorf("the new chart changes the intents (-before +after):\n%s", diff)
	}
	mixed.keep(mixed.use("between"))
	mixed.stopAndLeaveOpenWork()
	flagged.sidecar.Stop()

	for _, l := range []*oldInstall{mixed, flagged} {
		l.upgrade()
	}
}

// installChartOf is InstallChart for another checkout, which may have fewer kinds.
func installChartOf(t *testing.T, cluster *harness.Cluster, checkout string) {
	t.Helper()
	_, err := cluster.Helm(t.Context(), "install", harness.Release, filepath.Join(checkout, "charts", "volume-ledger"), "--namespace", harness.SystemNamespace,
		"--set", fmt.Sprintf("sidecars.serviceAccounts[0].namespace=%s,sidecars.serviceAccounts[0].name=%s", harness.SystemNamespace, harness.SidecarAccount))
	harness.Must(t, err)
	harness.Must(t, cluster.WaitServed(t.Context(), ledgerv1.SchemeGroupVersion, ledgerv1.Plural))
	harness.Eventually(t, "the sidecar may list intents", func() error {
		_, err := cluster.Kubectl(t.Context(), "--kubeconfig", cluster.SidecarKubeconfig, "get", ledgerv1.Plural)
		return err
	})
}

func wantStopAtOldChart(t *testing.T, w *harness.World) {
	w.StartDriver(sampledriver.Config{})
	w.Claim("data", w.Class("standard").Create()).Create()
	sidecar := w.StartSidecar()
	if status := sidecar.WaitExit(); status != 1 || strings.Count(sidecar.Logs(), "helm upgrade") != 1 || !strings.Contains(sidecar.Tail(1), "helm upgrade") {
		t.Errorf("want status 1 and a last message that names helm upgrade, got %d and:\n%s", status, sidecar.Logs())
	}
	if volumes, intents := w.Driver.Volumes(), w.Intents(); len(volumes)+len(intents) > 0 {
		t.Errorf("the sidecar made %d volumes and %d intents", len(volumes), len(intents))
	}
}

// specs are those of the driver's intents, by name. They are untyped, so that a field which the Go types lack shows too.
func (l *oldInstall) specs() map[string]map[string]any {
	l.t.Helper()
	var list unstructured.UnstructuredList
	l.Must(list.UnmarshalJSON([]byte(l.Kubectl("get", ledgerv1.Plural, "--output=json", "--field-selector", ledgerv1.FieldDriver+"="+l.DriverName))))
	specs := map[string]map[string]any{}
	for _, item := range list.Items {
		specs[item.GetName()] = item.Object["spec"].(map[string]any)
	}
	return specs
}

// upgrade starts this release's sidecar, with a grace period of a second, and checks what it makes of the old intents.
func (l *oldInstall) upgrade() {
	t := l.t
	before, swapped := l.specs(), time.Now()
	l.Driver.Restart() // That ends every fault.
	l.StartSidecar(quickClient)

	for claim, volume := range l.waiting {
		if got := l.WaitBound(claim).Spec.CSI.VolumeHandle; volume != "" && got != volume {
			t.Errorf("claim %s is bound to %s, want its first volume %s", claim.Name, got, volume)
		}
		l.WaitIntent(claim, ledgerv1.PhaseBound)
	}
	for _, intent := range l.due {
		l.WaitGone(intent)
		if _, err := l.Driver.Volume(intent.Spec.VolumeHandle); err == nil {
			t.Errorf("the intent of claim %s is gone, and its volume is not", intent.Spec.Claim.Name)
		}
		if !slices.ContainsFunc(l.Deletions(), func(record ledgerv1.VolumeDeletion) bool { return record.Name == string(intent.UID) }) {
			t.Errorf("the deletion of claim %s's volume has no record", intent.Spec.Claim.Name)
		}
		delete(before, intent.Name)
	}
	for intent, reason := range l.held {
		l.WaitFor(intent, "is held as "+string(reason), func() bool { return intent.Status.Reason == reason })
	}

	// An orphan of the new sidecar's own shows that it has had the time to delete the old ones.
	class := l.Class("fresh").Create()
	fresh, volume, _ := l.Claim("fresh", class).CreateStuck()
	l.DeleteAndWait(fresh)
	l.Driver.Restart()
	l.WaitNoIntent(fresh)
	if _, err := l.Driver.Volume(volume); err == nil {
		t.Error("a new orphan is not deleted")
	}
	l.Driver.WantFilled(l.kept...)
	for intent, reason := range l.held {
		if l.Refresh(intent); intent.Status.Reason != reason {
			t.Errorf("%s has the reason %s, want %s", intent.Name, intent.Status.Reason, reason)
		}
	}
	for _, call := range l.Driver.Calls(sampledriver.CreateVolume, "") {
		if call.Start.Time.After(swapped) && call.Name != harness.VolumeName(fresh) && !l.waits(call.Name) {
			t.Errorf("the request %s was replayed", call.Name)
		}
	}

	after := l.specs()
	for claim := range l.waiting {
		delete(before, harness.VolumeName(claim))
		delete(after, harness.VolumeName(claim))
	}
	added := cmpopts.IgnoreMapEntries(func(field string, _ any) bool { return field == "heldAs" || field == "current" })
	if diff := cmp.Diff(before, after, added); diff != "" {
		t.Errorf("the new sidecar changes the intents (-before +after):\n%s", diff)
	}
}

func (l *oldInstall) waits(volumeName string) bool {
	for claim := range l.waiting {
		if harness.VolumeName(claim) == volumeName {
			return true
		}
	}
	return false
}
