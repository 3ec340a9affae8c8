// Package ui provides the components of every screen: a cell canvas, styles, tables, dialogs, key bindings, and the
// ViewContext through which a screen reads the incident and executes commands.
package ui

import (
	"cmp"
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
)

// Theme says what the terminal can show.
type Theme struct {
	IsLight bool
	// IsMonochrome is set under NO_COLOR. Bold, faint and reverse still work.
	IsMonochrome bool
	// Is256Color reports that there are at most 256 colors, which turns gradients into stripes.
	Is256Color bool
	// ASCII makes the canvas swap each symbol for one that any terminal has.
	ASCII bool
}

// Color holds one shade for dark backgrounds and one for light, so that screens need not know which is in
// use. The zero Color is the terminal's own.
type Color uint64

const colorSet = 1 << 48

// NewColor returns the color that is darkRGB on dark backgrounds and lightRGB on light ones. Both are 0xRRGGBB.
func NewColor(darkRGB, lightRGB uint32) Color {
	return colorSet | Color(darkRGB&0xffffff)<<24 | Color(lightRGB&0xffffff)
}

// Blend returns the color that is a share of the way from c to other.
func (c Color) Blend(other Color, share float64) Color {
	share = min(1, max(0, share))
	blendedColor := Color(colorSet)
	for shift := 0; shift < 48; shift += 8 {
		from, to := float64(c>>shift&0xff), float64(other>>shift&0xff)
		blendedColor |= Color(from+(to-from)*share+0.5) << shift
	}
	return blendedColor
}

func (c Color) resolveColor(theme Theme) color.Color {
	if !theme.IsLight {
		c >>= 24
	}
	r, g, b := uint8(c>>16), uint8(c>>8), uint8(c)
	// The nearest of 256 colors to a slightly blue grey is teal, so it must be a pure one.
	if theme.Is256Color && max(r, g, b)-min(r, g, b) < 20 {
		r, b = g, g
	}
	return color.RGBA{R: r, G: g, B: b, A: 0xff}
}

// The palette. Green, yellow and red are kept for judgements.
var (
	Green  = NewColor(0x7ccf8a, 0x1a7f37)
	Yellow = NewColor(0xf0c05a, 0x9a6700)
	Red    = NewColor(0xff6b76, 0xcf222e)
	Blue   = NewColor(0x6cb2f7, 0x0962cc)
	Cyan   = NewColor(0x5ccfd6, 0x0b7b86)
	Purple = NewColor(0xb99cf5, 0x7a45d6)
	// The dim ones are for large areas. They lie on the 256-color cube, so every terminal shows them alike.
	DimBlue   = NewColor(0x005f87, 0xafd7ff)
	DimPurple = NewColor(0x5f5f87, 0xd7d7ff)
	Grey      = NewColor(0x989ca4, 0x62666b)
	// BorderColor is for borders and axes, SelectionColor for the row under the cursor, and Background approximates the
	// terminal's.
	BorderColor    = NewColor(0x4e525c, 0xb4b8bd)
	SelectionColor = NewColor(0x2f3440, 0xe2e6ec)
	Background     = NewColor(0x14161b, 0xffffff)
	// selectedTextColor is for text on SelectionColor, where the terminal's own would vanish if we misjudged its
	// background.
	selectedTextColor = NewColor(0xd8dee9, 0x1f2328)
)

// Attr is a set of text attributes.
type Attr uint8

// The attributes.
const (
	BoldAttr Attr = 1 << iota
	UnderlineAttr
	ReverseAttr
	// SelectedAttr is a band of color, or reverse video where there is no color.
	SelectedAttr
)

// Style is how a cell looks.
type Style struct {
	Fg, Bg Color
	Attr   Attr
}

// The styles in common use.
var (
	Plain  = Style{}
	Strong = Style{Attr: BoldAttr}
	Muted  = Style{Fg: Grey}
	Faint  = Style{Fg: BorderColor}
	Accent = Style{Fg: Blue}
	Code   = Style{Fg: Cyan}
	Good   = Style{Fg: Green}
	Warn   = Style{Fg: Yellow}
	Bad    = Style{Fg: Red}
	Key    = Style{Fg: Blue, Attr: BoldAttr}
	Match  = Style{Fg: Purple, Attr: BoldAttr | UnderlineAttr}
)

// Bold returns the style in bold.
func (s Style) Bold() Style { return s.With(BoldAttr) }

// With returns the style with more attributes.
func (s Style) With(attr Attr) Style {
	s.Attr |= attr
	return s
}

// formatSequence returns the escape codes that turn the style on.
func (s Style) formatSequence(theme Theme) string {
	style := lipgloss.NewStyle().Bold(s.Attr&BoldAttr != 0).Underline(s.Attr&UnderlineAttr != 0).
		Reverse(s.Attr&ReverseAttr != 0)
	switch {
	case theme.IsMonochrome && s.Attr&SelectedAttr != 0:
		style = style.Reverse(true)
	case theme.IsMonochrome:
		style = style.Faint(s.Fg == BorderColor)
	default:
		if s.Attr&SelectedAttr != 0 && s.Bg == 0 {
			s.Fg, s.Bg = cmp.Or(s.Fg, selectedTextColor), SelectionColor
		}
		if s.Fg != 0 {
			style = style.Foreground(s.Fg.resolveColor(theme))
		}
		if s.Bg != 0 {
			style = style.Background(s.Bg.resolveColor(theme))
		}
	}
	sequence, _, _ := strings.Cut(style.Render("x"), "x")
	return sequence
}
