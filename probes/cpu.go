package probes

import (
	"context"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
)

const cpuWindow = 2 * time.Second

// cpuProbe excludes every other CPU profiler, so it runs a fifth of the time unless a screen shows it.
var cpuProbe = &probe{
	name:        event.CPU,
	isExpensive: true, isEssential: true, value: 2,
	missingHint: "Serve pprof.Profile there to show where the CPU goes.",
	interval: func(_ targetState, level requestLevel) time.Duration {
		if level == onScreen {
			return cpuWindow + cpuWindow/4
		}
		return 5 * cpuWindow
	},
	duration: func(targetState) time.Duration { return cpuWindow },
	estimate: func(s targetState) Estimate {
		const samplesPerCore, unitDuration = 200, 25 * time.Microsecond
		return Estimate{CPU: 2*profileCPU + multiplyDuration(int(samplesPerCore*max(1, s.CPU)), unitDuration),
			Memory: 2.4 * mebibyte}
	},
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		c.profilerCount.Add(1)
		defer c.profilerCount.Add(-1)
		result, failure := c.fetchProfile(ctx, c.buildPprofURL("profile?seconds=2"))
		// Until Go 1.23, a profile had to be shorter than the server's WriteTimeout.
		if failure != nil && strings.Contains(failure.Message, "WriteTimeout") {
			return c.fetchProfile(ctx, c.buildPprofURL("profile?seconds=1"))
		}
		return result, failure
	},
}
