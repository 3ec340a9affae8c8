package report

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"github.com/charmbracelet/x/term"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
)

// The terminal's ANSI palette is legible on both dark and light backgrounds.
var (
	normal       = lipgloss.NewStyle()
	bold         = normal.Bold(true)
	faint        = normal.Faint(true)
	accent       = normal.Foreground(lipgloss.Cyan)
	red          = normal.Foreground(lipgloss.Red)
	yellow       = normal.Foreground(lipgloss.Yellow)
	green        = normal.Foreground(lipgloss.Green)
	statusStyles = map[string]lipgloss.Style{
		"fail": red, "warn": yellow, "inconclusive": yellow, "info": accent, "pass": green, "ok": green,
		"unknown": faint, "manual": faint, "waived": faint, string(event.Better): green, string(event.Worse): red,
	}
)

// textWriter builds a text report.
type textWriter struct {
	strings.Builder
	*Report
	width int
}

func writeText(w io.Writer, r *Report) error {
	p := &textWriter{Report: r, width: 100}
	out := &colorprofile.Writer{Forward: w, Profile: colorprofile.NoTTY}
	if file, ok := w.(*os.File); ok {
		if columnCount, _, err := term.GetSize(file.Fd()); err == nil && columnCount > 0 {
			p.width, out.Profile = min(max(columnCount, 60), 120), colorprofile.Detect(file, os.Environ())
		}
	}
	p.writeVerdict()
	p.writeOverview()
	p.writeComparison()
	p.writeFindings("Findings", r.Findings)
	p.writeFindings(p.PastFindingsTitle(), r.PastFindings)
	p.writeChanges()
	p.writeEndpoints()
	p.writeMeasurements()
	p.writeChecklist()
	p.writeTimeline()
	p.writeGaps()
	_, err := out.WriteString(p.String())
	return err
}

func renderStyled(style lipgloss.Style, text string) string { return style.Render(sanitize.Line(text)) }

func renderSymbol(status string) string {
	return renderStyled(statusStyles[status], statusSymbols[status])
}

func padRight(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-lipgloss.Width(text)))
}

// writeWrapped writes styled parts after prefix, wrapped with a hanging indent.
func (p *textWriter) writeWrapped(prefix string, parts ...string) {
	text := joinNonEmpty("  ", parts...)
	if text == "" {
		return
	}
	indent := lipgloss.Width(prefix)
	// Wrap would break a flag or a knob's name at a hyphen.
	const noBreakHyphen = "\u2011"
	text = lipgloss.Wrap(units.BindUnits(strings.ReplaceAll(text, "-", noBreakHyphen)), max(24, p.width-indent), "")
	for line := range strings.SplitSeq(units.UnbindUnits(strings.ReplaceAll(text, noBreakHyphen, "-")), "\n") {
		p.WriteString(prefix + line + "\n")
		prefix = strings.Repeat(" ", indent)
	}
}

// renderFaint renders text in the faint style. Empty text gets no escape codes.
func renderFaint(text string) string {
	if text == "" {
		return ""
	}
	return renderStyled(faint, text)
}

func (p *textWriter) writeHeading(title string) {
	fmt.Fprintf(p, "\n%s %s\n", renderStyled(bold, title),
		renderFaint(strings.Repeat("─", max(0, p.width-lipgloss.Width(title)-1))))
}

// writeTable writes aligned columns. The cells must already be styled.
func (p *textWriter) writeTable(prefix string, header []string, rows [][]string) {
	if header != nil {
		rows = slices.Insert(rows, 0, mapSlice(header, renderFaint))
	}
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		line.WriteString(prefix)
		for i, cell := range row {
			line.WriteString(padRight(cell, widths[i]+2))
		}
		p.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
}

func (p *textWriter) writeVerdict() {
	verdict := string(p.Verdict)
	badge := renderStyled(statusStyles[verdict].Bold(true), statusSymbols[verdict]+" "+strings.ToUpper(verdict)) + "  "
	p.writeWrapped(badge, renderStyled(bold, p.Summary))
	indent, description := strings.Repeat(" ", lipgloss.Width(badge)), ""
	if len(p.Targets) == 1 {
		description = p.Targets[0].Description()
	} else {
		description = p.SummarizeTargets()
	}
	p.writeWrapped(indent, renderFaint(joinNonEmpty(" · ", p.Subject(), description, p.Period())))
	p.writeWrapped(indent, renderFaint(joinNonEmpty(": ", p.Coverage(), p.Items.String())))
	for _, notice := range p.Notices {
		p.writeWrapped(indent, renderStyled(yellow, notice))
	}
}

