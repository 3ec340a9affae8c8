// Package memory is screen 5: the heap, the GC, where resident memory goes, and who allocates.
package memory

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	table  ui.Table
	search ui.Search
	order  order

	cacheKey rowCacheKey
	sites    []site
	heap     history.HeapSample

	// openedSite is the site whose stack is shown, or nil.
	openedSite *site
	pager      ui.Pager

	retainers retainerList
	// prefersRetainers selects the retainers over the allocation sites, where there are both.
	prefersRetainers bool
}

// New returns the screen.
func New() ui.Screen { return &screen{} }

func (*screen) Name() string { return "Memory" }

func (*screen) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	return []event.ProbeRequest{{Target: s.Target.Target, Probe: event.Heap}}
}

func (m *screen) ApplyFocus(s *ui.ViewContext, focus ui.Focus) {
	m.openedSite, m.prefersRetainers = nil, focus.Profile == event.Retention
	if focus.Stack == nil {
		return
	}
	m.search.Set("")
	m.order = byInUse
	if focus.Finding != nil &&
		(focus.Finding.Kind == diagnosis.GCThrash || focus.Finding.Kind == diagnosis.LargeAllocation) {
		m.order = byAllocated
	}
	m.refreshRows(s)
	if i := slices.IndexFunc(m.sites, func(site site) bool { return site.Stack.ID == focus.Stack.ID }); i >= 0 {
		m.table.MoveTo(i)
	} else {
		m.openSite(site{Stack: focus.Stack})
	}
}

func (m *screen) openSite(selectedSite site) { m.openedSite, m.pager = &selectedSite, ui.Pager{} }

func (m *screen) Keys(s *ui.ViewContext) []ui.Binding {
	m.refreshRows(s)
	if m.openedSite != nil {
		backBinding := ui.Bind("esc left h", "back", "back to the sites", func() { m.openedSite = nil })
		return slices.Concat([]ui.Binding{backBinding}, bindSiteKeys(s, *m.openedSite), m.pager.Keys())
	}
	heapKeys := s.BindHeapCapture()
	if m.retainers.graph.Profile != nil && !m.heap.At.IsZero() {
		heapKeys = append(heapKeys,
			ui.Bind("r", "sites/retainers", "switch between allocation sites and retainers", func() {
				m.prefersRetainers = !m.prefersRetainers
			}))
	}
	if m.showsRetainers() {
		return slices.Concat(heapKeys, m.retainers.listKeys(s))
	}
	var keys, extraKeys []ui.Binding
	if len(m.sites) > 0 {
		selectedSite := m.sites[m.table.Cursor]
		keys, extraKeys = []ui.Binding{ui.Bind("enter right l", "stack", "the site's stack", func() {
			m.openSite(selectedSite)
		})},
			bindSiteKeys(s, selectedSite)
	}
	keys = append(keys, ui.Bind("o", "sort", "sort by memory held, allocation or growth", func() {
		m.order = (m.order + 1) % order(len(orderNames))
		m.table.Step(0)
	}))
	if s.IsAttached {
		extraKeys = append(extraKeys, ui.Bind("F", "", "force a GC cycle, for an exact live heap", func() {
			s.ConfirmProbe(event.HeapAfterGC, "a heap profile after a forced GC cycle", nil)
		}))
	}
	return slices.Concat(keys, m.search.Keys(s, "filter", m.table.Step), heapKeys, extraKeys, m.table.Keys())
}

func bindSiteKeys(s *ui.ViewContext, selectedSite site) []ui.Binding {
	return []ui.Binding{
		ui.Bind("f", "flame", "this site in the flame graph", func() {
			s.Open(ui.Focus{Screen: diagnosis.OnFlame, Stack: selectedSite.Stack, Profile: event.Heap})
		}),
		format.BindCopyStack(s, "allocated at:", selectedSite.Stack),
	}
}

func (m *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	m.refreshRows(s)
	switch {
	case m.openedSite != nil:
		content := c.DrawBox(ui.Box{Title: ui.Join(ui.Plain.S("Allocated in "),
			format.Frame(m.openedSite.Stack.Subject()))})
		m.pager.Draw(content.Sub(1, 0, content.W, content.H), format.Stack(m.openedSite.Stack, content.W-2))
		return
	case s.Target.FromFiles():
		m.drawTable(c, s)
		return
	}
	topCanvas, remainingCanvas := c.SplitTop(max(9, c.H/3))
	heap, sections := topCanvas.SplitLeft(c.W - min(56, max(32, c.W/3)))
	card := chart.NewHeapCard(s)
	card.Source = ui.JoinWith(" · ", card.Source, formatGCSettings(s))
	card.Draw(heap, s)
	drawBreakdown(sections, s)
	if remainingCanvas.H >= 10 && !m.showsRetainers() {
		var cardCanvas ui.Canvas
		cardCanvas, remainingCanvas = remainingCanvas.SplitTop(max(5, remainingCanvas.H/3))
		pauseCard := chart.NewMetricCard(s, history.GCPauseMax, ui.Purple, event.MemStats)
		if share, isKnown := format.ReadMetric(s.Target.Snapshot, history.GCPauseShare); isKnown {
			pauseCard.CornerLabel = ui.Muted.S(share.String() + " of the time")
		}
		allocationCanvas, remainingCanvas := cardCanvas.SplitLeft(max(23, cardCanvas.W/4))
		chart.NewMetricCard(s, history.AllocRate, ui.Cyan, event.MemStats).Draw(allocationCanvas, s)
		chart.DrawGrid(remainingCanvas, 3, chart.NewMetricCard(s, history.GCRate, ui.Purple, event.MemStats).Bind(s),
			pauseCard.Bind(s), chart.NewGCCard(s).Bind(s))
	}
	m.drawTable(remainingCanvas, s)
}

func (m *screen) showsRetainers() bool {
	return m.retainers.graph.Profile != nil && (m.prefersRetainers || m.heap.At.IsZero())
}

func (m *screen) drawTable(c ui.Canvas, s *ui.ViewContext) {
	if m.showsRetainers() {
		m.retainers.drawList(c, s)
	} else {
		m.drawSites(c, s)
	}
}

func formatGCSettings(s *ui.ViewContext) ui.Line {
	var sections []ui.Line
	for _, metric := range []history.Metric{history.GOGC, history.GOMEMLIMIT} {
		if sample, isKnown := s.Target.Last(metric); isKnown {
			sections = append(sections, ui.Muted.S(metric.Label()+" "+sample.String()))
		}
	}
	return ui.JoinWith(" · ", sections...)
}
