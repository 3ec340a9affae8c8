package timeline

import (
	"strings"
	"time"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// formatLongestSpans gives the extremes of the whole timeline, as many as fit.
func (v *viewer) formatLongestSpans(width int) ui.Line {
	line := ui.Muted.S("Longest:")
	for _, category := range []spanCategory{
		{exectrace.Runnable, "wait"}, {exectrace.Running, "run"}, {exectrace.InSyscall, "syscall"},
		{exectrace.Stopped, "pause"},
	} {
		spans := v.LongestSpans(category.activity)
		if len(spans) == 0 {
			continue
		}
		part := ui.Join(ui.Muted.S("  "+category.name+" "),
			activityStyles[category.activity].getStyle().Bold().S(v.formatDuration(spans[0])))
		if spans[0].Goroutine >= 0 && width >= 140 {
			name := format.AbbreviateFunction(v.RepresentativeFrame(spans[0])).FitToWidth(24)
			part = ui.Join(part, ui.Code.S(" "+name+" "))
		}
		if line.Width()+part.Width() <= width {
			line = ui.Join(line, part)
		}
	}
	return line
}

// formatDuration formats a span's length, as a lower bound where the trace holds only part of it.
func (v *viewer) formatDuration(s exectrace.Span) string {
	if v.IsOpenEnded(s) {
		return "≥" + units.FormatDuration(s.Duration())
	}
	return units.FormatDuration(s.Duration())
}

// describeSpan says in a few words what a span is.
func (v *viewer) describeSpan(s exectrace.Span) string {
	duration, reason := v.formatDuration(s), v.Reason(s)
	switch s.Activity {
	case exectrace.Running:
		return "ran " + duration
	case exectrace.Runnable:
		return "waited " + duration + " for a processor"
	case exectrace.InSyscall:
		return "held a thread " + duration + " in a system call"
	case exectrace.OnNetwork:
		return "waited " + duration + " for the network, holding no thread"
	case exectrace.GCWork:
		return reason + " for " + duration
	case exectrace.Stopped:
		return "The world was stopped " + duration + " for " + reason
	}
	if reason == "" {
		return "was parked " + duration
	}
	return "was parked " + duration + " (" + reason + ")"
}

func (v *viewer) drawDetails(c ui.Canvas) {
	divider, c := c.SplitTop(1)
	divider.FillArea('─', ui.Faint)
	v.drawScrollThumb(splitRow(divider).lane)
	c = c.PadSides(1)
	s, found := v.getSelectedSpan()
	if !found {
		c.DrawLine(0, 0, ui.Muted.S(v.describeEmptyLane()))
		return
	}
	if spans := v.LongestSpans(spanCategories[v.categoryIndex].activity); v.spanIndex >= 0 && spans[v.spanIndex] == s {
		divider.DrawLine(0, 0, ui.Accent.F(" longest, %d of %d ", v.spanIndex+1, len(spans)))
	}
	if s.Goroutine < 0 {
		// A pause includes the time that goroutines take to stop, so it matters who was still running.
		c.DrawLines(append([]ui.Line{ui.Strong.S(v.describeSpan(s))}, v.listConcurrentWork(s, "meanwhile", c.H-1)...))
		return
	}
	subject := ui.Join(ui.Muted.F("goroutine %d ", v.Goroutines[s.Goroutine].ID), ui.Strong.S(v.describeSpan(s)))
	lines := []ui.Line{ui.JoinWith("  ", subject, format.Frame(v.RepresentativeFrame(s)))}
	transition := v.describeTransition(s)
	if combinedLine := ui.JoinWith(separator, lines[0], transition); combinedLine.Width() <= c.W {
		lines[0] = combinedLine
	} else if s.Activity != exectrace.Runnable || c.H > 3 {
		lines = append(lines, transition)
	}
	if s.Activity == exectrace.Runnable {
		lines = append(lines, v.listConcurrentWork(s, "instead", c.H-len(lines))...)
	} else {
		lines = append(lines, v.formatStack(s))
	}
	c.DrawLines(lines)
}

// drawScrollThumb shows which part of the timeline is on screen, and moves there on a click.
func (v *viewer) drawScrollThumb(c ui.Canvas) {
	if !v.window.isZoomed() {
		return
	}
	fullWindow := window{from: v.Start, to: v.End, columnCount: max(1, c.W)}
	firstColumn := fullWindow.toColumn(v.window.from)
	c.Sub(firstColumn, 0, fullWindow.toColumn(v.window.to-1)+1-firstColumn, 1).FillArea('━', ui.Accent)
	c.OnClick(func(x, _ int) {
		v.cursorTime = fullWindow.getColumnStart(x)
		v.window.setRange(v.cursorTime-v.window.getDuration()/2, v.window.getDuration())
	})
}

func (v *viewer) describeEmptyLane() string {
	switch {
	case v.goroutine >= 0:
		return "This goroutine did not exist at this moment."
	case v.processor == gcLane:
		return "No GC cycle or pause at this moment."
	}
	return "This processor was idle, or in the scheduler, at this moment."
}

// describeTransition says what led to a wait, or what ended a run.
func (v *viewer) describeTransition(s exectrace.Span) ui.Line {
	lane := &v.Goroutines[s.Goroutine].Lane
	spanIndex := lane.FindSpan(s.Start)
	switch {
	case s.Waker >= 0:
		waker := &v.Goroutines[s.Waker]
		return ui.Join(ui.Muted.F("woken by goroutine %d ", waker.ID), ui.Code.S(waker.RepresentativeFrame.ShortName()))
	case s.Activity == exectrace.Runnable && v.Reason(s) != "":
		return ui.Muted.S("after it " + v.describeStopReason(s))
	case s.Activity == exectrace.Runnable && spanIndex > 0 && lane.Spans[spanIndex-1].Activity == exectrace.InSyscall:
		return ui.Muted.S("after a system call")
	case s.Activity == exectrace.Runnable && spanIndex > 0:
		return ui.Muted.S("after it was woken")
	case s.Activity == exectrace.Runnable && s.Start > v.Start:
		return ui.Muted.S("after it was created")
	case s.Activity == exectrace.Running && spanIndex+1 < len(lane.Spans):
		return ui.Muted.F("on processor %d until it %s", s.Processor, v.describeStopReason(lane.Spans[spanIndex+1]))
	case s.Activity == exectrace.Running && s.End < v.End:
		return ui.Muted.F("on processor %d until it ended", s.Processor)
	}
	return nil
}

// describeStopReason says how a goroutine left its processor for a span.
func (v *viewer) describeStopReason(s exectrace.Span) string {
	switch reason := v.Reason(s); {
	case reason == "preempted":
		return "was preempted"
	case s.Activity == exectrace.Runnable:
		return "yielded"
	case s.Activity == exectrace.InSyscall:
		return "made a system call"
	case s.Activity == exectrace.GCWork:
		return "started a GC assist"
	default:
		return "parked (" + reason + ")"
	}
}

// formatStack formats a span's stack on one line, innermost first, without the runtime's parking.
func (v *viewer) formatStack(s exectrace.Span) (line ui.Line) {
	for _, f := range v.Stack(s) {
		style := ui.Muted
		if f.Origin() >= profiles.Dependency {
			style = ui.Code
		}
		if line != nil || !strings.HasPrefix(f.Function, "runtime.") {
			line = ui.JoinWith(" ‹ ", line, style.S(f.ShortName()))
		}
	}
	return line
}

// listConcurrentWork lists what the processors did during a span.
func (v *viewer) listConcurrentWork(s exectrace.Span, heading string, rowCount int) (lines []ui.Line) {
	capacity := max(1, s.Duration()*time.Duration(len(v.Processors)))
	addLine := func(d time.Duration, style ui.Style, description ui.Line) {
		const meterWidth = 6
		label, share := strings.Repeat(" ", len(heading)+2), float64(d)/float64(capacity)
		if len(lines) == 0 {
			label = heading + ": "
		}
		lines = append(lines, ui.Join(ui.Muted.S(label), chart.FormatMeter(share, meterWidth, style),
			ui.Plain.F(" %5s ", units.Ratio.Format(share)), description))
	}
	usages, idleTime := v.listUsages(s), capacity
	for _, o := range usages {
		idleTime -= o.Time
	}
	// What held the processors for under a hundredth of the wait does not explain it.
	for len(usages) > 0 && usages[len(usages)-1].Time < capacity/100 {
		usages = usages[:len(usages)-1]
	}
	// Time that no goroutine had is listed in its position by size.
	for len(lines) < rowCount && (len(usages) > 0 || idleTime > capacity/100) {
		if len(usages) == 0 || idleTime > max(usages[0].Time, capacity/100) {
			addLine(idleTime, ui.Muted, ui.Muted.S(v.describeIdleTime(s)))
			idleTime = 0
			continue
		}
		addLine(usages[0].Time, activityStyles[usages[0].Activity].getStyle(), formatUsage(usages[0]))
		usages = usages[1:]
	}
	return lines
}

func (v *viewer) describeIdleTime(s exectrace.Span) string {
	if pauseTime := v.Pauses.SumDurations(s.Start, s.End).Sum(); pauseTime > s.Duration()/10 {
		return "nothing: the world was stopped for " + units.FormatDuration(pauseTime)
	}
	return "nothing: idle, scheduling or descheduled by the OS"
}

func formatUsage(o exectrace.ProcessorUsage) ui.Line {
	details := ui.Muted.F("  %s, longest run %s", units.FormatCount(o.Goroutines, "goroutine"),
		units.FormatDuration(o.LongestRun))
	switch {
	case o.Observer:
		return ui.Muted.S("the profiler")
	case o.Activity == exectrace.GCWork:
		return ui.Join(ui.Plain.S("GC"), details)
	case o.Activity == exectrace.InSyscall:
		return ui.Join(ui.Plain.S("syscalls of "), ui.Code.S(o.RepresentativeFrame.ShortName()), details)
	}
	return ui.Join(ui.Code.S(o.RepresentativeFrame.ShortName()), details)
}
