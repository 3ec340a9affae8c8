package report

import (
	"crypto/sha256"
	_ "embed" // for go:embed
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/profiles"
)

var (
	//go:embed page/page.html
	pageSource string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/page.js
	pageScript string
)

// getPageTemplate is parsed on first use, to keep startup fast.
var getPageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"symbol":             func(status string) string { return statusSymbols[status] },
		"status":             func(result string) string { return statusByResult[result] },
		"class":              sanitize.FileName,
		"settings":           formatSettings,
		"expandTabs":         expandTabs,
		"join":               strings.Join,
		"isApplicationFrame": func(f profiles.Frame) bool { return f.Origin() >= profiles.Dependency },
	}).Parse(pageSource))
})

// htmlPage is the template data: the Report, and the parts that only HTML has.
type htmlPage struct {
	*Report
	// Focus is the target shown in the charts and flame graphs.
	Focus   Target
	Charts  []chart
	Markers []chartMarker
	Flames  []flameGraph

	Style  template.CSS
	Script template.JS
	// ScriptHash allows Script, and no other, in the content security policy.
	ScriptHash string
}

func writeHTML(w io.Writer, r *Report, inc *incident.Incident, redaction *redactor) error {
	hash := sha256.Sum256([]byte(pageScript))
	p := htmlPage{Report: r, Style: template.CSS(pageStyle), Script: template.JS(pageScript),
		ScriptHash: base64.StdEncoding.EncodeToString(hash[:])}
	if len(r.Targets) > 0 {
		p.Focus = r.sortTargetsBySeverity()[0]
		primaryTarget := inc.Targets[slices.IndexFunc(r.Targets, func(t Target) bool { return t.Name == p.Focus.Name })]
		p.Charts, p.Markers, p.Flames = buildCharts(inc, primaryTarget, r.Episode), r.buildChartMarkers(p.Focus.Name),
			r.buildFlameGraphs(primaryTarget.Snapshot, redaction)
		if r.Episode != nil && r.Episode.PeakWaiters > 0 && len(p.Charts) > 0 {
			p.Charts = slices.Insert(p.Charts, 0, r.buildEpisodeChart(inc))
		}
		if difference, found := buildDifferenceFlameGraph(inc, primaryTarget.Snapshot, redaction); found {
			p.Flames = slices.Insert(p.Flames, 0, difference)
		}
	}
	var page strings.Builder
	if err := getPageTemplate().Execute(&page, p); err != nil {
		return err
	}
	// html/template does not escape control characters, and the page may be printed to a terminal.
	_, err := io.WriteString(w, sanitize.Text(page.String()))
	return err
}

// FindingView pairs a finding with its context, for a nested template that has no access to the Report.
type FindingView struct {
	Finding
	Context string
}

// WithContext returns the view of each finding.
func (p htmlPage) WithContext(findings []Finding) []FindingView {
	return mapSlice(findings, func(f Finding) FindingView { return FindingView{f, p.DescribeContext(f)} })
}

// ItemGroup is the checklist items under one heading.
type ItemGroup struct {
	Name  string
	Items []Item
}

// Groups returns the checklist under its headings.
func (p htmlPage) Groups() []ItemGroup {
	var groups []ItemGroup
	for _, item := range p.Checklist() {
		if len(groups) == 0 || groups[len(groups)-1].Name != item.Group {
			groups = append(groups, ItemGroup{Name: item.Group})
		}
		groups[len(groups)-1].Items = append(groups[len(groups)-1].Items, item)
	}
	return groups
}
