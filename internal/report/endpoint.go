package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
)

// Endpoint is a route, a handler or both, over the last 30 s. An unknown value is absent.
type Endpoint struct {
	// Route is the route's name, such as `GET /orders`.
	Route string `json:"route,omitempty"`
	// Handler is the handler's function.
	Handler string `json:"handler,omitempty"`
	// JoinedBy is the evidence that the handler serves the route.
	JoinedBy endpoints.Join `json:"joined_by,omitempty"`
	// Kind is the type of endpoint.
	Kind endpoints.Kind `json:"kind"`
	// Severity is the highest severity among the findings that affect the endpoint.
	Severity diagnosis.Severity `json:"severity,omitempty"`
	// Source is the source of the rates and latencies: `metrics` or `agent`.
	Source history.Source `json:"source,omitempty" redact:"no"`
	// InFlight is the mean number of requests in flight.
	InFlight *float64 `json:"in_flight,omitempty"`
	// RequestsPerSecond is the rate of completed requests.
	RequestsPerSecond *float64 `json:"requests_per_second,omitempty"`
	// ErrorsPerSecond is the rate of server errors.
	ErrorsPerSecond *float64 `json:"errors_per_second,omitempty"`
	// MeanLatency is the exact mean latency.
	MeanLatency float64 `json:"latency_mean_seconds,omitempty"`
	// BaselineLatency is the lowest mean latency since the process started.
	BaselineLatency float64 `json:"baseline_latency_mean_seconds,omitempty"`
	// P99 is the upper bound of the p99's histogram bucket.
	P99 *float64 `json:"latency_p99_seconds,omitempty"`
	// P99Low is the lower bound of that bucket, if the bucket is wide or unbounded.
	P99Low *float64 `json:"latency_p99_low_seconds,omitempty"`
	// Cores is the mean CPU use.
	Cores *float64 `json:"cpu_cores,omitempty"`
	// RoundTrips is the median number of round trips for each request, from execution traces.
	RoundTrips *float64 `json:"round_trips_per_request,omitempty"`
	// Time divides the requests' time by category, if enough samples support it.
	Time []TimeShare `json:"time,omitempty"`

	// summary holds the table's cells that redaction does not apply to.
	summary endpoints.Summary
}

// TimeShare is an endpoint's time in one category, with the line that has most of it.
type TimeShare struct {
	// Category is what the requests were doing or waiting for.
	Category endpoints.Category `json:"category"`
	// Share is the fraction of the endpoint's time.
	Share float64 `json:"share"`
	// Samples is the number of samples behind the share.
	Samples int `json:"samples"`
	// Function is the function that has most of this time.
	Function string `json:"function,omitempty"`
	// File is that function's source file.
	File string `json:"file,omitempty"`
	// Line is the line in that file.
	Line int `json:"line,omitempty"`
}

func listEndpoints(t incident.Target) (allEndpoints []Endpoint) {
	for _, e := range t.WorstEndpoints() {
		allEndpoints = append(allEndpoints, newEndpoint(e, t.GetEndpointSeverity(e)))
	}
	return allEndpoints
}

func newEndpoint(e *endpoints.Endpoint, severity diagnosis.Severity) Endpoint {
	endpoint := Endpoint{
		Route: e.Route, Handler: e.Handler.Function, JoinedBy: e.Join, Kind: e.Kind, Severity: severity,
		summary: e.Summarize(),
	}
	if inFlight, isKnown := e.InFlight(); isKnown {
		endpoint.InFlight = &inFlight
	}
	if e.Cores != nil {
		endpoint.Cores = new(*e.Cores)
	}
	if e.Baseline != nil {
		endpoint.BaselineLatency = e.Baseline.MeanLatency
	}
	if e.Traced != nil && e.Traced.CompleteCount > 0 {
		endpoint.RoundTrips = new(e.Traced.MedianRoundTrips)
	}
	if e.Traffic != nil {
		endpoint.setTraffic(e.Traffic)
	}
	if e.HasTimeShares() {
		endpoint.Time = mapSlice(e.Time, func(s endpoints.TimeShare) TimeShare {
			frame := s.Lines[0].Frame
			return TimeShare{s.Category, s.Share, s.SampleCount, frame.Function, frame.File, frame.Line}
		})
	}
	return endpoint
}

func (e *Endpoint) setTraffic(t *endpoints.Traffic) {
	e.Source, e.RequestsPerSecond, e.MeanLatency = t.Source, new(t.Rate()), t.MeanLatency()
	if rate, isKnown := t.ErrorRate(); isKnown {
		e.ErrorsPerSecond = &rate
	}
	p99, isKnown := t.Percentile(history.RequestP99)
	if isKnown && p99.Certainty != history.AtLeast {
		e.P99 = &p99.Value
	}
	if isKnown && p99.Certainty != history.Exact {
		e.P99Low = new(p99.LowerBound())
	}
}

// maxEndpointRows bounds the endpoints in the text, Markdown and HTML formats. JSON has all of them.
const maxEndpointRows = 12

// EndpointTable lists the worst endpoints, without the columns that are unknown for all of them.
func (t Target) EndpointTable() Table {
	header := []string{"Endpoint", "Req/s", "Errors", "p99", "Slowdown", "In flight", "Time"}
	var rows [][]string
	for _, e := range t.Endpoints[:min(len(t.Endpoints), maxEndpointRows)] {
		name, s := e.formatName(), e.summary
		// The first endpoint has a symbol if any has.
		if t.Endpoints[0].Severity != "" {
			name = cmp.Or(statusSymbols[string(e.Severity)], " ") + " " + name
		}
		rows = append(rows, []string{name, s.Rate, s.Errors, s.P99, s.Slowdown, s.InFlight, e.formatTime()})
	}
	table := Table{Rows: make([][]string, len(rows))}
	for column, title := range header {
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[column] != "" }) {
			continue
		}
		table.Header = append(table.Header, title)
		for i, row := range rows {
			table.Rows[i] = append(table.Rows[i], row[column])
		}
	}
	return table
}

func (e Endpoint) formatName() string {
	return cmp.Or(e.Route, profiles.Frame{Function: e.Handler}.ShortName())
}

func (e Endpoint) formatTime() string {
	if e.Kind != endpoints.Request {
		return string(e.Kind)
	}
	if len(e.Time) == 0 {
		return ""
	}
	top := e.Time[0]
	function := profiles.Frame{Function: top.Function}.ShortName()
	return fmt.Sprintf("%s %s in %s", top.Category, units.Ratio.Format(top.Share), function)
}

// FormatEndpoints lists the endpoints that the finding affects, unless its summary already names the only one.
func (f Finding) FormatEndpoints() string {
	return diagnosis.Finding{Subject: f.Subject, Endpoints: f.Endpoints}.FormatEndpoints()
}
