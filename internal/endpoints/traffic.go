package endpoints

import (
	"math"
	"slices"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles/metrics"
)

// Traffic is the requests that one route finished in an interval.
type Traffic struct {
	metrics.Requests
	Source history.Source
	// Seconds is the length of the interval. It is positive.
	Seconds float64
}

// Rate returns requests per second.
func (t *Traffic) Rate() float64 { return t.Count / t.Seconds }

// ErrorRate returns errors per second, and reports whether the source counts them.
func (t *Traffic) ErrorRate() (rate float64, isKnown bool) {
	if t.Errors == nil {
		return 0, false
	}
	return *t.Errors / t.Seconds, true
}

// MeanLatency returns seconds, or 0 if no request was timed.
func (t *Traffic) MeanLatency() float64 { return t.SecondsTotal / max(1, t.TimedCount) }

// Concurrency returns the mean number of requests in flight, by Little's law.
func (t *Traffic) Concurrency() float64 { return t.SecondsTotal / t.Seconds }

// Percentile returns a request latency percentile, such as history.RequestP99, and reports whether it is known.
func (t *Traffic) Percentile(metric history.Metric) (history.Reading, bool) {
	return history.ReadPercentile(t.Latency, metric, t.Source)
}

// MeanLatencyError returns the standard error of MeanLatency, as far as the histogram shows the spread.
func (t *Traffic) MeanLatencyError() float64 {
	mean := t.MeanLatency()
	var sumOfSquares float64
	for _, bucket := range t.Latency {
		// The point of each bucket that is nearest to the mean gives a lower bound on the variance.
		distance := max(0, bucket.Low-mean, mean-bucket.High)
		sumOfSquares += float64(bucket.Count) * distance * distance
	}
	return math.Sqrt(sumOfSquares) / max(1, t.TimedCount)
}

// MeasureTraffic returns a route's requests between the first of samples that has it and the last, or nil if there is
// no such interval or a counter was reset in it.
func MeasureTraffic(samples []history.RouteSample, route string) *Traffic {
	first := slices.IndexFunc(samples, func(sample history.RouteSample) bool {
		_, found := sample.FindRoute(route)
		return found
	})
	if first < 0 {
		return nil
	}
	start, end := samples[first], samples[len(samples)-1]
	before, _ := start.FindRoute(route)
	after, found := end.FindRoute(route)
	latency, isMonotonic := after.Latency.Since(before.Latency)
	if !found || !isMonotonic || after.Count < before.Count || end.Clock <= start.Clock {
		return nil
	}
	t := &Traffic{Source: end.Source, Seconds: end.Clock - start.Clock}
	t.Count, t.Latency = after.Count-before.Count, latency
	t.TimedCount, t.SecondsTotal = after.TimedCount-before.TimedCount, max(0, after.SecondsTotal-before.SecondsTotal)
	if before.Errors != nil && after.Errors != nil {
		t.Errors = new(max(0, *after.Errors-*before.Errors))
	}
	return t
}
