package timeline

import (
	"slices"
	"time"

	"github.com/workbench/workbench/profiles/exectrace"
)

// viewer is one timeline with the user's position in it.
type viewer struct {
	*exectrace.Timeline
	window   window
	laneList laneList

	// The cursor is at a moment, on a goroutine's lane or, where goroutine is -1, on a processor's, or above
	// those on the GC's.
	cursorTime time.Duration
	goroutine  int32
	processor  int
	// firstProcessor and firstGoroutine are the first lanes in view, and pageSize the number of goroutines' lanes.
	firstProcessor, firstGoroutine, pageSize int

	// categoryIndex indexes spanCategories, and spanIndex its spans. spanIndex is -1 before the first.
	categoryIndex, spanIndex int
	// usages is what held the processors during usageSpan.
	usageSpan exectrace.Span
	usages    []exectrace.ProcessorUsage
}

// gcLane stands in place of a processor's number.
const gcLane = -1

// spanCategory is a list of spans to step through, longest first.
type spanCategory struct {
	activity exectrace.Activity
	name     string
}

var spanCategories = []spanCategory{
	{exectrace.Runnable, "wait for a processor"}, {exectrace.Running, "run"}, {exectrace.InSyscall, "system call"},
	{exectrace.GCWork, "GC assist"}, {exectrace.Stopped, "stop-the-world pause"},
}

// newViewer shows the whole timeline, with the cursor on the worst wait. It is heavy enough for the background.
func newViewer(t *exectrace.Timeline) *viewer {
	v := &viewer{Timeline: t, laneList: newLaneList(t), cursorTime: t.Start, goroutine: -1, processor: gcLane,
		spanIndex: -1}
	v.window = window{minTime: t.Start, maxTime: t.End, from: t.Start, to: t.End, columnCount: 1}
	if runnableSpans := t.LongestSpans(exectrace.Runnable); len(runnableSpans) > 0 {
		v.selectSpan(runnableSpans[0])
	}
	return v
}

func (v *viewer) listGoroutineLanes() []int32 { return v.laneList.listLanes(v.window, v.goroutine) }

// getSelectedLane returns the lane under the cursor.
func (v *viewer) getSelectedLane() *exectrace.Lane {
	switch {
	case v.goroutine >= 0:
		return &v.Goroutines[v.goroutine].Lane
	case v.processor == gcLane:
		return &v.Pauses
	}
	return &v.Processors[v.processor]
}

// getSelectedSpan returns the span under the cursor.
func (v *viewer) getSelectedSpan() (exectrace.Span, bool) {
	if s, found := findSpanAt(v.getSelectedLane(), v.cursorTime); found || v.getSelectedLane() != &v.Pauses {
		return s, found
	}
	return findSpanAt(&v.MarkLane, v.cursorTime)
}

func findSpanAt(lane *exectrace.Lane, at time.Duration) (exectrace.Span, bool) {
	if i := lane.FindSpan(at); i < len(lane.Spans) && lane.Spans[i].Start <= at {
		return lane.Spans[i], true
	}
	return exectrace.Span{}, false
}

// selectSpan puts the cursor on a span.
func (v *viewer) selectSpan(s exectrace.Span) {
	v.cursorTime, v.goroutine, v.processor = s.Start+s.Duration()/2, s.Goroutine, gcLane
	v.laneList.focusedGoroutine = s.Goroutine
}

// selectRequest puts the cursor on a request's goroutine, and zooms to the request. It ignores nil.
func (v *viewer) selectRequest(request *exectrace.Request) {
	index := slices.IndexFunc(v.Goroutines, func(g exectrace.GoroutineLane) bool {
		return request != nil && g.ID == request.Goroutine
	})
	if index >= 0 && request.Start < v.End {
		span := exectrace.Span{Start: request.Start, End: min(v.End, request.Start+request.Duration),
			Goroutine: int32(index)}
		v.selectSpan(span)
		v.window.fitRange(span.Start, span.End)
	}
}

