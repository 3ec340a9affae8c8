package fleet

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// comparison is a page with a column for the selected replica and one for its sibling.
type comparison struct {
	*ui.Page
	viewContext *ui.ViewContext
	// maxRowCount is how many rows a section of stacks has.
	maxRowCount int
}

const (
	valueWidth = 13
	// sidePanelMinWidth is the width from which the values are beside the rest, and not below.
	sidePanelMinWidth = 150
)

func (f *screen) drawComparison(c ui.Canvas, s *ui.ViewContext) {
	formatTargetName := func(t incident.Target, style ui.Style) ui.Line {
		return ui.Join(format.GetVerdictMark(t.Health).With(""), style.S(t.Target))
	}
	hasSidePanel := c.W >= sidePanelMinWidth
	if hasSidePanel {
		var sideCanvas ui.Canvas
		c, sideCanvas = c.SplitLeft(c.W - 70)
		drawMetrics(sideCanvas, s)
	}
	content := c.DrawBox(ui.Box{Title: ui.JoinWith(" ", formatTargetName(s.Target, ui.Strong),
		ui.Muted.S("against its sibling"),
		formatTargetName(*s.Base, format.BaselineStyle))})
	p := comparison{ui.NewPage(content), s, max(4, (content.H-14)/3)}
	p.addSettings()
	p.addStacks("Goroutines", countGoroutinesByFunction, units.Count, 1, event.Goroutines)
	p.addStacks("CPU by function", sumCPUByFunction, units.Cores, 0.01, event.CPU)
	p.addStacks("Heap in use by function", sumHeapByFunction, units.Bytes, 1<<20, event.Heap)
	if !hasSidePanel {
		p.addMetrics()
	}
	f.comparison.Draw(content, p.Page)
}

// drawMetrics has the values side by side and, if space permits, the two replicas' pasts in one chart.
func drawMetrics(c ui.Canvas, s *ui.ViewContext) {
	p := comparison{Page: ui.NewPage(c.PadSides(1)), viewContext: s}
	p.addMetrics()
	tableCanvas, chartCanvas := c, ui.Canvas{}
	if height := len(p.Lines()) + 2; c.H-height >= chartHeight {
		tableCanvas, chartCanvas = c.SplitTop(height)
	}
	tableCanvas.DrawBox(ui.Box{}).PadSides(1).DrawLines(p.Lines())
	var cards []func(ui.Canvas)
	for _, metric := range []history.Metric{history.Goroutines, history.CPU}[:min(2, chartCanvas.H/chartHeight)] {
		card := chart.NewMetricCard(s, metric, ui.DimBlue, event.CPU)
		card.Levels, card.Layers[0].Name = nil, "this"
		card.Layers = append(card.Layers,
			chart.Layer{Name: "sibling", Points: s.Base.ChartSeries(metric).Points, Color: ui.Purple})
		selectedValue, _ := format.ReadMetric(s.Target.Snapshot, metric)
		if siblingValue, _ := format.ReadBaseline(s, metric); siblingValue.Value > selectedValue.Value {
			slices.Reverse(card.Layers) // The higher is drawn first, or it would hide the other.
		}
		cards = append(cards, card.Bind(s))
	}
	if len(cards) > 0 {
		chart.DrawGrid(chartCanvas, 1, cards...)
	}
}

// formatRow sets three values against the right edge, and cuts the label to leave them space.
func (p comparison) formatRow(label ui.Line, values ...ui.Line) ui.Line {
	var valueCells ui.Line
	for _, value := range values {
		valueCells = ui.Join(valueCells, ui.Plain.S(strings.Repeat(" ", max(1, valueWidth-value.Width()))), value)
	}
	availableWidth := p.Width - valueCells.Width()
	label = label.Truncate(availableWidth)
	return ui.Join(label, ui.Plain.S(strings.Repeat(" ", max(0, availableWidth-label.Width()))), valueCells)
}

func (p comparison) addHeading(title string) {
	if len(p.Lines()) > 0 {
		p.Add(nil)
	}
	p.Add(p.formatRow(ui.Accent.Bold().S(title), ui.Muted.S("this"), ui.Muted.S("sibling"), ui.Muted.S("difference")))
}

func (p comparison) addSettings() {
	p.addHeading("Settings")
	selectedValue, siblingValue := listSettings(p.viewContext.Target), listSettings(*p.viewContext.Base)
	equalCount, unpairedCount := 0, 0
	for _, setting := range selectedValue {
		i := slices.IndexFunc(siblingValue, func(o namedSetting) bool { return o.name == setting.name })
		switch {
		case i < 0:
			unpairedCount++
		case siblingValue[i].value == setting.value:
			equalCount++
		case max(ui.Width(setting.value), ui.Width(siblingValue[i].value)) < valueWidth:
			p.Add(p.formatRow(ui.Plain.S(setting.name), outlierStyle.S(setting.value),
				format.BaselineStyle.S(siblingValue[i].value), outlierStyle.S("≠")))
		default:
			p.Add(p.formatRow(ui.Plain.S(setting.name), outlierStyle.S("≠")))
			p.Add(ui.WrapIndented(ui.Muted.S("  this     "), outlierStyle.S(setting.value), p.Width)...)
			p.Add(ui.WrapIndented(ui.Muted.S("  sibling  "), format.BaselineStyle.S(siblingValue[i].value), p.Width)...)
		}
	}
	unpairedCount += len(siblingValue) - (len(selectedValue) - unpairedCount)
	notes := []ui.Line{ui.Muted.S(units.FormatCount(equalCount, "setting") + " equal")}
	if unpairedCount > 0 {
		notes = append(notes, ui.Muted.F("%d known for only one replica", unpairedCount))
	}
	if _, hasAgent := p.viewContext.Target.Agent(); !hasAgent {
		notes = append(notes, ui.Muted.S("the agent would show more"))
	}
	p.AddText(ui.JoinWith("; ", notes...))
}

