package resources

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Thresholds holds the configurable limits of the classifier.
type Thresholds struct {
	// LockWaiters, PoolWaiters and SyscallGoroutines are the sustained waiters that make a resource saturated.
	LockWaiters, PoolWaiters, SyscallGoroutines int
	// LeakAfter is how long growth must last to be a confirmed leak.
	LeakAfter time.Duration
}

// Graph is the resources of one snapshot. Resource.Blocker gives its edges.
type Graph struct {
	// Resources has the faulty ones first, then those with the most waiters.
	Resources []*Resource
	// Samples is the number of recent goroutine samples, and Span the time that they cover.
	Samples int
	Span    time.Duration
	// Probes lists the evidence that would settle a suspicion.
	Probes []event.Probe
	// IsPending reports a queue that is either stalled or saturated, and needs more samples to tell which.
	IsPending bool

	table *table
}

// maxSites bounds the wait sites of one type whose holders are searched for, so that a pass is linear in the number
// of stacks. The sites with the most waiters come first.
const maxSites = 32

// node is a resource while it is being built.
type node struct {
	*Resource
	waiters group
	holders holderGroup
	blocker *node
	policy  policy
	queue   queue
}

// holderGroup is rows that hold a resource. It has no rows if no holder was found.
type holderGroup struct {
	group
	// frame is the function that acquired the resource.
	frame      profiles.Frame
	evidence   Evidence
	confidence float64
}

func (h holderGroup) exists() bool { return len(h.rows) > 0 }

type builder struct {
	*table
	snapshot   *history.Snapshot
	thresholds Thresholds
	nodes      []*node
	// nodeOf maps a waiting row to the resource that it waits for.
	nodeOf map[*row]*node
	// byWait partitions the rows.
	byWait    map[stacks.Wait][]*row
	probes    []event.Probe
	isPending bool
	dump      dumpEvidence
	// proven is the goroutines that the runtime has proved can never wake, by owner.
	proven map[profiles.Frame]StackCount
	// dialWaiters are HTTP callers that wait for a dial, although their stack is that of a wait for the pool.
	dialWaiters []*row
}

// Build finds, links and classifies the resources of a snapshot.
func Build(s *history.Snapshot, thresholds Thresholds) *Graph {
	b := &builder{
		table: newTable(s), snapshot: s, thresholds: thresholds,
		nodeOf: map[*row]*node{}, byWait: map[stacks.Wait][]*row{}, dump: readDump(s), proven: readProvenLeaks(s),
	}
	graph := &Graph{table: b.table}
	if len(b.times) > 0 {
		graph.Samples, graph.Span = len(b.times)-b.recentIndex, b.getSpan(b.recentIndex)
		b.buildNodes()
	}
	b.addLeaks()
	b.addReportedPools()
	graph.Resources, graph.Probes, graph.IsPending = b.listResources(), b.probes, b.isPending
	return graph
}

func (b *builder) buildNodes() {
	for _, r := range b.rows {
		b.byWait[r.stack.Wait] = append(b.byWait[r.stack.Wait], r)
	}
	b.addMutexes()
	b.addPools()
	b.addPeers()
	b.addSimpleResources()
	b.addChannels()
	// Linking appends the nodes of holders that wait on a channel.
	for i := 0; i < len(b.nodes); i++ {
		b.linkBlocker(b.nodes[i])
	}
	for _, n := range b.nodes {
		b.classifyNode(n)
	}
	for _, n := range b.nodes {
		b.describeNode(n)
	}
	b.mergeByCulprit()
}

func (b *builder) addNode(r Resource, waiters group, holders holderGroup, p policy) *node {
	n := &node{Resource: &r, waiters: waiters, holders: holders, policy: p, queue: b.measureQueue(waiters)}
	n.Growing, n.StallDuration = n.queue.isGrowing, n.queue.stallDuration
	b.nodes = append(b.nodes, n)
	for _, waiter := range waiters.rows {
		b.nodeOf[waiter] = n
	}
	return n
}

func (b *builder) requestProbe(probes ...event.Probe) {
	for _, probe := range probes {
		if !slices.Contains(b.probes, probe) {
			b.probes = append(b.probes, probe)
		}
	}
}

