package format

import (
	"testing"

	"github.com/workbench/workbench/internal/units"
)

func TestDifferenceAgreesWithFormattedValues(t *testing.T) {
	for _, test := range []struct {
		current, base float64
		unit          units.Unit
		expected      string
	}{
		{62.015, 62, units.PerSecond, "="},
		{60, 62, units.PerSecond, "▼2/s"},
		{0.00107, 0.00104, units.Ratio, "="},
	} {
		if actual := DifferenceBetween(test.current, test.base, test.unit).String(); actual != test.expected {
			t.Errorf("DifferenceBetween(%v, %v) is %q, expected %q", test.current, test.base, actual, test.expected)
		}
	}
}
