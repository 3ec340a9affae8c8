package tune

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func listCandidates(s *ui.ViewContext) []incident.Candidate { return s.Target.ListCandidates() }

func listKnobs(s *ui.ViewContext) []agent.Knob {
	report, ok := s.Target.Agent()
	if ok {
		return report.Knobs
	}
	return nil
}

// getSelectedRow returns the row under a table's cursor.
func getSelectedRow[T incident.Candidate | agent.Knob](table *ui.Table, rows []T) (row T, ok bool) {
	if len(rows) == 0 {
		return row, false
	}
	return rows[min(table.Cursor, len(rows)-1)], true
}

// detailHeight has space for a suggestion's settings and two or three lines of its effect.
const detailHeight = 4

func (t *screen) drawLists(c ui.Canvas, s *ui.ViewContext) {
	candidates, height := listCandidates(s), 4
	if len(candidates) > 0 {
		height = 2 + min(len(candidates), max(2, c.H/8)) + 1 + detailHeight + min(2, max(0, c.H-23))
	}
	suggestionCanvas, remainingCanvas := c.SplitTop(height)
	t.drawSuggestions(suggestionCanvas, candidates)
	report, ok := s.Target.Agent()
	if ok {
		t.drawKnobs(remainingCanvas, s, report.Report, s.Target.At.Sub(report.At))
	} else {
		drawNoAgent(remainingCanvas)
	}
}

func (t *screen) drawSuggestions(c ui.Canvas, candidates []incident.Candidate) {
	c = t.drawPaneBox(c, suggestionsPane, ui.Box{Title: ui.Strong.S("Suggestions")})
	candidate, ok := getSelectedRow(&t.suggestions, candidates)
	if !ok {
		c.PadSides(1).DrawLines(ui.Wrap(ui.Muted.S("None now. They appear when a finding is one that a setting can fix."),
			c.W-2))
		return
	}
	detail := formatSuggestionDetails(candidate, c.W-2)
	list, remainingCanvas := c.SplitTop(min(len(candidates), max(1, c.H-1-detailHeight)))
	t.suggestions.IsBlurred = t.pane != suggestionsPane
	t.suggestions.OnActivate = func() { t.pane = suggestionsPane }
	t.suggestions.Draw(list, []ui.Column{{}}, len(candidates), func(i int) []ui.Line {
		mark := format.Info
		if candidates[i].Severity != "" {
			mark = format.GetSeverityMark(candidates[i].Severity)
		}
		return []ui.Line{ui.Join(mark.With(""), ui.Plain.S(candidates[i].Text))}
	})
	if remainingCanvas.H > len(detail)+2 {
		detail = append(ui.WrapIndented(ui.Muted.S("Why     "), ui.Plain.S(candidate.Reason), c.W-2), detail...)
	}
	remainingCanvas.Sub(1, 1, remainingCanvas.W-2, remainingCanvas.H).DrawLines(detail)
}

func formatSuggestionDetails(c incident.Candidate, width int) []ui.Line {
	return slices.Concat(
		ui.WrapIndented(ui.Muted.S("Change  "), ui.Strong.S(tuning.FormatSettings(c.Settings)), width),
		ui.WrapIndented(ui.Muted.S("Expect  "), ui.Plain.S(c.Effect), width),
	)
}

func (t *screen) drawKnobs(c ui.Canvas, s *ui.ViewContext, report *agent.Report, age time.Duration) {
	box := ui.Box{Title: ui.Strong.S("Knobs")}
	if t.checkWritable(s) != nil {
		box.CornerLabel = ui.Warn.S("read-only")
	}
	knob, ok := getSelectedRow(&t.knobs, report.Knobs)
	if ok && t.pane == knobsPane {
		box.Footer, box.Footnote = ui.Muted.S(knob.Help), ui.Muted.S(tuning.FormatBounds(knob))
	}
	c = t.drawPaneBox(c, knobsPane, box)
	rows := make([][]ui.Line, len(report.Knobs))
	columns := []ui.Column{{Title: "Knob"}, {Title: "Value", IsRightAligned: true},
		{Title: "Original", IsRightAligned: true}, {Title: "Bounds, or change"}}
	for i, knob := range report.Knobs {
		rows[i] = formatKnobRow(knob, age, c.W >= minBoundsWidth)
		for j, maxWidth := range []int{c.W * 2 / 5, 12, 12} {
			columns[j].Width = min(maxWidth, max(columns[j].Width, len(columns[j].Title), rows[i][j].Width()))
		}
	}
	t.knobs.IsBlurred = t.pane != knobsPane
	t.knobs.OnActivate = func() { t.pane = knobsPane }
	t.knobs.Draw(c, columns, len(rows), func(i int) []ui.Line { return rows[i] })
}

// minBoundsWidth is the width from which a changed knob shows its bounds as well as who changed it.
const minBoundsWidth = 110

