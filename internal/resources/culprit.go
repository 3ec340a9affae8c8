package resources

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// findCulprit returns the frame to edit for a faulty resource: the holder and not the waiter, and the caller that
// distinguishes the faulty path and not a helper that healthy paths share.
func (b *builder) findCulprit(n *node) profiles.Frame {
	path, cycleStart := n.getPath()
	switch {
	case !n.holders.exists():
		return b.distinguishRows(n, selectSuspectWaiters(n))
	case n.Cycle:
		return getHolderFrame(slices.MaxFunc(path[cycleStart:], compareCycleMembers))
	case n.Type == Pool:
		return b.distinguishRows(n, selectPoolHolderCandidates(b.table, n))
	}
	// A holder that waits for another lock is itself blocked by that lock's holder.
	last := n
	for _, step := range path[1:] {
		if step.Type != Mutex || !step.holders.exists() {
			break
		}
		last = step
	}
	if last.Type == Mutex {
		return getHolderFrame(last)
	}
	return b.distinguishRows(n, last.holders.rows)
}

// compareCycleMembers prefers a lock that is held across a wait of another type, then the most deeply nested holder.
func compareCycleMembers(x, y *node) int {
	getRank := func(n *node) int {
		if n.Type == Mutex && n.holders.getTopStack().Wait != stacks.OnMutex {
			return 1
		}
		return 0
	}
	first, second := x.holders.getTopStack(), y.holders.getTopStack()
	return cmp.Or(getRank(x)-getRank(y), first.Depth()-second.Depth(), stacks.Compare(first, second))
}

// selectSuspectWaiters prefers, for a pool with no holder, the callers that keep a connection after they return.
func selectSuspectWaiters(n *node) []*row {
	if n.Type == Pool {
		for _, matches := range []stacks.Predicate{(*stacks.Stack).BeginsTransaction,
			(*stacks.Stack).RetainsConnection} {
			if rows := filterRows(n.waiters.rows, matches); len(rows) > 0 {
				return rows
			}
		}
	}
	return n.waiters.rows
}

// selectPoolHolderCandidates returns the holders of a pool, or the callers that open transactions if idle ones hold
// more.
func selectPoolHolderCandidates(t *table, n *node) []*row {
	if n.Usage.IdleTransactions > n.holders.counts[t.recentIndex:].Max() {
		return selectSuspectWaiters(n)
	}
	return n.holders.rows
}

// getHolderFrame returns the holder's application frame that took n, at the line that it has reached.
func getHolderFrame(n *node) profiles.Frame {
	holder := n.holders.getTopStack()
	if n.Type != Mutex && n.holders.evidence != ByPosition {
		return holder.Subject()
	}
	for depth := holder.Depth() - 1; depth >= 0; depth-- {
		frame := holder.ApplicationFrame(depth)
		if frame.Function != n.holders.frame.Function {
			continue
		}
		// A helper that runs a callback under the lock is not where the time is spent.
		if callee := holder.ApplicationFrame(depth - 1); stacks.IsClosure(callee) &&
			!stacks.IsClosureOf(callee, frame) {
			return callee
		}
		return frame
	}
	return holder.Subject()
}

// distinguishRows weights each row by its goroutines while n had a queue. Other samples only break ties.
func (b *builder) distinguishRows(n *node, rows []*row) profiles.Frame {
	const unqueuedWeight = 0.01
	var faulty stacks.Weights
	isQueued := n.waiters.counts.getQueuedMask()
	for _, r := range rows {
		weight := float64(r.counts.selectByMask(isQueued).getSum()) + unqueuedWeight*float64(r.total)
		faulty.Items = append(faulty.Items, stacks.Weighted{Stack: r.stack, Value: weight})
	}
	return b.distinguishCaller(faulty)
}

// DistinguishCaller returns the innermost frame of the largest path in faulty that no healthy path has been seen to
// share.
func (g *Graph) DistinguishCaller(s *history.Snapshot, faulty stacks.Weights) profiles.Frame {
	return (&builder{table: g.table, snapshot: s}).distinguishCaller(faulty)
}

// minDominantShare is the part of a fault that one caller must account for to be named in place of its callee.
const minDominantShare = 0.8

