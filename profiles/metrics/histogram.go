package metrics

import (
	"cmp"
	"math"
	"slices"
)

// Histogram counts durations in seconds. It holds only the buckets that are not empty, in ascending order.
type Histogram []Bucket

// Bucket counts the observations between Low and High. The last bucket's High may be infinite.
type Bucket struct {
	Low, High float64
	Count     uint64
}

// Total returns the number of observations.
func (h Histogram) Total() uint64 {
	var total uint64
	for _, b := range h {
		total += b.Count
	}
	return total
}

// Quantile returns the bounds of the q-quantile, without interpolation. It reports false for an empty histogram.
func (h Histogram) Quantile(q float64) (Bucket, bool) {
	rank := max(1, uint64(math.Ceil(q*float64(h.Total())-1e-9)))
	bucket, found := h.findRank(rank)
	if !slices.IsSortedFunc(h, compareLowerBounds) {
		// The sum of histograms with different bounds has overlapping buckets.
		firstBucket, _ := Histogram(slices.SortedFunc(slices.Values(h), compareLowerBounds)).findRank(rank)
		bucket.Low = firstBucket.Low
	}
	return bucket, found
}

func compareLowerBounds(a, b Bucket) int { return cmp.Compare(a.Low, b.Low) }
func compareUpperBounds(a, b Bucket) int { return cmp.Compare(a.High, b.High) }

// findRank returns the bucket that contains the observation with a 1-based rank.
func (h Histogram) findRank(rank uint64) (Bucket, bool) {
	for _, bucket := range h {
		if bucket.Count >= rank {
			return bucket, true
		}
		rank -= bucket.Count
	}
	return Bucket{}, false
}

// Add returns the sum of histograms that share their bounds.
func (h Histogram) Add(others ...Histogram) Histogram {
	sum := slices.Clone(h)
	for _, other := range others {
		for _, b := range other {
			if i, found := slices.BinarySearchFunc(sum, b, compareUpperBounds); found {
				sum[i].Count += b.Count
			} else {
				sum = slices.Insert(sum, i, b)
			}
		}
	}
	return sum
}

// Since returns the increase of a cumulative histogram. It reports false if a count decreased, as after a restart.
func (h Histogram) Since(earlier Histogram) (Histogram, bool) {
	delta := slices.Clone(h)
	for _, b := range earlier {
		i, found := slices.BinarySearchFunc(delta, b, compareUpperBounds)
		if !found || delta[i].Count < b.Count {
			return nil, false
		}
		delta[i].Count -= b.Count
	}
	return slices.Clone(slices.DeleteFunc(delta, func(b Bucket) bool { return b.Count == 0 })), true
}
