package timeline

import (
	"math/bits"
	"time"
)

// minWindow is about what a trace's clock can tell apart across a screen.
const minWindow = 2 * time.Microsecond

// window is the stretch of a timeline that is on screen.
type window struct {
	// minTime and maxTime bound the timeline.
	minTime, maxTime time.Duration
	from, to         time.Duration
	// columnCount is at least 1.
	columnCount int
}

func (w *window) getDuration() time.Duration { return w.to - w.from }

func (w *window) isZoomed() bool { return w.from > w.minTime || w.to < w.maxTime }

// getColumnStart returns when a column begins.
func (w *window) getColumnStart(column int) time.Duration {
	high, low := bits.Mul64(uint64(w.getDuration()), uint64(column))
	offset, _ := bits.Div64(high, low, uint64(w.columnCount))
	return w.from + time.Duration(offset)
}

// toColumn returns the column that holds a moment, or the nearest.
func (w *window) toColumn(at time.Duration) int {
	column := min(w.columnCount-1, max(0, int(float64(at-w.from)/float64(w.getDuration())*float64(w.columnCount))))
	if column < w.columnCount-1 && at >= w.getColumnStart(column+1) {
		column++
	}
	return column
}

// setRange shows a length of time from a moment on, as nearly as the timeline allows.
func (w *window) setRange(from, duration time.Duration) {
	duration = min(max(duration, minWindow), w.maxTime-w.minTime)
	w.from = min(max(from, w.minTime), w.maxTime-duration)
	w.to = w.from + duration
}

// zoom multiplies the length, and keeps a moment where it is on screen.
func (w *window) zoom(factor float64, anchorTime time.Duration) {
	duration := min(max(time.Duration(float64(w.getDuration())*factor), minWindow), w.maxTime-w.minTime)
	w.setRange(anchorTime-time.Duration(float64(anchorTime-w.from)*float64(duration)/float64(w.getDuration())),
		duration)
}

// fitRange shows a stretch with some time on either side.
func (w *window) fitRange(from, to time.Duration) {
	duration := max(minWindow, (to-from)*3/2)
	w.setRange(from-(duration-(to-from))/2, duration)
}

// panToInclude pans, if need be, to bring a moment well into view.
func (w *window) panToInclude(at time.Duration) {
	if at < w.from {
		w.setRange(at-w.getDuration()/4, w.getDuration())
	} else if at >= w.to {
		w.setRange(at-w.getDuration()*3/4, w.getDuration())
	}
}

// chooseTickInterval returns the round step that puts marks at least some columns apart.
func (w *window) chooseTickInterval(minSpacing int) time.Duration {
	minInterval := w.getDuration() / time.Duration(w.columnCount) * time.Duration(minSpacing)
	for power := time.Duration(1); ; power *= 10 {
		for _, step := range []time.Duration{power, 2 * power, 5 * power} {
			if step >= minInterval || step >= w.getDuration() {
				return step
			}
		}
	}
}
