// Package goroutines is screen 3: the goroutines, grouped by stack.
package goroutines

import (
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	table      ui.Table
	search     ui.Search
	orderIndex int
	hideIdle   bool
	// showDump lists the newest full dump in place of the live samples.
	showDump bool

	cacheKey      rowCacheKey
	allRows, rows []row

	// openedRow is the group whose whole stack is shown, or nil.
	openedRow *row
	pager     ui.Pager

	stackCounter, totalCounter chart.GoroutineCounter
}

// New returns the screen.
func New() ui.Screen { return &screen{} }

func (*screen) Name() string { return "Goroutines" }

func (*screen) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	return []event.ProbeRequest{{Target: s.Target.Target, Probe: event.Goroutines}}
}

// selectDump returns the dump to list, if any. A dump in a file says more than the sample made from it, but only
// samples can be compared.
func (g *screen) selectDump(s *ui.ViewContext) (history.DumpSample, bool) {
	dump, hasDump := s.Target.Dump()
	if s.Target.FromFiles() {
		return dump, hasDump && s.Base == nil && len(s.Target.GoroutineSamples(s.Window)) == 1
	}
	return dump, hasDump && g.showDump
}

func (g *screen) refreshRows(s *ui.ViewContext) {
	l := rowCacheKey{snapshot: s.Target.Snapshot, window: s.Window, order: g.orderIndex, hideIdle: g.hideIdle,
		pattern: g.search.Text()}
	if s.Base != nil {
		l.base = s.Base.Snapshot
	}
	if dump, isListed := g.selectDump(s); isListed {
		l.dump = dump.Dump
	}
	if g.updateRows(l) {
		// The largest group is often one that only waits for work.
		g.table.SetDefaultCursor(slices.IndexFunc(g.rows, func(r row) bool {
			return !r.Stack.Idle() || format.GetStackMark(s.Target, r.Stack).AlertColor() != 0
		}))
	}
}

// ApplyFocus puts the cursor on a stack. One that has gone since is shown by itself.
func (g *screen) ApplyFocus(s *ui.ViewContext, focus ui.Focus) {
	g.openedRow = nil
	if focus.Stack == nil {
		return
	}
	g.hideIdle, g.showDump = false, false
	g.search.Set("")
	g.refreshRows(s)
	if i := slices.IndexFunc(g.rows, func(r row) bool { return r.Stack.ID == focus.Stack.ID }); i >= 0 {
		g.table.MoveTo(i)
	} else {
		g.openRow(row{Stack: focus.Stack})
	}
}

func (g *screen) openRow(r row) { g.openedRow, g.pager = &r, ui.Pager{} }

func (g *screen) Keys(s *ui.ViewContext) []ui.Binding {
	g.refreshRows(s)
	if g.openedRow != nil {
		backBinding := ui.Bind("esc left h", "back", "back to the list", func() { g.openedRow = nil })
		return append([]ui.Binding{backBinding, bindCopyKey(s, *g.openedRow)}, g.pager.Keys()...)
	}
	var keys []ui.Binding
	if len(g.rows) > 0 {
		r := g.rows[g.table.Cursor]
		keys = append(keys, ui.Bind("enter right l", "stack", "the whole stack", func() { g.openRow(r) }))
	}
	idleLabel := map[bool]string{false: "hide idle", true: "show idle"}[g.hideIdle]
	keys = append(keys, g.search.Keys(s, "filter", g.table.Step)...)
	keys = append(keys,
		ui.Bind("o", "sort", "sort by count, growth, state or function", func() {
			g.orderIndex = (g.orderIndex + 1) % len(sortOrders)
		}),
		ui.Bind("i", idleLabel, idleLabel+" ones, which wait for work", func() { g.hideIdle = !g.hideIdle }))
	keys = append(keys, g.bindDumpKeys(s)...)
	if len(g.rows) > 0 {
		keys = append(keys, bindCopyKey(s, g.rows[g.table.Cursor]))
	}
	return append(keys, g.table.Keys()...)
}

func (g *screen) bindDumpKeys(s *ui.ViewContext) (keys []ui.Binding) {
	if _, hasDump := s.Target.Dump(); hasDump && !s.Target.FromFiles() {
		label := map[bool]string{false: "last dump", true: "samples"}[g.showDump]
		keys = append(keys, ui.Bind("v", label, "switch between samples and the last dump", func() {
			g.showDump = !g.showDump
		}))
	}
	if s.IsAttached {
		keys = append(keys, ui.Bind("d", "dump", "take a full dump: wait times and creators", func() {
			s.ConfirmProbe(event.GoroutineDump, "a full goroutine dump", func() { g.showDump = true })
		}))
	}
	return keys
}

func bindCopyKey(s *ui.ViewContext, r row) ui.Binding {
	return format.BindCopyStack(s, fmt.Sprintf("%s [%s]:", units.FormatCount(r.Count, "goroutine"), r.formatState()),
		r.Stack)
}
