package probes

import (
	"cmp"
	"math"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// Conditions is what history has derived about a target that affects scheduling. A zero field means unknown.
type Conditions struct {
	// Run changes when the target restarts.
	Run        int
	Goroutines int
	// Capacity and CPU are the cores that the target may use and does use.
	Capacity, CPU float64
	// MemoryUsed is the bytes that count against MemoryLimit and that the GC could not free in time.
	MemoryLimit, MemoryUsed float64
	// SoftLimit means that the limit is GOMEMLIMIT, beyond which the target slows down but is not killed.
	SoftLimit          bool
	LiveHeap, HeapGoal float64
	// HeapInMetrics means that /metrics reports the heap, so MemStats is not needed for it.
	HeapInMetrics bool
	// RoundTrip is the recent median, and MaxSchedulerWait the longest scheduler latency in recent traces.
	RoundTrip, MaxSchedulerWait time.Duration
	// RequestLatency is the mean duration of the service's own requests.
	RequestLatency time.Duration
	SamplingMode   SamplingMode
}

// SamplingMode says which probes a target gets. The replicas of a large fleet share a few profiling slots.
type SamplingMode uint8

// The sampling modes.
const (
	Continuous SamplingMode = iota
	InSlot                  // every probe, for a few seconds
	CheapOnly               // no expensive probes
)

// processEvidence is what the probes' own responses show about the target process.
type processEvidence struct {
	// profileCounts holds the index page's count for each profile. It is nil until that page has been read.
	profileCounts map[string]int
	// serviceGoroutineCount excludes the goroutines that serve our requests.
	serviceGoroutineCount int
	// shape describes the last goroutine profile.
	shape   profileShape
	version versionEvidence
	// hasRequests means that a goroutine profile has shown a request to the service.
	hasRequests bool
	// metricsMatch says whether the page that --metrics names belongs to this process.
	metricsMatch processMatch
}

func (p *processEvidence) addResponse(r response) {
	if r.profileCounts != nil {
		p.profileCounts = r.profileCounts
		p.serviceGoroutineCount = r.profileCounts["goroutine"] - r.goroutines
	}
	p.shape = cmp.Or(r.shape, p.shape)
	p.hasRequests = p.hasRequests || r.hasRequests
	p.version.mergeEvidence(r.version)
	p.metricsMatch = cmp.Or(r.metricsMatch, p.metricsMatch)
}

// targetState is everything on which a probe's interval, estimate and guards may depend.
type targetState struct {
	Conditions
	processEvidence
	inStartup, inFirstMinute bool
	// hasAgent and hasExpvar mean that the probe's last attempt succeeded.
	hasAgent, hasExpvar bool
	// hasHeapSinceNearLimit means that a heap profile has been taken since the target came near its memory limit.
	hasHeapSinceNearLimit bool
	traceMode             TraceMode
	// lastResponseBytes is the size of the probe's own last response.
	lastResponseBytes int64
}

const (
	// nearLimitFraction is the fraction of its memory limit from which a target gets no expensive probes.
	nearLimitFraction = 0.9
	// slowRoundTrip marks an overloaded target. A healthy one responds in a millisecond, plus network latency.
	slowRoundTrip = 100 * time.Millisecond
	// maxAutomaticPause is the longest that a probe may stop the world without the user's request.
	maxAutomaticPause = time.Millisecond
)

func (s targetState) goroutineCount() int { return cmp.Or(s.profileCounts["goroutine"], s.Goroutines) }

func (s targetState) heapBucketCount() int { return s.profileCounts["heap"] }

func (s targetState) isNearMemoryLimit() bool {
	return s.MemoryLimit > 0 && s.MemoryUsed >= nearLimitFraction*s.MemoryLimit
}

func (s targetState) memoryHeadroom() float64 {
	if s.MemoryLimit == 0 {
		return math.Inf(1)
	}
	return max(0, s.MemoryLimit-s.MemoryUsed)
}

// fitsInMemory leaves half of the headroom to the service. The buffers of an ordinary request always fit.
func (s targetState) fitsInMemory(estimate Estimate) bool {
	return estimate.Memory <= max(s.memoryHeadroom()/2, 512*kibibyte)
}

// estimateMarkTime returns the CPU time that the GC takes to mark byteCount bytes of a pointer-dense heap.
func estimateMarkTime(byteCount float64) time.Duration {
	const bytesPerSecond = 500 * mebibyte
	return time.Duration(byteCount / bytesPerSecond * float64(time.Second))
}

// estimateExtraGC returns what allocating allocatedBytes costs a target whose heap goal is close above its live heap,
// as under an unreported GOMEMLIMIT. Estimates already include the cost at GOGC=100: one byte marked per byte
// allocated.
func (s targetState) estimateExtraGC(allocatedBytes float64) time.Duration {
	// The live heap may come from a sampled profile, which is imprecise for a small heap or a narrow gap.
	const minLiveHeap, maxMarkRatio = 32 * mebibyte, 20
	if s.LiveHeap < minLiveHeap || s.HeapGoal == 0 {
		return 0
	}
	markRatio := s.LiveHeap / max(s.HeapGoal-s.LiveHeap, s.LiveHeap/maxMarkRatio)
	return estimateMarkTime(max(0, markRatio-1) * allocatedBytes)
}

// checkPauseAndMemory withholds an expensive probe that would stall the target or could exceed its memory limit.
func (s targetState) checkPauseAndMemory(p *probe) *event.Failure {
	const memoryHint = "Profiles allocate in the target. They resume when it has enough free memory."
	// One last heap profile shows what holds the memory.
	isLastHeapProfile := p.name == event.Heap && s.isNearMemoryLimit() && !s.hasHeapSinceNearLimit
	isOnlyHeapSource := p.name == event.MemStats && !s.hasAgent && !s.hasExpvar && !s.HeapInMetrics
	estimate := p.estimate(s)
	switch {
	case !p.isExpensive, isLastHeapProfile && s.SoftLimit:
		return nil
	case estimate.Pause > maxAutomaticPause:
		return newFailure(event.Skipped, "with this many goroutines, the probe would stop the world for over 1 ms", "")
	case !s.fitsInMemory(estimate):
		return newFailure(event.Skipped, "the probe would allocate over half of the target's free memory", memoryHint)
	case s.isNearMemoryLimit() && !isLastHeapProfile && !isOnlyHeapSource:
		return newFailure(event.Skipped, "the target is near its memory limit", memoryHint)
	}
	return nil
}
