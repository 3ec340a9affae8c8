package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// delayPanel is who waited for a processor in one trace.
type delayPanel struct {
	summary *exectrace.Summary
	delays  map[string]float64
}

func getNewestTrace(s *ui.ViewContext) (history.TraceSample, bool) {
	traces := s.Target.Traces()
	if len(traces) == 0 {
		return history.TraceSample{}, false
	}
	return traces[len(traces)-1], true
}

func (w *delayPanel) updatePanel(trace *exectrace.Summary) {
	if w.summary == trace {
		return
	}
	*w = delayPanel{trace, map[string]float64{}}
	if trace.SchedDelay == nil {
		return
	}
	column := trace.SchedDelay.TypeIndex("delay")
	for _, sample := range trace.SchedDelay.Samples {
		w.delays[stacks.New(trace.SchedDelay.Stack(sample), "").Owner().ShortName()] += float64(sample.Values[column])
	}
}

func (w *delayPanel) drawPanel(c ui.Canvas, s *ui.ViewContext) {
	trace, hasTrace := getNewestTrace(s)
	if !hasTrace {
		drawRunnable(c, s)
		return
	}
	w.updatePanel(trace.Summary)
	content := c.DrawBox(ui.Box{
		Title: ui.Plain.S("Scheduler delay"), CornerLabel: ui.Muted.S("in " + units.FormatDuration(trace.Duration)),
		Footer:   format.Source(s.Target.Snapshot, history.Source(event.Trace), trace.At),
		Footnote: ui.FormatKeyHint("enter", "timeline"),
	})
	drawRanking(content.PadSides(1), w.delays, units.Nanoseconds, "No goroutine of the service waited")
}

// runnableWindow gathers enough samples to see goroutines that are seldom caught running.
const runnableWindow = 15 * time.Second

// drawRunnable replaces a trace: stacks show who runs or queues, though not for how long.
func drawRunnable(c ui.Canvas, s *ui.ViewContext) {
	samples := s.Target.GoroutineSamples(runnableWindow)
	box := ui.Box{Title: ui.Plain.S("Running or runnable")}
	if len(samples) == 0 {
		c.DrawBox(box).DrawCentered(format.ExplainMissingData(s, event.Goroutines)...)
		return
	}
	meanCounts := map[string]float64{}
	isRunning := func(stack *stacks.Stack) bool { return stack.State == stacks.Running }
	for _, sample := range samples {
		for _, group := range sample.FilterGroups(isRunning) {
			meanCounts[group.Stack.Owner().ShortName()] += float64(group.Count) / float64(len(samples))
		}
	}
	box.Footer = ui.Muted.S("mean of " + units.FormatCount(len(samples), "sample"))
	drawRanking(c.DrawBox(box).PadSides(1), meanCounts, units.Count, "No goroutine was sampled running")
}

func drawRanking(c ui.Canvas, valueByFunction map[string]float64, unit units.Unit, emptyText string) {
	functions := slices.SortedFunc(maps.Keys(valueByFunction), func(a, b string) int {
		return cmp.Or(cmp.Compare(valueByFunction[b], valueByFunction[a]), cmp.Compare(a, b))
	})
	if len(functions) == 0 {
		c.DrawCentered(ui.Muted.S(emptyText))
	}
	for y, function := range functions[:min(len(functions), c.H)] {
		valueCanvas, labelCanvas := c.Row(y).SplitLeft(7)
		valueCanvas.DrawRightAligned(0, ui.Strong.S(unit.Format(valueByFunction[function])))
		labelCanvas.DrawLine(1, 0, ui.JoinWith(" ",
			chart.FormatMeter(valueByFunction[function]/valueByFunction[functions[0]], (c.W-24)/3, ui.Accent),
			ui.Code.S(function)))
	}
}
