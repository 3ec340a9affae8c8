package compare

import (
	"maps"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

// routeChange is a route that both sides served, with its mean latencies.
type routeChange struct {
	name        string
	base, value stats.Estimate
}

func (c *comparer) compareRoutes() {
	var routes []routeChange
	for _, name := range c.current.listRoutes() {
		base, hasBase := c.base.estimateForRoute(name, getLatencyTotals)
		value, hasValue := c.current.estimateForRoute(name, getLatencyTotals)
		if hasBase && hasValue && base.Value > 0 {
			routes = append(routes, routeChange{name, base, value})
		}
	}
	for _, route := range routes {
		change := c.newChange(Latency, route.base, route.value, c.getQueueingFactor(route, routes))
		change.Endpoint = route.name
		c.addChange(change, func(s side) costs { return s.sumRouteTime(route.name) })
	}
	for _, name := range c.current.listRoutes() {
		base, hasBase := c.base.estimateForRoute(name, getErrorTotals)
		value, hasValue := c.current.estimateForRoute(name, getErrorTotals)
		if hasBase && hasValue && base.Value+value.Value > 0 {
			change := c.newChange(ErrorShare, base, value, 1)
			change.Endpoint = name
			c.Changes = append(c.Changes, change)
		}
	}
}

// getQueueingFactor returns the slowdown of route that more load may explain: that of the other routes, if any.
func (c *comparer) getQueueingFactor(route routeChange, allChanges []routeChange) float64 {
	if c.isLoadSimilar() || c.LoadRatio < 1 {
		return 1
	}
	var slowdowns []float64
	for _, other := range allChanges {
		if other.name != route.name {
			slowdowns = append(slowdowns, other.value.Value/other.base.Value)
		}
	}
	if len(slowdowns) == 0 {
		return c.LoadRatio
	}
	return max(1, slices.Max(slowdowns))
}

// listRoutes returns the names of the routes, sorted, without those of streams and long polls.
func (s side) listRoutes() []string {
	names := map[string]bool{}
	for _, r := range s {
		for _, sample := range r.RouteSamples(0) {
			for _, route := range sample.Routes {
				names[route.Name] = true
			}
		}
	}
	for _, e := range s.listEndpoints() {
		if e.Kind != endpoints.Request {
			delete(names, e.Route)
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func (s side) listEndpoints() (allEndpoints []*endpoints.Endpoint) {
	for _, r := range s {
		allEndpoints = append(allEndpoints, endpoints.Build(r.Snapshot).All...)
	}
	return allEndpoints
}

func getLatencyTotals(r metrics.Requests) stats.Batch {
	return stats.Batch{Numerator: r.SecondsTotal, Denominator: r.TimedCount}
}

func getErrorTotals(r metrics.Requests) stats.Batch {
	if r.Errors == nil {
		return stats.Batch{}
	}
	return stats.Batch{Numerator: *r.Errors, Denominator: r.Count}
}

// estimateForRoute returns the ratio of two of a route's counters.
func (s side) estimateForRoute(name string, getTotals func(metrics.Requests) stats.Batch) (stats.Estimate, bool) {
	readTotals := func(snapshot *history.Snapshot) (stats.Batch, bool) {
		samples := snapshot.RouteSamples(0)
		if len(samples) == 0 {
			return stats.Batch{}, false
		}
		route, _ := samples[len(samples)-1].FindRoute(name)
		return getTotals(route.Requests), true
	}
	return s.estimateRatio(minRequests, func(interval *history.Snapshot, width time.Duration) stats.Batch {
		before := interval.Rewind(interval.At.Add(-width))
		start, hasStart := readTotals(before)
		end, hasEnd := readTotals(interval)
		if !hasStart || !hasEnd || before.Run != interval.Run || end.Denominator < start.Denominator {
			return stats.Batch{}
		}
		return stats.Batch{Numerator: end.Numerator - start.Numerator, Denominator: end.Denominator - start.Denominator}
	})
}

// sumRouteTime returns the time of a route's requests, by the function in which goroutine profiles saw them.
func (s side) sumRouteTime(name string) costs {
	c := newCosts()
	for _, r := range s {
		for at := r.At; at.After(r.StartTime()) &&
			r.At.Sub(at) < maxIntervals*endpoints.Window; at = at.Add(-endpoints.Window) {
			for _, e := range endpoints.Build(r.Rewind(at)).All {
				if e.Route == name {
					c.addEndpointTime(e)
				}
			}
		}
	}
	return c
}

// addEndpointTime attributes no function with the wait for a CPU, which any work on the host may have caused.
func (c *costs) addEndpointTime(e *endpoints.Endpoint) {
	c.sampleCount += float64(e.SampleCount)
	for _, share := range e.Time {
		for _, line := range share.Lines {
			if share.Category == endpoints.Scheduler {
				line.Frame = profiles.Frame{}
			}
			c.addCost(line.Frame, line.InFlight, true)
		}
	}
}
