package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

type column struct {
	title string
	// shortTitle replaces the title in a narrow table.
	shortTitle string
	// metric is empty for a column that is not a measurement.
	metric history.Metric
	// compare puts the largest value, or the first name, first.
	compare func(a, b *replica) int
}

func newMetricColumn(title, shortTitle string, metric history.Metric) *column {
	return &column{title, shortTitle, metric,
		func(a, b *replica) int { return cmp.Compare(b.samples[metric].Value, a.samples[metric].Value) }}
}

var (
	nameColumn = &column{title: "Replica", compare: func(a, b *replica) int {
		return cmp.Or(len(a.Target.Target)-len(b.Target.Target), cmp.Compare(a.Target.Target, b.Target.Target))
	}}
	restartsColumn = &column{title: "Restarts", shortTitle: "↻",
		compare: func(a, b *replica) int { return b.restartCount - a.restartCount }}
	versionColumn = &column{title: "Version",
		compare: func(a, b *replica) int { return cmp.Compare(a.version, b.version) }}
	summaryColumn = &column{title: "Finding"}

	columns = []*column{
		nameColumn,
		newMetricColumn("Sched p99", "", history.SchedP99), newMetricColumn("Round trip", "", history.RoundTrip),
		newMetricColumn("CPU cores", "Cores", history.CPU),
		newMetricColumn("Heap", "", history.HeapAlloc), newMetricColumn("Goroutines", "Gorout", history.Goroutines),
		newMetricColumn("Requests", "Req", history.Throughput), newMetricColumn("Req p99", "", history.RequestP99),
		newMetricColumn("Errors", "", history.ErrorRate),
		restartsColumn, versionColumn, summaryColumn,
	}
)

// getPriority ranks a column, so that a narrow table keeps the most informative ones.
func (fleet *fleetState) getPriority(c *column) int {
	const lowPriority, normalPriority, highPriority = 0, 1, 2
	hasOutlier := func(r *replica) bool {
		_, isOutlier := r.Outlier(c.metric)
		return isOutlier || c == restartsColumn && r.restartCount > 0 || c == versionColumn &&
			fleet.hasOutlierVersion(r)
	}
	_, hasSchedulerMedian := fleet.medians[history.SchedP99]
	switch {
	case c.metric == history.RoundTrip && hasSchedulerMedian:
		return lowPriority - 1
	case slices.ContainsFunc(fleet.replicas, hasOutlier):
		return highPriority
	case c.metric == history.RequestP99, c.metric == history.ErrorRate:
		return lowPriority - 1
	case c.metric == "", c.metric == history.SchedP99 && !hasSchedulerMedian:
		return lowPriority
	}
	return normalPriority
}

func (fleet *fleetState) hasOutlierVersion(r *replica) bool {
	return r.version != "" && r.version != fleet.commonVersion && !r.hasDeparted
}

var (
	outlierStyle = ui.Warn.Bold()
	unknownCell  = ui.Muted.S("? ")
)

// formatMetricCell ends in a mark or a space, so that digits are aligned.
func formatMetricCell(r *replica, metric history.Metric) ui.Line {
	sample, isKnown := r.samples[metric]
	outlier, isOutlier := r.Outlier(metric)
	switch {
	case !isKnown:
		return unknownCell
	case sample.Stale:
		return ui.Muted.S("(" + formatSample(sample) + ")")
	case isOutlier:
		return outlierStyle.S(formatSample(sample) + outlier.Arrow())
	}
	return ui.Plain.S(formatSample(sample) + " ")
}

// formatSample omits the words that the heading has.
func formatSample(sample history.Reading) string {
	if sample.Metric == history.CPU && (sample.Certainty <= history.Inferred || sample.Value < minCores) {
		return map[history.Certainty]string{history.Inferred: "~"}[sample.Certainty] + formatCores(sample.Value)
	}
	if sample.Certainty == history.Between {
		return "<" + strings.TrimSuffix(sample.Metric.Unit().Format(sample.Value), " cores")
	}
	return sample.String()
}

// minCores is what rounds to a hundredth.
const minCores = 0.005

// formatCores keeps the decimal points of a column in line.
func formatCores(cores float64) string {
	if cores < minCores {
		return "<0.01"
	}
	return strconv.FormatFloat(cores, 'f', 2, 64)
}

func (fleet *fleetState) formatCell(r *replica, c *column) ui.Line {
	switch {
	case c.metric != "":
		return formatMetricCell(r, c.metric)
	case c == restartsColumn && r.restartCount == 0 && (r.Status().LastSeen.IsZero() || r.FromFiles()),
		c == versionColumn && r.version == "":
		return unknownCell
	case c == restartsColumn && r.restartCount > 0:
		return outlierStyle.F("%d↻", r.restartCount)
	case c == restartsColumn:
		return ui.Muted.S("0 ")
	case c == versionColumn && fleet.hasOutlierVersion(r):
		return ui.Accent.S("≠ " + r.version)
	}
	return ui.Muted.S(r.version)
}

func (r *replica) getMark() format.Mark {
	switch verdict := format.GetVerdictMark(r.Health); {
	case r.hasDeparted:
		return format.Waived
	case !r.isResponding() && verdict.AlertColor() == 0:
		return format.Mark{Symbol: "◌", Style: ui.Warn}
	default:
		return verdict
	}
}

// formatSummary returns the most important status of a replica.
func (r *replica) formatSummary() ui.Line {
	status := r.Status()
	var reason ui.Line
	if status.Failure != nil {
		reason = ui.Muted.S(status.Failure.Message)
	}
	switch {
	case r.hasDeparted:
		return ui.Muted.S("departed")
	case r.state == history.Disconnected:
		return ui.JoinWith(" · ", ui.Warn.S("lost "+format.Duration(r.At.Sub(status.LastSeen))+" ago"),
			r.formatFinding(), reason)
	case r.state == history.Refused:
		return ui.JoinWith(" · ", ui.Warn.S("no response"), reason)
	case r.state == history.Connecting:
		return ui.Muted.S("connecting")
	}
	if finding := r.formatFinding(); finding != nil {
		return ui.JoinWith(" · ", finding, r.formatChanges(), ui.Muted.S(r.Findings[0].Summary))
	}
	parts := []ui.Line{r.formatChanges()}
	for _, item := range r.Checklist {
		if mark := format.GetItemMark(item); mark.AlertColor() != 0 {
			parts = append(parts, ui.Join(mark.Style.S(item.ID), ui.Muted.S(" · "+item.Detail)))
		}
	}
	for _, outlier := range r.Outliers {
		parts = append(parts, ui.Muted.S(outlier.String()))
	}
	return ui.JoinWith(" · ", parts...)
}

func (fleet *fleetState) formatCoverage(r *replica) ui.Line {
	if !fleet.isPartlyMeasured(r) {
		return nil
	}
	return ui.Muted.F("%d of %d items measured", r.measuredItemCount, len(r.Checklist))
}

func (r *replica) formatFinding() ui.Line {
	if len(r.Findings) == 0 || r.Findings[0].Severity == diagnosis.Info {
		return nil
	}
	return ui.Style{Fg: format.GetSeverityMark(r.Findings[0].Severity).AlertColor()}.S(string(r.Findings[0].Kind))
}

// formatChanges names what is in effect on the replica, which is how a canary shows.
func (r *replica) formatChanges() (line ui.Line) {
	for _, change := range r.Changes() {
		if change.State == event.OnTrial || change.State == event.Kept {
			line = ui.JoinWith(" ", line, ui.Code.S("◆ "+tuning.FormatSettings(tuning.ToSettings(change.Knobs))))
		}
	}
	return line
}
