package monitor

import (
	"cmp"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/probes"
)

// deriveConditions reads from a snapshot the values that the probe scheduler uses.
func deriveConditions(s *history.Snapshot, mode probes.SamplingMode) probes.Conditions {
	capacity, _ := s.Capacity()
	c := probes.Conditions{
		Run: s.Run, SamplingMode: mode, Capacity: capacity.Value,
		Goroutines: int(getLastValue(s, history.Goroutines)), CPU: getLastValue(s, history.CPU),
		LiveHeap: getLastValue(s, history.HeapLive), HeapGoal: getLastValue(s, history.HeapGoal),
		RoundTrip:      computeMedianRoundTrip(s),
		RequestLatency: time.Duration(getLastValue(s, history.RequestMean) * float64(time.Second)),
		HeapInMetrics: s.Probe(event.Metrics).IsSucceeding() &&
			len(s.SeriesFrom(history.HeapAlloc, history.Source(event.Metrics)).Points) > 0,
	}
	c.MemoryLimit, c.MemoryUsed = getMemoryUsage(s)
	c.SoftLimit = c.MemoryLimit != getLastValue(s, history.MemoryLimit)
	for _, trace := range s.RecentTraces(10 * time.Second) {
		c.MaxSchedulerWait = max(c.MaxSchedulerWait, trace.LongestWait)
	}
	return c
}

// getLastValue returns a metric's newest value in this run, however old, or 0. So a target that was last seen near its
// memory limit still gets no expensive probes.
func getLastValue(s *history.Snapshot, metric history.Metric) float64 {
	if sample, ok := s.Last(metric); ok && (int(sample.Run) == s.Run || !sample.Stale) {
		return sample.Value
	}
	return 0
}

func computeMedianRoundTrip(s *history.Snapshot) time.Duration {
	var seconds []float64
	for _, point := range s.RecentPoints(history.RoundTrip, 5*time.Second) {
		seconds = append(seconds, point.Value)
	}
	if len(seconds) == 0 {
		return 0
	}
	return time.Duration(stats.Median(seconds) * float64(time.Second))
}

// getMemoryUsage returns the nearest memory limit and the bytes that count against it.
func getMemoryUsage(s *history.Snapshot) (limit, used float64) {
	softLimit, hardLimit := getLastValue(s, history.GOMEMLIMIT), getLastValue(s, history.MemoryLimit)
	mappedBytes := getLastValue(s, history.RuntimeBytes)
	chargedBytes := cmp.Or(getLastValue(s, history.MemoryUsed), getLastValue(s, history.Resident), mappedBytes)
	if softLimit == 0 || hardLimit > 0 && hardLimit <= softLimit {
		return hardLimit, chargedBytes
	}
	// Under GOMEMLIMIT the GC frees garbage in time, so a healthy service may fill the limit with it.
	reclaimable := getLastValue(s, history.HeapFree)
	if liveBytes := getLastValue(s, history.HeapLive); liveBytes > 0 {
		reclaimable += max(0, getLastValue(s, history.HeapAlloc)-liveBytes)
	}
	retainedBytes := max(0, mappedBytes-reclaimable)
	// What GOMEMLIMIT does not cover, such as cgo's memory, still counts against the container.
	if projectedUsage := chargedBytes + max(0, softLimit-mappedBytes); hardLimit > 0 && projectedUsage > hardLimit &&
		hardLimit-chargedBytes < softLimit-retainedBytes {
		return hardLimit, chargedBytes
	}
	return softLimit, retainedBytes
}
