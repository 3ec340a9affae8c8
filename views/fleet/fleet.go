// Package fleet is screen 9: the findings of all targets over a table of them, and one replica beside a
// healthy sibling. The row under the cursor is the target that every other screen shows.
package fleet

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	// fleet is the state of one incident, and rows what the filter leaves of it, in order.
	fleet    fleetState
	rows     []*replica
	cacheKey rowCacheKey

	order  order
	search ui.Search
	table  ui.Table
	// selectedTarget is the target that the cursor was last on. Until the user chooses one, it is the worst.
	selectedTarget string
	isUserSelected bool
	// widths only grow, so that columns stay put as values change.
	widths, priorities map[*column]int

	findings   ui.Document
	inFindings bool

	isComparing bool
	comparison  ui.Document
}

// rowCacheKey is all that the rows depend on.
type rowCacheKey struct {
	incident *incident.Incident
	order    order
	filter   string
}

// New returns the screen.
func New() ui.Screen { return &screen{widths: map[*column]int{}} }

func (*screen) Name() string { return "Fleet" }

// IsVisible implements ui.Optional.
func (*screen) IsVisible(s *ui.ViewContext) bool { return len(s.Incident.Targets) > 1 }

// ShowsAllTargets implements ui.FleetScreen.
func (*screen) ShowsAllTargets() {}

// ApplyFocus implements ui.Focusable.
func (f *screen) ApplyFocus(*ui.ViewContext, ui.Focus) { f.isComparing, f.inFindings = false, false }

// ListProbeRequests implements ui.ProbeRequester. In a big fleet, the sibling is otherwise profiled only in its turn.
func (f *screen) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	f.refreshRows(s)
	if !f.isComparing {
		return nil
	}
	return []event.ProbeRequest{{Target: s.Base.Target}}
}

// refreshRows brings the rows up to date, and keeps the cursor and the shell's selection on one target.
func (f *screen) refreshRows(s *ui.ViewContext) {
	f.isComparing = f.isComparing && s.Base != nil && s.Base.Target != s.Target.Target
	f.isUserSelected = f.isUserSelected || f.selectedTarget != "" && f.selectedTarget != s.Target.Target
	hasCursorMoved := f.table.Cursor < len(f.rows) && f.rows[f.table.Cursor].Target.Target != f.selectedTarget
	requestedTarget := s.Target.Target
	if hasCursorMoved {
		requestedTarget, f.isUserSelected = f.rows[f.table.Cursor].Target.Target, true
	}
	if cacheKey := (rowCacheKey{s.Incident, f.order, f.search.Text()}); cacheKey != f.cacheKey {
		if cacheKey.incident != f.cacheKey.incident {
			f.fleet = newFleetState(s.Incident)
			f.measureColumns()
		}
		f.cacheKey, f.rows = cacheKey, f.fleet.listReplicas(f.order, &f.search)
	}
	f.table.Cursor = 0
	if f.isUserSelected {
		f.table.Cursor = max(0, slices.IndexFunc(f.rows, func(r *replica) bool {
			return r.Target.Target == requestedTarget
		}))
	}
	if len(f.rows) > 0 && !f.isComparing {
		if name := f.rows[f.table.Cursor].Target.Target; name != s.Target.Target {
			s.Select(name)
		}
	}
	f.selectedTarget, f.inFindings = s.Target.Target, f.inFindings && len(s.Incident.Findings) > 0
}

// tableHeight is the most rows that the table keeps for itself before charts get any.
const tableHeight, chartHeight, maxChartHeight = 20, 8, 24

func (f *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	f.refreshRows(s)
	if f.isComparing {
		f.drawComparison(c, s)
		return
	}
	c = f.drawFindings(c, s)
	const frameHeight = 4 // borders, heading and median
	if remainingHeight := c.H - frameHeight - min(len(f.fleet.replicas), tableHeight); remainingHeight >= chartHeight {
		var chartCanvas ui.Canvas
		c, chartCanvas = c.SplitTop(c.H - min(remainingHeight, maxChartHeight))
		f.drawCharts(chartCanvas, s)
	}
	f.drawTable(c, s)
}

func (f *screen) Keys(s *ui.ViewContext) []ui.Binding {
	f.refreshRows(s)
	switch {
	case f.isComparing:
		return f.bindComparisonKeys(s)
	case f.inFindings:
		return append(f.findings.Keys(), ui.Bind("esc f", "replicas", "back to the replicas", func() {
			f.inFindings = false
		}))
	}
	var keys []ui.Binding
	if len(f.rows) > 0 {
		keys = append(keys,
			ui.Bind("enter", "open", "open this replica in the other screens", func() {
				f.openScreen(s, ui.FocusScreen(diagnosis.OnOverview))
			}),
			ui.Bind("d", "compare", "compare it with a healthy sibling", func() {
				f.compareWithSibling(s, f.fleet.rankSiblings(s.Target.Target))
			}))
	}
	if len(s.Incident.Findings) > 0 {
		keys = append(keys, ui.Bind("f", "findings", "move among the findings", func() { f.inFindings = true }))
	}
	keys = append(keys,
		ui.Bind("o right l", "sort", "sort by the next column", func() {
			f.sortBy(f.order.getNextOrder(f.fleet.columns, 1))
		}),
		ui.Bind("left h", "", "sort by the previous column", func() {
			f.sortBy(f.order.getNextOrder(f.fleet.columns, -1))
		}),
		ui.Bind("O", "", "reverse the order", func() { f.sortBy(order{f.order.column, !f.order.isReversed}) }))
	keys = append(keys, f.search.Keys(s, "filter", func(delta int) {
		f.isUserSelected = delta != 0
		if f.isUserSelected {
			f.table.Step(delta)
		}
	})...)
	mergedFocus := ui.FocusScreen(diagnosis.OnFlame)
	mergedFocus.AllTargets = true
	keys = append(keys, ui.Bind("A", "merged flame", "one flame graph of all replicas", func() { s.Open(mergedFocus) }))
	return append(keys, f.table.Keys()...)
}

// sortBy goes to the top, since whoever sorts wants to see the extremes.
func (f *screen) sortBy(o order) { f.order, f.isUserSelected = o, false }

func (f *screen) openScreen(s *ui.ViewContext, focus ui.Focus) {
	f.isUserSelected = true
	s.Open(focus)
}
