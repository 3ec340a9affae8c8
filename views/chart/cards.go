package chart

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// The cards in this file are shared by several screens.

// ListSchedulerLevels returns the scheduler's target, and the levels at which it warns and fails.
func ListSchedulerLevels(s *ui.ViewContext) []Level {
	targetLevel := Level{Value: diagnosis.SchedTarget.GetValue(s.Target.Snapshot), Color: ui.Green}
	return append([]Level{targetLevel}, NewAlertLevels(s, diagnosis.SchedWarn, diagnosis.SchedFail)...)
}

// NewLatencyCard is the card of a scheduler percentile or the round trip, against the scheduler's levels.
func NewLatencyCard(s *ui.ViewContext, metric history.Metric, probe event.Probe) Card {
	card, levels := NewMetricCard(s, metric, ui.Blue, probe), ListSchedulerLevels(s)
	card.Levels, card.MinTop = append(card.Levels, levels...), max(card.MinTop, levels[0].Value)
	return card
}

// SelectLatencyMetric returns the scheduler's p99 where that is measured, and otherwise the round trip.
func SelectLatencyMetric(t *history.Snapshot) (history.Metric, event.Probe) {
	p99, isMeasured := t.Last(history.SchedP99)
	if _, hasRoundTrip := t.Current(history.RoundTrip); t.FromFiles() || isMeasured && (!p99.Stale || !hasRoundTrip) {
		return history.SchedP99, event.Trace
	}
	return history.RoundTrip, event.RoundTrip
}

// minCoresScale is the least that a chart of cores spans.
const minCoresScale = 0.1

// NewCPUCard is the card of CPU use: against capacity where that is known, and otherwise in cores.
func NewCPUCard(s *ui.ViewContext) Card {
	card := NewMetricCard(s, history.CPU, ui.Blue, event.CPU)
	card.Mark, card.MinTop = format.GetItemMarkByID(s.Target, "cpu-headroom"), max(card.MinTop, minCoresScale)
	// The item also warns of a replica with an unequal share of the load, however little CPU that takes.
	isImbalanced := format.GetWorstFindingMark(s.Target, diagnosis.ReplicaImbalance).AlertColor() != 0
	if isImbalanced {
		card.Mark = format.GetWorstFindingMark(s.Target, diagnosis.CPUSaturation, diagnosis.CPUThrottling)
	}
	capacity, isKnown := s.Target.Capacity()
	if !isKnown {
		card.CornerLabel = ui.Muted.S("capacity unknown")
		return card
	}
	card.MinTop, card.PercentBase = max(card.MinTop, capacity.Value), capacity.Value
	card.Levels = append(card.Levels,
		Level{Value: capacity.Value * diagnosis.CPUWarn.GetValue(s.Target.Snapshot), Color: ui.Yellow, IsAlert: true})
	if cpuUsage, ok := format.ReadMetric(s.Target.Snapshot, history.CPU); ok && !cpuUsage.Stale && s.Base == nil {
		card.Value = ui.Join(ui.Strong.S(units.Ratio.Format(cpuUsage.Value/capacity.Value)),
			ui.Muted.S(" of "+units.Cores.Format(capacity.Value)))
	}
	return card
}

// NewGoroutinesCard is the card of the goroutine count.
func NewGoroutinesCard(s *ui.ViewContext) Card {
	card := NewMetricCard(s, history.Goroutines, ui.Cyan, event.Index)
	card.Mark = format.GetWorstFindingMark(s.Target, diagnosis.GoroutineLeak, diagnosis.UnboundedFanout,
		diagnosis.ConnectionLeak)
	return card
}

// maxLimitRatio is how far above the heap a limit may be and still set the scale.
const maxLimitRatio = 4

// NewHeapCard is the card of the heap against its goal and its limit.
func NewHeapCard(s *ui.ViewContext) Card {
	metric := history.HeapAlloc
	if _, isKnown := s.Target.Last(metric); !isKnown {
		metric = history.HeapLive
	}
	card := NewMetricCard(s, metric, ui.Purple, event.Heap)
	card.Mark = format.GetWorstFindingMark(s.Target, diagnosis.HeapLeak, diagnosis.MemoryLimit,
		diagnosis.LargeAllocation)
	if metric == history.HeapAlloc {
		card.Layers[0].Name, card.Layers[0].Color = "heap", ui.DimPurple
		card.Layers = append(card.Layers, NewMetricLayer(s, history.HeapLive, "live", ui.Purple))
	}
	goalLayer := NewMetricLayer(s, history.HeapGoal, "goal", ui.Grey)
	goalLayer.IsLine = true
	card.Layers = append(card.Layers, goalLayer)
	if limit, isKnown := s.Target.EffectiveMemoryLimit(); isKnown {
		card.Levels = append(card.Levels, Level{Value: limit.Value, Name: "limit", Color: ui.Red})
		card.Value = ui.Join(card.Value, ui.Muted.S(" of "+limit.String()))
		if heap, _ := s.Target.Last(metric); limit.Value < maxLimitRatio*heap.Value {
			card.MinTop = max(card.MinTop, limit.Value)
		}
	}
	return card
}

// NewGCCard is the card of the CPU cost of GC: a share of capacity where that is known, and otherwise cores.
func NewGCCard(s *ui.ViewContext) Card {
	metric := history.GCShare
	if _, isKnown := s.Target.Last(metric); !isKnown {
		metric = history.GCCores
	}
	card := NewMetricCard(s, metric, ui.Purple, event.CPU)
	card.Title, card.ShortTitle, card.Mark = "GC CPU", "GC", format.GetItemMarkByID(s.Target, "gc-pressure")
	card.Value = format.ValueAt(s, format.GetDiagnosedSnapshot(s.Target), metric)
	card.MinTop = max(card.MinTop, minCoresScale)
	switch {
	case metric != history.GCShare:
	// These levels are shares of capacity, and would seem to contradict a finding that rests on the CPU used.
	case card.Mark.AlertColor() != 0 && card.currentValue < diagnosis.GCWarn.GetValue(s.Target.Snapshot):
		card.CornerLabel = ui.Muted.S("of all cores")
	default:
		card.MinTop = max(card.MinTop, diagnosis.GCFail.GetValue(s.Target.Snapshot))
		card.Levels = append(card.Levels, NewAlertLevels(s, diagnosis.GCWarn, diagnosis.GCFail)...)
	}
	return card
}

// DrawGrid draws cards in rows of equal height.
func DrawGrid(c ui.Canvas, columnCount int, cards ...func(ui.Canvas)) {
	for y, row := range c.SplitRows((len(cards) + columnCount - 1) / columnCount) {
		rowCards := cards[y*columnCount : min(len(cards), (y+1)*columnCount)]
		for x, cell := range row.SplitColumns(len(rowCards)) {
			rowCards[x](cell)
		}
	}
}

// Bind returns a function that draws the card, for DrawGrid.
func (card Card) Bind(s *ui.ViewContext) func(ui.Canvas) {
	return func(c ui.Canvas) { card.Draw(c, s) }
}
