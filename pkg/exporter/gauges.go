package exporter

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

// Gauge describes one of the exporter's metrics. No label names a volume or a claim.
type Gauge struct {
	Name, Help string
	Labels     []string

	desc *prometheus.Desc
}

var (
	syncedGauge = newGauge("exporter_synced",
		"1 while the exporter is following intents, claims and PersistentVolumes. At 0 it serves no other ledger metric.")
	intentsGauge = newGauge("intents",
		"Number of intents. One that cannot be read is held, in any phase, with the reason Unreadable.",
		"driver", "class", "phase", "reason", "held")
	bytesGauge = newGauge("intent_bytes",
		"Size of the intents' volumes: confirmed where the volume is known to exist, and otherwise possible.",
		"driver", "class", "phase", "reason", "held", "certainty")
	oldestGauge = newGauge("intent_oldest_age_seconds",
		"Longest time that one of the intents has been in its phase.",
		"driver", "class", "phase", "reason", "held")
	overdueGauge = newGauge("orphan_overdue_seconds",
		"Longest time that an orphan which is not held has outlived its status.deleteAfter or, lacking one, has been an orphan.",
		"driver", "reason")
	releasedGauge = newGauge("released_volumes",
		"PersistentVolumes that are Released with the policy Delete and not on hold, and so wait for deletion.",
		"driver")
	releasedOldestGauge = newGauge("released_oldest_age_seconds",
		"Longest time that a PersistentVolume with the policy Delete and no hold has been Released.",
		"driver")
	outsideGauge = newGauge("outside_volumes",
		"PersistentVolumes with no intent that another provisioner made while the driver was covered.",
		"driver")
	unadoptedGauge = newGauge("unadopted_volumes",
		"Other dynamically provisioned PersistentVolumes with no intent, which the sidecar has yet to adopt.",
		"driver")
)

// Gauges lists the exporter's metrics.
func Gauges() []Gauge {
	return []Gauge{
		syncedGauge, intentsGauge, bytesGauge, oldestGauge, overdueGauge,
		releasedGauge, releasedOldestGauge, outsideGauge, unadoptedGauge,
	}
}

func newGauge(name, help string, labels ...string) Gauge {
	name = "volume_ledger_" + name
	return Gauge{Name: name, Help: help, Labels: labels, desc: prometheus.NewDesc(name, help, labels, nil)}
}

// sample cannot panic: label values come out of the API server's JSON or validated names, so they are UTF-8.
func (g Gauge) sample(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, value, labels...)
}

func (c census) collect(metrics chan<- prometheus.Metric) {
	for g, t := range c.groups {
		labels := []string{g.driver, g.class, string(g.phase), string(g.reason), strconv.FormatBool(g.held())}
		metrics <- intentsGauge.sample(float64(t.count), labels...)
		metrics <- bytesGauge.sample(t.confirmedBytes, append(labels, "confirmed")...)
		metrics <- bytesGauge.sample(t.possibleBytes, append(labels, "possible")...)
		metrics <- oldestGauge.sample(t.oldest.Seconds(), labels...)
	}
	for name, d := range c.drivers {
		for reason, overdue := range d.overdue {
			metrics <- overdueGauge.sample(overdue.Seconds(), name, string(reason))
		}
		metrics <- releasedGauge.sample(float64(d.released), name)
		metrics <- releasedOldestGauge.sample(d.oldestReleased.Seconds(), name)
		metrics <- outsideGauge.sample(float64(d.outside), name)
		metrics <- unadoptedGauge.sample(float64(d.unadopted), name)
	}
}
