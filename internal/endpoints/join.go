package endpoints

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// addRoutes adds each route that counters report, joined to its handler where there is evidence.
func (b *builder) addRoutes() {
	samples, recentSamples := b.snapshot.RouteSamples(Window), b.snapshot.RouteSamples(RecentWindow)
	if len(samples) == 0 {
		return
	}
	var unjoinedEndpoints []*Endpoint
	routesByHandler := map[*handlerEvidence][]*Endpoint{}
	for _, totals := range samples[len(samples)-1].Routes {
		route := &Endpoint{Route: totals.Name, Kind: Request}
		route.Traffic, route.Recent = MeasureTraffic(samples, totals.Name), MeasureTraffic(recentSamples, totals.Name)
		if totals.HasBaseline {
			route.Baseline = &Baseline{totals.BaselineLatency, totals.BaselineErrorShare}
		}
		var h *handlerEvidence
		h, route.Join = b.findHandler(totals.Name, totals.Stack)
		switch {
		case h != nil:
			routesByHandler[h] = append(routesByHandler[h], route)
		case route.Traffic != nil && route.Traffic.Count > 0:
			b.nameHandler(route, totals.Stack)
			unjoinedEndpoints = append(unjoinedEndpoints, route)
		}
	}
	for h, routes := range routesByHandler {
		b.joinRoutes(h, routes)
	}
	b.All = append(b.All, b.joinByConcurrency(unjoinedEndpoints)...)
}

// findHandler returns the handler that direct evidence gives a route, or nil. stack is that of a response's write.
func (b *builder) findHandler(route string, stack []string) (*handlerEvidence, Join) {
	// A stub's name has the service without its package.
	rpc := route
	if service, method, isRPC := strings.CutLast(route, "/"); isRPC {
		rpc = service[strings.LastIndexAny(service, "./")+1:] + "/" + method
	}
	if h := b.evidenceByKey[rpc]; h != nil && h.rpc != "" {
		return h, JoinedByRPC
	}
	for _, function := range stack {
		if h := b.evidenceByKey[function]; h != nil && h.Kind != Middleware {
			return h, JoinedByAgent
		}
	}
	var labelledHandlers []*handlerEvidence
	for _, h := range b.evidenceByKey {
		if h.Kind != Middleware && h.hasRouteLabel(route) {
			labelledHandlers = append(labelledHandlers, h)
		}
	}
	if len(labelledHandlers) == 1 {
		return labelledHandlers[0], JoinedByLabel
	}
	return nil, ""
}

func (h *handlerEvidence) hasRouteLabel(route string) bool {
	_, path, _ := strings.Cut(route, " ")
	for _, state := range h.states {
		if state.RouteLabel != "" && (state.RouteLabel == route || state.RouteLabel == path) {
			return true
		}
	}
	return false
}

// nameHandler sets the Handler of a route that is too brief for any sample, from the stack of a response's write.
func (b *builder) nameHandler(route *Endpoint, functions []string) {
	frames := make([]profiles.Frame, len(functions))
	for i, function := range functions {
		frames[i].Function = function
	}
	// An adapter that writes the response for its handlers is not the handler.
	if handler := b.handlers.FindByName(stacks.New(frames, "")); handler.Function != "" {
		route.Handler, route.Join = handler, JoinedByAgent
	}
}

// isNegligible reports whether counters show that route accounts for almost none of the handler's samples. A route
// whose requests hang has no recent completions, or shows in the goroutines' labels.
func (h *handlerEvidence) isNegligible(route *Endpoint) bool {
	const maxShare = 0.05
	return route.Recent != nil && route.Recent.TimedCount > 0 && !h.hasRouteLabel(route.Route) &&
		route.Traffic.Concurrency() < maxShare*h.sampledInFlight
}

// joinRoutes gives a handler's samples to each of its routes that may account for some of them.
func (b *builder) joinRoutes(h *handlerEvidence, allRoutes []*Endpoint) {
	routes := slices.DeleteFunc(slices.Clone(allRoutes), h.isNegligible)
	if len(routes) == 0 {
		routes = allRoutes
	}
	for _, route := range allRoutes {
		if !slices.Contains(routes, route) {
			route.Handler = h.Handler
			b.All = append(b.All, route)
		}
	}
	handler := *h.Endpoint
	for i, route := range routes {
		e := h.Endpoint
		if i > 0 {
			e = new(handler)
			b.All = append(b.All, e)
		}
		e.Route, e.Join, e.Traffic, e.Recent, e.Baseline = route.Route, route.Join, route.Traffic, route.Recent,
			route.Baseline
		e.IsHandlerShared = len(routes) > 1
	}
}
