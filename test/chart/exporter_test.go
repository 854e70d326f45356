package chart_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

type exporter struct {
	*process.Process
	world   *harness.World
	address string
}

// startExporter runs the real program as a service account of the chart's namespace.
func startExporter(t *testing.T, w *harness.World, account string, flags ...string) *exporter {
	t.Helper()
	kubeconfig, err := w.Cluster.ServiceAccountKubeconfig(t.Context(), harness.SystemNamespace, account)
	harness.Must(t, err)
	return startExporterWith(t, w, kubeconfig, flags...)
}

func startExporterWith(t *testing.T, w *harness.World, kubeconfig string, flags ...string) *exporter {
	t.Helper()
	address, err := process.FreeAddress()
	harness.Must(t, err)
	args := append([]string{"--kubeconfig", kubeconfig, "--http-endpoint", address}, flags...)
	return &exporter{w.StartProcess(process.Spec{Path: harness.Program(t, "ledger-exporter"), Args: args}), w, address}
}

// waitFor waits until one scrape has every sample, each given without the prefix
// volume_ledger_ and with DRIVER for the world's driver.
func (e *exporter) waitFor(samples ...string) (metrics string) {
	e.world.Eventually("the exporter serves the samples", func() (err error) {
		if metrics, err = harness.Get("http://" + e.address + "/metrics"); err != nil {
			return err
		}
		for _, sample := range samples {
			line := "\nvolume_ledger_" + strings.ReplaceAll(sample, "DRIVER", e.world.DriverName) + "\n"
			if !strings.Contains(metrics, line) {
				return fmt.Errorf("it lacks%sand has %s", line, metrics[max(0, strings.Index(metrics, "volume_ledger_")):])
			}
		}
		return nil
	})
	return metrics
}

// waitNotSynced waits until the exporter says why it cannot see, and checks that it then claims nothing.
func (e *exporter) waitNotSynced(t *testing.T, why string) {
	t.Helper()
	e.world.Eventually("the exporter is not ready: "+why, func() error {
		body, err := harness.Get("http://" + e.address + "/readyz")
		return harness.Expect(err != nil && strings.Contains(body, why), "it answers %q, %v", body, err)
	})
	if metrics := e.waitFor("exporter_synced 0"); strings.Count(metrics, "\nvolume_ledger_") != 1 {
		t.Errorf("an exporter that is not synced serves figures:\n%s", metrics)
	}
	_, err := harness.Get("http://" + e.address + "/healthz")
	harness.Must(t, err)
	wantContains(t, e.Logs(), why)
}

func TestAnOrphanShowsWithNoSidecarRunning(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	e := startExporter(t, w, exporterName)
	class := w.Class("fast").Retain().Create()
	labels := func(held bool, phase, reason string) string {
		return fmt.Sprintf(`class=%q,driver="DRIVER",held="%t",phase=%q,reason=%q}`, class.Name, held, phase, reason)
	}

	claim, _ := sidecar.KillDuringCreate(w.Claim("data", class).Size("1Ki"))
	e.waitFor("intents{" + labels(false, "Pending", "") + " 1")

	w.DeleteAndWait(claim)
	unnoticed := labels(false, "Orphaned", "ClaimGone")
	e.waitFor("intents{"+unnoticed+" 1", `intent_bytes{certainty="possible",`+unnoticed+" 1024", `intent_bytes{certainty="confirmed",`+unnoticed+" 0")

	sidecar.Restart()
	held := labels(true, "Orphaned", "RetainPolicy")
	e.waitFor("intents{"+held+" 1", `intent_bytes{certainty="possible",`+held+" 0", `intent_bytes{certainty="confirmed",`+held+" 1024")
}

