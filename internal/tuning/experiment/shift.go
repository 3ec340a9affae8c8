package experiment

import (
	"math"
	"slices"

	"github.com/workbench/workbench/internal/stats"
)

// minSamples is the number of samples required both before and after the change.
const minSamples = 3

// shift is the change in one metric. Its statistics are on logarithms, so they represent ratios.
type shift struct {
	*trialMetric
	// before and after are medians, or NaN if there are no samples.
	before, after float64
	// logChange is the difference of the means. recentLogChange uses only the baseline's last samples.
	logChange, recentLogChange float64
	// variance is that of logChange. degreesOfFreedom is 0 if there are too few samples.
	variance, degreesOfFreedom float64
	// controlAdjusted is the shift minus the controls' mean shift, or nil. Its before is the controls' median.
	controlAdjusted *shift
}

func compareSamples(m *trialMetric, before, after []float64) shift {
	s := shift{trialMetric: m, before: stats.Median(before), after: stats.Median(after)}
	if len(before) < minSamples || len(after) < minSamples {
		return s
	}
	a, b := takeLogarithms(before, m.noiseFloor), takeLogarithms(after, m.noiseFloor)
	s.logChange, s.recentLogChange = calculateMean(b)-calculateMean(a),
		calculateMean(b)-calculateMean(a[len(a)-minSamples:])
	// Autocorrelation reduces the effective sample size.
	rho := estimateAutocorrelation(a, b)
	effectiveSampleRatio := (1 - rho) / (1 + rho)
	varianceBefore, varianceAfter := calculateVariance(a)/max(1, effectiveSampleRatio*float64(len(a))),
		calculateVariance(b)/max(1, effectiveSampleRatio*float64(len(b)))
	s.variance, s.degreesOfFreedom = varianceBefore+varianceAfter, max(3, effectiveSampleRatio*float64(len(a)+len(b))-2)
	return s
}

// adjustForControls sets controlAdjusted. A shift then counts only if it is significant both absolutely and
// relative to the controls: staying constant while another replica recovers is not a regression.
func (s shift) adjustForControls(controls []shift) shift {
	controls = slices.DeleteFunc(controls, func(c shift) bool { return !c.hasEnoughSamples() })
	if len(controls) == 0 {
		return s
	}
	adjustedShift, n := s, float64(len(controls))
	var controlBaselines []float64
	for _, c := range controls {
		adjustedShift.logChange, adjustedShift.recentLogChange, adjustedShift.variance = adjustedShift.logChange-c.logChange/n,
			adjustedShift.recentLogChange-c.recentLogChange/n, adjustedShift.variance+c.variance/(n*n)
		controlBaselines = append(controlBaselines, c.before)
	}
	adjustedShift.before, s.controlAdjusted = stats.Median(controlBaselines), &adjustedShift
	return s
}

// hasMatchingBaseline reports whether the controls' baseline is near the target's, so that they respond to load
// alike.
func (s shift) hasMatchingBaseline() bool {
	return s.controlAdjusted != nil &&
		math.Abs(math.Log((s.before+s.noiseFloor)/(s.controlAdjusted.before+s.noiseFloor))) < math.Log(s.minRatio)
}

func (s shift) hasEnoughSamples() bool { return s.degreesOfFreedom > 0 }

// getRatio returns the factor by which the metric increased.
func (s shift) getRatio() float64 { return math.Exp(s.logChange) }

// The z-scores that a shift must reach. Regressions use the lenient one, since a false positive costs only a
// revert.
const (
	zLenient = 2.0
	zStrict  = 3.0
)

// hasIncreased reports whether the metric increased by at least minRatio, with significance z. At least half of the
// increase must be relative to the baseline's last samples, to exclude an existing trend.
func (s shift) hasIncreased(minRatio, z float64) bool { return s.hasShifted(1, minRatio, z) }

func (s shift) hasDecreased(minRatio, z float64) bool { return s.hasShifted(-1, minRatio, z) }

func (s shift) hasShifted(direction, minRatio, z float64) bool {
	if !s.hasEnoughSamples() || s.controlAdjusted != nil && !s.controlAdjusted.hasShifted(direction, minRatio, z) {
		return false
	}
	// The first-order expansion of Student's t quantile in z widens the margin for few samples.
	margin := (z + (z*z*z+z)/(4*s.degreesOfFreedom)) * math.Sqrt(s.variance)
	change := direction * s.logChange
	return change >= max(math.Log(minRatio), margin) && direction*s.recentLogChange >= change/2
}

// estimateAutocorrelation returns the pooled lag-1 autocorrelation of samples, clamped to [0, 0.8].
func estimateAutocorrelation(samples ...[]float64) float64 {
	var laggedProduct, squares, n float64
	for _, values := range samples {
		sampleMean := calculateMean(values)
		for i, v := range values {
			squares += (v - sampleMean) * (v - sampleMean)
			if i > 0 {
				laggedProduct += (v - sampleMean) * (values[i-1] - sampleMean)
			}
		}
		n += float64(len(values)) / float64(len(samples))
	}
	if squares == 0 {
		return 0
	}
	// A short series understates it by about (1+3ρ)/n.
	rho := laggedProduct / squares
	return min(0.8, max(0, rho+(1+3*rho)/n))
}

func takeLogarithms(values []float64, noiseFloor float64) []float64 {
	result := make([]float64, len(values))
	for i, v := range values {
		result[i] = math.Log(v + noiseFloor)
	}
	return result
}

func calculateMean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func calculateVariance(values []float64) (sum float64) {
	sampleMean := calculateMean(values)
	for _, v := range values {
		sum += (v - sampleMean) * (v - sampleMean)
	}
	return sum / float64(len(values)-1)
}
