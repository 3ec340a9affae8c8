package ui

import "slices"

// Column is one column of a table.
type Column struct {
	Title string
	// Width is fixed. Columns without one share the rest, in proportion to Weight, which defaults to 1.
	Width, Weight  int
	IsRightAligned bool
	// MinTableWidth is the narrowest table in which the column is shown.
	MinTableWidth int
}

// Table is a scrolling list with a cursor. The zero Table is ready to use.
type Table struct {
	Cursor int
	// OnActivate, where set, is called when the row under the cursor is clicked.
	OnActivate func()
	// OnHeaderClick, where set, is called with the column whose heading is clicked.
	OnHeaderClick func(column int)
	// IsBlurred hides the band, for a table that does not have focus.
	IsBlurred bool

	scrollOffset, rowCount, pageSize int
	ids                              []string
	// isUserSelected reports that the user has put the cursor on its row, so that it should follow that row.
	isUserSelected bool
}

// SetRowIDs names the rows, so that the cursor stays on the one that the user chose when they are reordered.
func (t *Table) SetRowIDs(ids []string) {
	if t.isUserSelected && t.Cursor < len(t.ids) {
		if i := slices.Index(ids, t.ids[t.Cursor]); i >= 0 {
			t.Cursor = i
		}
	}
	t.ids = ids
	t.resizeColumns(len(ids))
}

func (t *Table) resizeColumns(rowCount int) {
	t.rowCount, t.Cursor = rowCount, max(0, min(t.Cursor, rowCount-1))
}

// SetDefaultCursor puts the cursor on a row, unless the user has chosen one.
func (t *Table) SetDefaultCursor(row int) {
	if !t.isUserSelected {
		t.Cursor = max(0, min(row, t.rowCount-1))
	}
}

// MoveTo puts the cursor on a row, or the nearest to it.
func (t *Table) MoveTo(row int) { t.Cursor, t.isUserSelected = max(0, min(row, t.rowCount-1)), true }

// Step suits Search.Keys for a table that lists only matches: it moves round them, or for 0 to the top.
func (t *Table) Step(delta int) {
	if delta == 0 || t.rowCount == 0 {
		t.Cursor, t.isUserSelected = 0, false
		return
	}
	t.MoveTo((t.Cursor + delta + t.rowCount) % t.rowCount)
}

// Keys returns the bindings that move the cursor.
func (t *Table) Keys() []Binding {
	return bindMoveKeys(func(delta int) { t.MoveTo(t.Cursor + delta) }, t.pageSize, t.rowCount)
}

func bindMoveKeys(move func(delta int), pageSize, rowCount int) []Binding {
	return []Binding{
		Bind("down j", "", "down", func() { move(1) }),
		Bind("up k", "", "up", func() { move(-1) }),
		Bind("pgdown ctrl+d ctrl+f", "", "a page down", func() { move(pageSize) }),
		Bind("pgup ctrl+u ctrl+b", "", "a page up", func() { move(-pageSize) }),
		Bind("g home", "", "to the top", func() { move(-rowCount) }),
		Bind("G end", "", "to the bottom", func() { move(rowCount) }),
	}
}

