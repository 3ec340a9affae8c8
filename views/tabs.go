package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/ui"
)

type tab struct {
	key    string
	screen ui.Screen
}

// tabs knows which screen is open, and the way back from those that another screen opened.
type tabs struct {
	entries      []tab
	currentIndex int
	backStack    []int
	// isUserSelected reports that the screen must no longer be selected automatically.
	isUserSelected bool
}

func (t *tabs) getCurrentScreen() ui.Screen { return t.entries[t.currentIndex].screen }

// listVisibleIndexes lists the tabs that there are at present, by index.
func (t *tabs) listVisibleIndexes(s *ui.ViewContext) (visibleIndexes []int) {
	for i, tab := range t.entries {
		optionalScreen, ok := tab.screen.(ui.Optional)
		if !ok || i == t.currentIndex || s.Target.Snapshot != nil && optionalScreen.IsVisible(s) {
			visibleIndexes = append(visibleIndexes, i)
		}
	}
	return visibleIndexes
}

func (t *tabs) selectTab(i int) { t.currentIndex, t.backStack = i, nil }

// maxBackStack bounds the number of screens that Esc can return through.
const maxBackStack = 32

func (t *tabs) openTab(s *ui.ViewContext, focus ui.Focus) {
	i := slices.IndexFunc(t.entries, func(tab tab) bool {
		return strings.EqualFold(tab.screen.Name(), string(focus.Screen))
	})
	if i < 0 {
		return
	}
	t.currentIndex = i
	if focusableScreen, ok := t.getCurrentScreen().(ui.Focusable); ok && s.Target.Snapshot != nil {
		focusableScreen.ApplyFocus(s, focus)
	}
}

// Open implements ui.Shell.
func (m *Model) Open(focus ui.Focus) {
	previousIndex := m.tabs.currentIndex
	if focus.Finding != nil && focus.Finding.Target != "" {
		m.Select(focus.Finding.Target)
	}
	m.tabs.openTab(m.viewContext, focus)
	if m.tabs.currentIndex != previousIndex {
		m.tabs.backStack = append(m.tabs.backStack[max(0, len(m.tabs.backStack)-maxBackStack):], previousIndex)
	}
}

func (t *tabs) listBindings(s *ui.ViewContext) []ui.Binding {
	visibleIndexes := t.listVisibleIndexes(s)
	newStepAction := func(delta int) func() {
		return func() {
			t.selectTab(visibleIndexes[(slices.Index(visibleIndexes,
				t.currentIndex)+delta+len(visibleIndexes))%len(visibleIndexes)])
		}
	}
	var keys []ui.Binding
	if n := len(t.backStack); n > 0 {
		keys = append(keys, ui.Bind("esc", "back", "back to the last screen", func() {
			t.currentIndex, t.backStack = t.backStack[n-1], t.backStack[:n-1]
		}))
	}
	for _, i := range visibleIndexes {
		keys = append(keys, ui.Bind(t.entries[i].key, "", "", func() { t.selectTab(i) }))
	}
	return append(keys, ui.Bind("tab", "", "the next screen, or press its number", newStepAction(1)),
		ui.Bind("shift+tab", "", "the previous screen", newStepAction(-1)))
}

var shortNames = map[string]string{"Overview": "Over", "Scheduler": "Sched", "Goroutines": "Gorout", "Memory": "Mem",
	"Checklist": "Check", "Endpoints": "Endp"}

// drawTabs shortens the other tabs' names as far as the width demands, and returns the column after the last.
func (t *tabs) drawTabs(c ui.Canvas, s *ui.ViewContext) int {
	visibleIndexes := t.listVisibleIndexes(s)
	labels := make([]ui.Line, len(visibleIndexes))
	for _, formatName := range []func(string) string{
		func(name string) string { return " " + name + " " },
		func(name string) string { return " " + name },
		func(name string) string { return " " + cmp.Or(shortNames[name], name) },
		func(string) string { return "" },
	} {
		for n, i := range visibleIndexes {
			name := formatName(t.entries[i].screen.Name())
			if i == t.currentIndex && !strings.HasSuffix(name, " ") {
				name = " " + t.getCurrentScreen().Name()
			}
			labels[n] = ui.Join(ui.Key.S(" "+t.entries[i].key), ui.Muted.S(name))
		}
		if ui.Join(labels...).Width() <= c.W {
			break
		}
	}
	x, selectedTabCanvas := 0, c
	for n, i := range visibleIndexes {
		c.Sub(x, 0, labels[n].Width(), 1).OnClick(func(int, int) { t.selectTab(i) })
		if i == t.currentIndex {
			selectedTabCanvas = c.Sub(x, 0, labels[n].Width(), 1)
			if !strings.HasSuffix(labels[n].String(), " ") {
				_, selectedTabCanvas = selectedTabCanvas.SplitLeft(1)
			}
		}
		x = c.DrawLine(x, 0, labels[n])
	}
	selectedTabCanvas.Restyle(func(ui.Style) ui.Style { return ui.Key.With(ui.ReverseAttr) })
	return x
}

// isFleetScreen reports whether the screen is about all targets, and has one to start from.
func (m *Model) isFleetScreen() bool {
	_, ok := m.tabs.getCurrentScreen().(ui.FleetScreen)
	return ok && m.viewContext.Target.Snapshot != nil
}

// openFleetOnDiscovery opens the Fleet screen once there is a fleet, which discovery may take a moment to find.
func (m *Model) openFleetOnDiscovery() {
	if !m.tabs.isUserSelected && len(m.viewContext.Incident.Targets) > 1 {
		m.tabs.isUserSelected = true
		m.tabs.openTab(m.viewContext, ui.FocusScreen(diagnosis.OnFleet))
	}
}

// selectInitialScreen picks the screen that fits loose files of one kind. Anything else opens on the overview.
func selectInitialScreen(t incident.Target) ui.Focus {
	var candidates []diagnosis.Screen
	for probe, screen := range map[event.Probe]diagnosis.Screen{
		event.Goroutines: diagnosis.OnGoroutines, event.GoroutineDump: diagnosis.OnGoroutines,
		event.Trace: diagnosis.OnScheduler,
		event.CPU:   diagnosis.OnFlame, event.Heap: diagnosis.OnFlame, event.Mutex: diagnosis.OnFlame,
		event.Block: diagnosis.OnFlame,
		event.Wall:  diagnosis.OnFlame, event.Stacks: diagnosis.OnFlame, event.GoroutineLeak: diagnosis.OnFlame,
		event.Retention: diagnosis.OnMemory,
	} {
		if t.Snapshot != nil && t.FromFiles() && t.Probe(probe).IsSucceeding() && !slices.Contains(candidates, screen) {
			candidates = append(candidates, screen)
		}
	}
	if len(candidates) != 1 {
		return ui.FocusScreen(diagnosis.OnOverview)
	}
	return ui.FocusScreen(candidates[0])
}
