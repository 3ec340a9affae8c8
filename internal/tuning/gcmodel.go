package tuning

import (
	"math"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
)

// GCSettings holds GOGC and GOMEMLIMIT. +Inf is off.
type GCSettings struct{ GOGC, Limit float64 }

// GCModel predicts GC behavior under other settings, at the current allocation rate. Sizes are in bytes, and
// unmeasured values are NaN.
type GCModel struct {
	// LiveHeap is the heap that a GC cycle marks, and Roots the stacks and globals that it scans.
	LiveHeap, Roots float64
	AllocRate       float64
	// Overhead is the Go memory that is not heap: stacks, metadata and fragmentation.
	Overhead float64
	// AvailableMemory is the memory that the Go runtime can use before an OOM kill.
	AvailableMemory float64
	// Settings holds the current settings. The next field is the state measured under them.
	Settings      GCSettings
	MeasuredState GCState

	// BurstRatio is how far the observed peak heap exceeds the median heap goal, as a fraction of that. It is 0 for a
	// steady service.
	BurstRatio float64

	// speedup is the relative increase in the allocation rate to assume.
	speedup float64
}

// GCState is the garbage collector's steady state.
type GCState struct {
	PeakHeap float64
	// Memory is all that the Go runtime holds, which is what GOMEMLIMIT covers.
	Memory float64
	// Rate is GC cycles per second, and Share their fraction of the CPU capacity.
	Rate, Share float64
	// AtLimit is true if GOMEMLIMIT, and not GOGC, determines the heap goal.
	AtLimit bool
}

// The runtime's own constants, from mgcpacer.go and proc.go.
const (
	minHeapGoal             = 4 * mebibyte // at GOGC=100, and in proportion
	limitHeadroom           = 0.03
	maxRunwayRatio          = 0.3      // the maximum fraction of a cycle's heap growth during its mark phase
	gcLimiterShare          = 0.5      // the GC CPU limiter's cap
	forcedGCIntervalSeconds = 2 * 60.0 // seconds
)

// markingShare is the GC's share of the CPU during a mark phase under load: 25% for workers and about 25% for
// assists.
const markingShare = 0.5

// NewGCModel fits the model to a target. It reports false until the heap and its allocation rate are known.
func NewGCModel(s *history.Snapshot) (GCModel, bool) {
	m := GCModel{
		LiveHeap: getMedian(s, history.HeapLive), Roots: getValueOrDefault(getMedian(s, history.GCRoots), 0),
		AllocRate:       getMean(s, history.AllocRate),
		AvailableMemory: getAvailableContainerMemory(s), Settings: readGCSettings(s),
		MeasuredState: GCState{PeakHeap: getMedian(s, history.HeapGoal), Rate: getMean(s, history.GCRate),
			Share: getMean(s, history.GCShare)},
	}
	if liveHeap, ok := s.Last(history.HeapLive); !ok || liveHeap.Certainty == history.Inferred {
		m.LiveHeap = m.inferMarkedHeap(s)
	}
	if !(m.LiveHeap > 0 && m.AllocRate > 0 && m.MeasuredState.PeakHeap > 0) {
		return m, false
	}
	m.MeasuredState.Memory = getValueOrDefault(getMedian(s, history.RuntimeBytes), m.MeasuredState.PeakHeap)
	m.Overhead = measureOverhead(s)
	m.BurstRatio = max(0, getPeakHeap(s)/m.MeasuredState.PeakHeap-1)
	m.MeasuredState.Rate = getValueOrDefault(m.MeasuredState.Rate,
		m.AllocRate/max(m.MeasuredState.PeakHeap-m.LiveHeap, mebibyte))
	m.MeasuredState.AtLimit = m.MeasuredState.Memory > 0.9*m.Settings.Limit
	return m, true
}

