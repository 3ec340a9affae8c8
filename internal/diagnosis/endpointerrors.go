package diagnosis

import (
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/internal/units"
)

// EndpointErrors is a route that fails more often than it did, or fails a large share of its requests.
const EndpointErrors Kind = "endpoint-errors"

var endpointErrorsRule = &Rule{
	Kind:      EndpointErrors,
	Doc:       "A route's share of server errors is three times its baseline and over `errors-warn`, or is over `errors-fail`",
	Items:     []string{"response-time"},
	IsSymptom: true,
	Advice:    []Suggestion{{Text: "Read the service's log for this route. A profile does not show why a request fails."}},
	Evaluate:  evaluateEndpointErrors,
}

// errorIncreaseFactor is the multiple of its baseline error share at which a route fails more often.
const errorIncreaseFactor = 3

func evaluateEndpointErrors(p *Pass) (findings []Finding) {
	for _, e := range p.Endpoints.All {
		limit := ErrorsFail.GetValue(p.Snapshot)
		if e.Baseline != nil {
			limit = min(limit, max(ErrorsWarn.GetValue(p.Snapshot), errorIncreaseFactor*e.Baseline.ErrorShare))
		}
		hasErrors := func(t *endpoints.Traffic) bool { return t.Errors != nil && *t.Errors > 0 }
		// An objective replaces the thresholds.
		_, hasObjective := getRouteObjective(p.Snapshot, e.Route, errorsObjective)
		if hasObjective || !exceedsErrorShare(e.Recent, limit) || !p.holdsInBothHalves(e, hasErrors) {
			continue
		}
		f := newEndpointFinding(e, Warn)
		f.appendSummary(" fails {error_share} of its requests", measureErrorShare(e.Recent))
		if e.Baseline != nil && errorIncreaseFactor*e.Baseline.ErrorShare <= limit {
			f.appendSummary(", up from {baseline_error_share}",
				newMeasurement("baseline_error_share", units.Ratio, e.Baseline.ErrorShare))
		}
		findings = append(findings, f)
	}
	if mergedFinding, isWidespread := p.mergeWidespread(findings, "fail more of their requests"); isWidespread {
		return []Finding{mergedFinding}
	}
	return findings
}

// exceedsErrorShare reports whether the share of errors in traffic, which may be nil, is over limit beyond chance.
func exceedsErrorShare(traffic *endpoints.Traffic, limit float64) bool {
	const minErrors = 5
	if traffic == nil || traffic.Errors == nil || *traffic.Errors < minErrors {
		return false
	}
	minCount, _ := stats.CalculatePoissonInterval(*traffic.Errors)
	return minCount > limit*traffic.Count
}

func measureErrorShare(traffic *endpoints.Traffic) Measurement {
	return newMeasurement("error_share", units.Ratio, min(1, divideOrZero(*traffic.Errors, traffic.Count)))
}
