package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// HeapSample summarizes one heap profile, which describes the heap one or two GC cycles before it was taken.
type HeapSample struct {
	Stamp
	// InUse and Allocated total all sites, not only those listed.
	InUse, AllocatedBytes float64
	// Span is the time that Allocated covers. It is 0 where Allocated counts from the start of the process.
	Span time.Duration
	// Sites holds the stacks that hold or allocate the most, largest InUse first.
	Sites []Site
	// Lines is like Sites, but sums all stacks that share their nearest application line. A line that is reached by
	// many paths can be large although none of its stacks is. Each Stack is the largest of its line.
	Lines []Site
}

// Site is a stack that allocates. Its values are in bytes.
type Site struct {
	Stack                 *stacks.Stack
	InUse, AllocatedBytes float64
	// Lifetime is all that it has allocated since the process started.
	Lifetime float64
	// MaxObjectBytes is the size of the largest objects that it has allocated.
	MaxObjectBytes float64
}

type heapBaseline struct {
	at               time.Time
	allocatedByStack map[stacks.ID]float64
	// observerShare is the fraction of recent allocation that observers caused.
	observerShare float64
}

// siteCount covers nearly all the bytes of real profiles, which have thousands of stacks.
const siteCount = 40

// pendingSite is a Site whose stack has not been classified. Only the largest few are.
type pendingSite struct {
	Site
	sample profiles.Sample
}

func (t *target) addHeap(p *profiles.Profile) {
	inUseColumn := p.TypeIndex("inuse_space")
	if inUseColumn < 0 {
		return
	}
	resolver := t.history.stacks.NewResolver(p, "")
	sites, allocatedByStack := t.sumByStack(p, inUseColumn, resolver)
	sample := HeapSample{Stamp: t.now}
	var observerBytes float64
	isObserver := p.MatchObservers()
	sites = slices.DeleteFunc(sites, func(site pendingSite) bool {
		if isObserver(site.sample) {
			observerBytes += site.AllocatedBytes
			return true
		}
		sample.InUse += site.InUse
		sample.AllocatedBytes += site.AllocatedBytes
		return false
	})
	if t.heap.allocatedByStack != nil {
		sample.Span = t.now.At.Sub(t.heap.at)
	}
	if sample.AllocatedBytes+observerBytes == 0 {
		// No GC cycle has ended since the previous profile, so this one has no new information.
		if previous, ok := timeseries.GetLast(t.heaps); ok && previous.Run == t.now.Run {
			t.addPoint(HeapLive, Source(event.Heap), Point{Value: previous.InUse, Certainty: Inferred})
			return
		}
	} else if sample.Span > 0 {
		t.heap.observerShare = observerBytes / (observerBytes + sample.AllocatedBytes)
	}
	t.heap.at, t.heap.allocatedByStack = t.now.At, allocatedByStack
	sample.Lines = selectTopSites(sumByLine(p, sites), resolver)
	sample.Sites = selectTopSites(sites, resolver)
	t.heaps = timeseries.Append(t.heaps, sample, t.scaleRetention(40, 80), timeseries.KeepLater)
	if sample.InUse > 0 {
		t.addPoint(HeapLive, Source(event.Heap), Point{Value: sample.InUse, Certainty: Inferred})
	}
}

// sumByStack merges the records of each stack, of which there is one for each object size. It also returns each
// stack's lifetime bytes, the baseline for the next profile.
func (t *target) sumByStack(
	p *profiles.Profile, inUseColumn int, resolver *stacks.Resolver,
) ([]pendingSite, map[stacks.ID]float64) {
	spaceColumn, objectsColumn := p.TypeIndex("alloc_space"), p.TypeIndex("alloc_objects")
	sites := make([]pendingSite, 0, len(p.Samples))
	indexes := make(map[stacks.ID]int, len(p.Samples))
	for _, sample := range p.Samples {
		id := resolver.Identify(sample)
		index, found := indexes[id]
		if !found {
			index = len(sites)
			indexes[id] = index
			sites = append(sites, pendingSite{sample: sample})
		}
		site := &sites[index]
		site.InUse += float64(sample.Values[inUseColumn])
		if spaceColumn >= 0 && objectsColumn >= 0 && sample.Values[objectsColumn] > 0 {
			site.Lifetime += float64(sample.Values[spaceColumn])
			site.MaxObjectBytes = max(site.MaxObjectBytes,
				float64(sample.Values[spaceColumn]/sample.Values[objectsColumn]))
		}
	}
	allocatedByStack := make(map[stacks.ID]float64, len(sites))
	for id, index := range indexes {
		allocatedByStack[id] = sites[index].Lifetime
		sites[index].AllocatedBytes = max(0, sites[index].Lifetime-t.heap.allocatedByStack[id])
	}
	return sites, allocatedByStack
}

// sumByLine merges the sites that share their nearest application frame, or their leaf if they have none.
func sumByLine(p *profiles.Profile, sites []pendingSite) []pendingSite {
	isApplication := make([]bool, len(p.Frames))
	for id, frame := range p.Frames {
		isApplication[id] = frame.Origin() >= profiles.Dependency
	}
	var lines []pendingSite
	var largestInUse []float64
	indexes := map[profiles.FrameID]int{}
	for _, site := range sites {
		frames := site.sample.Stack
		if len(frames) == 0 {
			continue
		}
		key := frames[max(0, slices.IndexFunc(frames, func(id profiles.FrameID) bool { return isApplication[id] }))]
		index, found := indexes[key]
		if !found {
			indexes[key] = len(lines)
			lines, largestInUse = append(lines, site), append(largestInUse, site.InUse)
			continue
		}
		line := &lines[index]
		if site.InUse > largestInUse[index] {
			line.sample, largestInUse[index] = site.sample, site.InUse
		}
		line.InUse += site.InUse
		line.AllocatedBytes += site.AllocatedBytes
		line.Lifetime += site.Lifetime
		line.MaxObjectBytes = max(line.MaxObjectBytes, site.MaxObjectBytes)
	}
	return lines
}

// selectTopSites classifies the sites that allocate the most and those that hold the most. It reorders sites.
func selectTopSites(sites []pendingSite, resolver *stacks.Resolver) []Site {
	sites = slices.DeleteFunc(sites, func(s pendingSite) bool { return s.InUse == 0 && s.AllocatedBytes == 0 })
	compareByInUse := func(a, b pendingSite) int { return cmp.Compare(b.InUse, a.InUse) }
	if len(sites) > 2*siteCount {
		slices.SortFunc(sites, func(a, b pendingSite) int { return cmp.Compare(b.AllocatedBytes, a.AllocatedBytes) })
		slices.SortFunc(sites[siteCount:], compareByInUse)
		sites = sites[:2*siteCount]
	}
	slices.SortStableFunc(sites, compareByInUse)
	top := make([]Site, len(sites))
	for i, site := range sites {
		top[i] = site.Site
		top[i].Stack = resolver.Resolve(site.sample)
	}
	return top
}

// HeapSamples lists the heap samples of this run from the last window.
func (s *Snapshot) HeapSamples(window time.Duration) []HeapSample {
	return selectWindow(s, s.heaps, window)
}

// Heap returns the newest heap sample.
func (s *Snapshot) Heap() (HeapSample, bool) {
	return timeseries.GetLast(timeseries.SliceUntil(s.heaps, s.At))
}
