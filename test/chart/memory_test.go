package chart_test

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ledgerv1 "github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/test/controlplane"
	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/process"
	"github.com/volume-ledger/volume-ledger/test/proxy"
	"github.com/volume-ledger/volume-ledger/test/sampledriver"
)

func TestLargeObjectsDoNotFillTheMemory(t *testing.T) {
	t.Parallel()
	// Half the chart's limit for the exporter, which these claims exceed if they come in one page.
	const claims, volumes, limitMiB = 200, 100, 128
	wantSmall := func(p *process.Process) {
		t.Helper()
		peak, err := p.PeakMiB()
		harness.Must(t, err)
		t.Logf("%s peaked at %.0f MiB", p.Name(), peak)
		if peak > limitMiB {
			t.Errorf("%s took more than %d MiB", p.Name(), limitMiB)
		}
	}
	cluster := harness.StartCluster(t, harness.Options{})
	cluster.Process(controlplane.ControllerManager).Kill() // It would only copy the claims.
	w := cluster.NewWorld(t)
	w.StartDriver(sampledriver.Config{})
	ours := func(name string, class harness.ClassBuilder) harness.ClaimBuilder {
		return w.Claim(name, class.Create()).Annotate("volume.kubernetes.io/storage-provisioner", w.DriverName)
	}
	large := ours("large", w.Class("waiting").WaitForConsumer()).Annotate("example.com/notes", strings.Repeat("x", 250_000))
	for i := range claims {
		large.With(func(claim *corev1.PersistentVolumeClaim) { claim.Name = fmt.Sprint("large-", i) }).Create()
	}
	context := map[string]string{"notes": strings.Repeat("x", 100_000)}
	for i := range volumes {
		pv := w.CreateStaticPV(fmt.Sprint("large-", i), fmt.Sprint("vol-", i), func(pv *corev1.PersistentVolume) {
			pv.Spec.CSI.Driver, pv.Spec.CSI.VolumeAttributes = "other.example.com", context
		})
		intent := foundIntent(pv.Name, pv.Spec.CSI)
		intent.Spec.Volume = &ledgerv1.Volume{Context: context}
		w.Create(intent)
	}

	e := startExporter(t, w, exporterName)
	e.waitFor("exporter_synced 1")
	wantSmall(e.Process)

	// Its last listing is held, so that the plugin is still there to be measured.
	api := proxy.StartAPI(t, cluster.Kubeconfig())
	last := api.Hold(proxy.Before, proxy.Requests("persistentvolumes", "list"))
	status := w.StartProcess(process.Spec{Path: harness.Program(t, "kubectl-volumeledger"), Args: []string{"status", "--kubeconfig", api.Kubeconfig}})
	last.Wait(1)
	wantSmall(status)

	for _, streams := range []string{"true", "false"} {
		sidecar := w.StartSidecarWith(harness.SidecarOptions{Env: []string{"KUBE_FEATURE_WatchListClient=" + streams}})
		pv := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: harness.VolumeName(ours(streams, w.Class(streams)).Create())}}
		w.WaitFor(pv, "is made", func() bool { return true })
		wantSmall(sidecar.Process)
		sidecar.Stop()
	}
}
