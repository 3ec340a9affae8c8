package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// HeapLeak is a live heap that keeps growing.
const HeapLeak Kind = "heap-leak"

var heapLeakRule = &Rule{
	Kind:     HeapLeak,
	Doc:      "The live heap rising over several GC cycles without levelling off, or a blocked finalizer queue",
	Items:    []string{"no-leaks"},
	Requires: []*Requirement{heapTrend},
	Advice: []Suggestion{
		{Text: "The site shows where the memory is allocated. Find the map, slice or queue that retains it, and " +
			"delete or cap its entries. With the agent, `workbench heap` names it.", Code: "defer delete(pending, id)"},
		noTuningAdvice,
	},
	Effects: []Kind{MemoryLimit, RestartLoop},
	Evaluate: func(p *Pass) []Finding {
		if findings := evaluateFinalizerQueue(p); findings != nil {
			return findings
		}
		if findings := evaluateObjectGraphs(p); findings != nil {
			return findings
		}
		return evaluateHeapGrowth(p)
	},
}

const (
	// minSiteGrowth is six heap samples, which a service that is only starting up does not add at one site.
	minSiteGrowth = 6 * resources.HeapSampleBytes
	// minUnattributedGrowth is more than workbench's own profiles and a start-up add to the live heap. Less growth
	// than that is reported only with the site that accounts for it.
	minUnattributedGrowth = 16 << 20
	// minConfirmedGrowth is the least that is confirmed as a leak.
	minConfirmedGrowth = 8 << 20
	// Growth fails once the limit is under imminentLimit away and nearLimitShare of it is used. A cache fills as
	// fast, but one that is sized to the limit has slowed by then.
	imminentLimit  = 2 * time.Minute
	nearLimitShare = 0.7
	maxHeapLeaks   = 3
)

// heapGrowth is a trend in the metric that was measured.
type heapGrowth struct {
	resources.Trend
	// label starts a sentence about the metric. It is empty if only the top site was measured.
	label string
	// liveShare converts the metric to the live heap.
	liveShare float64
	isSampled bool
	// metric is empty if only the top site was measured.
	metric history.Metric
}

// siteGrowth is a function that holds more than it did.
type siteGrowth struct {
	stacks.Function
	delta float64
}

func evaluateHeapGrowth(p *Pass) (findings []Finding) {
	growth, isGrowing := p.detectHeapGrowth()
	// A change of GOGC or of a pool moves the heap to a new level.
	followsChange := slices.ContainsFunc(p.ChangeSteps(), func(c history.Change) bool {
		return c.At.After(growth.From.At.Add(-resources.RecentWindow))
	})
	if !isGrowing || followsChange && !growth.Confirmed {
		return nil
	}
	liveDelta := growth.Delta() * growth.liveShare
	sites := p.listGrowingSites(growth.From.At)
	for _, site := range sites {
		// Garbage that happens to be reachable at each cycle looks like growth. It is a sliver of what its site
		// allocates.
		allocatedBytes := p.allocations.Where(matchCaller(site.Frame())).Rate() * growth.Duration().Seconds()
		if growth.Duration() < 2*rateWindow && site.delta < allocatedBytes/20 {
			return findings
		}
		// A container that grows with the objects in it is part of their finding.
		if slices.ContainsFunc(findings, func(f Finding) bool { return f.Retainer.Frame == site.Frame() }) {
			continue
		}
		if site.delta >= max(minSiteGrowth, sites[0].delta/4) && len(findings) < maxHeapLeaks &&
			(growth.label != "" || len(findings) == 0) {
			findings = append(findings, p.describeHeapGrowth(growth, site))
		}
	}
	if len(findings) > 0 {
		return findings
	}
	p.requestProbe(event.Heap)
	if liveDelta < minUnattributedGrowth || growth.label == "" {
		return nil
	}
	return []Finding{p.describeHeapGrowth(growth, siteGrowth{})}
}

