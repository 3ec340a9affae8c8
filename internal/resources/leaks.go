package resources

import (
	"maps"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Leak is the evidence that goroutines are leaking.
type Leak struct {
	// Trend is nil if their number is not seen to grow.
	Trend *Trend
	// Proven is how many of them the runtime has proved can never wake.
	Proven int
	// Abandoned reports that they are blocked on a send that no goroutine is receiving.
	Abandoned bool
}

const (
	// MinLeaked is the fewest goroutines whose growth is reported. Real leaks can be as small as ten.
	MinLeaked = 4
	// maxLeaks bounds the leaks that one pass reports, and maxProvenStacks the stacks that it classifies.
	maxLeaks        = 8
	maxProvenStacks = 256
	// leakCheckInterval is how often the runtime's leak detection is requested without a suspicion.
	leakCheckInterval = time.Minute
)

// readProvenLeaks reads the newest goroutineleak profile of this run, or the marks that it left in a dump.
func readProvenLeaks(s *history.Snapshot) map[profiles.Frame]StackCount {
	proven := map[profiles.Frame]StackCount{}
	add := func(stack *stacks.Stack, count int) {
		// An empty select in a goroutine, or any wait in main, is how programs block for ever on purpose.
		if stack.Calls("runtime.block") || stack.Owner().Function == "main.main" || stack.Observer {
			return
		}
		proven[stack.Owner()] = StackCount{Stack: stack, Count: proven[stack.Owner()].Count + count}
	}
	allSamples := s.Profiles(event.GoroutineLeak)
	if len(allSamples) > 0 && allSamples[len(allSamples)-1].Run == s.Run {
		p := allSamples[len(allSamples)-1]
		for _, sample := range p.Samples[:min(len(p.Samples), maxProvenStacks)] {
			add(stacks.New(p.Stack(sample), ""), int(sample.Values[0]))
		}
	} else if dump, found := s.Dump(); found && dump.Run == s.Run {
		for _, g := range dump.Groups {
			if g.Leaked && len(proven) < maxProvenStacks {
				add(stacks.New(g.Stack, g.State), g.Count)
			}
		}
	}
	return proven
}

// isProvenBlocked reports whether the runtime has proved that most of the group can never wake.
func (b *builder) isProvenBlocked(g group) bool {
	if len(g.rows) == 0 {
		return false
	}
	count := b.proven[g.getTopStack().Owner()].Count
	return count > 0 && (2*count >= g.counts.Last() || g.counts.NeverFalls())
}

// requestLeakProof requests the runtime's leak detection, unless it has run since a block began and is not due again.
func (b *builder) requestLeakProof(blockedSince time.Time) {
	attempt := b.snapshot.Probe(event.GoroutineLeak).LastAttempt
	if attempt.Before(blockedSince) || b.snapshot.At.Sub(attempt) >= leakCheckInterval {
		b.requestProbe(event.GoroutineLeak)
	}
}

// findNewestUnprovenBlock returns when a goroutine last began a lasting wait that is not how goroutines idle, or the
// zero time. One such goroutine forms no queue, so only the runtime can tell whether it will wake.
func (b *builder) findNewestUnprovenBlock() (since time.Time) {
	for _, r := range b.byWait[stacks.OnChannel] {
		if r.stack.State != stacks.WaitGroup && r.stack.State != stacks.ChanSend || !r.stack.HasCaller() {
			continue
		}
		start := b.measureQueue(group{[]*row{r}, r.counts, r.total}).start
		isLasting := start > 0 && len(b.times)-start >= minRecentSamples && b.getSpan(start) >= minStall
		if isLasting && r.counts[start:].NeverFalls() && b.times[start].After(since) {
			since = b.times[start]
		}
	}
	return since
}

// addLeaks adds a resource for each line at which goroutines accumulate, by whatever paths they reach it.
func (b *builder) addLeaks() {
	b.requestLeakProof(b.findNewestUnprovenBlock())
	unreportedLeaks := maps.Clone(b.proven)
	for r, n := range b.nodeOf {
		if n.IsFaulty() && !n.Ambiguous {
			delete(unreportedLeaks, r.stack.Owner())
		}
	}
	addedCount, minCounts := 0, b.getMinCountsByOwner()
	// Most owners have one goroutine, and are not worth grouping.
	counts := make(map[stacks.ID]int, len(b.rows))
	for _, r := range b.rows {
		counts[r.stack.OwnerID] += r.counts.Last()
	}
	for _, leakedCount := range unreportedLeaks {
		counts[leakedCount.Stack.OwnerID] += MinLeaked
	}
	getOwnerID := func(s *stacks.Stack) (stacks.ID, bool) { return s.OwnerID, counts[s.OwnerID] >= MinLeaked }
	for _, g := range groupRows(b.table, b.rows, getOwnerID) {
		count, owner := g.counts.Last(), g.getTopStack().Owner()
		leak := Leak{Proven: unreportedLeaks[owner].Count}
		if count == 0 || count < MinLeaked && leak.Proven == 0 || addedCount == maxLeaks {
			continue
		}
		if b.mayLeak(g) {
			leak.Abandoned = b.isAbandoned(g)
			if count-minCounts[g.getTopStack().OwnerID] >= MinLeaked-1 {
				leak.Trend = b.detectGoroutineTrend(g)
			}
		}
		if leak.Proven > 0 || leak.Abandoned || leak.Trend != nil {
			delete(unreportedLeaks, owner)
			b.addLeak(g, leak)
			addedCount++
		}
	}
	if len(b.times) == 0 {
		b.addProvenLeaks(unreportedLeaks)
	}
}

// getMinCountsByOwner returns each owner's lowest count at the start of any trend window. Only an owner that is now
// above it needs a trend test.
func (b *builder) getMinCountsByOwner() map[stacks.ID]int {
	var minCounts map[stacks.ID]int
	var previous time.Time
	for _, length := range listTrendWindows(b.thresholds.LeakAfter) {
		samples := b.snapshot.GoroutineSamples(length)
		if len(samples) == 0 || samples[0].At.Equal(previous) {
			continue
		}
		previous = samples[0].At
		counts := map[stacks.ID]int{}
		for _, g := range samples[0].Groups {
			counts[g.Stack.OwnerID] += g.Count
		}
		if minCounts == nil {
			minCounts = counts
		}
		for id, count := range minCounts {
			minCounts[id] = min(count, counts[id])
		}
	}
	return minCounts
}

// mayLeak omits goroutines that are at work, or that queue for a resource that has a holder or a fault of its own.
func (b *builder) mayLeak(g group) bool {
	s := g.getTopStack()
	if n := b.nodeOf[g.rows[0]]; n != nil && (n.IsFaulty() && !n.Ambiguous || n.holders.exists()) {
		return false
	}
	if g.counts.Last() < g.counts.Max()*9/10 {
		return false
	}
	switch s.Wait {
	case stacks.OnChannel, stacks.OnTimer:
		return true
	case stacks.OnFile:
		return !s.HoldsThread()
	case stacks.OnPeer:
		return s.HasCaller() && b.nodeOf[g.rows[0]] == nil
	case stacks.OnSocket:
		return s.HasCaller() && !s.Serving && !b.acceptsRawConnections() && !s.UsesWebSocket()
	case stacks.OnNothing:
		return s.RepresentsPool()
	default:
		return false
	}
}

// acceptsRawConnections reports whether the application runs an accept loop, whose connections each have a reader.
func (b *builder) acceptsRawConnections() bool {
	return slices.ContainsFunc(b.byWait[stacks.OnNothing], func(r *row) bool {
		return r.stack.IsAccepting() &&
			!r.stack.Calls("net/http.(*Server).Serve", "google.golang.org/grpc.(*Server).Serve")
	})
}

func (b *builder) isAbandoned(g group) bool {
	s := g.getTopStack()
	isStuck := s.State == stacks.ChanSend && g.counts.Last() >= 2*MinLeaked && g.counts.NeverFalls()
	return isStuck && (b.isSingle() || b.getSpan(b.measureQueue(g).start) >= RecentWindow/2)
}

func (b *builder) detectGoroutineTrend(g group) *Trend {
	id := g.getTopStack().OwnerID
	series := GetGoroutineSeries(b.snapshot, func(s *stacks.Stack) bool { return s.OwnerID == id })
	// A group that also shrinks must have grown by several times as much.
	variation := float64(3 * g.counts.getMaxDrawdown())
	getMinDelta := func(initialCount float64) float64 { return max(MinLeaked-1, initialCount/200, variation) }
	trend, isGrowing := DetectTrend(b.snapshot, b.thresholds.LeakAfter, series, getMinDelta)
	if !isGrowing || b.followsConnections(trend, g.getTopStack()) {
		return nil
	}
	// Goroutines that only move from one line to another leave the number with their entry function unchanged.
	entries := map[string]bool{}
	for _, r := range g.rows {
		entries[r.stack.Root().Function] = true
	}
	hasSameEntry := func(s *stacks.Stack) bool { return entries[s.Root().Function] }
	if !g.getTopStack().Serving && CountGainSince(b.snapshot, trend.From.At, hasSameEntry) < trend.Delta()/2 {
		return nil
	}
	trend.Confirmed = trend.Confirmed && trend.Delta() >= 2*MinLeaked
	b.requestLeakProof(trend.From.At)
	return &trend
}

// followsConnections reports whether inbound connections have grown along with the goroutines. Connections that
// belong to requests stuck elsewhere are not counted.
func (b *builder) followsConnections(trend Trend, leakingStack *stacks.Stack) bool {
	connections := CountGainSince(b.snapshot, trend.From.At, func(s *stacks.Stack) bool {
		isRawConnection := s.Wait == stacks.OnSocket && s.HasCaller() && s.OwnerID != leakingStack.OwnerID
		// Many streams share one HTTP/2 or gRPC connection, so there a handler is the only sign of its client.
		return s.WatchesRequest() || s.Role.Part == stacks.Accepted || isRawConnection || s.Serving && !s.ServesHTTP1()
	})
	blockedCount := CountGainSince(b.snapshot, trend.From.At, func(s *stacks.Stack) bool {
		return s.Serving && s.Wait != stacks.OnChannel && s.Wait != stacks.OnSocket && s.Wait != stacks.OnClient &&
			s.OwnerID != leakingStack.OwnerID
	})
	return connections-max(0, blockedCount) >= trend.Delta()/4
}

func (b *builder) addLeak(g group, leak Leak) {
	resource := Resource{Type: Goroutines, Name: formatName(g.getTopStack().Owner()), State: Leaking, Leak: &leak}
	n := &node{Resource: &resource, waiters: g}
	b.nodes = append(b.nodes, n)
	b.setCounts(n)
	n.Chain = []Link{{g.getTopStack().Owner(), g.getTopStack(), g.counts.Last(), GetWaitType(g.getTopStack()), ""}}
	n.Culprit = g.getTopStack().Caller
	if !g.getTopStack().HasCaller() {
		n.Culprit = b.findCreator(g.getTopStack())
	}
}

// addProvenLeaks handles a goroutineleak profile that comes with no goroutine profile.
func (b *builder) addProvenLeaks(proven map[profiles.Frame]StackCount) {
	compareLargestFirst := func(x, y StackCount) int {
		if x.Count != y.Count {
			return y.Count - x.Count
		}
		return stacks.Compare(x.Stack, y.Stack)
	}
	sortedCounts := slices.SortedFunc(maps.Values(proven), compareLargestFirst)
	for _, leakedCount := range sortedCounts[:min(len(sortedCounts), maxLeaks)] {
		owner := leakedCount.Stack.Owner()
		b.nodes = append(b.nodes, &node{Resource: &Resource{
			Type: Goroutines, Name: formatName(owner), State: Leaking, Leak: &Leak{Proven: leakedCount.Count},
			Waiters: []StackCount{leakedCount}, WaiterCounts: Counts{leakedCount.Count},
			Culprit: leakedCount.Stack.Caller,
			Chain:   []Link{{owner, leakedCount.Stack, leakedCount.Count, GetWaitType(leakedCount.Stack), ""}},
		}})
	}
}

// findCreator names the application code behind goroutines that run only library code. What a leaked goroutine keeps
// alive was allocated by that library, on behalf of the caller that started it.
func (b *builder) findCreator(leakedStack *stacks.Stack) profiles.Frame {
	library := leakedStack.Owner().Package() + "."
	callsLibrary := func(s *stacks.Stack) bool {
		return s.HasCaller() && s.Calls(library) &&
			(leakedStack.Role.Part != stacks.Transaction || s.RetainsConnection())
	}
	var inUse, allocatedWeights, runningWeights stacks.Weights
	for _, r := range b.rows {
		runningWeights.Items = append(runningWeights.Items,
			stacks.Weighted{Stack: r.stack, Value: float64(r.total) / TicksPerSecond})
	}
	heap, _ := b.snapshot.Heap()
	for _, site := range heap.Sites {
		inUse.Items = append(inUse.Items, stacks.Weighted{Stack: site.Stack, Value: site.InUse})
		allocatedWeights.Items = append(allocatedWeights.Items,
			stacks.Weighted{Stack: site.Stack, Value: site.Lifetime})
	}
	for _, work := range b.snapshot.CPUSamples(window) {
		runningWeights.Items = append(runningWeights.Items, work.Stacks...)
	}
	b.requestProbe(event.Heap)
	return stacks.FindTopFunction(inUse.Where(callsLibrary), allocatedWeights.Where(callsLibrary),
		runningWeights.Where(callsLibrary)).Frame()
}
