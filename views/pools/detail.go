package pools

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// maxGroups bounds the waiters, and the holders, that the detail lists.
const maxGroups = 6

func (p *screen) drawDetail(c ui.Canvas, s *ui.ViewContext, r *resources.Resource) {
	if c.W >= 76 && !s.Target.FromFiles() {
		var sideCanvas ui.Canvas
		c, sideCanvas = c.SplitLeft(max(55, c.W*3/5))
		cards := []func(ui.Canvas){p.buildWaitingCard(s, r).Bind(s)}
		if sideCanvas.H >= 14 && canBeHeld(r) {
			cards = append(cards, p.buildUsageCard(s, r).Bind(s))
		}
		chart.DrawGrid(sideCanvas, 1, cards...)
	}
	box := ui.Box{Title: formatName(r)}
	if p.inDetail {
		box.Border = ui.Blue
	}
	content := c.DrawBox(box)
	page := ui.NewPage(content)
	if f := findFinding(s.Target, r); f != nil && content.H > 10 {
		page.Add(format.Headline(*f, page.Width)...)
	}
	page.AddText(formatStatistics(r))
	if len(page.Lines()) > 0 && content.H > 10 {
		page.Add(nil)
	}
	groups := addGroups(page, s, "Waiting", r.Waiters, "none")
	if canBeHeld(r) {
		var holders []resources.StackCount
		for _, holder := range r.Holders {
			holders = append(holders, holder.StackCount)
		}
		groups = append(groups, addGroups(page, s, "Holding", holders, "none seen")...)
	}
	if len(groups) > 0 && content.H-len(page.Lines()) > 5 {
		page.AddHeading("Stack")
		selectedGroup := groups[min(p.detail.Cursor(), len(groups)-1)]
		page.Add(format.StackExcerpt(selectedGroup.Stack, page.Width, content.H-len(page.Lines()))...)
	}
	p.detail.Draw(content, page)
}

// addGroups lists the groups of the newest sample, summed by line, and returns those that it listed.
func addGroups(
	page *ui.Page, s *ui.ViewContext, title string, stackCounts []resources.StackCount, emptyText string,
) []resources.StackCount {
	var groups []resources.StackCount
	indexes := map[profiles.Frame]int{}
	for _, group := range stackCounts {
		if index, isListed := indexes[group.Stack.Subject()]; isListed {
			groups[index].Count += group.Count
		} else if group.Count > 0 && len(groups) < maxGroups {
			indexes[group.Stack.Subject()] = len(groups)
			groups = append(groups, group)
		}
	}
	if len(groups) == 0 {
		page.Add(ui.WrapIndented(ui.Accent.Bold().S(title+" "), ui.Muted.S(emptyText), page.Width)...)
	}
	for _, group := range groups {
		prefix := ui.Join(ui.Accent.Bold().F("%-8s", title),
			ui.Strong.F("%3s ", units.FormatNumber(float64(group.Count))))
		state := ui.Muted.S(" · " + string(group.Stack.State))
		frame := format.FrameCell{Frame: group.Stack.Subject(), Style: ui.Code}
		line := ui.Join(prefix, frame.FitToWidth(page.Width-prefix.Width()-state.Width()), state)
		title = ""
		page.AddLink([]ui.Line{line}, func() { s.Open(ui.Focus{Screen: diagnosis.OnGoroutines, Stack: group.Stack}) })
	}
	return groups
}

