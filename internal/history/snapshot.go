package history

import (
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/metrics"
)

// Snapshot is one target's data as of one time. Callers must not modify anything that it returns.
type Snapshot struct {
	Target string
	At     time.Time
	Run    int
	targetData
}

// targetData is everything stored for a target. Its slices are only appended to or replaced.
type targetData struct {
	name           string
	startTime      time.Time
	lastOutage     time.Time
	fromFiles      bool
	lacksIndexPage bool
	args           []string
	requestSource  metrics.RequestSource

	series              map[seriesKey][]Point
	latencies           map[latencyKey][]Latency
	profiles            map[event.Probe][]ProfileSample
	attempts            map[event.Probe][]attempt
	goroutines          []GoroutineSample
	requests            []RequestSample
	agentRoutes         []RouteSample
	scrapedRoutes       []RouteSample
	dumps               []DumpSample
	heaps               []HeapSample
	cpuSamples          []CPUSample
	traces              []TraceSample
	rawTraces           []RawTrace
	poolStats           []poolStatsSample
	reports             []ReportSample
	restarts            []Restart
	processCountChanges []processCountChange
	settings            []setting
	answers             []Answer
	notes               []event.Note
	changes             []Change
}

type seriesKey struct {
	metric Metric
	source Source
}

func newTargetData(name string) targetData {
	return targetData{
		name: name, series: map[seriesKey][]Point{}, latencies: map[latencyKey][]Latency{},
		profiles: map[event.Probe][]ProfileSample{}, attempts: map[event.Probe][]attempt{},
	}
}

// StartTime returns the time of the first capture, or the zero time before there is one.
func (s *Snapshot) StartTime() time.Time { return s.startTime }

// FromFiles reports whether the data comes from files, which never go stale.
func (s *Snapshot) FromFiles() bool { return s.fromFiles }

// Args returns the target's command line, without its secrets.
func (s *Snapshot) Args() []string { return s.args }

// Rewind returns the snapshot of an earlier time.
func (s *Snapshot) Rewind(at time.Time) *Snapshot {
	earlier := *s
	if at.Before(s.At) {
		earlier.At = at
	}
	earlier.Run = len(earlier.Restarts()) + 1
	return &earlier
}

// Series returns a metric from the best source that is not stale, or else from the one with the newest point.
func (s *Snapshot) Series(metric Metric) Series {
	rankedSources := metric.getDescriptor().sources
	if rankedSources == nil {
		rankedSources = sources
	}
	newestSeries := Series{Metric: metric}
	var newestAt time.Time
	for _, source := range rankedSources {
		series := s.SeriesFrom(metric, source)
		point, ok := timeseries.GetLast(series.Points)
		if ok && !s.isStale(point, source) {
			return series
		}
		if ok && point.At.After(newestAt) {
			newestSeries, newestAt = series, point.At
		}
	}
	return newestSeries
}

// ChartSeries is Series, with the periods that its source does not cover filled in from the other sources. Sources
// differ in method, so it is for display and not for trends.
func (s *Snapshot) ChartSeries(metric Metric) Series {
	series := s.Series(metric)
	for _, source := range sources {
		if source != series.Source && !source.IsDeclared() {
			series.Points = fillGaps(series.Points, s.SeriesFrom(metric, source).Points, getMaxAge(series.Source))
		}
	}
	return series
}

// probeStartSkew is the normal spread of the probes' first samples, which is no change of source.
const probeStartSkew = 2 * time.Second

// fillGaps returns points with the fallback points that precede them or lie in a gap of over minGap between them.
func fillGaps(points, fallback []Point, minGap time.Duration) []Point {
	var mergedPoints []Point
	var previousAt time.Time
	copiedCount := 0
	for i, point := range points {
		if len(fallback) == 0 {
			break
		}
		start := point.At.Add(-point.Span)
		if start.Sub(previousAt) > minGap {
			gapPoints := timeseries.SliceSince(timeseries.SliceUntil(fallback, start.Add(-1)), previousAt.Add(1))
			if len(gapPoints) > 0 && start.Sub(gapPoints[0].At) > probeStartSkew {
				mergedPoints = append(append(mergedPoints, points[copiedCount:i]...), gapPoints...)
				copiedCount = i
			}
		}
		previousAt = point.At
	}
	if len(mergedPoints) == copiedCount {
		return points
	}
	return append(mergedPoints, points[copiedCount:]...)
}

// SeriesFrom returns a metric as one source has it.
func (s *Snapshot) SeriesFrom(metric Metric, source Source) Series {
	return Series{metric, source, timeseries.SliceUntil(s.series[seriesKey{metric, source}], s.At)}
}

