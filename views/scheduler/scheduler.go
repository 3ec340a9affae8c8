// Package scheduler is screen 2: how long work waits for a processor, and what it waits behind.
package scheduler

import (
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/timeline"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	delayPanel delayPanel
	timeline   timeline.Page
}

// New returns the screen.
func New() ui.Screen { return &screen{} }

func (*screen) Name() string { return "Scheduler" }

func (sc *screen) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	if sc.timeline.IsVisible() {
		return sc.timeline.ListProbeRequests(s)
	}
	return []event.ProbeRequest{{Target: s.Target.Target, Probe: event.Trace},
		{Target: s.Target.Target, Probe: event.Goroutines}}
}

func (sc *screen) Keys(s *ui.ViewContext) []ui.Binding {
	if sc.timeline.IsVisible() {
		return sc.timeline.Keys(s)
	}
	return []ui.Binding{ui.Bind("enter T", "timeline", "what each processor ran, from a trace",
		func() { sc.timeline.Open(s) })}
}

// ApplyFocus opens a trace file on its timeline.
func (sc *screen) ApplyFocus(s *ui.ViewContext, focus ui.Focus) {
	if s.Target.FromFiles() && focus.Finding == nil && len(s.Target.RawTraces()) > 0 {
		sc.timeline.Open(s)
	}
}

func (sc *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	if sc.timeline.IsVisible() {
		sc.timeline.Draw(c, s)
		return
	}
	metric, probe := chart.SelectLatencyMetric(s.Target.Snapshot)
	sideWidth := min(52, max(29, c.W*3/10))
	drawRunnableCard := buildRunnableCard(s).Bind(s)
	if s.Target.FromFiles() {
		leftCanvas, rightCanvas := c.SplitLeft(c.W - max(sideWidth, c.W*2/5))
		drawDistribution(leftCanvas, s)
		chart.DrawGrid(rightCanvas, 1, func(c ui.Canvas) { drawMetrics(c, s) },
			func(c ui.Canvas) { sc.delayPanel.drawPanel(c, s) })
		return
	}
	if c.H < 30 {
		topCanvas, bottomCanvas := c.SplitTop(c.H * 11 / 20)
		chartCanvas, metricsCanvas := topCanvas.SplitLeft(c.W - sideWidth)
		buildLatencyCard(s, metric, probe).Draw(chartCanvas, s)
		drawMetrics(metricsCanvas, s)
		heatMapCanvas, remainingCanvas := bottomCanvas.SplitLeft(c.W - sideWidth)
		drawHeatMap(heatMapCanvas, s, metric, probe)
		if metric == history.RoundTrip {
			sc.delayPanel.drawPanel(remainingCanvas, s)
		} else {
			drawRunnableCard(remainingCanvas)
		}
		return
	}
	topCanvas, bottomCanvas := c.SplitTop(c.H * 3 / 4)
	leftCanvas, rightCanvas := topCanvas.SplitLeft(c.W - sideWidth)
	chart.DrawGrid(leftCanvas, 1, buildLatencyCard(s, metric, probe).Bind(s), func(c ui.Canvas) {
		drawHeatMap(c, s, metric, probe)
	})
	chart.DrawGrid(rightCanvas, 1, func(c ui.Canvas) { drawMetrics(c, s) },
		func(c ui.Canvas) { sc.delayPanel.drawPanel(c, s) })
	cards := []func(ui.Canvas){drawRunnableCard, chart.NewCPUCard(s).Bind(s),
		chart.NewMetricCard(s, history.Threads, ui.Cyan, event.Index).Bind(s)}
	if metric != history.RoundTrip {
		cards = append([]func(ui.Canvas){chart.NewLatencyCard(s, history.RoundTrip, event.RoundTrip).Bind(s)}, cards...)
	}
	chart.DrawGrid(bottomCanvas, len(cards), cards...)
}

