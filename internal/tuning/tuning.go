// Package tuning derives suggested settings from measurements, each with its predicted effect. It is pure. Its
// subpackages evaluate experiments and edit config files.
package tuning

import (
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/probes/agent"
)

// An adviser returns one suggestion, or false if no setting would help. For a checklist item, the finding is the
// zero Finding.
//
// An unknown input never satisfies a safety condition. Where one is unknown, the suggestion names the missing
// measurement and has no Settings, so that nothing can apply it.
type adviser func(*history.Snapshot, diagnosis.Finding) (diagnosis.Suggestion, bool)

// advisersByKind omits the faults that no setting fixes, such as leaks and deadlocks.
var advisersByKind = map[diagnosis.Kind][]adviser{
	diagnosis.GCThrash:        {raiseGOGC},
	diagnosis.MemoryLimit:     {raiseMemoryLimit, fitMemoryLimitToContainer},
	diagnosis.CPUThrottling:   {fitProcsToQuota},
	diagnosis.CPUSaturation:   {raiseProcsToAvailableCores},
	diagnosis.PoolExhausted:   {growPool},
	diagnosis.WorkerBacklog:   {growPool},
	diagnosis.RateLimited:     {raiseRate},
	diagnosis.ConnectionChurn: {raiseIdleLimit},
}

var advisersByItem = map[string][]adviser{
	"heap-stable":         {fitMemoryLimitToContainer},
	"gc-pressure":         {raiseGOGC},
	"sched-latency":       {fitProcsToQuota},
	"cpu-headroom":        {fitProcsToQuota},
	"connection-pools":    {limitDatabasePool},
	"keep-alive":          {raiseIdleLimit},
	"bounded-concurrency": {limitConcurrency},
	"burst-control":       {limitRequestRate},
}

// Suggest returns the suggestions for finding f, best first.
func Suggest(s *history.Snapshot, f diagnosis.Finding) []diagnosis.Suggestion {
	return runAdvisers(advisersByKind[f.Kind], s, f)
}

// SuggestForItem returns the suggestions for a checklist item, excluding those of its findings.
func SuggestForItem(s *history.Snapshot, itemID string) []diagnosis.Suggestion {
	return runAdvisers(advisersByItem[itemID], s, diagnosis.Finding{})
}

func runAdvisers(advisers []adviser, s *history.Snapshot, f diagnosis.Finding) []diagnosis.Suggestion {
	var suggestions []diagnosis.Suggestion
	for _, advise := range advisers {
		suggestion, ok := advise(s, f)
		if ok && len(suggestion.Settings) == 0 {
			suggestions = append(suggestions, suggestion)
			continue
		}
		suggestion.Settings = slices.DeleteFunc(suggestion.Settings, func(s diagnosis.Setting) bool {
			return s.From == s.To
		})
		if ok && len(suggestion.Settings) > 0 {
			suggestion.Code = formatGoStatements(suggestion.Settings)
			suggestions = append(suggestions, suggestion)
		}
	}
	return suggestions
}

// CanTry reports whether the target's agent offers every knob of a suggestion.
func CanTry(s diagnosis.Suggestion) bool {
	return len(s.Settings) > 0 && !slices.ContainsFunc(s.Settings, func(s diagnosis.Setting) bool { return !s.Live })
}

// maxWindow is long enough to keep suggestions stable, and short enough to track the load.
const maxWindow = 30 * time.Second

// getMeasurementWindow returns the duration of the recent samples that were taken under the current settings.
func getMeasurementWindow(s *history.Snapshot) time.Duration {
	if since := s.LastKnobChange(); !since.IsZero() {
		return min(maxWindow, s.At.Sub(since))
	}
	return maxWindow
}

// newSetting returns a setting of to, clamped to the agent's bounds if it has the knob. current is the knob's value
// as known without the agent, or NaN.
func newSetting(s *history.Snapshot, fallback agent.Knob, current, to float64) diagnosis.Setting {
	if report, ok := s.Agent(); ok {
		if knob, ok := report.Knob(fallback.Name); ok {
			return diagnosis.Setting{Knob: knob.Name, From: knob.Value, To: knob.Format(clampToKnobRange(knob, to)),
				Live: true}
		}
	}
	result := diagnosis.Setting{Knob: fallback.Name, To: fallback.Format(to)}
	if !math.IsNaN(current) {
		result.From = fallback.Format(current)
	}
	return result
}

func clampToKnobRange(knob agent.Knob, v float64) float64 {
	if math.IsInf(v, 1) && knob.AllowsOff {
		return v
	}
	if minimum, err := knob.Parse(knob.Min); err == nil {
		v = max(v, minimum)
	}
	if maximum, err := knob.Parse(knob.Max); err == nil {
		v = min(v, maximum)
	}
	return v
}

// unknown represents a value that was not measured.
var unknown = math.NaN()

// getLastValue returns a metric's newest value in this run, or unknown. It suits limits, which seldom change.
func getLastValue(s *history.Snapshot, metric history.Metric) float64 {
	if reading, ok := s.Last(metric); ok {
		return reading.Value
	}
	return unknown
}

// getMedian returns a metric's median under the current settings, or unknown.
func getMedian(s *history.Snapshot, metric history.Metric) float64 {
	var values []float64
	for _, p := range s.RecentPoints(metric, getMeasurementWindow(s)) {
		values = append(values, p.Value)
	}
	if len(values) == 0 {
		return getMean(s, metric)
	}
	return stats.Median(values)
}

// getMean returns a rate's mean under the current settings, or unknown.
func getMean(s *history.Snapshot, metric history.Metric) float64 {
	if reading, ok := s.AggregateWindow(metric, getMeasurementWindow(s)); ok {
		return reading.Value
	}
	return unknown
}

func isKnown(v float64) bool { return !math.IsNaN(v) }

// getValueOrDefault returns v, or fallback if v is unknown.
func getValueOrDefault(v, fallback float64) float64 {
	if isKnown(v) {
		return v
	}
	return fallback
}

// areLimitsVisible reports whether a container limit would have been reported, so that a missing one means
// unlimited and not unknown. That takes the agent, and on Linux one that can read its cgroup.
func areLimitsVisible(s *history.Snapshot) bool {
	report, ok := s.Agent()
	return ok && (report.Cgroup != nil || report.Build.OS != "linux")
}

// getPeakValue returns a metric's maximum over the last duration of this run, or 0 if it was not measured.
func getPeakValue(s *history.Snapshot, metric history.Metric, duration time.Duration) (peak float64) {
	for _, point := range s.RecentPoints(metric, duration) {
		peak = max(peak, point.Value)
	}
	return peak
}