// inferMarkedHeap estimates the marked heap as the heap goal minus the allocation per cycle. A heap profile only
// samples the live heap, and omits allocations during the mark phase. The estimate requires that the service's own
// allocation, and not the probes', triggers the cycles.
func (m GCModel) inferMarkedHeap(s *history.Snapshot) float64 {
	markedBytes := m.MeasuredState.PeakHeap - m.AllocRate/m.MeasuredState.Rate
	for _, p := range s.RecentPoints(history.HeapAlloc, getMeasurementWindow(s)) {
		markedBytes = min(markedBytes, p.Value)
	}
	if alloc, _ := s.Last(history.AllocRate); m.MeasuredState.Rate >= 1 && markedBytes > 0 &&
		alloc.Certainty == history.Exact {
		return max(markedBytes, getValueOrDefault(m.LiveHeap, 0))
	}
	return m.LiveHeap
}

// peakWindow is how far back a peak counts. It is longer than maxWindow because bursts are rare.
const peakWindow = 15 * time.Minute

// getPeakHeap returns the largest heap, in bytes, observed under the current settings.
func getPeakHeap(s *history.Snapshot) float64 {
	duration := min(peakWindow, s.At.Sub(s.LastKnobChange()))
	return max(getPeakValue(s, history.HeapGoal, duration), getPeakValue(s, history.HeapAlloc, duration))
}

// measureOverhead returns the median non-heap memory, as the runtime computes it for GOMEMLIMIT. Its terms vary
// within a GC cycle, so each value is computed from a single sample.
func measureOverhead(s *history.Snapshot) float64 {
	var values []float64
	for _, total := range s.RecentPoints(history.RuntimeBytes, min(getMeasurementWindow(s), 10*time.Second)) {
		earlier := s.Rewind(total.At)
		if nonHeap := total.Value - getLastValue(earlier, history.HeapAlloc) - getLastValue(earlier,
			history.HeapFree); nonHeap >= 0 {
			values = append(values, nonHeap)
		}
	}
	return getValueOrDefault(stats.Median(values), 0)
}

func readGCSettings(s *history.Snapshot) GCSettings {
	settings := GCSettings{getLastValue(s, history.GOGC), getLastValue(s, history.GOMEMLIMIT)}
	if settings.GOGC < 0 {
		settings.GOGC = math.Inf(1)
	}
	if settings.Limit == 0 {
		settings.Limit = math.Inf(1)
	}
	return settings
}

// getAvailableContainerMemory returns the container's limit minus the memory of cgo and other processes, or NaN.
func getAvailableContainerMemory(s *history.Snapshot) float64 {
	limit := getLastValue(s, history.MemoryLimit)
	if !(limit > 0) {
		return unknown
	}
	nonGoMemory := getValueOrDefault(getMedian(s, history.MemoryUsed), getMedian(s, history.Resident)) - getMedian(s,
		history.RuntimeBytes)
	// A small remainder is the executable's pages, which the normal headroom covers.
	if nonGoMemory > limit/20 {
		return max(0, limit-nonGoMemory)
	}
	return limit
}

// SettingsOrDefaults returns the current settings, with Go's defaults for those that the target does not report.
func (m GCModel) SettingsOrDefaults() GCSettings {
	return GCSettings{getValueOrDefault(m.Settings.GOGC, 100), getValueOrDefault(m.Settings.Limit, math.Inf(1))}
}

// ListLimitCandidates returns candidate values of GOMEMLIMIT, from just above the live heap to off.
func (m GCModel) ListLimitCandidates() []float64 {
	const stepCount = 6
	limits := []float64{math.Inf(1)}
	if isKnown(m.AvailableMemory) {
		limits = append(limits, roundSizeDown(containerLimitRatio*m.AvailableMemory))
	}
	for limit := roundUpToPowerOfTwo(1.25*m.LiveHeap + m.Overhead + minHeapGoal); len(limits) <= stepCount &&
		!(limit >= containerLimitRatio*m.AvailableMemory); limit *= 2 {
		limits = append(limits, limit)
	}
	return limits
}

