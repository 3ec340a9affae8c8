// Package timeseries stores samples in append-only slices, oldest first, and downsamples the old ones. No function
// modifies an existing element, so immutable snapshots can share a slice.
package timeseries

import (
	"sort"
	"time"
)

// Sample is an element of a series.
type Sample interface{ Timestamp() time.Time }

// Retention bounds the length of a series.
type Retention struct {
	// RecentCount is the number of newest samples that are kept unchanged.
	RecentCount int
	// DownsampledCount is the number of equal time slots into which older samples are merged.
	DownsampledCount int
}

// LimitBySize lowers a retention so that its samples, of sampleSize elements each, total about maxElements.
func (r Retention) LimitBySize(sampleSize, maxElements int) Retention {
	const minSampleCount = 3
	sampleCount := max(minSampleCount, maxElements/max(1, sampleSize))
	if sampleCount >= r.RecentCount+r.DownsampledCount {
		return r
	}
	recentCount := min(r.RecentCount, (sampleCount+1)/2)
	return Retention{recentCount, min(r.DownsampledCount, sampleCount-recentCount)}
}

// Append appends sample. Once the series exceeds its retention by a quarter, it returns a downsampled copy, in which
// merge has combined the samples that share a time slot.
func Append[T Sample](series []T, sample T, retention Retention, merge func(earlier, later T) T) []T {
	series = append(series, sample)
	maxLength := retention.RecentCount + retention.DownsampledCount
	if len(series) <= maxLength+maxLength/4 {
		return series
	}
	oldCount := len(series) - retention.RecentCount
	result := make([]T, 0, len(series))
	if retention.DownsampledCount > 0 {
		result = appendDownsampled(result, series[:oldCount], retention.DownsampledCount, merge)
	}
	return append(result, series[oldCount:]...)
}

func appendDownsampled[T Sample](result, samples []T, slotCount int, merge func(earlier, later T) T) []T {
	// Widths are powers of two, so a merged slot is never split between two wider ones.
	width := time.Second / 8
	duration := samples[len(samples)-1].Timestamp().Sub(samples[0].Timestamp())
	for duration/width >= time.Duration(max(1, slotCount-1)) {
		width *= 2
	}
	for i, sample := range samples {
		if i > 0 && sample.Timestamp().Truncate(width).Equal(samples[i-1].Timestamp().Truncate(width)) {
			result[len(result)-1] = merge(result[len(result)-1], sample)
		} else {
			result = append(result, sample)
		}
	}
	return result
}

// KeepLater is a merge function that discards the earlier sample.
func KeepLater[T Sample](_, later T) T { return later }

// SliceUntil returns the samples at or before end.
func SliceUntil[T Sample](series []T, end time.Time) []T {
	length := len(series)
	if length > 0 && series[length-1].Timestamp().After(end) {
		length = sort.Search(length, func(i int) bool { return series[i].Timestamp().After(end) })
	}
	return series[:length:length]
}

// SliceSince returns the samples at or after start.
func SliceSince[T Sample](series []T, start time.Time) []T {
	return series[sort.Search(len(series), func(i int) bool { return !series[i].Timestamp().Before(start) }):]
}

// GetLast returns the newest sample, and reports whether there is one.
func GetLast[T Sample](series []T) (sample T, found bool) {
	if len(series) == 0 {
		return sample, false
	}
	return series[len(series)-1], true
}
