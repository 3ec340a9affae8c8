package timeline

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

const (
	separator = " · "
	// valueWidth holds a share or a count, to the right of each lane.
	valueWidth = 6
)

// countedActivities are the activities whose goroutines are counted over time.
var countedActivities = []struct {
	activity exectrace.Activity
	label    string
}{{exectrace.Runnable, "Runnable"}, {exectrace.InSyscall, "In syscalls"}, {exectrace.OnNetwork, "On network"}}

// laneRow is a row cut into a lane's label, the lane and its value.
type laneRow struct{ label, lane, value ui.Canvas }

func splitRow(c ui.Canvas) laneRow {
	label, remainingCanvas := c.SplitLeft(min(32, 6+c.W/6))
	lane, value := remainingCanvas.SplitLeft(remainingCanvas.W - valueWidth - 1)
	return laneRow{label.PadSides(1), lane, value.Sub(0, 0, valueWidth, c.H)}
}

func (v *viewer) drawTimeline(c ui.Canvas, box ui.Box) {
	box.CornerLabel, box.Footnote = v.formatExtent(), buildLegend(c.Theme())
	c = c.DrawBox(box)
	c, details := c.SplitTop(c.H - min(7, 2+c.H/7))
	_, c = c.SplitTop(c.PadSides(1).DrawLines([]ui.Line{v.formatLongestSpans(c.W - 2)}))
	fullExtent := splitRow(c)
	v.window.columnCount = max(1, fullExtent.lane.W)
	if fullExtent.lane.W == 0 {
		return
	}
	v.drawAxis(splitRow(c.Row(0)))
	for i, countedActivity := range countedActivities {
		row := splitRow(c.Row(1 + i))
		row.label.DrawLine(0, 0, ui.Muted.S(countedActivity.label))
		row.value.DrawRightAligned(0, formatCount(v.drawGoroutineCount(row.lane, countedActivity.activity)))
	}
	_, lanes := c.SplitTop(1 + len(countedActivities))
	v.drawGCLane(lanes.Row(0))
	_, remainingCanvas := lanes.SplitTop(1)
	processors, goroutines := remainingCanvas.SplitTop(min(len(v.Processors),
		max(remainingCanvas.H/2, remainingCanvas.H-len(v.listGoroutineLanes())-1)))
	v.drawProcessors(processors)
	v.drawGoroutines(goroutines)
	v.shadePauses(splitRow(lanes).lane)
	v.drawCursor(fullExtent.lane)
	fullExtent.lane.OnWheel(func(x, _, delta int) {
		v.zoomWindow(map[int]float64{1: 1.25, -1: 0.8}[delta], v.window.getColumnStart(x))
	})
	fullExtent.label.OnWheel(func(_, _, delta int) { v.moveDown(delta) })
	v.drawDetails(details)
}

func formatCount(mean float64) ui.Line {
	if mean < 0.05 {
		return ui.Faint.S("·")
	}
	return ui.Plain.S(units.FormatNumber(mean))
}

func (v *viewer) formatShare(d time.Duration) ui.Line {
	switch share := float64(d) / float64(v.window.getDuration()); {
	case d == 0:
		return ui.Faint.S("·")
	case share < 0.001:
		return ui.Muted.S("<0.1%")
	default:
		return ui.Plain.S(units.Ratio.Format(share))
	}
}

func (v *viewer) formatExtent() ui.Line {
	fullExtent := units.FormatDuration(v.End - v.Start)
	if !v.window.isZoomed() {
		return ui.Muted.S(fullExtent)
	}
	return ui.Join(ui.Plain.S(units.FormatDuration(v.window.getDuration())), ui.Muted.S(" of "+fullExtent))
}

func buildLegend(theme ui.Theme) (line ui.Line) {
	for _, i := range activityStyles {
		line = ui.JoinWith(" ", line, ui.Join(i.formatSwatch(theme), ui.Muted.S(" "+i.name)))
	}
	return line
}

// drawAxis labels the first mark with its time in the trace, and the rest with their distance from it.
func (v *viewer) drawAxis(row laneRow) {
	const minSpacing = 11
	step := v.window.chooseTickInterval(minSpacing)
	origin := v.window.from - v.window.from%step
	if origin < v.window.from {
		origin += step
	}
	row.lane.FillArea('─', ui.Faint)
	isRelative := origin >= 10*step
	for at := origin; at < v.window.to; at += step {
		label := formatTimestamp(at)
		if isRelative {
			label = "+" + formatTimestamp(at-origin)
		}
		if x := v.window.toColumn(at); x+ui.Width(label) < row.lane.W {
			row.lane.DrawLine(x, 0, ui.Join(ui.Faint.S("┬"), ui.Muted.S(label)))
		}
	}
	if isRelative {
		row.label.DrawRightAligned(0, ui.Muted.S(formatTimestamp(origin)))
	}
}

// formatTimestamp formats a moment exactly, where units.FormatDuration would give neighbouring marks one label.
func formatTimestamp(at time.Duration) string {
	if at == 0 {
		return "0"
	}
	text := at.String()
	numberPart := strings.TrimRightFunc(text, unicode.IsLetter)
	return numberPart + " " + text[len(numberPart):]
}