func TestWhatWaitsShowsWithNoSidecarRunning(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	e := startExporter(t, w, exporterName)
	class := w.Class("fast").Create()
	gone, _ := w.Claim("gone", class).Bind()
	w.Delete(gone)
	w.WaitEmpty()
	kept, pv := w.Claim("kept", class).Size("1Ki").Bind()
	sidecar.Kill()

	w.Update(pv, func() { pv.Annotations[ledgerv1.DeletionDelayAnnotation] = "1h" })
	w.Delete(kept)
	w.Claim("waits", class).Create()
	w.Create(&ledgerv1.DeletionPause{ObjectMeta: metav1.ObjectMeta{Name: w.DriverName}})
	e.waitFor(`unused_bytes{driver="DRIVER",reason="DeletionDelayed"} 1024`, `recently_released_volumes{driver="DRIVER"} 1`, `released_volumes{driver="DRIVER"} 0`,
		`deletions_paused{driver="DRIVER"} 1`, `waiting_claims{driver="DRIVER"} 1`, `recent_deletions{driver="DRIVER",window="1h"} 1`)
}

func TestARevertedImageDoesNotLookLikeZeroOrphans(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	e := startExporter(t, w, exporterName, "--drivers", w.DriverName)
	e.waitFor(`outside_volumes{driver="DRIVER"} 0`)

	w.CreateStaticPV("static", "by-hand")
	w.CreateStaticPV("dynamic", "by-another-provisioner", harness.ProvisionedBy(w.DriverName))
	e.waitFor(`outside_volumes{driver="DRIVER"} 1`)

	w.StartDriver(sampledriver.Config{})
	w.StartSidecar()
	e.waitFor(`outside_volumes{driver="DRIVER"} 0`, `unadopted_volumes{driver="DRIVER"} 0`)
}

func TestAVolumeThatNobodyDeletesShows(t *testing.T) {
	t.Parallel()
	w, sidecar := harness.Start(t)
	e := startExporter(t, w, exporterName, "--drivers", w.DriverName)
	claim, _ := w.Claim("data", w.Class("fast").Create()).Bind()
	sidecar.Kill()
	w.Delete(claim)
	e.waitFor(`released_volumes{driver="DRIVER"} 1`)
	sidecar.Restart()
	e.waitFor(`released_volumes{driver="DRIVER"} 0`)
}

func TestARoleThatCannotWatchIsNamed(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	account := w.Name("lister")
	w.Kubectl("create", "clusterrole", account, "--verb=list", "--resource=pv,pvc,"+crdName)
	w.Kubectl("create", "clusterrolebinding", account, "--clusterrole", account, "--serviceaccount", harness.SystemNamespace+":"+account)
	startExporter(t, w, account, "--drivers", w.DriverName).waitNotSynced(t, "cannot watch resource")
}

func TestTheExporterSaysWhenItCannotSee(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{})
	w := cluster.NewWorld(t)
	e := startExporter(t, w, exporterName, "--drivers", w.DriverName)
	seeing := []string{"exporter_synced 1", `outside_volumes{driver="DRIVER"} 0`}
	e.waitFor(seeing...)

	w.Kubectl("delete", "crd", crdName)
	e.waitNotSynced(t, "the CRD is missing")
	cluster.InstallChart(t)
	e.waitFor(seeing...)

	cluster.Process(controlplane.APIServer).Kill()
	e.waitNotSynced(t, "check that the API server can be reached")
	harness.Must(t, cluster.Restart(t.Context(), controlplane.APIServer))
	e.waitFor(seeing...)

	if status := e.Stop(); status != 0 {
		t.Errorf("SIGTERM gave exit status %d", status)
	}
}

func TestBadExporterFlags(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for flag, want := range map[string]string{
		"--drivers=a, b":            "--drivers",
		"--max-silence=1s":          "--max-silence",
		"--http-endpoint=8080":      "--http-endpoint",
		"--kubeconfig=/nonexistent": "/nonexistent",
	} {
		e := startExporter(t, w, exporterName, flag)
		w.Eventually(flag+" is refused", func() error {
			status, exited := e.Exited()
			return harness.Expect(exited && status == 1 && strings.Contains(e.Logs(), want), "status %d, log %q", status, e.Logs())
		})
	}
}
