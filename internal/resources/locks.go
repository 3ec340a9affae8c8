package resources

import (
	"cmp"
	"path"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// The prior confidence of each tie between a candidate holder and a lock's waiters. It is then multiplied by how
// well the candidate's presence matches the queue's.
const (
	addressPrior      = 1.0
	mutexProfilePrior = 0.95
	positionPrior     = 0.9
	wrapperPrior      = 0.75
	receiverPrior     = 0.6
	// nestedPrior is a goroutine that waits for a lock inside a method of the type, and so may hold the type's lock.
	nestedPrior = 0.45
	filePrior   = 0.35
	// idlePrior is a goroutine whose wait is usual between the iterations of a loop.
	idlePrior    = 0.25
	packagePrior = 0.2
	// minConfidence is the least for which a holder is named.
	minConfidence = 0.12
)

// lockSite is the goroutines that wait for a lock at one line.
type lockSite struct {
	waiters  group
	frame    profiles.Frame
	isQueued []bool
	// isStalled reports that no waiter has left, so that the holder has been the same goroutine throughout.
	isStalled bool
	holders   holderGroup
}

// addMutexes finds a holder for each wait site, then merges the sites that the evidence puts on one lock.
func (b *builder) addMutexes() {
	groups := groupRows(b.table, b.byWait[stacks.OnMutex], func(s *stacks.Stack) (profiles.Frame, bool) {
		return s.Site(), true
	})
	var sites []*lockSite
	for _, g := range groups {
		if len(sites) < maxSites &&
			(g.counts.Max() >= 3 || g.counts[b.recentIndex:].Typical() > 0 || g.counts.Last() > 0) {
			site := &lockSite{waiters: g, frame: g.getTopStack().Site(), isQueued: g.counts.getQueuedMask()}
			site.isStalled = b.isSingle() || b.measureQueue(g).stallDuration > 0
			sites = append(sites, site)
		}
	}
	for _, site := range sites {
		site.holders = b.findLockHolder(site, sites)
	}
	for len(sites) > 0 {
		members := []*lockSite{sites[0]}
		sites = slices.DeleteFunc(sites[1:], func(other *lockSite) bool {
			isMember := slices.ContainsFunc(members,
				func(member *lockSite) bool { return b.isSameLock(member, other) }) &&
				!slices.ContainsFunc(members, other.isChainedTo)
			if isMember {
				members = append(members, other)
			}
			return isMember
		})
		b.addMutex(members)
	}
}

func (b *builder) addMutex(sites []*lockSite) {
	var waiters []group
	var holders holderGroup
	for _, site := range sites {
		waiters = append(waiters, site.waiters)
		if site.holders.confidence > holders.confidence {
			holders = site.holders
		}
	}
	// One line can guard many instances, as in a sharded map. Each has its own holder and its own queue.
	instanceCount := b.dump.countLocks(sites[0].waiters)
	if holders.evidence == ByPosition && !isReadWriteLock(sites[0].waiters.getTopStack()) {
		instanceCount = max(instanceCount, holders.counts.selectByMask(sites[0].isQueued).Typical())
	}
	resource := Resource{Type: Mutex, Name: getLockName(sites[0].frame)}
	n := b.addNode(resource, b.mergeGroups(waiters...), holders,
		newQueuePolicy(b.thresholds.LockWaiters*max(1, instanceCount)))
	if n.waiters.counts.Last() >= b.thresholds.LockWaiters {
		b.requestProbe(event.Mutex)
	}
}

func getLockName(site profiles.Frame) string {
	return formatName(profiles.Frame{Function: cmp.Or(stacks.GetReceiver(site), site.Function)})
}

// getLockScope returns what the users of one lock have in common: a receiver type, or else a file.
func getLockScope(site profiles.Frame) string { return cmp.Or(stacks.GetReceiver(site), site.File) }

func isReadWriteLock(waiter *stacks.Stack) bool { return waiter.Calls("sync.(*RWMutex).") }

func (site *lockSite) isHeldByWaiterAt(other *lockSite) bool {
	return site.holders.exists() && slices.Contains(other.waiters.rows, site.holders.rows[0])
}

// isChainedTo reports whether the holder of one site's lock waits at the other site, for another lock. A goroutine
// that waits at the site that it holds takes one lock twice.
func (site *lockSite) isChainedTo(other *lockSite) bool {
	isChained := site.isHeldByWaiterAt(other) || other.isHeldByWaiterAt(site)
	return isChained && !site.isHeldByWaiterAt(site) && !other.isHeldByWaiterAt(other)
}

func (b *builder) isSameLock(x, y *lockSite) bool {
	if isSame, isKnown := b.dump.compareLocks(x.waiters, y.waiters); isKnown {
		return isSame
	}
	switch {
	case x.holders.exists() && y.holders.exists() && x.holders.rows[0] == y.holders.rows[0]:
		return true
	case getLockScope(x.frame) != getLockScope(y.frame):
		return false
	case !x.holders.exists() || !y.holders.exists():
		// Unrelated locks in one file are only merged if nothing moves at either.
		return x.isStalled && y.isStalled || stacks.GetReceiver(x.frame) != ""
	}
	// The holders of one exclusive lock take turns.
	for i, count := range x.holders.counts {
		if count > 0 && y.holders.counts[i] > 0 {
			return false
		}
	}
	return true
}

// lockRelation relates a candidate holder to a wait site.
type lockRelation struct {
	// frame is the candidate's function that may have taken the lock. Only a tie by position sets its line.
	frame    profiles.Frame
	prior    float64
	evidence Evidence
}

func (b *builder) findLockHolder(site *lockSite, allSites []*lockSite) holderGroup {
	finder := newLockRelationFinder(site)
	if !site.isStalled {
		finder.unlocker = b.findTopUnlocker(site.frame)
	}
	finder.addressHolders = b.dump.findAddressHolders(site.waiters)
	ties := map[*stacks.Stack]lockRelation{}
	candidates := groupRows(b.table, b.rows, func(s *stacks.Stack) (lockRelation, bool) {
		relation, isTied := finder.getRelation(s)
		if isTied {
			ties[s] = relation
		}
		return relation, isTied
	})
	var bestGroup holderGroup
	for _, candidate := range candidates {
		if b.isProvenBlocked(site.waiters) && !b.isProvenBlocked(candidate) {
			continue // a goroutine that can run would keep the lock reachable
		}
		relation := ties[candidate.getTopStack()]
		confidence := relation.prior * scoreLockHolder(site, candidate, relation)
		if confidence >= minConfidence && confidence > bestGroup.confidence {
			bestGroup = holderGroup{candidate, relation.frame, relation.evidence, confidence}
		}
	}
	switch {
	case bestGroup.exists():
		return bestGroup
	case finder.unlocker != nil:
		// Each hold is too short for a goroutine profile to catch.
		unlock := &row{stack: finder.unlocker, counts: make(Counts, len(b.times))}
		return holderGroup{b.newGroup([]*row{unlock}), finder.unlocker.Site(), ByMutexProfile, mutexProfilePrior}
	}
	return findCycleMember(site, allSites)
}

// scoreLockHolder returns how well a candidate's presence matches the queue, from 0 to 1.
func scoreLockHolder(site *lockSite, candidate group, relation lockRelation) float64 {
	windowCounts, nonWaiterCounts := candidate.counts.selectByMask(site.isQueued),
		candidate.counts.selectUnqueued(site.waiters.counts)
	rating := windowCounts.ShareAtLeast(1)
	isInferred := relation.evidence == ByReceiver || relation.evidence == ByCooccurrence
	isExclusive := windowCounts.getShare(func(count int) bool { return count > 1 }) < 0.2
	switch {
	case relation.prior >= mutexProfilePrior:
		return 1
	case site.isStalled && rating < 1 && (isInferred || candidate.counts.Last() == 0):
		return 0 // it came and went while no waiter did
	case site.isStalled && relation.prior <= filePrior && len(candidate.rows) > 1:
		return 0
	case isExclusive:
	case candidate.getTopStack().Wait == stacks.OnMutex && windowCounts.Max() > 2 && isInferred:
		return 0 // these are more waiters
	case isReadWriteLock(site.waiters.getTopStack()) || windowCounts.isSteady():
		rating *= 0.6
	case isInferred:
		return 0
	default:
		rating *= 0.3 // they have released the lock, or hold other instances
	}
	if isInferred && len(nonWaiterCounts) >= 2 {
		rating *= 1 - 0.8*nonWaiterCounts.ShareAtLeast(1)
	}
	return rating
}

// findCycleMember handles locks that are taken in opposite orders with no other tie between the two goroutines. Each
// then waits at a site of its own, alone or nearly, in one scope. The larger groups are blocked behind them.
func findCycleMember(site *lockSite, allSites []*lockSite) holderGroup {
	isLone := func(s *lockSite) bool {
		counts := s.waiters.counts.selectByMask(site.isQueued)
		return s.isStalled && counts.Last() > 0 && counts.Max() <= 2
	}
	if !isLone(site) {
		return holderGroup{}
	}
	for _, other := range allSites {
		if other != site && isLone(other) && other.frame.File == site.frame.File {
			return holderGroup{other.waiters, other.frame, ByCooccurrence, packagePrior}
		}
	}
	return holderGroup{}
}

// lockRelationFinder holds what is compared with every stack in the search for one site's holder.
type lockRelationFinder struct {
	site *lockSite
	// wrappers are the callers of the wait site, which hold the lock if the site is only a helper that takes it.
	wrappers       []profiles.Frame
	receiver       string
	unlocker       *stacks.Stack
	addressHolders map[stacks.ID]profiles.Frame
}

func newLockRelationFinder(site *lockSite) *lockRelationFinder {
	const maxWaiterStacks = 4
	f := &lockRelationFinder{site: site}
	if receiver := stacks.GetReceiver(site.frame); receiver != "" {
		f.receiver = receiver + "."
	}
	for _, waiter := range site.waiters.rows[:min(len(site.waiters.rows), maxWaiterStacks)] {
		caller := waiter.stack.Frames[min(len(waiter.stack.Frames)-1, waiter.stack.FindFunction(site.frame.Function)+1)]
		if caller.Origin() != profiles.Standard && !slices.Contains(f.wrappers, caller) {
			f.wrappers = append(f.wrappers, caller)
		}
	}
	return f
}

func (f *lockRelationFinder) getRelation(s *stacks.Stack) (lockRelation, bool) {
	site := f.site.frame
	isWaiter := s.Wait == stacks.OnMutex
	if frame, isSatisfied := f.addressHolders[s.ID]; isSatisfied && !isWaiter && !s.IsEventLoop() {
		return newLockRelation(frame, addressPrior, ByAddress)
	}
	if s.IsAccepting() || s.State == stacks.Signal || s.Role.Part == stacks.Housekeeping {
		return lockRelation{}, false
	}
	if f.unlocker != nil && !isWaiter && s.FindFunction(f.unlocker.Site().Function) >= 0 {
		return newLockRelation(f.unlocker.Site(), mutexProfilePrior, ByMutexProfile)
	}
	// A function can call itself, or a callback that calls it again, so the outermost call counts.
	if index := s.FindFunction(site.Function); index >= 0 {
		for _, frame := range slices.Backward(s.Frames[index:]) {
			if frame.Function == site.Function && frame.Line > site.Line {
				return lockRelation{frame, positionPrior, ByPosition}, true
			}
		}
		if !isWaiter {
			return lockRelation{}, false
		}
	}
	for _, wrapper := range f.wrappers {
		if line := s.Line(wrapper.Function); line > wrapper.Line && s.Site() != site {
			// A method of the lock's type that the wrapper has called since is more likely to have taken it.
			if nestedRelation, isNested := f.getNestedRelation(s); isWaiter && isNested &&
				nestedRelation.frame.Function != wrapper.Function {
				return newLockRelation(nestedRelation.frame, wrapperPrior, ByReceiver)
			}
			wrapper.Line = line
			return lockRelation{wrapper, min(wrapperPrior, f.getReceiverPrior(s, wrapper)), ByPosition}, true
		}
	}
	if isWaiter {
		return f.getNestedRelation(s)
	}
	return f.getProximityRelation(s)
}

// getReceiverPrior lowers the tie of a wrapper that is not a method of the lock's type. More often than not, such a
// caller has released the lock by the time it reaches its next line.
func (f *lockRelationFinder) getReceiverPrior(s *stacks.Stack, wrapper profiles.Frame) float64 {
	if stacks.GetReceiver(wrapper) == stacks.GetReceiver(f.site.frame) || s.Wait == stacks.OnMutex {
		return wrapperPrior
	}
	return filePrior
}

// getNestedRelation ties a goroutine that waits for a lock inside a method of the site's type.
func (f *lockRelationFinder) getNestedRelation(s *stacks.Stack) (lockRelation, bool) {
	if f.receiver == "" || !f.site.isStalled {
		return lockRelation{}, false
	}
	for depth := range s.Depth() {
		frame := s.ApplicationFrame(depth)
		if frame != s.Site() && stacks.GetReceiver(frame)+"." == f.receiver {
			return newLockRelation(frame, nestedPrior, ByReceiver)
		}
	}
	return lockRelation{}, false
}

// getProximityRelation ties a goroutine that runs a method of the site's type, or code in its file or package.
func (f *lockRelationFinder) getProximityRelation(s *stacks.Stack) (lockRelation, bool) {
	site := f.site.frame
	isInRoot := s.Depth() == 1 && !s.Serving
	isResting := isInRoot && s.State == stacks.Sleep || s.IsEventLoop()
	if index := s.Find(f.receiver); f.receiver != "" && index >= 0 {
		switch {
		case isInRoot && s.IsEventLoop():
			return lockRelation{}, false
		case isResting:
			return newLockRelation(s.Frames[index], idlePrior, ByReceiver)
		}
		return newLockRelation(s.Frames[index], receiverPrior, ByReceiver)
	}
	if !s.HasCaller() || s.Idle() && s.State != stacks.Network || s.Root().Function == "main.main" && s.Idle() {
		return lockRelation{}, false
	}
	// A lock in a struct is rarely taken outside its methods, so a sleeping loop is not blamed for a frozen one.
	if s.Wait == stacks.OnSocket && !s.Serving || f.site.isStalled && f.receiver != "" && s.State == stacks.Sleep {
		return lockRelation{}, false
	}
	for depth := range s.Depth() {
		if frame := s.ApplicationFrame(depth); frame.File == site.File {
			if isResting {
				return newLockRelation(frame, idlePrior, ByCooccurrence)
			}
			return newLockRelation(frame, filePrior, ByCooccurrence)
		}
	}
	if !isResting && !f.site.isStalled && path.Dir(s.Caller.File) == path.Dir(site.File) {
		return newLockRelation(s.Caller, packagePrior, ByCooccurrence)
	}
	return lockRelation{}, false
}

func newLockRelation(frame profiles.Frame, prior float64, evidence Evidence) (lockRelation, bool) {
	frame.Line = 0
	return lockRelation{frame, prior, evidence}, true
}

// findTopUnlocker returns the unlock stack, in the scope of site, to which the mutex profile charges most of the
// recent delay. It is nil if the profile is off or charges no one function with half.
func (b *builder) findTopUnlocker(site profiles.Frame) *stacks.Stack {
	recentProfiles := b.snapshot.Profiles(event.Mutex)
	if len(recentProfiles) == 0 || recentProfiles[len(recentProfiles)-1].Run != b.snapshot.Run {
		return nil
	}
	newestSample := recentProfiles[len(recentProfiles)-1]
	delays, samples := sumUnlockDelays(newestSample.Profile, getLockScope(site))
	if len(recentProfiles) > 1 && recentProfiles[len(recentProfiles)-2].Run == newestSample.Run {
		earlier, _ := sumUnlockDelays(recentProfiles[len(recentProfiles)-2].Profile, getLockScope(site))
		for function, delay := range earlier {
			delays[function] -= delay
		}
	}
	var total int64
	for _, delay := range delays {
		total += delay
	}
	for function, delay := range delays {
		if delay > 0 && 2*delay > total {
			return stacks.New(newestSample.Stack(samples[function]), "running")
		}
	}
	return nil
}

// sumUnlockDelays returns the delay of each unlocking function in scope, and one of its samples.
func sumUnlockDelays(p *profiles.Profile, scope string) (map[string]int64, map[string]profiles.Sample) {
	delays, samples := map[string]int64{}, map[string]profiles.Sample{}
	column := p.TypeIndex("delay")
	for _, sample := range p.Samples {
		index := slices.IndexFunc(sample.Stack, func(id profiles.FrameID) bool {
			return stacks.IsOutsidePrimitives(p.Frames[id])
		})
		if column < 0 || index < 0 {
			continue
		}
		if frame := p.Frames[sample.Stack[index]]; getLockScope(frame) == scope {
			delays[frame.Function] += sample.Values[column]
			samples[frame.Function] = sample
		}
	}
	return delays, samples
}
