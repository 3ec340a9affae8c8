package pools

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

const meterWidth = 12

var columns = []ui.Column{
	{Width: 1}, {Title: "Resource", Weight: 3}, {Title: "State", Width: 9, MinTableWidth: 70},
	{Title: "Waiting", Width: 8, IsRightAligned: true}, {Title: "In use", Width: 10, IsRightAligned: true},
	{Width: meterWidth, MinTableWidth: 120},
	{Title: "Mean wait", Width: 9, IsRightAligned: true, MinTableWidth: 140},
	{Title: "Recent holder", Weight: 3, MinTableWidth: 96},
	{Title: "Source", Width: 9, MinTableWidth: 130},
}

// formatName returns the resource's name, and then its library or type.
func formatName(r *resources.Resource) ui.Line {
	kind := string(r.Type)
	isNamedAfterLibrary := r.Type == resources.Pool && r.ReportedStats == nil
	if r.Library != "" && !isNamedAfterLibrary && (r.ReportedStats != nil || r.Type != resources.Channel) {
		kind = string(r.Library)
	}
	return ui.JoinWith(" ", ui.Strong.S(r.Name), ui.Muted.S(kind))
}

// countWaiters prefers the pool's own count, which includes queued jobs that have no goroutine.
func countWaiters(r *resources.Resource) float64 {
	if r.ReportedStats != nil {
		if count, isReported := r.ReportedStats.Values[metrics.PoolWaiting]; isReported {
			return count
		}
	}
	return float64(r.WaiterCounts.Last())
}

func (p *screen) formatRow(s *ui.ViewContext, r *resources.Resource, suffix string) []ui.Line {
	mark, waiterLabel, state := getMark(s.Target, r), ui.Muted.S("0"), ui.Muted.S(string(r.State))
	if count := countWaiters(r); count > 0 {
		waiterLabel = ui.Style{Fg: mark.AlertColor()}.Bold().S(units.FormatNumber(count))
	}
	if r.IsFaulty() {
		state = ui.Style{Fg: mark.AlertColor()}.S(string(r.State))
	}
	baseIndex := slices.IndexFunc(p.baseResources, func(base *resources.Resource) bool { return base.ID == r.ID })
	if s.Base != nil && baseIndex >= 0 {
		waiterLabel = ui.JoinWith(" ", waiterLabel,
			format.Difference(countWaiters(r)-countWaiters(p.baseResources[baseIndex]), units.Count))
	}
	var holder ui.Line
	if len(r.Holders) > 0 {
		holder = format.Frame(r.Holders[0].Frame)
	}
	inUse, meter, source := formatUsage(r, mark)
	return []ui.Line{mark.Line(), ui.JoinWith(" ", formatName(r), ui.Accent.S(suffix)), state, waiterLabel, inUse,
		meter, formatMeanWait(r), holder, ui.Muted.S(source)}
}

// formatUsage is exact where the pool reports it. Stacks show only the holders that could be inferred.
func formatUsage(r *resources.Resource, mark format.Mark) (value, meter ui.Line, source string) {
	style := ui.Style{Fg: cmp.Or(mark.AlertColor(), ui.Blue)}
	if r.ReportedStats != nil {
		source = r.ReportedStats.Source.Name()
		inUse, isKnown := r.ReportedStats.Values[metrics.PoolInUse]
		size := r.ReportedStats.Values[metrics.PoolMax]
		switch {
		case isKnown && size > 0:
			return ui.Plain.F("%s of %s", units.FormatNumber(inUse), units.FormatNumber(size)),
				chart.FormatMeter(inUse/size, meterWidth, style), source
		case isKnown:
			return ui.Plain.S(units.FormatNumber(inUse)), nil, source
		case r.Library == profiles.RateLimiter && size > 0:
			return ui.Muted.S("max " + units.PerSecond.Format(size)), nil, source
		}
	}
	holderCount := r.HolderCounts.Last()
	switch workerCount := float64(holderCount + r.Usage.IdleWorkers); {
	case r.Usage.IdleWorkers > 0:
		meter = chart.FormatMeter(float64(holderCount)/workerCount, meterWidth, style)
		return ui.Plain.F("~%d of %s", holderCount, units.FormatNumber(workerCount)), meter, "inferred"
	case holderCount > 0:
		return ui.Plain.S("≥" + units.FormatNumber(workerCount)), nil, "inferred"
	case !canBeHeld(r):
		return nil, nil, "inferred"
	}
	return ui.Muted.S("none seen"), nil, cmp.Or(source, "inferred")
}

// canBeHeld is false for resources that lie outside the process, and for a rate limiter's tokens.
func canBeHeld(r *resources.Resource) bool {
	externalTypes := []resources.Type{resources.Peer, resources.Client, resources.Resolver, resources.File,
		resources.RateLimiter}
	return !slices.Contains(externalTypes, r.Type)
}

func formatMeanWait(r *resources.Resource) ui.Line {
	if r.ReportedStats == nil {
		return nil
	}
	seconds, isTimed := r.ReportedStats.Rates[metrics.PoolWaitSecondsTotal]
	if waitRate := r.ReportedStats.Rates[metrics.PoolWaitsTotal]; isTimed && waitRate > 0 {
		return ui.Plain.S(units.Seconds.Format(seconds / waitRate))
	}
	return nil
}

func buildResourceSuffixes(resourceList []*resources.Resource) []string {
	labels, waiterStacks := make([]string, len(resourceList)), make([]*stacks.Stack, len(resourceList))
	for i, r := range resourceList {
		labels[i] = formatName(r).String()
		if len(r.Waiters) > 0 {
			waiterStacks[i] = r.Waiters[0].Stack
		}
	}
	return format.BuildUniqueSuffixes(labels, waiterStacks)
}
