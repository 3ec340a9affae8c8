package history

import (
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
)

func TestChartLatenciesKeepHistoryAcrossSourceChanges(t *testing.T) {
	newLatency := func(second float64) Latency { return Latency{At: getTimeAt(second), Span: time.Second} }
	h := New()
	h.Add(newIndexCapture(12, 5))
	s, agentSource := h.Snapshot(targetName, getTimeAt(12)), Source(event.Agent)
	s.series = map[seriesKey][]Point{{SchedP99, agentSource}: {{At: getTimeAt(12), Run: 1}}}
	s.latencies = map[latencyKey][]Latency{
		{schedLatency, Source(event.Trace)}: {newLatency(2), newLatency(11.5)},
		{schedLatency, agentSource}:         {newLatency(11), newLatency(12)},
	}
	actual, expected := s.ChartLatencies(SchedP99), []Latency{newLatency(2), newLatency(11), newLatency(12)}
	if !slices.EqualFunc(actual, expected, func(a, b Latency) bool { return a.At.Equal(b.At) }) {
		t.Errorf("ChartLatencies returned %v, expected %v", actual, expected)
	}
}
