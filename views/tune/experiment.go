package tune

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// getActiveExperiment returns the experiment in progress on the selected target, or nil.
func (t *screen) getActiveExperiment(s *ui.ViewContext) *activeExperiment {
	if t.runningExperiment != nil && t.runningExperiment.plan.Target == s.Target.Target {
		return t.runningExperiment
	}
	return nil
}

// findLatestChange returns the selected target's newest live change. An experiment counts from its baseline on.
func (t *screen) findLatestChange(s *ui.ViewContext) (history.Change, bool) {
	target, lastResponse := getCurrentTarget(s), t.lastResponses[s.Target.Target]
	changes := slices.DeleteFunc(target.Changes(), func(c history.Change) bool { return c.State == event.Patched })
	r := t.getActiveExperiment(s)
	if r != nil {
		lastResponse = r.progress.Change
		lastResponse.Knobs = nil
		for _, setting := range r.plan.Settings {
			lastResponse.Knobs = append(lastResponse.Knobs,
				event.KnobChange{Name: setting.Knob, From: setting.From, To: setting.To})
		}
	}
	i := slices.IndexFunc(changes, func(c history.Change) bool { return c.ID == lastResponse.ID })
	switch {
	case i < 0 && len(lastResponse.Knobs) > 0:
		return history.Change{Change: lastResponse, AppliedAt: target.At}, true
	case len(changes) == 0:
		return history.Change{}, false
	case i >= 0 && changes[i].State == event.OnTrial:
		changes[i].State, changes[i].Outcome = lastResponse.State, cmp.Or(changes[i].Outcome, lastResponse.Outcome)
		if r != nil {
			return changes[i], true
		}
	}
	return changes[len(changes)-1], true
}

// restoresOriginal reports whether a change has returned its knobs to the service's own values permanently.
func restoresOriginal(s *ui.ViewContext, change event.Change) bool {
	report, ok := getCurrentTarget(s).Agent()
	return ok && change.State == event.Kept && !slices.ContainsFunc(change.Knobs, func(k event.KnobChange) bool {
		knob, _ := report.Knob(k.Name)
		return k.To != knob.Original
	})
}

// chartHeight is the minimum height of a legible chart.
const chartHeight = 8

// drawExperiment draws the experiment and, where space permits, the charts on which its change is marked.
func (t *screen) drawExperiment(c ui.Canvas, s *ui.ViewContext) {
	change, hasChange := t.findLatestChange(s)
	header, comparisons := t.buildHeading(s, change, hasChange, c.W-4)
	footer := t.formatNextSteps(s, change.Change, c.W-4)
	if !hasChange {
		footer = nil
	}
	const borderHeight, tableHeaderHeight = 2, 2
	if requiredHeight := borderHeight + len(header) + 1 + len(comparisons) + tableHeaderHeight +
		len(footer); c.H-requiredHeight >= chartHeight {
		var charts ui.Canvas
		// A constant height keeps the charts from moving between phases.
		c, charts = c.SplitTop(max(requiredHeight, min(c.H/2+1, 24)))
		drawCharts(charts, s)
	}
	c = t.drawPaneBox(c, experimentPane,
		ui.Box{Title: ui.Strong.S("Experiment"), CornerLabel: formatChangeState(change.Change, getCurrentTarget(s).At)})
	if !hasChange {
		c.PadSides(2).DrawCentered(header...)
		return
	}
	_, c = c.SplitTop(c.PadSides(1).DrawLines(header) + 1)
	table, bottom := c.SplitTop(min(len(comparisons)+tableHeaderHeight, c.H-len(footer)))
	drawComparisons(table, getCurrentTarget(s).Snapshot, change, comparisons)
	bottom.PadSides(1).DrawLines(footer)
}

func (t *screen) buildHeading(
	s *ui.ViewContext, change history.Change, hasChange bool, width int,
) ([]ui.Line, []event.Comparison) {
	header := ui.Wrap(ui.Strong.S(tuning.FormatSettings(tuning.ToSettings(change.Knobs))), width)
	r := t.getActiveExperiment(s)
	switch {
	case !hasChange:
		return []ui.Line{ui.Plain.S("Nothing has been tried yet."), nil,
			ui.Muted.S("An experiment measures a baseline, applies a " +
				"change, measures again and evaluates it. A change that is worse is reverted at once.")}, nil
	case r != nil:
		return append(header, formatProgress(r.progress, width)), r.progress.Comparisons
	case change.Outcome == nil && restoresOriginal(s, change.Change):
		return append(header, ui.Muted.F("Restored to the original value by %s at %s.", change.Operator,
			format.Clock(change.AppliedAt))), nil
	case change.Outcome != nil:
		return append(header, formatOutcome(*change.Outcome, width)...), change.Outcome.Comparisons
	}
	return append(header, ui.Muted.F("Set by %s at %s, and not evaluated.", change.Operator,
		format.Clock(change.AppliedAt))), nil
}

