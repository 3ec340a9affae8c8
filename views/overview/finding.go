package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// sidePanelMinWidth is the width from which a finding's page has its chart and stack beside it.
const sidePanelMinWidth = 130

// findActiveFinding returns the opened finding as of the displayed time, or nil if it is inactive.
func (o *screen) findActiveFinding(s *ui.ViewContext) *diagnosis.Finding {
	if i := slices.IndexFunc(s.Target.Findings,
		func(f diagnosis.Finding) bool { return f.Key() == o.openedFinding.Key() }); i >= 0 {
		return &s.Target.Findings[i]
	}
	return nil
}

func (o *screen) drawFinding(c ui.Canvas, s *ui.ViewContext) {
	statusLabel := ui.Good.S("✓ inactive at this time")
	if f := o.findActiveFinding(s); f != nil {
		o.openedFinding = f
		statusLabel = ui.Muted.F("since %s, for %s", format.Clock(o.openedFinding.Since),
			format.Duration(s.Target.At.Sub(o.openedFinding.Since)))
	}
	if s.Target.FromFiles() {
		statusLabel = nil
	}
	f := *o.openedFinding
	if c.W >= sidePanelMinWidth {
		var sideCanvas ui.Canvas
		c, sideCanvas = c.SplitLeft(min(110, c.W*3/5))
		o.drawSidePanel(sideCanvas, s, f)
	}
	mark := format.GetSeverityMark(f.Severity)
	content := c.DrawBox(ui.Box{Title: mark.With(string(f.Kind)), CornerLabel: statusLabel, Border: mark.AlertColor()})
	o.page.Draw(content, buildFindingPage(content, s, f))
}

func buildFindingPage(c ui.Canvas, s *ui.ViewContext, f diagnosis.Finding) *ui.Page {
	page := ui.NewPage(c)
	page.AddText(ui.JoinWith(" · ", ui.Strong.S(f.Summary), format.DescribeLastSeen(f, s.Target.At)))
	page.Add(nil)
	page.AddField("Culprit", format.Frame(f.Culprit))
	page.AddField("Retainer", formatRetainer(f.Retainer))
	page.AddField("Impact", ui.Plain.S(f.Impact))
	page.AddField("Affects", ui.Plain.S(f.FormatEndpoints()))
	for _, otherFinding := range s.Target.Findings {
		line := ui.Join(format.GetSeverityMark(otherFinding.Severity).With(""), ui.Plain.S(otherFinding.Summary))
		if otherFinding.Key() == f.CauseKey {
			page.AddField("Caused by", line)
		} else if otherFinding.CauseKey == f.Key() {
			page.AddField("Leads to", line)
		}
	}
	page.AddField("Caveat", ui.Plain.S(f.Caveat))
	for _, fleetFinding := range s.Incident.Findings {
		if fleetFinding.Key() == f.Key() {
			page.AddField("Also on", ui.Plain.S(strings.Join(fleetFinding.OtherTargets, ", ")))
		}
	}
	if len(f.Chain) > 0 {
		page.AddHeading("Wait chain")
		format.AddChain(page, f)
	}
	if len(f.Evidence) > 0 {
		page.AddHeading("Evidence")
		format.AddEvidence(page, s, f)
	}
	if len(f.Suggestions) > 0 {
		page.AddHeading("What to do")
		format.AddAdvice(page, s, &f, f.Suggestions)
	}
	return page
}

func formatRetainer(r diagnosis.Retainer) ui.Line {
	if r.Name == "" {
		return nil
	}
	line := ui.JoinWith(" ", ui.Code.S(r.Name), ui.Muted.S(r.Frame.Location()))
	if r.Inferred {
		line = ui.JoinWith(" ", line, ui.Muted.S("(likely)"))
	}
	return line
}

// drawSidePanel draws the chart that bears on a finding, and the first stack in its evidence.
func (o *screen) drawSidePanel(c ui.Canvas, s *ui.ViewContext, f diagnosis.Finding) {
	i := slices.IndexFunc(f.Evidence, func(e diagnosis.Evidence) bool { return e.Stack != nil })
	cards := []func(ui.Canvas){o.buildFindingCard(s, f).Bind(s)}
	if _, isKnown := s.Target.Last(history.RequestP99); isKnown {
		cards = append(cards, buildLatencyCard(s).Bind(s))
	}
	if i >= 0 {
		var stackCanvas ui.Canvas
		c, stackCanvas = c.SplitTop(max(c.H/2, c.H-len(f.Evidence[i].Stack.Frames)-2))
		content := stackCanvas.DrawBox(ui.Box{Title: ui.Plain.S("Stack")}).PadSides(1)
		content.DrawLines(format.StackExcerpt(f.Evidence[i].Stack, content.W, content.H))
	}
	chart.DrawGrid(c, 1, cards...)
}

func (o *screen) buildFindingCard(s *ui.ViewContext, f diagnosis.Finding) chart.Card {
	if r := f.Resource; r != nil && len(r.Waiters) > 0 {
		card := o.resourceWaiterCounter.BuildCard(s, "Waiters of "+cmp.Or(r.Name, string(r.Type)),
			fmt.Sprint(r.ID, len(r.Waiters)), r.IsWaiter)
		card.Value = chart.FormatGoroutineCount(s, format.GetDiagnosedSnapshot(s.Target), r.IsWaiter)
		card.ShortTitle, card.Mark = "Waiters", format.GetSeverityMark(f.Severity)
		return card
	}
	switch f.Kind {
	case diagnosis.CPUSaturation, diagnosis.WastedCPU, diagnosis.TimerStorm, diagnosis.ChattyIO,
		diagnosis.ConnectionChurn, diagnosis.ReplicaImbalance:
		return chart.NewCPUCard(s)
	case diagnosis.CPUThrottling:
		return chart.NewMetricCard(s, history.Throttled, ui.Blue, event.Agent)
	case diagnosis.GCThrash:
		return chart.NewGCCard(s)
	case diagnosis.MemoryLimit, diagnosis.HeapLeak, diagnosis.LargeAllocation:
		return chart.NewHeapCard(s)
	case diagnosis.BlockingSyscall:
		return chart.NewMetricCard(s, history.Threads, ui.Cyan, event.Index)
	case diagnosis.PoolExhausted, diagnosis.PoolDeadlock, diagnosis.WorkerBacklog, diagnosis.RateLimited,
		diagnosis.LockContention, diagnosis.Deadlock:
		return o.buildWaitersCard(s)
	default:
		return chart.NewGoroutinesCard(s)
	}
}