// estimateFloatingGarbage returns the bytes allocated during one mark phase without GC assists. They count as live,
// and so raise the next heap goal.
func (m GCModel) estimateFloatingGarbage() float64 {
	if !(m.MeasuredState.Rate > 0 && m.MeasuredState.Share > 0) {
		return 0
	}
	return m.AllocRate * m.MeasuredState.Share / markingShare / m.MeasuredState.Rate
}

// estimateUnusedHeadroom returns how many bytes below its goal a cycle ends. The pacer starts marking early enough
// for the worst recent cycle, so most end early. It is 0 if there is less than one cycle per second to measure.
func (m GCModel) estimateUnusedHeadroom(headroom float64) float64 {
	if !(m.MeasuredState.Rate >= 1) {
		return 0
	}
	currentHeadroom := m.MeasuredState.PeakHeap - m.LiveHeap
	unusedBytes := min(currentHeadroom-m.AllocRate/m.MeasuredState.Rate, maxRunwayRatio*currentHeadroom)
	if unusedBytes <= 0 {
		return 0
	}
	return unusedBytes * min(1, headroom/currentHeadroom)
}

// withAllocRateFactor returns the model with its allocation rate multiplied by factor.
func (m GCModel) withAllocRateFactor(factor float64) GCModel {
	m.speedup = factor - 1
	return m
}

// Predict returns the steady state under settings. If both are off, the peak heap is +Inf.
func (m GCModel) Predict(settings GCSettings) GCState {
	growth, allocRate, floatingGarbage := settings.GOGC/100, m.AllocRate*(1+m.speedup),
		m.estimateFloatingGarbage()*(1+m.speedup)
	retainedBytes := max(m.LiveHeap/2,
		m.LiveHeap-min(m.estimateFloatingGarbage(), maxRunwayRatio*max(0, m.MeasuredState.PeakHeap-m.LiveHeap)))
	// If marking needs more than its runway, assists throttle allocation to fit.
	markedBytes := retainedBytes + floatingGarbage
	if runwayRatio := maxRunwayRatio * growth; runwayRatio < 1 {
		markedBytes = retainedBytes + min(floatingGarbage, runwayRatio*(retainedBytes+m.Roots)/(1-runwayRatio))
	}
	state := GCState{PeakHeap: max(markedBytes+(markedBytes+m.Roots)*growth, minHeapGoal*growth)}
	maxGoal := (getValueOrDefault(settings.Limit, math.Inf(1)) - m.Overhead) * (1 - limitHeadroom)
	if maxGoal < state.PeakHeap {
		state.PeakHeap, state.AtLimit = max(maxGoal, retainedBytes), true
		markedBytes = retainedBytes +
			min(floatingGarbage, maxRunwayRatio*(state.PeakHeap-retainedBytes)/(1+maxRunwayRatio))
	}
	// If the live heap fills the limit, GC cycles run continuously.
	headroom := state.PeakHeap - markedBytes
	state.Rate = allocRate / max(headroom-m.estimateUnusedHeadroom(headroom), markedBytes/100)
	if !math.IsInf(growth, 1) && state.Rate < 1/forcedGCIntervalSeconds {
		state.Rate, state.PeakHeap, state.AtLimit = 1/forcedGCIntervalSeconds,
			markedBytes+allocRate*forcedGCIntervalSeconds,
			false
	}
	// A burst that is live during a mark raises the next goal in proportion, up to the ceiling that GOMEMLIMIT sets.
	state.PeakHeap = max(state.PeakHeap, min(state.PeakHeap*(1+m.BurstRatio), maxGoal))
	state.Memory = state.PeakHeap + m.Overhead
	// Each cycle marks the same objects, so the cost per cycle is constant.
	state.Share = unknown
	if m.MeasuredState.Rate > 0 {
		state.Share = min(m.MeasuredState.Share*state.Rate/m.MeasuredState.Rate,
			max(gcLimiterShare, m.MeasuredState.Share))
	}
	return state
}
