package report

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/waitchain"
)

// markdownWriter builds a GitHub Flavored Markdown report.
type markdownWriter struct {
	strings.Builder
	*Report
}

func writeMarkdown(w io.Writer, r *Report) error {
	m := &markdownWriter{Report: r}
	m.writeBlock("# Incident report: %s", escapeMarkdown(r.Subject()))
	m.writeBlock("**%s %s.** %s.", statusSymbols[string(r.Verdict)], strings.ToUpper(string(r.Verdict)),
		escapeMarkdown(r.Summary))
	m.WriteString("- **Observed:** " + r.Period() + "\n")
	if len(r.Targets) == 1 {
		m.writeBullet("Target", joinNonEmpty(" · ", formatCodeSpan(r.Targets[0].Name),
			escapeMarkdown(r.Targets[0].Description())))
		m.writeBullet("Sources", r.Targets[0].FormatSources())
	} else {
		m.writeBullet("Targets", escapeMarkdown(m.SummarizeTargets()))
	}
	m.writeBlock("- **Coverage:** %s", joinNonEmpty(": ", r.Coverage(), r.Items.String()))
	for _, notice := range r.Notices {
		m.writeBlock("> %s", escapeMarkdown(notice))
	}
	m.writeOverview()
	m.writeComparison()
	m.writeFindings("Findings", r.Findings)
	m.writeFindings(r.PastFindingsTitle(), r.PastFindings)
	m.writeTimeline()
	m.writeChanges()
	m.writeEndpoints()
	m.writeMeasurements()
	m.writeChecklist()
	m.writeGaps()
	_, err := io.WriteString(w, strings.TrimRight(m.String(), "\n")+"\n")
	return err
}

func (m *markdownWriter) writeOverview() {
	facts := m.Overview()
	if len(facts) == 0 {
		return
	}
	m.writeBlock("## What happened")
	for _, fact := range facts {
		m.writeBullet(fact.Label, escapeMarkdown(fact.Text))
	}
	m.WriteByte('\n')
}

func (m *markdownWriter) writeComparison() {
	if m.Comparison != nil {
		m.writeBlock("## Comparison with the baseline")
		m.writeUnescapedTable(m.Comparison.Table())
		m.writeBlock("%s", m.Comparison.Describe())
	}
}

var (
	markupEscaper = strings.NewReplacer(
		`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
		"<", "&lt;", ">", "&gt;", "&", "&amp;", "://", `\://`, "www.", `www\.`,
	)
	// mentionPattern matches a word that contains "@". GitHub resolves mentions after parsing the Markdown, so a
	// backslash does not prevent the notification. A code span does, and keeps the text unchanged for copying and
	// search.
	mentionPattern = regexp.MustCompile(`[\w.+-]*@[\w@./+-]*\w`)
	listMarker     = regexp.MustCompile(`^(\d*)([-+=.)])(\s|$|[-=])`)
)

// escapeMarkdown prevents untrusted text from being parsed as Markdown, HTML or a mention, at any position in a line.
func escapeMarkdown(text string) string {
	text = strings.TrimSpace(sanitize.Line(text))
	var escaped strings.Builder
	offset := 0
	for _, match := range mentionPattern.FindAllStringIndex(text, -1) {
		escaped.WriteString(markupEscaper.Replace(text[offset:match[0]]) + "`" + text[match[0]:match[1]] + "`")
		offset = match[1]
	}
	escaped.WriteString(markupEscaper.Replace(text[offset:]))
	return listMarker.ReplaceAllString(escaped.String(), `$1\$2$3`)
}

// formatCodeSpan returns text as a code span, or escaped if it has characters that renderers treat inconsistently.
func formatCodeSpan(text string) string {
	text = sanitize.Line(text)
	if text == "" || strings.ContainsAny(text, "`|<>") {
		return escapeMarkdown(text)
	}
	return "`" + text + "`"
}

func (m *markdownWriter) writeBlock(format string, args ...any) {
	fmt.Fprintf(m, format+"\n\n", args...)
}

func (m *markdownWriter) writeBullet(label, escaped string) {
	if escaped != "" {
		fmt.Fprintf(m, "- **%s:** %s\n", label, escaped)
	}
}