// Last returns a metric's newest value, however old.
func (s *Snapshot) Last(metric Metric) (Reading, bool) {
	series := s.Series(metric)
	point, ok := timeseries.GetLast(series.Points)
	return Reading{point, metric, series.Source, ok && s.isStale(point, series.Source)}, ok
}

// Current returns a metric's newest value, and reports whether it exists and is not stale.
func (s *Snapshot) Current(metric Metric) (Reading, bool) {
	reading, ok := s.Last(metric)
	return reading, ok && !reading.Stale
}

// RecentPoints returns the points of this run from the last window.
func (s *Snapshot) RecentPoints(metric Metric, window time.Duration) []Point {
	return selectWindow(s, s.Series(metric).Points, window)
}

// AggregateWindow aggregates a metric over the last window of this run: a percentile of all observations, a rate's
// mean, the longest pause or round trip, or a gauge's newest value. With fewer than two points it returns the current
// value.
func (s *Snapshot) AggregateWindow(metric Metric, window time.Duration) (Reading, bool) {
	reading, ok := s.Current(metric)
	points := s.RecentPoints(metric, window)
	if !ok || len(points) < 2 {
		return reading, ok
	}
	d := metric.getDescriptor()
	if d.quantile > 0 {
		var allHistograms []metrics.Histogram
		for _, l := range selectWindow(s, s.Latencies(metric), window) {
			allHistograms = append(allHistograms, l.Histogram)
		}
		if point, ok := newQuantilePoint(metrics.Histogram{}.Add(allHistograms...), d.quantile); ok {
			point.At, point.Run, point.Span = reading.At, reading.Run, window
			reading.Point = point
		}
		return reading, true
	}
	if d.aggregation != aggregateLatest {
		reading.Point = aggregatePoints(points, d.aggregation)
	}
	return reading, true
}

func aggregatePoints(points []Point, method aggregation) Point {
	aggregate := points[0]
	weightedSum, weights := aggregate.getMean()*aggregate.getWeight(), aggregate.getWeight()
	for _, p := range points[1:] {
		aggregate, weightedSum, weights = mergePoints(aggregate, p), weightedSum+p.getMean()*p.getWeight(),
			weights+p.getWeight()
	}
	if method == aggregateMean {
		aggregate.Value, aggregate.peakAboveMean = weightedSum/weights, 0
	}
	return aggregate
}

// A value stays current for several probe intervals. The budget may delay an expensive probe by a minute or more.
const (
	cheapMaxAge     = 10 * time.Second
	expensiveMaxAge = 90 * time.Second
)

func (s *Snapshot) isStale(p Point, source Source) bool {
	if s.fromFiles || source.IsDeclared() {
		return false
	}
	if int(p.Run) != s.Run || s.At.Sub(p.At) > max(getMaxAge(source), 3*p.Span) {
		return true
	}
	// /proc can be read while the process does not respond.
	if source == Source(event.Process) {
		return !s.Probe(event.Process).IsSucceeding()
	}
	return s.Status().State == Disconnected
}

func getMaxAge(source Source) time.Duration {
	switch event.Probe(source) {
	case event.CPU, event.Trace, event.Heap, event.Goroutines, event.MemStats:
		return expensiveMaxAge
	default:
		return cheapMaxAge
	}
}

// selectWindow returns the samples from the last window of this run.
func selectWindow[T timeseries.Sample](s *Snapshot, samples []T, window time.Duration) []T {
	samples = timeseries.SliceUntil(samples, s.At)
	if s.fromFiles {
		return samples
	}
	if s.IsLoadBalanced() {
		samples = samples[max(0, len(samples)-1):]
	}
	from := s.At.Add(-window)
	if restart, ok := timeseries.GetLast(s.Restarts()); ok && restart.At.After(from) {
		from = restart.At
	}
	return timeseries.SliceSince(samples, from)
}

// Capacity returns the cores that the target can use: the least of its quota, its host and GOMAXPROCS.
func (s *Snapshot) Capacity() (Reading, bool) { return s.findLowest(CPUQuota, GOMAXPROCS, NumCPU) }

// EffectiveMemoryLimit returns the lower of GOMEMLIMIT and the container's memory limit.
func (s *Snapshot) EffectiveMemoryLimit() (Reading, bool) {
	return s.findLowest(GOMEMLIMIT, MemoryLimit)
}

func (s *Snapshot) findLowest(metrics ...Metric) (minReading Reading, found bool) {
	for _, metric := range metrics {
		// Limits rarely change, so a stale value is usable.
		if r, ok := s.Last(metric); ok && r.Value > 0 && (!found || r.Value < minReading.Value) {
			minReading, found = r, true
		}
	}
	return minReading, found
}
