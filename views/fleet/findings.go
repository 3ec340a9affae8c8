package fleet

import (
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// drawFindings draws the box at the top, and returns the space below it.
func (f *screen) drawFindings(c ui.Canvas, s *ui.ViewContext) (remainingCanvas ui.Canvas) {
	page := ui.NewPage(c.PadSides(1))
	scope, width := make([]string, len(s.Incident.Findings)), 0
	for i, finding := range s.Incident.Findings {
		scope[i] = formatScope(finding, len(s.Incident.Targets))
		width = min(page.Width/3, max(width, ui.Width(scope[i])))
	}
	if format.GetVerdictMark(s.Incident.Health).AlertColor() == 0 || len(scope) == 0 ||
		s.Incident.Findings[0].Severity == diagnosis.Info {
		page.AddText(f.fleet.formatSummary(s.Incident))
	}
	for i := range s.Incident.Findings {
		finding := &s.Incident.Findings[i]
		focus := ui.FocusScreen(diagnosis.OnOverview)
		focus.Finding = finding
		scope := scope[i] + strings.Repeat(" ", max(0, width-ui.Width(scope[i])))
		// Only the first is told in full, so that more of the rest are in view.
		page.AddLink(formatFindingLines(*finding, scope, page.Width, i == 0 || f.inFindings), func() {
			f.openScreen(s, focus)
		})
	}
	maxHeight := max(4, c.H/4+1)
	if f.inFindings {
		maxHeight = max(maxHeight, c.H*3/5)
	}
	findingsCanvas, remainingCanvas := c.SplitTop(min(len(page.Lines())+2, maxHeight))
	box := ui.Box{Title: ui.Strong.S("Diagnosis"), Border: format.GetVerdictMark(s.Incident.Health).AlertColor()}
	if len(page.Lines()) > findingsCanvas.H-2 && !f.inFindings {
		box.Footnote = ui.FormatKeyHint("f", "all "+units.FormatCount(len(scope), "finding"))
	}
	f.findings.IsBlurred = !f.inFindings
	f.findings.Draw(findingsCanvas.DrawBox(box), page)
	return remainingCanvas
}

// formatScope returns the replicas that have f: one name, a count, or all.
func formatScope(f diagnosis.Finding, replicaCount int) string {
	switch n := len(f.OtherTargets) + 1; n {
	case 1:
		return f.Target
	case replicaCount:
		return "all " + units.FormatCount(n, "replica")
	default:
		return units.FormatNumber(float64(n)) + " of " + units.FormatCount(replicaCount, "replica")
	}
}

func formatFindingLines(f diagnosis.Finding, scope string, width int, isExpanded bool) []ui.Line {
	summary := ui.Strong.S(f.Summary)
	if f.CausedBy != "" {
		summary = ui.Join(ui.Muted.S("└ "), ui.Plain.S(f.Summary))
	} else if f.Severity == diagnosis.Info {
		summary = ui.Plain.S(f.Summary)
	}
	prefix := ui.Join(format.GetSeverityMark(f.Severity).With(""), ui.Accent.S(scope+"  "))
	findingLine := ui.JoinWith("  ", summary, format.Frame(f.Culprit))
	if isExpanded {
		return ui.WrapIndented(prefix, findingLine, width)
	}
	return []ui.Line{ui.Join(prefix, findingLine).Truncate(width)}
}

// warmupDuration is how long rules need to detect a sustained fault.
const warmupDuration = 5 * time.Second

// formatSummary is shown when no finding is a warning or failure.
func (fleet *fleetState) formatSummary(fleetIncident *incident.Incident) ui.Line {
	healthyCount := fleet.countReplicas((*replica).isHealthy)
	presentCount := fleet.countReplicas(func(r *replica) bool { return !r.hasDeparted })
	alertingCount := fleet.countReplicas(func(r *replica) bool {
		return format.GetVerdictMark(r.Health).AlertColor() != 0
	})
	switch {
	case alertingCount > 0:
		return format.GetVerdictMark(fleetIncident.Health).With("Checklist items do not pass on " +
			units.FormatCount(alertingCount, "replica"))
	case fleetIncident.At.Sub(fleetIncident.Start) < warmupDuration && !fleet.replicas[0].FromFiles():
		return ui.Muted.S("◌ Taking the first samples…")
	case healthyCount == 0:
		return format.Unknown.With("Not enough data for a verdict")
	}
	parts := []ui.Line{format.Pass.With("No warnings or failures on " + units.FormatCount(healthyCount, "replica"))}
	if partialCount := fleet.countReplicas(fleet.isPartlyMeasured); partialCount > 0 {
		parts = append(parts, format.Unknown.With(units.FormatNumber(float64(partialCount))+" of them partly measured"))
	}
	if healthyCount < presentCount {
		parts = append(parts,
			format.Unknown.With(units.FormatNumber(float64(presentCount-healthyCount))+" without a verdict"))
	}
	return ui.JoinWith("  ", parts...)
}
