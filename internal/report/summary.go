package report

import (
	"fmt"
	"strings"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
)

// FormatSummary returns a few lines of plain text to paste into a chat.
func FormatSummary(inc *incident.Incident, o Options) string {
	const maxFindings = 3
	r, _ := o.buildAndRedact(inc)
	lines := []string{fmt.Sprintf("%s %s: %s (%s)", statusSymbols[string(r.Verdict)],
		strings.ToUpper(string(r.Verdict)), r.Subject(), r.Period())}
	if r.IsFleet() {
		lines = append(lines, "Targets: "+r.SummarizeTargets())
	}
	serious := filterSlice(r.Findings, Finding.AffectsVerdict)
	if len(serious) == 0 {
		lines = append(lines, r.Summary)
	}
	for i, f := range serious[:min(len(serious), maxFindings)] {
		prefix := "Also: "
		if i == 0 {
			prefix = "Cause: "
		}
		location := joinNonEmpty(" ", f.Culprit.ShortName(), f.Culprit.Location(), r.describeFindingScope(f))
		lines = append(lines, prefix+joinNonEmpty(" — ", joinNonEmpty(", so ", f.Summary, f.Impact), location))
		if affected := f.FormatEndpoints(); affected != "" {
			lines = append(lines, "Affects: "+affected)
		}
	}
	if omittedCount := len(serious) - maxFindings; omittedCount > 0 {
		lines = append(lines, "And "+units.FormatCount(omittedCount, "more finding"))
	}
	if len(serious) > 0 && len(serious[0].Suggestions) > 0 {
		lines = append(lines, "Next: "+serious[0].Suggestions[0].Text)
	}
	for _, c := range r.GroupedChanges() {
		if c.Outcome != nil {
			lines = append(lines, fmt.Sprintf("Tried: %s: %s (%s)", c.FormatSettings(), c.Outcome.Judgement,
				r.DescribeChange(c)))
		} else if c.Active {
			lines = append(lines, fmt.Sprintf("Changed: %s (%s)", c.FormatSettings(), r.DescribeChange(c)))
		}
	}
	lines = append(lines, r.Notices...)
	lines = append(lines, joinNonEmpty(": ", r.Coverage(), r.Items.String()))
	return strings.Join(mapSlice(lines, sanitize.Line), "\n") + "\n"
}
