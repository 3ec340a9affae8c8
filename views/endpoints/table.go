package endpoints

import (
	"math"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

const barWidth = 16

// categoryStyle is a category's color, and the symbol that distinguishes it where there is none.
type categoryStyle struct {
	color  ui.Color
	symbol string
}

var categoryStyles = map[endpoints.Category]categoryStyle{
	endpoints.CPU: {ui.Green, "█"}, endpoints.Scheduler: {ui.Yellow, "▂"}, endpoints.GC: {ui.Yellow, "▂"},
	endpoints.Lock: {ui.Red, "▄"}, endpoints.Pool: {ui.Yellow, "▄"},
	endpoints.Database: {ui.Blue, "▒"}, endpoints.Network: {ui.Purple, "░"}, endpoints.Disk: {ui.Cyan, "░"},
	endpoints.Channel: {ui.Cyan, "·"}, endpoints.Sleep: {ui.Grey, "·"},
}

func formatBar(category endpoints.Category, width int, theme ui.Theme) ui.Line {
	style, symbol := categoryStyles[category], "▆"
	if theme.IsMonochrome || theme.ASCII {
		symbol = style.symbol
	}
	return ui.Style{Fg: style.color}.S(strings.Repeat(symbol, width))
}

func formatStackedBar(e *endpoints.Endpoint, theme ui.Theme) (bar ui.Line) {
	var cumulativeShare float64
	for _, share := range e.Time {
		cumulativeShare += share.Share
		bar = ui.Join(bar, formatBar(share.Category, max(0, int(math.Round(cumulativeShare*barWidth))-bar.Width()),
			theme))
	}
	return bar
}

// formatCategories names the largest categories that fit in width.
func formatCategories(e *endpoints.Endpoint, width int) (line ui.Line) {
	const minShare = 0.05
	switch {
	case e.Kind != endpoints.Request:
		return ui.Muted.S(string(e.Kind))
	case e.Handler.Function == "":
		return ui.Muted.S("handler unknown")
	case !e.HasTimeShares():
		return ui.Muted.S("too few samples")
	}
	for i, share := range e.Time {
		name := ui.Style{Fg: categoryStyles[share.Category].color}.S(string(share.Category))
		candidateLine := ui.JoinWith("  ", line, ui.Join(name, ui.Plain.S(" "+units.Ratio.Format(share.Share))))
		if i > 0 && (share.Share < minShare || candidateLine.Width() > width) {
			break
		}
		line = candidateLine
	}
	return line
}

// The columns that only route counters fill.
const firstCounterColumn, counterColumnCount = 2, 4

func (sc *screen) drawTable(c ui.Canvas, s *ui.ViewContext) {
	nameWidth, p99Width := len("Endpoint"), 6
	for _, e := range sc.rows {
		nameWidth, p99Width = max(nameWidth, ui.Width(e.Name())), max(p99Width, ui.Width(e.Summarize().P99))
	}
	columns := []ui.Column{
		{Width: 1}, {Title: "Endpoint", Width: min(nameWidth, c.W*3/10)},
		{Title: "Req/s", Width: 5, IsRightAligned: true},
		{Title: "Errors", Width: 6, IsRightAligned: true, MinTableWidth: 96},
		{Title: "p99", Width: p99Width, IsRightAligned: true},
		{Title: "Slowdown", Width: 8, IsRightAligned: true, MinTableWidth: 110},
		{Title: "In flight", Width: 9, IsRightAligned: true}, {Title: "Time", Width: barWidth, MinTableWidth: 130}, {},
	}
	hasCounters := slices.ContainsFunc(sc.rows, func(e *endpoints.Endpoint) bool { return e.Traffic != nil })
	if !hasCounters {
		columns = slices.Delete(columns, firstCounterColumn, firstCounterColumn+counterColumnCount)
		columns[1].Width, columns[3].MinTableWidth = min(nameWidth, c.W*2/5), 0
	}
	if c.W < columns[len(columns)-2].MinTableWidth {
		columns[len(columns)-1].Title = "Time"
	}
	categoriesWidth := c.W - 2
	for _, column := range columns[:len(columns)-1] {
		if c.W >= column.MinTableWidth {
			categoriesWidth -= column.Width + 2
		}
	}
	sc.table.Draw(c, columns, len(sc.rows), func(i int) []ui.Line {
		cells := append(formatCells(s, sc.rows[i], c.Theme()), formatCategories(sc.rows[i], categoriesWidth))
		if !hasCounters {
			return slices.Delete(cells, firstCounterColumn, firstCounterColumn+counterColumnCount)
		}
		return cells
	})
}

func getMark(s *ui.ViewContext, e *endpoints.Endpoint) format.Mark {
	if severity := s.Target.GetEndpointSeverity(e); severity != "" {
		return format.GetSeverityMark(severity)
	}
	// Without a baseline, the absence of a finding is no pass.
	if _, hasBaseline := e.Slowdown(); hasBaseline {
		return format.Pass
	}
	return format.Mark{}
}

// formatCells returns the cells of every column but the last.
func formatCells(s *ui.ViewContext, e *endpoints.Endpoint, theme ui.Theme) []ui.Line {
	mark, summary := getMark(s, e), e.Summarize()
	nameStyle, errorsStyle, slowdownStyle := ui.Strong, ui.Muted, ui.Muted
	if e.Kind != endpoints.Request {
		nameStyle = ui.Muted
	}
	if e.Traffic != nil && e.Traffic.Errors != nil && *e.Traffic.Errors > 0 {
		errorsStyle = ui.Warn
	}
	if slowdown, _ := e.Slowdown(); slowdown >= diagnosis.SlowdownWarn.GetValue(s.Target.Snapshot) {
		slowdownStyle = ui.Warn.Bold()
	}
	var bar ui.Line
	if e.Kind == endpoints.Request && e.HasTimeShares() {
		bar = formatStackedBar(e, theme)
	}
	return []ui.Line{
		mark.Line(), nameStyle.S(e.Name()), ui.Plain.S(summary.Rate), errorsStyle.S(summary.Errors),
		ui.Plain.S(summary.P99),
		slowdownStyle.S(summary.Slowdown), ui.Plain.S(summary.InFlight), bar,
	}
}
