package probes

import (
	"time"

	"github.com/workbench/workbench/internal/event"
)

// leakProbe runs a GC cycle that finds the goroutines that can never wake.
var leakProbe = &probe{
	name:        event.GoroutineLeak,
	isExpensive: true, onDemand: true, stopsWorld: true,
	missingHint: "Go 1.27 has it, and Go 1.26 with GOEXPERIMENT=goroutineleakprofile. " +
		"It proves which goroutines can never wake.",
	interval: newFixedInterval(infiniteInterval, 10*time.Second),
	estimate: estimateLeakProfile,
	guard: func(s targetState) *event.Failure {
		if _, isListed := s.profileCounts["goroutineleak"]; s.profileCounts != nil && !isListed {
			return newFailure(event.Absent, "the target has no goroutine leak profile", "")
		}
		return nil
	},
	automaticGuard: func(s targetState) *event.Failure {
		if s.LiveHeap == 0 && s.HeapGoal == 0 || s.shape.goroutines == 0 {
			return newFailure(event.Skipped, "the cost of a GC cycle cannot be predicted yet", "")
		}
		return nil
	},
	fetch: newProfileFetcher("goroutineleak"),
}

// estimateLeakProfile includes the search for leaks, which visits every goroutine within a GC pause.
func estimateLeakProfile(s targetState) Estimate {
	goroutineCount := s.goroutineCount()
	estimate := addGCCost(s, Estimate{CPU: profileCPU, Memory: profileMemory + 900*float64(goroutineCount)})
	estimate.Pause += multiplyDuration(goroutineCount, 150*time.Nanosecond)
	return estimate
}
