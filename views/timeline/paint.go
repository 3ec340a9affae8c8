package timeline

import (
	"time"

	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// activityStyle is how an activity is drawn. Each has a shape of its own, so that color never stands alone.
type activityStyle struct {
	name  string
	color ui.Color
	// symbol goes with the color, monoSymbol replaces both, and asciiSymbol is for terminals without Unicode.
	symbol, monoSymbol, asciiSymbol rune
}

var activityStyles = [exectrace.ActivityCount]activityStyle{
	exectrace.Running:   {"running", ui.NewColor(0x5faf5f, 0x5faf5f), '▇', '█', '#'},
	exectrace.Runnable:  {"runnable", ui.NewColor(0xffaf5f, 0xff8700), '▄', '░', '='},
	exectrace.InSyscall: {"syscall", ui.NewColor(0xaf87ff, 0xaf87ff), '▅', 'S', 'S'},
	exectrace.OnNetwork: {"network", ui.NewColor(0x5f87d7, 0x5f87d7), '╌', '╌', '~'},
	exectrace.Blocked:   {"blocked", ui.BorderColor, '·', '·', '.'},
	exectrace.GCWork:    {"GC", ui.NewColor(0x5fafd7, 0x00afd7), '▆', 'G', 'G'},
	exectrace.Stopped:   {"stopped", ui.Red, '┃', '┃', '!'},
}

// The lane backgrounds for a stop-the-world pause and for the cursor's column.
var (
	pauseBackground  = ui.NewColor(0x5f0000, 0xffd7d7)
	cursorBackground = ui.NewColor(0x303030, 0xe4e4e4)
)

func (i activityStyle) getRune(theme ui.Theme) rune {
	switch {
	case theme.ASCII:
		return i.asciiSymbol
	case theme.IsMonochrome:
		return i.monoSymbol
	}
	return i.symbol
}

func (i activityStyle) getStyle() ui.Style { return ui.Style{Fg: i.color} }

func (i activityStyle) formatSwatch(theme ui.Theme) ui.Line {
	return i.getStyle().S(string(i.getRune(theme)))
}

// getBarRune returns a bar for a share above 0. The tallest leaves a gap under the lane above.
func getBarRune(share float64, theme ui.Theme) rune {
	const stepCount = 7
	step := min(stepCount-1, max(0, int(share*stepCount)))
	if theme.ASCII {
		return rune("__--++#"[step])
	}
	return '▁' + rune(step)
}

// drawLane draws each column as what the lane did in it.
func (v *viewer) drawLane(c ui.Canvas, lane *exectrace.Lane) {
	theme, startTotals := c.Theme(), lane.SumDurationsUntil(v.window.from)
	for x := range c.W {
		from, to := v.window.getColumnStart(x), v.window.getColumnStart(x+1)
		endTotals := lane.SumDurationsUntil(to)
		durations := endTotals.Sub(startTotals)
		startTotals = endTotals
		if durations.Sum() > 0 {
			symbol, style := summarizeColumn(durations, to-from, theme)
			if isInterleaved(durations, to-from) && len(lane.SpansBetween(from, to)) > 3 {
				symbol, style = getInterleavedCell(theme)
			}
			c.Set(x, 0, symbol, style)
		}
	}
}

// summarizeColumn sums up a column. Work is never hidden by parked time, however brief: it is then a low bar.
func summarizeColumn(durations exectrace.Durations, width time.Duration, theme ui.Theme) (rune, ui.Style) {
	dominantActivity, busyTime := exectrace.Running, time.Duration(0)
	for a := range exectrace.ActivityCount {
		busyTime += durations[a]
		if isParked(a) {
			busyTime -= durations[a]
		} else if durations[a] > durations[dominantActivity] {
			dominantActivity = a
		}
	}
	switch share := float64(busyTime) / float64(width); {
	case busyTime == 0 && durations[exectrace.OnNetwork] > durations[exectrace.Blocked]:
		dominantActivity = exectrace.OnNetwork
	case busyTime == 0:
		dominantActivity = exectrace.Blocked
	case share < 0.02 && durations[exectrace.OnNetwork] > durations[exectrace.Blocked]:
		// A server's goroutine wakes in nearly every column, and is still on the network nearly all the time.
		return getBarRune(0, theme), activityStyles[exectrace.OnNetwork].getStyle()
	case dominantActivity == exectrace.Running:
		return getBarRune(share, theme), activityStyles[dominantActivity].getStyle()
	case share < 0.5:
		return getBarRune(share*0.8, theme), activityStyles[dominantActivity].getStyle()
	}
	return activityStyles[dominantActivity].getRune(theme), activityStyles[dominantActivity].getStyle()
}

// isInterleaved reports whether a goroutine was both running and runnable for over an eighth of width.
func isInterleaved(durations exectrace.Durations, width time.Duration) bool {
	return min(durations[exectrace.Running], durations[exectrace.Runnable]) > width/8
}

// getInterleavedCell is a fine mix of the colors of running and of queueing.
func getInterleavedCell(theme ui.Theme) (rune, ui.Style) {
	if theme.ASCII {
		return '%', activityStyles[exectrace.Running].getStyle()
	}
	return '▒', ui.Style{Fg: activityStyles[exectrace.Running].color, Bg: activityStyles[exectrace.Runnable].color}
}

// minLabelWidth is how many columns a span needs to carry a name.
const minLabelWidth = 5

// drawSpans draws, over a processor's lane, the spans that are wide enough to be told apart, with their names.
func (v *viewer) drawSpans(c ui.Canvas, lane *exectrace.Lane) {
	for x := 0; x < c.W; x++ {
		s, found := findSpanAt(lane, (v.window.getColumnStart(x)+v.window.getColumnStart(x+1))/2)
		if !found || s.Duration() < 3*v.window.getDuration()/time.Duration(c.W) {
			continue
		}
		start := x
		for x+1 < c.W && (v.window.getColumnStart(x+1)+v.window.getColumnStart(x+2))/2 < s.End {
			x++
		}
		v.drawSpan(c.Sub(start, 0, x+1-start, 1), s)
	}
}

func (v *viewer) drawSpan(c ui.Canvas, s exectrace.Span) {
	i, g := activityStyles[s.Activity], &v.Goroutines[s.Goroutine]
	name := format.AbbreviateFunction(v.RepresentativeFrame(s)).FitToWidth(c.W - 1)
	switch {
	case g.Observer:
		i.color, name = ui.Grey, "profiler"
	case s.Activity == exectrace.GCWork:
		name = v.Reason(s)
		if len(name) >= c.W {
			name = "GC"
		}
	}
	style := ui.Style{Fg: ui.NewColor(0x14161b, 0x0c1410), Bg: i.color}
	if theme := c.Theme(); theme.IsMonochrome {
		style = ui.Plain
		c.FillArea(i.getRune(theme), style)
		c.Set(0, 0, '▏', style)
	} else {
		c.FillArea(' ', style)
		c.Set(0, 0, '▏', ui.Style{Fg: ui.Background, Bg: style.Bg})
	}
	if c.W >= minLabelWidth {
		c.DrawLine(1, 0, style.S(name))
	}
}

// drawGoroutineCount draws how many goroutines were in an activity, scaled to the peak, and returns their mean.
func (v *viewer) drawGoroutineCount(c ui.Canvas, a exectrace.Activity) float64 {
	// The minimum peak keeps one or two goroutines from filling the lane.
	counts, peak := make([]float64, c.W), 8.0
	for x := range counts {
		counts[x] = v.MeanConcurrency(a, v.window.getColumnStart(x), v.window.getColumnStart(x+1))
		peak = max(peak, counts[x])
	}
	for x, count := range counts {
		if count >= 0.005 {
			c.Set(x, 0, getBarRune(count/peak, c.Theme()), activityStyles[a].getStyle())
		}
	}
	return v.MeanConcurrency(a, v.window.from, v.window.to)
}

// drawPauses marks stops of the world in the GC's lane. One that is slight at this zoom is at most a dot.
func (v *viewer) drawPauses(c ui.Canvas) {
	i := activityStyles[exectrace.Stopped]
	v.forEachPause(c.W, func(x int, share float64) {
		if share >= 0.05 {
			c.Set(x, 0, i.getRune(c.Theme()), i.getStyle())
		} else if existingRune, _ := c.At(x, 0); existingRune == ' ' {
			c.Set(x, 0, '·', i.getStyle())
		}
	})
}

// shadePauses tints all lanes in the columns for most of which the world was stopped.
func (v *viewer) shadePauses(c ui.Canvas) {
	v.forEachPause(c.W, func(x int, share float64) {
		if share > 0.5 {
			c.Sub(x, 0, 1, c.H).Restyle(func(s ui.Style) ui.Style { return withBackground(s, pauseBackground) })
		}
	})
}

func (v *viewer) forEachPause(columnCount int, visit func(x int, share float64)) {
	for x := range columnCount {
		from, to := v.window.getColumnStart(x), v.window.getColumnStart(x+1)
		if pauseTime := v.Pauses.SumDurations(from, to).Sum(); pauseTime > 0 {
			visit(x, float64(pauseTime)/float64(to-from))
		}
	}
}

func withBackground(s ui.Style, color ui.Color) ui.Style {
	if s.Bg == 0 {
		s.Bg = color
	}
	return s
}
