package diagnosis

import (
	"fmt"
	"math"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
)

// Outlier is a metric in which a replica differs from the other replicas. It is a reason to look, not a finding.
type Outlier struct {
	Metric history.Metric
	// Value is the replica's and Median the fleet's.
	Value, Median float64
}

// comparedMetrics lists the metrics, each with the smallest difference that could matter.
var comparedMetrics = []struct {
	metric        history.Metric
	minDifference float64
	// includesLow reports that a low value is an outlier too.
	includesLow bool
}{
	{metric: history.SchedP99, minDifference: 0.01}, {metric: history.RoundTrip, minDifference: 0.02},
	{metric: history.CPU, minDifference: 0.2}, {metric: history.GCRate, minDifference: 5},
	{metric: history.HeapAlloc, minDifference: 64 << 20}, {metric: history.Goroutines, minDifference: 20},
	{metric: history.Threads, minDifference: 20},
	{metric: history.MutexWait, minDifference: 3}, {metric: history.InFlight, minDifference: 10},
	{metric: history.Throughput, minDifference: 5, includesLow: true}, {metric: history.ErrorRate, minDifference: 1},
	{metric: history.RequestP99, minDifference: 0.1},
}

const (
	// With two replicas, neither can be called the outlier.
	minComparedReplicas = 3
	// A heap swings by a factor of two between GC cycles.
	outlierFactor = 2.5
	// outlierDeviations keeps a fleet that is uneven throughout from being all outliers.
	outlierDeviations = 5
	outlierWindow     = 10 * time.Second
)

// FindOutliers compares replicas by median and median deviation, which outliers cannot shift.
func FindOutliers(replicas []*history.Snapshot) map[string][]Outlier {
	outliers := map[string][]Outlier{}
	for _, c := range comparedMetrics {
		var names []string
		var values []float64
		for _, s := range replicas {
			if value, ok := getTypicalValue(s, c.metric); ok {
				names, values = append(names, s.Target), append(values, value)
			}
		}
		if len(values) < minComparedReplicas {
			continue
		}
		median := stats.Median(values)
		deviations := make([]float64, len(values))
		for i, value := range values {
			deviations[i] = math.Abs(value - median)
		}
		minDeviation := max(c.minDifference, outlierDeviations*stats.Median(deviations))
		for i, value := range values {
			if deviations[i] >= minDeviation &&
				(value >= outlierFactor*median || c.includesLow && value <= median/outlierFactor) {
				outliers[names[i]] = append(outliers[names[i]], Outlier{c.metric, value, median})
			}
		}
	}
	return outliers
}

func getTypicalValue(s *history.Snapshot, metric history.Metric) (float64, bool) {
	reading, ok := s.AggregateWindow(metric, outlierWindow)
	if ok && metric == history.RoundTrip {
		// Its summary is the longest, which one lost packet decides.
		var durations []float64
		for _, p := range s.RecentPoints(metric, outlierWindow) {
			durations = append(durations, p.Value)
		}
		return stats.Median(durations), len(durations) > 1
	}
	return reading.LowerBound(), ok && !s.FromFiles()
}

// Arrow shows the direction in which the replica differs.
func (o Outlier) Arrow() string {
	if o.Value < o.Median {
		return "↓"
	}
	return "↑"
}

func (o Outlier) String() string {
	label, unit := o.Metric.Label(), o.Metric.Unit()
	if o.Metric == history.RoundTrip {
		label = "Typical round trip"
	}
	return fmt.Sprintf("%s %s%s, median %s", label, unit.Format(o.Value), o.Arrow(), unit.Format(o.Median))
}
