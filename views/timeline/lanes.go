package timeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/views/ui"
)

// ordering is a way to sort goroutines: by the time that they spent in some activities.
type ordering struct {
	name       string
	activities []exectrace.Activity
}

var orderings = []ordering{
	{"busiest first", []exectrace.Activity{exectrace.Running, exectrace.Runnable, exectrace.InSyscall,
		exectrace.GCWork}},
	{"by time running", []exectrace.Activity{exectrace.Running, exectrace.GCWork}},
	{"by time runnable", []exectrace.Activity{exectrace.Runnable}},
	{"by time in system calls", []exectrace.Activity{exectrace.InSyscall}},
	{"by time on the network", []exectrace.Activity{exectrace.OnNetwork}},
}

func (o ordering) sumDurations(durations exectrace.Durations) (sum time.Duration) {
	for _, a := range o.activities {
		sum += durations[a]
	}
	return sum
}

// laneEntry is what it takes to decide whether a goroutine gets a lane, packed so that a great many are quick to scan.
type laneEntry struct {
	start, end time.Duration
	id         int64
	goroutine  int32
	// nameIndex indexes laneList.names.
	nameIndex int32
	// isActive marks a goroutine of the service that did more than stay parked.
	isActive bool
}

// laneList chooses the goroutines that have lanes.
type laneList struct {
	// sortedEntries holds every goroutine in each of the orderings.
	sortedEntries [][]laneEntry
	names         []string
	laneListKey
	search           ui.Search
	pinnedGoroutines []int32

	cachedLanes []int32
	cacheKey    laneListKey
}

// laneListKey is all that the list depends on.
type laneListKey struct {
	from, to time.Duration
	ordering int
	// includeAll includes the runtime's goroutines and those that stayed parked.
	includeAll bool
	filterText string
	// focusedGoroutine is the goroutine that the cursor last jumped to, or -1. It is listed first, next to the busiest.
	focusedGoroutine int32
	// version rises whenever the pins change.
	version int
}

func newLaneList(t *exectrace.Timeline) laneList {
	r := laneList{focusedGoroutine: -1}
	var entries []laneEntry
	names, totals := map[string]int32{}, make([]exectrace.Durations, len(t.Goroutines))
	for i := range t.Goroutines {
		g := &t.Goroutines[i]
		if len(g.Spans) == 0 || g.Observer {
			continue
		}
		name, isKnown := names[g.RepresentativeFrame.Function]
		if !isKnown {
			name, r.names = int32(len(r.names)), append(r.names, g.RepresentativeFrame.Function)
			names[g.RepresentativeFrame.Function] = name
		}
		totals[i] = g.SumDurationsUntil(t.End)
		entries = append(entries, laneEntry{g.Spans[0].Start, g.Spans[len(g.Spans)-1].End, g.ID, int32(i), name,
			g.IsApplication() && orderings[0].sumDurations(totals[i]) > 0})
	}
	for _, o := range orderings {
		r.sortedEntries = append(r.sortedEntries, slices.SortedFunc(slices.Values(entries), func(a, b laneEntry) int {
			return cmp.Or(cmp.Compare(o.sumDurations(totals[b.goroutine]), o.sumDurations(totals[a.goroutine])),
				cmp.Compare(a.id, b.id))
		}))
	}
	return r
}

// listLanes returns the pinned goroutines, and then those alive in a window that pass the filter. selectedGoroutine,
// if it is not -1, is listed whatever it is.
func (r *laneList) listLanes(w window, selectedGoroutine int32) []int32 {
	r.from, r.to, r.filterText = w.from, w.to, r.search.Text()
	if r.cacheKey == r.laneListKey && (selectedGoroutine < 0 || slices.Contains(r.cachedLanes, selectedGoroutine)) {
		return r.cachedLanes
	}
	matches := make([]bool, len(r.names))
	for i, name := range r.names {
		matches[i] = r.search.Matches(name)
	}
	id, _ := strconv.ParseInt(strings.TrimLeft(r.filterText, "gG"), 10, 64) // no goroutine has ID 0
	r.cacheKey, r.cachedLanes = r.laneListKey, append(r.cachedLanes[:0], r.pinnedGoroutines...)
	if r.focusedGoroutine >= 0 && r.filterText == "" && !slices.Contains(r.pinnedGoroutines, r.focusedGoroutine) {
		r.cachedLanes = append(r.cachedLanes, r.focusedGoroutine)
	}
	priorityLanes := r.cachedLanes
	for _, m := range r.sortedEntries[r.ordering] {
		isEligible := (m.isActive || r.includeAll || r.filterText != "") && matches[m.nameIndex] && m.start < w.to &&
			m.end > w.from
		if (isEligible || m.goroutine == selectedGoroutine || m.id == id) &&
			!slices.Contains(priorityLanes, m.goroutine) {
			r.cachedLanes = append(r.cachedLanes, m.goroutine)
		}
	}
	return r.cachedLanes
}

func (r *laneList) togglePin(goroutine int32) {
	if i := slices.Index(r.pinnedGoroutines, goroutine); i >= 0 {
		r.pinnedGoroutines = slices.Delete(r.pinnedGoroutines, i, i+1)
	} else {
		r.pinnedGoroutines = append(r.pinnedGoroutines, goroutine)
	}
	r.version++
}
