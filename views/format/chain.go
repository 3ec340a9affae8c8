package format

import (
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/waitchain"
	"github.com/workbench/workbench/views/ui"
)

// AddChain adds the wait-for chain of f to page, one step a line.
func AddChain(page *ui.Page, f diagnosis.Finding) {
	for _, step := range waitchain.ListSteps(waitchain.ListLinks(f)) {
		text := ui.Join(ui.Plain.S(step.Prefix+" "), Frame(step.Frame), ui.Plain.S(", "+step.Suffix))
		lines := ui.WrapIndented(ui.Accent.S(step.Gutter), text, page.Width)
		if strings.ContainsAny(step.Gutter, "╭│") {
			for _, line := range lines[1:] {
				line[0] = ui.Span{Text: "│  ", Style: ui.Accent}
			}
		}
		page.Add(lines...)
	}
}

// BuildCompactChain formats the chain of f as one line of at most width cells. It returns nil if the chain has no
// holder or does not fit.
func BuildCompactChain(f diagnosis.Finding, width int) ui.Line {
	links := waitchain.ListLinks(f)
	if len(links) < 2 {
		return nil
	}
	var parts []ui.Line
	for _, link := range links {
		parts = append(parts, ui.Code.F("%s:%d", AbbreviateFunction(link.Frame)[2], link.Line),
			ui.Plain.S(string(link.WaitsFor)))
	}
	if i := slices.IndexFunc(links, func(link waitchain.Link) bool { return link.InCycle }); i >= 0 {
		parts = append(parts, ui.Join(parts[2*i], ui.Bad.S(" ↻ cycle")))
	}
	line := ui.JoinWith(" → ", parts...)
	if line.Width() > width {
		return nil
	}
	return line
}

// DescribeLastSeen formats the age of the last evidence for f. It returns nil if that evidence is current.
func DescribeLastSeen(f diagnosis.Finding, now time.Time) ui.Line {
	age := now.Sub(f.LastSeen)
	if f.LastSeen.IsZero() || age < maxFreshAge {
		return nil
	}
	return ui.Warn.S("last seen " + Duration(age) + " ago")
}
