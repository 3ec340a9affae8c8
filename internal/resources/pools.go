package resources

import (
	"slices"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// libraryRows is the goroutines of all pools of one library. Stacks do not show which pool a goroutine uses.
type libraryRows struct {
	kind                                                               profiles.PoolKind
	waiters, holders, transactions, dialers, connections, unreadBodies group
	// instanceCount is the number of pools, or 0 if the library does not show it.
	instanceCount int
}

// callerClass is the waiters that reach a pool by one call path, and the holders that took the same path.
type callerClass struct {
	waiters, holders group
	// nestedGroup is the holders that wait for a second slot.
	nestedGroup group
	isStalled   bool
}

// maxCallerClasses bounds the call paths that are compared with every holder. The rest share the last class.
const maxCallerClasses = 16

func (b *builder) addPools() {
	libraries := groupRows(b.table, b.rows, func(s *stacks.Stack) (profiles.PoolKind, bool) {
		isServer := s.Role.Part == stacks.Accepted || s.Role.Part == stacks.Housekeeping && !s.RepresentsPool()
		return s.Role.Pool, s.Role.Part != stacks.NoPart && !isServer && stacks.GetSlotName(s.Role.Pool) != ""
	})
	for _, rows := range libraries {
		library := b.newLibraryRows(rows)
		for i, classes := range b.partitionByPool(library) {
			b.addPool(library, classes, i == 0)
		}
	}
}

func (b *builder) newLibraryRows(poolUsers group) libraryRows {
	selectPart := func(part stacks.Part) group {
		return b.newGroup(filterRows(poolUsers.rows, func(s *stacks.Stack) bool { return s.Role.Part == part }))
	}
	library := libraryRows{
		kind: poolUsers.getTopStack().Role.Pool, waiters: selectPart(stacks.Waiter), holders: selectPart(stacks.Holder),
		transactions: selectPart(stacks.Transaction), dialers: selectPart(stacks.Dialer),
		connections: selectPart(stacks.Connection), unreadBodies: selectPart(stacks.UnreadBody),
		instanceCount: selectPart(stacks.Housekeeping).counts.Last(),
	}
	// net/http dials in a goroutine of its own, while the caller waits as it does for a full pool.
	if library.kind == profiles.HTTPPool && 2*library.dialers.total >= library.waiters.total {
		b.dialWaiters, library.waiters = library.waiters.rows, b.newGroup(nil)
	}
	return library
}

// partitionByPool returns the caller classes of each pool that the evidence separates. The first has the remainder.
func (b *builder) partitionByPool(library libraryRows) [][]callerClass {
	classes := b.listCallerClasses(library)
	isQueued := func(c callerClass) bool {
		return c.waiters.counts[b.recentIndex:].Typical() >= b.thresholds.PoolWaiters
	}
	// The holders of a full pool are constant in total. Paths that share a pool trade its slots.
	hasOwnPool := func(c callerClass) bool { return isQueued(c) && c.holders.counts[b.recentIndex:].isSteady() }
	// Every path that uses a pool advances when the pool does.
	isLeftBehind := func(c callerClass) bool { return c.isStalled && c.holders.total == c.nestedGroup.total }
	isAdvancing := func(c callerClass) bool { return isQueued(c) && !c.isStalled && c.holders.total > 0 }

	pools := [][]callerClass{nil}
	var stalledClasses []callerClass
	separateOwn := library.instanceCount != 1 && !b.isSingle() && countClasses(classes, hasOwnPool) >= 2
	separateStalled := library.instanceCount > 1 && slices.ContainsFunc(classes, isAdvancing)
	for _, class := range classes {
		switch {
		case separateStalled && isLeftBehind(class):
			stalledClasses = append(stalledClasses, class)
		case separateOwn && hasOwnPool(class) && len(pools[0]) > 0:
			pools = append(pools, []callerClass{class})
		default:
			pools[0] = append(pools[0], class)
		}
	}
	if len(stalledClasses) > 0 {
		pools = append(pools, stalledClasses)
	}
	return pools
}

func countClasses(classes []callerClass, matches func(callerClass) bool) (count int) {
	for _, class := range classes {
		if matches(class) {
			count++
		}
	}
	return count
}

func (b *builder) listCallerClasses(library libraryRows) []callerClass {
	type path struct {
		id   stacks.ID
		line int
	}
	groups := groupRows(b.table, library.waiters.rows, func(s *stacks.Stack) (path, bool) {
		return path{s.PathID, s.Caller.Line}, true
	})
	if len(groups) > maxCallerClasses {
		groups = append(groups[:maxCallerClasses-1], b.mergeGroups(groups[maxCallerClasses-1:]...))
	}
	classes := make([]callerClass, len(groups))
	for i, waiters := range groups {
		waiter := waiters.getTopStack()
		holders := filterRows(library.holders.rows, func(s *stacks.Stack) bool {
			return s.PathID == waiter.PathID || findFramePast(s, waiter).Function != ""
		})
		var nestedRows []*row
		if waiter.RetainsConnection() {
			// A transaction or a result set keeps its connection across other work, and across a second acquire.
			pastRows := filterRows(b.rows, func(s *stacks.Stack) bool {
				return findFramePast(s, waiter).Function != ""
			})
			nestedRows = filterRows(pastRows, func(s *stacks.Stack) bool { return s.Role == waiter.Role })
			holders = append(holders, pastRows...)
		}
		classes[i] = callerClass{waiters, b.mergeGroups(group{rows: holders}), b.newGroup(nestedRows), false}
		classes[i].isStalled = b.measureQueue(waiters).stallDuration >= minStall
	}
	return classes
}

// findFramePast returns the frame at which s is further on in waiter's caller, or in that caller's caller, having
// come by the same path. It returns the zero Frame if s is not.
func findFramePast(s, waiter *stacks.Stack) profiles.Frame {
	for depth := range min(2, waiter.Depth()) {
		frame, offset := waiter.ApplicationFrame(depth), s.Depth()-waiter.Depth()
		ownFrame := s.ApplicationFrame(depth + offset)
		if ownFrame.Function != frame.Function || ownFrame.Line <= frame.Line {
			continue
		}
		outer := depth + 1
		for outer < waiter.Depth() && s.ApplicationFrame(outer+offset) == waiter.ApplicationFrame(outer) {
			outer++
		}
		if outer == waiter.Depth() {
			return ownFrame
		}
	}
	return profiles.Frame{}
}

func (b *builder) addPool(library libraryRows, classes []callerClass, isRemainder bool) {
	var waiterGroups []group
	for _, class := range classes {
		waiterGroups = append(waiterGroups, class.waiters)
	}
	waiters := b.mergeGroups(waiterGroups...)
	holders := b.findPoolHolders(library, classes, waiters)
	resource := Resource{Type: Pool, Name: string(library.kind), Library: library.kind}
	if isRemainder || !holders.exists() || holders.evidence != ByLibrary {
		resource.Usage = b.measureUsage(library, holders)
	}
	p := newQueuePolicy(b.thresholds.PoolWaiters)
	p.isCancellable = true
	isQueued := waiters.counts.getQueuedMask()
	switch library.kind {
	case profiles.SQLPool, profiles.PgxPool:
		p.stalledAt = 2
	case stacks.ListenerPool:
		p = policy{saturatedAt: 1}
		for _, r := range waiters.rows {
			r.isRequest = true
		}
	case profiles.HTTPPool:
		if library.unreadBodies.counts[b.recentIndex:].Typical() == 0 {
			p.stalledAt = 0
		}
		// A caller that has been handed a connection shows as waiting until it runs. The pool is not full then.
		isFull := holders.exists() && holders.counts.selectByMask(isQueued).isPinned()
		if !isFull && waiters.counts.Max() <= library.connections.counts.Max() {
			p.saturatedAt, p.recurringAt = 0, 0
		}
	default:
		// These libraries have holders that their stacks do not show, such as open streams and subscriptions.
		p.stalledAt = 0
	}
	b.addNode(resource, waiters, holders, p)
}

func (b *builder) measureUsage(library libraryRows, holders holderGroup) Usage {
	usage := Usage{
		Transactions: library.transactions.counts.Last(), DialingCount: library.dialers.counts.Last(),
		Connections: library.connections.counts.Last(), UnreadBodies: library.unreadBodies.counts.Last(),
	}
	usage.IdleTransactions = usage.Transactions
	for i := b.recentIndex; i < len(b.times); i++ {
		idleCount := library.transactions.counts[i]
		if holders.exists() && holders.getTopStack().Wait != stacks.OnPool {
			idleCount -= holders.counts[i]
		}
		usage.IdleTransactions = max(0, min(usage.IdleTransactions, idleCount))
	}
	return usage
}

// findPoolHolders returns the goroutines that hold the slots for which waiters queue. While a pool has a queue, every
// path that uses it spends time waiting. A path that holds a slot but never waits uses another pool, unless it
// acquired its slot before the queue formed and has kept it.
func (b *builder) findPoolHolders(library libraryRows, classes []callerClass, waiters group) holderGroup {
	if len(waiters.rows) == 0 {
		return holderGroup{group: library.holders, evidence: ByLibrary, confidence: 1}
	}
	var ownGroups []group
	for _, class := range classes {
		ownGroups = append(ownGroups, class.holders)
	}
	activeHolders := b.newGroup(filterRows(b.mergeGroups(ownGroups...).rows, func(s *stacks.Stack) bool {
		return s.Role != waiters.getTopStack().Role
	}))
	isQueued := waiters.counts.getQueuedMask()
	switch {
	case library.instanceCount == 1:
		activeHolders = b.mergeGroups(activeHolders, library.holders)
	case !activeHolders.counts.selectByMask(isQueued).isPinned():
		activeHolders = b.mergeGroups(activeHolders, b.findLongHolders(library, waiters))
	}
	// A holder that was only seen before the queue formed says nothing about it.
	start := min(b.measureQueue(waiters).start+1, len(b.times)-1)
	if activeHolders.counts[max(start, b.recentIndex):].Max() > 0 ||
		waiters.counts.Last() == 0 && activeHolders.total > 0 {
		return holderGroup{group: activeHolders, evidence: ByLibrary, confidence: 0.9}
	}
	for _, class := range classes {
		if class.nestedGroup.counts.Last() > 0 {
			return holderGroup{class.nestedGroup,
				findFramePast(class.nestedGroup.getTopStack(), class.waiters.getTopStack()),
				ByPosition, 0.9}
		}
	}
	return b.findTransactionOwners(library)
}

// findLongHolders returns the holders, on paths that do not wait, that were there throughout the queue.
func (b *builder) findLongHolders(library libraryRows, waiters group) group {
	isQueued := waiters.counts.getQueuedMask()
	hasNoProgress := b.isSingle() || b.measureQueue(waiters).stallDuration > 0
	transactionCount := library.transactions.counts.selectByMask(isQueued).Typical()
	var steadyGroups, sameHelper []group
	for _, candidate := range groupRows(b.table, library.holders.rows, getPathID) {
		windowCounts := candidate.counts.selectByMask(isQueued)
		// Open transactions that no holder accounts for explain a frozen queue better than a busy neighbour does.
		isOutweighed := hasNoProgress && transactionCount > 0 && windowCounts.Typical() != transactionCount
		if windowCounts.isSteady() && windowCounts.ShareAtLeast(1) >= 0.9 && !isOutweighed {
			steadyGroups = append(steadyGroups, candidate)
		} else if !hasNoProgress && candidate.getTopStack().Caller == waiters.getTopStack().Caller {
			sameHelper = append(sameHelper, candidate)
		}
	}
	// One helper can serve several pools, so sharing it with the waiters is the weaker evidence.
	if len(steadyGroups) > 0 {
		return b.mergeGroups(steadyGroups...)
	}
	return b.mergeGroups(sameHelper...)
}

func getPathID(s *stacks.Stack) (stacks.ID, bool) { return s.PathID, true }

// findTransactionOwners returns goroutines that are busy outside the library and exactly as many as the open
// transactions, in every recent sample.
func (b *builder) findTransactionOwners(library libraryRows) holderGroup {
	transactions := library.transactions.counts[b.recentIndex:]
	if transactions.Typical() < 2 {
		return holderGroup{}
	}
	owners := filterRows(b.rows, func(s *stacks.Stack) bool {
		return s.HasCaller() && !s.Idle() && s.Role.Pool != library.kind && s.Wait != stacks.OnChannel
	})
	for _, owner := range groupRows(b.table, owners, getPathID) {
		if slices.Equal(owner.counts[b.recentIndex:], transactions) {
			return holderGroup{owner, owner.getTopStack().Caller, ByCooccurrence, 0.5}
		}
	}
	return holderGroup{}
}
