package metrics

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func newIntegerHistogram(values []int) (h Histogram) {
	for _, v := range values {
		h = h.Add(Histogram{{Low: float64(v), High: float64(v + 1), Count: 1}})
	}
	return h
}

func TestHistogramAgreesWithItsObservations(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		values := make([]int, 1+random.IntN(200))
		for i := range values {
			values[i] = random.IntN(30)
		}
		splitIndex := random.IntN(len(values))
		all, earlier := newIntegerHistogram(values), newIntegerHistogram(values[:splitIndex])
		if delta, ok := all.Since(earlier); !ok || !slices.Equal(delta, newIntegerHistogram(values[splitIndex:])) {
			t.Fatalf("%v since its first %d = %v, %v", values, splitIndex, delta, ok)
		}
		if _, ok := earlier.Since(all); ok {
			t.Fatalf("counts fell, but Since accepted them: %v", values)
		}
		slices.Sort(values)
		for _, percent := range []int{50, 99, 100} {
			expected := values[(len(values)*percent+99)/100-1]
			if actual, _ := all.Quantile(float64(percent) / 100); actual.Low != float64(expected) {
				t.Fatalf("p%d of %v = %v, expected %d", percent, values, actual, expected)
			}
		}
	}
	if _, ok := (Histogram{}).Quantile(0.5); ok {
		t.Error("an empty histogram has a median")
	}
}
