package fleet

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

const (
	// narrowTableWidth is the width below which headings and names are shortened.
	narrowTableWidth = 120
	// minSummaryWidth has space for most kinds of finding.
	minSummaryWidth = 15
	maxColumnWidth  = 22
	columnGap       = 2
)

func (f *screen) drawTable(c ui.Canvas, s *ui.ViewContext) {
	content := c.DrawBox(ui.Box{
		Title: ui.JoinWith("  ", ui.Strong.S(units.FormatCount(len(f.fleet.replicas), "replica")),
			f.fleet.formatStatusCounts()), CornerLabel: f.formatFilterCaption(),
		Footnote: ui.Muted.S("↑↓ outlier  ( ) stale  ? not measured"),
	})
	if len(f.rows) == 0 {
		content.DrawCentered(ui.Muted.S("No replica matches"))
		return
	}
	listNames := f.fleet.newNameFormatter(content.W)
	visibleColumns, layout := f.computeLayout(content.W, listNames)
	if len(f.fleet.medians) > 0 && content.H > 3 {
		var footer ui.Canvas
		content, footer = content.SplitTop(min(content.H-1, len(f.rows)+1))
		f.drawMedians(footer, visibleColumns, layout)
	}
	f.table.IsBlurred, f.table.OnActivate = f.inFindings, func() {
		f.openScreen(s, ui.FocusScreen(diagnosis.OnOverview))
	}
	f.table.OnHeaderClick = func(i int) {
		if clickedColumn := visibleColumns[i]; clickedColumn == summaryColumn {
			f.sortBy(order{})
		} else {
			f.sortBy(order{clickedColumn, clickedColumn == f.order.column && !f.order.isReversed})
		}
	}
	f.table.Draw(content, layout, len(f.rows), func(i int) []ui.Line {
		r, cells := f.rows[i], make([]ui.Line, len(visibleColumns))
		for n, c := range visibleColumns {
			switch c {
			case nameColumn:
				style := map[bool]ui.Style{true: ui.Plain, false: ui.Muted}[r.isResponding()]
				cells[n] = ui.Join(r.getMark().With(""), f.search.HighlightMatches(listNames(r), style))
			case summaryColumn:
				cells[n] = ui.JoinWith(" · ", r.formatSummary(), f.fleet.formatCoverage(r))
			default:
				cells[n] = f.fleet.formatCell(r, c)
			}
		}
		return cells
	})
}

func (f *screen) formatFilterCaption() ui.Line {
	if f.search.Text() == "" {
		return nil
	}
	return ui.Join(f.search.Caption(), ui.Muted.F(" %d shown", len(f.rows)))
}

// formatStatusCounts counts the replicas by status, worst first.
func (fleet *fleetState) formatStatusCounts() ui.Line {
	var counts []ui.Line
	for _, status := range []string{"fail", "warn", "lost", "refused", "connecting", "inconclusive", "ok", "departed"} {
		hasValue := func(r *replica) bool { return r.getStatusLabel() == status }
		if i := slices.IndexFunc(fleet.replicas, hasValue); i >= 0 {
			mark := fleet.replicas[i].getMark()
			counts = append(counts, mark.Style.F("%s %d %s", mark.Symbol, fleet.countReplicas(hasValue), status))
		}
	}
	return ui.JoinWith("  ", counts...)
}

// newNameFormatter returns a function that drops the prefix common to all names, if they are too long for width.
func (fleet *fleetState) newNameFormatter(width int) func(*replica) string {
	commonPrefix, maxNameLength := fleet.replicas[0].Target.Target, 0
	for _, r := range fleet.replicas {
		for maxNameLength = max(maxNameLength, len(r.Target.Target)); !strings.HasPrefix(r.Target.Target,
			commonPrefix); {
			commonPrefix = commonPrefix[:len(commonPrefix)-1]
		}
	}
	prefixLength := strings.LastIndexAny(commonPrefix, "-.:/")
	if prefixLength < 2 || maxNameLength <= width/7 {
		return func(r *replica) string { return r.Target.Target }
	}
	return func(r *replica) string { return "…" + r.Target.Target[prefixLength:] }
}

