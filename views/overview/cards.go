package overview

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// cardHeight is the minimum height of a readable chart.
const cardHeight = 7

// minErrorRatio is the share of failed requests from which a small screen charts errors.
const minErrorRatio = 0.01

func (o *screen) drawCards(c ui.Canvas, s *ui.ViewContext) {
	withClickTarget := func(draw func(ui.Canvas), screen diagnosis.Screen) func(ui.Canvas) {
		return func(c ui.Canvas) {
			draw(c)
			c.OnClick(func(int, int) { s.Open(ui.FocusScreen(screen)) })
		}
	}
	newCard := func(card chart.Card, screen diagnosis.Screen) func(ui.Canvas) {
		return withClickTarget(card.Bind(s), screen)
	}
	newLatencyCard, newCPUSample := newCard(buildSchedulerCard(s), diagnosis.OnScheduler),
		newCard(chart.NewCPUCard(s), diagnosis.OnFlame)
	goroutineCard, waitersCard, gcCard := chart.NewGoroutinesCard(s), o.buildWaitersCard(s), chart.NewGCCard(s)
	newGoroutineCard, newWaitersPanel := newCard(goroutineCard, diagnosis.OnGoroutines),
		newCard(waitersCard, diagnosis.OnPools)
	newHeapCard, gc := newCard(chart.NewHeapCard(s), diagnosis.OnMemory), newCard(gcCard, diagnosis.OnMemory)
	newChecklistPanel := withClickTarget(func(c ui.Canvas) { drawChecklist(c, s) }, ui.OnChecklist)
	_, hasThroughput := s.Target.Last(history.Throughput)
	switch isTall := c.H >= 3*cardHeight && c.W >= 100; {
	case c.H < 8:
		chart.DrawGrid(c, 2, newLatencyCard, newCPUSample)
	case c.W < 72:
		chart.DrawGrid(c, 2, newLatencyCard, newCPUSample, newGoroutineCard, newHeapCard)
	case isTall && hasThroughput:
		chart.DrawGrid(c, 3, buildThroughputCard(s).Bind(s), buildLatencyCard(s).Bind(s), newWaitersPanel,
			newLatencyCard, newCPUSample,
			newGoroutineCard, newHeapCard, gc, newChecklistPanel)
	case isTall:
		chartCanvas, listCanvas := c.SplitTop(c.H - 8)
		chart.DrawGrid(chartCanvas, 3, newLatencyCard, newCPUSample, newGoroutineCard, newHeapCard, gc, newWaitersPanel)
		chart.DrawGrid(listCanvas, 2, func(c ui.Canvas) { drawSources(c, s) }, newChecklistPanel)
	case hasThroughput:
		requestCard := buildLatencyCard(s)
		throughput := ui.Join(format.Value(s, history.Throughput), ui.Muted.S(" served"))
		requestCard.Source = ui.SelectFitting(c.W/3-5, ui.JoinWith(" · ", throughput, requestCard.Source), throughput)
		// Only six charts fit, so a chart with an alert replaces one without.
		if waitersCard.Mark.AlertColor() != 0 && goroutineCard.Mark.AlertColor() == 0 {
			newGoroutineCard = newWaitersPanel
		}
		if hasErrors(s) && gcCard.Mark.AlertColor() == 0 {
			gc = chart.NewMetricCard(s, history.ErrorRate, ui.Red, event.Metrics).Bind(s)
		}
		chart.DrawGrid(c, 3, newLatencyCard, newCPUSample, requestCard.Bind(s), newGoroutineCard, newHeapCard, gc)
	default:
		chart.DrawGrid(c, 3, newLatencyCard, newCPUSample, newWaitersPanel, newGoroutineCard, newHeapCard, gc)
	}
}

func buildSchedulerCard(s *ui.ViewContext) chart.Card {
	metric, probe := chart.SelectLatencyMetric(s.Target.Snapshot)
	card := chart.NewLatencyCard(s, metric, probe)
	card.Mark = format.GetItemMarkByID(s.Target, "sched-latency")
	if metric != history.RoundTrip {
		card.CornerLabel = ui.Join(ui.Muted.S("round trip "), format.Value(s, history.RoundTrip))
	}
	return card
}

