package tuning

import (
	"fmt"
	"math"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
)

var (
	gogcKnob       = agent.Knob{Name: agent.GOGC, Type: agent.Integer, AllowsOff: true}
	gomemlimitKnob = agent.Knob{Name: agent.GOMEMLIMIT, Type: agent.Bytes, AllowsOff: true}
)

const (
	// acceptableGCShare is the GC share of CPU below which using more memory is not justified.
	acceptableGCShare = 0.05
	// containerLimitRatio leaves the headroom below the container's limit that Go's GC guide recommends.
	containerLimitRatio = 0.9
	// maxExtraMemory is the most additional memory to suggest where the agent has found no container limit, unless
	// the service already uses more.
	maxExtraMemory = 256 * mebibyte
	// minGCRateReduction is the factor by which a suggestion must reduce the GC rate.
	minGCRateReduction = 1.5
)

// gogcSteps ends at 1600, beyond which a small increase in the live heap costs too much memory.
var gogcSteps = []float64{100, 200, 400, 800, 1600}

// raiseGOGC suggests the lowest GOGC that reaches acceptableGCShare within the memory budget.
func raiseGOGC(s *history.Snapshot, f diagnosis.Finding) (diagnosis.Suggestion, bool) {
	m, ok := NewGCModel(s)
	leakOrLimit := f.CausedBy == diagnosis.HeapLeak || f.CausedBy == diagnosis.MemoryLimit
	if !ok || leakOrLimit || m.MeasuredState.AtLimit || m.MeasuredState.Share < acceptableGCShare ||
		f.Kind == "" && !(m.MeasuredState.Share > 2*acceptableGCShare) {
		return diagnosis.Suggestion{}, false
	}
	budget := getMemoryBudget(s, m)
	if !isKnown(budget) {
		return requestMemoryLimit("raise GOGC",
			m.DescribeEffect(GCSettings{2 * m.SettingsOrDefaults().GOGC, m.Settings.Limit}), "GOGC doubled"), true
	}
	var bestGCSettings GCSettings
	for _, gogc := range gogcSteps {
		next := GCSettings{gogc, m.Settings.Limit}
		state := m.withMaxAllocRate().Predict(next)
		if state.AtLimit || !(state.Memory <= budget) {
			break
		}
		if gogc <= m.Settings.GOGC || m.Predict(next).Rate*minGCRateReduction > m.MeasuredState.Rate {
			continue
		}
		share := state.Share
		if !isKnown(m.MeasuredState.Share) {
			// An unmeasured share is taken to be what the finding implies.
			share = 0.25 * m.Predict(next).Rate / m.MeasuredState.Rate
		}
		bestGCSettings = next
		if share <= acceptableGCShare {
			break
		}
	}
	if bestGCSettings.GOGC == 0 {
		return diagnosis.Suggestion{}, false
	}
	suggestion := diagnosis.Suggestion{Text: fmt.Sprintf("Raise GOGC to %.0f", bestGCSettings.GOGC)}
	// An unknown GOMEMLIMIT is left unchanged, since it may be lower than the guard.
	if math.IsInf(bestGCSettings.Limit, 1) {
		bestGCSettings.Limit = m.computeGuardLimit(bestGCSettings)
		suggestion.Text += ", with GOMEMLIMIT at " + units.Bytes.Format(bestGCSettings.Limit) + " as a guard"
	}
	suggestion.Settings, suggestion.Effect = m.DiffSettings(s, bestGCSettings), m.DescribeEffect(bestGCSettings)
	return suggestion, true
}

// withMaxAllocRate returns the model for a service that allocates faster once the GC no longer limits it: up to
// three times, if the GC used half of the CPU.
func (m GCModel) withMaxAllocRate() GCModel {
	// An unknown GC share is taken at its maximum.
	m.MeasuredState.Share = getValueOrDefault(m.MeasuredState.Share, gcLimiterShare)
	return m.withAllocRateFactor(1 + 4*m.MeasuredState.Share)
}

// getMemoryBudget returns the most Go memory, in bytes, that a suggestion may lead to. It is NaN if the target's memory
// use is unknown, or if it may have a container limit that is not reported.
func getMemoryBudget(s *history.Snapshot, m GCModel) float64 {
	switch {
	case !isKnown(getMedian(s, history.RuntimeBytes)):
		return unknown
	case isKnown(m.AvailableMemory):
		return 0.75 * m.AvailableMemory
	case areLimitsVisible(s):
		return m.MeasuredState.Memory + max(maxExtraMemory, m.MeasuredState.Memory)
	}
	return unknown
}

// requestMemoryLimit returns the suggestion for an action that needs memory which is not known to be available.
// effect is the prediction for the given example.
func requestMemoryLimit(action, effect, example string) diagnosis.Suggestion {
	return diagnosis.Suggestion{
		Text:   "If memory is available, " + action + ". Pass --memory-limit or add the agent to get a safe value",
		Effect: "with " + example + ", " + effect,
	}
}

// computeGuardLimit returns a GOMEMLIMIT that takes effect only after the live heap has grown substantially.
func (m GCModel) computeGuardLimit(settings GCSettings) float64 {
	return getValueOrDefault(roundSizeDown(containerLimitRatio*m.AvailableMemory),
		roundUpToPowerOfTwo(max(1.25*m.withMaxAllocRate().Predict(settings).Memory, maxExtraMemory)))
}

