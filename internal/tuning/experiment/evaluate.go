package experiment

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
)

// trialData holds the shift of every metric during a trial.
type trialData struct {
	shifts        map[*trialMetric]shift
	before, after *history.Snapshot
	// load is the shift in throughput, or else in the allocation rate.
	load shift
}

func collectTrialData(s *history.Snapshot, trial Trial, controls []*history.Snapshot) trialData {
	e := trialData{shifts: map[*trialMetric]shift{}, before: s.Rewind(trial.Before.To), after: s.Rewind(trial.After.To)}
	for _, m := range trialMetrics {
		var others []shift
		for _, c := range controls {
			others = append(others, compareSamples(m, m.read(c, trial.Before), m.read(c, trial.After)))
		}
		e.shifts[m] = compareSamples(m, m.read(s, trial.Before), m.read(s, trial.After)).adjustForControls(others)
	}
	// Within the probe budget, a large metrics page may be scraped too rarely to compare.
	e.load = e.shifts[throughput]
	if !(e.load.before > 0 || e.load.after > 0) ||
		!e.load.hasEnoughSamples() && e.shifts[allocation].hasEnoughSamples() {
		e.load = e.shifts[allocation]
	}
	return e
}

// Evaluate compares the two spans of trial. Any regression makes the outcome Worse. It is Better only for an
// improvement that a change in load cannot explain. Shifts that controls share are not attributed to the change.
func Evaluate(s *history.Snapshot, trial Trial, controls ...*history.Snapshot) event.Outcome {
	controls = filterUnchangedControls(controls, trial)
	e := collectTrialData(s, trial, controls)
	outcome := e.decideOutcome(collectTrialData(s, trial, nil))
	for _, c := range controls {
		outcome.Controls = append(outcome.Controls, c.Target)
	}
	if len(controls) > 0 {
		outcome.Reason += " (against " + units.FormatCount(len(controls), "unchanged replica") + ")"
	}
	for _, c := range e.listComparisons() {
		if !math.IsNaN(c.After) {
			outcome.Comparisons = append(outcome.Comparisons, c)
		}
	}
	return outcome
}

// decideOutcome returns the outcome. Comparing with withoutControls shows which shifts the controls share.
func (e trialData) decideOutcome(withoutControls trialData) event.Outcome {
	improvements := e.listImprovements()
	regression := e.describeRegression(1)
	sharedRegression := withoutControls.describeRegression(1)
	sharedImprovements := withoutControls.listImprovements()
	switch {
	case regression != "":
		return event.Outcome{Judgement: event.Worse, Reason: regression}
	// One replica can degrade all of them through a shared database.
	case sharedRegression != "":
		return event.Outcome{Judgement: event.Unclear, Reason: sharedRegression + ", but the others moved with it",
			HarmPossible: true}
	case len(improvements) == 0 && len(sharedImprovements) > 0:
		return event.Outcome{Judgement: event.Unclear,
			Reason: withoutControls.describeShifts(sharedImprovements[:1]) + ", but the others moved with it"}
	}
	confounder := e.describeConfounder(improvements, withoutControls.load)
	switch {
	case confounder == "":
		return event.Outcome{Judgement: event.Better, Reason: e.describeImprovement(improvements)}
	case e.hasFewerGCCyclesPerByte():
		return event.Outcome{Judgement: event.Better, Reason: e.describeImprovement([]*trialMetric{gcShare})}
	}
	return event.Outcome{Judgement: event.Unclear, Reason: confounder, HarmPossible: !e.load.hasEnoughSamples()}
}

// hasFewerGCCyclesPerByte detects the one improvement that lower load cannot explain: GC cycles are proportional to
// allocation, whereas wait times are nonlinear in load.
func (e trialData) hasFewerGCCyclesPerByte() bool {
	return e.hasDecreased(gcShare) && e.load.getRatio() > 0.75 &&
		e.shifts[gcRate].getRatio() < e.shifts[allocation].getRatio()/2
}

// EvaluatePartial evaluates a trial in progress. It returns the comparisons so far, and whether a regression is severe
// enough to stop early. Because it is called repeatedly, it requires twice the ratio of the final evaluation.
func EvaluatePartial(
	s *history.Snapshot, trial Trial, controls ...*history.Snapshot,
) (comparisons []event.Comparison, isRegression bool) {
	e := collectTrialData(s, trial, filterUnchangedControls(controls, trial))
	return e.listComparisons(), e.describeRegression(2) != ""
}

