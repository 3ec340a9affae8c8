package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/internal/units"
)

// SlowEndpoint is an endpoint whose latency has risen, or that takes most of the service's request time.
const SlowEndpoint Kind = "slow-endpoint"

// EndpointSubject is the type of the Subject of a finding about an endpoint.
const EndpointSubject resources.Type = "endpoint"

// SlowdownWarn is the multiple of its baseline latency at which an endpoint is slow.
var SlowdownWarn = defineThreshold("endpoint-slowdown", units.Count, 3,
	"Mean latency of a route, as a multiple of its baseline, that warns")

var slowEndpointRule = &Rule{
	Kind: SlowEndpoint,
	Doc: "A route's mean latency is a multiple of its baseline. Without a baseline, an endpoint that takes much of " +
		"the request time, or mostly waits for a lock or a pool, is a note",
	Items:     []string{"response-time"},
	IsSymptom: true,
	Evaluate:  evaluateSlowEndpoints,
}

const (
	// minSlowRequests is the fewest recent requests that show a slowdown.
	minSlowRequests = 8
	// minLatencyIncrease, in seconds, is more than a busy host adds by itself.
	minLatencyIncrease = 0.02
	// maxBaselineLatency, in seconds, excludes long polls and transfers, whose duration the client decides.
	maxBaselineLatency = 5
	// An endpoint dominates with minDominantShare of the requests in flight, minDominantRatio times those of any
	// other, and at least minNotedInFlight.
	minDominantShare    = 0.3
	minDominantRatio    = 1.8
	minReportedInFlight = 0.25
)

func evaluateSlowEndpoints(p *Pass) (findings []Finding) {
	for _, e := range p.Endpoints.All {
		if !p.hasSlowedDown(e) {
			continue
		}
		slowdown, _ := e.Slowdown()
		f := newEndpointFinding(e, Warn)
		f.appendSummary(" takes {mean_latency}, {slowdown} times its baseline of {baseline_latency}",
			newMeasurement("mean_latency", units.Seconds, e.Recent.MeanLatency()),
			newMeasurement("slowdown", units.Count, slowdown),
			newMeasurement("baseline_latency", units.Seconds, e.Baseline.MeanLatency))
		p.explainLatency(&f, e, p.findEarlierEndpoint(e))
		findings = append(findings, f)
	}
	if mergedFinding, isWidespread := p.mergeWidespread(findings, "are slower than their baseline"); isWidespread {
		return []Finding{mergedFinding}
	}
	// A note may name the handler of a slow route that has not been joined to it.
	isUnexplained := func(f Finding) bool { return f.Stacks == nil }
	if len(findings) > 0 && !slices.ContainsFunc(findings, isUnexplained) || !p.hasGoroutines() {
		return findings
	}
	return slices.Concat(findings, p.describeDominantEndpoint(), p.describeQueuedEndpoints())
}

// mergeWidespread returns one finding in place of those of most routes, which have a cause in common. predicate follows
// "N of M routes". It reports false if only a few routes have a finding.
func (p *Pass) mergeWidespread(findings []Finding, predicate string) (mergedFinding Finding, isWidespread bool) {
	const minRoutes, maxMergedEvidence = 3, 8
	routeCount := 0
	for _, e := range p.Endpoints.All {
		if e.Kind == endpoints.Request && e.Recent != nil && e.Recent.Count >= minSlowRequests {
			routeCount++
		}
	}
	if len(findings) < minRoutes || 2*len(findings) <= routeCount {
		return Finding{}, false
	}
	mergedFinding = Finding{Severity: Warn, Suggestions: []Suggestion{{
		Text: "Look for what the routes share: the host's CPU, a database, a downstream service or a middleware.",
	}}}
	mergedFinding.appendSummary("{routes} of {all_routes} "+predicate,
		newMeasurement("routes", units.Count, float64(len(findings))),
		newCount("all_routes", max(routeCount, len(findings)), "route"))
	for i, f := range findings {
		mergedFinding.Endpoints = append(mergedFinding.Endpoints, f.Endpoints...)
		if i < maxMergedEvidence {
			text := f.Summary
			if f.Stacks != nil {
				text += " in " + formatFrame(f.Culprit)
			}
			mergedFinding.Evidence = append(mergedFinding.Evidence, Evidence{Text: text, Screen: OnEndpoints})
		}
	}
	return mergedFinding, true
}