// goToSpan steps through the span category, and zooms to the span.
func (v *viewer) goToSpan(delta int) bool {
	spans := v.LongestSpans(spanCategories[v.categoryIndex].activity)
	if len(spans) == 0 {
		return false
	}
	v.spanIndex = min(max(v.spanIndex+delta, 0), len(spans)-1)
	v.selectSpan(spans[v.spanIndex])
	v.window.fitRange(spans[v.spanIndex].Start, spans[v.spanIndex].End)
	return true
}

// moveDown moves through the lanes: the GC's, the processors' and the goroutines'.
func (v *viewer) moveDown(delta int) {
	laneIndexes, row := v.listGoroutineLanes(), v.processor
	if v.goroutine >= 0 {
		row = len(v.Processors) + slices.Index(laneIndexes, v.goroutine)
	}
	row = min(max(row+delta, gcLane), len(v.Processors)+len(laneIndexes)-1)
	if row < len(v.Processors) {
		v.goroutine, v.processor = -1, row
	} else {
		v.goroutine = laneIndexes[row-len(v.Processors)]
	}
}

// moveToAdjacentSpan moves to the next span in a direction. Spans too short to see are passed a column at a time.
func (v *viewer) moveToAdjacentSpan(delta int) {
	lane, column := v.getSelectedLane(), v.window.toColumn(v.cursorTime)
	nextIndex := lane.FindSpan(v.cursorTime)
	if _, isOnSpan := findSpanAt(lane, v.cursorTime); delta < 0 || isOnSpan {
		nextIndex += delta
	}
	if delta > 0 {
		nextIndex = max(nextIndex, lane.FindSpan(v.window.getColumnStart(column+1)))
	} else if previousColumnEnd := v.window.getColumnStart(column) - 1; nextIndex > lane.FindSpan(previousColumnEnd) {
		nextIndex = lane.FindSpan(previousColumnEnd)
	}
	if nextIndex < 0 || nextIndex >= len(lane.Spans) {
		return
	}
	s := lane.Spans[nextIndex]
	v.cursorTime = s.Start
	if delta < 0 && s.Start < v.window.from {
		v.cursorTime = s.End - 1
	}
	v.window.panToInclude(v.cursorTime)
}

// selectColumn puts the cursor on the span of the cursor's lane that best explains a column.
func (v *viewer) selectColumn(column int) {
	from, to := v.window.getColumnStart(column), v.window.getColumnStart(column+1)
	v.cursorTime = from + (to-from)/2
	var maxOverlap time.Duration
	for _, s := range v.getSelectedLane().SpansBetween(from, to) {
		if overlap := min(s.End, to) - max(s.Start, from); !isParked(s.Activity) && overlap > maxOverlap {
			maxOverlap, v.cursorTime = overlap, max(s.Start, from)+overlap/2
		}
	}
}

// panWindow moves the window, and the cursor with it, by a share of its length.
func (v *viewer) panWindow(share float64) {
	from := v.window.from
	v.window.setRange(from+time.Duration(share*float64(v.window.getDuration())), v.window.getDuration())
	v.cursorTime += v.window.from - from
}

// zoomWindow keeps the cursor in view.
func (v *viewer) zoomWindow(factor float64, anchorTime time.Duration) {
	v.window.zoom(factor, anchorTime)
	v.cursorTime = min(max(v.cursorTime, v.window.from), v.window.to-1)
}

// listUsages lists what held the processors during a span.
func (v *viewer) listUsages(s exectrace.Span) []exectrace.ProcessorUsage {
	if s != v.usageSpan {
		v.usageSpan, v.usages = s, v.ListProcessorUsage(s.Start, s.End)
	}
	return v.usages
}

func isParked(a exectrace.Activity) bool { return a == exectrace.Blocked || a == exectrace.OnNetwork }
