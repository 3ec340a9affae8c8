package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
	"github.com/workbench/workbench/profiles/stacks"
)

// Retainer is what keeps leaked memory reachable.
type Retainer struct {
	// Name is a variable, a goroutine or a description of a container. It is empty if the retainer is unknown.
	Name string
	// Frame is the line that inserts into the container, or at which the goroutines wait. It may be zero.
	Frame profiles.Frame
	// Inferred reports that the evidence is growth in step with the leak, not an object graph.
	Inferred bool
}

// A backing store is a large object that is replaced as it grows. Doubling allocates twice the final size in all,
// and append five times. Leaked objects are not freed at all, and garbage is nearly all freed.
const (
	minBackingStoreBytes = 8 << 10
	minStoreTurnover     = 1.25
	maxStoreTurnover     = 10
	// maxMapTableBytes bounds one table of a map since Go 1.24: 1,024 slots with a key and a value of 128 bytes.
	maxMapTableBytes = 272 << 10
)

// addRetainer names what retains the objects that site has allocated since start, if any evidence shows it.
func (p *Pass) addRetainer(f *Finding, site siteGrowth, start time.Time) {
	if root, found := p.findCapturedRetainer(site); found {
		f.setCapturedRetainer(root)
		f.appendSummary(", retained by " + f.Retainer.Name)
		return
	}
	store, isRelated := p.findGrowingStore(site, start)
	goroutines := p.findGrowingGoroutines()
	switch {
	case goroutines != nil && !isRelated:
		frame := goroutines.Subject()
		f.Retainer = Retainer{"goroutines in " + frame.ShortName(), frame, true}
		text := "Likely retainer: the goroutines in " + formatFrame(frame) + ", whose number grows with the heap"
		f.Evidence = append(f.Evidence, p.newGoroutineEvidence(goroutines, text))
		f.setRetainerAdvice("The goroutines in " + formatFrame(frame) + " probably retain it. Give each one an exit.")
	case store != nil:
		frame := store.Stack.Caller
		f.Retainer = Retainer{"the map or slice in " + frame.ShortName(), frame, true}
		text := fmt.Sprintf("Likely retainer: the map or slice that %s inserts into, which has grown to ~%s with the heap",
			formatFrame(frame), formatBytes(store.InUse))
		f.Evidence = append(f.Evidence, newHeapEvidence(store.Stack, text))
		f.setRetainerAdvice("The map or slice that " + formatFrame(frame) + " inserts into probably retains it. " +
			"Delete or cap its entries.")
	}
}

func (f *Finding) setRetainerAdvice(text string) {
	if f.Retainer.Inferred {
		text += " With the agent, `workbench heap` names the retainer exactly."
	}
	f.Suggestions = []Suggestion{{Text: text}, noTuningAdvice}
}

func (f *Finding) setCapturedRetainer(root retention.Retainer) {
	root.Name = retention.ShortenName(root.Name)
	f.Retainer = Retainer{Name: root.Name, Frame: root.Site}
	text := "Retention path: " +
		retention.ShortenName(strings.Join(slices.Concat([]string{root.Name}, root.Path), " > "))
	f.Evidence = append(f.Evidence, Evidence{
		Text: text, Source: history.Source(event.Retention), Screen: OnFlame, Profile: event.Retention,
	})
	var location string
	if root.Site.Function != "" {
		location = " It grows in " + formatFrame(root.Site) + "."
	}
	switch root.Kind {
	case retention.Finalizer:
		f.setRetainerAdvice("The " + root.Name + " retains it. Never block in a finalizer, or call Close explicitly.")
	case retention.Goroutine:
		f.setRetainerAdvice("The stack of " + root.Name + " retains it. End the goroutine, or cap what it holds." +
			location)
	case retention.Shared:
		f.setRetainerAdvice("At least two roots retain it: " + root.Name + ". Delete or cap its entries." + location)
	default:
		f.setRetainerAdvice("The variable " + root.Name + " retains it. Delete or cap its entries." + location)
	}
}

// listObjectGraphs returns the retention profiles of the current process, oldest first.
func (p *Pass) listObjectGraphs() []history.ProfileSample {
	isEarlierRun := func(graph history.ProfileSample) bool { return graph.Run != p.Run }
	return slices.DeleteFunc(slices.Clone(p.Profiles(event.Retention)), isEarlierRun)
}

// findCapturedRetainer returns the root that retains the most of what site allocated, in the newest object graph.
func (p *Pass) findCapturedRetainer(site siteGrowth) (retention.Retainer, bool) {
	graphs := p.listObjectGraphs()
	if len(graphs) == 0 {
		return retention.Retainer{}, false
	}
	graph := graphs[len(graphs)-1].Profile
	isAtSite := func(sample profiles.Sample) bool {
		return len(sample.Stack) > 1 && slices.ContainsFunc(site.Items, func(line stacks.Weighted) bool {
			frame := graph.Frames[sample.Stack[0]]
			return frame.File == line.Stack.Caller.File && frame.Line == line.Stack.Caller.Line
		})
	}
	roots := retention.ListRetainers(graph.FilterSamples(isAtSite), graph.TypeIndex(retention.SpaceType))
	if len(roots) == 0 {
		return retention.Retainer{}, false
	}
	return roots[0], true
}