// hasSlowedDown reports whether the endpoint is slow beyond chance, and in both halves of the recent window, which
// one stall is not.
func (p *Pass) hasSlowedDown(e *endpoints.Endpoint) bool {
	if _, isKnown := e.Slowdown(); !isKnown || e.Baseline.MeanLatency > maxBaselineLatency {
		return false
	}
	limit := max(SlowdownWarn.GetValue(p.Snapshot)*e.Baseline.MeanLatency, e.Baseline.MeanLatency+minLatencyIncrease)
	isSignificant := e.Recent.MeanLatency()-2*e.Recent.MeanLatencyError() >= (limit+e.Baseline.MeanLatency)/2
	if e.Recent.MeanLatency() < limit || e.Recent.TimedCount < minSlowRequests || !isSignificant {
		return false
	}
	p.requestProbe(event.CPU)
	return p.holdsInBothHalves(e, func(t *endpoints.Traffic) bool { return t.MeanLatency() >= limit })
}

// holdsInBothHalves reports whether condition is true of the route's traffic in each half of the recent window.
func (p *Pass) holdsInBothHalves(e *endpoints.Endpoint, condition func(*endpoints.Traffic) bool) bool {
	const minSeconds = 3
	samples := p.RouteSamples(endpoints.RecentWindow)
	if len(samples) < 3 {
		// The budget has spaced the scrapes of a large page so far apart that one interval is the whole window.
		return e.Recent.Seconds >= endpoints.RecentWindow.Seconds()/2 && condition(e.Recent)
	}
	middle := len(samples) / 2
	first, second := endpoints.MeasureTraffic(samples[:middle+1], e.Route),
		endpoints.MeasureTraffic(samples[middle:], e.Route)
	return first != nil && second != nil && e.Recent.Seconds >= minSeconds && condition(first) && condition(second)
}

// findEarlierEndpoint returns the endpoint as it was when its route last had its baseline latency, or nil.
func (p *Pass) findEarlierEndpoint(e *endpoints.Endpoint) *endpoints.Endpoint {
	const maxAge = 10 * time.Minute
	samples := p.RouteSamples(maxAge)
	for end := len(samples) - 1; end > 0; end-- {
		traffic := endpoints.MeasureTraffic(samples[end-1:end+1], e.Route)
		if traffic != nil && traffic.TimedCount > 0 && traffic.MeanLatency() < 1.5*e.Baseline.MeanLatency {
			return p.buildEarlierEndpoints(samples[end].At).FindEndpoint(e.Handler.ShortName())
		}
	}
	return nil
}

// buildEarlierEndpoints builds one earlier Set for a pass: routes that slow down together share their time of change.
func (p *Pass) buildEarlierEndpoints(at time.Time) *endpoints.Set {
	if p.earlierEndpoints == nil {
		p.earlierEndpoints = new(endpoints.Build(p.Rewind(at)))
	}
	return p.earlierEndpoints
}

// describeDominantEndpoint returns a note if one of several endpoints takes most of the request time.
func (p *Pass) describeDominantEndpoint() []Finding {
	var top *endpoints.Endpoint
	var total, secondInFlight float64
	handlerCount := 0
	for _, e := range p.Endpoints.All {
		if e.Kind == endpoints.Request && e.Handler.Function != "" {
			inFlight, _ := e.InFlight()
			if top != nil {
				secondInFlight = max(secondInFlight, inFlight)
			}
			top, total, handlerCount = cmp.Or(top, e), total+inFlight, handlerCount+1
		}
	}
	if handlerCount < 2 || !top.HasTimeShares() {
		return nil
	}
	inFlight, _ := top.InFlight()
	minSamples, _ := stats.CalculatePoissonInterval(float64(top.TimeSampleCount()))
	minInFlight := inFlight * minSamples / float64(top.TimeSampleCount())
	if inFlight < minReportedInFlight || minInFlight < max(minDominantShare*total, minDominantRatio*secondInFlight) ||
		p.isBusiestRoute(top) {
		return nil
	}
	f := newEndpointFinding(top, Info)
	f.appendSummary(" takes {request_time_share} of all request time",
		newEstimate("request_time_share", units.Ratio, inFlight/total))
	p.explainLatency(&f, top, nil)
	f.Caveat = "It may be slow by design. An objective for its route would tell."
	if top.Traffic == nil {
		f.Caveat = "It may be busy, or slow by design. Route metrics on /metrics, or the agent's middleware, would tell."
	}
	return []Finding{f}
}