// raiseMemoryLimit suggests a higher GOMEMLIMIT if the current one is just above the live heap.
func raiseMemoryLimit(s *history.Snapshot, f diagnosis.Finding) (diagnosis.Suggestion, bool) {
	m, ok := NewGCModel(s)
	// If GOMEMLIMIT is unknown, a heap goal close to the live heap indicates that it is set.
	if !ok || f.CausedBy == diagnosis.HeapLeak ||
		!m.MeasuredState.AtLimit && (isKnown(m.Settings.Limit) || m.MeasuredState.PeakHeap > 1.5*m.LiveHeap) {
		return diagnosis.Suggestion{}, false
	}
	next := GCSettings{m.Settings.GOGC, roundUpToPowerOfTwo(2*m.LiveHeap + m.Overhead)}
	switch {
	case !isKnown(getMemoryBudget(s, m)):
		return requestMemoryLimit("raise GOMEMLIMIT", m.DescribeEffect(next), units.Bytes.Format(next.Limit)), true
	case isKnown(m.AvailableMemory):
		next.Limit = min(next.Limit, roundSizeDown(containerLimitRatio*m.AvailableMemory))
	}
	if next.Limit <= getValueOrDefault(m.Settings.Limit, m.MeasuredState.Memory)*1.05 {
		return diagnosis.Suggestion{}, false
	}
	limit := units.Bytes.Format(next.Limit)
	if !isKnown(m.Settings.Limit) {
		return diagnosis.Suggestion{Text: "If GOMEMLIMIT is set below " + limit + ", raise it to that",
			Effect: m.DescribeEffect(next)}, true
	}
	return diagnosis.Suggestion{Text: "Raise GOMEMLIMIT to " + limit, Effect: m.DescribeEffect(next),
		Settings: m.DiffSettings(s, next)}, true
}

// fitMemoryLimitToContainer suggests a GOMEMLIMIT below the container's limit, so that the GC runs before an OOM
// kill.
func fitMemoryLimitToContainer(s *history.Snapshot, _ diagnosis.Finding) (diagnosis.Suggestion, bool) {
	m, ok := NewGCModel(s)
	next := GCSettings{m.Settings.GOGC, roundSizeDown(containerLimitRatio * m.AvailableMemory)}
	// A limit close to the live heap would replace the OOM kill with continuous GC.
	if !ok || !isKnown(m.AvailableMemory) || !supportsGOMEMLIMIT(s) || m.Settings.Limit <= 0.95*m.AvailableMemory ||
		next.Limit < 1.25*m.LiveHeap+m.Overhead {
		return diagnosis.Suggestion{}, false
	}
	effect := "no cost now; the GC runs more often only when memory nears the container's limit"
	if m.MeasuredState.Memory > next.Limit {
		effect = m.DescribeEffect(next)
	}
	if !isKnown(m.Settings.Limit) {
		return diagnosis.Suggestion{Text: "If GOMEMLIMIT is unset or above " + units.Bytes.Format(next.Limit) +
			", set it to that", Effect: effect}, true
	}
	return diagnosis.Suggestion{
		Text:   "Set GOMEMLIMIT to " + units.Bytes.Format(next.Limit) + ", just under the container's limit",
		Effect: effect, Settings: m.DiffSettings(s, next),
	}, true
}

func supportsGOMEMLIMIT(s *history.Snapshot) bool { return !s.IsGoBefore("go1.19") }

// DiffSettings returns the settings that differ between the current values and next. A NaN in next is omitted.
func (m GCModel) DiffSettings(s *history.Snapshot, next GCSettings) []diagnosis.Setting {
	var settings []diagnosis.Setting
	if isKnown(next.GOGC) && next.GOGC != m.Settings.GOGC {
		settings = append(settings, newSetting(s, gogcKnob, m.Settings.GOGC, next.GOGC))
	}
	if isKnown(next.Limit) && next.Limit != m.Settings.Limit {
		settings = append(settings, newSetting(s, gomemlimitKnob, m.Settings.Limit, next.Limit))
	}
	return settings
}

// DescribeEffect describes the predicted GC cost and memory use under next.
func (m GCModel) DescribeEffect(next GCSettings) string {
	next.GOGC = getValueOrDefault(next.GOGC, 100)
	state := m.Predict(next)
	cost := fmt.Sprintf("GC cycles go from %s to about %s",
		units.PerSecond.Format(roundToTwoDigits(m.MeasuredState.Rate)),
		units.PerSecond.Format(roundToTwoDigits(state.Rate)))
	if isKnown(state.Share) {
		cost = fmt.Sprintf("GC goes from %.0f%% to about %.0f%% of CPU", 100*m.MeasuredState.Share,
			max(1, 100*state.Share))
	}
	currentPeak := m.MeasuredState.PeakHeap * (1 + m.BurstRatio)
	minimum, maximum := state.PeakHeap, m.withMaxAllocRate().Predict(next).PeakHeap
	switch {
	case isKnown(m.AvailableMemory):
		return fmt.Sprintf("%s; memory peaks at %s of the %s allowed", cost,
			formatSizeRange(minimum+m.Overhead, maximum+m.Overhead), units.Bytes.Format(roundSize(m.AvailableMemory)))
	case minimum <= currentPeak:
		return cost + ", in no more memory"
	}
	return fmt.Sprintf("%s, for %s more memory (no container limit is known)", cost,
		formatSizeRange(minimum-currentPeak, maximum-currentPeak))
}

func formatSizeRange(minimum, maximum float64) string {
	if maximum < 1.25*minimum {
		return "about " + units.Bytes.Format(roundSize(minimum))
	}
	return units.Bytes.Format(roundSize(minimum)) + " to " + units.Bytes.Format(roundSize(maximum))
}
