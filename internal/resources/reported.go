package resources

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/profiles/stacks"
)

// addReportedPools joins the statistics that pools report to the resources that stacks show. Of two pools of one
// kind, the waiters belong to the one that reports having some.
func (b *builder) addReportedPools() {
	readings := slices.Clone(b.snapshot.ReportedPools())
	slices.SortStableFunc(readings, func(x, y history.PoolReading) int {
		first, _ := x.Waiting()
		second, _ := y.Waiting()
		return cmp.Or(cmp.Compare(second, first), cmp.Compare(y.Values[metrics.PoolInUse], x.Values[metrics.PoolInUse]))
	})
	for _, reading := range readings {
		waiterCount, _ := reading.Waiting()
		index := slices.IndexFunc(b.nodes, func(n *node) bool {
			// Any channel may be the reported queue, but only if both have waiters.
			isQueue := reading.Kind != profiles.WorkerPool ||
				waiterCount > 0 && n.Type == Channel && n.WaiterCounts.Max() > 0
			return n.Library == reading.Kind && n.ReportedStats == nil && isQueue
		})
		if index < 0 {
			index = len(b.nodes)
			b.nodes = append(b.nodes, &node{Resource: newReportedResource(reading)})
		}
		b.applyReading(b.nodes[index].Resource, reading)
	}
}

func newReportedResource(reading history.PoolReading) *Resource {
	r := &Resource{Type: Semaphore, Library: reading.Kind, State: Idle}
	switch {
	case stacks.GetSlotName(reading.Kind) != "":
		r.Type = Pool
	case reading.Kind == profiles.WorkerPool:
		r.Type = Channel
	case reading.Kind == profiles.RateLimiter:
		r.Type = RateLimiter
	}
	return r
}

func (b *builder) applyReading(r *Resource, reading history.PoolReading) {
	r.Name, r.ReportedStats = reading.Name, &reading
	if size := reading.Values[metrics.PoolMax]; size > 0 {
		r.Capacity = Estimate{size, true}
	}
	if rate, isKnown := reading.Rates[metrics.PoolAcquiredTotal]; isKnown {
		r.Progress = Estimate{rate, true}
	}
	if r.State == Idle && reading.Values[metrics.PoolInUse] > 0 {
		r.State = Healthy
	}
	if r.IsFaulty() || r.Type != Channel && r.Type != Semaphore {
		return
	}
	// Jobs in a buffered queue have no goroutine, so only the report shows them.
	var times []time.Time
	var queuedCounts Counts
	for _, earlier := range b.snapshot.PoolReadings(reading.Name, RecentWindow) {
		waiterCount, _ := earlier.Waiting()
		times, queuedCounts = append(times, earlier.At), append(queuedCounts, int(math.Round(waiterCount)))
	}
	// A queue that is shorter than its number of workers clears within one job.
	threshold := max(b.thresholds.PoolWaiters, int(r.Capacity.Value))
	if len(queuedCounts) >= 3 && isSustained(times, queuedCounts, threshold) {
		r.State, r.WaiterCounts, r.Peak, r.Requests = Saturated, queuedCounts, queuedCounts.Max(), true
		r.Span = times[len(times)-1].Sub(times[0])
	}
}