// describeQueuedEndpoints returns a note for each endpoint that spends most of its time queued for a lock or a pool,
// which needs no baseline to be a delay.
func (p *Pass) describeQueuedEndpoints() (findings []Finding) {
	// A queue is noted from a tenth of the waiters that warn.
	const minQueuedShare, minThresholdShare = 0.5, 0.1
	for _, e := range p.Endpoints.All {
		if e.Kind != endpoints.Request || !e.HasTimeShares() {
			continue
		}
		top := e.Time[0]
		threshold, isQueue := map[endpoints.Category]Threshold{endpoints.Lock: LockWaiters,
			endpoints.Pool: PoolWaiters}[top.Category]
		if isQueue && top.Share >= minQueuedShare && top.InFlight >= minThresholdShare*threshold.GetValue(p.Snapshot) {
			f := newEndpointFinding(e, Info)
			f.Summary += " mostly waits in a queue"
			p.explainLatency(&f, e, nil)
			findings = append(findings, f)
		}
	}
	return findings
}

// isBusiestRoute reports whether counters show that the endpoint's traffic accounts for its request time.
func (p *Pass) isBusiestRoute(e *endpoints.Endpoint) bool {
	throughput := p.getValue(history.Throughput)
	return e.Traffic != nil && e.Traffic.Rate() >= minDominantShare*throughput
}

// newEndpointFinding returns a finding whose summary starts with the endpoint's name.
func newEndpointFinding(e *endpoints.Endpoint, severity Severity) Finding {
	f := Finding{
		Severity: severity, Subject: Subject{EndpointSubject, e.Name()}, Summary: e.Name(), Culprit: e.Handler,
		Endpoints: []string{e.Name()},
	}
	if e.Recent != nil {
		text := fmt.Sprintf("%s served %s in the last %s", e.Name(),
			units.FormatCount(roundToInt(e.Recent.Count), "request"),
			units.Seconds.Format(e.Recent.Seconds))
		if p99, isKnown := e.Recent.Percentile(history.RequestP99); isKnown {
			text += ", with a p99 of " + p99.String()
		}
		f.Evidence = []Evidence{{Text: text, Source: e.Recent.Source, Screen: OnEndpoints}}
	}
	return f
}

// explainLatency names the line that accounts for most of the endpoint's added time. earlier may be nil.
func (p *Pass) explainLatency(f *Finding, e, earlier *endpoints.Endpoint) {
	line, found := e.FindLargestIncrease(earlier)
	if !found {
		f.Caveat = "No sample shows where its time goes yet."
		if e.Handler.Function == "" {
			f.Caveat = "No evidence joins this route to a handler yet. The agent's middleware would."
		}
		if closestHandler := e.ClosestHandler; closestHandler != nil && closestHandler.HasTimeShares() {
			top := closestHandler.Time[0].Lines[0]
			f.Caveat = fmt.Sprintf("Several handlers could be this route's. The closest match is %s, with %s %s in %s. "+
				"The agent's middleware would tell.", closestHandler.Name(), formatPercent(top.Share), top.Category,
				formatFrame(top.Frame))
		}
		f.Suggestions = []Suggestion{{Text: "Open the Endpoints screen, which samples requests more often."}}
		return
	}
	f.Culprit, f.Stacks = line.Frame, e.Stacks()
	f.appendSummary(": {time_share} of its time is "+string(line.Category),
		newEstimate("time_share", units.Ratio, line.Share))
	text := fmt.Sprintf("%s of the time of %s is %s in %s, in %s", formatPercent(line.Share), e.Handler.ShortName(),
		line.Category, formatFrame(line.Frame), units.FormatCount(line.SampleCount, "sample"))
	f.Evidence = append(f.Evidence, Evidence{Text: text, Source: history.Source(event.Goroutines), Screen: OnEndpoints})
	f.Suggestions = []Suggestion{{Text: adviceByCategory[line.Category]}}
}

var adviceByCategory = map[endpoints.Category]string{
	endpoints.CPU:       "Open the endpoint's CPU flame graph, and cache or reduce the work in its widest frame.",
	endpoints.Scheduler: "Find what uses the CPU: these requests are ready to run, and wait for a processor.",
	endpoints.GC:        "Allocate less in this function, or raise GOGC: the requests assist the garbage collector.",
	endpoints.Lock:      "Shorten the critical section, and move I/O and computation out of it.",
	endpoints.Pool:      "Release the pool's slots sooner, or raise its limit if the downstream has capacity.",
	endpoints.Database:  "Check the query's plan and its locks, and the number of queries for each request.",
	endpoints.Network:   "Check the service that it calls. Set a deadline, and cache or parallelize the calls.",
	endpoints.Disk:      "Move the file or cgo call off the request path, or cache its result.",
	endpoints.Channel:   "Open the Goroutines screen to see what the goroutines on the other side of the channel are doing.",
	endpoints.Sleep:     "Remove the sleep, or fix what makes the request retry.",
}
