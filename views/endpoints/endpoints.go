// Package endpoints is screen 0: each route and handler, worst first, and where the selected one's time goes.
package endpoints

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/timeline"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	table           ui.Table
	detail          ui.Document
	timeline        timeline.Page
	inFlightCounter chart.GoroutineCounter
	// inDetail directs the keys to the selected endpoint's breakdown.
	inDetail bool

	// rows was built from snapshot.
	snapshot *history.Snapshot
	rows     []*endpoints.Endpoint
}

// New returns the screen.
func New() ui.Screen { return &screen{} }

func (*screen) Name() string { return "Endpoints" }

func (sc *screen) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	target := s.Target.Target
	return []event.ProbeRequest{{Target: target, Probe: event.Requests}, {Target: target, Probe: event.Goroutines}}
}

func (sc *screen) refreshRows(s *ui.ViewContext) {
	if sc.snapshot == s.Target.Snapshot {
		return
	}
	sc.snapshot, sc.rows = s.Target.Snapshot, s.Target.WorstEndpoints()
	ids := make([]string, len(sc.rows))
	for i, e := range sc.rows {
		ids[i] = e.Name()
	}
	sc.table.SetRowIDs(ids)
	sc.inDetail = sc.inDetail && len(sc.rows) > 0
}

// ApplyFocus opens the breakdown of focus.Endpoint, or of the first endpoint that focus.Finding affects.
func (sc *screen) ApplyFocus(s *ui.ViewContext, focus ui.Focus) {
	sc.refreshRows(s)
	index := slices.IndexFunc(sc.rows, func(e *endpoints.Endpoint) bool {
		return focus.Endpoint != nil && e.Name() == focus.Endpoint.Name() ||
			focus.Finding != nil && slices.ContainsFunc(focus.Finding.Endpoints, e.IsNamed)
	})
	if index >= 0 {
		sc.table.MoveTo(index)
		sc.openDetail()
	}
}

// openDetail also pins the cursor, so that it follows its endpoint when the rows are reordered.
func (sc *screen) openDetail() {
	sc.table.MoveTo(sc.table.Cursor)
	sc.inDetail, sc.detail = true, ui.Document{}
}

func openFlameGraph(s *ui.ViewContext, e *endpoints.Endpoint, probe event.Probe) {
	s.Open(ui.Focus{Screen: diagnosis.OnFlame, Profile: probe, Endpoint: e})
}

func (sc *screen) Keys(s *ui.ViewContext) []ui.Binding {
	if sc.timeline.IsVisible() {
		return sc.timeline.Keys(s)
	}
	sc.refreshRows(s)
	if len(sc.rows) == 0 {
		return nil
	}
	e := sc.rows[sc.table.Cursor]
	var keys []ui.Binding
	if len(e.Time) > 0 {
		keys = append(keys,
			ui.Bind("w", "wall clock", "the endpoint's wall-clock flame graph", func() {
				openFlameGraph(s, e, event.Requests)
			}),
			ui.Bind("p", "CPU", "the endpoint's CPU flame graph", func() { openFlameGraph(s, e, event.CPU) }))
	}
	if request, trace, found := findSlowestRequest(s, e); found {
		keys = append(keys, ui.Bind("T", "slowest request", "its slowest traced request, on the timeline", func() {
			sc.timeline.OpenRequest(s, trace, request.Request)
		}))
	}
	if sc.inDetail {
		backBinding := ui.Bind("esc left h", "back", "back to the endpoints", func() { sc.inDetail = false })
		return slices.Concat(sc.detail.Keys(), keys, []ui.Binding{backBinding})
	}
	openBinding := ui.Bind("enter right l", "breakdown", "go to where its time goes", sc.openDetail)
	return slices.Concat([]ui.Binding{openBinding}, keys, sc.table.Keys())
}

// findSlowestRequest returns the endpoint's slowest request among the traces that are kept whole.
func findSlowestRequest(
	s *ui.ViewContext, e *endpoints.Endpoint,
) (slowestRequest endpoints.TracedRequest, trace history.RawTrace, found bool) {
	if e.Traced == nil {
		return slowestRequest, trace, false
	}
	for _, candidate := range s.Target.RawTraces() {
		for _, request := range e.Traced.Requests {
			if request.TraceAt.Equal(candidate.At) && (!found || request.Duration > slowestRequest.Duration) {
				slowestRequest, trace, found = request, candidate, true
			}
		}
	}
	return slowestRequest, trace, found
}

func (sc *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	if sc.timeline.IsVisible() {
		sc.timeline.Draw(c, s)
		return
	}
	sc.refreshRows(s)
	box := ui.Box{Title: ui.Plain.S("Endpoints")}
	if len(sc.rows) == 0 {
		c.DrawBox(box).DrawCentered(explainNoEndpoints(s)...)
		return
	}
	box.CornerLabel, box.Footer = ui.Muted.S("last "+units.FormatDuration(endpoints.Window)), formatSources(s, sc.rows)
	if s.Target.FromFiles() {
		box.CornerLabel = nil
	}
	maxHeight := c.H * 3 / 5
	if sc.inDetail {
		maxHeight = c.H / 3
	}
	tableCanvas, detailCanvas := c.SplitTop(min(len(sc.rows)+3, maxHeight))
	sc.table.OnActivate, sc.detail.IsBlurred = sc.openDetail, !sc.inDetail
	sc.drawTable(tableCanvas.DrawBox(box), s)
	sc.drawDetail(detailCanvas, s, sc.rows[sc.table.Cursor])
}

func explainNoEndpoints(s *ui.ViewContext) []ui.Line {
	if _, isSampled := s.Target.Goroutines(); !isSampled {
		return format.ExplainMissingData(s, event.Goroutines)
	}
	return []ui.Line{ui.Plain.S("No request has been seen in a handler."), nil, ui.Muted.S(
		"Stacks show the handlers of net/http, fasthttp and gRPC while requests are in flight. " +
			"Rates and latencies need a route label on /metrics, or the agent's middleware.")}
}

func formatSources(s *ui.ViewContext, rows []*endpoints.Endpoint) ui.Line {
	rateSource := "rates need /metrics or the agent"
	if index := slices.IndexFunc(rows, func(e *endpoints.Endpoint) bool { return e.Traffic != nil }); index >= 0 {
		rateSource = "rates from " + rows[index].Traffic.Source.Name()
	}
	return ui.Muted.S(units.FormatCount(s.Target.Endpoints.ProfileCount, "goroutine profile") + " · " + rateSource)
}