func (p *Pass) describeHeapGrowth(growth heapGrowth, site siteGrowth) Finding {
	liveHeap, liveDelta := growth.To.Value*growth.liveShare, growth.Delta()*growth.liveShare
	f := Finding{Severity: Warn, Subject: Subject{Type: resources.Heap}, weight: 0.5,
		growthRate: growth.Slope() * growth.liveShare}
	measureValue := newMeasurement
	if growth.isSampled {
		measureValue = newEstimate
	}
	// The trend ends at the minimum of its last interval, but every screen shows the newest value.
	newestPoint := growth.To
	if growth.metric != "" {
		points := p.getMetricSeries(growth.metric)(p.At.Sub(growth.To.At))
		if len(points) > 0 && points[len(points)-1].Value > newestPoint.Value {
			newestPoint = points[len(points)-1]
		}
	}
	f.appendSummary(cmp.Or(growth.label,
		"The memory that "+site.Frame().ShortName()+" allocated")+" has risen from {initial} to {current} in {duration}",
		measureValue("initial", units.Bytes, growth.From.Value),
		measureValue("current", units.Bytes, newestPoint.Value),
		newDuration("duration", newestPoint.At.Sub(growth.From.At)))
	if site.Stack != nil {
		heap, _ := p.Heap()
		paths := sumInUse(heap.Sites).Where(matchCaller(site.Frame()))
		f.Culprit, f.Stacks = site.Frame(), paths.Stacks()
		if paths.ShareOf(site.Weights) >= 0.8 {
			f.Culprit = p.Graph.DistinguishCaller(p.Snapshot, paths)
		}
		f.Subject.Name = site.Frame().ShortName()
		if growth.label != "" {
			f.appendSummary("; "+f.Subject.Name+" holds {site_growth} more",
				newEstimate("site_growth", units.Bytes, min(site.delta, newestPoint.Value-growth.From.Value)))
		}
		text := fmt.Sprintf("%s holds ~%s", formatFrame(site.Frame()), formatBytes(site.Total()))
		f.Evidence = []Evidence{newHeapEvidence(site.Stack, text)}
		p.addRetainer(&f, site, growth.From.At)
	}
	f.Evidence = append(f.Evidence, p.listMetricEvidence(OnMemory, history.HeapLive, history.HeapGoal)...)
	// A few megabytes, or growth that no one site explains, is a service that is still warming up.
	isConfirmed := growth.Confirmed && liveDelta >= max(minConfirmedGrowth, (liveHeap-liveDelta)/10) &&
		site.delta >= liveDelta/5 && p.isGrowingInBothHalves(site, growth.From.At)
	if limit, isLimited := p.EffectiveMemoryLimit(); isLimited && limit.Value > liveHeap {
		secondsLeft := min((limit.Value-liveHeap)/f.growthRate, 1e9)
		f.appendSummary("; the heap would reach its {limit} limit in {time_to_limit}",
			newMetricMeasurement("limit", limit),
			newEstimate("time_to_limit", units.Seconds, secondsLeft))
		if secondsLeft < imminentLimit.Seconds() && liveHeap > nearLimitShare*limit.Value {
			f.Severity, isConfirmed = Fail, true
		}
	}
	if !isConfirmed {
		f.markUnconfirmed()
	}
	return f
}

// isGrowingInBothHalves distinguishes a leaking site from one that allocated a buffer or a table once since start.
func (p *Pass) isGrowingInBothHalves(site siteGrowth, start time.Time) bool {
	const minShare = 0.15
	for _, recentGrowth := range p.listGrowingSites(start.Add(p.At.Sub(start) / 2)) {
		if recentGrowth.Frame().Function == site.Frame().Function {
			return min(recentGrowth.delta, site.delta-recentGrowth.delta) >= minShare*site.delta
		}
	}
	return false
}

// detectHeapGrowth prefers the runtime's live heap, then the goal, which follows it exactly and at once, and last the
// heap profile, which is sampled and a cycle behind.
func (p *Pass) detectHeapGrowth() (heapGrowth, bool) {
	getMinDelta := func(initialBytes float64) float64 { return max(minSiteGrowth, initialBytes/50) }
	liveHeap, _ := p.Last(history.HeapLive)
	isSampled := liveHeap.Source == history.Source(event.Heap)
	liveTrend, isLiveGrowing := p.detectTrend(p.getMetricSeries(history.HeapLive), getMinDelta)
	liveGrowth := heapGrowth{liveTrend, "The live heap", 1, isSampled, history.HeapLive}
	if !isSampled || p.FromFiles() {
		return liveGrowth, isLiveGrowing
	}
	goals := p.getMetricSeries(history.HeapGoal)
	goalTrend, isGoalGrowing := p.detectTrend(goals, func(initialBytes float64) float64 {
		return 2 * getMinDelta(initialBytes/2)
	})
	if isGoalGrowing {
		// At the default GOGC the goal is twice the live heap. The profile shows if it is less.
		liveShare := max(0.5, min(1, divideOrZero(liveHeap.Value, goalTrend.To.Value)))
		return heapGrowth{goalTrend, "The heap goal", liveShare, false, history.HeapGoal}, true
	}
	if !isLiveGrowing {
		return p.detectSiteGrowth()
	}
	// Under a memory limit the goal is constant, whatever is live. A goal that rose and levelled off is a warm-up that
	// the profile has yet to reflect. One that stays about twice the profile's value is not limited.
	windowPoints := goals(p.At.Sub(liveTrend.From.At))
	if len(windowPoints) == 0 {
		return liveGrowth, true
	}
	first, last := windowPoints[0].Value, windowPoints[len(windowPoints)-1].Value
	isUnlimited := first < 2.5*liveTrend.From.Value && last > 1.7*liveTrend.To.Value
	if last-first < liveTrend.Delta()/4 && !isUnlimited {
		return liveGrowth, true
	}
	return p.detectSiteGrowth()
}

