package history

import (
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
)

func (t *target) addCapture(d Decoded) {
	c := d.Event.Capture
	if t.startTime.IsZero() {
		t.startTime = t.now.At
	}
	t.fromFiles = t.fromFiles || c.File != ""
	if !t.fromFiles {
		t.trackProcess(c.Probe, d)
	}
	t.addAttempt(c.Probe, d.failure)
	t.addCost(c)
	switch {
	case d.failure != nil:
		t.addFailure(c, d.failure)
	case c.Probe == event.RoundTrip:
		t.addRoundTrip(c.Duration, Exact)
	case d.content.Args != nil:
		t.args = d.content.Args
	case d.content.Metrics != nil:
		t.addMetricSet(c, d.content.Metrics)
		if d.content.Report != nil {
			t.addReport(d.content.Report)
		}
	case d.content.Dump != nil:
		t.addDump(c, d.content.Dump)
	case d.content.Trace != nil:
		t.addTrace(c, d.content.Trace)
	case d.content.Profile != nil:
		t.addProfile(c, d.content.Profile)
	}
}

func (t *target) addFailure(c *event.Capture, failure *event.Failure) {
	switch {
	case failure.Kind == event.TimedOut && c.Probe == event.RoundTrip && c.Duration > 0:
		t.addRoundTrip(c.Duration, AtLeast)
	case failure.Kind == event.Unreachable && t.baselines[c.Probe] != nil:
		// The next response may be from a new process whose counters already exceed the old ones.
		t.baselines[c.Probe].interrupted = true
	}
}

func (t *target) addRoundTrip(duration time.Duration, certainty Certainty) {
	t.addPoint(RoundTrip, Source(event.RoundTrip), Point{Value: duration.Seconds(), Samples: 1, Certainty: certainty})
}

// costWindow spans several expensive probes, which smooths the estimate.
const costWindow = 30 * time.Second

func (t *target) addCost(c *event.Capture) {
	if c.Cost > 0 {
		t.costs = append(timeseries.SliceSince(t.costs, t.now.At.Add(-costWindow)),
			Point{At: t.now.At, Value: c.Cost.Seconds()})
	}
	previous, _ := timeseries.GetLast(t.series[seriesKey{ObserverCPU, estimateSource}])
	if len(t.costs) == 0 || t.now.At.Sub(previous.At) < time.Second || t.now.At.Sub(t.startTime) < time.Second {
		return
	}
	var totalCost float64
	for _, cost := range timeseries.SliceSince(t.costs, t.now.At.Add(-costWindow)) {
		totalCost += cost.Value
	}
	t.addPoint(ObserverCPU, estimateSource,
		Point{Value: totalCost / min(costWindow, t.now.At.Sub(t.startTime)).Seconds(), Certainty: Inferred})
}

// maxGaugeSpan bounds the time that one gauge point covers when no failure is recorded.
const maxGaugeSpan = 2 * time.Minute

// addPoint appends a point at the current time. A zero Span becomes the time since the previous point.
func (t *target) addPoint(metric Metric, source Source, p Point) {
	key := seriesKey{metric, source}
	p.At, p.Run = t.now.At, uint16(t.now.Run)
	if previous, ok := timeseries.GetLast(t.series[key]); ok && p.Span == 0 && previous.Run == p.Run &&
		previous.At.After(t.lastOutage) {
		p.Span = min(p.At.Sub(previous.At), maxGaugeSpan)
	}
	retention := t.scaleRetention(300, 480)
	if metric == RoundTrip {
		retention.RecentCount *= 4
	}
	t.series[key] = timeseries.Append(t.series[key], p, retention, mergePoints)
}