// describeRegression describes the metrics that regressed by thresholdFactor times their minRatio, or returns "".
func (e trialData) describeRegression(thresholdFactor float64) string {
	if reason := e.describeCriticalFailure(); reason != "" {
		return reason
	}
	hasRegressed := func(m *trialMetric) bool { return e.hasRegressed(m, thresholdFactor) }
	var regressedMetrics []*trialMetric
	for _, m := range []*trialMetric{errorRatio, requestP99, requestMean, gcShare} {
		if hasRegressed(m) {
			regressedMetrics = append(regressedMetrics, m)
		}
	}
	// These count as regressions only if request latency did not improve.
	if len(regressedMetrics) == 0 && !e.hasDecreased(requestMean) {
		for _, m := range []*trialMetric{inFlight, waiters, reconnects, schedP99, throttledMetric} {
			if hasRegressed(m) {
				regressedMetrics = append(regressedMetrics, m)
			}
		}
	}
	if len(regressedMetrics) > 0 && e.load.trialMetric == throughput &&
		e.load.hasDecreased(throughput.minRatio, zLenient) {
		regressedMetrics = append(regressedMetrics[:1], throughput)
	}
	return e.describeShifts(regressedMetrics)
}

// hasRegressed reports whether m increased by more than the load did. Errors and memory get no allowance for load:
// a larger pool can itself cause errors.
func (e trialData) hasRegressed(m *trialMetric, thresholdFactor float64) bool {
	loadFactor := max(1, e.load.getRatio())
	if m == errorRatio || m == memory {
		loadFactor = 1
	}
	// Brief scheduler spikes come from the host, so the median must also have increased.
	if s := e.shifts[m]; m == schedP99 && s.after+m.noiseFloor < m.minRatio*(s.before+m.noiseFloor) {
		return false
	}
	return e.shifts[m].hasIncreased(m.minRatio*thresholdFactor*loadFactor, zLenient) &&
		(m != gcShare || e.shifts[gcRate].hasIncreased(gcRate.minRatio, zLenient))
}

// criticalMemoryRatio is the share of the container's memory limit above which an OOM kill is imminent.
const criticalMemoryRatio = 0.93

// describeCriticalFailure describes a restart, an outage or imminent memory exhaustion, or returns "".
func (e trialData) describeCriticalFailure() string {
	switch {
	case e.after.Run != e.before.Run:
		return "the target restarted"
	case e.after.Status().State == history.Disconnected:
		return "the target stopped responding"
	}
	limit, hasLimit := e.after.Last(history.MemoryLimit)
	previous, _ := e.before.Last(history.MemoryUsed)
	usedReading, _ := e.after.Last(history.MemoryUsed)
	if hasLimit && limit.Value > 0 && usedReading.Value > criticalMemoryRatio*limit.Value &&
		usedReading.Value > previous.Value+0.02*limit.Value {
		return fmt.Sprintf("memory rose to %s of the %s allowed", usedReading, limit)
	}
	return ""
}

// hasDecreased reports whether m decreased significantly. The runtime measures the GC share in wall time, which
// depends on host load, so the GC rate must confirm a decrease in it.
func (e trialData) hasDecreased(m *trialMetric) bool {
	if m == gcShare {
		share := e.shifts[m]
		reducedCPU := share.before > m.noiseFloor && share.after < share.before &&
			e.shifts[cpu].hasDecreased(cpu.minRatio, zStrict)
		return (reducedCPU || share.hasDecreased(m.minRatio, zLenient)) &&
			e.shifts[gcRate].hasDecreased(m.minRatio, zStrict)
	}
	return e.shifts[m].hasDecreased(m.minRatio, zStrict)
}

// listImprovements returns the metrics that improved, user-facing ones first. Scheduler p99 is excluded, because it
// depends too much on host load.
func (e trialData) listImprovements() (improvedMetrics []*trialMetric) {
	for _, m := range []*trialMetric{requestP99, requestMean, errorRatio, waiters, gcShare, reconnects,
		throttledMetric} {
		// A lower p99 with an unchanged mean is usually noise.
		if e.hasDecreased(m) && (m != requestP99 || e.shifts[requestMean].hasDecreased(1.1, zLenient)) {
			improvedMetrics = append(improvedMetrics, m)
		}
	}
	return improvedMetrics
}

// describeConfounder returns why improvements cannot be attributed to the change, or "". load is the target's shift
// without adjustment for controls.
func (e trialData) describeConfounder(improvements []*trialMetric, load shift) string {
	// Lower load improves a saturated replica but not a healthy one, so only matching controls can account for it.
	if len(improvements) > 0 && e.shifts[improvements[0]].hasMatchingBaseline() && e.load.controlAdjusted != nil {
		load.logChange, load.recentLogChange, load.variance = e.load.controlAdjusted.logChange,
			e.load.controlAdjusted.recentLogChange, e.load.controlAdjusted.variance
	}
	switch {
	case !e.load.hasEnoughSamples():
		return "too few samples to compare"
	case len(improvements) == 0 && (load.hasDecreased(1.25, zLenient) || load.hasIncreased(1.25, zLenient)):
		return e.describeShifts([]*trialMetric{e.load.trialMetric}) +
			" and nothing else clearly moved, so the load probably changed"
	case len(improvements) == 0:
		return "nothing moved by more than its noise"
	case load.getRatio() < 0.9, load.hasDecreased(1.03, 1), load.after < 0.9*load.before && load.getRatio() < 0.97:
		return e.describeShifts(improvements[:1]) + ", but " + e.describeShifts([]*trialMetric{e.load.trialMetric}) +
			": less load could explain it"
	// With fewer callers, a saturated service has the same throughput and lower latency.
	case e.wasSaturated() && !e.load.hasIncreased(1.2, zStrict) && !e.isBottleneckRemoved():
		return e.describeShifts(improvements[:1]) + ", but no more work got done: fewer callers could explain it"
	}
	return ""
}

