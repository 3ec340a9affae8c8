package flame

import (
	"slices"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/ui"
)

// maxFrameStyles bounds the cache of frame styles, which is many screens' worth.
const maxFrameStyles = 20_000

// drawGraph draws a pane from the top down, or from the bottom up, and returns the number of rows that it used.
func (f *Screen) drawGraph(c ui.Canvas, p *pane, isBottomUp bool) int {
	l := p.getLayout(c.W, f.order)
	p.scrollToCursor(c.H)
	toDepth := func(y int) int {
		if isBottomUp {
			y = c.H - 1 - y
		}
		return p.scrollOffset + y
	}
	cursorDepth, cursorIndex := l.findBox(p.cursor)
	for y := range c.H {
		for i, b := range l.getRow(toDepth(y)) {
			f.drawBox(c.Sub(b.x, y, b.w, 1), b, p == f.getActivePane() && toDepth(y) == cursorDepth && i == cursorIndex)
		}
	}
	c.OnClick(func(x, y int) {
		row := l.getRow(toDepth(y))
		if i := slices.IndexFunc(row, func(b box) bool { return x >= b.x && x < b.x+b.w }); i >= 0 {
			f.handleClick(p, row[i].node)
		}
	})
	c.OnWheel(func(_, _, delta int) {
		f.inCallers = p == &f.callers
		if delta > 0 != isBottomUp {
			p.moveDown()
		} else if p.cursor != p.zoom {
			p.moveUp()
		}
	})
	return l.measureDepth(p.scrollOffset+c.H+1) - p.scrollOffset
}

// handleClick selects a frame. A second click zooms to it, and a third back out.
func (f *Screen) handleClick(p *pane, n *profiles.Node) {
	switch {
	case p != f.getActivePane() || n != p.cursor:
		f.inCallers = p == &f.callers
		p.moveTo(n)
	case n == p.zoom && n != p.top:
		p.zoomOut()
	default:
		p.zoomTo(n)
	}
}

func (f *Screen) getFrameStyle(frame profiles.Frame) frameStyle {
	l, isCached := f.frameStyles[frame.Function]
	if !isCached {
		if f.frameStyles == nil || len(f.frameStyles) > maxFrameStyles {
			f.frameStyles = map[string]frameStyle{}
		}
		l = newFrameStyle(frame)
		f.frameStyles[frame.Function] = l
	}
	return l
}

func (f *Screen) drawBox(c ui.Canvas, b box, isSelected bool) {
	v, n := f.view, b.node
	if b.hiddenCount > 0 {
		drawCollapsedBox(c, b.hiddenCount, isSelected, f.containsMatch(n.Parent, b))
		return
	}
	l, isMatch, change := f.getFrameStyle(n.Frame), f.searchResult.Functions[n.Frame.Function], 0.0
	if v.displayBaseProfile != nil {
		change = v.computeChange(n.Total, n.Base)
		l.style = getChangeStyle(change)
	}
	switch {
	case isSelected:
		l.style = cursorStyle
	case isMatch:
		l.style = applyStripe(matchStyle, n.Depth)
	case len(f.searchResult.Functions) > 0 && change == 0:
		l.style = applyStripe(ui.Style{Fg: ui.Grey, Bg: unmatchedColor}, n.Depth)
	case n.Frame.Function == f.getActivePane().cursor.Frame.Function:
		l.style = applyStripe(l.style, n.Depth).Bold()
	default:
		l.style = applyStripe(l.style, n.Depth)
	}
	if c.Theme().IsMonochrome {
		c = drawOutline(c, &l.style, isSelected, isMatch, change)
	} else {
		c.FillArea(' ', l.style)
		c.Set(0, 0, '▏', ui.Style{Fg: ui.Background, Bg: l.style.Bg})
		_, c = c.SplitLeft(1)
	}
	if c.W < minVisibleWidth {
		return
	}
	if endX := c.DrawLine(0, 0, l.style.S(l.names.FitToWidth(c.W))); endX+4 <= c.W {
		if value := f.formatFrameValue(n, change); endX+len(value)+2 <= c.W {
			c.DrawText(c.W-len(value)-1, 0, value, l.style)
		}
	}
}

// formatFrameValue is a frame's share or its growth. A chain of calls that only pass their cost on says it once.
func (f *Screen) formatFrameValue(n *profiles.Node, change float64) string {
	switch {
	case n.Parent != nil && n != f.getActivePane().zoom && getCombinedWeight(n) > 0.99*getCombinedWeight(n.Parent):
		return ""
	case f.view.displayBaseProfile == nil:
		return f.view.formatShare(n.Weight)
	case change != 0:
		return formatGrowth(n.Total, n.Base)
	}
	return ""
}

// drawOutline replaces color with brackets and a fill, and returns the inside.
func drawOutline(c ui.Canvas, style *ui.Style, isSelected, isMatch bool, change float64) ui.Canvas {
	fill := ' '
	*style = ui.Plain
	switch {
	case isMatch:
		fill, *style = '*', ui.Strong
	case change > 0:
		fill, *style = '+', ui.Strong
	case change < 0:
		fill = '-'
	}
	if isSelected {
		*style = style.With(ui.SelectedAttr)
	}
	c.FillArea(fill, *style)
	if c.W == 1 {
		if fill == ' ' {
			c.Set(0, 0, '|', *style)
		}
		return c.PadSides(1)
	}
	c.Set(0, 0, '[', *style)
	c.Set(c.W-1, 0, ']', *style)
	return c.PadSides(1)
}

// drawCollapsedBox draws the box that stands for calls too narrow to draw.
func drawCollapsedBox(c ui.Canvas, count int, isSelected, isMatch bool) {
	style := ui.Faint
	switch {
	case isSelected:
		style = cursorStyle.With(ui.SelectedAttr)
	case isMatch:
		style = matchStyle
	}
	c.FillArea('░', style)
	if c.W >= 2*minLabelWidth {
		if !isSelected && !isMatch {
			style = ui.Muted
		}
		c.DrawLine(1, 0, style.F(" %d small ", count))
	}
}

// formatGrowth formats a change against the baseline.
func formatGrowth(current, base int64) string {
	switch {
	case base == 0:
		return "new"
	case current == 0:
		return "gone"
	case base > 0 && current >= 3*base:
		return "x" + units.FormatNumber(float64(current)/float64(base))
	case current > base:
		return "+" + formatPercent(float64(current-base)/float64(max(base, -base)))
	}
	return "-" + formatPercent(float64(base-current)/float64(max(base, -base)))
}