func (p *textWriter) writeOverview() {
	for i, fact := range p.Overview() {
		if i == 0 {
			p.writeHeading("What happened")
		}
		p.writeWrapped("  "+padRight(renderFaint(fact.Label), 12), sanitize.Line(fact.Text))
	}
}

func (p *textWriter) writeComparison() {
	if p.Comparison == nil {
		return
	}
	p.writeHeading("Comparison with the baseline")
	table := p.Comparison.Table()
	if len(table.Rows) > 0 {
		p.writeTable("  ", table.Header, mapSlice(table.Rows, func(row []string) []string {
			return append([]string{renderSymbol(statusByResult[row[0]]) + " " + row[0]},
				mapSlice(row[1:], sanitize.Line)...)
		}))
	}
	p.writeWrapped("  ", renderFaint(p.Comparison.Describe()))
}

func (p *textWriter) writeFindings(title string, findings []Finding) {
	const indent = "    "
	for i, f := range findings {
		if i == 0 {
			p.writeHeading(title)
		} else {
			p.WriteByte('\n')
		}
		p.writeWrapped("  "+renderSymbol(string(f.Severity))+" ", renderStyled(bold, f.Summary))
		if f.Culprit.Function != "" {
			p.writeWrapped(indent, renderStyled(accent, f.Culprit.ShortName()), sanitize.Line(f.Culprit.Location()))
		}
		p.writeWrapped(indent, renderFaint(p.DescribeContext(f)))
		p.writeWrapped(indent+renderFaint("Also on   "), sanitize.Line(f.FormatOtherTargets()))
		p.writeWrapped(indent+renderFaint("Impact    "), sanitize.Line(f.Impact))
		p.writeWrapped(indent+renderFaint("Affects   "), sanitize.Line(f.FormatEndpoints()))
		label := "Chain     "
		for _, step := range f.ChainSteps() {
			p.writeWrapped(indent+renderFaint(label)+step.Gutter, formatStep(step))
			label = padRight("", len(label))
		}
		label = "Evidence  "
		for _, e := range f.Evidence {
			text := sanitize.Line(e.Text)
			if e.Source != "" {
				text += " " + renderFaint("("+e.Source.Name()+")")
			}
			p.writeWrapped(indent+renderFaint(label), text)
			label = padRight("", len(label))
		}
		p.writeWrapped(indent+renderFaint("Caveat    "), sanitize.Line(f.Caveat))
		p.writeSuggestions(indent, f.Suggestions)
	}
}

func (p *textWriter) writeSuggestions(indent string, suggestions []Suggestion) {
	label := "Do        "
	for i, s := range suggestions {
		p.writeWrapped(fmt.Sprintf("%s%s%d. ", indent, renderFaint(label), i+1), sanitize.Line(s.Text))
		label = padRight("", len(label))
		nestedIndent := indent + label + "   "
		if len(s.Settings) > 0 {
			p.writeWrapped(nestedIndent, renderStyled(accent, formatSettings(s.Settings)))
		}
		p.writeWrapped(nestedIndent, renderFaint(s.Effect))
		p.writeWrapped(nestedIndent, renderFaint(s.CodeLabel()))
		for line := range strings.Lines(expandTabs(s.Code)) {
			p.WriteString(nestedIndent + renderFaint("│ ") + strings.TrimRight(line, "\n") + "\n")
		}
	}
}

// expandTabs sanitizes code and replaces each tab with four spaces, where sanitize.Text would use one.
func expandTabs(code string) string { return sanitize.Text(strings.ReplaceAll(code, "\t", "    ")) }

func (p *textWriter) writeChanges() {
	for i, c := range p.GroupedChanges() {
		if i == 0 {
			p.writeHeading("Changes")
		}
		p.writeWrapped("  ", renderStyled(bold, c.FormatSettings()), renderFaint(p.DescribeChange(c)))
		if c.Outcome == nil {
			continue
		}
		p.writeWrapped("    "+renderSymbol(string(c.Outcome.Judgement))+" ",
			sanitize.Line(joinNonEmpty(": ", string(c.Outcome.Judgement), c.Outcome.Reason)))
		if table := c.ComparisonTable(); len(table.Rows) > 0 {
			p.writeTable("      ", table.Header, mapSlice(table.Rows, func(row []string) []string {
				return append(mapSlice(row[:3], sanitize.Line), renderStyled(statusStyles[row[3]], row[3]))
			}))
		}
	}
	for i, c := range p.ActiveChanges() {
		if i == 0 {
			p.writeHeading("Still changed")
		}
		p.writeWrapped("  ", renderStyled(bold, c.FormatSettings()), renderFaint(p.DescribeChange(c)))
		for _, step := range c.PersistenceSteps {
			p.WriteString("    " + sanitize.Line(step) + "\n")
		}
	}
}