// findGrowingStore returns the line whose backing store has grown since start and is nearest to site in the call
// graph. isRelated reports that the two share an application function. An unrelated store must be the only one.
func (p *Pass) findGrowingStore(site siteGrowth, start time.Time) (store *history.Site, isRelated bool) {
	heaps := p.HeapSamples(time.Hour)
	initialLines := map[profiles.Frame]history.Site{}
	for _, line := range heaps[findSampleBefore(heaps, start)].Lines {
		initialLines[line.Stack.Caller] = line
	}
	stores := slices.DeleteFunc(slices.Clone(heaps[len(heaps)-1].Lines), func(line history.Site) bool {
		return !isGrowingStore(line, initialLines[line.Stack.Caller], line.Stack.Caller == site.Frame())
	})
	if len(stores) == 0 {
		return nil, false
	}
	getDistance := func(line history.Site) int {
		distance := slices.IndexFunc(site.Stack.Frames, func(frame profiles.Frame) bool {
			return frame.Origin() >= profiles.Dependency && line.Stack.FindFunction(frame.Function) >= 0
		})
		if distance < 0 {
			return len(site.Stack.Frames)
		}
		return distance
	}
	nearestStore := slices.MinFunc(stores, func(a, b history.Site) int {
		return cmp.Compare(getDistance(a), getDistance(b))
	})
	isRelated = getDistance(nearestStore) < len(site.Stack.Frames)
	if !isRelated && len(stores) > 1 {
		return nil, false
	}
	return &nearestStore, isRelated
}

// isGrowingStore reads sizes, since pprof removes the frames of growslice and mapassign from a heap profile.
func isGrowingStore(line, initial history.Site, isLeakSite bool) bool {
	if !line.Stack.HasCaller() || !isContainerAllocation(line.Stack) || line.InUse <= initial.InUse ||
		line.MaxObjectBytes < minBackingStoreBytes {
		return false
	}
	isReplaced := line.Lifetime >= minStoreTurnover*line.InUse && line.Lifetime <= maxStoreTurnover*line.InUse
	isOneArray := line.MaxObjectBytes > initial.MaxObjectBytes && line.MaxObjectBytes >= line.InUse/3
	// Equal objects of which some are freed look like a map's tables, so they cannot explain their own growth.
	return isOneArray && line.Lifetime <= maxStoreTurnover*line.InUse ||
		isReplaced && !isLeakSite && line.MaxObjectBytes <= maxMapTableBytes
}

// containerPackages are the standard packages that grow a container for their caller.
var containerPackages = strings.Fields("bytes container internal maps reflect runtime slices strings sync")

// isContainerAllocation is false for the buffers that a driver or an encoder allocates for itself.
func isContainerAllocation(s *stacks.Stack) bool {
	callerDepth := slices.Index(s.Frames, s.Caller)
	return !slices.ContainsFunc(s.Frames[:max(0, callerDepth)], func(frame profiles.Frame) bool {
		root, _, _ := strings.Cut(frame.Package(), "/")
		return !slices.Contains(containerPackages, root)
	})
}

// findGrowingGoroutines returns the stack whose goroutines accumulate fastest, or nil.
func (p *Pass) findGrowingGoroutines() (stack *stacks.Stack) {
	var maxSlope float64
	for _, r := range p.Graph.Resources {
		if r.State == resources.Leaking && r.Leak.Trend != nil && r.Leak.Trend.Slope() > maxSlope {
			stack, maxSlope = r.Waiters[0].Stack, r.Leak.Trend.Slope()
		}
	}
	return stack
}

// evaluateObjectGraphs reports, for files, the roots that grew between the first and the last object graph. For a
// single graph it reports the largest root.
func evaluateObjectGraphs(p *Pass) (findings []Finding) {
	graphs := p.listObjectGraphs()
	if !p.FromFiles() || len(graphs) == 0 {
		return nil
	}
	first, last := graphs[0].Profile, graphs[len(graphs)-1].Profile
	column := last.TypeIndex(retention.SpaceType)
	roots := retention.ListRetainers(last, column)
	if len(graphs) == 1 && len(roots) > 0 {
		f := newRetainerFinding(roots[0])
		f.appendSummary(f.Retainer.Name+" retains {retained} of the {reachable} that is reachable",
			newMeasurement("retained", units.Bytes, float64(roots[0].RetainedBytes)),
			newMeasurement("reachable", units.Bytes, float64(last.Total(column))))
		f.Caveat = "One capture cannot distinguish a leak from a cache. A second, minutes later, shows which root grows."
		return []Finding{f}
	}
	initial := map[string]int64{}
	alignedProfile := retention.AlignRootNames(first, last)
	for _, root := range retention.ListRetainers(alignedProfile, first.TypeIndex(retention.SpaceType)) {
		initial[root.Name] = root.RetainedBytes
	}
	getGrowth := func(root retention.Retainer) int64 { return root.RetainedBytes - initial[root.Name] }
	slices.SortStableFunc(roots, func(a, b retention.Retainer) int { return cmp.Compare(getGrowth(b), getGrowth(a)) })
	for _, root := range roots[:min(len(roots), maxHeapLeaks)] {
		if getGrowth(root) < max(minConfirmedGrowth, initial[root.Name]/10, getGrowth(roots[0])/4) {
			continue
		}
		f := newRetainerFinding(root)
		f.appendSummary("The memory that "+f.Retainer.Name+" retains has risen from {initial} to {current}",
			newMeasurement("initial", units.Bytes, float64(initial[root.Name])),
			newMeasurement("current", units.Bytes, float64(root.RetainedBytes)))
		f.Severity, f.Caveat = Warn, "A cache that is still filling grows in the same way."
		findings = append(findings, f)
	}
	return findings
}

func newRetainerFinding(root retention.Retainer) Finding {
	f := Finding{Severity: Info, Culprit: root.Site, weight: 0.5}
	f.setCapturedRetainer(root)
	f.Subject = Subject{resources.Heap, f.Retainer.Name}
	return f
}
