package flame

import (
	"slices"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/ui"
)

// Draw implements ui.Screen.
func (f *Screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	f.syncView(s)
	if tabs := listKinds(s.Target.Snapshot, f.kind); len(tabs) > 1 {
		f.drawKinds(c.Row(0).PadSides(1), s, tabs)
		_, c = c.SplitTop(1)
	}
	if !f.isReady() {
		c.DrawBox(ui.Box{Title: ui.Strong.S(f.kind.title)}).DrawCentered(f.explainMissingProfile(s)...)
		return
	}
	content := c.DrawBox(ui.Box{Title: f.formatTitle(), CornerLabel: f.formatCoverage(s), Footer: f.formatModes(s),
		Footnote: f.buildLegend(c)})
	_, content = content.SplitTop(content.PadSides(1).DrawLines(ui.WrapAll(f.buildWarnings(s), content.W-2)))
	switch {
	case getCombinedWeight(f.view.root) == 0:
		content.DrawCentered(f.explainEmptyProfile(s)...)
	case f.linesPage != nil:
		f.linesPage.drawPage(content, f)
	case f.inTable():
		f.drawTable(content)
	default:
		f.drawGraphs(content)
	}
}

func (f *Screen) drawKinds(c ui.Canvas, s *ui.ViewContext, tabs []*kind) {
	labels, width, selectedEnd := make([]ui.Line, len(tabs)), 0, 0
	for i, k := range tabs {
		style := ui.Plain
		if k == f.kind {
			style = ui.Key.With(ui.SelectedAttr)
		} else if len(k.listCaptures(s.Target.Snapshot)) == 0 {
			style = ui.Muted
		}
		labels[i] = style.S(" " + k.tabLabel + " ")
		if k.isDisabled(s.Target.Snapshot) {
			labels[i] = ui.Join(labels[i], ui.Style{Fg: ui.Grey, Attr: style.Attr & ui.SelectedAttr}.S("off "))
		}
		width += labels[i].Width()
		if k == f.kind {
			selectedEnd = width
		}
	}
	x := min(0, c.W-min(width, selectedEnd+minLabelWidth))
	isScrolled := x < 0
	for i, label := range labels {
		c.Sub(x, 0, label.Width(), 1).OnClick(func(int, int) { f.selectKind(tabs[i]) })
		x = c.DrawLine(x, 0, label)
	}
	if isScrolled {
		c.Set(0, 0, '…', ui.Muted)
	}
	if description := ui.Muted.S(f.kind.description); x+description.Width()+2 <= c.W {
		c.DrawRightAligned(0, description)
	}
}

// detailHeight is the height of the divider and the details of the selected frame.
const detailHeight = 3

func (f *Screen) drawGraphs(c ui.Canvas) {
	c, details := c.SplitTop(c.H - detailHeight)
	if p := f.getActivePane(); p.zoom != p.top {
		var breadcrumbs ui.Canvas
		breadcrumbs, c = c.SplitTop(1)
		f.drawBreadcrumbs(breadcrumbs.PadSides(1), p)
	}
	var hasMoreRows bool
	if f.view.callers == nil {
		const minHeight, maxHeight = 6, 16
		usedHeight := f.drawGraph(c, &f.callees, false)
		if remainingHeight := min(c.H-usedHeight-1, maxHeight); remainingHeight >= minHeight {
			f.drawTopFunctions(c.Sub(0, c.H-remainingHeight, c.W, remainingHeight))
		}
		hasMoreRows = usedHeight > c.H
	} else {
		hasMoreRows = f.drawCallersAndCallees(c)
	}
	divider, details := details.SplitTop(1)
	divider.FillArea('─', ui.Faint)
	if upperExtent := f.getActivePane().scrollOffset; upperExtent > 0 {
		divider.DrawLine(1, 0, ui.Muted.F(" %s scrolled past ", units.FormatCount(upperExtent, "row")))
	}
	if hasMoreRows {
		divider.PadSides(1).DrawRightAligned(0, ui.Muted.S(" ↓ deeper "))
	}
	f.drawDetails(details.PadSides(1))
}

