package chart

import (
	"cmp"
	"math"
	"slices"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/ui"
)

// Plot is some series of one unit against time.
type Plot struct {
	Unit units.Unit
	// Layers are drawn in order, so the highest comes first.
	Layers []Layer
	Levels []Level
	// MinTop is the minimum top of the scale, so that noise is not magnified.
	MinTop     float64
	IsLogScale bool
	// PercentBase, where set, labels the axis in percent of it.
	PercentBase float64
}

// Layer is one series.
type Layer struct {
	Name   string
	Points []history.Point
	Color  ui.Color
	// IsLine draws only the outline.
	IsLine bool
	// ColorByLevel colors each column by the highest level with IsAlert that it reaches.
	ColorByLevel bool
	// HideZero is for a layer, such as errors, that should catch the eye only when there is some.
	HideZero bool
}

// Level is a dashed line, such as a threshold or a limit. One that is off the scale is not drawn.
type Level struct {
	Value   float64
	Name    string
	Color   ui.Color
	IsAlert bool
}

// gutterWidth is the width of the axis with its labels.
const gutterWidth = 6

// Draw draws the plot over the view context's window, with its axis on the left.
func (p Plot) Draw(c ui.Canvas, s *ui.ViewContext) {
	margin, area := c.SplitLeft(gutterWidth)
	if area.W == 0 || area.H == 0 {
		return
	}
	timeAxis, peak := newAxis(s, area.W), p.MinTop
	layers := make([][]bar, len(p.Layers))
	for i, layer := range p.Layers {
		layers[i] = timeAxis.buildBars(layer.Points)
		for _, b := range layers[i] {
			peak = max(peak, b.high)
		}
	}
	valueScale := newLinearScale(peak, p.Unit)
	if p.PercentBase > 0 {
		valueScale.top = newLinearScale(peak/p.PercentBase, units.Ratio).top * p.PercentBase
	}
	if p.IsLogScale {
		valueScale = newLogScale(peak, area.H)
	}
	p.drawAreas(area, layers, valueScale)
	levels := valueScale.filterLevels(p.Levels)
	drawLevels(area, levels, valueScale)
	for i, layer := range p.Layers {
		if layer.IsLine {
			drawLine(area, layers[i], valueScale, layer.Color)
		}
	}
	p.drawAxis(margin, valueScale, levels)
	timeAxis.drawMarks(area, s)
}

var partialBlocks = []rune(" ▁▂▃▄▅▆▇█")

// findFrontLayerIndex returns the index of the last layer that is an area.
func (p Plot) findFrontLayerIndex() (frontIndex int) {
	for i, layer := range p.Layers {
		if !layer.IsLine {
			frontIndex = i
		}
	}
	return frontIndex
}

func (p Plot) drawAreas(area ui.Canvas, layers [][]bar, valueScale scale) {
	frontIndex, maxRows := p.findFrontLayerIndex(), make([]int, len(layers))
	for i := range layers {
		for _, b := range layers[i] {
			maxRows[i] = max(maxRows[i], area.H-valueScale.toRow(b.high, area.H))
		}
	}
	// backgroundColors holds the color that fills each cell of a column so far.
	background := make([]ui.Color, area.H)
	for x := range area.W {
		clear(background)
		for i, layer := range p.Layers {
			b := layers[i][x]
			if layer.IsLine || !b.isMeasured || layer.HideZero && b.high == 0 {
				continue
			}
			col := column{area, x, background, p.getColor(layer, b.low), getLayerShade(frontIndex - i), maxRows[i]}
			if b.low < b.high {
				col.drawRange(valueScale.toHeight(b.high))
			}
			col.fillColumn(valueScale.toHeight(b.low))
		}
	}
}

// getLayerShade tells layers apart, from the front, where there is no color.
func getLayerShade(depth int) rune { return []rune("█▒░")[min(2, depth)] }

func (p Plot) getColor(layer Layer, value float64) ui.Color {
	color, highestLevel := layer.Color, 0.0
	for _, level := range p.Levels {
		if layer.ColorByLevel && level.IsAlert && value >= level.Value && level.Value > highestLevel {
			color, highestLevel = level.Color, level.Value
		}
	}
	return color
}

// column is one layer's bar at one position.
type column struct {
	area             ui.Canvas
	x                int
	backgroundColors []ui.Color
	color            ui.Color
	// shade tells layers apart where there is no color.
	shade rune
	// peakRowCount is the rows that the layer reaches at its peak, where its color is fullest.
	peakRowCount int
}

// mutedColors replaces the gradient on 256-color terminals, where text colors are too bright as a fill.
var mutedColors = map[ui.Color]ui.Color{
	ui.Blue: ui.NewColor(0x5f87af, 0x5f87d7), ui.Cyan: ui.NewColor(0x5fafaf, 0x5fafaf),
	ui.Purple: ui.NewColor(0xaf87d7, 0xaf87d7),
	ui.Yellow: ui.NewColor(0xd7af5f, 0xd7af5f), ui.Red: ui.NewColor(0xd75f5f, 0xff8787),
}

