package chart

import (
	"math"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/views/ui"
)

// FormatSparkline is a chart one line high, from zero, of the last values that fit. NaN is a gap.
func FormatSparkline(values []float64, width int, style ui.Style) ui.Line {
	values = values[max(0, len(values)-max(0, width)):]
	symbols, peak := slices.Repeat([]rune{' '}, max(0, width-len(values))), 0.0
	for _, v := range values {
		if v > peak {
			peak = v
		}
	}
	for _, v := range values {
		switch {
		case math.IsNaN(v):
			symbols = append(symbols, ' ')
		case v <= 0 || math.IsInf(peak, 0):
			symbols = append(symbols, partialBlocks[1])
		default:
			// The last eighth stays empty, so that the rows of a table stand apart.
			symbols = append(symbols, partialBlocks[1+int(math.Ceil(v/peak*5))])
		}
	}
	return style.S(string(symbols))
}

// FormatMeter is a bar that is a share full. Anything above nothing shows.
func FormatMeter(share float64, width int, style ui.Style) ui.Line {
	width, filledWidth := max(0, width), 0
	if share > 0 {
		filledWidth = min(width, max(1, int(math.Round(min(1, share)*float64(width)))))
	}
	return ui.Join(style.S(strings.Repeat("━", filledWidth)), ui.Faint.S(strings.Repeat("─", width-filledWidth)))
}

// Segment is one part of a whole.
type Segment struct {
	Name  string
	Value float64
	Color ui.Color
}

// partShades tell parts apart where there is no color.
var partShades = []rune("█▒▄░▂·")

// FormatSwatch returns the symbol of the i-th part of a stacked bar.
func FormatSwatch(i int, part Segment, theme ui.Theme) ui.Line {
	symbol := '■'
	if theme.IsMonochrome {
		symbol = partShades[i%len(partShades)]
	}
	return ui.Style{Fg: part.Color}.S(string(symbol))
}

// DrawStackedBar draws parts end to end across the first row.
func DrawStackedBar(c ui.Canvas, parts []Segment) {
	var total, cumulativeValue float64
	for _, part := range parts {
		total += part.Value
	}
	for i, part := range parts {
		if total <= 0 {
			return
		}
		startX := int(math.Round(cumulativeValue / total * float64(c.W)))
		cumulativeValue += part.Value
		symbol := '▆'
		if c.Theme().IsMonochrome {
			symbol = partShades[i%len(partShades)]
		}
		c.Sub(startX, 0, int(math.Round(cumulativeValue/total*float64(c.W)))-startX, 1).FillArea(symbol,
			ui.Style{Fg: part.Color})
	}
}

// BuildProgressBar returns the parts of a checklist, for DrawStackedBar.
func BuildProgressBar(t checklist.ItemCounts) []Segment {
	return []Segment{
		{Value: float64(t.Fail), Color: ui.Red}, {Value: float64(t.Warn), Color: ui.Yellow},
		{Value: float64(t.Pass), Color: ui.Green},
		{Value: float64(t.Manual), Color: ui.Blue},
		{Value: float64(t.UnknownCount + t.WaivedCount), Color: ui.BorderColor},
	}
}
