package ui

import (
	"image"

	"charm.land/lipgloss/v2"

	"github.com/workbench/workbench/internal/sanitize"
)

// Canvas is a rectangle of a Surface, with its own origin. Whatever falls outside is clipped, so a screen
// need not guard against small sizes. All text is made inert as it is drawn.
type Canvas struct {
	surface *Surface
	x, y    int
	// W and H are never negative.
	W, H int
}

// Theme says what the terminal can show.
func (c Canvas) Theme() Theme { return c.surface.theme }

// Sub returns a part of the canvas.
func (c Canvas) Sub(x, y, w, h int) Canvas {
	left, top := min(max(x, 0), c.W), min(max(y, 0), c.H)
	return Canvas{c.surface, c.x + left, c.y + top, max(0, min(x+w, c.W)-left), max(0, min(y+h, c.H)-top)}
}

// Row returns one line of the canvas.
func (c Canvas) Row(y int) Canvas { return c.Sub(0, y, c.W, 1) }

// PadSides returns the canvas without x columns on either side.
func (c Canvas) PadSides(x int) Canvas { return c.Sub(x, 0, c.W-2*x, c.H) }

// SplitTop cuts after the first h rows. For a band at the bottom, pass c.H less its height.
func (c Canvas) SplitTop(h int) (top, remainder Canvas) {
	h = max(0, h)
	return c.Sub(0, 0, c.W, h), c.Sub(0, h, c.W, c.H-h)
}

// SplitLeft cuts after the first w columns.
func (c Canvas) SplitLeft(w int) (left, remainder Canvas) {
	w = max(0, w)
	return c.Sub(0, 0, w, c.H), c.Sub(w, 0, c.W-w, c.H)
}

// SplitColumns cuts the canvas into n of equal width.
func (c Canvas) SplitColumns(n int) []Canvas {
	parts := make([]Canvas, n)
	for i := range parts {
		parts[i] = c.Sub(c.W*i/n, 0, c.W*(i+1)/n-c.W*i/n, c.H)
	}
	return parts
}

// SplitRows cuts the canvas into n of equal height.
func (c Canvas) SplitRows(n int) []Canvas {
	parts := make([]Canvas, n)
	for i := range parts {
		parts[i] = c.Sub(0, c.H*i/n, c.W, c.H*(i+1)/n-c.H*i/n)
	}
	return parts
}

// Set draws one of our own symbols, which must be one cell wide. Foreign text goes through DrawText.
func (c Canvas) Set(x, y int, r rune, style Style) {
	if x < 0 || y < 0 || x >= c.W || y >= c.H {
		return
	}
	s := c.surface
	if s.theme.ASCII {
		r = toASCII(r)
	}
	i := (c.y+y)*s.width + c.x + x
	// Half of a wide character cannot stay.
	if s.cells[i].r == 0 {
		s.cells[i-1].r = ' '
	}
	if i+1 < len(s.cells) && s.cells[i+1].r == 0 {
		s.cells[i+1].r = ' '
	}
	s.cells[i] = cell{r: r, style: style}
}

// At returns what was drawn at a position, which is 0 outside the canvas.
func (c Canvas) At(x, y int) (rune, Style) {
	if x < 0 || y < 0 || x >= c.W || y >= c.H {
		return 0, Plain
	}
	return c.getCell(x, y).r, c.getCell(x, y).style
}

func (c Canvas) getCell(x, y int) *cell { return &c.surface.cells[(c.y+y)*c.surface.width+c.x+x] }

// FillArea covers the canvas with a symbol.
func (c Canvas) FillArea(r rune, style Style) {
	for y := range c.H {
		for x := range c.W {
			c.Set(x, y, r, style)
		}
	}
}

// Restyle changes the style of all that has been drawn on the canvas.
func (c Canvas) Restyle(transform func(Style) Style) {
	for y := range c.H {
		for x := range c.W {
			c.getCell(x, y).style = transform(c.getCell(x, y).style)
		}
	}
}

// MarkSelected marks all that has been drawn on the canvas as being under the cursor.
func (c Canvas) MarkSelected() { c.Restyle(func(s Style) Style { return s.With(SelectedAttr) }) }