// detectSiteGrowth finds a young leak in a heap whose total varies by more than the leak has grown.
func (p *Pass) detectSiteGrowth() (heapGrowth, bool) {
	heaps := p.HeapSamples(profileWindow)
	if len(heaps) < 2 {
		return heapGrowth{}, false
	}
	sites := p.listGrowingSites(heaps[0].At)
	// A cache that replaces its entries moves them from one site to another, and the total does not rise.
	if len(sites) == 0 || heaps[len(heaps)-1].InUse-heaps[0].InUse < sites[0].delta/2 {
		return heapGrowth{}, false
	}
	if sites[0].delta >= minSiteGrowth/3 && len(heaps) < 4 {
		p.requestProbe(event.Heap)
	}
	var points []stats.Point
	for _, heap := range heaps {
		points = append(points, stats.Point{At: heap.At,
			Value: sumInUse(heap.Lines).Where(matchCaller(sites[0].Frame())).Total()})
	}
	growth, isRising := stats.DetectGrowth(points)
	isSignificant := growth.Delta() >= max(minSiteGrowth, growth.From.Value/20)
	return heapGrowth{resources.Trend{Growth: growth}, "", 1, true, ""}, isRising && isSignificant
}

// listGrowingSites returns the functions that hold more now than at start, largest growth first.
func (p *Pass) listGrowingSites(start time.Time) []siteGrowth {
	heaps := p.HeapSamples(time.Hour)
	if len(heaps) == 0 {
		return nil
	}
	initialBytes := map[string]float64{}
	for _, function := range sumInUse(heaps[findSampleBefore(heaps, start)].Lines).GroupByFunction() {
		initialBytes[function.Frame().Function] = function.Total()
	}
	var sites []siteGrowth
	for _, function := range sumInUse(heaps[len(heaps)-1].Lines).GroupByFunction() {
		if delta := function.Total() - initialBytes[function.Frame().Function]; delta > 0 {
			sites = append(sites, siteGrowth{function, delta})
		}
	}
	slices.SortStableFunc(sites, func(a, b siteGrowth) int { return cmp.Compare(b.delta, a.delta) })
	return sites
}

// findSampleBefore returns the index of the last sample that is not after start, or else 0.
func findSampleBefore(heaps []history.HeapSample, start time.Time) int {
	index := len(heaps) - 1
	for index > 0 && heaps[index].At.After(start) {
		index--
	}
	return index
}

// evaluateFinalizerQueue reports a finalizer that does not return. One goroutine runs them all, so every object with
// a finalizer is then retained, and everything that it references.
func evaluateFinalizerQueue(p *Pass) []Finding {
	isBlocked := func(s *stacks.Stack) bool { return s.State != stacks.Running && s.Depth() > 0 && s.IsFinalizer() }
	counts := p.Graph.CountGoroutines(isBlocked)
	if !p.hasGoroutines() || counts.ShareAtLeast(1) < 1 || !p.FromFiles() && p.Graph.Span < resources.RecentWindow*3/4 {
		return nil
	}
	stack := p.Graph.SelectStacks(isBlocked).TopStack()
	f := Finding{
		Severity: Warn, Subject: Subject{resources.Heap, "finalizer queue"}, Culprit: stack.Caller, weight: 0.5,
		Retainer: Retainer{Name: "finalizer queue", Frame: stack.Caller},
		Caveat:   p.getSingleSampleDoubt(),
		Evidence: []Evidence{p.newCountEvidence(counts, stack, "running a finalizer in "+formatFrame(stack.Caller))},
		Suggestions: []Suggestion{
			{Text: "Never block in a finalizer or a cleanup function. Start a goroutine for slow work, or call Close explicitly."},
			noTuningAdvice,
		},
	}
	f.appendSummary("A finalizer is " + describeActivity(stack) + ", so no object with a finalizer is freed")
	return []Finding{f}
}
