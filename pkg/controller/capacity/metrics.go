package capacity

import "github.com/prometheus/client_golang/prometheus"

func (c *Controller) gauges() []prometheus.Collector {
	gauge := func(name, help string, pick func(goals, existing int) int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
			return float64(pick(c.table.count(c.informer.GetIndexer().ListIndexFuncValues(targetIndex))))
		})
	}
	return []prometheus.Collector{
		gauge("csistoragecapacities_desired_goal", "CSIStorageCapacity objects that should exist.",
			func(goals, _ int) int { return goals }),
		gauge("csistoragecapacities_desired_current", "CSIStorageCapacity objects that should exist and do.",
			func(_, existing int) int { return existing }),
		gauge("csistoragecapacities_obsolete", "CSIStorageCapacity objects that are to be deleted.",
			func(_, existing int) int { return max(len(c.informer.GetStore().ListKeys())-existing, 0) }),
	}
}