// DrawText draws text on one line, cut at the edge, and returns the column after it.
func (c Canvas) DrawText(x, y int, text string, style Style) int {
	if y < 0 || y >= c.H {
		return x + Width(text)
	}
	for _, r := range sanitize.Line(text) {
		width := getRuneWidth(r)
		switch {
		case x+width > c.W:
			return x + width
		case x < 0:
		case width == 0 && x > 0 && isCombining(r) && !c.surface.theme.ASCII:
			c.getCell(x-1, y).mark = r
		case width == 1:
			c.Set(x, y, r, style)
		case width == 2:
			c.Set(x, y, r, style)
			c.Set(x+1, y, '?', style)
			if !c.surface.theme.ASCII {
				c.getCell(x+1, y).r = 0
			}
		}
		x += width
	}
	return x
}

// DrawLine draws styled text, ending in "…" if it does not fit, and returns the column after it.
func (c Canvas) DrawLine(x, y int, line Line) int {
	for _, span := range line {
		x = c.DrawText(x, y, span.Text, span.Style)
		if x > c.W {
			if c.W > 1 {
				c.Set(c.W-1, y, '…', span.Style)
			}
			return c.W
		}
	}
	return x
}

// DrawRightAligned draws a line against the right edge, and returns the column where it starts.
func (c Canvas) DrawRightAligned(y int, line Line) int {
	x := max(0, c.W-line.Width())
	c.DrawLine(x, y, line)
	return x
}

// DrawLines draws lines from the top, and returns how many there were.
func (c Canvas) DrawLines(lines []Line) int {
	for y, line := range lines[:min(len(lines), c.H)] {
		c.DrawLine(0, y, line)
	}
	return len(lines)
}

// DrawCentered wraps paragraphs and draws them in the middle, as when there is nothing else to show.
func (c Canvas) DrawCentered(paragraphs ...Line) {
	const maxTextWidth = 90
	lines := WrapAll(paragraphs, min(c.W-2, maxTextWidth))
	for y, line := range lines {
		c.DrawLine(max(0, (c.W-line.Width())/2), max(0, (c.H-len(lines))/2)+y, line)
	}
}

// Box is a border with captions set into it. Any may be empty.
type Box struct {
	Title, CornerLabel Line // top left and top right
	Footer, Footnote   Line // bottom left and bottom right
	// Border is the border's color, where it is not the usual one.
	Border Color
}

// DrawBox draws a border round the canvas and returns the inside. A right caption yields to a left one.
func (c Canvas) DrawBox(box Box) Canvas {
	style := Faint
	if box.Border != 0 {
		style.Fg = box.Border
	}
	border := lipgloss.RoundedBorder()
	toRune := func(s string) rune { return []rune(s)[0] }
	c.Sub(0, 0, 1, c.H).FillArea(toRune(border.Left), style)
	c.Sub(c.W-1, 0, 1, c.H).FillArea(toRune(border.Right), style)
	drawEdge := func(row Canvas, leftCorner, rightCorner string, left, right Line) {
		row.FillArea(toRune(border.Top), style)
		row.Set(0, 0, toRune(leftCorner), style)
		row.Set(row.W-1, 0, toRune(rightCorner), style)
		row, usedWidth := row.Sub(1, 0, row.W-2, 1), 0
		if left.Width() > 0 {
			usedWidth = row.DrawLine(1, 0, Join(Plain.S(" "), left, Plain.S(" ")))
		}
		if width := right.Width(); width > 0 && usedWidth+width+3 <= row.W {
			row.DrawLine(row.W-width-3, 0, Join(Plain.S(" "), right, Plain.S(" ")))
		}
	}
	drawEdge(c.Row(c.H-1), border.BottomLeft, border.BottomRight, box.Footer, box.Footnote)
	drawEdge(c.Row(0), border.TopLeft, border.TopRight, box.Title, box.CornerLabel)
	return c.Sub(1, 1, c.W-2, c.H-2)
}

// OnClick has onClick called, with a position on this canvas, when the mouse is pressed on it.
func (c Canvas) OnClick(onClick func(x, y int)) {
	c.surface.regions = append(c.surface.regions, region{area: c.getBounds(), onClick: onClick})
}

// OnWheel has onWheel called when the wheel turns over the canvas. delta is 1 for down and -1 for up.
func (c Canvas) OnWheel(onWheel func(x, y, delta int)) {
	c.surface.regions = append(c.surface.regions, region{area: c.getBounds(), onWheel: onWheel})
}

func (c Canvas) getBounds() image.Rectangle { return image.Rect(c.x, c.y, c.x+c.W, c.y+c.H) }
