package audit

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

type gauges struct {
	lastSuccess, untracked, missing prometheus.Gauge
}

func newGauges(driver string) (gauges, error) {
	gauge := func(name, help string) prometheus.Gauge {
		return prometheus.NewGauge(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"driver": driver}})
	}
	g := gauges{
		lastSuccess: gauge("volume_ledger_audit_last_success_timestamp_seconds", "When the audit last finished, or 0 if it has not since the sidecar started."),
		untracked:   gauge("volume_ledger_audit_untracked_volumes", "Volumes that the audit found with no PersistentVolume and no intent, those beyond its cap included."),
		missing:     gauge("volume_ledger_audit_missing_volumes", "PersistentVolumes whose volume was absent from the last two complete listings."),
	}
	for _, gauge := range []prometheus.Gauge{g.lastSuccess, g.untracked, g.missing} {
		if err := metrics.Registry.Register(gauge); err != nil {
			return gauges{}, fmt.Errorf("registering the audit's metrics: %w", err)
		}
	}
	return g, nil
}
