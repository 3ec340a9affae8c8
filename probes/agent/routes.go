package agent

import (
	"net/http"
	"runtime"
	"runtime/pprof"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxRoutes bounds the memory of the counters, 15 KiB a route. Later routes count only in the totals.
	maxRoutes       = 200
	maxRouteLength  = 120
	routeShardCount = 4
	// stacksPerReport bounds how many responses have their stack captured between two reports, at about 2 µs each.
	stacksPerReport = 64
	maxStackDepth   = 48
	// labelsPerReport bounds how many requests get a pprof label between two reports, at under 1 µs each.
	labelsPerReport = 256
)

// routeKey has an empty method unless the pattern is an HTTP path.
type routeKey struct{ method, pattern string }

type routeMeter struct {
	shards [routeShardCount]requestCounts
	// stack is that of a successful response's first write. It is nil until one has been captured.
	stack atomic.Pointer[[]string]
}

// routeTable holds the counters of each route. Its map is replaced and never modified, so a lookup takes no lock.
type routeTable struct {
	meters   atomic.Pointer[map[routeKey]*routeMeter]
	insertMu sync.Mutex
	// stackBudget is the number of stacks that may be captured before the next report.
	stackBudget atomic.Int32
	// labelBudget is the number of requests that may be labelled before the next report.
	labelBudget atomic.Int32
}

func newRouteKey(method, pattern string) routeKey {
	if pattern == "" || pattern[0] != '/' {
		return routeKey{pattern: pattern}
	}
	// The client chooses the method, so only the standard ones may create a route.
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions:
		return routeKey{method, pattern}
	}
	return routeKey{pattern: pattern}
}

func (k routeKey) String() string { return strings.TrimSpace(k.method + " " + k.pattern) }

func (t *routeTable) loadMeters() map[routeKey]*routeMeter {
	if meters := t.meters.Load(); meters != nil {
		return *meters
	}
	return nil
}

// ensureMeter returns the route's counters. It returns nil for an empty or overlong pattern, or if the table is full.
func (t *routeTable) ensureMeter(key routeKey) *routeMeter {
	if key.pattern == "" || len(key.pattern) > maxRouteLength {
		return nil
	}
	meters := t.loadMeters()
	if meter := meters[key]; meter != nil || len(meters) >= maxRoutes {
		return meter
	}
	t.insertMu.Lock()
	defer t.insertMu.Unlock()
	meters = t.loadMeters()
	if meters[key] != nil || len(meters) >= maxRoutes {
		return meters[key]
	}
	// fasthttp's strings are views of buffers that it reuses.
	meter := new(routeMeter)
	extendedMeters := map[routeKey]*routeMeter{{strings.Clone(key.method), strings.Clone(key.pattern)}: meter}
	for key, meter := range meters {
		extendedMeters[key] = meter
	}
	t.meters.Store(&extendedMeters)
	return meter
}

// captureStack returns the caller's stack if the route may still lack one, and nil otherwise.
func (t *routeTable) captureStack(key routeKey) *[]uintptr {
	if meter := t.loadMeters()[key]; meter != nil && meter.stack.Load() != nil {
		return nil
	}
	t.stackBudget.Add(-1)
	callers := make([]uintptr, maxStackDepth)
	callers = callers[:runtime.Callers(3, callers)]
	return &callers
}

func (m *routeMeter) setStack(callers []uintptr) {
	if m.stack.Load() != nil {
		return
	}
	var functions []string
	for frames, hasMore := runtime.CallersFrames(callers), true; hasMore; {
		var frame runtime.Frame
		frame, hasMore = frames.Next()
		functions = append(functions, frame.Function)
	}
	m.stack.Store(&functions)
}

func (t *routeTable) read() (routes []Route) {
	var stackBudget int32
	for key, meter := range t.loadMeters() {
		route := Route{Name: key.String(), Requests: *sumShards(meter.shards[:])}
		if stack := meter.stack.Load(); stack != nil {
			route.Stack = *stack
		} else {
			stackBudget = stacksPerReport
		}
		routes = append(routes, route)
	}
	t.stackBudget.Store(stackBudget)
	t.labelBudget.Store(labelsPerReport)
	sort.Slice(routes, func(i, j int) bool { return routes[i].Name < routes[j].Name })
	return routes
}

// SetRoute names the route of the request that w responds to, for a router other than http.ServeMux. pattern is the
// route's template, such as "/orders/{id}", and never the request's path. Call it on the request's goroutine before
// Middleware returns. w must be Middleware's writer, or wrap it with an Unwrap method. Otherwise it does nothing.
func SetRoute(w http.ResponseWriter, pattern string) {
	if recorder := findRecorder(w); recorder != nil {
		recorder.pattern = pattern
		recorder.labelGoroutine(nil)
	}
}

// labelGoroutine gives the goroutine the pprof label "route", if the budget allows and the route is known before the
// handler runs. A goroutine profile then shows the route's handler, even one whose response an adapter writes. next
// is the handler that is about to run, and may be nil.
func (s *statusRecorder) labelGoroutine(next http.Handler) {
	routes := &s.call.shard.meter.routes
	if s.request == nil || routes.labelBudget.Load() <= 0 {
		return
	}
	routes.labelBudget.Add(-1)
	key := s.getRouteKey()
	if mux, isMux := next.(*http.ServeMux); isMux && s.pattern == "" {
		_, pattern := mux.Handler(s.request)
		key = newRouteKey(s.request.Method, pattern)
	}
	// A pattern that ends in a slash may only lead to another router. One that has no counters may be a redirect's
	// path.
	if strings.HasSuffix(key.pattern, "/") || routes.loadMeters()[key] == nil {
		return
	}
	s.isLabelled = true
	pprof.SetGoroutineLabels(pprof.WithLabels(s.request.Context(), pprof.Labels("route", key.String())))
}

// Call is one request in progress that does not pass through Middleware.
type Call struct {
	shard *requestShard
	// startOffset is measured from processStart. Unlike time.Now, that reads only the monotonic clock.
	startOffset time.Duration
}

// StartCall counts a request to a server other than net/http's, such as gRPC's or fasthttp's. Finish must follow once.
func (a *Agent) StartCall() Call {
	meter := a.ensureRequestMeter()
	shard := meter.shardPool.Get().(*requestShard)
	meter.shardPool.Put(shard)
	return shard.startCall()
}

// Finish records the call under a route, such as "/shop.Orders/List" or "GET /orders/{id}".
func (c Call) Finish(route string, hasFailed bool) {
	c.recordResult(routeKey{pattern: route}, hasFailed, nil)
}

func (c Call) recordResult(key routeKey, hasFailed bool, callers *[]uintptr) {
	elapsed := time.Since(processStart) - c.startOffset
	c.shard.inFlight.Add(-1)
	meter := c.shard.meter.routes.ensureMeter(key)
	if meter == nil {
		c.shard.addRequest(elapsed, hasFailed)
		return
	}
	meter.shards[c.shard.index%routeShardCount].addRequest(elapsed, hasFailed)
	if callers != nil {
		meter.setStack(*callers)
	}
}