// writeTable writes a table. The cells must already be escaped.
func (m *markdownWriter) writeTable(header []string, rows [][]string) {
	m.WriteString("| " + strings.Join(header, " | ") + " |\n" + strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		m.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	m.WriteByte('\n')
}

func (m *markdownWriter) writeUnescapedTable(t Table) {
	if len(t.Rows) > 0 {
		m.writeTable(t.Header, mapSlice(t.Rows, func(row []string) []string { return mapSlice(row, escapeMarkdown) }))
	}
}

// writeCodeBlock writes a code block whose fence is longer than any in the text.
func (m *markdownWriter) writeCodeBlock(indent, language, text string) {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	for line := range strings.SplitSeq(fence+language+"\n"+strings.TrimRight(expandTabs(text), "\n")+"\n"+fence, "\n") {
		m.WriteString(indent + line + "\n")
	}
}

func (m *markdownWriter) writeFindings(title string, findings []Finding) {
	for i, f := range findings {
		if i == 0 {
			m.writeBlock("## %s", title)
		}
		m.writeBlock("### %s %s", statusSymbols[string(f.Severity)], escapeMarkdown(f.Summary))
		m.writeBlock("%s · %s", f.Severity, escapeMarkdown(m.DescribeContext(f)))
		m.writeBullet("Culprit",
			joinNonEmpty(" at ", formatCodeSpan(f.Culprit.Function), formatCodeSpan(f.Culprit.Location())))
		m.writeBullet("Also on", escapeMarkdown(f.FormatOtherTargets()))
		if f.Retainer != nil {
			m.writeBullet(map[bool]string{true: "Likely retainer", false: "Retainer"}[f.Retainer.Inferred],
				escapeMarkdown(f.Retainer.Name))
		}
		m.writeBullet("Impact", escapeMarkdown(f.Impact))
		m.writeBullet("Affects", escapeMarkdown(f.FormatEndpoints()))
		for _, e := range f.Evidence {
			source := ""
			if e.Source != "" {
				source = " (" + escapeMarkdown(e.Source.Name()) + ")"
			}
			m.writeBullet("Evidence", escapeMarkdown(e.Text)+source)
		}
		m.writeBullet("Caveat", escapeMarkdown(f.Caveat))
		m.WriteByte('\n')
		if len(f.Chain) > 0 {
			m.writeBlock("Wait chain:")
			lines := mapSlice(f.ChainSteps(), func(step waitchain.Step) string {
				return step.Gutter + formatStep(step)
			})
			m.writeCodeBlock("", "text", strings.Join(lines, "\n"))
			m.WriteByte('\n')
		}
		m.writeSuggestions(f.Suggestions)
	}
}

func (m *markdownWriter) writeSuggestions(suggestions []Suggestion) {
	if len(suggestions) == 0 {
		return
	}
	m.writeBlock("What to do:")
	for i, s := range suggestions {
		number := fmt.Sprintf("%d. ", i+1)
		m.WriteString(number + joinNonEmpty(" — ", escapeMarkdown(s.Text), formatCodeSpan(formatSettings(s.Settings)),
			escapeMarkdown(s.Effect), s.CodeLabel()) + "\n")
		if s.Code != "" {
			m.writeCodeBlock(padRight("", len(number)), "go", s.Code)
		}
	}
	m.WriteByte('\n')
}

func (m *markdownWriter) writeTimeline() {
	if len(m.Timeline) == 0 {
		return
	}
	m.writeBlock("## Timeline")
	m.writeTable([]string{"UTC", "Event", "What happened"},
		mapSlice(m.GroupedTimeline(), func(e GroupedEntry) []string {
			text := escapeMarkdown(joinNonEmpty(" · ", e.Text, e.Scope))
			return []string{m.FormatTime(e.At), joinNonEmpty(" ", statusSymbols[e.Severity], string(e.Kind)), text}
		}))
}

func (m *markdownWriter) writeChanges() {
	for i, c := range m.GroupedChanges() {
		if i == 0 {
			m.writeBlock("## Changes")
		}
		m.writeBlock("### %s", escapeMarkdown(c.FormatSettings()))
		m.writeBlock("%s", escapeMarkdown(m.DescribeChange(c)))
		if c.Outcome != nil {
			m.writeBlock("**%s %s.** %s", statusSymbols[string(c.Outcome.Judgement)],
				escapeMarkdown(string(c.Outcome.Judgement)), escapeMarkdown(c.Outcome.Reason))
			m.writeUnescapedTable(c.ComparisonTable())
		}
	}
	if len(m.Changes) == 0 {
		return
	}
	m.writeBlock("## Still changed")
	if len(m.ActiveChanges()) == 0 {
		m.writeBlock("Nothing.")
	}
	for _, c := range m.ActiveChanges() {
		m.writeBlock("%s: %s", formatCodeSpan(c.FormatSettings()), escapeMarkdown(m.DescribeChange(c)))
		if len(c.PersistenceSteps) > 0 {
			m.writeBlock("To persist it:")
			m.writeCodeBlock("", "", strings.Join(c.PersistenceSteps, "\n"))
			m.WriteByte('\n')
		}
	}
}

func (m *markdownWriter) writeEndpoints() {
	if len(m.Targets) == 1 && len(m.Targets[0].Endpoints) > 0 {
		m.writeBlock("## Endpoints")
		m.writeUnescapedTable(m.Targets[0].EndpointTable())
	}
}

func (m *markdownWriter) writeMeasurements() {
	if m.IsFleet() {
		m.writeBlock("## Targets")
		table := m.Replicas()
		m.writeTable(table.formatCells(func(row ReplicaRow) string {
			return statusSymbols[row.Verdict] + "\u00a0" +
				row.Status
		}, func(cell Cell) string {
			if cell.IsOutlier {
				return "**" + escapeMarkdown(cell.Text) + "**"
			}
			return escapeMarkdown(cell.Text)
		}))
		if table.Legend != "" {
			m.writeBlock("%s", table.Legend)
		}
		return
	}
	for _, t := range m.Targets {
		if metricRows := t.MetricRows(); len(metricRows) > 0 {
			m.writeBlock("## Measurements")
			if note := m.MetricsNote(); note != "" {
				m.writeBlock("%s", note)
			}
			m.writeUnescapedTable(Table{[]string{"Metric", "Value", "Source"},
				mapSlice(metricRows, func(f MetricRow) []string {
					return []string{f.Label, f.Text, f.Source}
				})})
		}
	}
}

func (m *markdownWriter) writeChecklist() {
	if m.Items.Total == 0 {
		return
	}
	m.writeBlock("## Checklist")
	if m.IsFleet() {
		m.writeBlock("%s", m.ChecklistNote())
	}
	m.writeTable([]string{"Status", "Item", "Measured", "Threshold"}, mapSlice(m.Checklist(), func(i Item) []string {
		details := []string{escapeMarkdown(joinNonEmpty(" · ", i.Detail, i.Scope))}
		if len(i.Findings) == 0 {
			details = append(details, escapeMarkdown(i.Advice))
		}
		details = append(details, mapSlice(i.Annotations(),
			func(annotation string) string { return "**" + escapeMarkdown(annotation) + "**" })...)
		return []string{statusSymbols[i.DisplayStatus()] + "\u00a0" + i.DisplayStatus(), formatCodeSpan(i.ID) + " " +
			escapeMarkdown(i.Question), joinNonEmpty(" · ", details...), escapeMarkdown(i.Threshold)}
	}))
}

func (m *markdownWriter) writeGaps() {
	gaps, unknownItems := m.Gaps(), m.UnknownItems()
	if len(gaps)+len(unknownItems) == 0 {
		return
	}
	m.writeBlock("## Not measured")
	for _, gap := range gaps {
		m.writeBullet(gap.Probes, escapeMarkdown(joinNonEmpty(" · ", gap.Reason, gap.Scope, gap.Hint)))
	}
	m.writeBullet("Checklist items without evidence",
		strings.Join(mapSlice(unknownItems, func(i Item) string { return formatCodeSpan(i.ID) }), ", "))
}
