package history

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/metrics"
)

// Latency is the durations observed in one interval.
type Latency struct {
	Stamp
	Span      time.Duration
	Histogram metrics.Histogram
}

type distribution uint8

const (
	schedLatency distribution = iota
	requestLatency
)

type latencyKey struct {
	distribution distribution
	source       Source
}

func (t *target) addLatency(key latencyKey, h metrics.Histogram, period time.Duration) {
	t.latencies[key] = timeseries.Append(t.latencies[key], Latency{t.now, period, h}, t.scaleRetention(300, 240),
		func(earlier, later Latency) Latency {
			return Latency{later.Stamp, later.At.Sub(earlier.At) + earlier.Span, earlier.Histogram.Add(later.Histogram)}
		})
	for _, d := range descriptors {
		if d.quantile == 0 || d.distribution != key.distribution {
			continue
		}
		if point, ok := newQuantilePoint(h, d.quantile); ok {
			point.Span = period
			t.addPoint(d.name, key.source, point)
		}
	}
}

func (t *target) addSchedLatency(source Source, period interval) {
	if waits, ok := period.after.SchedLatency.Since(period.before.SchedLatency); ok &&
		period.before.SchedLatency != nil {
		t.addLatency(latencyKey{schedLatency, source}, waits, period.elapsed)
	}
}

func (t *target) addRequests(source Source, period interval) {
	before, after := period.before.Requests, period.after.Requests
	isSameSource := period.before.RequestSource.Families == period.after.RequestSource.Families
	if before == nil || after == nil || !isSameSource || after.Count < before.Count {
		return
	}
	latency, ok := after.Latency.Since(before.Latency)
	if !ok {
		return
	}
	if after.Latency != nil {
		t.addLatency(latencyKey{requestLatency, source}, latency, period.elapsed)
	}
	t.addPoint(Throughput, source, period.newRatePoint(after.Count-before.Count))
	seconds, timedCount := after.SecondsTotal-before.SecondsTotal, after.TimedCount-before.TimedCount
	if seconds > 0 && timedCount > 0 {
		t.addPoint(RequestMean, source,
			Point{Value: seconds / timedCount, Span: period.elapsed, Samples: int32(timedCount)})
	}
	if before.Errors != nil && after.Errors != nil && *after.Errors >= *before.Errors {
		t.addPoint(ErrorRate, source, period.newRatePoint(*after.Errors-*before.Errors))
	}
}

// ReadPercentile returns the value that a percentile metric has for a histogram. It reports false if that is empty.
func ReadPercentile(h metrics.Histogram, percentile Metric, source Source) (Reading, bool) {
	point, ok := newQuantilePoint(h, percentile.getDescriptor().quantile)
	return Reading{Point: point, Metric: percentile, Source: source}, ok
}

// Latencies returns the histograms behind a percentile's series, oldest first, for a heat map or a
// comparison. It is empty for any other metric.
func (s *Snapshot) Latencies(percentile Metric) []Latency {
	d := percentile.getDescriptor()
	if d.quantile == 0 {
		return nil
	}
	return timeseries.SliceUntil(s.latencies[latencyKey{d.distribution, s.Series(percentile).Source}], s.At)
}

// ChartLatencies is Latencies, with the periods that its source does not cover filled in from the other sources.
func (s *Snapshot) ChartLatencies(percentile Metric) []Latency {
	primary := s.Latencies(percentile)
	mergedLatencies, distribution := slices.Clone(primary), percentile.getDescriptor().distribution
	for _, source := range sources {
		for _, latency := range timeseries.SliceUntil(s.latencies[latencyKey{distribution, source}], s.At) {
			next := timeseries.SliceSince(primary, latency.At)
			if len(next) > 0 && next[0].At.Add(-next[0].Span).After(latency.At) {
				mergedLatencies = append(mergedLatencies, latency)
			}
		}
	}
	slices.SortStableFunc(mergedLatencies, func(a, b Latency) int { return a.At.Compare(b.At) })
	return mergedLatencies
}

// RequestSource names the families on /metrics that the request metrics come from. It is zero if they come from
// the agent.
func (s *Snapshot) RequestSource() metrics.RequestSource {
	if s.Series(Throughput).Source == Source(event.Agent) {
		return metrics.RequestSource{}
	}
	return s.requestSource
}
