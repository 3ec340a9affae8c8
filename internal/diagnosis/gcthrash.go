package diagnosis

import (
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// GCThrash is expensive GC in a heap that has headroom to grow.
const GCThrash Kind = "gc-thrash"

var gcThrashRule = &Rule{
	Kind:  GCThrash,
	Doc:   "GC taking a large share of CPU, or pausing often, while the heap has headroom to grow",
	Items: []string{"gc-pressure"},
	Requires: []*Requirement{{
		Probe: event.CPU, Description: cpuProfile.Description,
		isPresent:    func(p *Pass) bool { return p.hasCPU() || p.hasGCShare() },
		isConclusive: func(p *Pass) bool { return cpuProfile.isConclusive(p) || p.hasGCShare() },
	}},
	Advice: []Suggestion{{
		Text: "Allocate less at the top site: reuse buffers, and preallocate slices and maps.",
		Code: "var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}\n\n" +
			"buf := buffers.Get().(*bytes.Buffer)\ndefer func() { buf.Reset(); buffers.Put(buf) }()",
	}},
	Effects:  []Kind{CPUSaturation},
	Evaluate: evaluateGCThrash,
}

const (
	// minGCCores is the CPU below which GC is cheap, whatever share of a quiet service it is.
	minGCCores = 0.07
	// minUsedShareCores is the CPU from which GC is also judged by its share of the CPU used.
	minUsedShareCores = 0.15
	// extremeGCRate is in cycles per second. No heap with enough headroom needs as many.
	extremeGCRate = 30
)

// gcLoad is how expensive GC is.
type gcLoad struct {
	// severity is empty if it is cheap.
	severity Severity
	// usedShare is its share of the CPU in the profiles.
	usedShare float64
	// isPauses reports that the time in pauses decided the severity.
	isPauses bool
}

func (l *gcLoad) raiseSeverity(share, warn, fail float64) (isRaised bool) {
	severity := Warn
	if share >= fail {
		severity = Fail
	}
	isRaised = share >= warn && severity.Rank() > l.severity.Rank()
	if isRaised {
		l.severity = severity
	}
	return isRaised
}

func isGCOrSweeping(s *stacks.Stack) bool {
	return s.IsGC() || s.Calls("runtime.bgsweep", "runtime.bgscavenge", "runtime.deductSweepCredit",
		"runtime.(*mheap).reclaim")
}

func (p *Pass) hasGCShare() bool {
	_, isMeasured := p.Current(history.GCShare)
	return isMeasured
}

func (p *Pass) measureGCLoad() gcLoad {
	warn, fail := GCWarn.GetValue(p.Snapshot), GCFail.GetValue(p.Snapshot)
	gc := p.cpu.Where(isGCOrSweeping)
	load := gcLoad{usedShare: gc.ShareOf(p.cpu)}
	// One long cycle can fill a two-second profile, and a profile may date from the service's start-up.
	rate, isCounted := p.AggregateWindow(history.GCRate, rateWindow)
	// The runtime's own shares are wall time, which stretches when other processes take the cores.
	if isCounted && rate.Value < 1 || !isCounted && !p.FromFiles() || p.hasCPU() && gc.Rate() < minGCCores {
		return load
	}
	share, isKnown := p.AggregateWindow(history.GCShare, resources.RecentWindow)
	load.raiseSeverity(share.Value, warn, fail)
	if lifetime, found := p.Current(history.GCShareSinceStart); found && !isKnown && load.usedShare >= warn {
		load.raiseSeverity(lifetime.Value, warn, fail)
	}
	// Capacity may be unknown or mostly unused. The test is then stricter: twice the share, of the CPU used.
	if gc.Rate() >= minUsedShareCores && (!isKnown || share.Value >= warn/3) {
		strictWarn := 2 * warn
		if rate.Value >= extremeGCRate {
			strictWarn = 1.5 * warn
		}
		load.raiseSeverity(load.usedShare, strictWarn, 2*fail)
	}
	if pauses, found := p.AggregateWindow(history.GCPauseShare, resources.RecentWindow); found &&
		load.usedShare >= warn {
		load.isPauses = load.raiseSeverity(pauses.Value, GCPauseWarn.GetValue(p.Snapshot),
			GCPauseFail.GetValue(p.Snapshot))
	}
	return load
}

// startWithGCLoad begins the summary with the value that the GC chart shows, and names the basis of each share.
func (p *Pass) startWithGCLoad(f *Finding, load gcLoad) {
	capacityShare, hasShare := p.AggregateWindow(history.GCShare, resources.RecentWindow)
	cores, hasCores := p.AggregateWindow(history.GCCores, resources.RecentWindow)
	pauses, _ := p.AggregateWindow(history.GCPauseShare, resources.RecentWindow)
	switch {
	case load.isPauses:
		f.appendSummary("GC pauses take {pause_share} of the time", newMetricMeasurement("pause_share", pauses))
	case hasShare:
		f.appendSummary("GC takes {capacity_share} of CPU capacity",
			newMetricMeasurement("capacity_share", capacityShare))
	case hasCores:
		f.appendSummary("GC takes {gc_cores}", newMetricMeasurement("gc_cores", cores))
	default:
		f.appendSummary("GC runs constantly")
	}
	if p.hasCPU() && !load.isPauses {
		f.appendSummary(" ({used_share} of the CPU used)", newMeasurement("used_share", units.Ratio, load.usedShare))
	}
}

func evaluateGCThrash(p *Pass) []Finding {
	load := p.measureGCLoad()
	if load.severity == "" || p.measureMemoryPressure().isTight {
		return nil
	}
	top := stacks.FindTopFunction(p.allocations, p.cpu.Where(stacks.MatchCalls("runtime.mallocgc")))
	// The summary has one of the two shares.
	otherShare := history.GCPauseShare
	if load.isPauses {
		otherShare = history.GCShare
	}
	f := Finding{
		Severity: load.severity, Subject: Subject{Type: resources.Heap}, Culprit: top.Frame(), Stacks: top.Stacks(),
		weight: max(load.usedShare, largeCostShare),
		Evidence: slices.Concat(p.listAllocationEvidence(stacks.FindTopFunction(p.allocations)),
			p.listMetricEvidence(OnMemory, history.AllocRate, history.HeapGoal, otherShare, history.GOGC)),
	}
	p.startWithGCLoad(&f, load)
	if rate, isCounted := p.Current(history.GCRate); isCounted {
		f.appendSummary(", at {gc_rate} cycles per second", newMeasurement("gc_rate", units.Count, rate.Value))
	}
	if liveHeap, isKnown := p.Current(history.HeapLive); isKnown {
		f.appendSummary(" for a live heap of {live_heap}", newMetricMeasurement("live_heap", liveHeap))
	}
	return []Finding{f}
}