// computeLayout sizes the columns, and omits those that tell least until the rest fit.
func (f *screen) computeLayout(
	width int, getName func(*replica) string,
) (visibleColumns []*column, layout []ui.Column) {
	buildColumnSpec := func(c *column) ui.Column {
		title := c.title
		if width < narrowTableWidth {
			title = cmp.Or(c.shortTitle, title)
		}
		isRightAligned := c.metric != "" || c == restartsColumn
		title += f.order.formatSortMarker(c, isRightAligned)
		return ui.Column{Title: title, IsRightAligned: isRightAligned,
			Width: max(ui.Width(title), min(f.widths[c], maxColumnWidth))}
	}
	names := ui.Column{Title: "  " + nameColumn.title + f.order.formatSortMarker(nameColumn, false),
		Width: ui.Width("  Replica▾")}
	for _, r := range f.fleet.replicas {
		names.Width = min(width*2/5, max(names.Width, 2+ui.Width(getName(r))))
	}
	availableWidth := width - 2 - names.Width - columnGap - minSummaryWidth
	valueColumns := f.fleet.columns[1 : len(f.fleet.columns)-1]
	getPriority := func(c *column) int {
		if c == f.order.column {
			return len(columns)
		}
		return f.priorities[c]
	}
	isColumnVisible := map[*column]bool{}
	for _, c := range slices.SortedStableFunc(slices.Values(valueColumns),
		func(a, b *column) int { return getPriority(b) - getPriority(a) }) {
		if requiredWidth := buildColumnSpec(c).Width + columnGap; requiredWidth <= availableWidth {
			availableWidth, isColumnVisible[c] = availableWidth-requiredWidth, true
		}
	}
	visibleColumns, layout = []*column{nameColumn}, []ui.Column{names}
	for _, c := range valueColumns {
		if isColumnVisible[c] {
			visibleColumns, layout = append(visibleColumns, c), append(layout, buildColumnSpec(c))
		}
	}
	return append(visibleColumns, summaryColumn), append(layout, ui.Column{Title: summaryColumn.title})
}

func (f *screen) measureColumns() {
	f.priorities = map[*column]int{}
	for _, c := range f.fleet.columns[1 : len(f.fleet.columns)-1] {
		f.priorities[c] = f.fleet.getPriority(c)
		for _, r := range f.fleet.replicas {
			f.widths[c] = max(f.widths[c], f.fleet.formatCell(r, c).Width())
		}
	}
}

// formatSortMarker follows the heading of the column that rows are sorted by. isPadded keeps its position in the
// others.
func (o order) formatSortMarker(c *column, isPadded bool) string {
	isNumeric := c != nameColumn && c != versionColumn
	switch {
	case c == o.column && isNumeric != o.isReversed:
		return "▾"
	case c == o.column:
		return "▴"
	case isPadded:
		return " "
	}
	return ""
}

func (f *screen) drawMedians(c ui.Canvas, visibleColumns []*column, layout []ui.Column) {
	layout, cells := slices.Clone(layout), make([]ui.Line, len(visibleColumns))
	for i, c := range visibleColumns {
		if median, hasValue := f.fleet.medians[c.metric]; hasValue {
			cells[i] = ui.Accent.S(formatSample(median) + " ")
		}
		layout[i].Title = ""
	}
	cells[0] = ui.Accent.S("  median")
	(&ui.Table{IsBlurred: true}).Draw(c, layout, 1, func(int) []ui.Line { return cells })
}

// drawCharts shows the past of the replica under the cursor, against the fleet's present.
func (f *screen) drawCharts(c ui.Canvas, s *ui.ViewContext) {
	if status := s.Target.Status(); status.State == history.Refused {
		c.DrawBox(ui.Box{Title: ui.Plain.S(s.Target.Target)}).DrawCentered(ui.Plain.S(status.Failure.Message),
			ui.Muted.S(status.Failure.Hint))
		return
	}
	var cards []func(ui.Canvas)
	addCard := func(card chart.Card, metric history.Metric) {
		if median, hasValue := f.fleet.medians[metric]; hasValue && s.Base == nil {
			card.Levels = append(card.Levels, chart.Level{Value: median.Value, Name: "median", Color: ui.Blue})
			card.MinTop = max(card.MinTop, median.Value)
		}
		cards = append(cards, card.Bind(s))
	}
	latency, probe := chart.SelectLatencyMetric(s.Target.Snapshot)
	schedulerCard := chart.NewLatencyCard(s, latency, probe)
	schedulerCard.Mark = format.GetItemMarkByID(s.Target, "sched-latency")
	addCard(schedulerCard, latency)
	addCard(chart.NewCPUCard(s), history.CPU)
	addCard(chart.NewGoroutinesCard(s), history.Goroutines)
	addCard(chart.NewHeapCard(s), history.HeapAlloc)
	switch {
	case c.H >= 2*chartHeight:
		chart.DrawGrid(c, 2, cards...)
	case c.W < narrowTableWidth:
		chart.DrawGrid(c, 3, cards[:3]...)
	default:
		chart.DrawGrid(c, 4, cards...)
	}
}