func formatKnobRow(knob agent.Knob, age time.Duration, showsBounds bool) []ui.Line {
	value, bounds, changedLine := ui.Plain.S(knob.Value), ui.Muted.S(tuning.FormatBounds(knob)), ui.Line(nil)
	switch {
	case knob.Lease != nil:
		remainingTime := max(0, time.Duration(knob.Lease.SecondsLeft*float64(time.Second))-age)
		value, changedLine = ui.Warn.Bold().S(knob.Value),
			ui.Join(ui.Warn.S(format.Duration(remainingTime)+" left"), ui.Muted.S(", "+knob.Lease.Holder))
	case knob.ChangedBy != "":
		value, changedLine = ui.Good.Bold().S(knob.Value), ui.Join(ui.Good.S("kept"), ui.Muted.S(", "+knob.ChangedBy))
	}
	if changedLine != nil && !showsBounds {
		bounds = nil
	}
	return []ui.Line{ui.Plain.S(knob.Name), value, ui.Muted.S(knob.Original), ui.JoinWith("   ", bounds, changedLine)}
}

func drawNoAgent(c ui.Canvas) {
	c = c.DrawBox(ui.Box{Title: ui.Strong.S("Knobs"), CornerLabel: ui.Muted.S("no agent")}).PadSides(1)
	lines := ui.Wrap(ui.Plain.S("This service has no agent, so it cannot be changed while it runs. A suggestion or a "+
		"what-if can still go into its config file or a kubectl line, and takes effect on a restart."), c.W)
	lines = append(lines, nil, ui.Muted.S("To try changes live, mount the agent beside pprof:"))
	for _, code := range []string{
		`a := agent.New(agent.Options{WriteToken: token})`,
		`mux.Handle(agent.Path, a)`,
	} {
		lines = append(lines, ui.Join(ui.Faint.S("│ "), format.GoCode(code)))
	}
	c.DrawLines(lines)
}

// bindListKeys moves one cursor through the suggestions and on into the knobs.
func (t *screen) bindListKeys(s *ui.ViewContext) []ui.Binding {
	candidates, knobs := listCandidates(s), listKnobs(s)
	var keys []ui.Binding
	if t.pane == suggestionsPane {
		candidate, ok := getSelectedRow(&t.suggestions, candidates)
		if ok {
			keys = t.bindSuggestionKeys(s, candidate.Suggestion)
		}
		if t.suggestions.Cursor >= len(candidates)-1 && len(knobs) > 0 {
			keys = append(keys, ui.Bind("down j", "knobs", "down", func() { t.pane = knobsPane }))
		}
		change, ok := t.findLatestChange(s)
		if ok {
			keys = append(keys, t.bindDecisionKeys(s, change.Change)...)
		}
		return append(keys, t.suggestions.Keys()...)
	}
	knob, ok := getSelectedRow(&t.knobs, knobs)
	if ok {
		keys = t.bindKnobKeys(s, knob)
	}
	if t.knobs.Cursor == 0 && len(candidates) > 0 {
		keys = append(keys, ui.Bind("up k", "", "up", func() { t.pane = suggestionsPane }))
	}
	return append(keys, t.knobs.Keys()...)
}

func (t *screen) bindSuggestionKeys(s *ui.ViewContext, suggestion diagnosis.Suggestion) []ui.Binding {
	if !tuning.CanTry(suggestion) || t.checkWritable(s) != nil {
		return []ui.Binding{ui.Bind("a enter p", "how to apply", "show how to apply it with a restart",
			func() { t.applySuggestion(s, suggestion) })}
	}
	return []ui.Binding{
		ui.Bind("a enter", "try", "try it, and evaluate the result", func() { t.applySuggestion(s, suggestion) }),
		t.bindPersistKey(s, suggestion.Settings),
	}
}

func (t *screen) bindKnobKeys(s *ui.ViewContext, knob agent.Knob) []ui.Binding {
	keys := []ui.Binding{ui.Bind("enter a", "change", "give the knob another value", func() { t.editKnob(s, knob) })}
	var decisions []ui.Binding
	for _, change := range getCurrentTarget(s).Changes() {
		isSet := slices.ContainsFunc(change.Knobs, func(k event.KnobChange) bool {
			return k.Name == knob.Name && k.To == knob.Value
		})
		if knob.Lease != nil && change.ID == knob.Lease.Change ||
			knob.Lease == nil && isSet && change.State == event.Kept {
			decisions = t.bindDecisionKeys(s, change.Change)
		}
	}
	keys = append(keys, decisions...)
	if knob.Value == knob.Original {
		return keys
	}
	changedSettings := []diagnosis.Setting{{Knob: knob.Name, From: knob.Original, To: knob.Value}}
	if knob.Lease == nil && len(decisions) == 0 {
		keys = append(keys, t.bindRestoreKey(s, changedSettings))
	}
	return append(keys, t.bindPersistKey(s, changedSettings))
}
