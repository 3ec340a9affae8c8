package flame

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// linesPage shows one function's cost line by line.
type linesPage struct {
	function profiles.Frame
	// caller is the page to go back to, or nil.
	caller            *linesPage
	costTask          task[*view, []profiles.LineCost]
	isSourceRequested bool
	// listing is empty until it has been read. sourceErr says why it could not be.
	listing   source.Listing
	sourceErr error
	table     ui.Table
	lines     []line
	// isCursorSet reports that the cursor has been put on the largest line of the listing.
	isCursorSet bool
}

// line is a line of source, a line's cost, or both.
type line struct {
	profiles.LineCost
	text string
}

func (p *linesPage) updatePage(s *ui.ViewContext, v *view) {
	function := p.function.Function
	p.costTask.requestResult(s, v, func(*view) bool { return true }, func() []profiles.LineCost {
		return v.filteredProfile.ListLineCosts(v.column, function)
	})
	costs := p.costTask.value
	if len(costs) == 0 {
		p.lines = nil
		return
	}
	file := slices.MaxFunc(costs, func(a, b profiles.LineCost) int { return cmp.Compare(a.Cum, b.Cum) }).Frame.File
	if !p.isSourceRequested {
		var frames []profiles.Frame
		for _, cost := range costs {
			if cost.Frame.File == file {
				frames = append(frames, cost.Frame)
			}
		}
		p.isSourceRequested = true
		ui.ExecuteWithError(s, command.ReadSource{Frames: frames}, func(listing source.Listing, err error) {
			p.listing, p.sourceErr, p.isCursorSet = listing, err, false
		})
	}
	p.lines = p.lines[:0]
	for i, text := range p.listing.Lines {
		p.lines = append(p.lines, line{profiles.LineCost{Frame: profiles.Frame{Line: p.listing.First + i}}, text})
	}
	for _, cost := range costs {
		if i := cost.Frame.Line - p.listing.First; cost.Frame.File == file && i >= 0 && i < len(p.listing.Lines) {
			p.lines[i].LineCost = cost
		} else {
			p.lines = append(p.lines, line{LineCost: cost})
		}
	}
}

func (p *linesPage) drawPage(c ui.Canvas, f *Screen) {
	if len(p.lines) == 0 {
		if p.costTask.isDone {
			c.DrawCentered(ui.Muted.F("%s has no lines in this profile.", p.function.ShortName()))
		}
		return
	}
	v, location := p.costTask.key, ui.Muted.S(p.listing.Path)
	if p.sourceErr != nil {
		location = ui.Join(ui.Warn.S("No source: "), ui.Muted.S(p.sourceErr.Error()))
	}
	heading := append([]ui.Line{ui.Strong.S(p.function.Function)}, ui.Wrap(location, c.W-2)...)
	_, body := c.SplitTop(c.PadSides(1).DrawLines(heading))
	topIndex := 0
	for i, l := range p.lines {
		if l.Cum > p.lines[topIndex].Cum {
			topIndex = i
		}
	}
	columns := []ui.Column{
		{Title: "Self", Width: v.getValueWidth(), IsRightAligned: true},
		{Title: "Total", Width: v.getValueWidth(), IsRightAligned: true}, {Width: barWidth, MinTableWidth: 100},
		{Title: "Line", Width: 5, IsRightAligned: true}, {},
	}
	formatRow := func(i int) []ui.Line { return p.lines[i].formatCells(v, max(1, p.lines[topIndex].Cum)) }
	if !p.isCursorSet {
		p.isCursorSet = true
		p.table.CenterOnRow(topIndex, body.H)
	}
	p.table.OnActivate = func() { p.openCallee(f) }
	p.table.Draw(body, columns, len(p.lines), formatRow)
}

func (l line) formatCells(v *view, maxCost int64) []ui.Line {
	// Generated files have lines far longer than any terminal.
	text := format.GoCode(l.text[:min(len(l.text), 1000)])
	if l.text == "" {
		text = ui.Muted.S(l.Frame.Location())
	}
	if l.Callee.Function != "" {
		text = ui.Join(text, ui.Muted.S("  → "), ui.Code.S(format.AbbreviateFunction(l.Callee)[0]))
	}
	lineNumber := ui.Muted.S(strconv.Itoa(l.Frame.Line))
	if l.Cum == 0 {
		return []ui.Line{nil, nil, nil, lineNumber, text}
	}
	selfCost := ui.Faint.S("·")
	if l.Flat != 0 {
		selfCost = ui.Plain.S(v.formatValue(l.Flat))
	}
	share := float64(l.Cum) / float64(maxCost)
	style := ui.Plain
	if share > 0.25 {
		style = ui.Style{Fg: costColor, Attr: ui.BoldAttr}
	}
	return []ui.Line{selfCost, style.S(v.formatValue(l.Cum)), chart.FormatMeter(share, barWidth, style), lineNumber,
		text}
}

// openCallee opens the function that the line under the cursor calls.
func (p *linesPage) openCallee(f *Screen) {
	if p.table.Cursor < len(p.lines) && p.lines[p.table.Cursor].Callee.Function != "" {
		f.linesPage = &linesPage{function: p.lines[p.table.Cursor].Callee, caller: p}
	}
}

// stepToSampledLine moves to the next line in a direction that costs anything.
func (p *linesPage) stepToSampledLine(delta int) {
	for i := p.table.Cursor + delta; i >= 0 && i < len(p.lines); i += delta {
		if p.lines[i].Cum != 0 {
			p.table.MoveTo(i)
			return
		}
	}
}

func (p *linesPage) listKeys(s *ui.ViewContext, f *Screen) []ui.Binding {
	return append([]ui.Binding{
		ui.Bind("enter", "follow call", "the lines of the function that this line calls", func() { p.openCallee(f) }),
		ui.Bind("n", "next cost", "the next line that costs anything", func() { p.stepToSampledLine(1) }),
		ui.Bind("N", "", "the previous line that costs anything", func() { p.stepToSampledLine(-1) }),
		ui.Bind("esc", "back", "back", func() { f.linesPage = p.caller }),
		ui.Bind("S", "", "close the source", func() { f.linesPage = nil }),
		ui.Bind("c", "copy", "copy the file and line", func() {
			if p.table.Cursor < len(p.lines) {
				frame := p.lines[p.table.Cursor].Frame
				s.Copy("the file and line", cmp.Or(p.listing.Path, frame.File)+":"+strconv.Itoa(frame.Line))
			}
		}),
	}, p.table.Keys()...)
}
