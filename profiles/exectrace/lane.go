package exectrace

import (
	"slices"
	"sort"
	"time"
)

// Durations holds an amount of time for each activity.
type Durations [ActivityCount]time.Duration

// Sum sums all activities.
func (t Durations) Sum() (sum time.Duration) {
	for _, d := range t {
		sum += d
	}
	return sum
}

// Lane is a sequence of non-overlapping spans in time order. A range query takes logarithmic time.
type Lane struct {
	Spans []Span
	// prefixSums[i] is the sum of the first (i+1)*prefixSumInterval spans.
	prefixSums []Durations
}

// prefixSumInterval trades a tenth more memory for scans of at most this many spans.
const prefixSumInterval = 16

func (l *Lane) buildIndex() {
	var sum Durations
	for i, s := range l.Spans {
		sum[s.Activity] += s.Duration()
		if (i+1)%prefixSumInterval == 0 {
			l.prefixSums = append(l.prefixSums, sum)
		}
	}
}

// FindSpan returns the index of the first span that ends after a time, or len(Spans).
func (l *Lane) FindSpan(at time.Duration) int {
	return sort.Search(len(l.Spans), func(i int) bool { return l.Spans[i].End > at })
}

// SpansBetween returns the spans that overlap a time range.
func (l *Lane) SpansBetween(from, to time.Duration) []Span {
	rest := l.Spans[l.FindSpan(from):]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].Start >= to })]
}

// SumDurationsUntil returns the time spent in each activity before a time.
func (l *Lane) SumDurationsUntil(at time.Duration) (durations Durations) {
	next := l.FindSpan(at)
	if next >= prefixSumInterval {
		durations = l.prefixSums[next/prefixSumInterval-1]
	}
	for i := next - next%prefixSumInterval; i < next; i++ {
		durations[l.Spans[i].Activity] += l.Spans[i].Duration()
	}
	if next < len(l.Spans) && l.Spans[next].Start < at {
		durations[l.Spans[next].Activity] += at - l.Spans[next].Start
	}
	return durations
}

// SumDurations returns the time spent in each activity between two times.
func (l *Lane) SumDurations(from, to time.Duration) Durations {
	return l.SumDurationsUntil(to).Sub(l.SumDurationsUntil(from))
}

// Sub returns the difference from earlier for each activity.
func (t Durations) Sub(earlier Durations) Durations {
	for a := range t {
		t[a] -= earlier[a]
	}
	return t
}

// concurrencyIndex counts spans that may overlap. Both slices are running sums of sorted times. A sum that overflows
// does no harm, since only differences are used.
type concurrencyIndex struct{ starts, ends []time.Duration }

func (c *concurrencyIndex) addSpan(s Span) {
	c.starts, c.ends = append(c.starts, s.Start), append(c.ends, s.End)
}

func (c *concurrencyIndex) buildIndex() {
	for _, durations := range [][]time.Duration{c.starts, c.ends} {
		slices.Sort(durations)
		for i := 1; i < len(durations); i++ {
			durations[i] += durations[i-1]
		}
	}
}

// sumDurationUntil returns the time that all spans together had lasted by a time.
func (c *concurrencyIndex) sumDurationUntil(at time.Duration) time.Duration {
	return sumElapsedSince(c.starts, at) - sumElapsedSince(c.ends, at)
}

func sumElapsedSince(sums []time.Duration, at time.Duration) time.Duration {
	getPrefixSum := func(n int) time.Duration {
		if n == 0 {
			return 0
		}
		return sums[n-1]
	}
	n := sort.Search(len(sums), func(i int) bool { return sums[i]-getPrefixSum(i) >= at })
	return time.Duration(n)*at - getPrefixSum(n)
}
