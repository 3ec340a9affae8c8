package ui

import (
	"testing"

	"charm.land/lipgloss/v2"
)

// BenchmarkCanvas fills and renders 160x45 cells, in runs of eight of one color, with Surface and with Lip Gloss.
func BenchmarkCanvas(b *testing.B) {
	const width, height = 160, 45
	colors := []Color{Blue, Grey, Red}
	b.Run("surface", func(b *testing.B) {
		var surface Surface
		for b.Loop() {
			c := surface.BeginFrame(width, height, Theme{})
			for i := range width * height {
				c.Set(i%width, i/width, 'x', Style{Fg: colors[i/8%len(colors)]})
			}
			surface.Render()
		}
	})
	b.Run("lipgloss", func(b *testing.B) {
		canvas := lipgloss.NewCanvas(width, height)
		cell := *canvas.CellAt(0, 0)
		cell.Content = "x"
		for b.Loop() {
			canvas.Clear()
			for i := range width * height {
				cell.Style.Fg = colors[i/8%len(colors)].resolveColor(Theme{})
				canvas.SetCell(i%width, i/width, &cell)
			}
			canvas.Render()
		}
	})
}
