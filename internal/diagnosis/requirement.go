package diagnosis

import (
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
)

// Requirement is a kind of evidence that rules read.
type Requirement struct {
	Probe event.Probe
	// Description completes "Needs".
	Description string
	// isPresent reports whether there is enough to raise a finding, and isConclusive whether there is enough, and it
	// is recent enough, to rule one out.
	isPresent, isConclusive func(*Pass) bool
}

const (
	// maxGoroutineAge and maxProfileAge are the ages up to which a sample can rule a fault out.
	maxGoroutineAge = 15 * time.Second
	maxProfileAge   = 45 * time.Second
	// minLeakObservations is the fewest measurements of the live heap, one for each GC cycle, that show a trend.
	minLeakObservations = 3
)

var (
	goroutineProfiles = &Requirement{
		Probe: event.Goroutines, Description: "several goroutine profiles, the newest under 15 s old",
		isPresent: (*Pass).hasGoroutines,
		isConclusive: func(p *Pass) bool {
			newestSample, _ := p.Goroutines()
			return p.isFresh(newestSample.At, maxGoroutineAge) && !p.Graph.IsPending
		},
	}
	goroutineTrend = &Requirement{
		Probe: event.Goroutines, Description: "at least three goroutine profiles over 8 s",
		isPresent: (*Pass).hasGoroutines,
		isConclusive: func(p *Pass) bool {
			samples := p.GoroutineSamples(maxEvidenceAge)
			return len(samples) >= minLeakObservations && p.spansTrend(samples[0].At, samples[len(samples)-1].At)
		},
	}
	cpuProfile = &Requirement{
		Probe: event.CPU, Description: "a CPU profile under 45 s old",
		isPresent:    (*Pass).hasCPU,
		isConclusive: func(p *Pass) bool { return len(p.CPUSamples(maxProfileAge)) > 0 },
	}
	heapProfile = &Requirement{
		Probe: event.Heap, Description: "a heap profile under 45 s old",
		isPresent:    (*Pass).hasHeap,
		isConclusive: func(p *Pass) bool { return p.isFresh(p.Probe(event.Heap).LastSuccess, maxProfileAge) },
	}
	heapTrend = &Requirement{
		Probe: event.Heap, Description: "the live heap after three GC cycles, over at least 8 s",
		isPresent: func(p *Pass) bool {
			if p.FromFiles() && len(p.listObjectGraphs()) > 0 {
				return true
			}
			return p.hasHeap() && (p.FromFiles() || p.At.Sub(p.StartTime()) >= resources.RecentWindow/2)
		},
		isConclusive: (*Pass).hasHeapTrend,
	}
)

// requireMetric returns a requirement that any current source of metric meets.
func requireMetric(metric history.Metric, probe event.Probe, description string) *Requirement {
	isCurrent := func(p *Pass) bool {
		_, current := p.Current(metric)
		return current
	}
	return &Requirement{probe, description, isCurrent, isCurrent}
}

func (p *Pass) isFresh(at time.Time, maxAge time.Duration) bool {
	return p.FromFiles() || p.At.Sub(at) <= maxAge
}

// spansTrend reports whether observations from first to last are far enough apart, and recent enough, to show that
// nothing grows. Files carry no reliable times.
func (p *Pass) spansTrend(first, last time.Time) bool {
	return p.FromFiles() || last.Sub(first) >= resources.RecentWindow && p.isFresh(last, maxProfileAge)
}

func (p *Pass) hasHeapTrend() bool {
	heaps := p.HeapSamples(maxEvidenceAge)
	if len(heaps) >= minLeakObservations && p.spansTrend(heaps[0].At, heaps[len(heaps)-1].At) {
		return true
	}
	// The goal follows the live heap at each cycle, unless a memory limit caps it.
	cycles := p.getMetricSeries(history.GCCycles)(maxEvidenceAge)
	_, hasGoal := p.Current(history.HeapGoal)
	return hasGoal && len(cycles) >= minLeakObservations && p.spansTrend(cycles[0].At, cycles[len(cycles)-1].At) &&
		!p.measureMemoryPressure().isTight
}
