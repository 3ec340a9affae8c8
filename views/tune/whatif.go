package tune

import (
	"math"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

const whatIfHeight = 16

// whatIf holds the values chosen, and not their indexes, which move as the heap does. Zero is the current value.
type whatIf struct {
	gogc, memoryLimit float64
}

// listChoices returns the selectable values and the selected settings.
func (w whatIf) listChoices(m tuning.GCModel) (gogcChoices, limitChoices []float64, selection tuning.GCSettings) {
	selection = m.SettingsOrDefaults()
	if w.gogc > 0 {
		selection.GOGC = w.gogc
	}
	if w.memoryLimit > 0 {
		selection.Limit = w.memoryLimit
	}
	sortUnique := func(values ...float64) []float64 {
		slices.Sort(values)
		return slices.Compact(values)
	}
	gogcChoices = sortUnique(50, 100, 200, 400, 800, 1600, 3200, m.SettingsOrDefaults().GOGC, selection.GOGC)
	return gogcChoices, sortUnique(append(m.ListLimitCandidates(), m.SettingsOrDefaults().Limit,
		selection.Limit)...), selection
}

func formatSetting(unit units.Unit, v float64) string {
	if math.IsInf(v, 1) {
		return "off"
	}
	return unit.Format(v)
}

func formatGCRate(perSecond float64) string {
	if perSecond < 0.1 {
		return units.FormatNumber(math.Round(600*perSecond)/10) + "/min"
	}
	return units.PerSecond.Format(perSecond)
}

func (t *screen) drawWhatIf(c ui.Canvas, s *ui.ViewContext) {
	c = t.drawPaneBox(c, whatIfPane,
		ui.Box{Title: ui.Strong.S("What if"), CornerLabel: ui.Muted.S("predicted, at this allocation rate")})
	m, ok := tuning.NewGCModel(s.Target.Snapshot)
	if !ok {
		c.DrawCentered(ui.Muted.S("The model needs the live heap and the allocation rate, " +
			"which come with the first GC cycles."))
		return
	}
	gogcChoices, _, selection := t.whatIf.listChoices(m)
	summary := ui.Join(ui.Muted.S("Live heap "), ui.Plain.S(units.Bytes.Format(m.LiveHeap)),
		ui.Muted.S(", allocating "), ui.Plain.S(units.BytesPerSecond.Format(m.AllocRate)))
	if !math.IsNaN(m.AvailableMemory) {
		summary = ui.Join(summary, ui.Muted.S(", memory limit "), ui.Plain.S(units.Bytes.Format(m.AvailableMemory)))
	}
	limit := ui.Join(ui.Muted.S("GOMEMLIMIT "), ui.Key.S("‹ "),
		ui.Strong.S(formatSetting(units.Bytes, selection.Limit)),
		ui.Key.S(" ›"))
	_, c = c.SplitTop(c.PadSides(1).DrawLines([]ui.Line{summary, limit}))
	// Where there is space, a blank line precedes the table.
	_, c = c.SplitTop(min(1, c.H-len(gogcChoices)-4))
	rows, remainingCanvas := c.SplitTop(len(gogcChoices) + 1)
	t.drawGOGCTable(rows, m, gogcChoices, selection)
	remainingCanvas.Sub(1, 1, remainingCanvas.W-2,
		remainingCanvas.H).DrawLines(ui.Wrap(formatPrediction(m, selection), remainingCanvas.W-2))
}

func formatPrediction(m tuning.GCModel, selection tuning.GCSettings) ui.Line {
	state := m.Predict(selection)
	switch {
	case selection == m.Settings:
		return ui.Muted.S("These are the current settings. " +
			"A higher GOGC trades memory for CPU, and GOMEMLIMIT caps the memory.")
	case selection == m.SettingsOrDefaults():
		return ui.Muted.S("The service does not report its settings, so Go's defaults are assumed.")
	case math.IsInf(state.Memory, 1) || state.Memory > m.AvailableMemory:
		return format.Fail.With("The process would run out of memory.")
	}
	return ui.Plain.S("Then " + m.DescribeEffect(selection) + ".")
}

// drawGOGCTable draws GC cost and memory use as opposing bars.
func (t *screen) drawGOGCTable(c ui.Canvas, m tuning.GCModel, gogcChoices []float64, selection tuning.GCSettings) {
	states := make([]tuning.GCState, len(gogcChoices))
	var maxRate, maxMemory float64
	for i, gogc := range gogcChoices {
		states[i] = m.Predict(tuning.GCSettings{GOGC: gogc, Limit: selection.Limit})
		if !math.IsInf(states[i].Memory, 1) {
			maxRate, maxMemory = max(maxRate, states[i].Rate), max(maxMemory, states[i].Memory)
		}
	}
	const fixedWidth = 2 + 9 + 7 + 6 + 8 + 10 + 6*2
	barWidth := max(1, (c.W-fixedWidth)/2)
	columns := []ui.Column{
		{Title: "GOGC", Width: 9}, {Title: "Cycles", Width: 7, IsRightAligned: true},
		{Title: "GC CPU", Width: 6, IsRightAligned: true}, {Width: barWidth},
		{Width: barWidth}, {Title: "Memory", Width: 8, IsRightAligned: true}, {},
	}
	table := ui.Table{Cursor: slices.Index(gogcChoices, selection.GOGC), IsBlurred: t.pane != whatIfPane}
	table.Draw(c, columns, len(gogcChoices), func(i int) []ui.Line {
		state, name, share := states[i],
			ui.Plain.F("%5s", strings.ReplaceAll(formatSetting(units.Count, gogcChoices[i]), ",", "")), ui.Muted.S("?")
		if gogcChoices[i] == m.Settings.GOGC {
			name = ui.Join(name, ui.Accent.S(" now"))
		}
		if !math.IsNaN(state.Share) {
			share = ui.Plain.S(units.Ratio.Format(state.Share))
		}
		cost := chart.FormatMeter(state.Rate/maxRate, barWidth, ui.Style{Fg: ui.Purple})
		slices.Reverse(cost)
		memory, note := ui.Code, ui.Line(nil)
		if state.Memory > m.AvailableMemory || math.IsInf(state.Memory, 1) {
			memory, note = ui.Bad, format.Fail.With("over limit")
		} else if state.AtLimit {
			note = ui.Muted.S("at limit")
		}
		return []ui.Line{
			name, ui.Plain.S(formatGCRate(state.Rate)), share, cost,
			chart.FormatMeter(state.Memory/maxMemory, barWidth, memory),
			ui.Plain.S(formatSetting(units.Bytes, state.Memory)),
			note,
		}
	})
	c.Sub(0, 1, c.W, len(gogcChoices)).OnClick(func(_, y int) { t.pane, t.whatIf.gogc = whatIfPane, gogcChoices[y] })
}

func (t *screen) bindWhatIfKeys(s *ui.ViewContext) []ui.Binding {
	m, ok := tuning.NewGCModel(s.Target.Snapshot)
	if !ok {
		return nil
	}
	gogcChoices, limitChoices, selection := t.whatIf.listChoices(m)
	newStepAction := func(value *float64, choices []float64, from float64, delta int) func() {
		return func() { *value = choices[min(max(0, slices.Index(choices, from)+delta), len(choices)-1)] }
	}
	keys := []ui.Binding{
		ui.Bind("down j", "more GOGC", "a higher GOGC", newStepAction(&t.whatIf.gogc, gogcChoices, selection.GOGC, 1)),
		ui.Bind("up k", "", "a lower GOGC", newStepAction(&t.whatIf.gogc, gogcChoices, selection.GOGC, -1)),
		ui.Bind("left h", "lower limit", "a lower GOMEMLIMIT",
			newStepAction(&t.whatIf.memoryLimit, limitChoices, selection.Limit, -1)),
		ui.Bind("right l", "", "a higher GOMEMLIMIT",
			newStepAction(&t.whatIf.memoryLimit, limitChoices, selection.Limit, 1)),
	}
	// Only what the user has moved is a change, also where the current values are just assumed.
	changedSettings := selection
	if changedSettings.GOGC == m.SettingsOrDefaults().GOGC {
		changedSettings.GOGC = math.NaN()
	}
	if changedSettings.Limit == m.SettingsOrDefaults().Limit {
		changedSettings.Limit = math.NaN()
	}
	settings := m.DiffSettings(s.Target.Snapshot, changedSettings)
	if len(settings) > 0 {
		keys = append(t.bindSuggestionKeys(s,
			diagnosis.Suggestion{Settings: settings, Effect: m.DescribeEffect(selection)}), keys...)
	}
	return keys
}
