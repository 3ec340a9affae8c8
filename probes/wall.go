package probes

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// wallWindow is short because stock fgprof keeps running after the client disconnects.
const wallWindow = 3 * time.Second

const fgprofPath = "/debug/fgprof"

// wallProbe samples every goroutine 99 times a second, through the agent or a stock fgprof handler.
var wallProbe = &probe{
	name:     event.Wall,
	onDemand: true, stopsWorld: true, outsidePprof: true,
	missingHint: "The agent, or fgprof's handler at /debug/fgprof, adds profiles of time spent waiting as well as running.",
	duration:    func(targetState) time.Duration { return wallWindow },
	estimate: func(s targetState) Estimate {
		sampleCount := int(99 * wallWindow.Seconds())
		return Estimate{
			CPU: min(wallWindow, multiplyDuration(sampleCount,
				100*time.Microsecond+multiplyDuration(s.goroutineCount(), 1500*time.Nanosecond))),
			Pause:   briefPause,
			Memory:  profileMemory + 1300*float64(s.goroutineCount()),
			Warning: "It stops the world briefly about 200 times a second, for 3 seconds.",
		}
	},
	detect: func(ctx context.Context, c *client) *event.Failure {
		// Every fgprof release rejects seconds=0 with the same message, without profiling.
		result, failure := c.get(ctx, request{url: c.buildSiblingURL(fgprofPath) + "?seconds=0", maxBytes: mebibyte})
		switch {
		case failure == nil:
			return result.newContentFailure("fgprof")
		case strings.Contains(failure.Message, "bad seconds"):
			return nil
		}
		return failure
	},
	fetch: func(ctx context.Context, c *client, s targetState) (response, *event.Failure) {
		url := c.buildSiblingURL(fgprofPath)
		if s.hasAgent {
			url = c.getEndpointURL(event.Agent) + "wall"
		}
		return c.fetchProfile(ctx, fmt.Sprintf("%s?seconds=%.0f", url, wallWindow.Seconds()))
	},
}
