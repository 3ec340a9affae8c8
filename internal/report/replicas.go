package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
)

// Outlier is a metric in which a target differs from the rest of its fleet.
type Outlier struct {
	// Metric is the metric's name.
	Metric history.Metric `json:"metric"`
	// Value is the target's value.
	Value float64 `json:"value"`
	// Median is the fleet's median.
	Median float64 `json:"median"`

	arrow, text string
}

// ReplicaTable is a table of a fleet's targets, worst first.
type ReplicaTable struct {
	Header []string
	Rows   []ReplicaRow
	// Median covers all targets with a current value, including those not listed.
	Median []string
	// Legend explains the marks, and counts the targets that are not listed.
	Legend string
}

// ReplicaRow is one row. Its cells are those after the verdict.
type ReplicaRow struct {
	Verdict, Status string
	Cells           []Cell
}

// Cell is a formatted value, and whether it is an outlier.
type Cell struct {
	Text      string
	IsOutlier bool
}

const (
	// maxListedTargets is about one screen. A larger fleet is summarized by a few targets of each category.
	maxListedTargets, maxPerCategory, maxHealthy = 24, 5, 3

	unknown = "unknown"
)

var fleetColumns = []struct {
	title  string
	metric history.Metric
}{
	{"Sched p99", history.SchedP99}, {"Round trip", history.RoundTrip}, {"Cores", history.CPU},
	{"Heap", history.HeapAlloc},
	{"Goroutines", history.Goroutines}, {"Requests", history.Throughput},
}

type replicaColumn struct {
	title  string
	cell   func(Target) Cell
	median string
}

// AllReplicas lists every target.
func (r *Report) AllReplicas() ReplicaTable {
	return r.buildReplicaTable(r.sortTargetsBySeverity(), "")
}

// Replicas lists every target of a small fleet, and the first few of each category of a large one.
func (r *Report) Replicas() ReplicaTable {
	if len(r.Targets) <= maxListedTargets {
		return r.AllReplicas()
	}
	var listedTargets []Target
	var categories []string
	seen, omitted := map[string]int{}, map[string]int{}
	for _, t := range r.sortTargetsBySeverity() {
		category, maximum := t.getCategory(), maxPerCategory
		if category == string(incident.OK) {
			maximum = maxHealthy
		}
		seen[category]++
		if seen[category] <= maximum {
			listedTargets = append(listedTargets, t)
			continue
		}
		omitted[category]++
		if omitted[category] == 1 {
			categories = append(categories, category)
		}
	}
	if len(categories) == 0 {
		return r.AllReplicas()
	}
	counts := mapSlice(categories, func(category string) string {
		return fmt.Sprint(omitted[category], " more ", category)
	})
	return r.buildReplicaTable(listedTargets, "Not listed: "+strings.Join(counts, ", ")+".")
}

func (r *Report) buildReplicaTable(listedTargets []Target, omitted string) ReplicaTable {
	columns := r.selectReplicaColumns()
	table := ReplicaTable{
		Header: mapSlice(columns, func(c replicaColumn) string { return c.title }),
		Median: mapSlice(columns, func(c replicaColumn) string { return c.median }),
		Legend: omitted,
	}
	for _, t := range listedTargets {
		table.Rows = append(table.Rows, ReplicaRow{string(t.Verdict), t.displayStatus(),
			mapSlice(columns, func(c replicaColumn) Cell { return c.cell(t) })})
	}
	if slices.ContainsFunc(listedTargets, func(t Target) bool { return len(t.Outliers) > 0 }) {
		table.Legend = joinNonEmpty(" ", omitted, "Arrows mark outliers at the end.")
	}
	return table
}

// selectReplicaColumns returns the columns, omitting those that are unknown or constant for every target.
func (r *Report) selectReplicaColumns() []replicaColumn {
	columns := []replicaColumn{{"Target", func(t Target) Cell { return Cell{Text: t.Name} }, "median"}}
	for _, c := range fleetColumns {
		formatCell := func(t Target) Cell { return t.formatCell(c.metric) }
		isRedundant := c.metric == history.RoundTrip && r.formatMedian(history.SchedP99) != ""
		if slices.ContainsFunc(r.Targets,
			func(t Target) bool { return formatCell(t).IsOutlier || !isRedundant && formatCell(t).Text != unknown }) {
			columns = append(columns, replicaColumn{c.title, formatCell, r.formatMedian(c.metric)})
		}
	}
	if slices.ContainsFunc(r.Targets, func(t Target) bool { return t.Restarts > 0 }) {
		columns = append(columns,
			replicaColumn{title: "Restarts", cell: func(t Target) Cell { return Cell{Text: strconv.Itoa(t.Restarts)} }})
	}
	if len(r.listBuilds()) > 1 {
		columns = append(columns, replicaColumn{title: "Version",
			cell: func(t Target) Cell { return Cell{Text: cmp.Or(t.buildVersion(), unknown)} }})
	}
	if slices.ContainsFunc(r.Targets, func(t Target) bool { return t.describeAnomaly() != "" }) {
		columns = append(columns,
			replicaColumn{title: "Finding", cell: func(t Target) Cell { return Cell{Text: t.describeAnomaly()} }})
	}
	return columns
}

