// Package experiment evaluates whether a change helped. It is pure: it compares two time spans of a snapshot,
// accounting for noise, autocorrelation and changes in load.
package experiment

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
)

// The durations of an experiment's phases.
const (
	// SettleTime is excluded after a change, while queues drain and the heap size converges.
	SettleTime             = 2 * time.Second
	DefaultMeasureDuration = 10 * time.Second
	MinMeasureDuration     = 5 * time.Second
	// MaxMeasureDuration keeps the baseline and the trial within the history that has one-second resolution.
	MaxMeasureDuration = 90 * time.Second
	DefaultTTL         = 5 * time.Minute
)

// ErrInterrupted is returned if an experiment was canceled before its evaluation. No change remains applied.
var ErrInterrupted = errors.New("the experiment was interrupted; the settings are unchanged")

// Plan is a change that the operator has confirmed, its risks included.
type Plan struct {
	tuning.Proposal
	Target string
	// TTL is the time after which the target reverts the change, unless it is kept.
	TTL time.Duration
	// MeasureDuration is the measurement duration, both before and after the change.
	MeasureDuration time.Duration
	// Controls names unchanged replicas. Shifts that they share are not attributed to the change.
	Controls []string
}

// CheckDurations returns an error if measure is out of range, or if ttl would expire before the evaluation.
func CheckDurations(measure, ttl time.Duration) error {
	if measure < MinMeasureDuration || measure > MaxMeasureDuration {
		return fmt.Errorf("--measure must be from %s to %s", units.FormatDuration(MinMeasureDuration),
			units.FormatDuration(MaxMeasureDuration))
	}
	if minimum := 2*SettleTime + measure; ttl < minimum {
		return fmt.Errorf("the change would revert before it is evaluated: the TTL must be at least %s",
			units.FormatDuration(minimum))
	}
	return nil
}

// Phase is a step of an experiment.
type Phase string

// The phases, in order.
const (
	Baseline  Phase = "baseline"
	Applying  Phase = "apply"
	Measuring Phase = "measure"
	Evaluated Phase = "evaluate"
)

// Progress is the state of a running experiment.
type Progress struct {
	Phase Phase
	// Remaining is the time until the evaluation, out of Total.
	Remaining, Total time.Duration
	// Change is set once it is applied, and has its Outcome in the last phase.
	Change event.Change
	// Comparisons holds the results so far. After is NaN until it has been measured.
	Comparisons []event.Comparison
}

// Span is a time interval.
type Span struct{ From, To time.Time }

// Trial is the pair of intervals to compare.
type Trial struct{ Before, After Span }

// SelectBaseline returns the interval up to now under the current settings, and how much shorter than measure it is.
func SelectBaseline(
	s *history.Snapshot, now time.Time, measure time.Duration,
) (baseline Span, missingDuration time.Duration) {
	from := now
	if readings := s.RecentPoints(history.AllocRate, 2*measure); len(readings) > 0 {
		from = readings[0].At.Add(-readings[0].Span)
	}
	for _, earliest := range []time.Time{now.Add(-measure * 3 / 2), s.LastKnobChange().Add(SettleTime)} {
		if earliest.After(from) {
			from = earliest
		}
	}
	return Span{from, now}, max(0, measure-now.Sub(from))
}

// FormatResult returns j with its first letter capitalized.
func FormatResult(j event.Judgement) string {
	if j == "" {
		return ""
	}
	return strings.ToUpper(string(j[:1])) + string(j[1:])
}

// FormatRelativeChange formats the relative change of c: "7.4x", "-96%". It is empty if the ratio is undefined.
func FormatRelativeChange(c event.Comparison) string {
	switch ratio := c.After / c.Before; {
	case !(c.Before > 0) || math.IsNaN(ratio):
		return ""
	case ratio >= 2:
		return units.FormatNumber(ratio) + "x"
	case math.Abs(ratio-1) < 0.005:
		return "0%"
	default:
		return fmt.Sprintf("%+.0f%%", 100*(ratio-1))
	}
}

// ReadSamples returns the per-second values of c's metric within span.
func ReadSamples(s *history.Snapshot, c event.Comparison, span Span) []float64 {
	for _, m := range trialMetrics {
		if m.name == c.Name {
			return m.read(s, span)
		}
	}
	return nil
}
