package history

import (
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles/metrics"
)

// RouteSample holds each route's totals since the process started, so any two samples give the interval between them.
type RouteSample struct {
	Stamp
	Source Source
	// Clock is in seconds, on the target's clock if it reports one. Only differences are meaningful.
	Clock float64
	// Routes is ordered by name.
	Routes []RouteTotals
}

// RouteTotals is one route's totals, with the best that it has done in this run.
type RouteTotals struct {
	metrics.Route
	// BaselineLatency, in seconds, and BaselineErrorShare are the lowest means since the process started. They include
	// the time before the first sample, and do not rise with a lasting regression. HasBaseline reports that enough
	// requests support them.
	BaselineLatency, BaselineErrorShare float64
	HasBaseline                         bool
}

const (
	// minBaselineRequests is the fewest requests whose mean is a baseline.
	minBaselineRequests = 30
	// maxRetainedBuckets bounds the route samples of a target to about 6 MiB.
	maxRetainedBuckets = 250_000
)

// FindRoute returns the totals of the named route.
func (s RouteSample) FindRoute(name string) (RouteTotals, bool) {
	index, found := slices.BinarySearchFunc(s.Routes, name, func(r RouteTotals, name string) int {
		return strings.Compare(r.Name, name)
	})
	if !found {
		return RouteTotals{}, false
	}
	return s.Routes[index], true
}

func (t *target) addRoutes(source Source, set *metrics.MetricSet) {
	if set.Requests == nil || len(set.Requests.Routes) == 0 {
		return
	}
	samples := &t.scrapedRoutes
	if source == Source(event.Agent) {
		samples = &t.agentRoutes
	}
	clock, hasClock := set.Values[metrics.ReadAt]
	if !hasClock {
		clock = t.now.At.Sub(t.startTime).Seconds()
	}
	sample := RouteSample{Stamp: t.now, Source: source, Clock: clock}
	previous, _ := timeseries.GetLast(*samples)
	bucketCount := 0
	for _, route := range set.Requests.Routes {
		totals, _ := previous.FindRoute(route.Name)
		if previous.Run != t.now.Run || route.Count < totals.Count {
			totals = RouteTotals{}
		}
		sample.Routes = append(sample.Routes, totals.advanceTotals(route))
		// A route's other fields take the space of about six buckets.
		bucketCount += len(route.Latency) + 6
	}
	retention := t.scaleRetention(120, 120).LimitBySize(bucketCount, maxRetainedBuckets)
	*samples = timeseries.Append(*samples, sample, retention, timeseries.KeepLater)
}

// advanceTotals returns the totals with a later sample of the route.
func (r RouteTotals) advanceTotals(route metrics.Route) RouteTotals {
	if slices.Equal(route.Stack, r.Stack) {
		route.Stack = r.Stack
	}
	r.Route = route
	if route.Count < minBaselineRequests {
		return r
	}
	var latency, errorShare float64
	if route.TimedCount > 0 {
		latency = route.SecondsTotal / route.TimedCount
	}
	if route.Errors != nil {
		errorShare = *route.Errors / route.Count
	}
	if r.HasBaseline {
		latency, errorShare = min(latency, r.BaselineLatency), min(errorShare, r.BaselineErrorShare)
	}
	return RouteTotals{route, latency, errorShare, true}
}

// RouteSamples lists the samples of this run that span the last window: the agent's, or else those of /metrics. It is
// empty if neither source is current.
func (s *Snapshot) RouteSamples(window time.Duration) []RouteSample {
	for _, allSamples := range [][]RouteSample{s.agentRoutes, s.scrapedRoutes} {
		samples := selectWindow(s, allSamples, s.At.Sub(s.startTime))
		newestSample, found := timeseries.GetLast(samples)
		if !found || !s.fromFiles && s.At.Sub(newestSample.At) > expensiveMaxAge {
			continue
		}
		// Where samples are sparse, the one before the window starts the interval.
		countInWindow := len(timeseries.SliceSince(samples, newestSample.At.Add(-window)))
		return samples[max(0, len(samples)-max(2, countInWindow)):]
	}
	return nil
}