func drawCharts(c ui.Canvas, s *ui.ViewContext) {
	cards := []func(ui.Canvas){chart.NewGCCard(s).Bind(s), chart.NewHeapCard(s).Bind(s)}
	_, hasThroughput := s.Target.Last(history.Throughput)
	if hasThroughput {
		cards = slices.Insert(cards, 0,
			chart.NewMetricCard(s, history.Throughput, ui.Cyan, event.Agent).Bind(s),
			chart.NewMetricCard(s, history.RequestP99, ui.Blue, event.Agent).Bind(s))
	}
	if c.H < 2*chartHeight {
		cards = cards[:2]
	}
	chart.DrawGrid(c, 2, cards...)
}

func formatChangeState(change event.Change, target time.Time) ui.Line {
	switch change.State {
	case event.OnTrial:
		return ui.Warn.S("on trial, reverts in " + format.Duration(max(0, change.Expires.Sub(target))))
	case event.Kept:
		return format.Pass.With("kept")
	case event.Undone:
		return ui.Muted.S("reverted")
	default:
		return ui.Muted.S(string(change.State))
	}
}

func formatProgress(p experiment.Progress, width int) ui.Line {
	phases := []experiment.Phase{experiment.Baseline, experiment.Applying, experiment.Measuring, experiment.Evaluated}
	var marks []ui.Line
	for i, phase := range phases {
		currentIndex := slices.Index(phases, p.Phase)
		switch {
		case i < currentIndex:
			marks = append(marks, format.Pass.With(string(phase)))
		case i == currentIndex:
			marks = append(marks, ui.Key.S("● "+string(phase)))
		default:
			marks = append(marks, ui.Muted.S("○ "+string(phase)))
		}
	}
	line, remainingTime := ui.JoinWith("  ", marks...), ui.Muted.F(" %3s", format.Duration(p.Remaining))
	progressRatio := 1 - p.Remaining.Seconds()/p.Total.Seconds()
	meter := chart.FormatMeter(progressRatio, width-line.Width()-3-remainingTime.Width(), ui.Accent)
	return ui.Join(line, ui.Plain.S("   "), meter, remainingTime)
}

func getOutcomeMark(j event.Judgement) format.Mark {
	switch j {
	case event.Better:
		return format.Pass
	case event.Worse:
		return format.Fail
	default:
		return format.Mark{Symbol: "≈", Style: ui.Muted}
	}
}

func formatOutcome(outcome event.Outcome, width int) []ui.Line {
	mark := getOutcomeMark(outcome.Judgement)
	mark.Style = mark.Style.Bold()
	if outcome.Judgement == event.Unclear {
		mark.Style = ui.Warn.Bold()
	}
	return ui.WrapIndented(mark.With(experiment.FormatResult(outcome.Judgement)+": "), ui.Plain.S(outcome.Reason+"."),
		width)
}

func drawComparisons(c ui.Canvas, s *history.Snapshot, change history.Change, comparisons []event.Comparison) {
	if len(comparisons) == 0 {
		return
	}
	const fixedWidth = 2 + 19 + 10 + 10 + 6 + 8 + 5*2
	halfWidth := min(12, (c.W-fixedWidth-1)/2)
	columns := []ui.Column{
		{Width: 19}, {Title: "Before", Width: 10, IsRightAligned: true},
		{Title: "After", Width: 10, IsRightAligned: true},
		{Title: "Change", Width: 6, IsRightAligned: true}, {Width: 8},
		{Title: "Each second", MinTableWidth: fixedWidth + 11},
	}
	table := ui.Table{IsBlurred: true}
	table.Draw(c, columns, len(comparisons), func(i int) []ui.Line {
		row := comparisons[i]
		unit, mark := units.Unit(row.Unit), getOutcomeMark(row.Judgement)
		cells := []ui.Line{ui.Plain.S(row.Name), ui.Plain.S(unit.Format(row.Before)), ui.Faint.S("…"), nil, nil,
			formatTrend(s, change, row, halfWidth)}
		if !math.IsNaN(row.After) {
			cells[2], cells[3] = ui.Strong.S(unit.Format(row.After)), mark.Style.S(experiment.FormatRelativeChange(row))
		}
		if row.Judgement != event.Unclear {
			cells[4] = mark.With(string(row.Judgement))
		}
		return cells
	})
}

