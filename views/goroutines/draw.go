package goroutines

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func (g *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	g.refreshRows(s)
	if g.openedRow != nil {
		g.drawStackPage(c, s)
		return
	}
	if len(g.allRows) == 0 {
		c.DrawBox(ui.Box{Title: ui.Plain.S("Goroutines")}).DrawCentered(format.ExplainMissingData(s,
			event.Goroutines)...)
		return
	}
	c = g.drawDumpWarnings(c, s)
	hasChartSpace := c.H >= 30
	if hasChartSpace && !s.Target.FromFiles() {
		var topCanvas ui.Canvas
		topCanvas, c = c.SplitTop(max(9, c.H/5))
		chart.DrawGrid(topCanvas, 2, g.buildTotalCard(s).Bind(s), g.drawStates)
	}
	if len(g.rows) > 0 && c.H >= 18 {
		var stackCanvas ui.Canvas
		c, stackCanvas = c.SplitTop(min(c.H*2/3, max(len(g.rows)+3, c.H/2)))
		r := g.rows[g.table.Cursor]
		content := stackCanvas.DrawBox(ui.Box{Title: formatHeading(r),
			Footnote: ui.FormatKeyHint("enter", "whole stack")}).PadSides(1)
		content.DrawLines(format.StackExcerpt(r.Stack, content.W, content.H))
	}
	g.drawTable(c, s)
}

// buildTotalCard counts the same samples as the table. Another source is read at another time, and would differ.
func (g *screen) buildTotalCard(s *ui.ViewContext) chart.Card {
	card := g.totalCounter.BuildCard(s, "Goroutines now", "", func(*stacks.Stack) bool { return true })
	card.Mark = chart.NewGoroutinesCard(s).Mark
	return card
}

// drawDumpWarnings shows a panic's message and what could not be read, and returns the space that is left.
func (g *screen) drawDumpWarnings(c ui.Canvas, s *ui.ViewContext) ui.Canvas {
	dump, isListed := g.selectDump(s)
	var warnings []ui.Line
	if isListed && dump.Panic != "" {
		warnings = append(warnings, format.Fail.With(dump.Panic))
	}
	if isListed && len(dump.Warnings) > 0 {
		warnings = append(warnings, format.Warn.With(strings.Join(dump.Warnings, "; ")))
	}
	if failure := s.Target.Probe(event.GoroutineDump).Failure; g.showDump && failure != nil {
		warnings = append(warnings, format.Warn.With("No dump: "+failure.Message))
	}
	warnings = ui.WrapAll(warnings, c.W-2)
	topCanvas, remainingCanvas := c.SplitTop(min(len(warnings), c.H/4))
	topCanvas.PadSides(1).DrawLines(warnings)
	return remainingCanvas
}

func countGoroutines(rows []row) (n int) {
	for _, r := range rows {
		n += r.Count
	}
	return n
}

func (g *screen) drawTable(c ui.Canvas, s *ui.ViewContext) {
	sample, _ := s.Target.Goroutines()
	source := format.Source(s.Target.Snapshot, history.Source(event.Goroutines), sample.At)
	dump, isDump := g.selectDump(s)
	if isDump {
		source = format.Source(s.Target.Snapshot, history.Source(event.GoroutineDump), dump.At)
	}
	var hiddenLabel ui.Line
	if n := countGoroutines(g.allRows) - countGoroutines(g.rows); n > 0 {
		hiddenLabel = ui.Warn.S(units.FormatNumber(float64(n)) + " hidden")
	}
	title := ui.Join(ui.Strong.S(units.FormatCount(countGoroutines(g.rows), "goroutine")),
		ui.Plain.S(" in "+units.FormatCount(len(g.rows), "stack")))
	content := c.DrawBox(ui.Box{Title: ui.JoinWith("  ", title, g.search.Caption(), hiddenLabel),
		CornerLabel: ui.Muted.S("by " + sortOrders[g.orderIndex].name), Footer: source})
	if len(g.rows) == 0 {
		content.DrawCentered(ui.Muted.S("No goroutine matches"))
		return
	}
	g.table.OnActivate = func() { g.openRow(g.rows[g.table.Cursor]) }
	columns := g.buildColumns(s, content.W)
	widths := ui.ComputeColumnWidths(columns, content.W)
	g.table.Draw(content, columns, len(g.rows), func(i int) []ui.Line { return g.formatCells(s, g.rows[i], widths) })
}

