package stats

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// sampleSeries returns getValue at each of count seconds.
func sampleSeries(count int, getValue func(second float64) float64) []Point {
	points := make([]Point, count)
	for i := range points {
		points[i] = Point{time.Unix(int64(i), 0), getValue(float64(i))}
	}
	return points
}

func TestDetectGrowthFindsSlopeAndStartUnderNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		slope, start := 1+100*random.Float64(), float64(20+random.IntN(40))
		growth, isGrowing := DetectGrowth(sampleSeries(120, func(second float64) float64 {
			return 1000 + slope*max(0, second-start) + slope*random.Float64()
		}))
		startError := math.Abs(growth.Plateau.Seconds() - start)
		if !isGrowing || math.Abs(growth.Slope()/slope-1) > 0.05 || startError > 6 {
			t.Fatalf("slope %g from %g s gives %+v (growing: %t)", slope, start, growth, isGrowing)
		}
	}
}

func TestDetectGrowthRejectsWhatIsNoLeak(t *testing.T) {
	for name, getValue := range map[string]func(second float64) float64{
		"constant":     func(float64) float64 { return 5 },
		"single step":  func(second float64) float64 { return math.Floor(second / 70) },
		"warm-up":      func(second float64) float64 { return 1 - math.Exp(-second/20) },
		"sawtooth":     func(second float64) float64 { return math.Mod(second, 15) },
		"rising peaks": func(second float64) float64 { return math.Mod(second, 2) * second },
		"decline":      func(second float64) float64 { return -second },
	} {
		if growth, isGrowing := DetectGrowth(sampleSeries(121, getValue)); isGrowing {
			t.Errorf("%s is taken for growth: %+v", name, growth)
		}
	}
}

func TestMeasureRecurrenceRecoversPeriodAndShare(t *testing.T) {
	for period := 3; period < 20; period++ {
		for duration := 1; duration < period; duration++ {
			points := sampleSeries(5*period, func(second float64) float64 {
				return float64(period - (int(second)+period-1)%period)
			})
			actual := MeasureRecurrence(points, FindEpisodes(points, float64(period-duration+1)))
			shareError := math.Abs(actual.Share - float64(duration)/float64(period))
			if actual.Count != 5 || actual.Period != time.Duration(period)*time.Second || shareError > 1e-9 {
				t.Fatalf("%d s in every %d s gives %+v", duration, period, actual)
			}
		}
	}
}

func TestPoissonIntervalMatchesExactBounds(t *testing.T) {
	// These are halves of the 2.5% and 97.5% chi-squared quantiles, at 2n and 2n+2 degrees of freedom.
	for count, expected := range map[float64][2]float64{0: {0, 3.689}, 10: {4.795, 18.39}, 100: {81.36, 121.63}} {
		low, high := CalculatePoissonInterval(count)
		if math.Abs(low-expected[0]) > 0.03 || math.Abs(high-expected[1]) > 0.03 {
			t.Errorf("PoissonInterval(%g) = %g, %g, expected %g", count, low, high, expected)
		}
	}
}

func TestEstimateRatioCoversTrueValue(t *testing.T) {
	const trialCount, expected = 2000, 3.0
	random, coveredCount := rand.New(rand.NewPCG(3, 4)), 0
	for range trialCount {
		batches := make([]Batch, 3+random.IntN(6))
		for i := range batches {
			requests := 100 + 20*random.Float64()
			batches[i] = Batch{requests * (expected + random.NormFloat64()/4), requests}
		}
		if actual, _ := EstimateRatio(batches); math.Abs(actual.Value-expected) <= actual.Margin {
			coveredCount++
		}
	}
	if coverage := float64(coveredCount) / trialCount; coverage < 0.93 || coverage > 0.97 {
		t.Errorf("the intervals cover the true ratio in %.1f%% of trials, expected 95%%", 100*coverage)
	}
}
