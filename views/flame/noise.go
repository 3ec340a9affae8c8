package flame

import (
	"math"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
)

const (
	// Under minFrameSamples, a frame's size is uncertain by more than 60%, at two standard deviations.
	minFrameSamples = 10
	// Under minProfileSamples samples, so is every frame that is less than a tenth of the graph.
	minProfileSamples = 100
	// heapSampleBytes is the runtime's default distance between heap samples.
	heapSampleBytes = 512 << 10
)

// estimateSampleWeight estimates what one sample weighs in a column. It is 0 where values are exact or the rate is
// unknown.
func estimateSampleWeight(k *kind, p *profiles.Profile, column int) float64 {
	if samplesIndex := p.TypeIndex("samples"); samplesIndex >= 0 && (k == cpu || k == wallClock) {
		return float64(p.Total(column)) / float64(max(1, p.Total(samplesIndex)))
	}
	if k.probe != event.Heap || p.Types[column].Unit != "bytes" {
		return 0
	}
	// A service that samples more finely than the default has stacks that weigh less.
	minWeight := int64(heapSampleBytes)
	for _, s := range p.Samples {
		if v := s.Values[column]; v > 0 {
			minWeight = min(minWeight, v)
		}
	}
	return float64(minWeight)
}

// countSamples returns how many samples a value rests on, if that is under a limit. A heap's large objects are each
// sampled for certain, and weigh as many samples.
func (v *view) countSamples(value int64, limit float64) (sampleCount int, isNoisy bool) {
	if v.sampleWeight == 0 {
		return 0, false
	}
	n := math.Round(math.Abs(float64(value)) / v.sampleWeight)
	return int(min(n, limit)), n < limit
}

// computeChange returns how a value differs from the baseline's, from -1 for gone to 1 for new. It is 0 for a
// difference within three standard deviations of what sampling alone would give. At two, a graph of hundreds of
// frames would always have some in false color.
func (v *view) computeChange(current, base int64) float64 {
	a, b := math.Abs(float64(current)), math.Abs(float64(base))
	// If nothing changed, the two sides are samples of one rate, and their difference has this variance.
	variance := v.sampleWeight * (a + b) * v.scale
	if difference := float64(current - base); difference*difference > 9*variance {
		return min(1, max(-1, difference/max(a, b)))
	}
	return 0
}
