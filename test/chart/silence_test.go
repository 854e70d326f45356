package chart_test

import (
	"testing"

	"github.com/volume-ledger/volume-ledger/test/harness"
	"github.com/volume-ledger/volume-ledger/test/proxy"
)

const quickSilence = "--max-silence=3s"

func exporterKubeconfig(t *testing.T, w *harness.World) string {
	t.Helper()
	kubeconfig, err := w.Cluster.ServiceAccountKubeconfig(t.Context(), harness.SystemNamespace, exporterName)
	harness.Must(t, err)
	return kubeconfig
}

func TestTheExporterNoticesADeadNetwork(t *testing.T) {
	t.Parallel()
	for state, c := range map[proxy.NetworkState]struct{ flag, why string }{
		proxy.Resetting: {"--max-silence=1h", "check that the API server can be reached"},
		proxy.Dropping:  {quickSilence, "did not finish a request"},
	} {
		t.Run(string(state), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			network := proxy.StartNetwork(t, exporterKubeconfig(t, w))
			e := startExporterWith(t, w, network.Kubeconfig, c.flag)
			p := startPrometheus(t, w, renderRuleFile(t, "prometheusRule: {enabled: true, overrides: {VolumeLedgerMetricsAbsent: {for: 1s}}}"), e.address)
			p.waitFor(`absent(ALERTS{alertname="VolumeLedgerMetricsAbsent"}) and on () volume_ledger_exporter_synced == 1`)
			network.Set(state)
			e.waitNotSynced(t, c.why)
			p.waitFor(`ALERTS{alertname="VolumeLedgerMetricsAbsent", alertstate="firing"}`)
			network.Set(proxy.Working)
			e.waitFor("exporter_synced 1")
		})
	}
}

func TestTheExporterNoticesThatOnlyItsWatchesHang(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	api := proxy.StartAPI(t, exporterKubeconfig(t, w))
	e := startExporterWith(t, w, api.Kubeconfig, quickSilence)
	e.waitFor("exporter_synced 1")
	hang := api.Hold(proxy.Before, proxy.Requests("persistentvolumes", "watch"))
	e.waitNotSynced(t, "did not finish a request")
	hang.Release()
	e.waitFor("exporter_synced 1")
}
