package overview

import (
	"strings"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// drawChecklist draws a mark for each item: with its ID if that fits, or else one group per row.
func drawChecklist(c ui.Canvas, s *ui.ViewContext) {
	content := c.DrawBox(ui.Box{Title: ui.Plain.S("Checklist"), Footnote: ui.FormatKeyHint("7", "open")}).PadSides(1)
	items, itemCounts := s.Target.Checklist, checklist.CountItems(s.Target.Checklist)
	if content.H >= 9 {
		chart.DrawStackedBar(content.Row(0), chart.BuildProgressBar(itemCounts))
		content.DrawLine(0, 1, ui.Muted.F("%d measured, %d to answer, %d unknown", itemCounts.MeasuredCount,
			itemCounts.Manual,
			itemCounts.UnknownCount))
		_, content = content.SplitTop(3)
	}
	const itemWidth = 24
	if columnCount := content.W / itemWidth; content.H >= 8 && columnCount*content.H >= len(items) {
		rowCount := (len(items) + columnCount - 1) / columnCount
		for i, item := range items {
			content.DrawLine(i/rowCount*content.W/columnCount, i%rowCount,
				ui.JoinWith(" ", format.GetItemMark(item).Line(),
					ui.Style{Fg: format.GetItemMark(item).AlertColor()}.S(item.ID)))
		}
		return
	}
	for y := 0; len(items) > 0; y++ {
		group := items[0].Group
		var marks, alertingIDs []ui.Line
		for ; len(items) > 0 && items[0].Group == group; items = items[1:] {
			mark := format.GetItemMark(items[0])
			marks = append(marks, mark.Line())
			if mark.AlertColor() != 0 {
				alertingIDs = append(alertingIDs, ui.Style{Fg: mark.AlertColor()}.S(items[0].ID))
			}
		}
		content.DrawLine(0, y, ui.Join(ui.Muted.F("%-10s", group), ui.JoinWith(" ", marks...)))
		content.DrawLine(21, y, ui.JoinWith(", ", alertingIDs...))
	}
}

func drawSources(c ui.Canvas, s *ui.ViewContext) {
	c.DrawBox(ui.Box{Title: ui.Plain.S("Sources"),
		Footnote: ui.FormatKeyHint("i", "details")}).PadSides(1).DrawLines(formatSources(s,
		false))
}

// formatSources lists what the target offers, and what each thing that it lacks would add.
func formatSources(s *ui.ViewContext, includeReasons bool) (lines []ui.Line) {
	for _, source := range []struct {
		name        string
		probe       event.Probe
		description string
	}{
		{"pprof", event.Goroutines, "stacks, profiles and the diagnosis"},
		{"traces", event.Trace, "every scheduler wait, and the timeline"},
		{"/metrics", event.Metrics, "throughput, errors, latency and pool sizes"},
		{"expvar", event.Expvar, "memory metrics each second"},
		{"agent", event.Agent, "exact metrics, limits and live changes"},
	} {
		name := source.name + strings.Repeat(" ", 10-len(source.name))
		if s.Target.Probe(source.probe).IsSucceeding() {
			lines = append(lines, ui.Join(format.Pass.With(""), ui.Plain.S(name), ui.Muted.S(source.description)))
			continue
		}
		if isReplacedByAgent(s, source.probe) {
			lines = append(lines, ui.Muted.S("– "+name+"not needed with the agent"))
			continue
		}
		lines = append(lines, ui.Muted.S("– "+name+"would add "+source.description))
		if includeReasons {
			lines = append(lines, ui.WrapIndented(ui.Plain.S("  "),
				ui.JoinWith(". ", format.ExplainMissingData(s, source.probe)...), 68)...)
		}
	}
	description := s.Target.RequestSource().Describe()
	if description != "" && includeReasons {
		lines = append(append(lines, nil), ui.Wrap(ui.Muted.S(description), 68)...)
	}
	return lines
}

// isReplacedByAgent reports whether the agent gives all that probe would add.
func isReplacedByAgent(s *ui.ViewContext, probe event.Probe) bool {
	if probe == event.Metrics {
		return s.Target.Series(history.Throughput).Source == history.Source(event.Agent)
	}
	return probe == event.Expvar && s.Target.Probe(event.Agent).IsSucceeding()
}

// drawMetrics replaces the charts where files give only one moment.
func drawMetrics(c ui.Canvas, s *ui.ViewContext) {
	content := c.DrawBox(ui.Box{Title: ui.Plain.S("In these files")}).PadSides(1)
	remainingCanvas := format.DrawMetrics(content, s, history.ListMetrics()...)
	remainingCanvas.DrawLines(ui.Wrap(ui.Muted.S("Charts need a live target or a recording."),
		remainingCanvas.W))
}
