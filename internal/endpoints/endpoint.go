// Package endpoints reports each request handler and route of a service: its traffic, its latency and where its time
// goes. Handlers come from stacks and routes from counters, and the two are joined only on evidence.
package endpoints

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

const (
	// Window is the period that an Endpoint describes.
	Window = 30 * time.Second
	// RecentWindow is the period that is compared with the baseline.
	RecentWindow = 10 * time.Second
)

// Kind distinguishes ordinary requests from those whose duration says nothing about the service's speed.
type Kind string

// The kinds.
const (
	Request    Kind = "request"
	Stream     Kind = "stream" // gRPC streaming
	WebSocket  Kind = "websocket"
	LongPoll   Kind = "long-poll"  // waits for an event, as server-sent events also do
	Middleware Kind = "middleware" // the time of any route's requests outside their handlers
)

// Join names the evidence that a route is served by a handler.
type Join string

// The kinds of evidence, strongest first.
const (
	JoinedByRPC   Join = "generated-code" // the gRPC stub's name
	JoinedByAgent Join = "agent"          // the stack that wrote a response
	JoinedByLabel Join = "pprof-label"
	// JoinedByConcurrency applies Little's law: the route's rate times its mean latency equals the requests in flight
	// of this handler, and of no other.
	JoinedByConcurrency Join = "concurrency"
)

// Endpoint is a handler, a route, or a route with its handler. It is immutable.
type Endpoint struct {
	// Route is empty if only stacks show the endpoint.
	Route string
	// Handler is the zero Frame if only counters show it.
	Handler profiles.Frame
	// Join is empty unless both counters and stacks show it.
	Join Join
	// ClosestHandler is the handler that best matches a route with no Join, though others match too. It may be nil.
	ClosestHandler *Endpoint
	// IsHandlerShared reports that the handler serves other routes too. Time, Cores and Traced then cover all of them.
	IsHandlerShared bool
	Kind            Kind

	// Traffic covers Window and Recent covers RecentWindow. They are nil if no source counts the route.
	Traffic, Recent *Traffic
	// Baseline is nil until the route has served enough requests.
	Baseline *Baseline

	// Time divides the requests' wall-clock time by category, largest first. It is empty if no sample shows it.
	Time []TimeShare
	// SampleCount is the number of times that a request was seen in a goroutine profile.
	SampleCount int
	// Cores is the CPU that the handler and its child goroutines use. It is nil without a CPU profile.
	Cores *float64
	// Traced is nil if no recent trace shows a request.
	Traced *Traced

	// key identifies the handler. It is empty for a route without one.
	key string
	// sampledInFlight is the sum of the InFlight of Time.
	sampledInFlight float64
}

// Baseline is the best that a route has done since its process started.
type Baseline struct {
	// MeanLatency is in seconds, and 0 if the source has no durations.
	MeanLatency float64
	ErrorShare  float64
}

// Name returns the route, or else the handler's short name.
func (e *Endpoint) Name() string { return cmp.Or(e.Route, e.Handler.ShortName()) }

// IsNamed reports whether name is the endpoint's, now or before its route and handler were joined.
func (e *Endpoint) IsNamed(name string) bool {
	return name != "" && (name == e.Route || name == e.Handler.ShortName())
}

// InFlight returns the mean number of requests in progress, and reports whether it is known.
func (e *Endpoint) InFlight() (mean float64, isKnown bool) {
	// Counters are exact, but lack the requests that have not finished.
	if e.Traffic != nil && e.Traffic.TimedCount > 0 &&
		(e.IsHandlerShared || e.sampledInFlight < 2*e.Traffic.Concurrency()+1) {
		return e.Traffic.Concurrency(), true
	}
	return e.sampledInFlight, len(e.Time) > 0
}

