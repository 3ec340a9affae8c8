package memory

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

type site struct {
	history.Site
	// growth is what it has come to hold since the baseline, or else over the window. hasGrowth reports that
	// it is known: an earlier sample lists only its largest sites.
	growth    float64
	hasGrowth bool
	// suffix separates the site from others in the same function and line. It may be empty.
	suffix string
}

type order int

const (
	byInUse order = iota
	byAllocated
	byGrowth
)

var orderNames = []string{byInUse: "by memory held", byAllocated: "by allocation", byGrowth: "by growth"}

func (o order) getSortValue(s site) float64 { return []float64{s.InUse, s.AllocatedBytes, s.growth}[o] }

// rowCacheKey is everything that decides the rows, which are only rebuilt when it changes.
type rowCacheKey struct {
	snapshot, base *history.Snapshot
	window         time.Duration
	order          order
	pattern        string
}

func (m *screen) refreshRows(s *ui.ViewContext) {
	m.retainers.refreshRows(s)
	l := rowCacheKey{snapshot: s.Target.Snapshot, window: s.Window, order: m.order, pattern: m.search.Text()}
	if s.Base != nil {
		l.base = s.Base.Snapshot
	}
	if l == m.cacheKey {
		return
	}
	m.cacheKey, m.sites = l, nil
	m.heap, _ = s.Target.Heap()
	baseInUse := getBaseInUse(l)
	for _, currentSite := range m.heap.Sites {
		if slices.ContainsFunc(currentSite.Stack.Frames,
			func(f profiles.Frame) bool { return m.search.Matches(f.Function, f.File) }) {
			inUse, hasBase := baseInUse[currentSite.Stack.ID]
			if !hasBase {
				inUse = currentSite.InUse
			}
			m.sites = append(m.sites, site{currentSite, currentSite.InUse - inUse, hasBase, ""})
		}
	}
	assignSiteSuffixes(m.sites)
	slices.SortStableFunc(m.sites, func(a, b site) int {
		return cmp.Or(cmp.Compare(l.order.getSortValue(b), l.order.getSortValue(a)),
			cmp.Compare(b.AllocatedBytes, a.AllocatedBytes))
	})
	ids := make([]string, len(m.sites))
	for i, site := range m.sites {
		ids[i] = format.GetStackKey(site.Stack)
	}
	m.table.SetRowIDs(ids)
}

func assignSiteSuffixes(sites []site) {
	labels, siteStacks := make([]string, len(sites)), make([]*stacks.Stack, len(sites))
	for i, site := range sites {
		labels[i], siteStacks[i] = format.AbbreviateFrame(site.Stack.Subject()), site.Stack
	}
	for i, suffix := range format.BuildUniqueSuffixes(labels, siteStacks) {
		sites[i].suffix = suffix
	}
}

// getBaseInUse returns what each site held at the baseline, or else when it was first seen in the window.
func getBaseInUse(l rowCacheKey) map[stacks.ID]float64 {
	baseSamples := l.snapshot.HeapSamples(l.window)
	baseSamples = baseSamples[:max(0, len(baseSamples)-1)]
	if l.base != nil {
		sample, _ := l.base.Heap()
		baseSamples = []history.HeapSample{sample}
	}
	inUse := map[stacks.ID]float64{}
	for _, sample := range slices.Backward(baseSamples) {
		for _, site := range sample.Sites {
			inUse[site.Stack.ID] = site.InUse
		}
	}
	return inUse
}

func (m *screen) drawSites(c ui.Canvas, s *ui.ViewContext) {
	box := ui.Box{Title: ui.JoinWith("  ", ui.Plain.S("Allocation sites"), m.search.Caption())}
	if m.heap.At.IsZero() {
		c.DrawBox(box).DrawCentered(format.ExplainMissingData(s, event.Heap)...)
		return
	}
	box.CornerLabel = ui.Muted.S(orderNames[m.order])
	box.Footer, box.Footnote = format.Source(s.Target.Snapshot, history.Source(event.Heap), m.heap.At),
		ui.Muted.S("estimated from samples")
	content := c.DrawBox(box)
	if len(m.sites) == 0 {
		content.DrawCentered(ui.Muted.S("No allocation site to show"))
		return
	}
	allocationLabel := map[bool]string{true: "Allocates", false: "Allocated"}[m.heap.Span > 0]
	columns := []ui.Column{
		{Width: 1}, {Title: "Holds", Width: 9, IsRightAligned: true}, {Width: 10, MinTableWidth: 110},
		{Title: "Growth", Width: 10, IsRightAligned: true, MinTableWidth: 84},
		{Title: allocationLabel, Width: 11, IsRightAligned: true}, {Width: 10, MinTableWidth: 110},
		{Title: "Function", Weight: 3}, {Title: "In", Weight: 2, MinTableWidth: 96},
	}
	m.table.OnActivate = func() { m.openSite(m.sites[m.table.Cursor]) }
	functionWidth := ui.ComputeColumnWidths(columns, content.W)[len(columns)-2]
	m.table.Draw(content, columns, len(m.sites), func(i int) []ui.Line {
		return m.formatCells(s, m.sites[i], functionWidth)
	})
}

func (m *screen) formatCells(s *ui.ViewContext, site site, functionWidth int) []ui.Line {
	formatAmount := func(v float64, unit units.Unit) ui.Line {
		if v == 0 {
			return ui.Faint.S("·")
		}
		return ui.Plain.S(unit.Format(v))
	}
	allocationLabel, growth := formatAmount(site.AllocatedBytes, units.Bytes), ui.Line(nil)
	if m.heap.Span > 0 {
		allocationLabel = formatAmount(site.AllocatedBytes/m.heap.Span.Seconds(), units.BytesPerSecond)
	}
	switch {
	case site.hasGrowth && s.Base != nil:
		growth = format.Difference(site.growth, units.Bytes)
	case site.growth > 0:
		growth = ui.Plain.S("+" + units.Bytes.Format(site.growth))
	case site.growth < 0:
		growth = ui.Muted.S(units.Bytes.Format(site.growth))
	}
	function := format.FrameCell{Frame: site.Stack.Subject(), Style: ui.Code, Suffix: site.suffix, Search: m.search}
	if !site.Stack.HasCaller() {
		function.Style = ui.Plain
	}
	return []ui.Line{
		format.GetStackMark(s.Target, site.Stack).Line(), formatAmount(site.InUse, units.Bytes),
		chart.FormatMeter(site.InUse/m.heap.InUse, 10, ui.Style{Fg: ui.Purple}), growth,
		allocationLabel, chart.FormatMeter(site.AllocatedBytes/m.heap.AllocatedBytes, 10, ui.Code),
		function.FitToWidth(functionWidth),
		m.search.HighlightMatches(site.Stack.Callee().ShortName(), ui.Muted),
	}
}
