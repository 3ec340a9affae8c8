package flame

import (
	"cmp"
	"math"
	"slices"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/ui"
)

// row is a function's cost, with the baseline's.
type row struct {
	profiles.FunctionCost
	baseFlat, baseCum int64
}

// ranking is rows in one order, with their names for the table's cursor to follow.
type ranking struct {
	rows  []*row
	names []string
}

// rows is every function of a view, by the size of its own cost and of its total, or of their change.
type rows struct{ selfRanking, totalRanking ranking }

func newRows(v *view) rows {
	var allRows []*row
	index := map[string]*row{}
	for _, cost := range v.displayProfile.ListFunctionCosts(v.column) {
		allRows = append(allRows, &row{FunctionCost: cost})
		if v.displayBaseProfile != nil {
			index[cost.Frame.Function] = allRows[len(allRows)-1]
		}
	}
	if v.displayBaseProfile != nil {
		for _, cost := range v.displayBaseProfile.ListFunctionCosts(slices.Index(v.displayBaseProfile.Types,
			v.sampleType())) {
			r := index[cost.Frame.Function]
			if r == nil {
				r = &row{Frame: cost.Frame}
				allRows = append(allRows, r)
			}
			r.baseFlat, r.baseCum = cost.Flat, cost.Cum
		}
	}
	rankByDelta := func(getValue func(*row) int64) ranking {
		getMagnitude := func(r *row) int64 { return max(getValue(r), -getValue(r)) }
		return newRanking(slices.SortedStableFunc(slices.Values(allRows), func(a, b *row) int {
			return cmp.Compare(getMagnitude(b), getMagnitude(a))
		}))
	}
	return rows{rankByDelta(func(r *row) int64 { return r.Flat - r.baseFlat }),
		rankByDelta(func(r *row) int64 { return r.Cum - r.baseCum })}
}

func newRanking(rows []*row) ranking {
	r := ranking{rows, make([]string, len(rows))}
	for i, row := range rows {
		r.names[i] = row.Frame.Function
	}
	return r
}

func (r rows) filterByFunction(functions map[string]bool) rows {
	filterRanking := func(allRows ranking) ranking {
		return newRanking(slices.DeleteFunc(slices.Clone(allRows.rows), func(r *row) bool {
			return !functions[r.Frame.Function]
		}))
	}
	return rows{filterRanking(r.selfRanking), filterRanking(r.totalRanking)}
}

// getRanking returns the rows that the table shows.
func (f *Screen) getRanking() ranking {
	visibleRows := f.view.rows
	if f.searchTask.isDone {
		visibleRows = f.searchResult.rows
	}
	if f.sortByTotal {
		return visibleRows.totalRanking
	}
	return visibleRows.selfRanking
}

func (f *Screen) drawTable(c ui.Canvas) {
	visibleRows := f.getRanking()
	f.table.SetRowIDs(visibleRows.names)
	f.table.OnActivate = f.focusOnCursor
	f.table.Draw(c, f.listColumns(f.sortByTotal), len(visibleRows.rows), func(i int) []ui.Line {
		return f.formatCells(visibleRows.rows[i], visibleRows.rows[0], f.sortByTotal)
	})
}

// drawTopFunctions fills the space under a shallow graph with the top of the table.
func (f *Screen) drawTopFunctions(c ui.Canvas) {
	visibleRows := f.view.rows.selfRanking.rows
	visibleRows = visibleRows[:min(len(visibleRows), c.H-1)]
	_, c = c.SplitTop(c.H - len(visibleRows) - 1)
	(&ui.Table{IsBlurred: true}).Draw(c, f.listColumns(false), len(visibleRows), func(i int) []ui.Line {
		return f.formatCells(visibleRows[i], visibleRows[0], false)
	})
	c.OnClick(func(_, y int) {
		if y > 0 {
			f.focus = visibleRows[y-1].Frame.Function
		}
	})
}

const barWidth = 10

func (f *Screen) listColumns(sortByTotal bool) []ui.Column {
	selfTitle, totalTitle := "Self", "Total"
	if f.view.displayBaseProfile != nil {
		selfTitle, totalTitle = "Δ self", "Δ total"
	}
	if sortByTotal {
		totalTitle = "▾ " + totalTitle
	} else {
		selfTitle = "▾ " + selfTitle
	}
	return []ui.Column{
		{Width: barWidth, MinTableWidth: 100},
		{Title: selfTitle, Width: f.view.getValueWidth(), IsRightAligned: true}, {Width: 6, IsRightAligned: true},
		{Title: totalTitle, Width: f.view.getValueWidth(), IsRightAligned: true}, {Width: 6, IsRightAligned: true},
		{Title: "Function", Weight: 3}, {Title: "Package", Weight: 2, MinTableWidth: 120},
	}
}

// formatCells formats a row. Its bar is measured against the first row's.
func (f *Screen) formatCells(r, topRow *row, sortByTotal bool) []ui.Line {
	v := f.view
	getValues := func(r *row) (current, base int64) {
		if sortByTotal {
			return r.Cum, r.baseCum
		}
		return r.Flat, r.baseFlat
	}
	current, base := getValues(r)
	topCurrent, topBase := getValues(topRow)
	style := ui.Accent
	if v.displayBaseProfile != nil {
		style = v.getDifferenceStyle(current, base)
	} else if r.Frame.Origin() == profiles.Application {
		style = ui.Style{Fg: costColor}
	}
	return slices.Concat(
		[]ui.Line{chart.FormatMeter(math.Abs(float64(current-base))/max(1, math.Abs(float64(topCurrent-topBase))),
			barWidth,
			style)},
		v.formatCells(r.Flat, r.baseFlat), v.formatCells(r.Cum, r.baseCum),
		[]ui.Line{f.search.HighlightMatches(f.getFrameStyle(r.Frame).names[0], getNameStyle(r.Frame)),
			ui.Muted.S(r.Frame.Package())},
	)
}

func getNameStyle(f profiles.Frame) ui.Style {
	if f.Origin() == profiles.Application {
		return ui.Strong
	}
	return ui.Plain
}

// formatCells formats a value and its share, or its difference from the baseline and the growth.
func (v *view) formatCells(current, base int64) []ui.Line {
	switch _, isNoisy := v.countSamples(current, minFrameSamples); {
	case current == base:
		return []ui.Line{ui.Faint.S("·"), nil}
	case v.displayBaseProfile != nil:
		style := v.getDifferenceStyle(current, base)
		return []ui.Line{style.S(v.formatSigned(current - base)), style.S(formatGrowth(current, base))}
	case isNoisy:
		return []ui.Line{ui.Muted.S(v.formatValue(current)), ui.Muted.S(v.formatShare(current))}
	}
	return []ui.Line{ui.Plain.S(v.formatValue(current)), ui.Muted.S(v.formatShare(current))}
}

func (v *view) formatSigned(difference int64) string {
	if difference > 0 {
		return "+" + v.formatValue(difference)
	}
	return v.formatValue(difference)
}

func (v *view) getDifferenceStyle(current, base int64) ui.Style {
	switch change := v.computeChange(current, base); {
	case change > 0:
		return ui.Bad
	case change < 0:
		return ui.Accent
	}
	return ui.Muted
}
