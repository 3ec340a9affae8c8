package chart

import (
	"math"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/ui"
)

// heatRamp lies on the 256-color cube, so that it keeps its order on every terminal.
var heatRamp = []ui.Color{
	ui.NewColor(0x303030, 0xe4e4e4), ui.NewColor(0x005f87, 0xafd7ff), ui.NewColor(0x0087af, 0x5fafff),
	ui.NewColor(0x00afd7, 0x0087d7), ui.NewColor(0x87d7ff, 0x005f87),
}

// DrawHeat draws the card as a heat map: how the durations of each moment were spread.
func (card Card) DrawHeat(c ui.Canvas, s *ui.ViewContext, latencies []history.Latency) {
	card.CornerLabel = ui.Muted.S("few ")
	for step := 0.0; step <= 1; step += 0.25 {
		symbol, style := getHeatCell(step, c.Theme())
		if symbol == '█' && !c.Theme().IsMonochrome {
			symbol = '■'
		}
		card.CornerLabel = ui.Join(card.CornerLabel, ui.Style{Fg: style.Fg}.S(string(symbol)))
	}
	card.CornerLabel = ui.Join(card.CornerLabel, ui.Muted.S(" most"))
	content := card.drawFrame(c)
	margin, area := content.SplitLeft(gutterWidth)
	if len(latencies) == 0 || area.W == 0 || area.H == 0 {
		content.DrawCentered(card.Placeholder...)
		return
	}
	timeAxis, peak := newAxis(s, area.W), card.MinTop
	for _, l := range latencies {
		if n := len(l.Histogram); n > 0 && l.At.After(timeAxis.start) {
			peak = max(peak, l.Histogram[n-1].Low*1.0001)
		}
	}
	valueScale := newLogScale(peak, 2*area.H)
	levels := valueScale.filterLevels(card.Levels)
	drawLevels(area, levels, valueScale)
	for x, counts := range countByCell(latencies, timeAxis, valueScale, area.H) {
		total := 0.0
		for _, n := range counts {
			total += n
		}
		for y, n := range counts {
			if n > 0 {
				// The tail is what matters, so a share of one in a thousand must still show.
				symbol, style := getHeatCell(1+math.Log10(n/total)/3, c.Theme())
				area.Set(x, y, symbol, style)
			}
		}
	}
	card.drawAxis(margin, valueScale, levels)
	timeAxis.drawMarks(area, s)
	card.drawTime(c, s)
}

// countByCell counts observations by column and row. A bucket that is taller than a row is shared evenly.
func countByCell(latencies []history.Latency, timeAxis axis, valueScale scale, rowCount int) [][]float64 {
	columns := make([][]float64, timeAxis.columnCount)
	for i, l := range latencies {
		var maxExtension time.Duration
		if i == len(latencies)-1 {
			maxExtension = maxSampleLag
		}
		firstColumn, lastColumn := timeAxis.getColumnRange(l.At, l.Span, maxExtension)
		if firstColumn > lastColumn {
			continue
		}
		counts := make([]float64, rowCount)
		for _, bucket := range l.Histogram {
			topRow, bottomRow := valueScale.toRow(bucket.High, rowCount), valueScale.toRow(bucket.Low*1.0001, rowCount)
			for y := topRow; y <= bottomRow; y++ {
				counts[y] += float64(bucket.Count) / float64(bottomRow-topRow+1)
			}
		}
		for x := firstColumn; x <= lastColumn; x++ {
			if columns[x] == nil {
				columns[x] = make([]float64, rowCount)
			}
			for y, n := range counts {
				columns[x][y] += n
			}
		}
	}
	return columns
}

func getHeatCell(level float64, theme ui.Theme) (rune, ui.Style) {
	step := min(len(heatRamp)-1, max(0, int(level*float64(len(heatRamp)))))
	if theme.IsMonochrome || theme.ASCII {
		return []rune("·░▒▓█")[step], ui.Style{Fg: heatRamp[max(1, step)]}
	}
	color := heatRamp[step]
	if step == 0 && !theme.Is256Color {
		color = heatRamp[1].Blend(ui.Background, 0.5)
	}
	return '█', ui.Style{Fg: color, Bg: color}
}
