package exectrace

import (
	"math/bits"
	"time"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

// waitKind names one of a trace summary's profiles.
type waitKind uint8

const (
	schedWait waitKind = iota
	toolSchedWait
	syncWait
	netWait
	syscallWait
	timerWait
	goroutineCreation
	waitKindCount
)

// waitTotals holds a count and a delay for each stack of a trace, by the stack's index.
type waitTotals [][2]int64

func (l *waitTotals) addWait(stack *tracedStack, delay time.Duration) {
	if missingCount := stack.index + 1 - len(*l); missingCount > 0 {
		*l = append(*l, make(waitTotals, missingCount)...)
	}
	(*l)[stack.index][0]++
	(*l)[stack.index][1] += int64(delay)
}

func (l waitTotals) buildProfile(stacks *traceStacks) *profiles.Profile {
	p := &profiles.Profile{Types: []profiles.SampleType{{Name: "count", Unit: "count"},
		{Name: "delay", Unit: "nanoseconds"}}, Default: 1, Frames: stacks.Frames}
	for i, values := range l {
		if values[0] > 0 {
			p.Samples = append(p.Samples,
				profiles.Sample{Stack: stacks.stacks[i].frames, Values: []int64{values[0], values[1]}})
		}
	}
	return p
}

// latencyCounts has four buckets to each doubling of nanoseconds, as the runtime's own histogram does.
type latencyCounts [64 * 4]uint64

func (c *latencyCounts) addLatency(d time.Duration) {
	// A wait's bucket is its top three bits and how far they are shifted.
	shift := max(0, bits.Len64(uint64(d))-3)
	c[shift*4+int(uint64(d)>>shift)]++
}

func (c *latencyCounts) buildHistogram() metrics.Histogram {
	getLowerBound := func(bucket int) float64 {
		shift := max(0, bucket/4-1)
		return float64(uint64(bucket-shift*4)<<shift) / 1e9
	}
	var h metrics.Histogram
	for bucket, count := range c {
		if count > 0 {
			h = append(h, metrics.Bucket{Low: getLowerBound(bucket), High: getLowerBound(bucket + 1), Count: count})
		}
	}
	return h
}