// The indexes of the columns whose cells adapt to their width.
const trendColumn, functionColumn, resourceColumn, calleeColumn = 3, 5, 6, 7

const minTrendWidth = 6

func (g *screen) buildColumns(s *ui.ViewContext, width int) []ui.Column {
	const hiddenWidth = 1 << 20
	change, trend := ui.Column{Title: "Change", Width: 6, IsRightAligned: true},
		ui.Column{Title: "Trend", Width: min(trendLength, max(minTrendWidth, width/10)), MinTableWidth: 100}
	if _, isDump := g.selectDump(s); isDump {
		change.Title, trend.MinTableWidth = "Waited", hiddenWidth
	} else if s.Target.FromFiles() && len(s.Target.GoroutineSamples(s.Window)) < 2 {
		trend.MinTableWidth = hiddenWidth
		if s.Base == nil {
			change.MinTableWidth = hiddenWidth
		}
	}
	labels := ui.Column{Title: "Labels", Weight: 3, MinTableWidth: 130}
	if !slices.ContainsFunc(g.rows, func(r row) bool { return len(r.Labels) > 0 }) {
		labels.MinTableWidth = hiddenWidth
	}
	resource := ui.Column{Title: "Resource", Weight: 3}
	if width < 110 {
		resource.Width, resource.MinTableWidth = len("holds semaphore"), 76
	}
	stateWidth := len("State")
	for _, r := range g.rows {
		stateWidth = min(width/5, max(stateWidth, len(r.formatState())))
	}
	return []ui.Column{
		{Width: 1}, {Title: "Count", Width: len(units.FormatNumber(float64(max(1000, countGoroutines(g.rows))))),
			IsRightAligned: true}, change, trend, {Title: "State", Width: stateWidth, MinTableWidth: 56},
		{Title: "Function", Weight: 5}, resource,
		{Title: "In", Weight: 2, MinTableWidth: 150}, labels,
	}
}

func (g *screen) formatCells(s *ui.ViewContext, r row, widths []int) []ui.Line {
	count := ui.Strong
	function := format.FrameCell{Frame: r.Stack.Owner(), Style: ui.Code, Suffix: r.suffix, Search: g.search}
	if r.Stack.Idle() {
		count = ui.Plain
	}
	if !r.Stack.HasCaller() {
		function.Style = ui.Muted
	}
	var change ui.Line
	switch {
	case r.dumpGroup != nil && r.dumpGroup.Leaked:
		change = ui.Bad.S("leaked")
	case r.dumpGroup != nil && r.dumpGroup.LongestWait > 0:
		change = ui.Plain.S(format.Duration(r.dumpGroup.LongestWait))
	case s.Base != nil && r.dumpGroup == nil:
		change = format.Difference(float64(r.change), units.Count)
	case r.change > 0:
		change = ui.Plain.S("+" + units.FormatNumber(float64(r.change)))
	case r.change < 0:
		change = ui.Muted.S(units.FormatNumber(float64(r.change)))
	}
	callee := format.AbbreviateFunction(r.Stack.Callee()).FitToWidth(widths[calleeColumn])
	if r.Stack.Callee().Package() == "runtime" && r.Stack.State != stacks.Running {
		callee = "" // the state has said it
	}
	return []ui.Line{
		format.GetStackMark(s.Target, r.Stack).Line(), count.S(units.FormatNumber(float64(r.Count))), change,
		formatTrend(r, max(minTrendWidth, widths[trendColumn])),
		g.search.HighlightMatches(r.formatState(), getStateStyle(r.Stack)),
		function.FitToWidth(widths[functionColumn]),
		describeResources(s.Target.Findings, r.Stack, widths[resourceColumn]),
		g.search.HighlightMatches(callee, ui.Muted), g.search.HighlightMatches(r.formatLabels(), ui.Plain),
	}
}

