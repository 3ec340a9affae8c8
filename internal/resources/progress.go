package resources

import (
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles/stacks"
)

// Goroutine profiles have no goroutine IDs, so a constant number of waiters may be the same goroutines or a steady
// flow. Each call that completes leaves traces in the other profiles, which bounds the rate of completions.
const (
	// minCallCPU and minCallBytes are what a call to a peer costs at least, in the calling goroutine.
	minCallCPU   = 25e-6
	minCallBytes = 3 << 10
	// callTurnaround is the time between two calls of a closed loop, in which a sample sees one waiter fewer.
	callTurnaround = 300e-6
	// TicksPerSecond is the CPU profiler's fixed rate, and HeapSampleBytes the default runtime.MemProfileRate.
	TicksPerSecond  = 100
	HeapSampleBytes = 512 << 10
)

// activity is the profile samples that were seen on a path.
type activity struct {
	events float64
	// exposure is the number of events that one call per second would have caused at least.
	exposure float64
}

// getMaxRate returns an upper bound on the calls per second.
func (a activity) getMaxRate() float64 {
	if a.exposure == 0 {
		return math.Inf(1)
	}
	_, high := stats.CalculatePoissonInterval(a.events)
	return high / a.exposure
}

// measureActivity counts the CPU samples, heap samples and traced wake-ups on a path since a moment.
func (b *builder) measureActivity(since time.Time, isOnPath stacks.Predicate) activity {
	var a activity
	for _, work := range b.snapshot.CPUSamples(window) {
		if !work.At.Add(-work.Duration).Before(since) {
			a.events += stacks.Weights{Items: work.Stacks}.Where(isOnPath).Total() * TicksPerSecond
			a.exposure += work.Duration.Seconds() * TicksPerSecond * minCallCPU
		}
	}
	isFirst := true
	for _, heap := range b.snapshot.HeapSamples(window) {
		if heap.Span == 0 || heap.At.Add(-heap.Span).Before(since) {
			continue
		}
		// A heap profile lags by up to two GC cycles, so the first interval may describe the time before since.
		if isFirst {
			isFirst = false
			continue
		}
		a.addAllocations(heap, isOnPath)
	}
	return a
}

func (a *activity) addAllocations(heap history.HeapSample, isOnPath stacks.Predicate) {
	var listedBytes float64
	for _, site := range heap.Sites {
		listedBytes += site.AllocatedBytes
		if site.AllocatedBytes > 0 && isOnPath(site.Stack) {
			a.events += math.Ceil(site.AllocatedBytes/HeapSampleBytes - 0.5)
		}
	}
	// If small sites were left out, absence from the list proves nothing.
	if heap.AllocatedBytes-listedBytes < HeapSampleBytes {
		a.exposure += heap.Span.Seconds() * minCallBytes / HeapSampleBytes
	}
}

// getRunStart returns when n's current queue began, or the zero time if that was before the window.
func (b *builder) getRunStart(first int) time.Time {
	if first == 0 {
		return time.Time{}
	}
	return b.times[first]
}

// hasActivityPastWait reports whether profiles show goroutines beyond the line where n's waiters are blocked.
func (b *builder) hasActivityPastWait(n *node) bool {
	const maxWaiterStacks, minEvents = 8, 2
	waiters := selectLargest(n.waiters.rows)
	waiters = waiters[:min(len(waiters), maxWaiterStacks)]
	isPastWait := func(s *stacks.Stack) bool {
		for _, waiter := range waiters {
			// Other callers of the function may use another instance of the resource.
			frame := waiter.stack.Caller
			isQuerying := n.Type == Pool && s.Role.Part == stacks.Holder && s.Calls("internal/poll.(*FD).")
			if (isQuerying || s.Line(frame.Function) > frame.Line) && sharesPath(s, waiter.stack, 1) {
				return true
			}
		}
		return false
	}
	return b.measureActivity(b.getRunStart(n.queue.start), isPastWait).events >= minEvents
}

const (
	// minStalledWait is the mean wait, in seconds, from which a steady number of callers is stalled and not just slow.
	minStalledWait = 1.5
	// minConstantWait replaces it when the number is exactly constant, or has just multiplied.
	minConstantWait = 0.08
	// largeDumpQueue is the number of callers on one peer that a single dump suffices to report.
	largeDumpQueue = 96
)

