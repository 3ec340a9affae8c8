package resources

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles/stacks"
)

const (
	// window holds several periods of an intermittent fault, and the time before a fault that has just begun.
	window     = 45 * time.Second
	maxSamples = 96
	// RecentWindow is how long a state must mostly hold to count as the present state.
	RecentWindow = 8 * time.Second
	// A burst can fill two or three samples, so the recent ones number at least minRecentSamples and span at least
	// minRecentSpan. Where the budget makes samples rare, they reach back as far as maxSampleAge.
	minRecentSamples = 4
	minRecentSpan    = 1500 * time.Millisecond
	maxSampleAge     = 5 * time.Minute
	// fileInterval is assumed between loose files, which people take seconds to minutes apart.
	fileInterval = 10 * time.Second
)

// table has the count of each stack in each goroutine sample of the window.
type table struct {
	times []time.Time
	// recentIndex is the index of the first recent sample.
	recentIndex int
	rows        []*row
	// fromFiles reports that the samples are loose files, whose times are nominal.
	fromFiles bool
}

type row struct {
	stack  *stacks.Stack
	counts Counts
	total  int
	// isRequest reports that the goroutines serve a request, or were started by one that waits for them.
	isRequest bool
	// isChild reports that they run a closure of a function in which a request waits.
	isChild bool
}

func newTable(s *history.Snapshot) *table {
	samples, recentIndex := selectSamples(s)
	t := &table{recentIndex: recentIndex, fromFiles: s.FromFiles()}
	if len(samples) == 0 {
		return t
	}
	rowCount := len(samples[len(samples)-1].Groups)
	byID := make(map[stacks.ID]*row, rowCount)
	for i, sample := range samples {
		t.times = append(t.times, sample.At)
		if t.fromFiles {
			t.times[i] = samples[0].At.Add(time.Duration(i) * fileInterval)
		}
		for _, g := range sample.Groups {
			r := byID[g.Stack.ID]
			if r == nil {
				r = &row{stack: g.Stack, counts: make(Counts, len(samples)), isRequest: g.Stack.Serving}
				byID[g.Stack.ID] = r
				t.rows = append(t.rows, r)
			}
			r.counts[i] += g.Count
			r.total += g.Count
		}
	}
	t.markChildrenOfRequests()
	return t
}

func selectSamples(s *history.Snapshot) (samples []history.GoroutineSample, recentIndex int) {
	samples = s.GoroutineSamples(maxSampleAge)
	if len(samples) == 0 || s.FromFiles() {
		return samples[max(0, len(samples)-maxSamples):], 0
	}
	newestTime := samples[len(samples)-1].At
	findFirstWithin := func(age time.Duration) int {
		return slices.IndexFunc(samples, func(g history.GoroutineSample) bool { return newestTime.Sub(g.At) <= age })
	}
	recentIndex = max(0, min(findFirstWithin(RecentWindow), len(samples)-minRecentSamples))
	// A replica is sampled in bursts, whose samples may be too close together.
	for recentIndex > 0 && newestTime.Sub(samples[recentIndex].At) < minRecentSpan {
		recentIndex--
	}
	first := max(min(recentIndex, findFirstWithin(window)), len(samples)-maxSamples)
	return samples[first:], max(0, recentIndex-first)
}

// markChildrenOfRequests marks the goroutines that run a closure of a function in which a request waits.
func (t *table) markChildrenOfRequests() {
	parents := stacks.Parents{}
	for _, r := range t.rows {
		parents.Add(r.stack)
	}
	for _, r := range t.rows {
		r.isChild = parents.FindParent(r.stack) != ""
		r.isRequest = r.isRequest || r.isChild
	}
}

// isSingle reports whether there is only one moment to judge, as with one dump.
func (t *table) isSingle() bool { return len(t.times) == 1 }

// getSpan returns the time from sample index first to the newest sample.
func (t *table) getSpan(first int) time.Duration { return t.times[len(t.times)-1].Sub(t.times[first]) }

// group is a set of rows, largest first, with their combined counts.
type group struct {
	rows   []*row
	counts Counts
	total  int
}

func (t *table) newGroup(rows []*row) group {
	g := group{rows: rows, counts: make(Counts, len(t.times))}
	for i, r := range rows {
		g.total += r.total
		for sample, count := range r.counts {
			g.counts[sample] += count
		}
		// Only the first row must be in order, and sorting thousands would dominate a pass.
		if compareRows(r, rows[0]) < 0 {
			rows[0], rows[i] = r, rows[0]
		}
	}
	return g
}

func compareRows(a, b *row) int {
	if a.total != b.total {
		return b.total - a.total
	}
	return stacks.Compare(a.stack, b.stack)
}

// getTopStack returns the stack of the largest row. The group must not be empty.
func (g group) getTopStack() *stacks.Stack { return g.rows[0].stack }

func (g group) hasRequests() bool {
	requestCount := 0
	for _, r := range g.rows {
		if r.isRequest {
			requestCount += r.total
		}
	}
	return requestCount > 0 && 20*requestCount >= g.total
}

func (t *table) selectGroup(matches stacks.Predicate) group {
	return t.newGroup(filterRows(t.rows, matches))
}

func filterRows(rows []*row, matches stacks.Predicate) []*row {
	var selectedRows []*row
	for _, r := range rows {
		if matches(r.stack) {
			selectedRows = append(selectedRows, r)
		}
	}
	return selectedRows
}

// groupRows partitions rows by key, largest group first. It omits the rows for which getKey reports false.
func groupRows[K comparable](t *table, rows []*row, getKey func(*stacks.Stack) (K, bool)) []group {
	indexes := map[K]int{}
	var members [][]*row
	for _, r := range rows {
		key, included := getKey(r.stack)
		if !included {
			continue
		}
		index, isListed := indexes[key]
		if !isListed {
			index = len(members)
			indexes[key] = index
			members = append(members, nil)
		}
		members[index] = append(members[index], r)
	}
	groups := make([]group, len(members))
	for i, rows := range members {
		groups[i] = t.newGroup(rows)
	}
	slices.SortFunc(groups, func(a, b group) int {
		if a.total != b.total {
			return cmp.Compare(b.total, a.total)
		}
		return stacks.Compare(a.getTopStack(), b.getTopStack())
	})
	return groups
}

func (t *table) mergeGroups(groups ...group) group {
	var rows []*row
	isListed := map[*row]bool{}
	for _, g := range groups {
		for _, r := range g.rows {
			if !isListed[r] {
				isListed[r] = true
				rows = append(rows, r)
			}
		}
	}
	return t.newGroup(rows)
}

func (t *table) getStackCount(r *row) StackCount {
	return StackCount{r.stack, r.counts.Last(), float64(r.total) / float64(len(t.times))}
}