// addStacks lists where the two differ by at least so much, the largest difference first.
func (p comparison) addStacks(
	title string, aggregate aggregator, unit units.Unit, minDifference float64, probe event.Probe,
) {
	s := p.viewContext
	p.addHeading(title)
	selectedValue, isSelectedKnown := aggregate(s.Target.Snapshot)
	siblingValue, isSiblingKnown := aggregate(s.Base.Snapshot)
	if !isSelectedKnown || !isSiblingKnown {
		missingContext := *s
		if isSelectedKnown {
			missingContext.Target = *s.Base
		}
		p.AddText(ui.JoinWith(": ", ui.Muted.S("No recent profile of "+missingContext.Target.Target),
			format.ExplainMissingData(&missingContext, probe)[0]))
		return
	}
	// A profile is a sample, so nothing seen is not the same as zero.
	formatAmount := func(value float64) string {
		if value == 0 && probe != event.Goroutines {
			return "none seen"
		}
		return unit.Format(value)
	}
	differences := listDifferences(selectedValue, siblingValue, minDifference)
	for _, d := range differences[:min(len(differences), p.maxRowCount)] {
		focus := newFlameFocus(probe)
		var state ui.Line
		if probe == event.Goroutines {
			focus.Evidence = diagnosis.Evidence{Screen: diagnosis.OnGoroutines, Stack: d.stack}
			state = ui.Plain.S(string(d.stack.State) + " ")
		}
		frame := format.FrameCell{Frame: findOwner(d.stack), Style: ui.Code}
		label := ui.Join(state, frame.FitToWidth(p.Width-3*valueWidth-state.Width()))
		line := p.formatRow(label, ui.Strong.S(formatAmount(d.selectedValue)), ui.Plain.S(formatAmount(d.siblingValue)),
			format.DifferenceBetween(d.selectedValue, d.siblingValue, unit))
		p.AddLink([]ui.Line{line}, func() { s.Open(focus) })
	}
	switch omittedCount := len(differences) - p.maxRowCount; {
	case omittedCount > 0:
		p.Add(ui.Muted.S("and " + units.FormatCount(omittedCount, "smaller difference")))
	case len(differences) == 0:
		p.Add(ui.Muted.S("None differs by " + unit.Format(minDifference) + " or more"))
	}
}

var comparedMetrics = []history.Metric{
	history.Throughput, history.ErrorRate, history.RequestP50, history.RequestP99, history.InFlight, history.SchedP99,
	history.RoundTrip,
	history.CPU, history.Throttled, history.Goroutines, history.Runnable, history.Threads, history.HeapAlloc,
	history.HeapLive,
	history.Resident, history.AllocRate, history.GCRate, history.GCShare, history.GCPauseMax, history.IdleConns,
	history.OpenFDs,
}

func (p comparison) addMetrics() {
	p.addHeading("Metrics")
	formatValue := func(sample history.Reading, isKnown bool, style ui.Style) ui.Line {
		switch {
		case !isKnown:
			return ui.Muted.S("unknown")
		case sample.Stale:
			return ui.Muted.S("was " + sample.String())
		}
		return style.S(sample.String())
	}
	for _, metric := range comparedMetrics {
		selectedValue, isSelectedKnown := format.ReadMetric(p.viewContext.Target.Snapshot, metric)
		siblingValue, isSiblingKnown := format.ReadBaseline(p.viewContext, metric)
		if !isSelectedKnown && !isSiblingKnown {
			continue
		}
		var difference ui.Line
		if isSelectedKnown && isSiblingKnown && !selectedValue.Stale && !siblingValue.Stale &&
			max(selectedValue.Certainty, siblingValue.Certainty) <= history.Inferred {
			difference = format.DifferenceBetween(selectedValue.Value, siblingValue.Value, metric.Unit())
		}
		label := ui.Plain.S(metric.Label())
		if outlier, isOutlier := p.viewContext.Target.Outlier(metric); isOutlier {
			label = outlierStyle.S(metric.Label() + " " + outlier.Arrow())
		}
		p.Add(p.formatRow(label, formatValue(selectedValue, isSelectedKnown, ui.Strong),
			formatValue(siblingValue, isSiblingKnown, ui.Plain),
			difference))
	}
}