// formatTrend draws the seconds before a change in grey and those after it in color, on one scale.
func formatTrend(s *history.Snapshot, change history.Change, row event.Comparison, halfWidth int) ui.Line {
	halfWidth = max(1, halfWidth)
	lookback, end := time.Duration(halfWidth+1)*time.Second,
		change.AppliedAt.Add(experiment.SettleTime+experiment.DefaultMeasureDuration)
	if change.State == event.Undone && change.At.Before(end) {
		end = change.At
	}
	before := experiment.ReadSamples(s, row,
		experiment.Span{From: change.AppliedAt.Add(-lookback), To: change.AppliedAt})
	after := experiment.ReadSamples(s, row, experiment.Span{From: change.AppliedAt, To: end})
	before, after = before[max(0, len(before)-halfWidth):], after[max(0, len(after)-halfWidth):]
	sparkline := []rune(chart.FormatSparkline(slices.Concat(before, after), halfWidth+len(after), ui.Plain).String())
	style := getOutcomeMark(row.Judgement).Style
	if row.Judgement == event.Unclear {
		style = ui.Accent
	}
	return ui.Join(ui.Muted.S(string(sparkline[:halfWidth])), ui.Faint.S("┊"),
		ui.Style{Fg: style.Fg}.S(string(sparkline[halfWidth:])))
}

// findNextFix returns the first suggestion for a finding that a change does not cover.
func findNextFix(s *ui.ViewContext, change event.Change) (incident.Candidate, bool) {
	for _, c := range getCurrentTarget(s).ListCandidates() {
		isCovered := slices.ContainsFunc(change.Knobs, func(k event.KnobChange) bool {
			return k.Name == c.Settings[0].Knob
		})
		if c.IsLiveFix() && !isCovered {
			return c, true
		}
	}
	return incident.Candidate{}, false
}

// formatNextSteps lists the keys that apply after an experiment.
func (t *screen) formatNextSteps(s *ui.ViewContext, change event.Change, width int) (lines []ui.Line) {
	addStep := func(key, text string) {
		lines = append(lines, ui.WrapIndented(ui.Key.S(key+"  "), ui.Plain.S(text), width)...)
	}
	if t.getActiveExperiment(s) != nil {
		addStep("u", "stop, and leave the settings as they were")
		return lines
	}
	f := t.buildFleet(s, change)
	lines = f.formatLines()
	if f.eligibleCount > 0 {
		addStep("R", "roll it out to "+units.FormatCount(f.eligibleCount, "more replica"))
	}
	trialCount := len(f.status.FilterByState(event.OnTrial))
	switch {
	case f.isRolledOut && trialCount > 0 && f.isWritable:
		addStep("K", "keep it on "+units.FormatCount(trialCount, "replica")+" until their processes end")
		addStep("u", "undo it on all now")
		return lines
	case t.checkWritable(s) != nil:
		return lines
	case change.State == event.OnTrial && change.Operator == t.getPermission(s).Operator:
		addStep("K", "keep it until the process ends")
		addStep("u", "undo it now")
		return lines
	}
	fix, ok := findNextFix(s, change)
	if ok {
		addStep("a", "try the next fix: "+tuning.FormatSettings(fix.Settings))
	}
	if change.State == event.Kept && !restoresOriginal(s, change) {
		addStep("p", "persist it across restarts")
	}
	addStep("e", "export the report")
	return lines
}

func (t *screen) bindExperimentKeys(s *ui.ViewContext) []ui.Binding {
	change, _ := t.findLatestChange(s)
	keys := t.bindDecisionKeys(s, change.Change)
	if t.getActiveExperiment(s) != nil {
		return keys
	}
	keys = append(t.bindRolloutKeys(s, t.buildFleet(s, change.Change)), keys...)
	fix, ok := findNextFix(s, change.Change)
	if ok {
		keys = append(keys, ui.Bind("a", "next fix", "try the next suggestion", func() {
			t.applySuggestion(s, fix.Suggestion)
		}))
	}
	if change.State == event.OnTrial || change.State == event.Kept && !restoresOriginal(s, change.Change) {
		keys = append(keys, t.bindPersistKey(s, tuning.ToSettings(change.Knobs)))
	}
	return keys
}
