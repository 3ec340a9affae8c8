// Package format renders marks, metric values, stacks, code and findings consistently for every screen.
package format

import (
	"slices"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/ui"
)

// Mark is a judgement's symbol and color. Color never stands alone.
type Mark struct {
	Symbol string
	Style  ui.Style
}

// The marks. The zero Mark is none.
var (
	Pass    = Mark{"✓", ui.Good}
	Warn    = Mark{"!", ui.Warn.Bold()}
	Fail    = Mark{"✗", ui.Bad.Bold()}
	Info    = Mark{"i", ui.Accent}
	Unknown = Mark{"?", ui.Muted}
	Manual  = Mark{"○", ui.Accent}
	Waived  = Mark{"–", ui.Muted}
	// Starved replaces a warning beside a value that is low only because the host denies the process CPU.
	Starved = Mark{"starved", ui.Warn.Bold()}
)

// Line returns the symbol.
func (m Mark) Line() ui.Line { return m.Style.S(m.Symbol) }

// With returns the symbol and text, both in the mark's color.
func (m Mark) With(text string) ui.Line { return m.Style.S(m.Symbol + " " + text) }

// AlertColor returns the color of a warning or failure, for a border, and otherwise none.
func (m Mark) AlertColor() ui.Color {
	if m == Warn || m == Fail {
		return m.Style.Fg
	}
	return 0
}

// GetSeverityMark returns a finding's mark.
func GetSeverityMark(severity diagnosis.Severity) Mark {
	return map[diagnosis.Severity]Mark{diagnosis.Info: Info, diagnosis.Warn: Warn, diagnosis.Fail: Fail}[severity]
}

// GetVerdictMark returns a verdict's mark.
func GetVerdictMark(verdict incident.Verdict) Mark {
	return map[incident.Verdict]Mark{incident.OK: Pass, incident.Warn: Warn, incident.Fail: Fail,
		incident.Inconclusive: Unknown}[verdict]
}

// GetItemMark returns a checklist item's mark.
func GetItemMark(item checklist.Item) Mark {
	if item.Waived() {
		return Waived
	}
	return map[checklist.Status]Mark{
		checklist.Pass: Pass, checklist.Warn: Warn, checklist.Fail: Fail, checklist.Unknown: Unknown,
		checklist.Manual: Manual,
	}[item.Status]
}

// GetItemMarkByID returns the mark of the checklist item with that id, or none unless fresh evidence decided it.
func GetItemMarkByID(t incident.Target, id string) Mark {
	for _, item := range t.Checklist {
		if item.ID == id && item.Measured && t.Status().State != history.Disconnected {
			if item.Starved && !item.Waived() {
				return Starved
			}
			return GetItemMark(item)
		}
	}
	return Mark{}
}

// GetWorstFindingMark returns the mark of the worst finding of those kinds, or none.
func GetWorstFindingMark(t incident.Target, kinds ...diagnosis.Kind) Mark {
	var worstSeverity diagnosis.Severity
	for _, f := range t.Findings {
		if slices.Contains(kinds, f.Kind) && f.Severity.Rank() > worstSeverity.Rank() {
			worstSeverity = f.Severity
		}
	}
	return GetSeverityMark(worstSeverity)
}

// StatusCounts counts a checklist by mark, worst first. It omits spaces if the counts exceed width.
func StatusCounts(items []checklist.Item, width int) ui.Line {
	var counts, compactCounts []ui.Line
	for _, mark := range []Mark{Fail, Warn, Pass, Manual, Unknown, Waived} {
		n := 0
		for _, item := range items {
			if GetItemMark(item) == mark {
				n++
			}
		}
		if n > 0 {
			counts = append(counts, mark.Style.F("%d %s", n, mark.Symbol))
			compactCounts = append(compactCounts, mark.Style.F("%d%s", n, mark.Symbol))
		}
	}
	return ui.SelectFitting(width, ui.JoinWith("  ", counts...), ui.JoinWith(" ", compactCounts...))
}
