package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

var storageHeadroom = itemDefinition{
	ID: "storage-headroom", Group: "Load", Question: "Do disks and stores have free space?",
	Why:    "A full disk fails every write at once, the logs' included.",
	Advice: "Free or add space, set a retention, and alert on the time left and not only the level.",
	screen: diagnosis.OnPools,
	measure: func(s *history.Snapshot, _ *State) measurement {
		m := measurement{Manual, "No disk or gauge is registered with the agent",
			"warn at " + diagnosis.StorageWarn.FormatValue(s) + " full"}
		report, ok := s.Agent()
		if !ok {
			return m
		}
		maxUsage := -1.0
		for _, gauge := range report.Gauges {
			if gauge.Capacity > 0 && gauge.Value/gauge.Capacity > maxUsage {
				maxUsage = gauge.Value / gauge.Capacity
				m.status, m.detail = Pass, fmt.Sprintf("The fullest, %s, is at %s of %s", gauge.Name,
					units.Ratio.Format(maxUsage), units.Unit(gauge.Unit).Format(gauge.Capacity))
			}
		}
		if maxUsage >= 0.98 {
			m.status = Fail
		} else if maxUsage >= diagnosis.StorageWarn.GetValue(s) {
			m.status = Warn
		}
		return m
	},
}