// drawCallersAndCallees draws a function's callers above its callees, and reports whether those go deeper than is
// shown.
func (f *Screen) drawCallersAndCallees(c ui.Canvas) bool {
	callerDepth, calleeDepth := f.callers.getLayout(c.W, f.order).measureDepth(c.H),
		f.callees.getLayout(c.W, f.order).measureDepth(c.H)
	upperExtent, lowerCanvas := c.SplitTop(min(callerDepth, max((c.H-1)/2, c.H-1-calleeDepth)))
	divider, calleeCanvas := lowerCanvas.SplitTop(1)
	divider.DrawLine(1, 0, ui.Muted.S("↑ callers   ↓ callees"))
	f.drawGraph(upperExtent, &f.callers, true)
	return f.drawGraph(calleeCanvas, &f.callees, false) > calleeCanvas.H
}

// drawBreadcrumbs shows the calls that lead to the zoom: the first, and as many of the last as fit.
func (f *Screen) drawBreadcrumbs(c ui.Canvas, p *pane) {
	const crumbSeparator, ellipsis = " › ", "… › "
	getName := func(n *profiles.Node) string { return f.getFrameStyle(n.Frame).names[0] }
	var breadcrumbs []*profiles.Node
	availableWidth := c.W - ui.Width(getName(p.top)+crumbSeparator+ellipsis)
	for n := p.zoom.Parent; n != p.top; n = n.Parent {
		availableWidth -= ui.Width(getName(n) + crumbSeparator)
		if availableWidth < 0 {
			break
		}
		breadcrumbs = append(breadcrumbs, n)
	}
	x := 0
	for _, n := range slices.Backward(append(breadcrumbs, p.top)) {
		endX := c.DrawText(x, 0, getName(n), ui.Accent)
		c.Sub(x, 0, endX-x, 1).OnClick(func(int, int) { p.zoomTo(n) })
		x = c.DrawText(endX, 0, crumbSeparator, ui.Muted)
		if n == p.top && availableWidth < 0 {
			x = c.DrawText(x, 0, ellipsis, ui.Muted)
		}
	}
}

func (f *Screen) drawDetails(c ui.Canvas) {
	v, p := f.view, f.getActivePane()
	n := p.cursor
	getName := ui.Strong.S(n.Frame.Function)
	if n.Parent == nil || getName.Width() > c.W {
		getName = ui.Strong.S(f.getFrameStyle(n.Frame).names[0])
	}
	// A node stands for all the function's lines, so it names only the file.
	if endX, file := c.DrawLine(0, 0, getName), ui.Muted.S(shortenPath(n.Frame.File)); endX+2+file.Width() <= c.W {
		c.DrawRightAligned(0, file)
	}
	getValue := func(label string, value int64) ui.Line {
		return ui.Join(ui.Muted.S(label+" "), ui.Plain.S(v.formatValue(value)+" "), ui.Strong.S(v.formatShare(value)))
	}
	values := []ui.Line{getValue("total", n.Total)}
	switch {
	case v.displayBaseProfile != nil:
		values = append(values, ui.Join(ui.Muted.S("baseline "), ui.Plain.S(v.formatValue(n.Base))),
			v.formatDifference(n.Total, n.Base))
	case !v.isInverted && p != &f.callers && n.Self != 0:
		values = append(values, getValue("self", n.Self))
	}
	if sampleCount, isNoisy := v.countSamples(n.Weight, minFrameSamples); isNoisy && v.displayBaseProfile == nil {
		values = append(values, ui.Warn.F("! only %s: noise", units.FormatCount(sampleCount, "sample")))
	}
	if p.zoom != n && p.zoom.Parent != nil && v.displayBaseProfile == nil {
		values = append(values, ui.Muted.F("%s of the zoom",
			formatPercent(getCombinedWeight(n)/getCombinedWeight(p.zoom))))
	}
	c.DrawLine(0, 1, ui.JoinWith("   ", values...))
}

// shortenPath shortens a path to its directory and file.
func shortenPath(file string) string {
	for i, slashCount := len(file)-1, 0; i >= 0; i-- {
		if file[i] == '/' {
			slashCount++
			if slashCount == 2 {
				return file[i+1:]
			}
		}
	}
	return file
}

func (v *view) formatDifference(current, base int64) ui.Line {
	switch {
	case current == base:
		return ui.Muted.S("no change")
	case v.computeChange(current, base) == 0:
		return ui.Muted.F("%s, within noise", v.formatSigned(current-base))
	}
	return v.getDifferenceStyle(current, base).Bold().F("%s (%s)", v.formatSigned(current-base),
		formatGrowth(current, base))
}
