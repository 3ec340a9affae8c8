package stats

import "math"

// Estimate is a value with the half-width of its 95% confidence interval.
type Estimate struct{ Value, Margin float64 }

// Scale returns the estimate multiplied by a positive factor.
func (e Estimate) Scale(factor float64) Estimate {
	return Estimate{e.Value * factor, e.Margin * factor}
}

// Sub returns the difference between two independent estimates.
func (e Estimate) Sub(other Estimate) Estimate {
	return Estimate{e.Value - other.Value, math.Hypot(e.Margin, other.Margin)}
}

// Batch is the totals of one interval, such as seconds of CPU and requests.
type Batch struct{ Numerator, Denominator float64 }

// studentQuantiles has the two-sided 95% quantiles of Student's t, from 2 degrees of freedom.
var studentQuantiles = []float64{4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26}

// EstimateRatio returns the ratio of the batches' totals, and reports whether there were the three batches that a
// margin needs. Consecutive requests are correlated, so the variance is taken between batches and not requests.
func EstimateRatio(batches []Batch) (Estimate, bool) {
	var total Batch
	for _, batch := range batches {
		total.Numerator, total.Denominator = total.Numerator+batch.Numerator, total.Denominator+batch.Denominator
	}
	if len(batches) < 3 || total.Denominator <= 0 {
		return Estimate{}, false
	}
	ratio, count := total.Numerator/total.Denominator, float64(len(batches))
	var squares float64
	for _, batch := range batches {
		residual := batch.Numerator - ratio*batch.Denominator
		squares += residual * residual
	}
	standardError := math.Sqrt(squares*count/(count-1)) / total.Denominator
	return Estimate{ratio, studentQuantiles[min(len(batches)-3, len(studentQuantiles)-1)] * standardError}, true
}
