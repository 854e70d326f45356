package driver

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/status"
)

// callMetrics is the call histogram that every CSI sidecar exports.
type callMetrics struct {
	seconds *prometheus.HistogramVec
	// migratable drivers have one more label, which dashboards rely on.
	migratable bool
}

func newCallMetrics(info Info) *callMetrics {
	m := &callMetrics{migratable: info.InTreePlugin != ""}
	labels := []string{"method_name", "grpc_status_code"}
	if m.migratable {
		labels = append(labels, "migrated")
	}
	m.seconds = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:        "csi_sidecar_operations_seconds",
		Help:        "Duration of CSI calls, by method and gRPC status code.",
		ConstLabels: prometheus.Labels{"driver_name": info.Name},
		Buckets:     []float64{.1, .25, .5, 1, 2.5, 5, 10, 15, 25, 50, 120, 300, 600},
	}, labels)
	return m
}

func (m *callMetrics) observe(method string, migrated bool, err error, took time.Duration) {
	if m == nil {
		return // The driver has not told its name yet.
	}
	code := "unknown-non-grpc"
	if st, ok := status.FromError(err); ok {
		code = st.Code().String()
	}
	values := []string{method, code}
	if m.migratable {
		values = append(values, strconv.FormatBool(migrated))
	}
	m.seconds.WithLabelValues(values...).Observe(took.Seconds())
}

// Collector returns the metrics of this client's calls.
func (c *Client) Collector() prometheus.Collector { return c.calls.seconds }