func (o *screen) buildWaitersCard(s *ui.ViewContext) chart.Card {
	isWaiter := func(stack *stacks.Stack) bool { return stack.Role.Part == stacks.Waiter || stack.State == stacks.Lock }
	card := o.totalWaiterCounter.BuildCard(s, "Pool and lock waiters", "", isWaiter)
	card.Value = chart.FormatGoroutineCount(s, format.GetDiagnosedSnapshot(s.Target), isWaiter)
	card.Mark = format.GetWorstFindingMark(s.Target, diagnosis.PoolExhausted, diagnosis.PoolDeadlock,
		diagnosis.WorkerBacklog,
		diagnosis.RateLimited, diagnosis.LockContention, diagnosis.Deadlock)
	card.ShortTitle = "Waiters"
	if card.Mark.AlertColor() != 0 {
		card.Levels = chart.NewAlertLevels(s, diagnosis.PoolWaiters, diagnosis.WaitersFail)
	}
	return card
}

func hasErrors(s *ui.ViewContext) bool {
	errors, ok := s.Target.AggregateWindow(history.ErrorRate, s.Window)
	throughput, _ := s.Target.AggregateWindow(history.Throughput, s.Window)
	return ok && errors.Value > minErrorRatio*throughput.Value
}

func buildThroughputCard(s *ui.ViewContext) chart.Card {
	card := chart.NewMetricCard(s, history.Throughput, ui.Cyan, event.Metrics)
	card.CornerLabel = ui.Join(ui.Muted.S("errors "), format.Value(s, history.ErrorRate))
	errors := chart.NewMetricLayer(s, history.ErrorRate, "", ui.Red)
	errors.HideZero = true
	card.Layers = append(card.Layers, errors)
	return card
}

// minLatencyRatio is the multiple of its lowest value from which p99 counts as raised.
const minLatencyRatio = 3

// getLatencyMark returns the mark of the response-time item only if the p99 series explains it. The item also warns
// of errors, and of requests that never finish. Without an objective, its pass only means that p99 is steady.
func getLatencyMark(t incident.Target, points []history.Point, objective float64) format.Mark {
	mark := format.GetItemMarkByID(t, "response-time")
	p99, _ := format.ReadMetric(t.Snapshot, history.RequestP99)
	isRaised := objective > 0 && p99.Value > objective ||
		slices.ContainsFunc(t.Findings, delaysFinishedRequests) ||
		slices.ContainsFunc(points, func(p history.Point) bool { return p99.Value >= minLatencyRatio*p.Value })
	if mark.AlertColor() != 0 && isRaised || mark == format.Pass && objective > 0 {
		return mark
	}
	return format.Mark{}
}

// delaysFinishedRequests reports whether f raises p99 even if the series began after f did.
func delaysFinishedRequests(f diagnosis.Finding) bool {
	isQueueing := f.Resource != nil && f.Resource.State == resources.Saturated && len(f.Endpoints) > 0
	return f.Severity != diagnosis.Info && (f.Kind == diagnosis.SlowEndpoint || isQueueing)
}

func buildLatencyCard(s *ui.ViewContext) chart.Card {
	card := chart.NewMetricCard(s, history.RequestP99, ui.DimBlue, event.Metrics)
	snapshot, objective := format.GetDiagnosedSnapshot(s.Target), diagnosis.ObjectiveP99.GetValue(s.Target.Snapshot)
	card.ShortTitle, card.Value = "p99", format.ValueAt(s, snapshot, history.RequestP99)
	card.Mark = getLatencyMark(s.Target, card.Layers[0].Points, objective)
	card.CornerLabel = ui.Join(ui.Accent.S("■"), ui.Muted.S(" p95 "), format.ValueAt(s, snapshot, history.RequestP95))
	if throughput, ok := s.Target.AggregateWindow(history.Throughput, s.Window); ok && throughput.Value == 0 {
		card.Placeholder = []ui.Line{ui.Muted.S("No requests")}
	}
	card.Layers = append(card.Layers, chart.NewMetricLayer(s, history.RequestP95, "", ui.Blue))
	if objective > 0 {
		card.Levels = append(card.Levels,
			chart.Level{Value: objective, Name: "objective", Color: ui.Red, IsAlert: true})
		card.MinTop = max(card.MinTop, objective)
	}
	return card
}