func (p *textWriter) writeEndpoints() {
	if len(p.Targets) != 1 || len(p.Targets[0].Endpoints) == 0 {
		return
	}
	table := p.Targets[0].EndpointTable()
	p.writeHeading("Endpoints")
	p.writeTable("  ", table.Header, mapSlice(table.Rows, func(row []string) []string {
		return mapSlice(row, sanitize.Line)
	}))
}

func (p *textWriter) writeMeasurements() {
	if p.IsFleet() {
		p.writeHeading("Targets")
		table := p.Replicas()
		header, rows := table.formatCells(func(row ReplicaRow) string {
			return renderSymbol(row.Verdict) + " " +
				row.Status
		}, func(cell Cell) string {
			if cell.IsOutlier {
				return renderStyled(yellow.Bold(true), cell.Text)
			}
			return sanitize.Line(cell.Text)
		})
		p.writeTable("  ", header, rows)
		p.writeWrapped("  ", renderFaint(table.Legend))
		return
	}
	for _, t := range p.Targets {
		cells := mapSlice(t.MetricRows(), func(f MetricRow) []string {
			return []string{f.Label, renderStyled(bold, f.Text), renderFaint(f.Source) + "  "}
		})
		if len(cells) == 0 {
			continue
		}
		p.writeHeading("Measurements")
		p.writeWrapped("  ", renderFaint(p.MetricsNote()))
		if half := (len(cells) + 1) / 2; p.width >= 100 && len(t.StaleMetrics) == 0 {
			for i, right := range cells[half:] {
				cells[i] = append(cells[i], right...)
			}
			cells = cells[:half]
		}
		p.writeTable("  ", nil, cells)
	}
}

func (p *textWriter) writeChecklist() {
	const idWidth = 21
	indent := padRight("", idWidth+4)
	for i, item := range p.Checklist() {
		if i == 0 {
			p.writeHeading("Checklist")
			p.writeWrapped("  ", renderFaint(p.ChecklistNote()))
		}
		id, details, threshold := renderStyled(normal, item.ID), sanitize.Line(item.DetailOrQuestion()), ""
		switch {
		case item.isFailing():
			id, threshold = renderStyled(bold, item.ID), item.Threshold
		case !item.Measured:
			details = renderFaint(details)
		}
		p.writeWrapped("  "+renderSymbol(item.DisplayStatus())+" "+padRight(id, idWidth), details,
			renderFaint(item.Scope))
		p.writeWrapped(indent, renderFaint(threshold))
		if len(item.Findings) == 0 {
			p.writeWrapped(indent, sanitize.Line(item.Advice))
		}
		for _, annotation := range item.Annotations() {
			p.writeWrapped(indent, renderStyled(accent, annotation))
		}
	}
	if p.Items.Total > 0 {
		p.WriteByte('\n')
		p.writeWrapped("  ", mapSlice(p.Items.Counts(),
			func(c StatusCount) string { return fmt.Sprint(renderSymbol(c.Status), " ", c.N, " ", c.Status) })...)
	}
}

// writeTimeline writes the timeline, unless it has only the entries that raised the findings.
func (p *textWriter) writeTimeline() {
	if !slices.ContainsFunc(p.Timeline, func(e Entry) bool { return e.Kind != incident.Raised }) {
		return
	}
	p.writeHeading("Timeline (UTC)")
	for _, e := range p.GroupedTimeline() {
		p.writeWrapped("  "+renderFaint(p.FormatTime(e.At))+"  "+padRight(renderStyled(statusStyles[e.Severity],
			string(e.Kind)), 11), sanitize.Line(e.Text), renderFaint(e.Scope))
	}
}

func (p *textWriter) writeGaps() {
	for i, gap := range p.Gaps() {
		if i == 0 {
			p.writeHeading("Not measured")
		}
		p.writeWrapped("  "+renderSymbol("unknown")+" ", sanitize.Line(gap.Probes+": "+gap.Reason),
			renderFaint(gap.Scope))
		for line := range strings.SplitSeq(gap.Hint, "\n") {
			p.writeWrapped("    ", renderFaint(line))
		}
	}
}
