package checklist

import (
	"fmt"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

var responseTime = itemDefinition{
	ID: "response-time", Group: "Load",
	Question: "Are throughput, errors, p95 and p99 stable, and within the objective?",
	Why:      "It is what users experience. Every other item matters only through this one.",
	Advice:   "Start from the first finding. Set an objective in the config file to enforce a latency limit.",
	screen:   diagnosis.OnOverview,
	measure:  measureResponseTime,
}

const (
	// minRequests is the fewest that support an error rate or a p99.
	minRequests = 100
	// A p99 has regressed at regressionFactor times its baseline. Below minRegressedP99 seconds, a shared machine
	// varies that much by itself.
	regressionFactor = 3
	minRegressedP99  = 0.1
)

// objectives lists the latency objectives, each with the fewest requests that support its percentile.
var objectives = []struct {
	threshold   diagnosis.Threshold
	metric      history.Metric
	minRequests int32
}{
	{diagnosis.ObjectiveP95, history.RequestP95, 20},
	{diagnosis.ObjectiveP99, history.RequestP99, minRequests},
}

func hasObjective(s *history.Snapshot) bool {
	return diagnosis.ObjectiveP95.GetValue(s) > 0 || diagnosis.ObjectiveP99.GetValue(s) > 0
}

func measureResponseTime(s *history.Snapshot, state *State) measurement {
	m := measurement{
		status: Pass, detail: formatMetrics(s, history.Throughput, history.ErrorRate, history.RequestP95,
			history.RequestP99),
		threshold: fmt.Sprintf("warn at %s errors or when p99 triples, fail at %s errors",
			diagnosis.ErrorsWarn.FormatValue(s), diagnosis.ErrorsFail.FormatValue(s)),
	}
	_, hasLatency := s.AggregateWindow(history.RequestP99, window)
	throughput, isCounted := s.AggregateWindow(history.Throughput, window)
	switch {
	case !isCounted:
		m.status, m.detail = Unknown, "Needs a request duration histogram on /metrics, or the agent's middleware"
	case !hasLatency && throughput.Value == 0:
		m.status, m.detail = Unknown, "No request completed in the last "+units.FormatDuration(window)
	case !hasLatency:
		m.status, m.detail = Unknown, joinSentences(m.detail, "Percentiles need a request duration histogram")
	}
	m.checkErrors(s, throughput.Value)
	m.checkRegression(s, state)
	for _, objective := range objectives {
		if limit := objective.threshold.GetValue(s); limit > 0 {
			m.threshold += "; fail when " + strings.ToLower(objective.metric.Label()) + " is over " +
				objective.threshold.FormatValue(s)
			m.checkObjective(s, objective.metric, limit, objective.minRequests)
		}
	}
	return m
}

// lowerStatus applies status, unless the measurement is already worse, and puts reason first.
func (m *measurement) lowerStatus(status Status, reason string) {
	if status.getSeverityRank() > m.status.getSeverityRank() || m.status == Pass {
		m.status = status
	}
	m.detail = joinSentences(reason, m.detail)
}

func (m *measurement) checkErrors(s *history.Snapshot, throughput float64) {
	var requestCount float64
	for _, point := range s.RecentPoints(history.Throughput, window) {
		requestCount += point.Value * point.Span.Seconds()
	}
	errorRate, _ := s.AggregateWindow(history.ErrorRate, window)
	if requestCount < minRequests || errorRate.Value == 0 ||
		errorRate.Value < diagnosis.ErrorsWarn.GetValue(s)*throughput {
		return
	}
	status := Warn
	if errorRate.Value >= diagnosis.ErrorsFail.GetValue(s)*throughput {
		status = Fail
	}
	m.lowerStatus(status, units.Ratio.Format(errorRate.Value/throughput)+" of requests fail")
}

// checkRegression compares p99 with the lowest seen so far. A moving baseline would absorb a regression that lasts.
func (m *measurement) checkRegression(s *history.Snapshot, state *State) {
	p99, isMeasured := s.AggregateWindow(history.RequestP99, window)
	if !isMeasured || p99.Samples < 2*minRequests {
		return
	}
	baseline := state.baselineP99
	if baseline.Samples == 0 || p99.Value < baseline.Value {
		if p99.Certainty != history.AtLeast {
			state.baselineP99 = p99
		}
		return
	}
	// One stall fills a percentile as well as a sustained rise does, but not most of its intervals.
	points, raisedCount := s.RecentPoints(history.RequestP99, window), 0
	for _, point := range points {
		if point.LowerBound() >= 2*baseline.Value {
			raisedCount++
		}
	}
	if p99.LowerBound() >= max(minRegressedP99, regressionFactor*baseline.Value) && 2*raisedCount > len(points) {
		m.lowerStatus(Warn, "p99 has risen from "+baseline.String())
	}
}

// checkObjective fails if the percentile exceeds limit in the last window or over the whole run.
func (m *measurement) checkObjective(s *history.Snapshot, metric history.Metric, limit float64, minSamples int32) {
	exceedsLimit := func(r history.Reading) bool {
		return r.LowerBound() > limit || r.Certainty != history.Exact && r.LowerBound() == limit
	}
	period := s.At.Sub(s.StartTime())
	recentP99, _ := s.AggregateWindow(metric, window)
	overallP99, isMeasured := s.AggregateWindow(metric, period)
	// A few requests cannot support a high percentile, but they can show that most are too slow.
	median, _ := s.AggregateWindow(history.RequestP50, period)
	const minMedianSamples = 5
	objective := "its objective of " + units.Seconds.Format(limit)
	switch {
	case !isMeasured:
		m.lowerStatus(Unknown, metric.Label()+" cannot be compared with "+objective)
	case recentP99.Samples >= minSamples && exceedsLimit(recentP99):
		m.lowerStatus(Fail, metric.Label()+" is "+recentP99.String()+" and misses "+objective)
	case exceedsLimit(overallP99) &&
		(overallP99.Samples >= minSamples || median.Samples >= minMedianSamples && exceedsLimit(median)):
		m.lowerStatus(Fail, metric.Label()+" over the whole period is "+overallP99.String()+" and misses "+objective)
	case overallP99.Samples < minSamples:
		m.lowerStatus(Unknown, fmt.Sprintf("%s needs %d requests to be compared with %s, and %d were observed",
			metric.Label(), minSamples, objective, overallP99.Samples))
	case overallP99.Value > limit || overallP99.Certainty == history.AtLeast:
		m.lowerStatus(Unknown, metric.Label()+" is "+overallP99.String()+": the histogram has no bucket boundary at "+objective)
	}
}