// formatTrend draws a plain line for a group within a tenth of one size, so that the ones that move stand out.
func formatTrend(r row, width int) ui.Line {
	if len(r.trend) > 0 && slices.Min(r.trend) >= 0.9*slices.Max(r.trend) {
		n := min(width, len(r.trend))
		return ui.Faint.S(strings.Repeat(" ", width-n) + strings.Repeat("─", n))
	}
	return chart.FormatSparkline(downsampleSeries(r.trend, width), width, ui.Code)
}

func getStateStyle(stack *stacks.Stack) ui.Style {
	if stack.Idle() {
		return ui.Muted
	}
	return ui.Plain
}

func (g *screen) drawStates(c ui.Canvas) {
	type stateCount struct {
		name             string
		count, idleCount int
	}
	var states []stateCount
	for _, r := range g.allRows {
		i := slices.IndexFunc(states, func(t stateCount) bool { return t.name == r.formatState() })
		if i < 0 {
			i, states = len(states), append(states, stateCount{name: r.formatState()})
		}
		states[i].count += r.Count
		if r.Stack.Idle() {
			states[i].idleCount += r.Count
		}
	}
	slices.SortFunc(states, func(a, b stateCount) int { return cmp.Or(b.count-a.count, cmp.Compare(a.name, b.name)) })
	content := c.DrawBox(ui.Box{Title: ui.Plain.S("States")}).PadSides(1)
	for y, state := range states {
		var idleLabel ui.Line
		if state.idleCount > 0 {
			idleLabel = ui.Muted.S(units.FormatNumber(float64(state.idleCount)) + " idle")
		}
		meter := chart.FormatMeter(float64(state.count)/float64(states[0].count), content.W-36, ui.Code)
		content.DrawLine(0, y, ui.JoinWith(" ", ui.Plain.F("%-13.13s", state.name),
			ui.Strong.F("%7s", units.FormatNumber(float64(state.count))), meter, idleLabel))
	}
}

func formatHeading(r row) ui.Line {
	return ui.JoinWith("  ", ui.Strong.S(units.FormatCount(r.Count, "goroutine")), ui.Plain.S(r.formatState()))
}

func (g *screen) drawStackPage(c ui.Canvas, s *ui.ViewContext) {
	r := *g.openedRow
	if r.dumpGroup == nil {
		r.Count, r.Labels = 0, nil
		if i := slices.IndexFunc(g.allRows, func(other row) bool { return other.Stack.ID == r.Stack.ID }); i >= 0 {
			r = g.allRows[i]
		}
		g.openedRow = &r
	}
	page := ui.NewPage(c.PadSides(1))
	page.AddField("Labels", ui.Plain.S(r.formatLabels()))
	page.AddField("Pool", ui.Plain.S(string(r.Stack.Role.Pool)))
	if r.dumpGroup != nil {
		page.AddField("Creator", format.Frame(r.dumpGroup.CreatedBy))
		if r.dumpGroup.LongestWait > 0 {
			page.AddField("Waited",
				ui.Plain.S("up to "+format.Duration(r.dumpGroup.LongestWait)+", as estimated by the runtime"))
		}
	}
	page.Add(format.Stack(r.Stack, page.Width)...)
	if remainingHeight := c.H - len(page.Lines()) - 2; r.dumpGroup == nil && !s.Target.FromFiles() &&
		remainingHeight >= 6 {
		var topCanvas ui.Canvas
		topCanvas, c = c.SplitTop(min(remainingHeight, c.H/3))
		g.stackCounter.BuildCard(s, "With this stack", format.GetStackKey(r.Stack),
			func(stack *stacks.Stack) bool { return stack.ID == r.Stack.ID }).Draw(topCanvas, s)
	}
	content := c.DrawBox(ui.Box{Title: formatHeading(r)})
	g.pager.Draw(content.Sub(1, 0, content.W, content.H), page.Lines())
}