// linkBlocker adds the edge to the resource that most of n's holders wait for.
func (b *builder) linkBlocker(n *node) {
	if !n.holders.exists() {
		return
	}
	holder := n.holders.rows[0]
	if b.nodeOf[holder] == nil && holder.stack.Wait == stacks.OnChannel && len(b.nodes) < 8*maxSites {
		site := getChannelSite(holder.stack)
		isSameSite := func(s *stacks.Stack) bool { return getChannelSite(s) == site }
		b.addChannel(b.newGroup(filterRows(b.byWait[stacks.OnChannel], isSameSite)))
	}
	blocker := b.nodeOf[holder]
	if blocker == nil {
		return
	}
	blockedCount := 0
	for _, r := range n.holders.rows {
		if b.nodeOf[r] == blocker {
			blockedCount += r.total
		}
	}
	if 2*blockedCount >= n.holders.total {
		n.blocker, n.Blocker = blocker, blocker.Resource
	}
}

// getPath returns n and each blocker after it, and the index at which the path closes a cycle, or -1.
func (n *node) getPath() (path []*node, cycleStart int) {
	for ; n != nil; n = n.blocker {
		if index := slices.Index(path, n); index >= 0 {
			return path, index
		}
		path = append(path, n)
	}
	return path, -1
}

// maxListedStacks bounds Resource.Waiters and Resource.Holders, which findings retain.
const maxListedStacks = 64

// describeNode fills in the exported fields of a classified node.
func (b *builder) describeNode(n *node) {
	b.setCounts(n)
	if len(n.waiters.rows) == 0 {
		return
	}
	path, cycleStart := n.getPath()
	n.Cycle = cycleStart >= 0 && n.State == Stalled
	n.Chain = b.buildChain(path)
	n.Culprit = n.waiters.getTopStack().Caller
	if n.IsFaulty() {
		n.Culprit = b.findCulprit(n)
		n.Chain[0].Frame = selectChainFrame(n)
	}
	b.countChainWaiters(n)
}

// countChainWaiters counts the waiters that are at the first link's line, now or else at their peak.
func (b *builder) countChainWaiters(n *node) {
	isAtLink := func(s *stacks.Stack) bool { return slices.Contains(s.Frames, n.Chain[0].Frame) }
	counts := b.newGroup(filterRows(n.waiters.rows, isAtLink)).counts
	n.Chain[0].Goroutines = cmp.Or(counts.Last(), counts.Max())
}

func (b *builder) setCounts(n *node) {
	n.WaiterCounts, n.Span, n.Peak = n.waiters.counts[b.recentIndex:], b.getSpan(b.recentIndex), n.waiters.counts.Max()
	n.Requests = n.waiters.hasRequests()
	n.Waiters, n.Holders = nil, nil
	for _, r := range selectLargest(n.waiters.rows) {
		n.Waiters = append(n.Waiters, b.getStackCount(r))
	}
	if !n.holders.exists() {
		return
	}
	n.HolderCounts = n.holders.counts[b.recentIndex:]
	for _, r := range selectLargest(n.holders.rows) {
		frame := r.stack.Caller
		if index := r.stack.FindFunction(n.holders.frame.Function); index >= 0 {
			frame = r.stack.Frames[index]
		}
		n.Holders = append(n.Holders, Holder{b.getStackCount(r), frame, n.holders.evidence, n.holders.confidence})
	}
	if n.Type != Mutex && n.Capacity.Value == 0 && n.IsFaulty() {
		n.Capacity.Value = float64(n.holders.counts.selectByMask(n.waiters.counts.getQueuedMask()).Max())
	}
}

func selectLargest(rows []*row) []*row {
	sortedRows := slices.SortedFunc(slices.Values(rows), compareRows)
	return sortedRows[:min(len(sortedRows), maxListedStacks)]
}

// selectChainFrame returns the culprit if the waiters themselves run it, so that a chain does not start in a helper.
func selectChainFrame(n *node) profiles.Frame {
	if !n.holders.exists() && n.waiters.getTopStack().FindFunction(n.Culprit.Function) >= 0 {
		return n.Culprit
	}
	return n.Chain[0].Frame
}

func (b *builder) buildChain(path []*node) []Link {
	first := path[0]
	waiter := first.waiters.getTopStack()
	chain := []Link{{waiter.Subject(), waiter, 0, first.Type, ""}}
	isQueued := first.waiters.counts.getQueuedMask()
	for _, n := range path {
		if !n.holders.exists() {
			break
		}
		holder := n.holders.getTopStack()
		if slices.ContainsFunc(chain[1:], func(link Link) bool { return link.Stack == holder }) {
			break
		}
		count := max(1, n.holders.counts.selectByMask(isQueued).Typical())
		chain = append(chain, Link{getHolderFrame(n), holder, count, GetWaitType(holder), n.holders.evidence})
	}
	return chain
}

