package probes

import (
	"bytes"
	"context"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles/metrics"
)

var agentProbe = &probe{
	name:         event.Agent,
	outsidePprof: true, value: 8,
	missingHint: "Mounting probes/agent adds continuous scheduler latency, container limits, exact pool statistics and live changes.",
	interval:    newFixedInterval(time.Second, time.Second),
	estimate: func(s targetState) Estimate {
		return Estimate{CPU: 800*time.Microsecond + multiplyDuration(int(s.lastResponseBytes), 20*time.Nanosecond),
			Memory: 64 * kibibyte}
	},
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		return c.fetchSiblingOrRoot(ctx, event.Agent, agent.Path, func(url string) (response, *event.Failure) {
			return c.fetchAgentReport(ctx, url)
		})
	},
}

func (c *client) fetchAgentReport(ctx context.Context, url string) (response, *event.Failure) {
	result, failure := c.get(ctx, request{url: url, maxBytes: 4 * mebibyte})
	if failure != nil {
		return result, failure
	}
	if !bytes.HasPrefix(result.body, []byte("{")) || !bytes.Contains(result.body, []byte(`"instance"`)) {
		return result, result.newContentFailure("the workbench agent")
	}
	// History reports why a report cannot be parsed.
	if report, err := metrics.ParseAgentReport(result.body); err == nil {
		result.setMetrics(metrics.ConvertAgentReport(report))
	}
	return result, nil
}
