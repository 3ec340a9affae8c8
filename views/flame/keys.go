package flame

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/ui"
)

// Keys implements ui.Screen.
func (f *Screen) Keys(s *ui.ViewContext) []ui.Binding {
	f.syncSettings(s)
	switch {
	case !f.isReady():
		return slices.Concat(f.bindAcquireKeys(s), f.bindKindKeys(s), f.bindCompareKeys(s), f.bindScopeKeys(s))
	case f.linesPage != nil:
		return slices.Concat(f.linesPage.listKeys(s, f), f.bindScopeKeys(s))
	}
	return slices.Concat(
		f.bindAcquireKeys(s), f.bindEnterKeys(), f.search.Keys(s, "search", f.stepMatch), f.bindBackKeys(),
		f.bindKindKeys(s),
		f.bindShapeKeys(s), f.bindCompareKeys(s), f.bindScopeKeys(s), f.bindOutputKeys(s), f.bindMoveKeys(),
	)
}

func (f *Screen) bindEnterKeys() []ui.Binding {
	if f.inTable() {
		return []ui.Binding{ui.Bind("enter", "callers", "the function's callers and callees", f.focusOnCursor)}
	}
	return []ui.Binding{ui.Bind("enter", "zoom", "zoom to the frame",
		func() { f.getActivePane().zoomTo(f.getActivePane().cursor) })}
}

// bindBackKeys leaves Esc to the shell once there is nothing here to back out of.
func (f *Screen) bindBackKeys() []ui.Binding {
	switch p := f.getActivePane(); {
	case p.zoom != p.top && !f.inTable():
		return []ui.Binding{ui.Bind("esc backspace", "out", "zoom out", p.zoomOut)}
	case f.focus != "":
		return []ui.Binding{ui.Bind("esc backspace", "back", "leave the callers and callees", func() { f.focus = "" })}
	}
	return nil
}

func (f *Screen) bindMoveKeys() []ui.Binding {
	if f.inTable() {
		return f.table.Keys()
	}
	p := f.getActivePane()
	movePage := func(delta int) {
		for range p.pageSize {
			f.moveDown(delta)
		}
	}
	return []ui.Binding{
		ui.Bind("down j", "", "down a frame", func() { f.moveDown(1) }),
		ui.Bind("up k", "", "up a frame", func() { f.moveDown(-1) }),
		ui.Bind("left h", "", "the frame to the left", func() { p.moveHorizontally(-1) }),
		ui.Bind("right l", "", "the frame to the right", func() { p.moveHorizontally(1) }),
		ui.Bind("J", "", "follow the largest calls to the next fork", p.moveToFork),
		ui.Bind("pgdown ctrl+d ctrl+f", "", "a page down", func() { movePage(1) }),
		ui.Bind("pgup ctrl+u ctrl+b", "", "a page up", func() { movePage(-1) }),
		ui.Bind("g home", "", "to the widest frame", func() { p.moveTo(p.zoom) }),
	}
}

// moveDown moves down the screen, which among callers is towards the function in focus.
func (f *Screen) moveDown(delta int) {
	if p := f.getActivePane(); delta > 0 != (p == &f.callers) {
		p.moveDown()
	} else if !p.moveUp() && f.view.callers != nil {
		f.inCallers = !f.inCallers
		f.getActivePane().moveTo(f.getActivePane().zoom)
		f.getActivePane().moveDown()
	}
}

func (f *Screen) bindKindKeys(s *ui.ViewContext) []ui.Binding {
	tabs := listKinds(s.Target.Snapshot, f.kind)
	if len(tabs) < 2 {
		return nil
	}
	stepKind := func(delta int) { f.selectKind(tabs[(slices.Index(tabs, f.kind)+delta+len(tabs))%len(tabs)]) }
	return []ui.Binding{
		ui.Bind("p", "profile", "choose the kind of profile", func() { f.pickKind(s, tabs) }),
		ui.Bind(">", "", "the next kind of profile", func() { stepKind(1) }),
		ui.Bind("<", "", "the previous kind of profile", func() { stepKind(-1) }),
	}
}

func (f *Screen) bindShapeKeys(s *ui.ViewContext) []ui.Binding {
	toggleLabel := "table"
	if f.inTable() {
		toggleLabel = "graph"
	}
	keys := []ui.Binding{
		ui.Bind("v", toggleLabel, "switch between the graph and the table", func() {
			f.isTableMode, f.focus = !f.inTable(), ""
		}),
		ui.Bind("f", "callers", "the function's callers and callees", f.focusOnCursor),
		ui.Bind("S", "source", "the function's cost by line, with its source", func() {
			if function := f.getSelectedFrame(); function.Function != "" {
				f.linesPage = &linesPage{function: function}
			} else {
				s.ShowNotice("Move to a function first")
			}
		}),
		ui.Bind("i", "invert", "invert: leaf functions first, callers below", f.toggleInversion),
		ui.Bind("o", "own code", "only the service's own functions", func() {
			f.isApplicationOnly = !f.isApplicationOnly
		}),
		ui.Bind("O", "", "order by size or name; the table by self or total", func() {
			if f.inTable() {
				f.sortByTotal, f.table = !f.sortByTotal, ui.Table{}
			} else {
				f.order = !f.order
			}
		}),
		ui.Bind("r", "", "reset the zoom, the search and the filters", func() {
			f.shape, f.label = shape{}, profiles.Label{}
			f.search.Set("")
			f.onViewReady = func() { f.callees = pane{}; f.callees.setTree(f.view.root) }
		}),
	}
	if f.inTable() {
		keys[1].Label = ""
	}
	if f.kind.hasIdle {
		keys = slices.Insert(keys, 1, ui.Bind("I", "idle", "show or hide goroutines that wait for work", func() {
			f.showsIdle = !f.showsIdle
		}))
	}
	if len(f.view.labels) > 0 || f.label.Key != "" || f.groupLabelKey != "" {
		keys = append(keys, ui.Bind("L", "labels", "filter or group by pprof label", func() { f.pickLabel(s) }))
	}
	if len(f.view.kind.listColumns(f.view.mergedProfile)) > 1 {
		keys = append(keys, ui.Bind("m", "measure", "the next sample type", f.selectNextSampleType))
	}
	return keys
}

