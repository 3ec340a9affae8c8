package probes

import (
	"context"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/goversion"
	"github.com/workbench/workbench/profiles/metrics"
)

// processMatch says whether an endpoint is served by the same process as pprof.
type processMatch uint8

const (
	uncheckedProcess processMatch = iota
	// unverifiableProcess means that the endpoint lacks the counts to compare.
	unverifiableProcess
	sameProcess
	differentProcess
)

type urlFetcher func(url string) (response, *event.Failure)

func (r *response) setMetrics(metricSet *metrics.MetricSet) {
	r.metricSet, r.version.reportedVersion = metricSet, goversion.Parse(metricSet.GoVersion)
}

// fetchSiblingOrRoot looks for an endpoint under pprof's prefix, and then at the root. There a gateway may be
// responding for itself, so the process must match.
func (c *client) fetchSiblingOrRoot(ctx context.Context, probe event.Probe, path string, fetch urlFetcher,
) (response, *event.Failure) {
	siblingURL := c.buildSiblingURL(path)
	candidates := slices.Compact([]string{siblingURL, c.address.buildURL(path)})
	return c.fetchFirstAvailable(probe, candidates, func(url string) (response, *event.Failure) {
		if url == siblingURL || c.getEndpointURL(probe) == url {
			return fetch(url)
		}
		result, match, _ := c.fetchAndMatchProcess(ctx, url, fetch)
		if match != sameProcess {
			return result, newFailure(event.Absent, result.location+" belongs to another process", "")
		}
		return result, nil
	})
}

// fetchAndMatchProcess fetches url between two reads of pprof's index page, and compares what they report.
func (c *client) fetchAndMatchProcess(ctx context.Context, url string, fetch urlFetcher,
) (response, processMatch, *event.Failure) {
	before, beforeFailure := c.fetchIndex(ctx)
	result, failure := fetch(url)
	if failure != nil || beforeFailure != nil || result.metricSet == nil {
		return result, uncheckedProcess, failure
	}
	after, afterFailure := c.fetchIndex(ctx)
	if afterFailure != nil {
		return result, uncheckedProcess, nil //nolint:nilerr // The page is usable, and the next scrape checks it again.
	}
	return result, matchProcess(before, result, after), nil
}

// matchProcess checks that the thread and goroutine counts of candidate lie between those of two index pages.
func matchProcess(before, candidate, after response) processMatch {
	isBetween := func(value float64, profile string, tolerance int) bool {
		first, second := before.profileCounts[profile], after.profileCounts[profile]
		return value >= float64(min(first, second)-tolerance) && value <= float64(max(first, second)+tolerance)
	}
	threads, hasThreads := candidate.metricSet.Values[metrics.Threads]
	goroutines, hasGoroutines := candidate.metricSet.Values[metrics.Goroutines]
	// A collector runs goroutines of its own, and may count the runtime's.
	goroutineTolerance := 30 + after.profileCounts["goroutine"]/10
	switch release := candidate.version.reportedVersion; {
	case release != "" && !after.version.allowsRelease(release),
		hasThreads && !isBetween(threads, "threadcreate", 0),
		hasGoroutines && !isBetween(goroutines, "goroutine", goroutineTolerance):
		return differentProcess
	case hasThreads && hasGoroutines:
		return sameProcess
	}
	return unverifiableProcess
}
