package checklist

import (
	"fmt"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

// starvedUtilization is the share of its CPU capacity below which a process with a run queue is being denied CPU.
const starvedUtilization = 0.75

// explainStarvation rewrites a scheduler or CPU item that warns although its own value is low, because goroutines
// queue for CPU time that the host does not give the process. ownDetail states that value.
func (i *Item) explainStarvation(s *history.Snapshot, ownDetail string) {
	if i.Status != Warn && i.Status != Fail {
		return
	}
	queue := diagnosis.MeasureRunQueue(s)
	availableCores := starvedUtilization * max(1, queue.Capacity)
	switch i.ID {
	case cpuHeadroom.ID:
		i.Starved = queue.Used < diagnosis.CPUWarn.GetValue(s)*max(1, queue.Capacity)
	case schedLatency.ID:
		// The runtime does not see the time that its threads wait in the kernel's run queue.
		p99, isMeasured := s.AggregateWindow(history.SchedP99, window)
		i.Starved = isMeasured && p99.Value < diagnosis.SchedWarn.GetValue(s)
	}
	if quota, ok := s.Last(history.CPUQuota); ok {
		availableCores = starvedUtilization * min(quota.Value, queue.Capacity)
	}
	i.Starved = i.Starved && queue.Measured && queue.IsLong() && queue.Used < availableCores
	if i.Starved {
		cause := fmt.Sprintf("The host is starving the process of CPU: it gets %s while %.0f goroutines are runnable",
			units.Cores.Format(queue.Used), queue.Runnable)
		i.Detail = joinSentences(cause, ownDetail)
	}
}
