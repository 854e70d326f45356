// Package metrics counts what the sidecar does. It keeps csi-provisioner's metric
// names, so that existing dashboards go on working, and no label names a volume.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/volume-ledger/volume-ledger/apis/ledger/v1alpha1"
	"github.com/volume-ledger/volume-ledger/pkg/lifecycle"
)

// Sidecar holds the metrics of one driver's sidecar.
type Sidecar struct {
	provisioned, provisionFailures *prometheus.CounterVec
	deleted, deleteFailures        *prometheus.CounterVec
	provisionTime, deleteTime      *prometheus.HistogramVec

	reclaimedVolumes, reclaimedBytes prometheus.Counter
	replays, failures                *prometheus.CounterVec
}

// New registers the metrics.
func New(registry prometheus.Registerer, driverName string) *Sidecar {
	auto := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return auto.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help}, labels)
	}
	ofDriver := prometheus.Labels{"driver": driverName}
	return &Sidecar{
		provisioned:       counter("controller_persistentvolumeclaim_provision_total", "Volumes provisioned.", "class", "source"),
		provisionFailures: counter("controller_persistentvolumeclaim_provision_failed_total", "Tries to provision that failed.", "class", "source"),
		provisionTime:     histogram("controller_persistentvolumeclaim_provision_duration_seconds", "Duration of the tries to provision that succeeded.", "class", "source"),
		deleted:           counter("controller_persistentvolume_delete_total", "Released PersistentVolumes deleted.", "class"),
		deleteFailures:    counter("controller_persistentvolume_delete_failed_total", "Tries to delete a Released PersistentVolume that failed.", "class"),
		deleteTime:        histogram("controller_persistentvolume_delete_duration_seconds", "Duration of the tries to delete that succeeded.", "class"),

		reclaimedVolumes: counter("volume_ledger_reclaimed_volumes_total", "Volumes without a PersistentVolume that were deleted.", "driver").With(ofDriver),
		reclaimedBytes:   counter("volume_ledger_reclaimed_bytes_total", "Size of the volumes without a PersistentVolume that were deleted.", "driver").With(ofDriver),
		replays:          counter("volume_ledger_replays_total", "CreateVolume calls that repeated a request in doubt, by answer.", "driver", "answer").MustCurryWith(ofDriver),
		failures:         counter("volume_ledger_failures_total", "Tries that failed, by operation.", "driver", "operation").MustCurryWith(ofDriver),
	}
}

// Provisioned counts a PV that was created. source is the kind of its data source, if any.
func (s *Sidecar) Provisioned(class, source string, took time.Duration) {
	s.provisioned.WithLabelValues(class, source).Inc()
	s.provisionTime.WithLabelValues(class, source).Observe(took.Seconds())
}

// ProvisionFailed counts a failed try for a claim that waits.
func (s *Sidecar) ProvisionFailed(class, source string) {
	s.provisionFailures.WithLabelValues(class, source).Inc()
}

// Deleted counts a Released PV that was deleted.
func (s *Sidecar) Deleted(class string, took time.Duration) {
	s.deleted.WithLabelValues(class).Inc()
	s.deleteTime.WithLabelValues(class).Observe(took.Seconds())
}

// DeleteFailed counts a failed try to delete a Released PV.
func (s *Sidecar) DeleteFailed(class string) { s.deleteFailures.WithLabelValues(class).Inc() }

// Reclaimed counts an orphan that was deleted.
func (s *Sidecar) Reclaimed(bytes int64) {
	s.reclaimedVolumes.Inc()
	s.reclaimedBytes.Add(float64(max(bytes, 0)))
}

// Replayed counts a repeated call.
func (s *Sidecar) Replayed(answer lifecycle.Answer) { s.replays.WithLabelValues(string(answer)).Inc() }

// Failed counts a failed operation.
func (s *Sidecar) Failed(operation v1alpha1.Operation) {
	s.failures.WithLabelValues(string(operation)).Inc()
}
