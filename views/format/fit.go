package format

import (
	"strconv"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/ui"
)

// FrameCell is a function and its location in a table cell.
type FrameCell struct {
	Frame profiles.Frame
	Style ui.Style
	// Suffix separates the row from others with the same frame. It is never truncated, and may be empty.
	Suffix string
	// Search highlights its matches.
	Search ui.Search
}

// FitToWidth formats the cell in at most width columns. It drops the file name, the package and the receiver, in that
// order, before it truncates the function's name.
func (cell FrameCell) FitToWidth(width int) ui.Line {
	names, suffix := AbbreviateFunction(cell.Frame), ui.Accent.S(cell.Suffix)
	var lineNumber ui.Line
	if cell.Frame.Line > 0 {
		lineNumber = ui.Muted.S(":" + strconv.Itoa(cell.Frame.Line))
	}
	formatWithLine := func(name ui.Line) ui.Line { return ui.JoinWith(" ", ui.Join(name, lineNumber), suffix) }
	highlightName := func(i int) ui.Line { return cell.Search.HighlightMatches(names[i], cell.Style) }
	nameWidth := width - formatWithLine(ui.Plain.S("…")).Width() + 1
	return ui.SelectFitting(width,
		ui.JoinWith(" ", highlightName(0), cell.Search.HighlightMatches(cell.Frame.Location(), ui.Muted), suffix),
		formatWithLine(highlightName(0)), formatWithLine(highlightName(1)),
		formatWithLine(highlightName(2).Truncate(nameWidth)))
}

// AbbreviateFrame returns the part of f that every form of a FrameCell shows, by which rows must differ.
func AbbreviateFrame(f profiles.Frame) string {
	return AbbreviateFunction(f)[2] + ":" + strconv.Itoa(f.Line)
}
