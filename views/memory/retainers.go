package memory

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// retainerList is the table of the roots in the newest object graph.
type retainerList struct {
	table  ui.Table
	search ui.Search

	graph history.ProfileSample
	// base is the baseline's graph, or else the previous one. It is nil if there is neither.
	base    *profiles.Profile
	pattern string
	rows    []retention.Retainer
	total   float64
	// baseBytes is keyed by the name of a root.
	baseBytes map[string]int64
}

func (l *retainerList) refreshRows(s *ui.ViewContext) {
	var graph history.ProfileSample
	var base *profiles.Profile
	for _, sample := range s.Target.Profiles(event.Retention) {
		graph, base = sample, graph.Profile
	}
	if s.Base != nil {
		for _, sample := range s.Base.Profiles(event.Retention) {
			base = sample.Profile
		}
	}
	if graph.Profile == l.graph.Profile && base == l.base && l.search.Text() == l.pattern {
		return
	}
	l.graph, l.base, l.pattern, l.rows, l.baseBytes = graph, base, l.search.Text(), nil, map[string]int64{}
	if graph.Profile == nil {
		return
	}
	column := graph.TypeIndex(retention.SpaceType)
	l.total = float64(graph.Total(column))
	var ids []string
	for _, r := range retention.ListRetainers(graph.Profile, column) {
		if l.search.Matches(r.Name, strings.Join(r.Path, " ")) {
			l.rows, ids = append(l.rows, r), append(ids, r.Name)
		}
	}
	l.table.SetRowIDs(ids)
	if base != nil {
		alignedBase := retention.AlignRootNames(base, graph.Profile)
		for _, r := range retention.ListRetainers(alignedBase, base.TypeIndex(retention.SpaceType)) {
			l.baseBytes[r.Name] = r.RetainedBytes
		}
	}
}

func openRetentionFlame(s *ui.ViewContext) {
	s.Open(ui.Focus{Screen: diagnosis.OnFlame, Profile: event.Retention})
}

func (l *retainerList) listKeys(s *ui.ViewContext) []ui.Binding {
	flameBinding := ui.Bind("f enter", "flame", "the retention paths as a flame graph", func() {
		openRetentionFlame(s)
	})
	return slices.Concat([]ui.Binding{flameBinding}, l.search.Keys(s, "filter", l.table.Step), l.table.Keys())
}

func (l *retainerList) drawList(c ui.Canvas, s *ui.ViewContext) {
	content := c.DrawBox(ui.Box{
		Title:       ui.JoinWith("  ", ui.Plain.S("Retainers"), l.search.Caption()),
		CornerLabel: ui.Muted.S(units.Bytes.Format(l.total) + " reachable"),
		Footer:      format.Source(s.Target.Snapshot, history.Source(event.Retention), l.graph.At),
		Footnote:    ui.Muted.S("exact, from the object graph"),
	})
	if len(l.rows) == 0 {
		content.DrawCentered(ui.Muted.S("No retainer to show"))
		return
	}
	// The selected root's path has two lines below the table.
	const pathHeight = 2
	table, path := content.SplitTop(content.H - pathHeight - 1)
	columns := []ui.Column{{Title: "Retains", Width: 9, IsRightAligned: true}, {Width: 10, MinTableWidth: 100}}
	if l.base != nil {
		columns = append(columns, ui.Column{Title: "Growth", Width: 10, IsRightAligned: true})
	}
	columns = append(columns, ui.Column{Title: "Root", Weight: 3},
		ui.Column{Title: "Allocated in", MinTableWidth: 110})
	widths := ui.ComputeColumnWidths(columns, table.W)[len(columns)-2:]
	l.table.OnActivate = func() { openRetentionFlame(s) }
	l.table.Draw(table, columns, len(l.rows), func(i int) []ui.Line {
		return l.formatCells(l.rows[i], widths[0], widths[1])
	})
	selectedRetainer := l.rows[l.table.Cursor]
	line := ui.Code.S(selectedRetainer.Name)
	for _, node := range selectedRetainer.Path {
		line = ui.Join(line, ui.Muted.S(" > "), ui.Plain.S(node))
	}
	line = ui.JoinWith(" ", line, ui.Muted.S(selectedRetainer.Site.Location()))
	path.Sub(1, 1, path.W-2, pathHeight).DrawLines(ui.WrapAll([]ui.Line{line}, path.W-2))
}

func (l *retainerList) formatCells(r retention.Retainer, rootWidth, siteWidth int) []ui.Line {
	retainedBytes := float64(r.RetainedBytes)
	cells := []ui.Line{ui.Plain.S(units.Bytes.Format(retainedBytes)),
		chart.FormatMeter(retainedBytes/l.total, 10, ui.Style{Fg: ui.Purple})}
	if l.base != nil {
		cells = append(cells, format.Difference(retainedBytes-float64(l.baseBytes[r.Name]), units.Bytes))
	}
	root := l.search.HighlightMatches(shortenRootName(r.Name, rootWidth), ui.Code)
	return append(cells, root, format.FrameCell{Frame: r.Site}.FitToWidth(siteWidth))
}

// shortenRootName gives each root of a shared retainer an equal part of width, so that retainers with the same first
// root still differ. It keeps the end of each name, which has the function or variable.
func shortenRootName(name string, width int) string {
	const separator = " + "
	name = retention.ShortenName(name)
	if ui.Width(name) <= width {
		return name
	}
	roots := strings.Split(strings.TrimSuffix(name, " (shared)"), separator)
	rootWidth := max(1, (width+len(separator))/len(roots)-len(separator))
	for i, root := range roots {
		if runes := []rune(root); len(runes) > rootWidth {
			roots[i] = "…" + string(runes[len(runes)-rootWidth+1:])
		}
	}
	return strings.Join(roots, separator)
}
