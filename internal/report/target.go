package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
)

// Target is one target's part of a report.
type Target struct {
	// Name is the target's name.
	Name string `json:"name"`
	// Verdict is the verdict for this target alone.
	Verdict incident.Verdict `json:"verdict"`
	// State is the state of the connection at the end.
	State history.State `json:"state"`
	// LastSeen is when the target last responded.
	LastSeen time.Time `json:"last_seen,omitzero"`
	// Departed is true if discovery no longer lists the target.
	Departed bool `json:"departed,omitempty"`
	// Error says why the target does not respond.
	Error string `json:"error,omitempty"`
	// Outage describes a target that had stopped responding by the end.
	Outage *incident.Outage `json:"outage,omitempty"`
	// GoVersion is the target's Go release.
	GoVersion string `json:"go_version,omitempty" redact:"no"`
	// Version is the service's own version.
	Version string `json:"version,omitempty"`
	// Restarts counts the restarts that were observed, or that the pod reports.
	Restarts int `json:"restarts"`
	// LoadBalanced is true if several processes serve the target's address. It then has no rates.
	LoadBalanced bool `json:"load_balanced,omitempty"`
	// RequestMetrics names the `/metrics` families behind the request metrics.
	RequestMetrics metrics.RequestSource `json:"request_metrics,omitzero"`
	// Offers lists the sources that responded, of `pprof`, `metrics`, `expvar`, `agent` and `process`.
	Offers []string `json:"offers,omitempty" redact:"no"`
	// Sources has one element for each probe that was tried.
	Sources []Source `json:"sources"`
	// Metrics holds the current metrics by name. An unknown metric is absent.
	Metrics map[history.Metric]Value `json:"metrics"`
	// StaleMetrics holds the last value of each metric that had stopped updating.
	StaleMetrics map[history.Metric]Value `json:"stale_metrics,omitempty"`
	// Items counts the target's checklist items.
	Items ItemCounts `json:"items"`
	// Checklist lists the target's checklist items.
	Checklist []Item `json:"checklist"`
	// Findings lists the kinds of the target's warnings and failures, root cause first.
	Findings []diagnosis.Kind `json:"findings,omitempty"`
	// Outliers lists the metrics in which the target differs from its fleet.
	Outliers []Outlier `json:"outliers,omitempty"`
	// Endpoints lists each route and handler over the last 30 s, worst first.
	Endpoints []Endpoint `json:"endpoints,omitempty"`

	rank          int
	isMetricsOnly bool
}

// Source is the final status of one probe.
type Source struct {
	// Probe is the probe's name.
	Probe event.Probe `json:"probe"`
	// LastSuccessTime is when the probe last succeeded.
	LastSuccessTime time.Time `json:"succeeded,omitzero"`
	// Failure is set if the last attempt failed.
	Failure *event.Failure `json:"failure,omitempty"`
}

// Value is a metric over the observed span, in base units.
type Value struct {
	// Value summarizes the time since the last restart: a percentile over all observations, the mean of a rate, the
	// longest pause or round trip, or a gauge's last value.
	Value float64 `json:"value"`
	// Source is the probe, or `flag`, `config`, `pod`, `environment` or `estimate`.
	Source history.Source `json:"source"`
	// Samples is the number of observations behind the value.
	Samples int `json:"samples,omitempty"`
	// Certainty is `inferred`, `at-least` or `between`, unless the value is exact.
	Certainty string `json:"certainty,omitempty"`
	// Low is the lower bound if `certainty` is `between`. The upper bound is `value`.
	Low *float64 `json:"low,omitempty"`
	// At is the time of the newest measurement.
	At time.Time `json:"at"`
	// Text is the value as the other formats show it.
	Text string `json:"text"`
}

var probes = []event.Probe{
	event.Index, event.RoundTrip, event.Goroutines, event.GoroutineDump, event.GoroutineLeak, event.Heap,
	event.HeapAfterGC, event.MemStats, event.Expvar, event.Metrics, event.Agent, event.CPU, event.Trace,
	event.Mutex, event.Block, event.Wall, event.Retention, event.Stacks, event.Process,
}