// formatStatistics lists what else is known of a pool.
func formatStatistics(r *resources.Resource) ui.Line {
	var parts []ui.Line
	addValue := func(value float64, unit units.Unit, label string) {
		if value > 0 {
			parts = append(parts, ui.Join(ui.Plain.S(unit.Format(value)), ui.Muted.S("\u00a0"+label)))
		}
	}
	if reportedPool := r.ReportedStats; reportedPool != nil {
		addValue(reportedPool.Values[metrics.PoolIdle], units.Count, "idle")
		addValue(reportedPool.Rates[metrics.PoolAcquiredTotal], units.PerSecond, "acquired")
		addValue(reportedPool.Rates[metrics.PoolWaitsTotal], units.PerSecond, "had to wait")
		if meanWait := formatMeanWait(r); meanWait != nil {
			parts = append(parts, ui.Join(meanWait, ui.Muted.S("\u00a0mean wait")))
		}
		addValue(reportedPool.Rates[metrics.PoolRejectedTotal], units.PerSecond, "rejected")
		addValue(reportedPool.Rates[metrics.PoolClosedTotal], units.PerSecond, "closed at the idle limit")
	}
	addValue(float64(r.Usage.IdleWorkers), units.Count, "idle")
	addValue(float64(r.Usage.Connections), units.Count, "connected")
	addValue(float64(r.Usage.DialingCount), units.Count, "dialing")
	addValue(float64(r.Usage.Transactions), units.Count, "in a transaction or reading rows")
	addValue(float64(r.Usage.UnreadBodies), units.Count, "with the body unread")
	return ui.JoinWith(" · ", parts...)
}

func (p *screen) buildWaitingCard(s *ui.ViewContext, r *resources.Resource) chart.Card {
	card := p.waiterCounter.BuildCard(s, "Waiting", string(r.ID), r.IsWaiter)
	card.Value = chart.FormatGoroutineCount(s, format.GetDiagnosedSnapshot(s.Target), r.IsWaiter)
	card = applyReportedStat(s, r, metrics.PoolWaiting, card)
	card.Mark = getMark(s.Target, r)
	switch r.Type {
	case resources.Mutex:
		card.Levels = chart.NewAlertLevels(s, diagnosis.LockWaiters, diagnosis.WaitersFail)
	case resources.Pool, resources.Semaphore, resources.Channel, resources.RateLimiter, resources.Resolver:
		card.Levels = chart.NewAlertLevels(s, diagnosis.PoolWaiters, diagnosis.WaitersFail)
	default:
	}
	return card
}

func (p *screen) buildUsageCard(s *ui.ViewContext, r *resources.Resource) chart.Card {
	card := applyReportedStat(s, r, metrics.PoolInUse, p.holderCounter.BuildCard(s, "In use", string(r.ID), r.IsHolder))
	card.Value, _, _ = formatUsage(r, format.Mark{})
	card.Layers[0].Color = ui.Blue
	if r.Capacity.Exact {
		card.Levels = []chart.Level{{Value: r.Capacity.Value, Name: "size", Color: ui.Grey}}
		card.MinTop = max(card.MinTop, r.Capacity.Value)
	}
	return card
}

// applyReportedStat replaces the counts from stacks with the pool's own statistic, for the time that it reports that.
func applyReportedStat(s *ui.ViewContext, r *resources.Resource, stat metrics.PoolStat, card chart.Card) chart.Card {
	if r.ReportedStats == nil {
		return card
	}
	value, isKnown := r.ReportedStats.Values[stat]
	if !isKnown {
		return card
	}
	spans := chart.GetSampleSpans(s, r.ReportedStats.Source)
	var points []history.Point
	for _, sample := range s.Target.PoolReadings(r.ReportedStats.Name, s.Window) {
		if sampleValue, found := sample.Values[stat]; found {
			points = append(points, history.Point{At: sample.At, Span: spans[sample.At.UnixNano()], Value: sampleValue})
		}
	}
	earlierPoints := slices.DeleteFunc(card.Layers[0].Points, func(p history.Point) bool {
		return len(points) > 0 && !p.At.Before(points[0].At)
	})
	card.Layers[0].Points, card.Value = slices.Concat(earlierPoints, points), ui.Strong.S(units.FormatNumber(value))
	card.Source = format.Source(s.Target.Snapshot, r.ReportedStats.Source, r.ReportedStats.At)
	return card
}
