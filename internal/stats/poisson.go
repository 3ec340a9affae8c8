package stats

import "math"

// z95 is the normal quantile of a two-sided 95% interval.
const z95 = 1.96

// CalculatePoissonInterval returns a 95% confidence interval for the mean of a Poisson count, by the Wilson-Hilferty
// approximation. Profile ticks and heap samples are such counts.
func CalculatePoissonInterval(count float64) (low, high float64) {
	getBound := func(n, z float64) float64 { return n * math.Pow(1-1/(9*n)+z/(3*math.Sqrt(n)), 3) }
	if count >= 1 {
		low = getBound(count, -z95)
	}
	return low, getBound(count+1, z95)
}
