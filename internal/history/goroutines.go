package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/stacks"
)

// GoroutineSample is the goroutines at one time, without the observer's.
type GoroutineSample struct {
	Stamp
	Total int
	// Groups is ordered by count, largest first.
	Groups []Group
}

// Group is the goroutines that share a stack.
type Group struct {
	Stack *stacks.Stack
	Count int
	// Labels holds the most common pprof labels.
	Labels []LabelCount
}

// LabelCount is how many of a group carry a label.
type LabelCount struct {
	profiles.Label
	Count int
}

// DumpSample is a full dump, which adds printed states, creators and wait times.
type DumpSample struct {
	Stamp
	*goroutinedump.Dump
}

// Count returns the size of the group with that stack, which is 0 if there is none.
func (g GoroutineSample) Count(id stacks.ID) int {
	for _, group := range g.Groups {
		if group.Stack.ID == id {
			return group.Count
		}
	}
	return 0
}

// CountIf returns the number of goroutines whose stack matches.
func (g GoroutineSample) CountIf(matches func(*stacks.Stack) bool) (n int) {
	for _, group := range g.Groups {
		if matches(group.Stack) {
			n += group.Count
		}
	}
	return n
}

// FilterGroups returns the groups whose stack matches, largest first.
func (g GoroutineSample) FilterGroups(matches func(*stacks.Stack) bool) []Group {
	var groups []Group
	for _, group := range g.Groups {
		if matches(group.Stack) {
			groups = append(groups, group)
		}
	}
	return groups
}

// groupBuilder gathers goroutines by stack.
type groupBuilder struct {
	groups  []Group
	indexes map[stacks.ID]int
	labels  map[int]map[profiles.Label]int
	// observerRequestCount counts the requests that observers have in flight.
	observerRequestCount int
}

func (g *groupBuilder) addGoroutines(stack *stacks.Stack, count int, labels []profiles.Label) {
	if stack.Observer {
		if stack.Serving {
			g.observerRequestCount += count
		}
		return
	}
	if g.indexes == nil {
		g.indexes, g.labels = map[stacks.ID]int{}, map[int]map[profiles.Label]int{}
	}
	index, found := g.indexes[stack.ID]
	if !found {
		index, g.groups = len(g.groups), append(g.groups, Group{Stack: stack})
		g.indexes[stack.ID] = index
	}
	g.groups[index].Count += count
	for _, label := range labels {
		if g.labels[index] == nil {
			g.labels[index] = map[profiles.Label]int{}
		}
		g.labels[index][label] += count
	}
}

// maxLabelsPerGroup bounds a group whose goroutines each carry a request id.
const maxLabelsPerGroup = 8

// buildSample returns the groups, excluding the goroutines that serve workbench's connections.
func (g *groupBuilder) buildSample(stamp Stamp, connectionCount int) GoroutineSample {
	for index, counts := range g.labels {
		var labels []LabelCount
		for label, count := range counts {
			labels = append(labels, LabelCount{label, count})
		}
		slices.SortFunc(labels, func(a, b LabelCount) int {
			return cmp.Or(b.Count-a.Count, strings.Compare(a.Key, b.Key), strings.Compare(a.Value, b.Value))
		})
		g.groups[index].Labels = slices.Clone(labels[:min(len(labels), maxLabelsPerGroup)])
	}
	// The background reader of the request that took this profile has usually not started yet.
	g.removeGoroutines(g.observerRequestCount-1+g.removeGoroutines(min(1, g.observerRequestCount),
		(*stacks.Stack).IsUnstarted), (*stacks.Stack).WatchesRequest)
	g.removeGoroutines(connectionCount-g.observerRequestCount, func(s *stacks.Stack) bool {
		return s.Role == stacks.Role{Pool: profiles.HTTPPool, Part: stacks.Accepted}
	})
	sample := GoroutineSample{Stamp: stamp,
		Groups: slices.Clone(slices.DeleteFunc(g.groups, func(g Group) bool { return g.Count <= 0 }))}
	slices.SortFunc(sample.Groups, func(a, b Group) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Stack.ID, b.Stack.ID))
	})
	for _, group := range sample.Groups {
		sample.Total += group.Count
	}
	return sample
}

