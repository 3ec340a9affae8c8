package endpoints

import (
	"math"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

var joinDescriptions = map[endpoints.Join]string{
	endpoints.JoinedByRPC:         "handler from its gRPC stub",
	endpoints.JoinedByAgent:       "handler from the agent",
	endpoints.JoinedByLabel:       "handler from a pprof label",
	endpoints.JoinedByConcurrency: "handler inferred from requests in flight",
}

var kindDescriptions = map[endpoints.Kind]string{
	endpoints.Stream:     "A gRPC stream stays open by design, so its duration is not latency.",
	endpoints.WebSocket:  "A WebSocket stays open by design, so its duration is not latency.",
	endpoints.LongPoll:   "A long poll only waits for an event, so its duration is not latency.",
	endpoints.Middleware: "This is time that requests of any route spend outside their handlers.",
}

func (sc *screen) drawDetail(c ui.Canvas, s *ui.ViewContext, e *endpoints.Endpoint) {
	box := ui.Box{Title: ui.Strong.S(e.Name()), Footnote: ui.Muted.S(joinDescriptions[e.Join])}
	if e.Route != "" {
		box.Title = ui.JoinWith("  ", box.Title, ui.Code.S(e.Handler.ShortName()))
	}
	if sc.inDetail {
		box.Border = ui.Blue
	}
	page := ui.NewPage(c.PadSides(1))
	addBreakdown(page, s, e, c.Theme())
	page.Add(nil)
	addMeasurements(page, s, e)
	if findings := s.Target.ListEndpointFindings(e); len(findings) > 0 {
		page.Add(nil)
		for _, f := range findings {
			page.AddLink(format.Headline(f, page.Width), func() {
				s.Open(ui.Focus{Screen: diagnosis.OnOverview, Finding: &f})
			})
		}
	}
	if height := len(page.Lines()) + 2; c.H-height >= minPanelHeight && len(e.Time) > 0 {
		var panelCanvas ui.Canvas
		c, panelCanvas = c.SplitTop(max(height, min(c.H/2, c.H-minPanelHeight)))
		sc.drawPanels(panelCanvas, s, e)
	}
	sc.detail.Draw(c.DrawBox(box), page)
}

const minPanelHeight = 8

// drawPanels draws the stack in which the endpoint spends most time, and its requests in flight.
func (sc *screen) drawPanels(c ui.Canvas, s *ui.ViewContext, e *endpoints.Endpoint) {
	panels := []func(ui.Canvas){func(c ui.Canvas) {
		content := c.DrawBox(ui.Box{Title: ui.Plain.S("Most frequent stack")}).PadSides(1)
		content.DrawLines(format.StackExcerpt(e.Time[0].Lines[0].Stack, content.W, content.H))
	}}
	if !s.Target.FromFiles() {
		isRequest := func(stack *stacks.Stack) bool { return s.Target.Endpoints.Serves(e, stack) }
		panels = append(panels, sc.inFlightCounter.BuildCard(s, "In flight now", e.Handler.Function, isRequest).Bind(s))
	}
	chart.DrawGrid(c, len(panels), panels...)
}

func addBreakdown(page *ui.Page, s *ui.ViewContext, e *endpoints.Endpoint, theme ui.Theme) {
	const minShare, lineBarWidth, minBarPageWidth = 0.01, 20, 100
	page.AddText(ui.Muted.S(kindDescriptions[e.Kind]))
	switch {
	case e.Handler.Function == "":
		page.AddText(ui.Muted.S("No evidence joins this route to a handler, which may be listed separately. " +
			"The agent's middleware reports it."))
	case len(e.Time) == 0:
		page.AddText(ui.Muted.S("Its requests are too brief or too rare to appear in a profile."))
	case e.IsHandlerShared:
		page.AddText(ui.Muted.S("The handler serves several routes, and these shares cover all of them."))
	}
	for _, share := range e.Time {
		for _, line := range share.Lines {
			if line.Share < minShare {
				continue
			}
			var percent string
			var bar ui.Line
			if e.HasTimeShares() {
				percent, bar = units.Ratio.Format(line.Share),
					formatBar(line.Category, int(math.Ceil(line.Share*lineBarWidth-1e-9)), theme)
			}
			category := ui.Style{Fg: categoryStyles[line.Category].color}.F("  %-9s  ", line.Category)
			text := ui.Join(ui.Strong.F("%5s", percent), category)
			if page.Width >= minBarPageWidth {
				text = ui.Join(text, bar, ui.Plain.F("%*s", lineBarWidth+2-bar.Width(), ""))
			}
			text = ui.Join(text, ui.Muted.F("%13s  ", units.FormatCount(line.SampleCount, "sample")),
				format.Frame(line.Frame))
			probe := event.Requests
			if line.Category == endpoints.CPU {
				probe = event.CPU
			}
			page.AddLink([]ui.Line{text.Truncate(page.Width)}, func() { openFlameGraph(s, e, probe) })
		}
	}
}

func addMeasurements(page *ui.Page, s *ui.ViewContext, e *endpoints.Endpoint) {
	if e.Traffic != nil && e.Traffic.TimedCount > 0 {
		page.AddField("Latency", formatLatency(e))
	}
	page.AddField("Baseline", formatBaseline(e))
	if summary := e.Summarize(); e.Traffic != nil {
		errorShare := formatValue("errors", summary.Errors)
		page.AddField("Traffic", ui.JoinWith(" · ", ui.Plain.S(units.PerSecond.Format(e.Traffic.Rate())), errorShare))
	}
	if e.Cores != nil && *e.Cores > 0 {
		page.AddField("CPU", ui.Plain.S("~"+units.Cores.Format(*e.Cores)))
	}
	if e.Traced != nil && e.Kind == endpoints.Request {
		page.AddField("Traces", formatTraced(e))
	} else if s.IsAttached && !s.Target.Probe(event.Trace).IsSucceeding() {
		page.AddField("Traces", ui.Muted.S("off; they add round trips and durations for each request"))
	}
}

// formatValue returns nil for an empty value.
func formatValue(label, value string) ui.Line {
	if value == "" {
		return nil
	}
	return ui.Join(ui.Muted.S(label+" "), ui.Plain.S(value))
}

func formatLatency(e *endpoints.Endpoint) ui.Line {
	parts := []ui.Line{formatValue("mean", units.Seconds.Format(e.Traffic.MeanLatency()))}
	if p50, isKnown := e.Traffic.Percentile(history.RequestP50); isKnown {
		p99, _ := e.Traffic.Percentile(history.RequestP99)
		parts = append(parts, formatValue("p50", p50.String()), formatValue("p99", p99.String()))
	}
	scope := " over " + units.FormatDuration(endpoints.Window)
	if e.IsStalled() {
		scope = " of finished requests"
	}
	return ui.Join(ui.JoinWith(" · ", parts...), ui.Muted.S(scope))
}

// formatBaseline gives the two means whose ratio the table and the slow-endpoint finding show.
func formatBaseline(e *endpoints.Endpoint) ui.Line {
	slowdown := e.Summarize().Slowdown
	if slowdown == "" {
		return nil
	}
	recentLabel := "last " + units.FormatDuration(endpoints.RecentWindow)
	return ui.JoinWith(" · ", formatValue("mean", units.Seconds.Format(e.Baseline.MeanLatency)),
		formatValue(recentLabel, units.Seconds.Format(e.Recent.MeanLatency())+" ("+slowdown+")"))
}

// formatTraced omits durations if counters have them, since a short trace under-represents slow requests.
func formatTraced(e *endpoints.Endpoint) ui.Line {
	t := e.Traced
	roundTripText, maxDuration := units.FormatCount(int(t.MedianRoundTrips), "round trip"),
		units.FormatDuration(t.SlowestRequest.Duration)
	var medianDuration string
	if t.CompleteCount > 0 {
		medianDuration = units.FormatDuration(t.MedianDuration)
	} else {
		roundTripText = "≥" + roundTripText
	}
	if !t.SlowestRequest.IsComplete {
		maxDuration = "≥" + maxDuration
	}
	if e.Traffic != nil && e.Traffic.TimedCount > 0 {
		medianDuration, maxDuration = "", ""
	}
	return ui.JoinWith(" · ", ui.Plain.S(roundTripText+" per request"), formatValue("median", medianDuration),
		formatValue("slowest", maxDuration),
		ui.Muted.S(units.FormatCount(len(t.Requests), "traced request")))
}
