package probes

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/metrics"
)

// Protobuf is cheaper for the target, and the only form that carries native histograms.
const metricsAcceptHeader = "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.7,text/plain;version=0.0.4;q=0.3"

// metricsProbe counts as pausing, because VictoriaMetrics's library and old client_golang read MemStats.
var metricsProbe = &probe{
	name:       event.Metrics,
	stopsWorld: true, outsidePprof: true, value: 3,
	missingHint: "Prometheus metrics add CPU, resident memory, the Go version and request rates. If they are on another port, pass --metrics :PORT.",
	interval: func(s targetState, _ requestLevel) time.Duration {
		if s.isNearMemoryLimit() {
			return lowMemoryInterval
		}
		return time.Second
	},
	estimate: func(s targetState) Estimate {
		return Estimate{CPU: 1500*time.Microsecond + multiplyDuration(int(s.lastResponseBytes), 60*time.Nanosecond),
			Memory: 100*kibibyte + 8*float64(s.lastResponseBytes)}
	},
	guard: func(s targetState) *event.Failure {
		if s.lastResponseBytes > mebibyte && 8*float64(s.lastResponseBytes) > s.memoryHeadroom() {
			return newFailure(event.Skipped, "a scrape would take too much of the target's free memory",
				"Scrapes resume when it has enough free memory.")
		}
		return nil
	},
	fetch: fetchMetrics,
}

func fetchMetrics(ctx context.Context, c *client, s targetState) (response, *event.Failure) {
	scrapeURL := func(url string) (response, *event.Failure) { return c.scrapeMetrics(ctx, url) }
	if c.metricsURL == "" {
		return c.fetchSiblingOrRoot(ctx, event.Metrics, "/metrics", scrapeURL)
	}
	var result response
	var failure *event.Failure
	match := s.metricsMatch
	if match == uncheckedProcess {
		result, match, failure = c.fetchAndMatchProcess(ctx, c.metricsURL, scrapeURL)
		result.metricsMatch = match
	} else {
		result, failure = scrapeURL(c.metricsURL)
	}
	if match == differentProcess {
		return result, newFailure(event.Malformed, result.location+" belongs to another process than "+c.address.name,
			"Its thread count, goroutine count or Go version differs from pprof's. Correct --metrics.")
	}
	if match != sameProcess {
		result.version = versionEvidence{}
	}
	return result, failure
}

func (c *client) scrapeMetrics(ctx context.Context, url string) (response, *event.Failure) {
	scrape := request{url: url, accept: metricsAcceptHeader, maxBytes: 64 * mebibyte, transport: c.metricsTransport}
	result, failure := c.get(ctx, scrape)
	if failure != nil {
		return result, failure
	}
	// Text without a final newline may end in a truncated number.
	isComplete := strings.Contains(result.contentType, "protobuf") || bytes.HasSuffix(result.body, []byte("\n"))
	reducedData, err := c.reducer.Reduce(result.body, result.contentType)
	if err != nil || !isComplete {
		return result, result.newContentFailure("a Go service's Prometheus metrics")
	}
	result.body, result.contentType = reducedData, metrics.ReducedContentType
	if metricSet, err := metrics.ParsePrometheus(result.body, result.contentType); err == nil {
		result.setMetrics(metricSet)
	}
	return result, nil
}