// removeGoroutines removes up to n matching goroutines, and returns the shortfall.
func (g *groupBuilder) removeGoroutines(n int, matches func(*stacks.Stack) bool) int {
	for i := range g.groups {
		if n > 0 && matches(g.groups[i].Stack) {
			removedCount := min(n, g.groups[i].Count)
			g.groups[i].Count, n = g.groups[i].Count-removedCount, n-removedCount
		}
	}
	return n
}

func (t *target) addGoroutineProfile(c *event.Capture, p *profiles.Profile) {
	t.addGoroutines(c, t.groupGoroutines(p))
}

func (t *target) groupGoroutines(p *profiles.Profile) *groupBuilder {
	state := ""
	if !slices.ContainsFunc(p.Frames, func(f profiles.Frame) bool { return f.Function == "runtime.gopark" }) {
		state = stacks.Hidden
	}
	var g groupBuilder
	resolver := t.history.stacks.NewResolver(p, state)
	for _, sample := range p.Samples {
		g.addGoroutines(resolver.Resolve(sample), int(sample.Values[0]), sample.Labels)
	}
	// A fleet's replicas share their stacks. The factor leaves headroom for two versions, and for CPU and heap stacks.
	t.history.stacks.Reserve(2 * len(g.groups))
	return &g
}

func (t *target) addDump(c *event.Capture, dump *goroutinedump.Dump) {
	t.dumps = timeseries.Append(t.dumps, DumpSample{t.now, dump}, t.scaleRetention(4, 4), timeseries.KeepLater)
	t.storeProfile(c.Probe, c.File, dump.Profile())
	// A dump has different frames from a profile, so mixing it with live profiles would corrupt trends.
	if c.File != "" {
		var g groupBuilder
		for _, group := range dump.Groups {
			g.addGoroutines(stacks.New(group.Stack, group.State), group.Count, group.Labels)
		}
		t.addGoroutines(c, &g)
	}
}

// maxRetainedGroups bounds the goroutine samples of a target to about 15 MiB, labels included.
const maxRetainedGroups = 150_000

func (t *target) addGoroutines(c *event.Capture, g *groupBuilder) {
	sample := g.buildSample(t.now, c.Connections)
	t.addRequestSample(sample.Groups)
	retention := t.scaleRetention(150, 150).LimitBySize(len(sample.Groups), maxRetainedGroups)
	t.goroutines = timeseries.Append(t.goroutines, sample, retention,
		func(earlier, later GoroutineSample) GoroutineSample {
			if earlier.Total > later.Total {
				return earlier
			}
			return later
		})
	addPoint := func(metric Metric, certainty Certainty, matches func(*stacks.Stack) bool) {
		t.addPoint(metric, Source(c.Probe), Point{Value: float64(sample.CountIf(matches)), Certainty: certainty})
	}
	t.addPoint(Goroutines, Source(c.Probe), Point{Value: float64(sample.Total)})
	// A goroutine that has been woken still shows the stack that it waited on.
	addPoint(Runnable, AtLeast, func(s *stacks.Stack) bool { return s.State == stacks.Running })
	addPoint(InSyscall, Exact, func(s *stacks.Stack) bool { return s.State == stacks.Syscall || s.State == stacks.Cgo })
	addPoint(ActiveConns, Exact, func(s *stacks.Stack) bool { return s.Serving })
	addPoint(IdleConns, Exact, func(s *stacks.Stack) bool { return s.Role.Part == stacks.Accepted })
	addPoint(ClientConns, Exact, func(s *stacks.Stack) bool { return s.Role.Part == stacks.Connection })
}

// Goroutines returns the newest goroutine sample.
func (s *Snapshot) Goroutines() (GoroutineSample, bool) {
	return timeseries.GetLast(timeseries.SliceUntil(s.goroutines, s.At))
}

// GoroutineSamples lists the samples of this run from the last window.
func (s *Snapshot) GoroutineSamples(window time.Duration) []GoroutineSample {
	return selectWindow(s, s.goroutines, window)
}

// Dump returns the newest full dump.
func (s *Snapshot) Dump() (DumpSample, bool) {
	return timeseries.GetLast(timeseries.SliceUntil(s.dumps, s.At))
}