// drawRange draws the range that a value is only known to lie in.
func (c column) drawRange(height float64) {
	for row := range int(math.Ceil(height*float64(c.area.H) - 1e-9)) {
		if y := c.area.H - 1 - row; c.backgroundColors[y] == 0 {
			c.area.Set(c.x, y, '░', ui.Style{Fg: c.color})
		}
	}
}

// fillColumn draws a bar that fades towards its foot. A measured zero is a sliver, so that it differs from a gap.
func (c column) fillColumn(height float64) {
	rowCount, theme := c.area.H, c.area.Theme()
	eighthTotal := max(1, int(math.Round(height*float64(rowCount*8))))
	for row := 0; row*8 < eighthTotal; row++ {
		y, eighthCount := rowCount-1-row, min(8, eighthTotal-row*8)
		color := c.color.Blend(ui.Background, 0.05+0.55*(1-float64(row+1)/float64(max(c.peakRowCount, row+1))))
		if theme.Is256Color {
			color = cmp.Or(mutedColors[c.color], c.color)
		}
		switch {
		case eighthCount < 8 && (theme.IsMonochrome || theme.ASCII) && c.backgroundColors[y] != 0:
		case eighthCount < 8:
			c.area.Set(c.x, y, partialBlocks[eighthCount], ui.Style{Fg: color, Bg: c.backgroundColors[y]})
		case theme.IsMonochrome || theme.ASCII:
			c.backgroundColors[y] = color
			c.area.Set(c.x, y, c.shade, ui.Style{Fg: color})
		default:
			// A background fills the cell in every font, where a full block may leave seams.
			c.backgroundColors[y] = color
			c.area.Set(c.x, y, '█', ui.Style{Fg: color, Bg: color})
		}
	}
}

// drawOverlay draws part of a line, keeping the color of a bar that it crosses. It yields to a bar's top.
func drawOverlay(area ui.Canvas, x, y int, r rune, color ui.Color) {
	background, style := area.At(x, y)
	switch {
	case background == ' ' || background == '░' || background == '╌' || area.Theme().ASCII && background == '-':
		area.Set(x, y, r, ui.Style{Fg: color, Bg: style.Bg})
	case background == '█' && !area.Theme().IsMonochrome:
		area.Set(x, y, r, ui.Style{Fg: ui.Background, Bg: style.Bg})
	}
}

func drawLevels(area ui.Canvas, levels []Level, valueScale scale) {
	for _, level := range levels {
		y, color := valueScale.toRow(level.Value, area.H), level.Color
		if !area.Theme().Is256Color {
			color = color.Blend(ui.Background, 0.35)
		}
		for x := range area.W {
			drawOverlay(area, x, y, '╌', color)
		}
		if level.Name != "" && area.W >= 3*len(level.Name) {
			for x, r := range " " + level.Name + " " {
				style := ui.Style{Fg: level.Color}
				if _, background := area.At(x, y); background.Bg != 0 {
					style = ui.Style{Fg: ui.Background, Bg: background.Bg}
				}
				area.Set(x, y, r, style)
			}
		}
	}
}

// drawLine omits vertical connectors, which would hide the bars under a volatile series.
func drawLine(area ui.Canvas, bars []bar, valueScale scale, color ui.Color) {
	for x, b := range bars {
		if b.isMeasured {
			y := valueScale.toRow(b.high, area.H)
			drawOverlay(area, x, y, '─', color)
		}
	}
}

// drawAxis labels the levels first, and then such of the scale's own ticks as have a row to themselves.
func (p Plot) drawAxis(margin ui.Canvas, valueScale scale, levels []Level) {
	labels, line := margin.SplitLeft(gutterWidth - 1)
	line.FillArea('│', ui.Faint)
	isRowLabeled := make([]bool, margin.H)
	formatLabel := func(v float64, style ui.Style) {
		if y := valueScale.toRow(v, margin.H); !isRowLabeled[y] {
			isRowLabeled[y] = true
			text := formatAxisLabel(v, p.Unit)
			if p.PercentBase > 0 {
				text = formatAxisLabel(v/p.PercentBase, units.Ratio)
			}
			labels.DrawRightAligned(y, style.S(text))
			line.Set(0, y, '┤', ui.Faint)
		}
	}
	ticks := valueScale.listTicks(margin.H)
	for _, level := range slices.Backward(levels) {
		formatLabel(level.Value, ui.Style{Fg: level.Color})
	}
	for _, tick := range ticks {
		formatLabel(tick, ui.Muted)
	}
}
