//go:build go1.25

package agent

import (
	"runtime"
	"runtime/metrics"
)

// The runtime does not expose its mode. But enabling automatic mode stops the world unless it is already enabled,
// and that pause is counted. If another pause coincides, an undo restores the value but not the mode.
func saveAutomaticMaxProcs() (resume func()) {
	before := countNonGCPauses()
	runtime.SetDefaultGOMAXPROCS()
	if countNonGCPauses() != before {
		return nil
	}
	return runtime.SetDefaultGOMAXPROCS
}

func countNonGCPauses() (total uint64) {
	sample := []metrics.Sample{{Name: "/sched/pauses/total/other:seconds"}}
	metrics.Read(sample)
	for _, count := range sample[0].Value.Float64Histogram().Counts {
		total += count
	}
	return total
}
