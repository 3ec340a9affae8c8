// Package stats holds the statistics that diagnosis, tuning and reports share.
package stats

import (
	"math"
	"slices"
)

// Median returns the middle value, the mean of the middle two for an even count, and NaN for no values.
// It does not modify values.
func Median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sortedValues := slices.Sorted(slices.Values(values))
	return (sortedValues[len(sortedValues)/2] + sortedValues[(len(sortedValues)-1)/2]) / 2
}