func buildLatencyCard(s *ui.ViewContext, metric history.Metric, probe event.Probe) chart.Card {
	card := chart.NewLatencyCard(s, metric, probe)
	card.Mark, card.IsLogScale, card.MinTop = format.GetItemMarkByID(s.Target, "sched-latency"), true,
		card.Levels[len(card.Levels)-1].Value
	if metric == history.RoundTrip {
		card.CornerLabel = ui.Muted.S("includes the network")
		return card
	}
	p99 := card.Layers[0]
	p99.Name = "p99"
	card.Layers = []chart.Layer{chart.NewMetricLayer(s, history.SchedMax, "max", ui.BorderColor), p99,
		chart.NewMetricLayer(s, history.SchedP50, "p50", ui.DimBlue)}
	return card
}

func buildRunnableCard(s *ui.ViewContext) chart.Card {
	card := chart.NewMetricCard(s, history.Runnable, ui.Cyan, event.Goroutines)
	if maxProcs, isKnown := s.Target.Last(history.GOMAXPROCS); isKnown {
		card.Levels = append(card.Levels, chart.Level{Value: maxProcs.Value, Name: "GOMAXPROCS", Color: ui.Grey})
		card.MinTop = max(card.MinTop, maxProcs.Value)
	}
	return card
}

func drawMetrics(c ui.Canvas, s *ui.ViewContext) {
	box := ui.Box{Title: ui.Plain.S("Metrics")}
	failure := s.Target.Probe(event.Trace).Failure
	if s.IsAttached && failure != nil && failure.Kind == event.Skipped {
		box.Footnote = ui.FormatKeyHint("t", "turn on traces")
	}
	remainingCanvas := format.DrawMetrics(c.DrawBox(box).PadSides(1), s,
		history.SchedP50, history.SchedP99, history.SchedMax, history.RoundTrip, history.Runnable, history.GOMAXPROCS,
		history.Threads,
		history.InSyscall, history.Throttled, history.CPUQuota, history.NumCPU, history.SpawnRate)
	var notes []ui.Line
	if _, isMeasured := s.Target.Last(history.SchedP99); !isMeasured {
		notes = append(notes, ui.Muted.S("Scheduler percentiles need traces or the agent."))
	}
	if failure != nil {
		notes = append(notes, ui.Muted.S("No traces: "+failure.Message))
	}
	for _, note := range notes {
		if lines := ui.Wrap(note, remainingCanvas.W); len(lines) <= remainingCanvas.H {
			_, remainingCanvas = remainingCanvas.SplitTop(remainingCanvas.DrawLines(lines))
		}
	}
}

func drawHeatMap(c ui.Canvas, s *ui.ViewContext, metric history.Metric, probe event.Probe) {
	card, latencies := chart.NewLatencyCard(s, metric, probe), s.Target.ChartLatencies(metric)
	card.Title, card.ShortTitle, card.Value = "Wait distribution", "", nil
	if metric == history.RoundTrip {
		card.Title, latencies = "Round trip distribution", buildRoundTripHistograms(s)
	}
	card.DrawHeat(c, s, latencies)
}

// buildRoundTripHistograms gathers the round trips of each second into a histogram.
func buildRoundTripHistograms(s *ui.ViewContext) (latencies []history.Latency) {
	startTime := s.Target.At.Add(-s.Window)
	for _, p := range s.Target.Series(history.RoundTrip).Points {
		if p.At.Before(startTime) {
			continue
		}
		second := p.At.Truncate(time.Second).Add(time.Second)
		if n := len(latencies); n == 0 || !latencies[n-1].At.Equal(second) {
			latencies = append(latencies, history.Latency{At: second, Span: max(time.Second, p.Span)})
		}
		lastLatency := &latencies[len(latencies)-1]
		lastLatency.Histogram = lastLatency.Histogram.Add(metrics.Histogram{{Low: p.Value * 0.999, High: p.Value,
			Count: 1}})
	}
	return latencies
}