func (b *builder) distinguishCaller(faulty stacks.Weights) profiles.Frame {
	top := stacks.FindTopFunction(faulty)
	if top.Stack == nil {
		return profiles.Frame{}
	}
	maxDepth := 0
	for maxDepth+1 < top.Stack.Depth() {
		commonPathWeights := top.Where(func(s *stacks.Stack) bool { return sharesPath(s, top.Stack, maxDepth+1) })
		if commonPathWeights.ShareOf(top.Weights) < minDominantShare {
			break
		}
		maxDepth++
	}
	// A path with goroutines that are blocked in the same way, however few, is no healthy path.
	blockedPaths := map[stacks.ID]bool{}
	for _, r := range b.rows {
		isSameWait := r.stack.Caller == top.Frame() && r.stack.Wait == top.Stack.Wait
		if isSameWait && r.counts.Last() > 0 && (r.counts[b.recentIndex:].NeverFalls() && r.counts[b.recentIndex] > 0 ||
			r.counts.Last() >= minStalledCallers) {
			blockedPaths[r.stack.PathID] = true
		}
	}
	depth := 0
	// A transport's wrapper is called by net/http for every request, whichever code sent it.
	for depth < maxDepth && strings.HasSuffix(top.Stack.ApplicationFrame(depth).Function, ".RoundTrip") {
		depth++
	}
	b.visitStacks(top.Frame().Function, func(other *stacks.Stack) bool {
		sharedCount := countSharedFrames(other, top.Stack)
		if sharedCount <= maxDepth && sharedCount > depth && !blockedPaths[other.PathID] {
			depth = sharedCount
		}
		return depth == maxDepth
	})
	return top.Stack.ApplicationFrame(depth)
}

// countSharedFrames returns how many of reference's application functions, from its Caller outwards, s passes
// through consecutively.
func countSharedFrames(s, reference *stacks.Stack) int {
	offset := 0
	for offset < s.Depth() && s.ApplicationFrame(offset).Function != reference.Caller.Function {
		offset++
	}
	sharedCount := 0
	for sharedCount < reference.Depth() && offset+sharedCount < s.Depth() &&
		s.ApplicationFrame(offset+sharedCount).Function == reference.ApplicationFrame(sharedCount).Function {
		sharedCount++
	}
	// A stack that was truncated at its root may have continued the same way.
	if sharedCount > 0 && offset+sharedCount == s.Depth() && len(s.Frames) >= minTruncatedDepth {
		return reference.Depth()
	}
	return sharedCount
}

// minTruncatedDepth is the stack depth of profiles before Go 1.23, less the frames that they omit.
const minTruncatedDepth = 28

// sharesPath reports whether s passes through reference's application functions from its Caller out to depth.
func sharesPath(s, reference *stacks.Stack, depth int) bool {
	return s.FindFunction(reference.Caller.Function) >= 0 &&
		countSharedFrames(s, reference) >= min(depth+1, reference.Depth())
}

// visitStacks calls visit with the goroutine, CPU and allocation stacks that pass through function, until it returns
// true. It reports whether it did.
func (b *builder) visitStacks(function string, visit stacks.Predicate) bool {
	isAccepted := func(s *stacks.Stack) bool { return s.FindFunction(function) >= 0 && visit(s) }
	for _, r := range b.rows {
		if isAccepted(r.stack) {
			return true
		}
	}
	for _, work := range b.snapshot.CPUSamples(window) {
		if slices.ContainsFunc(work.Stacks, func(w stacks.Weighted) bool { return isAccepted(w.Stack) }) {
			return true
		}
	}
	return b.visitAllocationStacks(function, visit)
}

// visitAllocationStacks is visitStacks for the newest heap profile, which covers the whole life of the process.
func (b *builder) visitAllocationStacks(function string, visit stacks.Predicate) bool {
	// Classifying a stack is expensive, and a shared helper shows its callers within the first few.
	const maxStacks = 48
	heaps := b.snapshot.Profiles(event.Heap)
	if len(heaps) == 0 {
		return false
	}
	p := heaps[len(heaps)-1]
	isInFunction, found := make([]bool, len(p.Frames)), false
	for id, frame := range p.Frames {
		isInFunction[id] = frame.Function == function
		found = found || isInFunction[id]
	}
	// Stacks that have the same frames from the function outwards are one call path.
	seen := map[[3]profiles.FrameID]bool{}
	for i := 0; found && i < len(p.Samples) && len(seen) < maxStacks; i++ {
		frames := p.Samples[i].Stack
		index := slices.IndexFunc(frames, func(id profiles.FrameID) bool { return isInFunction[id] })
		var key [3]profiles.FrameID
		if index < 0 {
			continue
		}
		copy(key[:], frames[index:])
		if !seen[key] && visit(stacks.New(p.Stack(p.Samples[i]), "")) {
			return true
		}
		seen[key] = true
	}
	return false
}