// wasSaturated reports whether a pool, the CPU or another queue limited the service before the change.
func (e trialData) wasSaturated() bool {
	capacity, isKnown := e.before.Capacity()
	return e.shifts[waiters].before >= 1 || isKnown && e.shifts[cpu].before > 0.8*capacity.Value ||
		// Fewer requests in flight at the same throughput implies an unreported queue.
		e.shifts[inFlight].before >= 10 && e.shifts[inFlight].hasDecreased(1.2, zLenient)
}

// isBottleneckRemoved reports whether the service's capacity increased, regardless of the current load.
func (e trialData) isBottleneckRemoved() bool {
	if e.hasDecreased(gcShare) || e.hasDecreased(reconnects) {
		return true
	}
	for _, previous := range e.before.ReportedPools() {
		waiting, _ := previous.Waiting()
		for _, current := range e.after.ReportedPools() {
			if current.Name == previous.Name && waiting > 0 && e.hasDecreased(waiters) &&
				current.Values[metrics.PoolMax] > previous.Values[metrics.PoolMax] {
				return true
			}
		}
	}
	return false
}

func (e trialData) describeImprovement(improvements []*trialMetric) string {
	if e.load.trialMetric == throughput && e.load.hasIncreased(1.2, zLenient) {
		improvements = []*trialMetric{throughput, improvements[0]}
	}
	reason := e.describeShifts(improvements)
	if memoryShift := e.shifts[memory]; e.hasRegressed(memory, 1) {
		reason += ", for " + units.Bytes.Format(memoryShift.after-memoryShift.before) + " more memory"
	}
	return reason
}

// describeShifts formats the first two shifts: "request p99 fell from 410 ms to 12 ms".
func (e trialData) describeShifts(changedMetrics []*trialMetric) string {
	var descriptions []string
	for _, m := range changedMetrics[:min(2, len(changedMetrics))] {
		s, name, verb := e.shifts[m], m.name, "rose"
		if s.after <= s.before {
			verb = "fell"
		}
		if !strings.HasPrefix(name, "GC") {
			name = strings.ToLower(name)
		}
		descriptions = append(descriptions,
			fmt.Sprintf("%s %s from %s to %s", name, verb, m.unit.Format(s.before), m.unit.Format(s.after)))
	}
	return strings.Join(descriptions, " and ")
}

// listComparisons returns a row for each measured metric, except minor ones that stayed below their noise floor.
func (e trialData) listComparisons() []event.Comparison {
	var rows []event.Comparison
	for _, m := range trialMetrics {
		s := e.shifts[m]
		isMinor := m == inFlight || m == waiters || m == reconnects || m == throttledMetric || m == gcRate
		if math.IsNaN(s.before) || isMinor && s.before < m.noiseFloor && !(s.after >= m.noiseFloor) ||
			(m == allocation || m == throughput) && m != e.load.trialMetric {
			continue
		}
		rows = append(rows, event.Comparison{Name: m.name, Unit: string(m.unit), Before: s.before, After: s.after,
			Judgement: e.classifyShift(s)})
	}
	return rows
}

// classifyShift returns the result of one row. A metric that is proportional to load is neither better nor worse.
func (e trialData) classifyShift(s shift) event.Judgement {
	hasImproved := len(e.listImprovements()) > 0
	isBetter, isWorse := hasImproved &&
		s.hasDecreased(s.minRatio/min(1, e.load.getRatio()), zLenient), e.hasRegressed(s.trialMetric, 1)
	switch s.trialMetric {
	case throughput:
		isBetter = s.hasIncreased(s.minRatio, zLenient) && hasImproved
		isWorse = s.hasDecreased(s.minRatio, zLenient) && e.describeRegression(1) != ""
	case gcShare:
		isBetter = isBetter || hasImproved && e.hasDecreased(gcShare)
	case allocation:
		return event.Unclear
	}
	switch {
	case isWorse:
		return event.Worse
	case isBetter:
		return event.Better
	}
	return event.Unclear
}

// filterUnchangedControls removes the controls that were changed, restarted or had too few samples during trial.
func filterUnchangedControls(controls []*history.Snapshot, trial Trial) []*history.Snapshot {
	return slices.DeleteFunc(slices.Clone(controls), func(c *history.Snapshot) bool {
		return c.LastKnobChange().After(trial.Before.To) || c.Rewind(trial.Before.To).Run != c.Run ||
			min(len(allocation.read(c, trial.Before)), len(allocation.read(c, trial.After))) < minSamples
	})
}
