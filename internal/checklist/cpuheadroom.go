package checklist

import (
	"fmt"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

var cpuHeadroom = itemDefinition{
	ID: "cpu-headroom", Group: "Process",
	Question:         "Is there CPU headroom, with GOMAXPROCS matching the quota and load balanced across replicas?",
	Why:              "Queues grow steeply past 80% use. Aim for 60 to 80% at peak, so that losing a replica does not overload the rest.",
	Advice:           "Add replicas or cores, match GOMAXPROCS to the quota, and spread long-lived connections.",
	screen:           diagnosis.OnOverview,
	isSelfSufficient: true,
	accepts:          diagnosis.Finding.HasRunQueue,
	measure: func(s *history.Snapshot, _ *State) measurement {
		m := measurement{status: Pass, threshold: "warn at " + diagnosis.CPUWarn.FormatValue(s) + " of capacity"}
		// Headroom is about the sustained level, so it looks further back than other items.
		usedReading, isMeasured := s.AggregateWindow(history.CPU, 2*window)
		capacity, isKnown := s.Capacity()
		switch {
		case !isMeasured:
			m.status, m.detail = Unknown, describeMissing(s, event.CPU, "a CPU profile, /metrics or the agent")
		case !isKnown:
			m.status, m.detail = Unknown, "Using "+usedReading.String()+" of an unknown capacity: give --cpus"
		default:
			m.detail = joinSentences(fmt.Sprintf("Using %s of %s", units.Ratio.Format(usedReading.Value/capacity.Value),
				units.Cores.Format(capacity.Value)), formatMetrics(s, history.Throttled))
			if usedReading.Value >= diagnosis.CPUWarn.GetValue(s)*capacity.Value &&
				(usedReading.Span >= 2*time.Second || s.FromFiles()) {
				m.status = Warn
			}
		}
		return m
	},
}