func (v *viewer) drawGCLane(c ui.Canvas) {
	row := splitRow(c)
	v.drawLane(row.lane, &v.MarkLane)
	v.drawPauses(row.lane)
	v.drawRowDecorations(c, ui.Muted.S("GC, pauses"),
		v.formatShare(v.MarkLane.SumDurations(v.window.from, v.window.to).Sum()),
		-1, gcLane)
}

// computeScrollOffset returns the first of some rows to show, so that the cursor's is among them.
func computeScrollOffset(firstIndex, cursor, rowCount, height int) int {
	if cursor >= 0 {
		firstIndex = min(max(firstIndex, cursor-height+1), cursor)
	}
	return max(0, min(firstIndex, rowCount-height))
}

func (v *viewer) drawProcessors(c ui.Canvas) {
	cursor := v.processor
	if v.goroutine >= 0 {
		cursor = -1
	}
	v.firstProcessor = computeScrollOffset(v.firstProcessor, cursor, len(v.Processors), c.H)
	for y := range c.H {
		numberPart := v.firstProcessor + y
		lane, row := &v.Processors[numberPart], splitRow(c.Row(y))
		v.drawLane(row.lane, lane)
		v.drawSpans(row.lane, lane)
		label := ui.Strong.F("Proc %d", numberPart)
		if c.H < len(v.Processors) && (y == 0 || y == c.H-1) {
			label = ui.Join(label, ui.Muted.F(" of %d", len(v.Processors)))
		}
		v.drawRowDecorations(c.Row(y), label, v.formatShare(lane.SumDurations(v.window.from, v.window.to).Sum()), -1,
			numberPart)
	}
}

func (v *viewer) drawGoroutines(c ui.Canvas) {
	laneIndexes, order := v.listGoroutineLanes(), orderings[v.laneList.ordering]
	divider, c := c.SplitTop(1)
	divider.FillArea('─', ui.Faint)
	caption := ui.JoinWith(separator, ui.Muted.F("%s, %s", units.FormatCount(len(laneIndexes), "goroutine"),
		order.name),
		v.laneList.search.Caption())
	divider.DrawLine(0, 0, ui.Join(ui.Plain.S(" "), caption, ui.Plain.S(" ")))
	v.pageSize, v.firstGoroutine = max(1, c.H-1),
		computeScrollOffset(v.firstGoroutine, slices.Index(laneIndexes, v.goroutine), len(laneIndexes), c.H)
	visibleIndexes := laneIndexes[v.firstGoroutine:min(len(laneIndexes), v.firstGoroutine+c.H)]
	idWidth := 0
	for _, index := range visibleIndexes {
		idWidth = max(idWidth, len(strconv.FormatInt(v.Goroutines[index].ID, 10)))
	}
	for y, index := range visibleIndexes {
		g, row := &v.Goroutines[index], splitRow(c.Row(y))
		v.drawLane(row.lane, &g.Lane)
		style := ui.Plain
		if slices.Contains(v.laneList.pinnedGoroutines, index) {
			style = ui.Key
		}
		label := ui.Join(ui.Muted.F("%*d ", idWidth, g.ID),
			style.S(format.AbbreviateFunction(g.RepresentativeFrame).FitToWidth(row.label.W-idWidth-1)))
		v.drawRowDecorations(c.Row(y), label,
			v.formatShare(order.sumDurations(g.SumDurations(v.window.from, v.window.to))), index,
			v.processor)
	}
}

// drawRowDecorations adds a lane's label and value, the cursor if it is there, and the mouse.
func (v *viewer) drawRowDecorations(c ui.Canvas, label, value ui.Line, goroutine int32, processor int) {
	row := splitRow(c)
	row.label.DrawLine(0, 0, label)
	row.value.DrawRightAligned(0, value)
	selectLane := func(int, int) { v.goroutine, v.processor = goroutine, processor }
	row.label.OnClick(selectLane)
	row.lane.OnClick(func(x, y int) { selectLane(x, y); v.selectColumn(x) })
	if goroutine != v.goroutine || processor != v.processor {
		return
	}
	c.Set(0, 0, '▸', ui.Key)
	row.label.MarkSelected()
	firstIndex, lastColumn := v.window.toColumn(v.cursorTime), v.window.toColumn(v.cursorTime)
	if s, found := v.getSelectedSpan(); found {
		firstIndex, lastColumn = v.window.toColumn(s.Start), v.window.toColumn(s.End-1)
	}
	highlightColor := ui.NewColor(0xffffff, 0x000000)
	row.lane.Sub(firstIndex, 0, lastColumn+1-firstIndex, 1).Restyle(func(s ui.Style) ui.Style {
		if s.Bg != 0 {
			return ui.Style{Fg: ui.Background, Bg: highlightColor, Attr: ui.SelectedAttr}
		}
		return ui.Style{Fg: highlightColor, Bg: cursorBackground, Attr: ui.SelectedAttr}
	})
}

// drawCursor marks the cursor's moment on the axis, and through every lane where space permits behind.
func (v *viewer) drawCursor(c ui.Canvas) {
	x := v.window.toColumn(v.cursorTime)
	c.Sub(x, 1, 1, c.H-1).Restyle(func(s ui.Style) ui.Style { return withBackground(s, cursorBackground) })
	if existingRune, _ := c.At(x, 0); existingRune == '─' || existingRune == '-' {
		c.Set(x, 0, '▾', ui.Key)
	}
}