// toggleInversion keeps the cursor on its function, where that spends anything itself.
func (f *Screen) toggleInversion() {
	function := f.getSelectedFrame().Function
	f.isInverted, f.focus, f.isTableMode = !f.isInverted, "", false
	f.onViewReady = func() {
		if n := f.view.root.FindChild(function); n != nil {
			f.callees.moveTo(n)
		}
	}
}

func (f *Screen) selectNextSampleType() {
	p := f.view.mergedProfile
	columns := f.view.kind.listColumns(p)
	index := slices.Index(columns, f.view.kind.findColumn(p, f.sampleTypeName))
	f.sampleTypeName = p.Types[columns[(index+1)%len(columns)]].Name
}

func (f *Screen) bindCompareKeys(s *ui.ViewContext) []ui.Binding {
	keys := []ui.Binding{ui.Bind("d", "diff", "the difference from the baseline, red for more", func() {
		switch {
		case s.Base != nil:
			f.isDiff = !f.isDiff
		case s.Target.FromFiles():
			s.ShowNotice("To compare files, open one with --base FILE")
		default:
			s.ShowNotice("Press b to set a baseline first")
		}
	})}
	if s.Base == nil && s.Target.FromFiles() {
		keys[0].Label = ""
	}
	if f.isDiff {
		keys = append(keys, ui.Bind("=", "shares", "compare shares of the total, or amounts", func() {
			f.isScaledToTotal = !f.isScaledToTotal
		}))
	}
	if len(s.Incident.Targets) > 1 {
		keys = append(keys,
			ui.Bind("A", "all targets", "merge all targets", func() { f.mergesFleet = !f.mergesFleet }),
			ui.Bind("D", "", "the difference from another target", func() { f.pickBaselineTarget(s) }))
	}
	return keys
}

func (f *Screen) bindScopeKeys(s *ui.ViewContext) []ui.Binding {
	switch {
	case s.Target.FromFiles() && len(f.kind.listCaptures(s.Target.Snapshot)) > 1:
		return []ui.Binding{ui.Bind("w", "file", "choose which file to show", func() { f.pickFile(s) })}
	case s.Target.FromFiles() || f.kind.aggregation == aggregationInstant:
		return nil
	}
	return []ui.Binding{ui.Bind("w", "window", "choose the time window", func() { f.pickWindow(s) })}
}

func (f *Screen) bindOutputKeys(s *ui.ViewContext) []ui.Binding {
	return []ui.Binding{
		ui.Bind("x", "save", "save what is shown as SVG, pprof or folded stacks", func() { f.pickFormat(s) }),
		ui.Bind("c", "", "copy the calls that lead to the frame", func() {
			if f.inTable() {
				s.Copy("the function", f.getSelectedFrame().Function)
			} else {
				s.Copy("the calls", strings.Join(f.getActivePane().cursor.Path(), "\n"))
			}
		}),
	}
}

// bindAcquireKeys offers to get a profile that does not come by itself.
func (f *Screen) bindAcquireKeys(s *ui.ViewContext) []ui.Binding {
	k := f.kind
	if !s.IsAttached {
		return nil
	}
	if failure := s.Target.Probe(k.probe).Failure; k == wallClock && (failure == nil || failure.Kind != event.Absent) {
		return []ui.Binding{ui.Bind("a", "take one", "see what a wall-clock profile costs, and take one", func() {
			s.ConfirmProbe(event.Wall, "a wall-clock profile", nil)
		})}
	}
	report, hasAgent := s.Target.Agent()
	if !hasAgent || k.knob == "" {
		return nil
	}
	knob, hasKnob := report.Knob(k.knob)
	if !hasKnob || knob.Value != "off" {
		return nil
	}
	return []ui.Binding{ui.Bind("a", "turn on", "turn the profile on for a while", func() {
		focus := ui.FocusScreen(ui.OnTune)
		focus.Suggestion = &diagnosis.Suggestion{
			Text:     "Turn the " + string(k.probe) + " profile on for a while",
			Settings: []diagnosis.Setting{{Knob: k.knob, From: knob.Value, To: k.enabledValue, Live: true}},
		}
		s.Open(focus)
	})}
}
