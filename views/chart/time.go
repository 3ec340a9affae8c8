// Package chart draws series against time, with axes, threshold lines and marks for restarts and changes.
// Time that no point stands for is left empty.
package chart

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// axis maps time to columns. Column bounds are aligned to step, so a scrolling chart does not flicker.
type axis struct {
	now, start  time.Time
	step        time.Duration
	columnCount int
}

func newAxis(s *ui.ViewContext, columnCount int) axis {
	step := max(time.Millisecond, s.Window/time.Duration(max(1, columnCount)))
	endLabel := s.Target.At.Truncate(step).Add(step)
	return axis{s.Target.At, endLabel.Add(-step * time.Duration(columnCount)), step, columnCount}
}

func (a axis) toColumn(at time.Time) int {
	return int(math.Floor(float64(at.Sub(a.start)) / float64(a.step)))
}

// jitter is the tolerated gap between consecutive samples, and maxSampleLag how long the newest sample is extended
// while the next is pending.
const (
	jitter       = 50 * time.Millisecond
	maxSampleLag = 1500 * time.Millisecond
)

// getColumnRange returns the columns that a sample stands for. One that is younger than maxExtension extends to the
// right edge.
func (a axis) getColumnRange(at time.Time, span, maxExtension time.Duration) (firstColumn, lastColumn int) {
	firstColumn, lastColumn = a.toColumn(at.Add(-span-jitter)), a.toColumn(at)
	if firstColumn < lastColumn && span > 0 {
		firstColumn++
	}
	if a.now.Sub(at) < maxExtension {
		lastColumn = a.columnCount - 1
	}
	return max(0, firstColumn), min(a.columnCount-1, lastColumn)
}

// bar is one column of a series: somewhere from low to high.
type bar struct {
	low, high  float64
	isMeasured bool
}

// buildBars keeps the highest point of each column, so that no peak is lost.
func (a axis) buildBars(points []history.Point) []bar {
	bars := make([]bar, a.columnCount)
	points = points[sort.Search(len(points), func(i int) bool { return !points[i].At.Before(a.start) }):]
	for i, p := range points {
		if math.IsNaN(p.Value) || math.IsInf(p.Value, 0) {
			continue
		}
		var maxExtension time.Duration
		if i == len(points)-1 {
			// A series without gaps has none at its end either, until its next sample is overdue.
			maxExtension = maxSampleLag
			if i > 0 && p.At.Sub(points[i-1].At) <= p.Span+jitter {
				maxExtension += p.Span
			}
		}
		firstColumn, lastColumn := a.getColumnRange(p.At, p.Span, maxExtension)
		for x := firstColumn; x <= lastColumn; x++ {
			bars[x] = bar{max(bars[x].low, p.LowerBound()), max(bars[x].high, p.Value), true}
		}
	}
	return bars
}

// GetEntryMark returns the symbol of a timeline entry.
func GetEntryMark(entry incident.Entry) format.Mark {
	switch entry.Kind {
	case incident.Raised:
		if entry.Finding != nil {
			return format.GetSeverityMark(entry.Finding.Severity)
		}
	case incident.Cleared, incident.Reconnected:
		return format.Pass
	case incident.Disconnected:
		return format.Mark{Symbol: "◌", Style: ui.Warn}
	case incident.Restarted:
		return format.Mark{Symbol: "↻", Style: ui.Warn.Bold()}
	case incident.Changed:
		return format.Mark{Symbol: "◆", Style: ui.Code.Bold()}
	case incident.Noted:
		return format.Mark{Symbol: "¶", Style: ui.Accent}
	}
	return format.Info
}

// drawMarks draws a line through the plot at each restart, change and note.
func (a axis) drawMarks(plot ui.Canvas, s *ui.ViewContext) {
	timeline := s.Incident.Timeline
	for _, entry := range timeline[sort.Search(len(timeline),
		func(i int) bool { return !timeline[i].At.Before(a.start) }):] {
		hasMark := entry.Kind == incident.Restarted || entry.Kind == incident.Noted ||
			entry.Kind == incident.Changed && !isKnobUnchanged(s, entry.At)
		if !hasMark || entry.At.After(a.now) || entry.Target != "" && entry.Target != s.Target.Target {
			continue
		}
		mark, x := GetEntryMark(entry), a.toColumn(entry.At)
		for y := 1; y < plot.H; y++ {
			drawOverlay(plot, x, y, '┊', mark.Style.Fg)
		}
		plot.DrawLine(x, 0, mark.Line())
	}
}

// isKnobUnchanged reports whether a change was only judged or kept at that moment, which moves no knob.
func isKnobUnchanged(s *ui.ViewContext, at time.Time) bool {
	return slices.ContainsFunc(s.Target.ChangeSteps(), func(step history.Change) bool {
		return step.At.Equal(at) && step.At.After(step.AppliedAt) &&
			(step.State == event.OnTrial || step.State == event.Kept)
	})
}

var tickSteps = []time.Duration{
	5 * time.Second, 10 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute,
	5 * time.Minute,
	10 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 24 * time.Hour,
}

// drawTicks labels a row that lies under the plot, from the right, leaving the first reservedWidth columns empty.
func drawTicks(row ui.Canvas, s *ui.ViewContext, reservedWidth int) {
	const spacing = 14
	endLabel := " now "
	if !s.IsAttached || s.Incident != s.NewestIncident {
		endLabel = " " + format.Clock(s.Target.At) + " "
	}
	if row.W < 3*spacing {
		if label := " " + format.Duration(s.Window) + " "; row.W-ui.Width(label) > reservedWidth {
			row.DrawRightAligned(0, ui.Muted.S(label))
		}
		return
	}
	maxX := row.DrawRightAligned(0, ui.Muted.S(endLabel))
	step := tickSteps[sort.Search(len(tickSteps)-1,
		func(i int) bool { return tickSteps[i]*time.Duration(row.W) >= s.Window*spacing })]
	for tickOffset := step; tickOffset <= s.Window; tickOffset += step {
		label := " -" + format.Duration(tickOffset) + " "
		x := max(0, row.W-int(time.Duration(row.W)*tickOffset/s.Window)-len(label)/2)
		if x >= reservedWidth && x+len(label) < maxX {
			row.DrawText(x, 0, label, ui.Muted)
		}
	}
}
