package probes

import (
	"context"
	"fmt"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/metrics"
)

// indexProbe is the heartbeat. Its counts cost no pause, and predict what the other probes will cost.
var indexProbe = &probe{
	name:     event.Index,
	interval: newFixedInterval(time.Second, time.Second),
	value:    8,
	missingHint: "If this is a Go service, add import _ \"net/http/pprof\" and serve http.DefaultServeMux on a private port. " +
		"If it has pprof on another port or under a prefix, give that URL.",
	estimate: func(s targetState) Estimate {
		return Estimate{CPU: 500*time.Microsecond + multiplyDuration(s.heapBucketCount(), 400*time.Nanosecond),
			Memory: 20 * kibibyte}
	},
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		result, failure := c.fetchIndex(ctx)
		if hasKind(failure, event.TimedOut) {
			failure = newFailure(failure.Kind, failure.Message, failure.Hint+"\n"+event.HangHint)
		}
		return result, failure
	},
}

func (c *client) fetchIndex(ctx context.Context) (response, *event.Failure) {
	return c.fetchFirstAvailable(event.Index, c.address.listIndexURLs(), func(url string) (response, *event.Failure) {
		result, failure := c.get(ctx, request{url: url, maxBytes: mebibyte})
		if failure != nil {
			return result, failure
		}
		counts := metrics.ParseProfileCounts(result.body)
		if counts["goroutine"] == 0 {
			return result, result.newContentFailure("Go's pprof index")
		}
		result.body = formatIndexRows(counts)
		result.profileCounts, result.version = counts, boundVersionByIndex(counts)
		return result, nil
	})
}

func formatIndexRows(counts map[string]int) (rows []byte) {
	for _, name := range []string{"block", "goroutine", "goroutineleak", "heap", "mutex", "threadcreate"} {
		if count, isListed := counts[name]; isListed {
			rows = fmt.Appendf(rows, "<td>%d</td><td><a href='%s?debug=1'>\n", count, name)
		}
	}
	return rows
}
