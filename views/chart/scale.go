package chart

import (
	"math"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/units"
)

// scale maps values to heights from 0 to 1. With a floor it is logarithmic.
type scale struct{ minValue, top float64 }

func (s scale) toHeight(v float64) float64 {
	if s.minValue > 0 {
		return min(1, math.Log(max(v, s.minValue)/s.minValue)/math.Log(s.top/s.minValue))
	}
	return min(1, max(0, v/s.top))
}

// toRow returns the row, from the top, that holds a value.
func (s scale) toRow(v float64, rowCount int) int {
	return rowCount - max(1, int(math.Ceil(s.toHeight(v)*float64(rowCount)-1e-9)))
}

// filterLevels returns the levels that lie on the scale.
func (s scale) filterLevels(levels []Level) []Level {
	return slices.DeleteFunc(slices.Clone(levels), func(l Level) bool {
		return l.Value <= s.minValue || l.Value > s.top*1.0001
	})
}

// listTicks lists the values worth a label, highest priority first.
func (s scale) listTicks(rowCount int) []float64 {
	if s.minValue == 0 {
		if rowCount >= 7 {
			return []float64{s.top, 0, s.top / 2}
		}
		return []float64{s.top, 0}
	}
	var ticks []float64
	for v := s.top; v > s.minValue*0.99; v /= 10 {
		ticks = append(ticks, v)
	}
	return ticks
}

// newLinearScale returns a scale whose top is a round number, with a round half, at or above peak.
func newLinearScale(peak float64, unit units.Unit) scale {
	base := 1.0
	switch {
	case peak <= 0 && unit == units.Seconds:
		return scale{top: 0.001}
	case peak <= 0:
		return scale{top: 1}
	case unit == units.Bytes || unit == units.BytesPerSecond:
		base = math.Pow(1024, math.Floor(math.Log2(peak)/10))
	}
	base *= math.Pow(10, math.Floor(math.Log10(peak/base)))
	for _, multiplier := range []float64{1, 1.2, 1.6, 2, 3, 4, 5, 6, 8} {
		if multiplier*base >= peak*(1-1e-9) && (unit != units.Count || math.Mod(multiplier*base, 2) == 0) {
			return scale{top: multiplier * base}
		}
	}
	return scale{top: 10 * base}
}

// minLogValue is the floor of a logarithmic scale, in seconds.
const minLogValue = 10e-6

// newLogScale returns whole decades up to peak: as many as the rows can show apart.
func newLogScale(peak float64, rowCount int) scale {
	top := math.Pow(10, math.Ceil(math.Log10(max(peak, 1e-3))-1e-9))
	return scale{max(minLogValue, top/math.Pow(10, float64(min(5, max(3, rowCount/2))))), top}
}

// formatAxisLabel formats a value for an axis: "10ms", "64M", "1.2k".
func formatAxisLabel(v float64, unit units.Unit) string {
	switch {
	case v == 0:
		return "0"
	case unit == units.Seconds && v >= 1e-4 && v < 1e-3:
		return units.FormatNumber(math.Round(v*1e5)*10) + "µs" // "0.12ms" is wider than the gutter
	case unit == units.Cores || unit == units.PerSecond || unit == units.Count:
		if v >= 1e6 {
			return units.FormatNumber(v/1e6) + "M"
		} else if v >= 1e3 {
			return units.FormatNumber(v/1e3) + "k"
		}
		return units.FormatNumber(v)
	}
	return strings.NewReplacer(" ", "", "iB", "", "/s", "", ",", "").Replace(unit.Format(v))
}
