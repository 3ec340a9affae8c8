package overview

import (
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// findingNode is a finding with its depth: the number of causes above it.
type findingNode struct {
	*diagnosis.Finding
	depth int
}

// orderByCause keeps the ranking, but puts each effect straight under its cause.
func orderByCause(findings []diagnosis.Finding) (rankedFindings []findingNode) {
	isVisited := make([]bool, len(findings))
	var visit func(i, depth int)
	visit = func(i, depth int) {
		isVisited[i], rankedFindings = true, append(rankedFindings, findingNode{&findings[i], depth})
		for j, effect := range findings {
			if !isVisited[j] && effect.CauseKey == findings[i].Key() {
				visit(j, depth+1)
			}
		}
	}
	for i := range findings {
		if !isVisited[i] {
			visit(i, 0)
		}
	}
	return rankedFindings
}

func (o *screen) addDiagnosis(page *ui.Page, s *ui.ViewContext, includeChains bool) {
	fixableFinding := o.findFixableFinding(s)
	for _, f := range orderByCause(s.Target.Findings) {
		page.AddLink(formatFinding(f, f.Finding == fixableFinding, page.Width, s.Target.At), func() {
			o.openFinding(*f.Finding)
		})
		if chain := format.BuildCompactChain(*f.Finding, page.Width-2); includeChains && chain != nil && f.depth == 0 {
			page.Add(ui.Join(ui.Plain.S("  "), chain))
		}
	}
	addStatus(page, s)
	addOutage(page, s)
	page.AddText(format.DescribeEarlierViolation(s.Target))
	for _, change := range s.Target.Changes() {
		if change.State == event.OnTrial || change.State == event.Kept {
			page.Add(ui.WrapIndented(ui.Code.S("◆ "), formatChange(change, s.Target.At), page.Width)...)
		}
	}
	otherAlertCount := 0
	for _, t := range s.Incident.Targets {
		if t.Target != s.Target.Target && format.GetVerdictMark(t.Health).AlertColor() != 0 {
			otherAlertCount++
		}
	}
	if otherAlertCount > 0 {
		page.Add(ui.JoinWith("  ", format.Warn.With("Alerts on "+units.FormatCount(otherAlertCount, "other target")),
			ui.FormatKeyHint("@", "choose one")))
	}
}

func formatFinding(f findingNode, hasKeyHint bool, width int, now time.Time) []ui.Line {
	indent, style := ui.Line(nil), ui.Strong
	if f.depth > 0 {
		indent = ui.Muted.S(strings.Repeat("  ", f.depth) + "└ ")
	}
	if f.depth > 0 || f.Severity == diagnosis.Info {
		style = ui.Plain
	}
	prefix := ui.Join(indent, format.GetSeverityMark(f.Severity).With(""))
	lines := ui.WrapIndented(prefix, ui.JoinWith(" · ", style.S(f.Summary), format.DescribeLastSeen(*f.Finding, now)),
		width)
	if f.depth > 0 || f.Severity == diagnosis.Info {
		lines[len(lines)-1], _ = alignRight(lines[len(lines)-1], format.Frame(f.Culprit), width)
		return lines
	}
	var endpointsLabel, impact, fixLabel ui.Line
	if names := f.FormatEndpoints(); names != "" {
		endpointsLabel = ui.Join(ui.Muted.S("affects "), ui.Plain.S(names))
	}
	if f.Impact != "" {
		impact = ui.Plain.S("so " + f.Impact)
	}
	if suggestion := format.FindFix(f.Suggestions); suggestion != nil {
		verb := map[bool]string{true: "try ", false: "set "}[suggestion.Settings[0].Live]
		fixLabel = ui.Muted.S(verb + tuning.FormatSettings(suggestion.Settings))
		if hasKeyHint {
			fixLabel = ui.Join(ui.Key.With(ui.ReverseAttr).S(" a "), ui.Accent.S(" "+fixLabel.String()))
		}
	}
	margin := ui.Plain.S("  ")
	if detail := ui.JoinWith(" · ", format.Frame(f.Culprit), endpointsLabel, impact); detail != nil {
		lines = append(lines, ui.WrapIndented(margin, detail, width)...)
	}
	if joinedLine, hasFit := alignRight(lines[len(lines)-1], fixLabel, width); hasFit {
		lines[len(lines)-1] = joinedLine
		return lines
	}
	if !hasKeyHint {
		return lines
	}
	return append(lines, ui.WrapIndented(margin, fixLabel, width)...)
}

// alignRight sets right against the edge of left's line, if it fits.
func alignRight(left, right ui.Line, width int) (ui.Line, bool) {
	paddingWidth := width - left.Width() - right.Width()
	if paddingWidth < 2 {
		return left, right.Width() == 0
	}
	return ui.Join(left, ui.Plain.S(strings.Repeat(" ", paddingWidth)), right), true
}

// warmupDuration is how long rules need to detect a sustained fault.
const warmupDuration = 5 * time.Second

// addStatus adds the items that fail without a finding, and the status of a target that has no alert.
func addStatus(page *ui.Page, s *ui.ViewContext) {
	t := s.Target
	for _, item := range t.Checklist {
		if mark := format.GetItemMark(item); mark.AlertColor() != 0 && len(item.Findings) == 0 &&
			(len(t.Findings) == 0 || t.Findings[0].Severity == diagnosis.Info) {
			page.Add(ui.WrapIndented(mark.With(""), ui.Join(ui.Strong.S(item.ID+": "), ui.Plain.S(item.Detail)),
				page.Width)...)
		}
	}
	coverage := ui.Muted.F("%d of %d checklist items measured", checklist.CountItems(t.Checklist).MeasuredCount,
		len(t.Checklist))
	switch isWarmingUp := !t.FromFiles() && t.At.Sub(t.StartTime()) < warmupDuration; {
	case format.GetVerdictMark(t.Health).AlertColor() != 0:
	case t.Status().State == history.Disconnected:
		page.AddText(ui.JoinWith("  ", format.Unknown.With("No current data"),
			ui.FormatKeyHint("[", "rewinds to the last data")))
	case t.IsLoadBalanced():
		page.AddText(format.Unknown.With(history.LoadBalancedMessage))
		page.AddText(ui.Muted.S(history.LoadBalancedHint))
	case t.IsMetricsOnly():
		page.AddText(format.Unknown.With(history.MetricsOnlyMessage))
		page.AddText(ui.Muted.S("  " + history.MetricsOnlyHint))
	case isWarmingUp:
		page.AddText(ui.Muted.S("◌ Taking the first samples…"))
	case t.Health == incident.Inconclusive:
		page.AddText(ui.JoinWith("  ", format.Unknown.With("Not enough data for a verdict"), coverage))
	default:
		page.AddText(ui.JoinWith("  ", format.Pass.With("No warnings or failures"), coverage))
	}
}

func formatChange(change history.Change, now time.Time) ui.Line {
	state := "kept"
	if change.State == event.OnTrial {
		state = "on trial, " + format.Duration(max(0, change.Expires.Sub(now))) + " left"
	}
	var outcome ui.Line
	if change.Outcome != nil {
		style := map[event.Judgement]ui.Style{event.Better: ui.Good, event.Worse: ui.Bad}[change.Outcome.Judgement]
		outcome = style.S(string(change.Outcome.Judgement))
	}
	return ui.JoinWith(" · ", ui.Plain.S(tuning.FormatSettings(tuning.ToSettings(change.Knobs))), ui.Muted.S(state),
		outcome)
}

// formatNextStep leads from a finding to a fix, and from a fix to the report.
func (o *screen) formatNextStep(s *ui.ViewContext) ui.Line {
	changes := s.Target.Changes()
	hasState := func(state event.ChangeState) bool {
		return slices.ContainsFunc(changes, func(c history.Change) bool { return c.State == state })
	}
	formatStep := func(key, description string) ui.Line {
		return ui.Join(ui.Strong.S("Next: "), ui.Plain.S("press "), ui.Key.S(key), ui.Plain.S(" to "+description))
	}
	switch f := o.findFixableFinding(s); {
	case !s.IsAttached:
		return nil
	case hasState(event.OnTrial):
		return formatStep("8", "keep or undo the change")
	case hasState(event.Kept) && f != nil && f.Severity != diagnosis.Info:
		return ui.Join(formatStep("a", "try the next fix, or "), ui.Key.S("e"), ui.Plain.S(" to export the report"))
	case f != nil && f.Severity != diagnosis.Info && s.IsDemo && format.FindFix(f.Suggestions).Settings[0].Live:
		return formatStep("a", "try the fix; it is measured, and reverts by itself")
	case hasState(event.Kept) && s.Target.Health == incident.OK:
		return formatStep("e", "export the report")
	case s.IsDemo && format.GetVerdictMark(s.Target.Health).AlertColor() != 0:
		return formatStep("enter", "see the evidence and what to do")
	}
	return nil
}
