// Package compare tells whether a service has regressed from a baseline, such as the previous deploy. It compares costs
// per request, so that a change in load alone is no regression.
package compare

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
)

// Result is the judgement of one change. Its values appear in JSON reports.
type Result string

// The results.
const (
	Regressed Result = "regressed"
	Improved  Result = "improved"
	NotWorse  Result = "not-worse" // a rise is within its tolerance, or the difference in load explains it
	Unclear   Result = "unclear"   // its interval is too wide to tell
)

// Change is one quantity on both sides, in base units.
type Change struct {
	// Metric is the compared quantity.
	Metric Metric `json:"metric"`
	// Endpoint is the route, unless the quantity is of the whole process.
	Endpoint string `json:"endpoint,omitempty"`
	// Unit is the unit of the values.
	Unit units.Unit `json:"unit"`
	// Base is the baseline's value.
	Base float64 `json:"base"`
	// Value is the target's value.
	Value float64 `json:"value"`
	// Low is the lower bound of the 95% confidence interval of `value` minus `base`.
	Low float64 `json:"difference_low"`
	// High is the upper bound of that interval.
	High float64 `json:"difference_high"`
	// Result classifies the difference.
	Result Result `json:"result"`
	// Functions lists the functions that account for a regression or an improvement, largest first.
	Functions []Contribution `json:"functions,omitempty"`
}

// Contribution is one function's part of a change, in the change's unit.
type Contribution struct {
	profiles.Frame
	// Difference is the function's part of the change, in the change's unit.
	Difference float64 `json:"difference"`
}

// Comparison is every change that both sides allow to be measured. It is immutable.
type Comparison struct {
	Changes []Change
	// LoadRatio is the request rate of a replica as a multiple of the baseline's, or 0 if either is unknown.
	LoadRatio float64
}

// IsConclusive reports whether the cost or the latency of requests could be judged.
func (c Comparison) IsConclusive() bool {
	return slices.ContainsFunc(c.Changes, func(change Change) bool {
		return change.Result == Regressed || change.Result != Unclear && metricSpecs[change.Metric].isDecisive
	})
}

// Compare compares the replicas in current with those in base. Tolerances are read from the first of current.
func Compare(base, current []*history.Snapshot) Comparison {
	if len(base) == 0 || len(current) == 0 {
		return Comparison{}
	}
	c := comparer{base: newSide(base), current: newSide(current), settings: current[0]}
	baseRate, hasBaseRate := c.base.estimateMean(history.Throughput)
	rate, hasRate := c.current.estimateMean(history.Throughput)
	if hasBaseRate && hasRate && baseRate.Value > 0 {
		c.LoadRatio = rate.Value / baseRate.Value
	}
	c.compareCPU()
	c.compareAllocation()
	c.compareRoutes()
	c.compareLevel(LiveHeap, history.HeapLive, side.sumLiveHeap)
	c.compareLevel(Goroutines, history.Goroutines, side.sumGoroutines)
	return c.Comparison
}

type comparer struct {
	Comparison
	base, current side
	settings      *history.Snapshot
}

// maxClearMargin is the widest margin, in tolerances, with which a value rules out a large regression.
const maxClearMargin = 3

// newChange judges value against base. loadFactor, at least 1, is the rise that the difference in load may explain.
func (c *comparer) newChange(metric Metric, base, value stats.Estimate, loadFactor float64) Change {
	spec := metricSpecs[metric]
	tolerance := spec.tolerance.GetValue(c.settings)
	if !spec.isAbsolute {
		tolerance = max(tolerance*base.Value, spec.minDifference)
	}
	difference, excess := value.Sub(base), value.Sub(base.Scale(loadFactor))
	change := Change{
		Metric: metric, Unit: spec.unit, Base: base.Value, Value: value.Value, Result: NotWorse,
		Low: max(-base.Value, difference.Value-difference.Margin), High: difference.Value + difference.Margin,
	}
	switch {
	case excess.Value >= tolerance && excess.Value > excess.Margin:
		change.Result = Regressed
	case -difference.Value >= tolerance && change.High < 0 && c.isLoadSimilar():
		change.Result = Improved
	case excess.Value+excess.Margin > maxClearMargin*tolerance:
		change.Result = Unclear
	}
	return change
}

