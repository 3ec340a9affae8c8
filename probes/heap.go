package probes

import (
	"cmp"
	"time"

	"github.com/workbench/workbench/internal/event"
)

var heapProbe = &probe{
	name:        event.Heap,
	isExpensive: true, value: 2, burstSize: 2,
	missingHint: "Serve pprof.Index there to show what holds and allocates memory.",
	interval:    newFixedInterval(5*time.Second, 2*time.Second),
	estimate:    estimateHeapProfile,
	fetch:       newProfileFetcher("heap"),
}

var heapAfterGCProbe = &probe{
	name:       event.HeapAfterGC,
	onDemand:   true,
	stopsWorld: true,
	estimate:   func(s targetState) Estimate { return addGCCost(s, estimateHeapProfile(s)) },
	fetch:      newProfileFetcher("heap?gc=1"),
}

func estimateHeapProfile(s targetState) Estimate { return estimateBucketProfile(s.heapBucketCount()) }

// estimateBucketProfile returns the cost of a protobuf profile with bucketCount distinct stacks.
func estimateBucketProfile(bucketCount int) Estimate {
	return Estimate{
		CPU:    profileCPU + multiplyDuration(bucketCount, 12*time.Microsecond),
		Memory: profileMemory + 2*kibibyte*float64(bucketCount),
	}
}

// addGCCost adds a forced GC cycle, which marks the live heap and scans every stack.
func addGCCost(s targetState, estimate Estimate) Estimate {
	estimate.CPU += estimateMarkTime(cmp.Or(s.LiveHeap, s.HeapGoal))
	estimate.CPU += multiplyDuration(s.scaleShape().frameCount, 350*time.Nanosecond)
	estimate.Pause, estimate.Warning = briefPause, "It forces a GC cycle."
	return estimate
}
