package flame

import (
	"hash/fnv"
	"strings"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// Each origin has a family of colors, as in saved SVG: the service's own code is warm and bright, dependencies
// are green, the standard library is a quiet blue and the runtime grey. All are among the 256 colors that tmux
// and SSH sessions are often left with.
var (
	applicationColors = []ui.Color{
		ui.NewColor(0xffaf5f, 0xffaf5f), ui.NewColor(0xffd75f, 0xffd75f), ui.NewColor(0xffaf87, 0xffaf87),
		ui.NewColor(0xffd787, 0xffd787), ui.NewColor(0xd7af5f, 0xd7af87),
	}
	dependencyColors = []ui.Color{
		ui.NewColor(0x87af87, 0xafd7af), ui.NewColor(0x87af5f, 0xafd787), ui.NewColor(0x5faf87, 0x87d7af),
		ui.NewColor(0xafd787, 0xd7ffaf),
	}
	standardColors = []ui.Color{ui.NewColor(0x005f87, 0xafd7ff), ui.NewColor(0x5f5f87, 0xd7d7ff),
		ui.NewColor(0x005faf, 0x87d7ff)}
	runtimeColor   = ui.NewColor(0x4e4e4e, 0xdadada)
	neutralColor   = ui.NewColor(0x3a3a3a, 0xe4e4e4)
	unmatchedColor = ui.NewColor(0x303030, 0xeeeeee)

	// increaseColors and decreaseColors run from a slight change to a doubling or halving, and beyond.
	increaseColors = []ui.Color{ui.NewColor(0x875f5f, 0xffd7d7), ui.NewColor(0x870000, 0xffafaf),
		ui.NewColor(0xaf0000, 0xff8787)}
	decreaseColors = []ui.Color{ui.NewColor(0x5f5f87, 0xd7d7ff), ui.NewColor(0x005f87, 0xafd7ff),
		ui.NewColor(0x005faf, 0x87afff)}

	// costColor is for bars and values, which need more contrast with the background than a frame's fill.
	costColor = ui.NewColor(0xffaf5f, 0xd75f00)

	darkTextColor = ui.NewColor(0x121212, 0x1c1c1c)
	textColor     = ui.NewColor(0xeeeeee, 0x1c1c1c)

	cursorStyle = ui.Style{Fg: ui.Background, Bg: ui.NewColor(0xffffff, 0x1c1c1c), Attr: ui.BoldAttr}
	matchStyle  = ui.Style{Fg: darkTextColor, Bg: ui.NewColor(0xd787ff, 0xd7afff), Attr: ui.BoldAttr}
)

// frameStyle is how a function is drawn.
type frameStyle struct {
	style ui.Style
	names format.FunctionNames
}

func newFrameStyle(f profiles.Frame) frameStyle {
	l, pkg := frameStyle{ui.Style{Fg: textColor, Bg: neutralColor}, format.AbbreviateFunction(f)}, f.Package()
	switch origin := f.Origin(); {
	case f.Function == "":
		l.names = format.FunctionNames{"all", "all", "all"}
	case strings.HasPrefix(f.Function, "["):
	case pkg == "" && f.File == "":
		// Folded stacks from other languages have no packages.
		l.style = ui.Style{Fg: darkTextColor, Bg: pickColor(applicationColors, f.Function)}
	case origin == profiles.Application:
		l.style = ui.Style{Fg: darkTextColor, Bg: pickColor(applicationColors, pkg)}
	case origin != profiles.Standard:
		l.style = ui.Style{Fg: darkTextColor, Bg: pickColor(dependencyColors, pkg)}
	case pkg == "" || pkg == "runtime" || strings.HasPrefix(pkg, "internal/runtime"):
		l.style.Bg = runtimeColor
	default:
		l.style.Bg = pickColor(standardColors, pkg)
	}
	return l
}

func pickColor(colors []ui.Color, name string) ui.Color {
	h := fnv.New32a()
	h.Write([]byte(name))
	return colors[h.Sum32()%uint32(len(colors))]
}

// applyStripe darkens every other row a little, which tells frames apart where they lie one on another.
func applyStripe(style ui.Style, depth int) ui.Style {
	if depth%2 == 1 {
		style.Bg = style.Bg.Blend(ui.NewColor(0, 0), 0.06)
	}
	return style
}

// getChangeStyle is red for more and blue for less, in steps that grow with the change.
func getChangeStyle(change float64) ui.Style {
	style, gradient := ui.Style{Fg: textColor, Bg: neutralColor}, increaseColors
	if change < 0 {
		change, gradient = -change, decreaseColors
	}
	for i, threshold := range []float64{0, 0.15, 0.5} {
		if change > threshold {
			style.Bg = gradient[i]
		}
	}
	return style
}