func (c *comparer) isLoadSimilar() bool {
	return c.LoadRatio == 0 || c.LoadRatio > 0.8 && c.LoadRatio < 1.25
}

// addChange appends change with the functions that account for it. A rise that profiles place mostly outside the
// application's code, such as in idle connections or in waiting for a CPU, is unclear.
func (c *comparer) addChange(change Change, sumCosts func(side) costs) {
	if change.Result == Regressed || change.Result == Improved {
		base, current := sumCosts(c.base), sumCosts(c.current)
		change.Functions = attributeChange(change, base, current)
		attributedChange := current.getAttributedShare()*change.Value - base.getAttributedShare()*change.Base
		if change.Result == Regressed && change.Metric != CPUPerRequest &&
			2*attributedChange < change.Value-change.Base {
			change.Result, change.Functions = Unclear, nil
		}
	}
	c.Changes = append(c.Changes, change)
}

// measureCost returns the change in a rate per request, and reports whether both sides counted their requests.
func (c *comparer) measureCost(metric Metric, rate history.Metric, baseCosts costs) (Change, bool) {
	base, hasBase := c.base.estimatePerRequest(rate)
	value, hasValue := c.current.estimatePerRequest(rate)
	// Under less load, each request bears more of the costs that do not depend on requests.
	loadFactor := 1.0
	if c.LoadRatio > 0 && c.LoadRatio < 1 {
		loadFactor += baseCosts.getBackgroundShare() * (1/c.LoadRatio - 1)
	}
	return c.newChange(metric, base, value, loadFactor), hasBase && hasValue
}

func (c *comparer) compareAllocation() {
	base := c.base.sumAllocations()
	if change, isCounted := c.measureCost(AllocationPerRequest, history.AllocRate, base); isCounted {
		c.addChange(change, side.sumAllocations)
	} else if change, isSampled := c.compareProfiles(AllocationOfProfile, base, c.current.sumAllocations()); isSampled {
		c.Changes = append(c.Changes, change)
	}
}

// compareCPU uses the profiles as well as the counters. The same code can take 30% longer on another host, or under
// another load, but its functions keep their shares.
func (c *comparer) compareCPU() {
	// maxUniformRise is the most, in tolerances, that a difference between hosts is assumed to explain.
	const maxUniformRise = 4
	base := c.base.sumCPU()
	perRequest, isCounted := c.measureCost(CPUPerRequest, history.CPU, base)
	relative, isSampled := c.compareProfiles(CPUOfProfile, base, c.current.sumCPU())
	isLarge := perRequest.Value >= perRequest.Base*(1+maxUniformRise*diagnosis.CPUTolerance.GetValue(c.settings))
	if perRequest.Result == Regressed && isSampled && relative.Result != Regressed && !isLarge {
		perRequest.Result = Unclear
	}
	if isCounted {
		c.addChange(perRequest, side.sumCPU)
	}
	isDecided := isCounted && (perRequest.Result == Regressed || perRequest.Result == Improved)
	if isSampled && !isDecided && (!isCounted || relative.Result == Regressed) {
		c.Changes = append(c.Changes, relative)
	}
}

// compareLevel compares a gauge, which may rise in proportion to the load.
func (c *comparer) compareLevel(metric Metric, gauge history.Metric, sumCosts func(side) costs) {
	base, hasBase := c.base.estimateMean(gauge)
	value, hasValue := c.current.estimateMean(gauge)
	if hasBase && hasValue {
		c.addChange(c.newChange(metric, base, value, max(1, c.LoadRatio)), sumCosts)
	}
}

// ListFindings returns a finding on target for each regression, in the order of Changes.
func (c Comparison) ListFindings(target *history.Snapshot) (findings []diagnosis.Finding) {
	for _, change := range c.Changes {
		if change.Result == Regressed {
			findings = append(findings, change.newFinding(target))
		}
	}
	return findings
}