// isRemoteStalled judges the callers of a peer, or the waiters for one call that they share.
func (b *builder) isRemoteStalled(n *node) bool {
	waiterCount := n.waiters.counts.Last()
	if b.dump.hasLongWait(n.waiters) && n.waiters.hasRequests() {
		return true
	}
	if b.isSingle() {
		return waiterCount >= largeDumpQueue && !n.holders.exists()
	}
	if n.Growing && b.isGrowthSignificant(n) {
		// When the host starves the process, a few callers accumulate behind any peer.
		return waiterCount >= 4*n.policy.stalledAt || !b.isStarved()
	}
	// The plateau is the newest samples that have at least three quarters of the present count.
	counts, first := n.waiters.counts, len(n.waiters.counts)-1
	for first > 0 && counts[first-1] >= waiterCount*3/4 && counts[first-1] <= waiterCount*4/3 {
		first--
	}
	isConstant := n.StallDuration > 0 && counts[max(first, b.recentIndex):].IsConstant()
	hasMultiplied := first >= 3 && waiterCount >= largeQueue && 4*counts[:first].Typical() <= waiterCount
	if waiterCount < minStalledCallers && n.Type == Peer && n.StallDuration < minSmallStall {
		b.requestProbe(event.Goroutines)
		return false
	}
	if len(counts)-first < 3 || b.getSpan(first) < minStall {
		if hasMultiplied {
			b.requestProbe(event.Goroutines)
		}
		return false
	}
	seen := b.measureActivity(b.getRunStart(first), func(s *stacks.Stack) bool { return isOnCallPath(s, n) })
	requiredWait := minStalledWait
	// The holders of a full pool are constant too, while its queue moves.
	isFedByMovingQueue := slices.ContainsFunc(b.nodes, func(other *node) bool {
		return other.blocker == n && other.StallDuration == 0 && other.waiters.counts.Last() > 0
	})
	if !isFedByMovingQueue && (isConstant && seen.events == 0 || hasMultiplied && seen.events <= 1) {
		requiredWait = minConstantWait
		seen.exposure += float64(len(counts)-first) * callTurnaround
	}
	maxRate := min(seen.getMaxRate(), b.getMaxRequestRate(n))
	if float64(waiterCount)/maxRate >= requiredWait {
		return !b.hasTracedWakeups(n)
	}
	if seen.events <= 1 && (isConstant || waiterCount >= largeQueue) {
		b.requestProbe(event.CPU, event.Heap)
	}
	return false
}

// isGrowthSignificant reports whether the recent growth of n's queue exceeds the variation of a steady flow of calls,
// whose number is Poisson-distributed.
func (b *builder) isGrowthSignificant(n *node) bool {
	const minMonotonicSamples = 7
	counts := n.waiters.counts
	growth := counts.Last() - counts[b.recentIndex]
	isMonotonic := len(counts) >= minMonotonicSamples && counts[len(counts)-minMonotonicSamples:].NeverFalls()
	return growth >= n.policy.stalledAt/2 && (isMonotonic || float64(growth) >= 2*math.Sqrt(float64(counts.Last())))
}

// isOnCallPath reports whether s runs the code that n's waiters run before and after they wait.
func isOnCallPath(s *stacks.Stack, n *node) bool {
	waiter := n.waiters.getTopStack()
	// The handler may be an adapter that all routes share, so the function below it must match too.
	depth := 0
	for depth < waiter.Depth()-1 && waiter.ApplicationFrame(depth+1) != waiter.Handler() {
		depth++
	}
	if !waiter.Serving {
		depth = 0
	}
	return s.FindFunction(waiter.ApplicationFrame(depth).Function) >= 0 && (depth > 0 || sharesPath(s, waiter, 1))
}

// getMaxRequestRate bounds the completions by the service's total throughput, if that is measured.
func (b *builder) getMaxRequestRate(n *node) float64 {
	throughput, isMeasured := b.snapshot.AggregateWindow(history.Throughput, RecentWindow)
	// A total of zero may mean that these requests are not instrumented.
	if !isMeasured || throughput.Value == 0 || !n.waiters.getTopStack().Serving {
		return math.Inf(1)
	}
	return 2 * throughput.Value
}

// hasTracedWakeups reports whether execution traces saw n's waiters wake at least once every few seconds each.
func (b *builder) hasTracedWakeups(n *node) bool {
	var wakeups, seconds float64
	function := n.waiters.getTopStack().Caller.Function
	for _, trace := range b.snapshot.RecentTraces(RecentWindow) {
		seconds += trace.Duration.Seconds()
		if trace.SchedDelay == nil {
			continue
		}
		for _, sample := range trace.SchedDelay.Samples {
			for _, id := range sample.Stack {
				if trace.SchedDelay.Frames[id].Function == function {
					wakeups += float64(sample.Values[0])
					break
				}
			}
		}
	}
	return wakeups > 0 && float64(n.waiters.counts.Last())*seconds/wakeups < minStalledWait
}

// starvedRoundTrip is the duration of a trivial request from which the process is assumed to lack CPU.
const starvedRoundTrip = 0.1

func (b *builder) isStarved() bool {
	slowCount := 0
	for _, point := range b.snapshot.RecentPoints(history.RoundTrip, RecentWindow) {
		if point.Value >= starvedRoundTrip {
			slowCount++
		}
	}
	return slowCount >= 2
}

// getCPUCores returns the cores in use, or 0 if unknown.
func (b *builder) getCPUCores() float64 {
	usedReading, _ := b.snapshot.AggregateWindow(history.CPU, window)
	return usedReading.LowerBound()
}
