package diagnosis

import (
	"fmt"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// MemoryLimit is a heap that is pressed against GOMEMLIMIT or the container's limit.
const MemoryLimit Kind = "memory-limit"

var memoryLimitRule = &Rule{
	Kind:     MemoryLimit,
	Doc:      "Constant GC with the goal barely above the live heap, or memory near the container's limit",
	Items:    []string{"heap-stable", "gc-pressure"},
	Requires: []*Requirement{requireMetric(history.HeapGoal, event.MemStats, "MemStats")},
	Advice: []Suggestion{
		{Text: "Retain less: cap the largest site, or move its data out of the process."},
		{Text: "Or give the container more memory, and keep GOMEMLIMIT at about 90% of it."},
		{Text: "Raising GOGC does nothing here: the limit sets the goal."},
	},
	Effects:      []Kind{CPUSaturation, RestartLoop},
	Alternatives: []Kind{GCThrash},
	Evaluate:     evaluateMemoryLimit,
}

// memoryPressure is how little headroom the GC has.
type memoryPressure struct {
	isTight         bool
	liveBytes, goal float64
	// limit is 0 if GOMEMLIMIT is unknown, and only inferred from the goal.
	limit float64
}

const (
	// minLimitedHeap is the live heap below which a tight goal more often means a low GOGC than a limit.
	minLimitedHeap = 32 << 20
	// constantGCRate is in cycles per second. A heap with headroom to double is not collected this often.
	constantGCRate = 4
)

func (p *Pass) measureMemoryPressure() memoryPressure {
	pressure := memoryPressure{liveBytes: p.getValue(history.HeapLive), goal: p.getValue(history.HeapGoal)}
	// The heap never falls below what is live, and a profile's estimate of that can be too high.
	for _, point := range p.RecentPoints(history.HeapAlloc, rateWindow) {
		pressure.liveBytes = min(pressure.liveBytes, point.Value)
	}
	if limit, isKnown := p.Current(history.GOMEMLIMIT); isKnown {
		pressure.limit = limit.Value
		isNear := limit.Value > 0 && p.getValue(history.RuntimeBytes) >= 0.8*limit.Value
		pressure.isTight = isNear && pressure.goal < 1.6*pressure.liveBytes
		return pressure
	}
	// Garbage in flight can pass for live heap, but under a limit no cycle has the headroom to allocate much.
	bytesPerCycle := divideOrZero(p.getValue(history.AllocRate), p.getValue(history.GCRate))
	maxCycleShare := 0.5
	if pressure.liveBytes < minLimitedHeap {
		maxCycleShare = 0.1
	}
	pressure.isTight = pressure.goal < 1.4*pressure.liveBytes && bytesPerCycle < maxCycleShare*pressure.liveBytes
	return pressure
}

// GetMemoryUse returns the memory that counts against the container's limit, and that limit.
func GetMemoryUse(s *history.Snapshot) (usedReading, limit history.Reading, ok bool) {
	limit, isLimited := s.Last(history.MemoryLimit)
	for _, metric := range []history.Metric{history.MemoryUsed, history.Resident, history.RuntimeBytes} {
		usedReading, ok = s.Current(metric)
		if ok {
			break
		}
	}
	return usedReading, limit, ok && isLimited && limit.Value > 0
}

func evaluateMemoryLimit(p *Pass) []Finding {
	heap, _ := p.Heap()
	largestFunction := stacks.FindTopFunction(sumInUse(heap.Lines))
	f := Finding{Subject: Subject{Type: resources.Heap}, Culprit: largestFunction.Frame(), weight: 0.8}
	pressure, load := p.measureMemoryPressure(), p.measureGCLoad()
	// At the limit there is no memory left to trade, so constant GC matters even while it is cheap.
	rate := p.getValue(history.GCRate)
	if load.severity == "" &&
		(rate >= constantGCRate || rate >= 1 && load.usedShare >= 0.5 && countTicks(p.cpu) >= 10) {
		load.severity = Warn
	}
	usedReading, limit, isLimited := GetMemoryUse(p.Snapshot)
	switch share := divideOrZero(usedReading.Value, limit.Value); {
	case pressure.isTight && load.severity != "":
		f.Severity = load.severity
		p.startWithGCLoad(&f, load)
		f.appendSummary(" because the heap goal, {heap_goal}, is barely above the {live_heap} that is live",
			newMeasurement("heap_goal", units.Bytes, pressure.goal),
			newEstimate("live_heap", units.Bytes, pressure.liveBytes))
		if pressure.limit == 0 {
			f.Caveat = "GOMEMLIMIT is inferred, and a GOGC under 40 looks the same. The service's environment, " +
				"/metrics or the agent would tell."
		}
	case isLimited && share >= MemoryWarn.GetValue(p.Snapshot):
		f.Severity = Warn
		if share >= (1+MemoryWarn.GetValue(p.Snapshot))/2 {
			f.Severity = Fail
		}
		f.appendSummary("Memory is at {limit_share} of the container's {limit} limit",
			newMeasurement("limit_share", units.Ratio, share), newMetricMeasurement("limit", limit))
	default:
		return nil
	}
	if largestFunction.Stack != nil {
		f.Evidence = []Evidence{newHeapEvidence(largestFunction.Stack, fmt.Sprintf("%s holds ~%s, %s of the live heap",
			formatFrame(f.Culprit), formatBytes(largestFunction.Total()),
			formatPercent(divideOrZero(largestFunction.Total(), heap.InUse))))}
	}
	f.Evidence = append(f.Evidence, p.listMetricEvidence(OnMemory, history.HeapGoal, history.GCRate,
		history.RuntimeBytes, history.Resident, history.GOMEMLIMIT, history.MemoryLimit)...)
	return []Finding{f}
}
