package diagnosis

import (
	"math"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
)

// Measurement is one number behind a finding, in base units.
type Measurement struct {
	// Name says what was measured.
	Name string `json:"name"`
	// Value is the number.
	Value float64 `json:"value"`
	// Unit is the unit of the number.
	Unit units.Unit `json:"unit"`
	// Estimated is true if the value is inferred from samples, or is a bound.
	Estimated bool `json:"estimated,omitempty"`

	text string
}

func newMeasurement(name string, unit units.Unit, value float64) Measurement {
	return Measurement{Name: name, Value: value, Unit: unit, text: unit.Format(value)}
}

func newEstimate(name string, unit units.Unit, value float64) Measurement {
	return Measurement{Name: name, Value: value, Unit: unit, Estimated: true, text: "~" + unit.Format(value)}
}

// newCount is rendered with its noun, as in "3 goroutines".
func newCount(name string, count int, noun string) Measurement {
	return Measurement{Name: name, Value: float64(count), Unit: units.Count, text: units.FormatCount(count, noun)}
}

func newDuration(name string, duration time.Duration) Measurement {
	return newMeasurement(name, units.Seconds, duration.Seconds())
}

// newMetricMeasurement is rendered as the screens render the metric.
func newMetricMeasurement(name string, r history.Reading) Measurement {
	return Measurement{name, r.Value, r.Metric.Unit(), r.Certainty != history.Exact, r.String()}
}

// appendSummary extends the summary with template, in which {name} stands for the measurement of that name.
func (f *Finding) appendSummary(template string, measurements ...Measurement) {
	var replacements []string
	for _, m := range measurements {
		replacements = append(replacements, "{"+m.Name+"}", m.text)
	}
	f.Summary += strings.NewReplacer(replacements...).Replace(template)
	f.Measurements = append(f.Measurements, measurements...)
}

func formatPercent(share float64) string { return units.Ratio.Format(share) }

func formatBytes(bytes float64) string { return units.Bytes.Format(bytes) }

func formatCount(count int) string { return units.FormatNumber(float64(count)) }

func formatGoroutines(count int) string { return units.FormatCount(count, "goroutine") }

// formatFrame returns "main.saveOrder (orders.go:41)".
func formatFrame(f profiles.Frame) string {
	if f.Location() == "" {
		return f.ShortName()
	}
	return f.ShortName() + " (" + f.Location() + ")"
}

// selectVerb returns the form of a verb that agrees with count.
func selectVerb(count int, singular, plural string) string {
	if count == 1 {
		return singular
	}
	return plural
}

func roundToInt(value float64) int { return int(math.Round(value)) }

// divideOrZero returns 0 if whole is not positive.
func divideOrZero(part, denominator float64) float64 {
	if denominator <= 0 {
		return 0
	}
	return part / denominator
}
