// Package pools is screen 4: the resources that goroutines wait for, with their waiters and holders.
package pools

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	table  ui.Table
	detail ui.Document
	// inDetail directs the keys to the selected resource's waiters and holders.
	inDetail bool

	// resources and baseResources were built from snapshot and baseSnapshot.
	snapshot, baseSnapshot   *history.Snapshot
	resources, baseResources []*resources.Resource

	// suffixes holds a suffix for each resource whose name and type are not unique.
	suffixes                     []string
	waiterCounter, holderCounter chart.GoroutineCounter
}

// New returns the screen.
func New() ui.Screen { return &screen{} }

func (*screen) Name() string { return "Pools" }

func (*screen) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	return []event.ProbeRequest{{Target: s.Target.Target, Probe: event.Goroutines}}
}

// refreshRows orders the resources so that a transient waiter does not reorder them.
func (p *screen) refreshRows(s *ui.ViewContext) {
	if s.Base != nil && s.Base.Snapshot != p.baseSnapshot {
		p.baseSnapshot, p.baseResources = s.Base.Snapshot, diagnosis.BuildGraph(s.Base.Snapshot).Resources
	}
	if p.snapshot == s.Target.Snapshot {
		return
	}
	p.snapshot = s.Target.Snapshot
	graph := diagnosis.BuildGraph(format.GetDiagnosedSnapshot(s.Target))
	p.resources = slices.DeleteFunc(slices.Concat(graph.Resources, graph.ListIdleWorkers()),
		func(r *resources.Resource) bool {
			return r.State == resources.Leaking || r.Library == "" && r.WaiterCounts.Typical() == 0 && !r.IsFaulty()
		})
	getRank := func(r *resources.Resource) (rank int) {
		if f := findFinding(s.Target, r); f != nil {
			rank = 4 * f.Severity.Rank()
		}
		if r.ReportedStats != nil {
			rank += 2
		}
		if r.Type != resources.Goroutines {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(p.resources, func(a, b *resources.Resource) int {
		return cmp.Or(getRank(b)-getRank(a), cmp.Compare(a.ID, b.ID))
	})
	ids := make([]string, len(p.resources))
	for i, r := range p.resources {
		ids[i] = string(r.ID)
	}
	p.table.SetRowIDs(ids)
	p.suffixes = buildResourceSuffixes(p.resources)
	p.inDetail = p.inDetail && len(p.resources) > 0
}

func isFindingSubject(f *diagnosis.Finding, r *resources.Resource) bool {
	return f != nil && f.Resource != nil && f.Resource.ID == r.ID
}

func findFinding(t incident.Target, r *resources.Resource) *diagnosis.Finding {
	for i := range t.Findings {
		if isFindingSubject(&t.Findings[i], r) {
			return &t.Findings[i]
		}
	}
	return nil
}

func getMark(t incident.Target, r *resources.Resource) format.Mark {
	if f := findFinding(t, r); f != nil {
		return format.GetSeverityMark(f.Severity)
	}
	return format.Mark{}
}

func (p *screen) ApplyFocus(s *ui.ViewContext, focus ui.Focus) {
	p.refreshRows(s)
	p.inDetail = false
	index := slices.IndexFunc(p.resources, func(r *resources.Resource) bool {
		return isFindingSubject(focus.Finding, r) || focus.Stack != nil && r.IsWaiter(focus.Stack)
	})
	if index >= 0 {
		p.table.MoveTo(index)
	}
}

func (p *screen) Keys(s *ui.ViewContext) []ui.Binding {
	p.refreshRows(s)
	if len(p.resources) == 0 {
		return nil
	}
	var fixKeys []ui.Binding
	if f := findFinding(s.Target, p.resources[p.table.Cursor]); f != nil {
		fixKeys = format.BindTryFix(s, f, f.Suggestions)
	}
	if p.inDetail {
		backBinding := ui.Bind("esc left h", "back", "back to the resources", func() { p.inDetail = false })
		return slices.Concat(p.detail.Keys(), fixKeys, []ui.Binding{backBinding})
	}
	openBinding := ui.Bind("enter right l", "stacks", "go to its waiters and holders", p.openDetail)
	return slices.Concat([]ui.Binding{openBinding}, fixKeys, p.table.Keys())
}

func (p *screen) openDetail() { p.inDetail, p.detail = true, ui.Document{} }

func (p *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	p.refreshRows(s)
	if lines := formatConnections(s, c.W-4); len(lines) > 0 && c.H >= 16 {
		var footer ui.Canvas
		c, footer = c.SplitTop(c.H - min(len(lines), c.H/8) - 2)
		box := ui.Box{Title: ui.Plain.S("Connections"),
			CornerLabel: format.MetricSource(s.Target.Snapshot, history.ActiveConns)}
		if hiddenCount := len(lines) - (footer.H - 2); hiddenCount > 0 {
			box.Footnote = ui.Muted.S(units.FormatCount(hiddenCount, "more line"))
		}
		footer.DrawBox(box).PadSides(1).DrawLines(lines)
	}
	sample, isSampled := s.Target.Goroutines()
	box := ui.Box{Title: ui.Plain.S("Pools, locks and queues")}
	if len(p.resources) == 0 {
		reason := format.ExplainMissingData(s, event.Goroutines)
		if isSampled {
			reason = []ui.Line{format.Pass.With("No goroutine waits for a pool, a lock or a queue"), nil, ui.Muted.S(
				"Stacks show locks, channels, peers, semaphores, rate limiters and the pools of database/sql, " +
					"pgxpool, go-redis, HTTP and gRPC while they are in use. " +
					"Sizes need go_sql_* metrics or the agent.")}
		}
		c.DrawBox(box).DrawCentered(reason...)
		return
	}
	if isSampled {
		box.Footer = format.Source(s.Target.Snapshot, history.Source(event.Goroutines), sample.At)
	}
	tableCanvas, detailCanvas := c.SplitTop(min(len(p.resources)+3, c.H/2))
	p.table.OnActivate, p.detail.IsBlurred = p.openDetail, !p.inDetail
	p.table.Draw(tableCanvas.DrawBox(box), columns, len(p.resources), func(i int) []ui.Line {
		return p.formatRow(s, p.resources[i], p.suffixes[i])
	})
	p.drawDetail(detailCanvas, s, p.resources[p.table.Cursor])
}
