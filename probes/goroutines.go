package probes

import (
	"cmp"
	"context"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// goroutinesProbe fetches the protobuf profile, whose stacks are walked while the service runs. It is the most
// valuable evidence, and diagnosis needs at least three to confirm a stall.
var goroutinesProbe = &probe{
	name:        event.Goroutines,
	isExpensive: true, isEssential: true, isJittered: true, stopsWorld: true,
	value: 12, burstSize: 3, byteRate: 64 * kibibyte,
	missingHint: "Serve pprof.Index there to show goroutines, pools and leaks.",
	interval:    chooseGoroutineInterval,
	estimate:    estimateGoroutineProfile,
	guard:       guardGoroutineProfile,
	fetch:       fetchGoroutineProfile,
}

func fetchGoroutineProfile(ctx context.Context, c *client, s targetState) (response, *event.Failure) {
	result, failure := c.fetchProfile(ctx, c.buildPprofURL("goroutine"))
	if failure == nil {
		result.shape = measureShape(result.profile)
		result.hasRequests = s.hasRequests || containsRequest(result.profile)
	}
	return result, failure
}

// chooseGoroutineInterval lengthens the interval with the cost. The fewer samples the reserve pays for, the further
// apart they must be to span the 3 s that diagnosis needs for a stall or a trend.
func chooseGoroutineInterval(s targetState, level requestLevel) time.Duration {
	const maxCheapCPU, minCostlyCPUPerCore = 15 * time.Millisecond, 50 * time.Millisecond
	cpu := estimateGoroutineProfile(s).CPU
	isUrgent := s.inStartup || s.SamplingMode == InSlot || level > notRequested
	switch {
	case isUrgent && cpu <= maxCheapCPU:
		return 500 * time.Millisecond
	case cpu.Seconds() >= minCostlyCPUPerCore.Seconds()*cmp.Or(s.Capacity, assumedCores):
		return 2 * time.Second
	}
	return time.Second
}

func estimateGoroutineProfile(s targetState) Estimate {
	estimate := s.scaleShape().estimateProfile()
	if s.version.isBefore("go1.19") {
		estimate.Pause += multiplyDuration(s.goroutineCount(), 2*time.Microsecond)
	}
	return estimate
}

// briefPause is a stop-the-world pause that does no work of its own.
const briefPause = 200 * time.Microsecond