// Slowdown returns the recent mean latency as a multiple of the baseline, and reports whether both are known.
func (e *Endpoint) Slowdown() (ratio float64, isKnown bool) {
	if e.Kind != Request || e.Recent == nil || e.Recent.TimedCount == 0 || e.Baseline == nil ||
		e.Baseline.MeanLatency <= 0 {
		return 0, false
	}
	return e.Recent.MeanLatency() / e.Baseline.MeanLatency, true
}

// minShareSamples is the fewest goroutine samples whose shares are shown. Their standard error is then 16 points or
// less.
const minShareSamples = 10

// HasTimeShares reports whether enough samples support the shares in Time.
func (e *Endpoint) HasTimeShares() bool { return e.TimeSampleCount() >= minShareSamples }

// TimeSampleCount returns the number of goroutine and CPU samples behind Time.
func (e *Endpoint) TimeSampleCount() (count int) {
	for _, share := range e.Time {
		count += share.SampleCount
	}
	return count
}

// Stacks lists the stack of each line in Time.
func (e *Endpoint) Stacks() (allStacks []*stacks.Stack) {
	for _, share := range e.Time {
		for _, line := range share.Lines {
			allStacks = append(allStacks, line.Stack)
		}
	}
	return allStacks
}

// Set is the endpoints of one target at one time. It is immutable, and its zero value is empty.
type Set struct {
	// All is ordered by requests in flight, with streams, long polls and middleware last.
	All []*Endpoint
	// ProfileCount is the number of goroutine profiles that the time shares come from.
	ProfileCount int

	handlers *stacks.Handlers
	// keysByParent has the handlers that wait for child goroutines in each function.
	parents      stacks.Parents
	keysByParent map[string][]string
}

// Build returns the endpoints of the last Window.
func Build(s *history.Snapshot) Set {
	b := newBuilder(s)
	b.addGoroutineSamples()
	b.addCPUSamples()
	b.addTracedRequests()
	b.finishHandlers()
	b.addRoutes()
	b.markLongPolls()
	// A handler with no sample and no route has no value to show.
	b.All = slices.DeleteFunc(b.All, func(e *Endpoint) bool {
		return b.ProfileCount > 0 && len(e.Time) == 0 && e.Route == ""
	})
	slices.SortFunc(b.All, compareEndpoints)
	return b.Set
}

func compareEndpoints(a, b *Endpoint) int {
	getWeight := func(e *Endpoint) float64 {
		inFlight, _ := e.InFlight()
		if e.Kind != Request {
			return -1 / (1 + inFlight)
		}
		return inFlight
	}
	return cmp.Or(cmp.Compare(getWeight(b), getWeight(a)), cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.key, b.key))
}

// FindEndpoint returns the endpoint with that name, or nil.
func (set Set) FindEndpoint(name string) *Endpoint {
	for _, e := range set.All {
		if e.IsNamed(name) {
			return e
		}
	}
	return nil
}

// getKey identifies the handler that a request's stack is in. It is empty if the request has reached none.
func (set Set) getKey(s *stacks.Stack) string {
	return cmp.Or(s.RPC(), set.handlers.FindHandler(s).Function)
}

// listKeys returns the handlers that a goroutine works for, as a request or as a child of one.
func (set Set) listKeys(s *stacks.Stack) []string {
	if s.Serving && set.handlers != nil {
		return []string{set.getKey(s)}
	}
	return set.keysByParent[set.parents.FindParent(s)]
}

// Serves reports whether a goroutine with this stack serves one of the endpoint's requests.
func (set Set) Serves(e *Endpoint, s *stacks.Stack) bool {
	return s.Serving && e.key != "" && set.getKey(s) == e.key
}

// ListAffected returns the names of the endpoints that any of the stacks works for, in the order of All.
func (set Set) ListAffected(affectedStacks []*stacks.Stack) (names []string) {
	isAffected := map[string]bool{}
	for _, s := range affectedStacks {
		for _, key := range set.listKeys(s) {
			isAffected[key] = true
		}
	}
	for _, e := range set.All {
		if e.key != "" && isAffected[e.key] {
			names = append(names, e.Name())
		}
	}
	return names
}
