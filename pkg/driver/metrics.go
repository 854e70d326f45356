package driver

import (
	"strconv"
	"time"

	"github.com/kubernetes-csi/csi-lib-utils/metrics"
	"github.com/prometheus/client_golang/prometheus"
)

// newCallMetrics returns the call histogram that every CSI sidecar exports.
func newCallMetrics(info Info) metrics.CSIMetricsManager {
	// The sidecar's own registry already has the start time of the process.
	options := []metrics.MetricsManagerOption{metrics.WithProcessStartTime(false)}
	if info.InTreePlugin != "" {
		options = append(options, metrics.WithMigration())
	}
	return metrics.NewCSIMetricsManagerWithOptions(info.Name, options...)
}

func (c *Client) recordCall(method string, migrated bool, err error, took time.Duration) {
	manager := c.metrics
	if manager == nil {
		return // The driver has not given its name yet.
	}
	// This fails for a driver that replaces no in-tree plugin, whose histogram has no such label.
	if labelled, noLabel := manager.WithLabelValues(map[string]string{metrics.LabelMigrated: strconv.FormatBool(migrated)}); noLabel == nil {
		manager = labelled
	}
	manager.RecordMetrics(method, err, took)
}

// Collector returns the metrics of this client's calls.
func (c *Client) Collector() prometheus.Collector {
	return c.metrics.GetRegistry().Gatherer().(*prometheus.Registry)
}
