package resources

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles/stacks"
)

// policy tells the classifier what counts as a fault for one resource.
type policy struct {
	// saturatedAt is the number of sustained waiters that is a fault although the resource makes progress. It is 0
	// where waiting is the normal use of the resource, as for a peer.
	saturatedAt int
	// stalledAt is the number of waiters that is a fault if none of them leaves. It is 0 if that is never a fault.
	stalledAt int
	// recurringAt is the peak from which a queue that comes and goes is a fault. It is 0 if that is never a fault.
	recurringAt int
	// isRemote reports that the holder is another process, so that only the waiters' own activity shows progress.
	isRemote bool
	// isCancellable reports that waiters can give up, so that a falling count is no sign of progress.
	isCancellable bool
}

const (
	// minStall is how long several waiters must be frozen to be stalled. One or two could be different goroutines
	// in each sample, so they take minSmallStall.
	minStall      = 2500 * time.Millisecond
	minSmallStall = 7 * time.Second
	// minSelectStall is how long a select must block before it is assumed to have no timeout.
	minSelectStall = 20 * time.Second
	// largeQueue is a number of waiters that two samples suffice to confirm.
	largeQueue = 20
)

func newQueuePolicy(minWaiters int) policy {
	return policy{saturatedAt: minWaiters, stalledAt: 1, recurringAt: max(2*minWaiters, 10)}
}

// classifyNode labels n. Its blocker must be linked.
func (b *builder) classifyNode(n *node) {
	counts := n.waiters.counts
	isStalled, isPending := b.testStall(n)
	isSaturated := n.policy.saturatedAt > 0 &&
		isSustained(b.times[b.recentIndex:], counts[b.recentIndex:], n.policy.saturatedAt)
	if b.fromFiles {
		isSaturated = n.policy.saturatedAt > 0 && counts.Typical() >= n.policy.saturatedAt
	}
	b.isPending = b.isPending || isPending && isSaturated
	switch {
	case isStalled:
		n.State = Stalled
	case isSaturated && !isPending:
		n.State = Saturated
	case counts[b.recentIndex:].Max() > 0 || n.holders.exists():
		n.State = Healthy
	default:
		n.State = Idle
	}
	// A few sparse samples of a sustained queue cannot show its period or its share of the time.
	isResolvable := n.State != Saturated || len(b.times) >= 2*minRecentSamples
	if n.State != Stalled && n.policy.recurringAt > 0 && !b.fromFiles && isResolvable {
		n.Recurrence = findRecurrence(b.times, counts, n.policy.recurringAt)
	}
	if n.Recurrence != nil {
		n.State = Saturated
	}
	// A queue that has formed once may form again, and sparse samples would miss it.
	isSuspect := n.policy.saturatedAt > 0 && counts.Last() >= 2*n.policy.saturatedAt ||
		n.policy.recurringAt > 0 && counts.Max() >= n.policy.recurringAt
	if !n.IsFaulty() && isSuspect {
		b.requestProbe(event.Goroutines)
	}
}

// queue describes the waiters of the newest unbroken run of samples that have any.
type queue struct {
	// start is the index of the run's first sample. It is the number of samples if the newest has no waiters.
	start     int
	isGrowing bool
	// stallDuration is for how long no waiter has left, or 0.
	stallDuration time.Duration
	// hasMoved reports that a waiter has left since the run began.
	hasMoved bool
}

func (t *table) measureQueue(waiters group) queue {
	counts := waiters.counts
	q := queue{start: len(counts)}
	for q.start > 0 && counts[q.start-1] > 0 {
		q.start--
	}
	if q.start == len(counts) {
		return q
	}
	growthStart := max(q.start-1, t.recentIndex)
	q.isGrowing = counts[growthStart:].IsClimbing() && t.getSpan(growthStart) >= minStall
	// A queue that varies climbs for a few samples by chance, but not far above where it has fallen from before.
	for i := 1; i <= growthStart; i++ {
		q.isGrowing = q.isGrowing && (counts[i] >= counts[i-1]-counts[i-1]/20 || 2*counts[i-1] < counts.Last())
	}
	stallStart := q.start
	for _, r := range waiters.rows {
		for i := len(counts) - 1; i > stallStart; i-- {
			if r.counts[i] < r.counts[i-1] {
				stallStart = i
			}
		}
	}
	// A queue that has moved recently may be between two moves. Two samples count only if they are far apart.
	span, sampleCount := t.getSpan(stallStart), len(counts)-stallStart
	const minSamplesAfterMove = 6
	q.hasMoved = stallStart > q.start+1
	movedRecently := q.hasMoved && (stallStart > t.recentIndex || sampleCount < minSamplesAfterMove)
	if !movedRecently && (sampleCount >= 3 || span >= 2*minStall) {
		q.stallDuration = span
	}
	return q
}

