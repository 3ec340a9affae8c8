package resources

import (
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles/stacks"
)

// Trend is growth that may be a leak.
type Trend struct {
	stats.Growth
	// Confirmed reports that it has lasted longer than a warm-up does.
	Confirmed bool
}

// Series returns the points of a quantity in the last window, oldest first.
type Series func(window time.Duration) []stats.Point

// minTrendDuration keeps a step in load from being a trend.
const minTrendDuration = 3 * time.Second

// listTrendWindows returns windows from one that finds a slow leak to one that finds a leak that has just begun.
func listTrendWindows(leakAfter time.Duration) []time.Duration {
	return []time.Duration{15 * leakAfter, leakAfter + leakAfter/4, leakAfter / 3, 15 * time.Second}
}

// DetectTrend looks for growth of at least getMinDelta(initial value), in the longest window that shows it.
func DetectTrend(
	s *history.Snapshot, leakAfter time.Duration, series Series, getMinDelta func(initialValue float64) float64,
) (Trend, bool) {
	var previousStart time.Time
	for _, length := range listTrendWindows(leakAfter) {
		points := series(length)
		if len(points) == 0 || points[0].At.Equal(previousStart) {
			continue
		}
		previousStart = points[0].At
		growth, isRising := stats.DetectGrowth(points)
		if !isRising || growth.Delta() < getMinDelta(growth.From.Value) ||
			growth.Duration() < minTrendDuration && !s.FromFiles() {
			continue
		}
		// Growth that follows a level period is no warm-up, and takes half as long to confirm.
		requiredDuration := leakAfter
		if growth.Plateau >= leakAfter/3 {
			requiredDuration /= 2
		}
		// Where GC cycles are rare, the last rise that could be seen is some way back.
		hasLasted := s.At.Sub(growth.From.At) >= requiredDuration && growth.Duration() >= requiredDuration*7/12
		return Trend{growth, hasLasted && !s.FromFiles()}, true
	}
	return Trend{}, false
}

// GetGoroutineSeries returns the number of matching goroutines over time.
func GetGoroutineSeries(s *history.Snapshot, matches stacks.Predicate) Series {
	// A trend test needs no more than this many, and a window may hold hundreds.
	const maxPoints = 24
	return func(window time.Duration) []stats.Point {
		samples := s.GoroutineSamples(window)
		points := make([]stats.Point, min(len(samples), maxPoints))
		for i := range points {
			sample := samples[i*(len(samples)-1)/max(1, len(points)-1)]
			points[i] = stats.Point{At: sample.At, Value: float64(sample.CountIf(matches))}
		}
		return points
	}
}

// CountGainSince returns how many more goroutines match in the newest sample than in the first one since start.
func CountGainSince(s *history.Snapshot, start time.Time, matches stacks.Predicate) float64 {
	samples := s.GoroutineSamples(s.At.Sub(start))
	if len(samples) == 0 {
		return 0
	}
	return float64(samples[len(samples)-1].CountIf(matches) - samples[0].CountIf(matches))
}
