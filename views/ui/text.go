package ui

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
)

// Span is text in one style.
type Span struct {
	Text  string
	Style Style
}

// Line is styled text. A nil Line is an empty one.
type Line []Span

// S returns text in the style.
func (s Style) S(text string) Line { return Line{{text, s}} }

// F returns formatted text in the style.
func (s Style) F(format string, args ...any) Line { return s.S(fmt.Sprintf(format, args...)) }

// Join puts lines end to end.
func Join(lines ...Line) Line { return slices.Concat(lines...) }

// JoinWith puts the lines that are not empty end to end, with separator between them.
func JoinWith(separator string, lines ...Line) (joinedLine Line) {
	for _, line := range lines {
		if line.Width() == 0 {
			continue
		}
		if len(joinedLine) > 0 {
			joinedLine = append(joinedLine, Span{separator, Muted})
		}
		joinedLine = append(joinedLine, line...)
	}
	return joinedLine
}

// Width returns the number of cells that the line takes.
func (l Line) Width() (width int) {
	for _, span := range l {
		width += Width(span.Text)
	}
	return width
}

// Truncate returns as much of the line as fits a width, ending in "…" if that is not all.
func (l Line) Truncate(width int) (truncatedLine Line) {
	if l.Width() <= width {
		return l
	}
	for _, span := range l {
		for i, r := range span.Text {
			width -= getRuneWidth(r)
			if width < 1 {
				return append(truncatedLine, Span{span.Text[:i] + "…", span.Style})
			}
		}
		truncatedLine = append(truncatedLine, span)
	}
	return truncatedLine
}

// SelectFitting returns the first of variants that is at most width cells wide, or else the last.
func SelectFitting(width int, variants ...Line) Line {
	for _, variant := range variants {
		if variant.Width() <= width {
			return variant
		}
	}
	return variants[len(variants)-1]
}

// String returns the line without its styles.
func (l Line) String() string {
	var text strings.Builder
	for _, span := range l {
		text.WriteString(span.Text)
	}
	return text.String()
}

// Width returns the number of cells that text takes on a canvas.
func Width(text string) (width int) {
	for _, r := range sanitize.Line(text) {
		width += getRuneWidth(r)
	}
	return width
}

func getRuneWidth(r rune) int {
	switch {
	case r < 0x7f, r >= '─' && r <= '▟':
		return 1
	case unicode.In(r, unicode.M, unicode.Cf), unicode.Is(unicode.Regional_Indicator, r), r >= 0x1f3fb && r <= 0x1f3ff:
		// Terminals disagree on the width of joined emoji, so joiners, flags and skin tones are left out.
		return 0
	}
	return min(2, lipgloss.Width(string(r)))
}

func isCombining(r rune) bool {
	return unicode.Is(unicode.Mn, r) && !unicode.Is(unicode.Variation_Selector, r)
}

// Wrap breaks a line at spaces and line feeds so that each part fits the width. A number stays with its unit.
func Wrap(line Line, width int) []Line {
	w := lineWrapper{width: max(2, width), lines: []Line{nil}}
	for _, span := range line {
		for i, paragraph := range strings.Split(span.Text, "\n") {
			if i > 0 {
				w.newLine()
			}
			for word := range strings.SplitAfterSeq(units.BindUnits(paragraph), " ") {
				w.addWord(units.UnbindUnits(word), span.Style)
			}
		}
	}
	return w.lines
}

// WrapAll wraps each of several paragraphs.
func WrapAll(paragraphs []Line, width int) (lines []Line) {
	for _, paragraph := range paragraphs {
		lines = append(lines, Wrap(paragraph, width)...)
	}
	return lines
}

// WrapIndented wraps body after a prefix, such as a bullet, and indents the further lines to match.
func WrapIndented(prefix, body Line, width int) []Line {
	indent := prefix.Width()
	lines := Wrap(body, width-indent)
	for i := range lines {
		lines[i] = Join(prefix, lines[i])
		prefix = Plain.S(strings.Repeat(" ", indent))
	}
	return lines
}

type lineWrapper struct {
	width, usedWidth int
	lines            []Line
}

func (w *lineWrapper) newLine() { w.lines, w.usedWidth = append(w.lines, nil), 0 }

func (w *lineWrapper) addWord(word string, style Style) {
	trimmedWord := strings.TrimSuffix(word, " ")
	width := Width(trimmedWord)
	switch {
	case w.usedWidth+width <= w.width || width == 0:
	case width <= w.width:
		w.newLine()
	default:
		for _, r := range word {
			w.addWord(string(r), style)
		}
		return
	}
	w.usedWidth += width
	if w.usedWidth < w.width && trimmedWord != word {
		trimmedWord, w.usedWidth = word, w.usedWidth+1
	}
	lastLine := &w.lines[len(w.lines)-1]
	if n := len(*lastLine); n > 0 && (*lastLine)[n-1].Style == style {
		(*lastLine)[n-1].Text += trimmedWord
	} else {
		*lastLine = append(*lastLine, Span{trimmedWord, style})
	}
}
