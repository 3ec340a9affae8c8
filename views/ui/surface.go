package ui

import (
	"image"
	"slices"
	"unicode/utf8"
)

// Surface is the whole terminal's cells. It is reused from frame to frame.
type Surface struct {
	theme         Theme
	width, height int
	cells         []cell
	regions       []region
	sequences     map[Style]string
	buffer        []byte
}

type cell struct {
	// r is 0 in the second half of a wide character.
	r rune
	// mark is a combining mark on r, or 0.
	mark  rune
	style Style
}

// region is an area that takes the mouse.
type region struct {
	area    image.Rectangle
	onClick func(x, y int)
	onWheel func(x, y, delta int)
}

// maxSequences bounds the cache of escape codes, which gradients could grow without end.
const maxSequences = 8192

// BeginFrame clears the surface and returns a canvas over all of it.
func (s *Surface) BeginFrame(width, height int, theme Theme) Canvas {
	if s.sequences == nil || theme != s.theme || len(s.sequences) > maxSequences {
		s.sequences = map[Style]string{}
	}
	s.theme, s.width, s.height, s.regions = theme, max(0, width), max(0, height), s.regions[:0]
	s.cells = slices.Grow(s.cells[:0], s.width*s.height)[:s.width*s.height]
	for i := range s.cells {
		s.cells[i] = cell{r: ' '}
	}
	return Canvas{surface: s, W: s.width, H: s.height}
}

// Render returns what was drawn, with escape codes for its styles.
func (s *Surface) Render() string { return s.renderCells(true) }

// Text returns what was drawn, without styles.
func (s *Surface) Text() string { return s.renderCells(false) }

func (s *Surface) renderCells(includeStyles bool) string {
	const resetSequence = "\x1b[m"
	buffer := s.buffer[:0]
	for y := range s.height {
		row := s.cells[y*s.width : (y+1)*s.width]
		for len(row) > 0 && row[len(row)-1].r == ' ' && (!includeStyles || row[len(row)-1].style == Plain) {
			row = row[:len(row)-1]
		}
		if y > 0 {
			buffer = append(buffer, '\n')
		}
		currentStyle := Plain
		for _, c := range row {
			if c.r == 0 {
				continue
			}
			if includeStyles && c.style != currentStyle {
				if currentStyle != Plain {
					buffer = append(buffer, resetSequence...)
				}
				buffer, currentStyle = append(buffer, s.getCachedSequence(c.style)...), c.style
			}
			buffer = utf8.AppendRune(buffer, c.r)
			if c.mark != 0 {
				buffer = utf8.AppendRune(buffer, c.mark)
			}
		}
		if currentStyle != Plain {
			buffer = append(buffer, resetSequence...)
		}
	}
	s.buffer = buffer
	return string(buffer)
}

func (s *Surface) getCachedSequence(style Style) string {
	sequence, isCached := s.sequences[style]
	if !isCached {
		sequence = style.formatSequence(s.theme)
		s.sequences[style] = sequence
	}
	return sequence
}

// DispatchClick passes a click to whatever was drawn last at that position.
func (s *Surface) DispatchClick(x, y int) {
	for _, r := range slices.Backward(s.regions) {
		if r.onClick != nil && image.Pt(x, y).In(r.area) {
			r.onClick(x-r.area.Min.X, y-r.area.Min.Y)
			return
		}
	}
}

// DispatchWheel passes a turn of the wheel, positive for down, to whatever was drawn last at that position.
func (s *Surface) DispatchWheel(x, y, delta int) {
	for _, r := range slices.Backward(s.regions) {
		if r.onWheel != nil && image.Pt(x, y).In(r.area) {
			r.onWheel(x-r.area.Min.X, y-r.area.Min.Y, delta)
			return
		}
	}
}