var certainties = map[history.Certainty]string{history.Inferred: "inferred", history.Between: "between",
	history.AtLeast: "at-least"}

func newTarget(t incident.Target, span time.Duration) Target {
	status := t.Status()
	target := Target{
		Name: t.Target, Verdict: t.Verdict, State: status.State, LastSeen: status.LastSeen.UTC(),
		GoVersion: t.GoVersion(), Version: t.Version(), Restarts: t.RestartCount(), Departed: t.Departed(),
		Offers:       t.AvailableEndpoints(),
		LoadBalanced: t.IsLoadBalanced(), RequestMetrics: t.RequestSource(), Endpoints: listEndpoints(t),
		Sources: []Source{}, Metrics: map[history.Metric]Value{}, StaleMetrics: map[history.Metric]Value{},
		Items: countItems(t.ListItemsOverPeriod()), Checklist: mapSlice(t.ListItemsOverPeriod(), newItem),
	}
	target.isMetricsOnly = t.IsMetricsOnly()
	for _, f := range t.Findings {
		if f.Severity != diagnosis.Info {
			target.Findings = append(target.Findings, f.Kind)
		}
	}
	for _, o := range t.Outliers {
		target.Outliers = append(target.Outliers, Outlier{o.Metric, o.Value, o.Median, o.Arrow(), o.String()})
	}
	if status.Failure != nil {
		target.Error = status.Failure.Message
	}
	for _, probe := range probes {
		if p := t.Probe(probe); !p.LastAttempt.IsZero() {
			source := Source{Probe: probe, LastSuccessTime: p.LastSuccess.UTC()}
			if p.Failure != nil {
				source.Failure = new(*p.Failure)
			}
			target.Sources = append(target.Sources, source)
		}
	}
	for _, metric := range history.ListMetrics() {
		if reading, ok := t.AggregateWindow(metric, span); ok && isFinite(reading.Value) {
			target.Metrics[metric] = newValue(reading)
		} else if reading, ok := t.Last(metric); ok && isFinite(reading.Value) {
			target.StaleMetrics[metric] = newValue(reading)
		}
	}
	return target
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func newValue(r history.Reading) Value {
	v := Value{Value: r.Value, Source: r.Source, Samples: int(r.Samples), Certainty: certainties[r.Certainty],
		At: r.At.UTC(), Text: r.String()}
	if r.Certainty == history.Between {
		v.Low = &r.Low
	}
	return v
}

// Description describes the target in a line.
func (t Target) Description() string {
	parts := []string{t.Version, t.GoVersion, strings.Join(t.Offers, "+")}
	if t.Restarts > 0 {
		parts = append(parts, units.FormatCount(t.Restarts, "restart"))
	}
	if t.State == history.Refused || t.State == history.Connecting {
		parts = append(parts, "never responded")
	}
	return joinNonEmpty(" · ", parts...)
}

// FormatSources lists the probes that have succeeded.
func (t Target) FormatSources() string {
	return joinNonEmpty(", ", mapSlice(t.Sources, func(s Source) string {
		if s.LastSuccessTime.IsZero() {
			return ""
		}
		return string(s.Probe)
	})...)
}

// joinNonEmpty joins the parts that are not empty.
func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(filterSlice(parts, func(s string) bool { return s != "" }), separator)
}

// MetricRow is a metric formatted for a table.
type MetricRow struct{ Label, Text, Source string }

// keyMetrics are the metrics in the text, Markdown and HTML formats. JSON has all metrics.
var keyMetrics = []history.Metric{
	history.Throughput, history.ErrorRate, history.RequestP99, history.SchedP99, history.RoundTrip, history.CPU,
	history.GOMAXPROCS, history.Goroutines, history.Threads, history.HeapAlloc, history.HeapLive, history.Resident,
	history.MemoryLimit, history.GOMEMLIMIT, history.AllocRate, history.GCRate, history.GCShare, history.GCPauseMax,
	history.OpenFDs, history.ObserverCPU,
}

