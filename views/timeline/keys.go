package timeline

import (
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func (v *viewer) listKeys(s *ui.ViewContext) []ui.Binding {
	goToSpan := func(delta int) {
		if !v.goToSpan(delta) {
			s.ShowNotice("This trace has no " + spanCategories[v.categoryIndex].name)
		}
	}
	keys := []ui.Binding{
		ui.Bind("w", "worst", "the next longest "+spanCategories[v.categoryIndex].name, func() { goToSpan(1) }),
		ui.Bind("W", "", "the previous one", func() { goToSpan(-1) }),
		ui.Bind("m", "longest…", "go to the longest runs, system calls or pauses", func() {
			v.pickCategory(s, goToSpan)
		}),
		ui.Bind("+ =", "zoom", "zoom in", func() { v.zoomWindow(0.5, v.cursorTime) }),
		ui.Bind("-", "out", "zoom out", func() { v.zoomWindow(2, v.cursorTime) }),
	}
	filterKeys := v.laneList.search.Keys(s, "filter", func(delta int) {
		if delta == 0 {
			// The goroutine under the cursor would stay listed.
			v.goroutine, delta = -1, len(v.Processors)-v.processor
		}
		v.moveDown(delta)
	})
	keys = slices.Concat(keys, v.bindSpanKeys(s), filterKeys)
	if v.window.isZoomed() {
		keys = append(keys, ui.Bind("esc", "whole", "show the whole trace", func() {
			v.window.setRange(v.Start, v.End-v.Start)
		}))
	}
	return append(keys,
		ui.Bind("o", "order", "order goroutines another way", func() {
			v.laneList.ordering, v.laneList.focusedGoroutine = (v.laneList.ordering+1)%len(orderings), -1
			v.goroutine, v.processor, v.firstGoroutine = -1, gcLane, 0
		}),
		ui.Bind("a", "", "also the runtime's goroutines, and parked ones", func() {
			v.laneList.includeAll = !v.laneList.includeAll
		}),
		ui.Bind("f", "flame", "the waits as flame graphs", func() {
			s.Open(ui.Focus{Screen: diagnosis.OnFlame, Profile: event.Trace})
		}),
		ui.Bind("right l", "", "the next span", func() { v.moveToAdjacentSpan(1) }),
		ui.Bind("left h", "", "the previous span", func() { v.moveToAdjacentSpan(-1) }),
		ui.Bind("> shift+right", "", "pan to later", func() { v.panWindow(0.25) }),
		ui.Bind("< shift+left", "", "pan to earlier", func() { v.panWindow(-0.25) }),
		ui.Bind("down j", "", "the lane below", func() { v.moveDown(1) }),
		ui.Bind("up k", "", "the lane above", func() { v.moveDown(-1) }),
		ui.Bind("pgdown ctrl+d ctrl+f", "", "a page down", func() { v.moveDown(v.pageSize) }),
		ui.Bind("pgup ctrl+u ctrl+b", "", "a page up", func() { v.moveDown(-v.pageSize) }),
		ui.Bind("g home", "", "to the first lane", func() { v.goroutine, v.processor = -1, gcLane }),
		ui.Bind("G end", "", "to the last lane", func() { v.moveDown(len(v.Processors) + len(v.Goroutines) + 1) }),
	)
}

// bindSpanKeys act on the span under the cursor.
func (v *viewer) bindSpanKeys(s *ui.ViewContext) []ui.Binding {
	span, found := v.getSelectedSpan()
	if !found {
		return nil
	}
	keys := []ui.Binding{ui.Bind("enter", "", "zoom to the span", func() {
		v.window.fitRange(span.Start, span.End)
		v.cursorTime = span.Start + span.Duration()/2
	})}
	if span.Goroutine < 0 {
		return keys
	}
	if g := &v.Goroutines[span.Goroutine]; !g.Observer {
		keys = append(keys, ui.Bind("p", "pin", "keep this goroutine's lane at the top, or unpin it", func() {
			v.laneList.togglePin(span.Goroutine)
		}))
	}
	if span.Waker >= 0 && !v.Goroutines[span.Waker].Observer && len(v.Goroutines[span.Waker].Spans) > 0 {
		keys = append(keys, ui.Bind("u", "waker", "go to the goroutine that ended this wait", func() {
			v.goroutine, v.laneList.focusedGoroutine, v.cursorTime = span.Waker, span.Waker, span.End-1
			v.window.panToInclude(v.cursorTime)
		}))
	}
	frames := v.Stack(span)
	if len(frames) == 0 {
		return keys
	}
	stack, heading := stacks.New(frames, ""),
		fmt.Sprintf("goroutine %d: %s", v.Goroutines[span.Goroutine].ID, v.describeSpan(span))
	copyBinding := format.BindCopyStack(s, heading, stack)
	keys = append(keys, ui.Bind("S", "stack", "the stack where it waited, or where its run ended", func() {
		const width = 70
		s.Dialog = &ui.Choice{Title: heading, Body: format.Stack(stack, width), Options: []ui.Binding{copyBinding},
			CloseLabel: "close"}
	}), copyBinding)
	keys[len(keys)-1].Label = ""
	return keys
}

func (v *viewer) pickCategory(s *ui.ViewContext, goToSpan func(delta int)) {
	var options []ui.Option
	for i, t := range spanCategories {
		maxDuration := "none"
		if spans := v.LongestSpans(t.activity); len(spans) > 0 {
			maxDuration = units.FormatDuration(spans[0].Duration())
		}
		label := ui.Join(ui.Plain.F("%-22s", t.name), ui.Muted.S(maxDuration))
		options = append(options, ui.Option{Label: label, IsCurrent: i == v.categoryIndex,
			Action: func() { v.categoryIndex, v.spanIndex = i, -1; goToSpan(1) }})
	}
	s.OpenMenu("Go to the longest", options)
}