func (t Target) buildVersion() string { return joinNonEmpty(" ", t.Version, t.GoVersion) }

func (r *Report) listBuilds() []string {
	return slices.Compact(slices.Sorted(slices.Values(filterSlice(mapSlice(r.Targets, Target.buildVersion),
		func(b string) bool { return b != "" }))))
}

// formatWithoutUnit returns v's text without the "cores" unit, which the header has, and with tiny values as a
// bound.
func formatWithoutUnit(v Value) string {
	const minCores = 0.01
	text := strings.TrimSuffix(strings.TrimSuffix(v.Text, " cores"), " core")
	if text != v.Text && v.Value < minCores && v.Certainty != certainties[history.AtLeast] {
		return fmt.Sprint("under ", minCores)
	}
	return text
}

func (t Target) formatCell(metric history.Metric) Cell {
	if stale, ok := t.StaleMetrics[metric]; ok {
		return Cell{Text: "was " + formatWithoutUnit(stale)}
	}
	cell := Cell{Text: cmp.Or(formatWithoutUnit(t.Metrics[metric]), unknown)}
	// The cell shows the maximum round trip, but outliers are detected on the median.
	if i := slices.IndexFunc(t.Outliers, func(o Outlier) bool { return o.Metric == metric }); i >= 0 &&
		metric != history.RoundTrip {
		cell = Cell{cell.Text + t.Outliers[i].arrow, true}
	}
	return cell
}

// formatMedian returns the formatted median of metric, or "" if fewer than half of the live targets have a value.
func (r *Report) formatMedian(metric history.Metric) string {
	live := filterSlice(r.Targets, func(t Target) bool { return t.State == history.Live })
	values := filterSlice(mapSlice(live, func(t Target) Value { return t.Metrics[metric] }), func(v Value) bool {
		return v.Text != ""
	})
	if len(values) == 0 || 2*len(values) < len(live) {
		return ""
	}
	slices.SortFunc(values, func(a, b Value) int { return cmp.Compare(a.Value, b.Value) })
	return formatWithoutUnit(values[(len(values)-1)/2])
}

// displayStatus returns the verdict, or the connection state of a target that is not responding.
func (t Target) displayStatus() string {
	switch {
	case t.Departed:
		return "departed"
	case t.State == history.Disconnected:
		return "lost"
	case t.State == history.Refused || t.State == history.Connecting:
		return "no response"
	}
	return string(t.Verdict)
}

// primaryProblem returns the kind of the first finding, or else the id of the first failing item.
func (t Target) primaryProblem() string {
	if len(t.Findings) > 0 {
		return string(t.Findings[0])
	}
	if items := filterSlice(t.Checklist, Item.isFailing); len(items) > 0 {
		return items[0].ID
	}
	return ""
}

func (t Target) describeAnomaly() string {
	if t.primaryProblem() == "" && len(t.Outliers) > 0 {
		return t.Outliers[0].text
	}
	return t.primaryProblem()
}

// getCategory returns the key that groups targets with the same status and problem.
func (t Target) getCategory() string {
	if t.primaryProblem() == "" && len(t.Outliers) > 0 {
		return t.displayStatus() + " with outliers"
	}
	return joinNonEmpty(" with ", t.displayStatus(), t.primaryProblem())
}

// SummarizeTargets counts the targets by status, most severe first, and appends their build if all have the same.
func (r *Report) SummarizeTargets() string {
	groups := groupBy(r.sortTargetsBySeverity(), Target.displayStatus)
	summary := strings.Join(mapSlice(groups,
		func(group []Target) string { return fmt.Sprint(len(group), " ", group[0].displayStatus()) }), ", ")
	if builds := r.listBuilds(); len(builds) == 1 {
		return summary + " · " + builds[0]
	}
	return summary
}

func (r *Report) sortTargetsBySeverity() []Target {
	return slices.SortedStableFunc(slices.Values(r.Targets), func(a, b Target) int { return a.rank - b.rank })
}

// rankTargets orders the targets by severity. The primary finding's target is first, even if that has cleared.
func (r *Report) rankTargets(inc *incident.Incident) {
	ranks := map[string]int{}
	for i, t := range inc.SortTargetsByPriority() {
		ranks[t.Target] = i
	}
	if primary, found := r.findPrimaryFinding(); found {
		ranks[primary.Target] = -1
	}
	for i, t := range r.Targets {
		r.Targets[i].rank = ranks[t.Name]
	}
}

// formatCells returns the table as strings, formatted by verdict and cell.
func (t ReplicaTable) formatCells(
	getVerdict func(ReplicaRow) string, formatCell func(Cell) string,
) (header []string, rows [][]string) {
	for _, row := range t.Rows {
		rows = append(rows, append([]string{getVerdict(row)}, mapSlice(row.Cells, formatCell)...))
	}
	return append([]string{"Verdict"}, t.Header...), append(rows,
		append([]string{""}, mapSlice(t.Median, func(text string) string { return formatCell(Cell{Text: text}) })...))
}
