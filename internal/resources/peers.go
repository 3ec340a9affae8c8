package resources

import (
	"slices"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// minStalledCallers is more than the watches and long polls that a service keeps open on purpose.
const minStalledCallers = 8

// addPeers makes a resource of each call path with many callers. Stacks do not show a peer's address, and healthy
// callers of a shared helper must not mask a stalled one.
func (b *builder) addPeers() {
	var rows []*row
	for _, wait := range []stacks.Wait{stacks.OnPeer, stacks.OnSocket, stacks.OnClient, stacks.OnFile} {
		for _, r := range b.byWait[wait] {
			if b.isAwaitingPeer(r) {
				rows = append(rows, r)
			}
		}
	}
	if 2*b.selectResolverRows().total < b.newGroup(b.dialWaiters).total {
		rows = append(rows, b.dialWaiters...)
	}
	for _, callers := range b.groupByPathThenCaller(rows, minStalledCallers) {
		resource := Resource{Type: Peer, Name: formatName(callers.getTopStack().Caller)}
		if callers.getTopStack().Wait == stacks.OnClient {
			resource.Type = Client
		}
		p := policy{stalledAt: minStalledCallers, isRemote: true}
		if callers.getTopStack().Serving && resource.Type == Peer {
			p.recurringAt = max(largeQueue, 4*callers.counts.Typical())
		}
		if !b.isHijacked(callers) {
			b.addNode(resource, callers, holderGroup{}, p)
		}
	}
	b.addIncompleteResponses()
}

// addIncompleteResponses adds the callers that read a response body to its end. Few watches and long polls do, so one
// caller is enough for a stall.
func (b *builder) addIncompleteResponses() {
	var rows []*row
	for _, r := range b.byWait[stacks.OnPeer] {
		if b.nodeOf[r] == nil && r.stack.HasCaller() && r.stack.IsDrainingBody() {
			rows = append(rows, r)
		}
	}
	paths := groupRows(b.table, rows, getPathID)
	for _, callers := range paths[:min(len(paths), maxSites)] {
		if b.measureQueue(callers).stallDuration > 0 {
			resource := Resource{Type: Peer, Name: formatName(callers.getTopStack().Caller)}
			resource.Ambiguous = !callers.hasRequests() && !b.hasBeenIdle(callers.getTopStack().Root())
			b.addNode(resource, callers, holderGroup{}, policy{stalledAt: 1, isRemote: true})
		}
	}
}

// hasBeenIdle reports whether a goroutine with this entry function has been seen to wait for work.
func (b *builder) hasBeenIdle(entry profiles.Frame) bool {
	isIdle := func(g history.Group) bool {
		return g.Stack.Caller.Function == entry.Function && (g.Stack.IsReceiving() || g.Stack.IsEventLoop())
	}
	return slices.ContainsFunc(b.snapshot.GoroutineSamples(maxSampleAge), func(s history.GoroutineSample) bool {
		return slices.ContainsFunc(s.Groups, isIdle)
	})
}

func (b *builder) isAwaitingPeer(r *row) bool {
	s := r.stack
	switch {
	case !s.HasCaller() || s.Streaming || s.Calls("net/http/httputil.(*ReverseProxy).copyResponse"):
		return false
	case s.Wait == stacks.OnFile:
		return r.isRequest && s.State == stacks.Network
	case s.Wait == stacks.OnSocket:
		// A background goroutine that reads a connection is waiting for work.
		return r.isRequest || s.Calls("internal/poll.(*FD).Write")
	}
	// A background goroutine that reads a response body or a stream is a watch.
	return r.isRequest || !s.IsReadingBody() && !s.Calls("google.golang.org/grpc.(*clientStream).")
}

// isHijacked reports whether the callers are handlers that have taken over their connection and wait for its client.
// They have no watcher goroutine. Handlers whose clients have disconnected have none either, but they accumulate.
func (b *builder) isHijacked(callers group) bool {
	s := callers.getTopStack()
	isReadingSocket := s.Wait == stacks.OnSocket || s.Wait == stacks.OnClient && !s.Calls("net/http.(*body).")
	if !isReadingSocket || !s.ServesHTTP1() || s.Calls("internal/poll.(*FD).Write") {
		return false
	}
	return s.Wait == stacks.OnClient || 2*b.countUnwatchedRequests() >= callers.counts.Last() && !b.hasDialed(s)
}

// hasDialed reports whether the heap profile shows a dial under the handler of s.
func (b *builder) hasDialed(s *stacks.Stack) bool {
	return b.visitAllocationStacks(s.Caller.Function, func(other *stacks.Stack) bool { return other.IsDialing() })
}

// countUnwatchedRequests returns the HTTP/1 requests in the newest sample that have no watcher goroutine: their
// client has disconnected, their connection is hijacked or their body is unread.
func (b *builder) countUnwatchedRequests() int {
	count := 0
	for _, r := range b.rows {
		switch {
		case r.stack.Serving && r.stack.ServesHTTP1():
			count += r.counts.Last()
		case r.stack.Role.Part == stacks.Housekeeping && r.stack.WatchesRequest():
			count -= r.counts.Last()
		}
	}
	return max(0, count)
}

// groupByPathThenCaller returns each call path that reaches minCount goroutines, and the remaining paths of each
// caller if together they do.
func (b *builder) groupByPathThenCaller(rows []*row, minCount int) []group {
	var groups []group
	var remainder []*row
	for _, path := range groupRows(b.table, rows, getPathID) {
		if path.counts.Max() >= minCount && len(groups) < maxSites {
			groups = append(groups, path)
		} else {
			remainder = append(remainder, path.rows...)
		}
	}
	for _, caller := range groupRows(b.table, remainder, getCallerFunction) {
		if caller.counts.Max() >= minCount && len(groups) < 2*maxSites {
			groups = append(groups, caller)
		}
	}
	return groups
}

func getCallerFunction(s *stacks.Stack) (string, bool) { return s.Caller.Function, true }

// selectResolverRows omits the resolver's own goroutines, of which each lookup has several.
func (b *builder) selectResolverRows() group {
	return b.newGroup(filterRows(b.byWait[stacks.OnResolver], func(s *stacks.Stack) bool {
		return s.HasCaller() || s.Role.Part == stacks.Dialer
	}))
}

// addSimpleResources adds the resources that no goroutine holds: the resolver, rate limiters and the kernel.
func (b *builder) addSimpleResources() {
	queuePolicy := newQueuePolicy(b.thresholds.PoolWaiters)
	queuePolicy.stalledAt = 0
	if resolvers := b.selectResolverRows(); resolvers.total > 0 {
		// The callers name the culprit. The goroutines that dial for them have no application frame.
		if dialers := b.newGroup(b.dialWaiters); 2*resolvers.total >= dialers.total && dialers.total > 0 {
			direct := filterRows(resolvers.rows, func(s *stacks.Stack) bool { return s.Role.Part != stacks.Dialer })
			resolvers = b.mergeGroups(group{rows: direct}, dialers)
		}
		b.addNode(Resource{Type: Resolver, Name: "DNS"}, resolvers, holderGroup{}, queuePolicy)
	}
	limiters := groupRows(b.table, b.byWait[stacks.OnLimiter], getCallerFunction)
	for _, waiters := range limiters[:min(len(limiters), maxSites)] {
		resource := Resource{Type: RateLimiter, Name: formatName(waiters.getTopStack().Subject()),
			Library: profiles.RateLimiter}
		b.addNode(resource, waiters, holderGroup{}, queuePolicy)
	}
	b.addSystemCalls()
}

func (b *builder) addSystemCalls() {
	// On a large machine, several quick calls for each busy core are under way at any moment.
	const quickCallsPerCore = 3
	minWaiters := max(b.thresholds.SyscallGoroutines, int(quickCallsPerCore*b.getCPUCores()))
	p := policy{saturatedAt: minWaiters, recurringAt: 2 * minWaiters}
	groups := groupRows(b.table, filterRows(b.byWait[stacks.OnFile], (*stacks.Stack).HoldsThread), getCallerFunction)
	isLarge := func(g group) bool { return g.counts.Max() >= minWaiters }
	if len(groups) > 0 && !slices.ContainsFunc(groups, isLarge) {
		groups = []group{b.mergeGroups(groups...)}
	}
	for _, waiters := range groups {
		if isLarge(waiters) {
			b.addNode(Resource{Type: File, Name: formatName(waiters.getTopStack().Subject())}, waiters, holderGroup{},
				p)
		}
	}
}
