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
		"1 while the exporter is following the cluster. At 0 it serves no other ledger metric.")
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
		"Longest time that an orphan which is neither held nor paused has outlived its status.deleteAfter or, lacking one, has been an orphan.",
		"driver", "reason")
	releasedGauge = newGauge("released_volumes",
		"Released PersistentVolumes that are due for deletion: not held, delayed or paused.",
		"driver")
	releasedOldestGauge = newGauge("released_oldest_age_seconds",
		"Longest time that one of those has been due.",
		"driver")
	outsideGauge = newGauge("outside_volumes",
		"PersistentVolumes with no intent that another provisioner made while the driver was covered.",
		"driver")
	unadoptedGauge = newGauge("unadopted_volumes",
		"Other dynamically provisioned PersistentVolumes with no intent, which the sidecar has yet to adopt.",
		"driver")
	unusedGauge = newGauge("unused_volumes",
		"Volumes that no claim uses and that are, or may be, still on the backend. Those that wait have the reason DeletionDelayed or DeletionPaused.",
		"driver", "reason")
	unusedBytesGauge = newGauge("unused_bytes",
		"Size of those of them that are known to exist.",
		"driver", "reason")
	justReleasedGauge = newGauge("recently_released_volumes",
		"Volumes that lost their claim in the last hour, and wait for a delay or a pause to end.",
		"driver")
	deletionsGauge = newGauge("recent_deletions",
		"VolumeDeletions of the last hour (window 1h) and of the last seven days (7d).",
		"driver", "window")
	pausedGauge = newGauge("deletions_paused",
		"1 while a DeletionPause covers the driver.",
		"driver")
	pauseAgeGauge = newGauge("pause_age_seconds",
		"How long that has been so, or 0.",
		"driver")
	waitingGauge = newGauge("waiting_claims",
		"Claims that Kubernetes has handed to the driver and that have no volume, but for clones and restores that are under way.",
		"driver")
	waitingOldestGauge = newGauge("waiting_claim_oldest_age_seconds",
		"Longest time that one of those has waited.",
		"driver")
	provisionedGauge = newGauge("last_provisioned_timestamp_seconds",
		"When the newest of the driver's dynamically provisioned PersistentVolumes was created, or 0.",
		"driver")
)

// Gauges lists the exporter's metrics.
func Gauges() []Gauge {
	return []Gauge{
		syncedGauge, intentsGauge, bytesGauge, oldestGauge, overdueGauge,
		releasedGauge, releasedOldestGauge, outsideGauge, unadoptedGauge,
		unusedGauge, unusedBytesGauge, justReleasedGauge, deletionsGauge, pausedGauge, pauseAgeGauge,
		waitingGauge, waitingOldestGauge, provisionedGauge,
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

func (c counts) collect(metrics chan<- prometheus.Metric) {
	for g, t := range c.groups {
		labels := []string{g.driver, g.class, string(g.phase), string(g.reason), strconv.FormatBool(g.held)}
		metrics <- intentsGauge.sample(float64(t.count), labels...)
		metrics <- bytesGauge.sample(t.confirmedBytes, append(labels, "confirmed")...)
		metrics <- bytesGauge.sample(t.possibleBytes, append(labels, "possible")...)
		metrics <- oldestGauge.sample(t.oldest.Seconds(), labels...)
	}
	for name, d := range c.drivers {
		for reason, overdue := range d.overdue {
			metrics <- overdueGauge.sample(overdue.Seconds(), name, string(reason))
		}
		for reason, t := range d.unused {
			metrics <- unusedGauge.sample(float64(t.count), name, string(reason))
			metrics <- unusedBytesGauge.sample(t.confirmedBytes, name, string(reason))
		}
		var paused, pausedFor float64
		if d.pausedFor != nil {
			paused, pausedFor = 1, d.pausedFor.Seconds()
		}
		metrics <- pausedGauge.sample(paused, name)
		metrics <- pauseAgeGauge.sample(pausedFor, name)
		metrics <- justReleasedGauge.sample(float64(d.justReleased), name)
		metrics <- releasedGauge.sample(float64(d.released.count), name)
		metrics <- releasedOldestGauge.sample(d.released.oldest.Seconds(), name)
		metrics <- outsideGauge.sample(float64(d.outside), name)
		metrics <- unadoptedGauge.sample(float64(d.unadopted), name)
	}
	for name, d := range c.deleted {
		metrics <- deletionsGauge.sample(float64(d.inHour), name, "1h")
		metrics <- deletionsGauge.sample(float64(d.inWeek), name, "7d")
	}
	for name, p := range c.provisioning {
		metrics <- waitingGauge.sample(float64(p.waiting), name)
		metrics <- waitingOldestGauge.sample(p.oldest.Seconds(), name)
		metrics <- provisionedGauge.sample(float64(max(p.lastProvisioned.Unix(), 0)), name)
	}
}
