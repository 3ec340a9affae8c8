package compare

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// costs is a quantity by nearest application function. For CPU and allocations its unit is profile samples.
type costs struct {
	byFunction map[string]*functionCost
	total      float64
	// attributedTotal is the part of total in byFunction, and inRequests the part that request handlers incurred.
	attributedTotal, inRequests float64
	// sampleCount is the number of random samples behind the shares, or 0 if they are a census.
	sampleCount float64
}

type functionCost struct {
	// frame is the line of its largest single sample.
	frame                 profiles.Frame
	total, maxSampleValue float64
}

func newCosts() costs { return costs{byFunction: map[string]*functionCost{}} }

func (c *costs) addCost(frame profiles.Frame, value float64, isInRequest bool) {
	c.total += value
	if isInRequest {
		c.inRequests += value
	}
	if frame.Function == "" {
		return
	}
	function := cmp.Or(c.byFunction[frame.Function], &functionCost{})
	c.byFunction[frame.Function] = function
	function.total += value
	c.attributedTotal += value
	if value > function.maxSampleValue {
		function.frame, function.maxSampleValue = frame, value
	}
}

func (c *costs) addStack(stack *stacks.Stack, value float64) {
	if value > 0 && !stack.Observer {
		c.addCost(stack.Caller, value, stack.Serving)
	}
}

// getShare returns a function's fraction of the total, or 0.
func (c costs) getShare(function string) float64 {
	if cost := c.byFunction[function]; cost != nil {
		return cost.total / c.total
	}
	return 0
}

// getShareError returns the standard error of getShare. Two added samples keep it positive at shares of 0 and 1.
func (c costs) getShareError(function string) float64 {
	if c.sampleCount == 0 {
		return 0
	}
	share := (c.getShare(function)*c.sampleCount + 1) / (c.sampleCount + 2)
	return math.Sqrt(share * (1 - share) / c.sampleCount)
}

// getAttributedShare returns the fraction that belongs to application functions, or 1 if there are no samples.
func (c costs) getAttributedShare() float64 {
	if c.total == 0 {
		return 1
	}
	return c.attributedTotal / c.total
}

// getBackgroundShare returns the fraction that no request handler incurred, or 1 if there are no samples.
func (c costs) getBackgroundShare() float64 {
	if c.total == 0 {
		return 1
	}
	return 1 - c.inRequests/c.total
}

func (s side) sumCPU() costs {
	c := newCosts()
	for _, r := range s {
		for _, p := range r.Profiles(event.CPU) {
			column := p.TypeIndex("cpu")
			if column < 0 || p.Run != r.Run {
				continue
			}
			for _, sample := range p.Samples {
				seconds := time.Duration(sample.Values[column]).Seconds()
				c.addStack(stacks.New(p.Stack(sample), ""), seconds*resources.TicksPerSecond)
			}
		}
	}
	c.sampleCount = c.total
	return c
}

// wholeRun is a window that covers any recording.
const wholeRun = 365 * 24 * time.Hour

func (s side) sumAllocations() costs {
	c := newCosts()
	for _, r := range s {
		for _, heap := range r.HeapSamples(wholeRun) {
			// A live target's first profile covers the time before it was observed.
			if heap.Span == 0 && !r.FromFiles() {
				continue
			}
			for _, line := range heap.Lines {
				c.addStack(line.Stack, line.AllocatedBytes/resources.HeapSampleBytes)
			}
		}
	}
	c.sampleCount = c.total
	return c
}

func (s side) sumLiveHeap() costs {
	c := newCosts()
	for _, r := range s {
		heap, _ := r.Heap()
		for _, line := range heap.Lines {
			c.addStack(line.Stack, line.InUse)
		}
	}
	return c
}

func (s side) sumGoroutines() costs {
	c := newCosts()
	for _, r := range s {
		sample, _ := r.Goroutines()
		for _, group := range sample.Groups {
			if group.Stack.Serving {
				// Requests in flight follow the load and the latency, which are compared on their own.
				c.addCost(profiles.Frame{}, float64(group.Count), true)
			} else {
				c.addStack(group.Stack, float64(group.Count))
			}
		}
	}
	return c
}

// attributeChange divides each side's value by its functions' shares, and returns those that explain most of the
// change, beyond sampling error.
func attributeChange(change Change, base, current costs) (contributions []Contribution) {
	const maxFunctions, minShare = 3, 0.25
	if base.total == 0 || current.total == 0 {
		return nil
	}
	functions := current
	if change.Value < change.Base {
		functions = base
	}
	for name, cost := range functions.byFunction {
		difference := current.getShare(name)*change.Value - base.getShare(name)*change.Base
		margin := 2 * math.Hypot(current.getShareError(name)*change.Value, base.getShareError(name)*change.Base)
		if difference/(change.Value-change.Base) >= minShare && math.Abs(difference) >= margin {
			contributions = append(contributions, Contribution{cost.frame, difference})
		}
	}
	slices.SortFunc(contributions, func(a, b Contribution) int {
		return cmp.Or(cmp.Compare(math.Abs(b.Difference), math.Abs(a.Difference)), cmp.Compare(a.Function, b.Function))
	})
	return contributions[:min(len(contributions), maxFunctions)]
}

// compareProfiles compares the application's part of two profiles of unknown load, and reports whether they had enough
// samples. It takes the function whose share has risen most clearly, and assumes that the rest did the same work. The
// total has then risen by the factor by which the rest's share has fallen.
func (c *comparer) compareProfiles(metric Metric, base, current costs) (Change, bool) {
	// The function is the best of many, so its margin is three standard errors and not two.
	const minSamples, standardErrors = 50, 3
	base.total, current.total = base.attributedTotal, current.attributedTotal
	if base.total < minSamples || current.total < minSamples {
		return Change{}, false
	}
	getLogVariance := func(share, total float64) float64 { return (share + 1/total) / (1 - share + 1/total) / total }
	bestEstimate := stats.Estimate{Value: 1, Margin: standardErrors * math.Sqrt(1/base.total+1/current.total)}
	var topContributions []Contribution
	for name, cost := range current.byFunction {
		before, after := base.getShare(name), current.getShare(name)
		ratio := (1 - before + 1/base.total) / (1 - after + 1/current.total)
		margin := ratio * standardErrors * math.Sqrt(getLogVariance(before, base.total)+getLogVariance(after,
			current.total))
		if ratio-margin > max(1, bestEstimate.Value-bestEstimate.Margin) {
			bestEstimate, topContributions = stats.Estimate{Value: ratio, Margin: margin},
				[]Contribution{{cost.frame, ratio - 1}}
		}
	}
	change := c.newChange(metric, stats.Estimate{Value: 1}, bestEstimate, 1)
	if change.Result == Regressed {
		change.Functions = topContributions
	}
	return change, true
}
