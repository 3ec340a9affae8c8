package metrics

import (
	"bytes"
	"fmt"
	"strings"
)

// ReducedContentType is the content type of what a Reducer returns.
const ReducedContentType = "text/plain; version=0.0.4"

// Reducer rewrites one target's Prometheus pages as a few lines of text that ParsePrometheus reads to the
// same result. Every label but the route is summed away. The zero value is ready for use.
type Reducer struct {
	// RequestFamilies names the metric families to sum into Requests. If it is empty, they are selected by name.
	RequestFamilies []string
	// previousFamilies is the last selection, which is preferred so that rates are continuous across scrapes.
	previousFamilies []string
}

var escapeLabel = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

// Reduce rewrites one page.
func (r *Reducer) Reduce(body []byte, contentType string) ([]byte, error) {
	set, err := r.parsePage(body, contentType)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	if set.GoVersion != "" {
		fmt.Fprintf(&page, "go_info{version=\"%s\"} 1\n", escapeLabel(set.GoVersion))
	}
	for _, m := range prometheusNames {
		if value, ok := set.Values[m.key]; ok {
			fmt.Fprintln(&page, m.names[0], value)
		}
	}
	for _, m := range poolMetricNames {
		for _, pool := range set.Pools {
			if value, ok := pool.Values[m.stat]; ok {
				fmt.Fprintf(&page, "%s{%s=\"%s\"} %v\n", m.name, poolNameLabel, escapeLabel(pool.Name), value)
			}
		}
	}
	writeBuckets(&page, schedLatencyMetric, set.SchedLatency)
	writeBuckets(&page, gcPausesMetric, set.GCPauses)
	r.previousFamilies = strings.Split(set.RequestSource.Families, familySeparator)
	writeRequests(&page, set.Requests, set.RequestSource)
	return page.Bytes(), nil
}

// The metrics that hold Requests and RequestSource in a reduced page.
const (
	reducedPrefix       = "workbench_reduced_"
	reducedSource       = reducedPrefix + "request_source"
	reducedCount        = reducedPrefix + "request_count"
	reducedLatency      = reducedPrefix + "request_latency"
	reducedSecondsTotal = reducedPrefix + "request_seconds"
	reducedTimedCount   = reducedPrefix + "timed_request_count"
	reducedErrors       = reducedPrefix + "error_count"
	reducedInFlight     = reducedPrefix + "in_flight"
)

func writeRequests(page *bytes.Buffer, requests *Requests, source RequestSource) {
	fmt.Fprintf(page, "%s{families=\"%s\",alternatives=\"%s\",missing=\"%s\"} 1\n",
		reducedSource, escapeLabel(source.Families), escapeLabel(source.Alternatives), escapeLabel(source.MissingName))
	if requests == nil {
		return
	}
	fmt.Fprintln(page, reducedCount, requests.Count)
	fmt.Fprintln(page, reducedSecondsTotal, requests.SecondsTotal)
	fmt.Fprintln(page, reducedTimedCount, requests.TimedCount)
	writeBuckets(page, reducedLatency, requests.Latency)
	writeRoutes(page, requests.Routes)
	if requests.Errors != nil {
		fmt.Fprintln(page, reducedErrors, *requests.Errors)
	}
	if requests.InFlight != nil {
		fmt.Fprintln(page, reducedInFlight, *requests.InFlight)
	}
}

// readReducedRequests is the inverse of writeRequests.
func (p *metricsPage) readReducedRequests() (*Requests, RequestSource) {
	labels := p.scalars[reducedSource][0].labels
	source := RequestSource{labels.getValue("families"), labels.getValue("alternatives"), labels.getValue("missing")}
	count, found := p.readValue(reducedCount)
	if !found {
		return nil, source
	}
	requests := &Requests{Count: count, Latency: p.readRuntimeHistogram(reducedLatency), Routes: p.readReducedRoutes()}
	requests.SecondsTotal, _ = p.readValue(reducedSecondsTotal)
	requests.TimedCount, _ = p.readValue(reducedTimedCount)
	if errorCount, found := p.readValue(reducedErrors); found {
		requests.Errors = &errorCount
	}
	if inFlight, found := p.readValue(reducedInFlight); found {
		requests.InFlight = &inFlight
	}
	return requests, source
}

// writeBuckets uses VictoriaMetrics's form, the only one in text that states both bounds of any bucket.
func writeBuckets(page *bytes.Buffer, family string, h Histogram) {
	if h != nil && len(h) == 0 {
		h = Histogram{{}}
	}
	for _, b := range h {
		fmt.Fprintf(page, "%s_bucket{vmrange=\"%v...%v\"} %d\n", family, b.Low, b.High, b.Count)
	}
}