// mergeByCulprit combines faulty resources that are one fault: a peer that many paths call, or the locks of a cycle.
func (b *builder) mergeByCulprit() {
	type key struct {
		resourceType Type
		state        State
		culprit      string
	}
	slices.SortStableFunc(b.nodes, func(x, y *node) int { return y.waiters.total - x.waiters.total })
	nodesByKey := map[key]*node{}
	replacements := map[*Resource]*Resource{}
	b.nodes = slices.DeleteFunc(b.nodes, func(n *node) bool {
		if !n.IsFaulty() {
			return false
		}
		k := key{n.Type, n.State, n.Culprit.Function}
		first := nodesByKey[k]
		if first == nil {
			nodesByKey[k] = n
			return false
		}
		first.waiters = b.mergeGroups(first.waiters, n.waiters)
		b.setCounts(first)
		b.countChainWaiters(first)
		replacements[n.Resource] = first.Resource
		for _, waiter := range n.waiters.rows {
			b.nodeOf[waiter] = first
		}
		return true
	})
	for _, n := range b.nodes {
		n.Blocker = cmp.Or(replacements[n.Blocker], n.Blocker)
	}
}

// listResources orders the resources and gives each a distinct ID.
func (b *builder) listResources() []*Resource {
	var allResources []*Resource
	for _, n := range b.nodes {
		if n.State != Idle || n.Library != "" {
			allResources = append(allResources, n.Resource)
		}
	}
	getRank := func(r *Resource) int {
		if r.IsFaulty() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(allResources, func(x, y *Resource) int {
		return cmp.Or(getRank(x)-getRank(y), y.WaiterCounts.Typical()-x.WaiterCounts.Typical())
	})
	used := map[ID]bool{}
	for _, r := range allResources {
		if (r.Type == Peer || r.Type == Client) && r.Culprit.Function != "" {
			r.Name = formatName(r.Culprit)
		}
		r.ID = ID(string(r.Type) + " " + r.Name)
		if used[r.ID] {
			r.Name += " at " + r.Culprit.Location()
			r.ID = ID(string(r.Type) + " " + r.Name)
		}
		used[r.ID] = true
	}
	return allResources
}

// CountGoroutines returns the number of matching goroutines in each recent sample.
func (g *Graph) CountGoroutines(matches stacks.Predicate) Counts {
	return g.table.selectGroup(matches).counts[g.table.recentIndex:]
}

// SelectStacks sums the matching goroutines over the recent samples, so that a frequent stack outweighs a chance one.
func (g *Graph) SelectStacks(matches stacks.Predicate) stacks.Weights {
	weights := stacks.Weights{Exposure: float64(g.Samples)}
	for _, r := range filterRows(g.table.rows, matches) {
		total := r.counts[g.table.recentIndex:].getSum()
		if total > 0 {
			weights.Items = append(weights.Items, stacks.Weighted{Stack: r.stack, Value: float64(total)})
		}
	}
	return weights
}

// EntryGroup is the background goroutines that share their outermost application function.
type EntryGroup struct {
	Entry  profiles.Frame
	Counts Counts
}

// GroupByEntryFunction returns the groups that reach minCount goroutines in the recent samples, or in any sample that
// is up to maxAge older than the newest. It omits the goroutines that read a connection.
func (g *Graph) GroupByEntryFunction(maxAge time.Duration, minCount int) (entries []EntryGroup) {
	t, first := g.table, g.table.recentIndex
	for first > 0 && t.getSpan(first-1) <= maxAge {
		first--
	}
	isBackground := func(s *stacks.Stack) bool { return s.HasCaller() && !s.Serving && s.Wait != stacks.OnSocket }
	// The sum of the rows' peaks bounds a group's peak, and rules out most groups cheaply.
	peaks := map[string]int{}
	for _, r := range t.rows {
		if isBackground(r.stack) {
			peaks[r.stack.Root().Function] += r.counts[first:].Max()
		}
	}
	for _, candidate := range groupRows(t, t.rows, func(s *stacks.Stack) (string, bool) {
		return s.Root().Function, isBackground(s) && peaks[s.Root().Function] >= minCount
	}) {
		if counts := candidate.counts[first:]; counts.Max() >= minCount {
			entries = append(entries, EntryGroup{candidate.getTopStack().Root(), counts})
		}
	}
	return entries
}
