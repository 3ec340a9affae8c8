package checklist

import (
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// window is what rates and percentiles are aggregated over.
const window = 15 * time.Second

// describeMissing names absent evidence, and the failure of its probe if there is one.
func describeMissing(s *history.Snapshot, probe event.Probe, evidence string) string {
	if failure := s.Probe(probe).Failure; failure != nil {
		return "Needs " + evidence + ": " + failure.Message
	}
	return "Needs " + evidence
}

// formatMetrics lists those of the metrics that are measured: "CPU 0.4 cores; Threads 12".
func formatMetrics(s *history.Snapshot, metrics ...history.Metric) string {
	var parts []string
	for _, metric := range metrics {
		if sample, isKnown := s.AggregateWindow(metric, window); isKnown {
			parts = append(parts, metric.Label()+" "+sample.String())
		}
	}
	return strings.Join(parts, "; ")
}

// joinSentences joins the parts that are not empty.
func joinSentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ". ")
}

// formatGoroutineCount returns "3 of 40 goroutines", from the newest sample.
func formatGoroutineCount(s *history.Snapshot, matches stacks.Predicate) string {
	sample, _ := s.Goroutines()
	return units.FormatNumber(float64(sample.CountIf(matches))) + " of " + units.FormatCount(sample.Total, "goroutine")
}

func formatWaiterCount(s *history.Snapshot, pools ...profiles.PoolKind) string {
	return formatGoroutineCount(s, func(stack *stacks.Stack) bool {
		return stack.Role.Part == stacks.Waiter && slices.Contains(pools, stack.Role.Pool)
	})
}

func formatWaiterThresholds(s *history.Snapshot, warn diagnosis.Threshold) string {
	return "warn at " + warn.FormatValue(s) + " sustained waiters on one resource, fail at " +
		diagnosis.WaitersFail.FormatValue(s) +
		" if requests wait"
}