// MetricRows lists the key metrics that were measured.
func (t Target) MetricRows() []MetricRow {
	var metricRows []MetricRow
	for _, metric := range keyMetrics {
		if v, ok := t.Metrics[metric]; ok {
			metricRows = append(metricRows, MetricRow{metric.Label(), v.Text, v.Source.Name()})
		} else if v, ok := t.StaleMetrics[metric]; ok {
			metricRows = append(metricRows, MetricRow{metric.Label(), v.Text, "stale, " + v.At.Format(time.TimeOnly)})
		}
	}
	return metricRows
}

// Table is rows of text with a header.
type Table struct {
	Header []string
	Rows   [][]string
}

// Gap is evidence that could not be collected.
type Gap struct {
	// Probes names the failed probes, Reason is their error, and Hint is how to fix it.
	Probes, Reason, Hint string
	// Scope is empty unless there are several targets.
	Scope string
}

// isMissingEvidence reports whether the failure of s should be listed. It is false for an absent on-demand probe,
// and for one whose data another source provides.
func (t Target) isMissingEvidence(s Source) bool {
	if s.Failure == nil || s.Failure.Kind != event.Absent && s.Failure.Kind != event.Skipped {
		return s.Failure != nil
	}
	switch s.Probe {
	case event.GoroutineDump, event.GoroutineLeak, event.HeapAfterGC, event.Wall:
		return false
	case event.Expvar, event.MemStats:
		return t.Metrics[history.HeapAlloc].Text == ""
	case event.Metrics, event.Agent:
		return !slices.Contains(t.Offers, string(event.Agent))
	default:
		return true
	}
}

func (r *Report) listTargetGaps(t Target) (gaps []Gap) {
	if t.State == history.Disconnected {
		return []Gap{{Probes: "everything after " + r.FormatTime(t.LastSeen),
			Reason: cmp.Or(t.Error, "the target stopped responding")}}
	}
	if t.LoadBalanced {
		gaps = append(gaps, Gap{Probes: "rates and trends", Reason: history.LoadBalancedMessage,
			Hint: history.LoadBalancedHint})
	}
	if t.RequestMetrics.Alternatives != "" || t.RequestMetrics.MissingName != "" {
		gaps = append(gaps, Gap{Probes: "other requests", Reason: t.RequestMetrics.Describe()})
	}
	if t.isMetricsOnly {
		return append(gaps, Gap{Probes: "pprof", Reason: history.MetricsOnlyMessage, Hint: history.MetricsOnlyHint})
	}
	for _, s := range filterSlice(t.Sources, t.isMissingEvidence) {
		if i := slices.IndexFunc(gaps, func(g Gap) bool { return g.Reason == s.Failure.Message }); i >= 0 {
			gaps[i].Probes += ", " + string(s.Probe)
		} else {
			gaps = append(gaps, Gap{Probes: string(s.Probe), Reason: s.Failure.Message, Hint: s.Failure.Hint})
		}
	}
	return gaps
}

// Gaps returns the probes whose last attempt failed, grouped by error.
func (r *Report) Gaps() []Gap {
	var allGaps []Gap
	for _, t := range r.Targets {
		for _, gap := range r.listTargetGaps(t) {
			gap.Scope = t.Name
			allGaps = append(allGaps, gap)
		}
	}
	groups := groupBy(allGaps, func(g Gap) [2]string {
		return [2]string{normalizeMessage(g.Probes, g.Scope), normalizeMessage(g.Reason, g.Scope)}
	})
	return mapSlice(groups, func(group []Gap) Gap {
		gap := group[0]
		gap.Scope = r.describeScope(mapSlice(group, func(g Gap) string { return g.Scope }))
		return gap
	})
}
