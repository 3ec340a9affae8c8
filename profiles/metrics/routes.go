package metrics

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Route holds the totals of one route since its process started.
type Route struct {
	// Name is "GET /orders", "/orders" if the source has no method, or "shop.Orders/List" for gRPC.
	Name string
	Requests
	// Stack names the functions, leaf first, that wrote one of the route's responses. Only the agent reports it.
	Stack []string
}

// maxRoutes bounds the routes that are read from a page. Those with the most request time are kept.
const maxRoutes = 64

var (
	httpMethodLabels = strings.Fields("http_request_method http_method method verb")
	httpMethods      = strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS")
	rpcServiceLabels = strings.Fields("grpc_service rpc_service")
	rpcMethodLabels  = strings.Fields("grpc_method rpc_method")
)

// getRoute returns the series's route without its HTTP method, and whether its label may hold a raw path.
func (l metricLabels) getRoute() (route string, isRawPath bool) {
	if method := l.getValue(rpcMethodLabels...); method != "" {
		return strings.TrimPrefix(l.getValue(rpcServiceLabels...)+"/"+strings.TrimPrefix(method, "/"), "/"), false
	}
	for _, name := range routeLabels {
		if pattern := l.getValue(name); pattern != "" {
			return pattern, false
		}
	}
	return l.getValue(pathLabels...), true
}

func (l metricLabels) getHTTPMethod() string {
	method := strings.ToUpper(l.getValue(httpMethodLabels...))
	if !slices.Contains(httpMethods, method) {
		return ""
	}
	return method
}

func (f *requestFamily) hasMethods() bool {
	return slices.ContainsFunc(f.series, func(s requestSeries) bool { return s.labels.getHTTPMethod() != "" })
}

// splitByRoute returns a family for each route name. It omits the series that have no route or no requests.
func (f *requestFamily) splitByRoute(templates map[string]string, includeMethod bool) map[string]*requestFamily {
	families := map[string]*requestFamily{}
	for _, series := range f.series {
		route, _ := series.labels.getRoute()
		name := templates[route]
		if name == "" || series.count == 0 {
			continue
		}
		if method := series.labels.getHTTPMethod(); includeMethod && method != "" && !strings.Contains(name, " ") {
			name = method + " " + name
		}
		if families[name] == nil {
			families[name] = &requestFamily{kind: f.kind}
		}
		families[name].series = append(families[name].series, series)
	}
	return families
}

// listRoutes totals each route of the groups, in order of name.
func listRoutes(groups []requestGroup) []Route {
	routesByName := map[string]Route{}
	for _, group := range groups {
		status := cmp.Or(group.status, &requestFamily{})
		templates := buildTemplates(slices.Concat(group.primary.series, status.series))
		// Both families must name a route alike, and often only one has the method.
		includeMethod := group.primary.hasMethods() && (group.status == nil || status.hasMethods())
		statusByRoute := status.splitByRoute(templates, includeMethod)
		for name, primary := range group.primary.splitByRoute(templates, includeMethod) {
			requests := sumRequests([]requestGroup{{primary, statusByRoute[name]}})
			routesByName[name] = Route{Name: name, Requests: *requests}
		}
	}
	routes := slices.SortedFunc(maps.Values(routesByName), func(a, b Route) int {
		return cmp.Or(cmp.Compare(b.SecondsTotal, a.SecondsTotal), cmp.Compare(b.Count, a.Count), compareNames(a, b))
	})
	return slices.SortedFunc(slices.Values(routes[:min(len(routes), maxRoutes)]), compareNames)
}

func compareNames(a, b Route) int { return strings.Compare(a.Name, b.Name) }

// reducedRoute has one line for each route in a reduced page. A line for each bucket would be ten times as large.
const reducedRoute = reducedPrefix + "route"

func writeRoutes(page *bytes.Buffer, routes []Route) {
	for _, route := range routes {
		fmt.Fprintf(page, `%s{name="%s",seconds="%v",timed="%v"`,
			reducedRoute, escapeLabel(route.Name), route.SecondsTotal, route.TimedCount)
		if route.Errors != nil {
			fmt.Fprintf(page, `,errors="%v"`, *route.Errors)
		}
		page.WriteString(`,buckets="`)
		for _, b := range route.Latency {
			fmt.Fprint(page, b.Low, b.High, b.Count, ";")
		}
		fmt.Fprintf(page, "\"} %v\n", route.Count)
	}
}

// readReducedRoutes is the inverse of writeRoutes.
func (p *metricsPage) readReducedRoutes() (routes []Route) {
	for _, line := range p.scalars[reducedRoute] {
		route := Route{Name: line.labels.getValue("name"), Count: line.value}
		route.SecondsTotal, _ = strconv.ParseFloat(line.labels.getValue("seconds"), 64)
		route.TimedCount, _ = strconv.ParseFloat(line.labels.getValue("timed"), 64)
		if errorCount, err := strconv.ParseFloat(line.labels.getValue("errors"), 64); err == nil {
			route.Errors = &errorCount
		}
		for text := range strings.SplitSeq(line.labels.getValue("buckets"), ";") {
			var b Bucket
			if _, err := fmt.Sscan(text, &b.Low, &b.High, &b.Count); err == nil {
				route.Latency = append(route.Latency, b)
			}
		}
		routes = append(routes, route)
	}
	slices.SortFunc(routes, compareNames)
	return routes
}
