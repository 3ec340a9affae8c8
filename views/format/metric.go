package format

import (
	"math"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/ui"
)

// smoothingWindow keeps a headline value from jumping with every sample. Findings quote values over the same window.
const smoothingWindow = resources.RecentWindow

// maxFreshAge is the age below which a value counts as being of now.
const maxFreshAge = 3 * time.Second

// ReadMetric returns the value to show for a metric: that of the last few seconds, or else the last one known.
func ReadMetric(s *history.Snapshot, metric history.Metric) (history.Reading, bool) {
	if sample, ok := s.AggregateWindow(metric, smoothingWindow); ok {
		return sample, true
	}
	return s.Last(metric)
}

// Value formats a metric's value, greyed if it is stale, and with its difference from the baseline.
func Value(s *ui.ViewContext, metric history.Metric) ui.Line {
	return ValueAt(s, s.Target.Snapshot, metric)
}

// ValueAt is Value for an earlier snapshot of the target.
func ValueAt(s *ui.ViewContext, snapshot *history.Snapshot, metric history.Metric) ui.Line {
	sample, ok := ReadMetric(snapshot, metric)
	switch {
	case !ok:
		return ui.Muted.S("unknown")
	case sample.Stale:
		return ui.Muted.S("was " + sample.String())
	}
	value := ui.Strong.S(sample.String())
	if base, ok := ReadBaseline(s, metric); ok {
		return ui.JoinWith(" ", value, formatSampleDifference(sample, base))
	}
	return value
}

// GetDiagnosedSnapshot returns the snapshot that the current findings of t were computed from. Diagnosis runs less
// often than samples arrive, so a value that is drawn beside a finding that quotes it must be read from here.
func GetDiagnosedSnapshot(t incident.Target) *history.Snapshot {
	var diagnosisTime time.Time
	for _, f := range t.Findings {
		if f.LastSeen.After(diagnosisTime) {
			diagnosisTime = f.LastSeen
		}
	}
	if age := t.At.Sub(diagnosisTime); age <= 0 || age >= maxFreshAge || t.Status().State != history.Live {
		return t.Snapshot
	}
	return t.Rewind(diagnosisTime)
}

// ReadBaseline returns a metric's value at the baseline, if there is one.
func ReadBaseline(s *ui.ViewContext, metric history.Metric) (history.Reading, bool) {
	if s.Base == nil {
		return history.Reading{}, false
	}
	return ReadMetric(s.Base.Snapshot, metric)
}

// BaselineStyle is the style of everything that comes from the baseline.
var BaselineStyle = ui.Style{Fg: ui.Purple}

// formatSampleDifference does not subtract bounds, which would make a value up.
func formatSampleDifference(current, base history.Reading) ui.Line {
	if current.Certainty > history.Inferred || base.Certainty > history.Inferred ||
		base.Value <= 0 && current.Value != base.Value {
		return BaselineStyle.S("from " + base.String())
	}
	return DifferenceBetween(current.Value, base.Value, current.Metric.Unit())
}

// DifferenceBetween is Difference for two values that are shown too. Values that format alike are equal.
func DifferenceBetween(current, base float64, unit units.Unit) ui.Line {
	if unit.Format(current) == unit.Format(base) {
		current = base
	}
	return Difference(current-base, unit)
}

// Difference formats a change from the baseline: "▲12 ms".
func Difference(change float64, unit units.Unit) ui.Line {
	switch {
	case unit.Format(math.Abs(change)) == unit.Format(0):
	case change > 0:
		return BaselineStyle.S("▲" + unit.Format(change))
	case change < 0:
		return BaselineStyle.S("▼" + unit.Format(-change))
	}
	return BaselineStyle.S("=")
}

// Source says where a value came from and, unless it is of now, how old it is.
func Source(s *history.Snapshot, source history.Source, at time.Time) ui.Line {
	name := ui.Muted.S(source.Name())
	if age := s.At.Sub(at); age >= maxFreshAge && !s.FromFiles() && !source.IsDeclared() {
		return ui.JoinWith(", ", name, ui.Muted.S(Duration(age)+" ago"))
	}
	return name
}

// MetricSource is Source for a metric's newest value.
func MetricSource(s *history.Snapshot, metric history.Metric) ui.Line {
	sample, ok := s.Last(metric)
	if !ok {
		return nil
	}
	return Source(s, sample.Source, sample.At)
}

// Duration formats a length of time in whole seconds, briefly: "45s", "2m14s", "1h".
func Duration(d time.Duration) string {
	d = d.Round(time.Second)
	if d >= time.Hour {
		d = d.Truncate(time.Minute)
	}
	text := d.String()
	if d >= time.Minute && d%time.Minute == 0 {
		text = text[:len(text)-len("0s")]
	}
	if d >= time.Hour && d%time.Hour == 0 {
		text = text[:len(text)-len("0m")]
	}
	return text
}

// Clock formats a moment in the user's time zone.
func Clock(at time.Time) string { return at.Local().Format(time.TimeOnly) }

// DrawMetrics draws a row for each metric that is known: its name, its value and, if space permits, its source.
// It returns the space below.
func DrawMetrics(c ui.Canvas, s *ui.ViewContext, metrics ...history.Metric) (remainingCanvas ui.Canvas) {
	const sourceWidth, minWidthWithSource = 15, 40
	y := 0
	for _, metric := range metrics {
		if _, isKnown := s.Target.Last(metric); !isKnown {
			continue
		}
		row := c.Row(y)
		if c.W >= minWidthWithSource {
			var source ui.Canvas
			row, source = row.SplitLeft(c.W - sourceWidth)
			source.DrawLine(2, 0, MetricSource(s.Target.Snapshot, metric))
		}
		name, availableWidth := metric.Label(), row.DrawRightAligned(0, Value(s, metric))-1
		if c.W < minWidthWithSource {
			name = strings.TrimPrefix(name, "Scheduler ")
		}
		row.Sub(0, 0, availableWidth, 1).DrawLine(0, 0, ui.Plain.S(name))
		y++
	}
	_, remainingCanvas = c.SplitTop(y + 1)
	return remainingCanvas
}

// ExplainMissingData returns the reason that probe has no data, and a hint if there is one.
func ExplainMissingData(s *ui.ViewContext, probe event.Probe) []ui.Line {
	status := s.Target.Probe(probe)
	switch {
	case status.Failure != nil && status.Failure.Hint != "":
		return []ui.Line{ui.Plain.S(status.Failure.Message), ui.Muted.S(status.Failure.Hint)}
	case status.Failure != nil:
		return []ui.Line{ui.Plain.S(status.Failure.Message)}
	case s.Target.FromFiles():
		return []ui.Line{ui.Muted.S("Not in these files")}
	case !s.IsAttached || s.Incident != s.NewestIncident:
		return []ui.Line{ui.Muted.S("Not measured yet at this time")}
	}
	return []ui.Line{ui.Muted.S("Measuring…")}
}
