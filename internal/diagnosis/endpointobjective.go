package diagnosis

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

// EndpointObjective is a route that misses an objective in the config file.
const EndpointObjective Kind = "endpoint-objective"

var endpointObjectiveRule = &Rule{
	Kind:      EndpointObjective,
	Doc:       "A route misses its objective in the config file. It is a note if the objective cannot be evaluated",
	Items:     []string{"response-time"},
	IsSymptom: true,
	Advice:    []Suggestion{{Text: "Open the Endpoints screen, which lists each route by the name that an objective needs."}},
	Evaluate:  evaluateRouteObjectives,
}

// RouteObjective is a limit that the config file can set for a route.
type RouteObjective struct {
	Name string
	Unit units.Unit
	// percentile is empty for the error share. minRequests is the fewest requests that support it.
	percentile  history.Metric
	minRequests int32
}

var errorsObjective = RouteObjective{Name: "errors", Unit: units.Ratio}

// ListRouteObjectives lists the objectives that a route can have.
func ListRouteObjectives() []RouteObjective {
	return []RouteObjective{
		{"p95", units.Seconds, history.RequestP95, 20}, {"p99", units.Seconds, history.RequestP99, 100},
		errorsObjective,
	}
}

const routeSettingPrefix = "route."

// SettingName returns the name of the setting that holds the objective for a route.
func (o RouteObjective) SettingName(route string) event.SettingName {
	return event.SettingName(routeSettingPrefix + o.Name + " " + route)
}

func getRouteObjective(s *history.Snapshot, route string, objective RouteObjective) (limit float64, isSet bool) {
	return s.NumericSetting(objective.SettingName(route))
}

func evaluateRouteObjectives(p *Pass) (findings []Finding) {
	var routes []string
	for _, name := range p.SettingNames(routeSettingPrefix) {
		_, route, _ := strings.Cut(string(name), " ")
		routes = append(routes, route)
	}
	slices.Sort(routes)
	for _, route := range slices.Compact(routes) {
		e := p.Endpoints.FindEndpoint(route)
		if e != nil && e.Traffic != nil {
			findings = append(findings, p.evaluateObjectives(e)...)
		} else if p.At.Sub(p.StartTime()) >= endpoints.RecentWindow {
			f := newEndpointFinding(&endpoints.Endpoint{Route: route}, Info)
			f.Summary += " has an objective, but neither /metrics nor the agent has counted a request for it"
			findings = append(findings, f)
		}
	}
	return findings
}

// evaluateObjectives returns a finding for the first objective that the endpoint misses, or else a note for one that
// its histogram cannot decide.
func (p *Pass) evaluateObjectives(e *endpoints.Endpoint) (notes []Finding) {
	for _, objective := range ListRouteObjectives() {
		limit, isSet := getRouteObjective(p.Snapshot, e.Route, objective)
		if !isSet {
			continue
		}
		f, limitMeasurement := newEndpointFinding(e, Fail), newMeasurement("objective", objective.Unit, limit)
		if objective == errorsObjective {
			if exceedsErrorShare(e.Traffic, limit) {
				f.appendSummary(" fails {error_share} of its requests and misses its objective of {objective}",
					measureErrorShare(e.Traffic), limitMeasurement)
				f.Suggestions = endpointErrorsRule.Advice
				return []Finding{f}
			}
			continue
		}
		reading, isMeasured := e.Traffic.Percentile(objective.percentile)
		switch {
		case isMeasured && objective.isMissed(e.Traffic, limit):
			f.appendSummary(" has a "+objective.Name+" of {latency} and misses its objective of {objective}",
				newMetricMeasurement("latency", reading), limitMeasurement)
			p.explainLatency(&f, e, nil)
			return []Finding{f}
		case e.Traffic.Count > 0 && !isMeasured, reading.Certainty != history.Exact && reading.Value > limit:
			f.Severity = Info
			f.appendSummary(" has no histogram bucket that decides its "+objective.Name+" objective of {objective}",
				limitMeasurement)
			notes = []Finding{f}
		}
	}
	return notes
}

// isMissed reports whether the percentile is certainly over limit. A few requests cannot support a high percentile,
// but they can show that most are too slow.
func (o RouteObjective) isMissed(traffic *endpoints.Traffic, limit float64) bool {
	const minMedianRequests = 5
	exceedsLimit := func(metric history.Metric, minRequests int32) bool {
		reading, _ := traffic.Percentile(metric)
		isOver := reading.LowerBound() > limit || reading.Certainty != history.Exact && reading.LowerBound() == limit
		return isOver && reading.Samples >= minRequests
	}
	return exceedsLimit(o.percentile, o.minRequests) || exceedsLimit(history.RequestP50, minMedianRequests)
}