// Draw draws the rows that are in view. row returns one line for each column, hidden ones too. There is a
// heading if any column has a title.
func (t *Table) Draw(c Canvas, columns []Column, rowCount int, getRow func(i int) []Line) {
	widths := ComputeColumnWidths(columns, c.W)
	if slices.ContainsFunc(columns, func(c Column) bool { return c.Title != "" }) {
		titles := make([]Line, len(columns))
		for i, column := range columns {
			titles[i] = Muted.Bold().S(column.Title)
		}
		drawRow(c.Row(0), columns, widths, titles)
		for i, x := 0, 1; t.OnHeaderClick != nil && i < len(widths); i++ {
			c.Sub(x, 0, widths[i], 1).OnClick(func(int, int) { t.OnHeaderClick(i) })
			if widths[i] > 0 {
				x += widths[i] + columnGap
			}
		}
		_, c = c.SplitTop(1)
	}
	t.resizeColumns(rowCount)
	t.pageSize = max(1, c.H-1)
	t.scrollOffset = max(0, min(max(t.scrollOffset, t.Cursor-c.H+1), t.Cursor, rowCount-c.H))
	for y := range min(c.H, rowCount-t.scrollOffset) {
		drawRow(c.Row(y), columns, widths, getRow(t.scrollOffset+y))
		if t.scrollOffset+y == t.Cursor && !t.IsBlurred {
			c.Set(0, y, cursorSymbol, Key)
			c.Sub(0, y, c.W, 1).MarkSelected()
		}
	}
	drawScrollbar(c, t.scrollOffset, rowCount)
	c.OnWheel(func(_, _, delta int) { t.MoveTo(t.Cursor + delta) })
	c.OnClick(func(_, y int) {
		switch clickedRow := t.scrollOffset + y; {
		case clickedRow >= rowCount:
		case clickedRow == t.Cursor && t.OnActivate != nil:
			t.OnActivate()
		default:
			t.MoveTo(clickedRow)
		}
	})
}

const (
	cursorSymbol = '▍'
	columnGap    = 2
)

// ComputeColumnWidths returns the width of each column in a table that is tableWidth wide, and 0 for a hidden one.
func ComputeColumnWidths(columns []Column, tableWidth int) []int {
	totalWidth := tableWidth - 2
	widths := make([]int, len(columns))
	remainingWidth, totalWeight := totalWidth+columnGap, 0
	for _, column := range columns {
		if tableWidth >= column.MinTableWidth {
			remainingWidth -= column.Width + columnGap
			if column.Width == 0 {
				totalWeight += max(1, column.Weight)
			}
		}
	}
	for i, column := range columns {
		switch {
		case tableWidth < column.MinTableWidth:
		case column.Width > 0:
			widths[i] = column.Width
		default:
			widths[i] = max(0, remainingWidth) * max(1, column.Weight) / totalWeight
			remainingWidth, totalWeight = remainingWidth-widths[i], totalWeight-max(1, column.Weight)
		}
	}
	return widths
}

func drawRow(c Canvas, columns []Column, widths []int, cells []Line) {
	x := 1
	for i, line := range cells {
		if widths[i] == 0 {
			continue
		}
		if cell := c.Sub(x, 0, widths[i], 1); columns[i].IsRightAligned {
			cell.DrawRightAligned(0, line)
		} else {
			cell.DrawLine(0, 0, line)
		}
		x += widths[i] + columnGap
	}
}

func drawScrollbar(c Canvas, scrollOffset, rowCount int) {
	if rowCount <= c.H || c.H == 0 {
		return
	}
	thumbHeight := max(1, c.H*c.H/rowCount)
	c.Sub(c.W-1, (c.H-thumbHeight)*scrollOffset/(rowCount-c.H), 1, thumbHeight).FillArea('┃', Faint)
}

// Pager scrolls lines that have no cursor. The zero Pager is ready to use.
type Pager struct {
	// ScrollOffset is the first line in view.
	ScrollOffset       int
	rowCount, pageSize int
}

// Keys returns the bindings that scroll.
func (p *Pager) Keys() []Binding { return bindMoveKeys(p.Scroll, p.pageSize, p.rowCount) }

// Scroll moves down by some lines.
func (p *Pager) Scroll(delta int) { p.ScrollOffset = max(0, p.ScrollOffset+delta) }

// Draw draws the lines that are in view. The last column is kept for the scroll bar.
func (p *Pager) Draw(c Canvas, lines []Line) {
	p.rowCount, p.pageSize, p.ScrollOffset = len(lines), max(1, c.H-1), max(0, min(p.ScrollOffset, len(lines)-c.H))
	c.Sub(0, 0, c.W-1, c.H).DrawLines(lines[p.ScrollOffset:])
	drawScrollbar(c, p.ScrollOffset, len(lines))
	c.OnWheel(func(_, _, delta int) { p.Scroll(3 * delta) })
}
