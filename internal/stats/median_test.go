package stats

import (
	"math"
	"slices"
	"testing"
)

func TestMedian(t *testing.T) {
	for _, test := range []struct {
		values   []float64
		expected float64
	}{
		{[]float64{7}, 7},
		{[]float64{9, 1, 4}, 4},
		{[]float64{9, 1, 4, 2}, 3},
	} {
		input := slices.Clone(test.values)
		if actual := Median(input); actual != test.expected || !slices.Equal(input, test.values) {
			t.Errorf("Median(%v) = %v with input left as %v, expected %v", test.values, actual, input, test.expected)
		}
	}
	if actual := Median(nil); !math.IsNaN(actual) {
		t.Errorf("Median(nil) = %v, expected NaN", actual)
	}
}
