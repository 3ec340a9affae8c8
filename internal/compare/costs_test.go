package compare

import (
	"testing"

	"github.com/workbench/workbench/profiles"
)

func TestAttributionNeedsEnoughSamples(t *testing.T) {
	newSampledCosts := func(renderCount, runtimeCount float64) costs {
		c := newCosts()
		c.addCost(profiles.Frame{Function: "main.render"}, renderCount, true)
		c.addCost(profiles.Frame{}, runtimeCount, false)
		c.sampleCount = c.total
		return c
	}
	for scale, expectedCount := range map[float64]int{1: 0, 20: 1} {
		base, current := newSampledCosts(0, 5*scale), newSampledCosts(2*scale, 6*scale)
		actual := attributeChange(Change{Base: 1, Value: 2}, base, current)
		if len(actual) != expectedCount {
			t.Errorf("%v samples give %v, expected %d functions", base.total+current.total, actual, expectedCount)
		}
	}
}
