package resources

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/stacks"
)

// dumpEvidence is what a full dump adds to goroutine profiles: wait times and addresses.
type dumpEvidence struct {
	groups []goroutinedump.Group
	// isFinal reports that the runtime or a test timeout ended the process because it was blocked.
	isFinal bool
}

const (
	// maxDumpAge is how long a live target's dump is assumed to describe it.
	maxDumpAge = 30 * time.Second
	// maxSiteDepth is more frames than any blocking primitive has above its wait site.
	maxSiteDepth = 12
	// maxLockOffset is how far into a struct, in bytes, its mutex is assumed to be at most.
	maxLockOffset = 512
)

func readDump(s *history.Snapshot) dumpEvidence {
	dump, found := s.Dump()
	if !found || dump.Run != s.Run || !s.FromFiles() && s.At.Sub(dump.At) > maxDumpAge {
		return dumpEvidence{}
	}
	isFinal := strings.HasSuffix(dump.Panic, "asleep - deadlock!") || strings.Contains(dump.Panic, "test timed out")
	return dumpEvidence{dump.Groups, isFinal}
}

// findGroups returns the dump's groups that wait at the same site, for the same caller, as the largest row.
func (d dumpEvidence) findGroups(waiters group) []goroutinedump.Group {
	if len(waiters.rows) == 0 {
		return nil
	}
	waiter := waiters.getTopStack()
	var matchingGroups []goroutinedump.Group
	for _, g := range d.groups {
		isAtSite := slices.Contains(g.Stack[:min(len(g.Stack), maxSiteDepth)], waiter.Site())
		if isAtSite && slices.Contains(g.Stack, waiter.Subject()) {
			matchingGroups = append(matchingGroups, g)
		}
	}
	return matchingGroups
}

// hasLongWait reports whether the dump shows a waiter that has been blocked for a minute or more.
func (d dumpEvidence) hasLongWait(waiters group) bool {
	return slices.ContainsFunc(d.findGroups(waiters), func(g goroutinedump.Group) bool { return g.LongestWait > 0 })
}

func (d dumpEvidence) countWaitersByLock(waiters group) map[uint64]int {
	counts := map[uint64]int{}
	for _, g := range d.findGroups(waiters) {
		for address, count := range g.WaitersByLock {
			counts[address] += count
		}
	}
	return counts
}

// countLocks returns the number of equally contended locks that would have the waiters' longest queue, or 0 if the
// dump has no addresses.
func (d dumpEvidence) countLocks(waiters group) int {
	total, maxLength := 0, 1
	for _, count := range d.countWaitersByLock(waiters) {
		total, maxLength = total+count, max(maxLength, count)
	}
	return total / maxLength
}

// compareLocks reports whether two sites wait for a common mutex, and whether the dump has the addresses to tell.
func (d dumpEvidence) compareLocks(x, y group) (isSame, isKnown bool) {
	first, second := d.countWaitersByLock(x), d.countWaitersByLock(y)
	for address := range first {
		isSame = isSame || second[address] > 0
	}
	return isSame, len(first) > 0 && len(second) > 0
}

// findAddressHolders returns the stacks, by ID, that run a method whose receiver contains the waiters' mutex, each
// with that method's frame.
func (d dumpEvidence) findAddressHolders(waiters group) map[stacks.ID]profiles.Frame {
	counts := d.countWaitersByLock(waiters)
	if len(counts) == 0 {
		return nil
	}
	compareByCount := func(x, y uint64) int { return counts[x] - counts[y] }
	address := slices.MaxFunc(slices.Sorted(maps.Keys(counts)), compareByCount)
	receiverType := stacks.GetReceiver(waiters.getTopStack().Site())
	holders := map[stacks.ID]profiles.Frame{}
	for _, g := range d.groups {
		for i, receiver := range g.Receivers {
			containsLock := receiver != 0 && receiver <= address && address-receiver < maxLockOffset
			// Neighbouring objects are as close as fields, so anything but an exact match needs the same type too.
			frameType := stacks.GetReceiver(g.Stack[i])
			if containsLock && frameType != "" && (receiver == address || frameType == receiverType) {
				holders[stacks.New(g.Stack, g.State).ID] = g.Stack[i]
				break
			}
		}
	}
	return holders
}