// isSustained reports whether a queue of at least threshold waiters is the present state.
func isSustained(times []time.Time, counts Counts, threshold int) bool {
	last := len(counts) - 1
	if last == 0 {
		return counts[0] >= threshold
	}
	// A resource that is unavailable for half of each second does as much harm as one that is always busy.
	share := counts.ShareAtLeast(threshold)
	if times[last].Sub(times[0]) >= minRecentSpan && (last >= 3 && share > 0.5 || last >= 5 && share > 0.45) {
		return true
	}
	// Where the budget pays for only three samples, they are far enough apart to be independent.
	if last == 2 && times[last].Sub(times[0]) >= minStall && (share == 1 || counts.ShareAtLeast(2*threshold) > 0.5) {
		return true
	}
	// A queue that began within the recent samples must be long enough to rule out chance.
	first := last + 1
	for first > 0 && counts[first-1] >= 2*threshold {
		first--
	}
	if first >= last || times[last].Sub(times[first]) < minRecentSpan {
		return false
	}
	return last-first >= 2 || min(counts[first], counts[last]) >= largeQueue
}

// findRecurrence returns nil unless a queue has formed and drained repeatedly, and is due to form again.
func findRecurrence(times []time.Time, counts Counts, minPeak int) *stats.Recurrence {
	if counts.Max() < minPeak {
		return nil
	}
	points := make([]stats.Point, len(counts))
	for i, count := range counts {
		points[i] = stats.Point{At: times[i], Value: float64(count)}
	}
	threshold := float64(max(minPeak/2, counts.Max()/10))
	episodes := slices.DeleteFunc(stats.FindEpisodes(points, threshold), func(e stats.Episode) bool {
		return e.Peak < float64(minPeak)
	})
	if len(episodes) < 2 {
		return nil
	}
	// One sample can catch a burst that lasts a millisecond. It counts only if it is large.
	sustainedCount, largeCount := 0, 0
	for _, episode := range episodes {
		if times[episode.Last].Sub(times[episode.First]) >= 300*time.Millisecond {
			sustainedCount++
		}
		if episode.Peak >= largeQueue {
			largeCount++
		}
	}
	recurrence := stats.MeasureRecurrence(points, episodes)
	first, last := episodes[0], episodes[len(episodes)-1]
	meanPeriod := last.Start.Sub(first.Start) / time.Duration(len(episodes)-1)
	isDue := times[len(times)-1].Sub(last.End) <= 3*meanPeriod/2
	if !isDue || recurrence.Share > 0.6 || max(sustainedCount, largeCount) < 2 {
		return nil
	}
	return &recurrence
}

// testStall reports whether n is stalled, or else whether it looks so but has not been observed for long enough.
func (b *builder) testStall(n *node) (isStalled, isPending bool) {
	waiterCount := n.waiters.counts.Last()
	switch {
	case b.isProvenBlocked(n.waiters) && (n.Type == Mutex || n.waiters.hasRequests() || n.holders.exists()):
		n.Ambiguous = false
		return true, false
	case n.policy.stalledAt == 0 || waiterCount < n.policy.stalledAt:
		return false, false
	case n.policy.isRemote:
		return b.isRemoteStalled(n), false
	case !b.isUnreleasable(n):
		return false, false
	case b.dump.hasLongWait(n.waiters):
		return true, false
	case b.isSingle():
		return n.policy.saturatedAt > 0 && waiterCount >= n.policy.saturatedAt || b.dump.isFinal || n.isOnCycle(), false
	}
	requiredDuration := minStall
	if waiterCount < 3 && !n.isOnCycle() {
		requiredDuration = minSmallStall
	}
	if b.getBlockedDuration(n) < requiredDuration {
		isPending = !n.queue.hasMoved || n.policy.isCancellable
		if isPending && (waiterCount > 1 || n.queue.start < len(b.times)-1) {
			b.requestProbe(event.Goroutines)
		}
		return false, isPending
	}
	b.requestLeakProof(b.getRunStart(n.queue.start))
	b.requestProbe(event.GoroutineDump)
	return !b.hasActivityPastWait(n), false
}

func (n *node) isOnCycle() bool {
	_, cycleStart := n.getPath()
	return cycleStart >= 0
}

// getBlockedDuration returns for how long n has shown no progress.
func (b *builder) getBlockedDuration(n *node) time.Duration {
	if n.policy.isCancellable && len(b.times)-n.queue.start >= minRecentSamples {
		return b.getSpan(n.queue.start)
	}
	return n.StallDuration
}

// isUnreleasable reports whether nothing that is making progress can release n: its chain ends in a cycle, or in a
// resource that has no holder.
func (b *builder) isUnreleasable(n *node) bool {
	path, cycleStart := n.getPath()
	for _, step := range path[1:] {
		hasMoved := step.queue.hasMoved && b.getBlockedDuration(step) == 0 || step.waiters.counts.Last() == 0
		if step.Type == Peer || step.Type == Client || hasMoved {
			return false
		}
	}
	if cycleStart >= 0 {
		return true
	}
	end := path[len(path)-1]
	if end.holders.exists() {
		return false
	}
	switch end.Type {
	case Mutex, Pool, Semaphore, WaitGroup, Cond:
		return true
	case Channel:
		return end == n || end.waiters.getTopStack().State != stacks.Select || end.StallDuration >= minSelectStall ||
			b.dump.hasLongWait(end.waiters)
	default:
		return false
	}
}
