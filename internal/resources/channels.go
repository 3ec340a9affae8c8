package resources

import (
	"path"
	"slices"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// channelSite identifies a channel, a semaphore, a WaitGroup or a condition variable by the line that waits on it.
type channelSite struct {
	caller   profiles.Frame
	function string
}

func getChannelSite(s *stacks.Stack) channelSite { return channelSite{s.Caller, s.Site().Function} }

// isBlockedProducer reports whether the goroutine waits to hand over work or to take a slot. Unlike a receive, such
// a wait is never how a goroutine idles.
func isBlockedProducer(s *stacks.Stack) bool { return s.Role.Part == stacks.Waiter }

// addChannels adds the sites where requests or producers wait. Sites where workers idle become resources only if a
// holder of another resource waits there.
func (b *builder) addChannels() {
	var rows []*row
	for _, r := range b.byWait[stacks.OnChannel] {
		s := r.stack
		isBlocked := r.isRequest && !s.Streaming || b.dump.isFinal && !s.IsEventLoop()
		if s.HasCaller() && (isBlocked || isBlockedProducer(s)) {
			rows = append(rows, r)
		}
	}
	sites := groupRows(b.table, rows, func(s *stacks.Stack) (channelSite, bool) { return getChannelSite(s), true })
	addedCount := 0
	for _, waiters := range sites {
		if addedCount < maxSites && (waiters.counts.Max() >= b.thresholds.PoolWaiters || waiters.counts.Last() > 0) {
			b.addChannel(waiters)
			addedCount++
		}
	}
}

func (b *builder) addChannel(waiters group) {
	waiter := waiters.getTopStack()
	resource := Resource{Type: GetWaitType(waiter), Name: formatName(waiter.Subject()), Library: waiter.Role.Pool}
	holders, p := b.findChannelHolders(waiters)
	if b.isProvenBlocked(waiters) && !b.isProvenBlocked(holders.group) {
		holders = holderGroup{}
	}
	if !holders.exists() {
		p = b.getUnheldPolicy(waiters)
		resource.Ambiguous = waiter.InOwnCode() && waiter.State != stacks.Cond && !isBlockedProducer(waiter) &&
			(waiter.IsEventLoop() || waiter.State == stacks.Waiting) && !b.haveClientsLeft(waiters)
	}
	b.addNode(resource, waiters, holders, p)
}

// getUnheldPolicy judges a site that no goroutine is seen to serve.
func (b *builder) getUnheldPolicy(waiters group) policy {
	waiter, minWaiters := waiters.getTopStack(), b.thresholds.PoolWaiters
	switch {
	case b.dump.isFinal:
		return policy{stalledAt: 1}
	case isBlockedProducer(waiter) && waiters.hasRequests():
		return newQueuePolicy(minWaiters)
	case isBlockedProducer(waiter) && waiter.State != stacks.ChanSend:
		return policy{saturatedAt: minWaiters, stalledAt: minWaiters}
	case !waiters.hasRequests():
		return policy{} // a background goroutine that is never woken is a leak
	case waiter.IsEventLoop():
		return policy{stalledAt: minStalledCallers, isRemote: true}
	}
	// The other side may be too quick, or too indirect, to be seen. Only the requests' own activity can tell.
	return policy{stalledAt: minWaiters, isRemote: true}
}

// haveClientsLeft reports whether most of the waiting requests no longer have a client.
func (b *builder) haveClientsLeft(waiters group) bool {
	// A hijacked connection has no watcher either, but a goroutine that reads it.
	readerCount := b.newGroup(filterRows(b.byWait[stacks.OnSocket], (*stacks.Stack).HasCaller)).counts.Last()
	return waiters.getTopStack().ServesHTTP1() &&
		2*(b.countUnwatchedRequests()-readerCount) >= max(1, waiters.counts.Last())
}

// findChannelHolders looks for the goroutines that the waiters depend on, in order of the strength of the evidence.
func (b *builder) findChannelHolders(waiters group) (holderGroup, policy) {
	waiter, isQueued := waiters.getTopStack(), waiters.counts.getQueuedMask()
	queuePolicy := newQueuePolicy(b.thresholds.PoolWaiters)
	isProducer := isBlockedProducer(waiter)
	// Waiters for a batch or a shared call rise and fall together. A queue stays long.
	isQueue := isProducer || waiters.counts[b.recentIndex:].isPinned() || b.measureQueue(waiters).isGrowing

	gate, workers := b.findSlotHolders(waiters), b.findWorkers(waiters)
	if gate.exists() && (gate.getTopStack().Wait != stacks.OnChannel || !workers.exists()) {
		isSingleLeader := gate.counts.selectByMask(isQueued).Typical() <= 1
		if waiter.State == stacks.WaitGroup || isSharedCall(waiter) || !isProducer && isSingleLeader && !isQueue {
			return gate, b.getCompletionPolicy(waiters, gate)
		}
		return gate, queuePolicy
	}
	if children := b.findChildren(waiters); children.exists() {
		if isProducer {
			return children, queuePolicy
		}
		return children, b.getCompletionPolicy(waiters, children)
	}
	switch {
	case !workers.exists():
		return holderGroup{}, policy{}
	case isProducer:
		return workers, queuePolicy
	case waiter.State == stacks.WaitGroup || !isQueue || !workers.counts.selectByMask(isQueued).isPinned():
		return workers, b.getCompletionPolicy(waiters, workers)
	}
	// Each busy worker has one requester waiting for its reply, and a short queue clears within one job.
	p := newQueuePolicy(2*workers.counts.selectByMask(isQueued).Typical() + b.thresholds.PoolWaiters)
	p.stalledAt = b.thresholds.PoolWaiters
	return workers, p
}

func isSharedCall(s *stacks.Stack) bool {
	return s.Calls("golang.org/x/sync/singleflight.", "github.com/golang/groupcache/singleflight.")
}

// getCompletionPolicy judges goroutines that wait for others to finish, which is no fault while those progress. Many
// that wait for a few are judged as the callers of a peer are. Otherwise the holders' own resource is judged.
func (b *builder) getCompletionPolicy(waiters group, holders holderGroup) policy {
	switch holders.getTopStack().Wait {
	case stacks.OnMutex, stacks.OnChannel, stacks.OnPool:
		if waiters.getTopStack().State == stacks.Select {
			return policy{stalledAt: b.thresholds.PoolWaiters} // one or two may be about to time out
		}
		return policy{stalledAt: 1}
	default:
	}
	if holders.counts.Last() > 0 && waiters.counts.Last() >= 3*holders.counts.Last() && waiters.hasRequests() {
		return policy{stalledAt: minStalledCallers, isRemote: true}
	}
	if waiters.hasRequests() && holders.counts.Last() > 0 {
		for _, r := range holders.rows {
			r.isRequest = true
		}
	}
	return policy{}
}

// findSlotHolders returns the goroutines that are past the wait, in the waiting function or in a caller that wraps it,
// if their number stays at a ceiling while the others wait.
func (b *builder) findSlotHolders(waiters group) holderGroup {
	const maxWaiterStacks = 8
	top := selectLargest(waiters.rows)
	top = top[:min(len(top), maxWaiterStacks)]
	site, isQueued := getChannelSite(top[0].stack), waiters.counts.getQueuedMask()
	for _, getFrame := range []func(*stacks.Stack) profiles.Frame{
		(*stacks.Stack).Site,
		func(s *stacks.Stack) profiles.Frame { return s.ApplicationFrame(0) },
		func(s *stacks.Stack) profiles.Frame { return s.ApplicationFrame(1) },
		func(s *stacks.Stack) profiles.Frame { return s.ApplicationFrame(2) },
	} {
		var frames []profiles.Frame
		for _, waiter := range top {
			if frame := getFrame(waiter.stack); frame.Function != "" && !slices.Contains(frames, frame) {
				frames = append(frames, frame)
			}
		}
		findPassed := func(s *stacks.Stack) int {
			return slices.IndexFunc(frames, func(f profiles.Frame) bool { return s.Line(f.Function) > f.Line })
		}
		pastGroup := b.selectGroup(func(s *stacks.Stack) bool {
			// An adapter that dispatches to handlers has later lines too, but no request is there for long.
			return findPassed(s) >= 0 && (s.Wait != stacks.OnChannel || getChannelSite(s) != site) && !isIdleWorker(s)
		})
		if pastGroup.counts.selectByMask(isQueued).isPinned() {
			return holderGroup{pastGroup, frames[findPassed(pastGroup.getTopStack())], ByPosition, positionPrior}
		}
	}
	return holderGroup{}
}

func isIdleWorker(s *stacks.Stack) bool { return !s.Serving && s.IsEventLoop() }

// findChildren returns the goroutines that run closures of the waiting function, or that errgroup or singleflight
// started for it.
func (b *builder) findChildren(waiters group) holderGroup {
	waiter := waiters.getTopStack()
	children := b.selectGroup(func(s *stacks.Stack) bool {
		if s.Serving || !s.HasCaller() || isIdleWorker(s) || s.PathID == waiter.PathID {
			return false
		}
		// A child that is blocked sending is not one that a receiving parent waits for.
		if s.State == stacks.ChanSend && waiter.IsReceiving() {
			return false
		}
		isClosure := stacks.IsClosureOf(s.Root(), waiter.Caller) && waiter.Caller.Function != "main.main" ||
			stacks.IsClosureOf(s.Root(), waiter.ApplicationFrame(1)) && waiter.Serving
		isNearby := s.Root().File == waiter.Caller.File
		isErrgroup := waiter.Calls("golang.org/x/sync/errgroup.") && s.Calls("golang.org/x/sync/errgroup.(*Group).Go.")
		return isClosure || isNearby && (isErrgroup || isSharedCall(s))
	})
	if children.counts.selectByMask(waiters.counts.getQueuedMask()).ShareAtLeast(1) < 0.5 {
		return holderGroup{}
	}
	// A child that waits for a WaitGroup closes the result channel once its siblings finish. They are the holders.
	siblings := b.newGroup(filterRows(children.rows, func(s *stacks.Stack) bool { return s.State != stacks.WaitGroup }))
	if siblings.counts.Last() > 0 {
		children = siblings
	}
	return holderGroup{children, children.getTopStack().Root(), ByParent, wrapperPrior}
}

// workerRelation relates a long-lived goroutine to a wait site.
type workerRelation struct {
	function string
	prior    float64
}

func getWorkerRelation(s, waiter *stacks.Stack, receiver string) (workerRelation, bool) {
	if s.Serving || !s.HasCaller() || s.Role.Part == stacks.Housekeeping || s.Root().Function == "main.main" {
		return workerRelation{}, false
	}
	if receiver != "" && s.Calls(receiver+".") {
		for depth := s.Depth() - 1; depth >= 0; depth-- {
			if frame := s.ApplicationFrame(depth); stacks.GetReceiver(frame) == receiver {
				return workerRelation{frame.Function, receiverPrior}, true
			}
		}
	}
	root, caller := s.Root(), waiter.Caller
	switch {
	case root.File == caller.File || s.Caller.File == caller.File:
		return workerRelation{root.Function, filePrior}, true
	case isBlockedProducer(waiter) && len(root.File) > 0 && path.Dir(root.File) == path.Dir(caller.File):
		return workerRelation{root.Function, packagePrior}, true
	}
	return workerRelation{}, false
}

// findWorkers returns the background goroutines, near the wait site, of which none is idle while the others wait.
func (b *builder) findWorkers(waiters group) holderGroup {
	waiter, isQueued := waiters.getTopStack(), waiters.counts.getQueuedMask()
	receiver := stacks.GetReceiver(waiter.Caller)
	// A request's child works only for that request.
	background := slices.DeleteFunc(slices.Clone(b.rows), func(r *row) bool { return r.isChild })
	candidates := groupRows(b.table, background, func(s *stacks.Stack) (workerRelation, bool) {
		if !waiter.Serving && s.Root().Function == waiter.Root().Function {
			return workerRelation{}, false
		}
		return getWorkerRelation(s, waiter, receiver)
	})
	var bestGroup holderGroup
	for _, candidate := range candidates {
		relation, _ := getWorkerRelation(candidate.getTopStack(), waiter, receiver)
		busyWorkers := b.selectBusyWorkers(candidate, relation, waiters)
		windowCounts := busyWorkers.counts.selectByMask(isQueued)
		confidence := relation.prior * windowCounts.ShareAtLeast(1)
		if nonWaiterCounts := busyWorkers.counts.selectUnqueued(waiters.counts); len(nonWaiterCounts) >= 2 &&
			relation.prior < receiverPrior {
			confidence *= 1 - 0.6*nonWaiterCounts.ShareAtLeast(max(1, windowCounts.Typical()))
		}
		if !windowCounts.isPinned() {
			confidence /= 2
		}
		if confidence >= minConfidence && confidence > bestGroup.confidence &&
			isPlausibleWorker(busyWorkers, relation, waiters) {
			evidence := ByCooccurrence
			if relation.prior == receiverPrior {
				evidence = ByReceiver
			}
			bestGroup = holderGroup{busyWorkers, profiles.Frame{Function: relation.function}, evidence, confidence}
		}
	}
	return bestGroup
}

// selectBusyWorkers returns no rows if one of the candidates is idle: it would have taken the waiters' work.
func (b *builder) selectBusyWorkers(candidate group, relation workerRelation, waiters group) group {
	isIdle := func(s *stacks.Stack) bool {
		return s.IsEventLoop() || s.IsReceiving() && s.Caller.Function == relation.function || s.IsAccepting()
	}
	idleWorkers := b.newGroup(filterRows(candidate.rows, isIdle))
	if idleWorkers.counts.selectByMask(waiters.counts.getQueuedMask()).ShareAtLeast(1) <= 0.2 {
		return b.newGroup(filterRows(candidate.rows, func(s *stacks.Stack) bool { return !isIdle(s) }))
	}
	// Where each goroutine has a channel of its own, one that is stuck on a lock blocks a sender all the same.
	if waiters.getTopStack().State == stacks.ChanSend && waiters.counts.Max() <= 2 && relation.prior == receiverPrior {
		return b.newGroup(filterRows(candidate.rows, func(s *stacks.Stack) bool { return s.Wait == stacks.OnMutex }))
	}
	return b.newGroup(nil)
}

func isPlausibleWorker(busyWorkers group, relation workerRelation, waiters group) bool {
	worker, waiter := busyWorkers.getTopStack(), waiters.getTopStack()
	isLone := busyWorkers.counts.Max() <= 1
	// Any service has a background loop that sleeps between iterations, or that reads a connection.
	isResting := worker.Wait == stacks.OnTimer && worker.Depth() == 1 && isLone ||
		worker.Wait == stacks.OnSocket && !worker.Calls("internal/poll.(*FD).Write")
	switch {
	case !isBlockedProducer(waiter):
		isLongPoll := waiter.IsEventLoop() && isLone && relation.prior < receiverPrior
		isLeaked := worker.State == stacks.ChanSend && busyWorkers.counts.Last() > waiters.counts.Last()
		// Workers take one job each, so a larger group that is blocked on a lock is not working for fewer waiters.
		outnumbersWaiters := worker.Wait == stacks.OnMutex && busyWorkers.counts.Last() > waiters.counts.Last()
		return !isResting && !isLongPoll && !isLeaked && !outnumbersWaiters
	case relation.prior == receiverPrior:
		return true
	}
	// Background senders that only accumulate are returning results to receivers that have left.
	isAccumulating := !waiters.hasRequests() && waiters.counts.NeverFalls() && (isLone || !waiters.counts.IsConstant())
	return !isAccumulating && (!isResting || !isLone)
}

// minWorkerGroup keeps a service's many one-off background loops out of the list of pools.
const minWorkerGroup = 3

// ListIdleWorkers returns the groups of workers that have no queue. They are for display, and no part of a diagnosis.
func (g *Graph) ListIdleWorkers() (pools []*Resource) {
	b := &builder{table: g.table, nodeOf: map[*row]*node{}}
	groups := groupRows(b.table, b.rows, func(s *stacks.Stack) (string, bool) {
		return s.Root().Function, !s.Serving && s.HasCaller() && !s.IsAccepting() && s.Root().Function != "main.main"
	})
	for _, workers := range groups {
		if workers.counts.Last() < minWorkerGroup || len(pools) == maxSites {
			continue
		}
		idleWorkers := b.newGroup(filterRows(workers.rows, (*stacks.Stack).IsReceiving))
		if idleWorkers.counts.Last() == 0 ||
			slices.ContainsFunc(g.Resources, func(r *Resource) bool { return r.IsWaiter(idleWorkers.getTopStack()) }) {
			continue
		}
		busyWorkers := b.newGroup(filterRows(workers.rows, func(s *stacks.Stack) bool { return !s.IsReceiving() }))
		root := workers.getTopStack().Root()
		resource := Resource{
			ID: ID("workers " + root.Function), Type: Goroutines, Name: formatName(root), Library: profiles.WorkerPool,
			State: Healthy, Usage: Usage{IdleWorkers: idleWorkers.counts.Last()},
		}
		n := b.addNode(resource, b.newGroup(nil), holderGroup{busyWorkers, root, ByLibrary, 1}, policy{})
		b.setCounts(n)
		pools = append(pools, n.Resource)
	}
	return pools
}
