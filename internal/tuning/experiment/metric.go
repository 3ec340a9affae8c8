package experiment

import (
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
)

// A trialMetric is a quantity that a change may affect. Lower is better, except for throughput.
type trialMetric struct {
	name string
	unit units.Unit
	// read returns the values within a span, about one per second.
	read func(*history.Snapshot, Span) []float64
	// noiseFloor is added to both terms of a ratio, so that a shift between negligible values is insignificant.
	noiseFloor float64
	// minRatio is the minimum effect size.
	minRatio float64
}

var (
	throughput  = &trialMetric{"Throughput", units.PerSecond, readSuccessRates, 0.5, 1.1}
	requestP99  = &trialMetric{"Request p99", units.Seconds, newSeriesReader(history.RequestP99), 0.002, 1.5}
	requestMean = &trialMetric{"Request mean", units.Seconds, newSeriesReader(history.RequestMean), 0.001, 1.25}
	errorRatio  = &trialMetric{"Errors", units.Ratio, newRatioReader(history.ErrorRate, history.Throughput), 0.01,
		2}
	inFlight = &trialMetric{"Requests in flight", units.Count, newSeriesReader(history.InFlight), 5, 2}
	waiters  = &trialMetric{"Waiting for pools", units.Count, newPoolSumReader(history.PoolReading.Waiting), 2,
		2}
	reconnects      = &trialMetric{"Connections dropped", units.PerSecond, newPoolSumReader(getCloseRate), 5, 2}
	gcShare         = &trialMetric{"GC share of CPU", units.Ratio, readGCShares, 0.05, 1.5}
	gcRate          = &trialMetric{"Collections", units.PerSecond, newSeriesReader(history.GCRate), 1, 1.25}
	schedP99        = &trialMetric{"Scheduler p99", units.Seconds, newSeriesReader(history.SchedP99), 0.01, 2}
	throttledMetric = &trialMetric{"Throttled periods", units.Ratio, newSeriesReader(history.Throttled), 0.1, 1.5}
	cpu             = &trialMetric{"CPU", units.Cores, newSeriesReader(history.CPU), 0.1, 1.25}
	memory          = &trialMetric{"Memory", units.Bytes, newSeriesReader(history.RuntimeBytes), 16 << 20, 1.25}
	// allocation is the proxy for throughput if the service does not count its requests.
	allocation = &trialMetric{"Allocation", units.BytesPerSecond, newSeriesReader(history.AllocRate), 1 << 20, 1.1}
)

// trialMetrics is in display order.
var trialMetrics = []*trialMetric{
	throughput, requestP99, requestMean, errorRatio, inFlight, waiters, reconnects, gcShare, gcRate, schedP99,
	throttledMetric, cpu, memory, allocation,
}

// contains reports whether the span includes the whole interval of length duration that ends at at.
func (s Span) contains(at time.Time, duration time.Duration) bool {
	return !at.After(s.To) && !at.Add(-duration).Before(s.From)
}

// selectPoints returns the agent's per-second points within span. If the agent counts no requests, rates and means
// come from /metrics. Percentiles never do: moving to the next wide bucket would look like a regression.
func selectPoints(s *history.Snapshot, metric history.Metric, span Span) []history.Point {
	source := history.Source(event.Agent)
	isRequestCounter := metric == history.Throughput || metric == history.ErrorRate || metric == history.RequestMean
	if isRequestCounter && len(s.SeriesFrom(history.Throughput, source).Points) == 0 {
		source = history.Source(event.Metrics)
	}
	return slices.DeleteFunc(slices.Clone(s.SeriesFrom(metric, source).Points), func(p history.Point) bool {
		return !span.contains(p.At, p.Span)
	})
}

func newSeriesReader(metric history.Metric) func(*history.Snapshot, Span) []float64 {
	return func(s *history.Snapshot, span Span) (values []float64) {
		for _, p := range selectPoints(s, metric, span) {
			values = append(values, p.Value)
		}
		return values
	}
}

func indexValuesByTime(s *history.Snapshot, metric history.Metric, span Span) map[int64]float64 {
	values := map[int64]float64{}
	for _, p := range selectPoints(s, metric, span) {
		values[p.At.UnixNano()] = p.Value
	}
	return values
}

func newRatioReader(numerator, denominator history.Metric) func(*history.Snapshot, Span) []float64 {
	return func(s *history.Snapshot, span Span) (values []float64) {
		numerators := indexValuesByTime(s, numerator, span)
		for _, p := range selectPoints(s, denominator, span) {
			if v, ok := numerators[p.At.UnixNano()]; ok && p.Value > 0 {
				values = append(values, v/p.Value)
			}
		}
		return values
	}
}

// readSuccessRates returns throughput without errors, so that failing fast is not an improvement.
func readSuccessRates(s *history.Snapshot, span Span) (values []float64) {
	failuresBySecond := indexValuesByTime(s, history.ErrorRate, span)
	for _, p := range selectPoints(s, history.Throughput, span) {
		values = append(values, math.Max(0, p.Value-failuresBySecond[p.At.UnixNano()]))
	}
	return values
}

// readGCShares returns, for each second, the GC share reported by the next GC cycle, which covers the time since
// the previous one. Seconds after the last cycle have a share of 0.
func readGCShares(s *history.Snapshot, span Span) (values []float64) {
	shares := s.SeriesFrom(history.GCShare, "agent").Points
	for _, p := range selectPoints(s, history.GCRate, span) {
		for len(shares) > 0 && shares[0].At.Before(p.At) {
			shares = shares[1:]
		}
		if len(shares) > 0 && !shares[0].At.After(span.To) {
			values = append(values, shares[0].Value)
		} else if p.Value == 0 {
			values = append(values, 0)
		}
	}
	return values
}

func getCloseRate(r history.PoolReading) (float64, bool) {
	rate, ok := r.Rates[metrics.PoolClosedTotal]
	return rate, ok
}

// newPoolSumReader returns a reader that sums extract over all pools, since growing one may move the queue to
// another.
func newPoolSumReader(extractValue func(history.PoolReading) (float64, bool)) func(*history.Snapshot, Span) []float64 {
	return func(s *history.Snapshot, span Span) (values []float64) {
		for _, p := range selectPoints(s, history.AllocRate, span) {
			total, isReported := 0.0, false
			for _, reading := range s.Rewind(p.At).ReportedPools() {
				if v, ok := extractValue(reading); ok {
					total, isReported = total+v, true
				}
			}
			if isReported {
				values = append(values, total)
			}
		}
		return values
	}
}
