package history

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/exectrace"
)

// TraceSample is the summary of one execution trace.
type TraceSample struct {
	Stamp
	*exectrace.Summary
}

// RawTrace is one undecoded execution trace, for the timeline.
type RawTrace struct {
	Stamp
	Body        []byte
	LongestWait time.Duration
}

func (t *target) addTrace(c *event.Capture, trace *exectrace.Summary) {
	if trace.Duration <= 0 {
		return
	}
	source, seconds := Source(event.Trace), trace.Duration.Seconds()
	t.traces = timeseries.Append(t.traces, TraceSample{t.now, trace}, t.scaleProfileRetention(16, 16),
		func(earlier, later TraceSample) TraceSample {
			if earlier.LongestWait > later.LongestWait {
				return earlier
			}
			return later
		})
	t.rawTraces = timeseries.Append(t.rawTraces, RawTrace{t.now, c.Body, trace.LongestWait},
		t.scaleProfileRetention(3, 2), func(earlier, later RawTrace) RawTrace {
			if earlier.LongestWait > later.LongestWait {
				return earlier
			}
			return later
		})
	t.addLatency(latencyKey{schedLatency, source}, trace.Latency, trace.Duration)
	addPoint := func(metric Metric, value float64) {
		t.addPoint(metric, source, Point{Value: value, Span: trace.Duration})
	}
	addPoint(Runnable, trace.Runnable+trace.RunningTime.Seconds()/seconds)
	addPoint(InSyscall, trace.InSyscall)
	if len(trace.GCPauses) > 0 {
		addPoint(GCPauseMax, slices.Max(trace.GCPauses).Seconds())
	}
	for metric, value := range map[Metric]float64{
		GOMAXPROCS: float64(trace.GOMAXPROCS), HeapGoal: float64(trace.HeapGoal), HeapAlloc: float64(trace.HeapAlloc),
	} {
		if value > 0 && value < unreachableGoal {
			t.addPoint(metric, source, Point{Value: value})
		}
	}
	// A live trace is too short to measure the rate of events that occur once a second.
	if c.File != "" && trace.GOMAXPROCS > 0 {
		addPoint(CPU, trace.RunningTime.Seconds()/seconds)
		addPoint(GCRate, float64(trace.GCCycles)/seconds)
		addPoint(GCShare, trace.GCWork.Seconds()/seconds/float64(trace.GOMAXPROCS))
		addPoint(GCPauseShare, sumDurations(trace.GCPauses).Seconds()/seconds)
	}
}

// Traces lists the summaries kept, oldest first.
func (s *Snapshot) Traces() []TraceSample { return timeseries.SliceUntil(s.traces, s.At) }

// RecentTraces lists the summaries of this run from the last window.
func (s *Snapshot) RecentTraces(window time.Duration) []TraceSample {
	return selectWindow(s, s.traces, window)
}

// RawTraces lists the few traces kept whole: the newest, and older ones with the longest waits.
func (s *Snapshot) RawTraces() []RawTrace { return timeseries.SliceUntil(s.rawTraces, s.At) }
