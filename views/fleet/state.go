package fleet

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// fleetState is every replica's values at one moment. It is computed once, however many frames show it.
type fleetState struct {
	// replicas is worst first.
	replicas []*replica
	// columns omits the values that no replica has.
	columns []*column
	medians map[history.Metric]history.Reading
	// commonVersion is the commonest.
	commonVersion string
	// maxMeasuredCount is the most checklist items that any replica has evidence for.
	maxMeasuredCount int
}

type replica struct {
	incident.Target
	state             history.State
	hasDeparted       bool
	version           string
	restartCount      int
	measuredItemCount int
	samples           map[history.Metric]history.Reading
}

func newFleetState(fleetIncident *incident.Incident) fleetState {
	fleet := fleetState{medians: map[history.Metric]history.Reading{}}
	countByVersion := map[string]int{}
	for _, t := range fleetIncident.SortTargetsByPriority() {
		r := newReplica(t)
		fleet.maxMeasuredCount = max(fleet.maxMeasuredCount, r.measuredItemCount)
		fleet.replicas = append(fleet.replicas, r)
		if r.version != "" && !r.hasDeparted {
			countByVersion[r.version]++
			// On a tie the healthier replicas, which come later, have the usual one.
			if countByVersion[r.version] >= countByVersion[fleet.commonVersion] {
				fleet.commonVersion = r.version
			}
		}
	}
	for _, c := range columns {
		hasNoVersion := c == versionColumn && !slices.ContainsFunc(fleet.replicas, func(r *replica) bool {
			return r.version != ""
		})
		if c.metric == "" && !hasNoVersion || c.metric != "" && fleet.computeMedian(c.metric) {
			fleet.columns = append(fleet.columns, c)
		}
	}
	return fleet
}

func newReplica(t incident.Target) *replica {
	r := &replica{
		Target: t, state: t.Status().State, hasDeparted: t.Departed(), version: cmp.Or(t.Version(), t.GoVersion()),
		restartCount: t.RestartCount(), measuredItemCount: checklist.CountItems(t.Checklist).MeasuredCount,
		samples: make(map[history.Metric]history.Reading, len(columns)),
	}
	for _, c := range columns {
		if c.metric == "" {
			continue
		}
		if sample, ok := format.ReadMetric(t.Snapshot, c.metric); ok {
			sample.Stale = sample.Stale || r.state == history.Disconnected
			r.samples[c.metric] = sample
		}
	}
	return r
}

// computeMedian notes a metric's median over fresh samples, and reports whether any replica has a sample at all.
func (fleet *fleetState) computeMedian(metric history.Metric) (isKnown bool) {
	var freshSamples []history.Reading
	for _, r := range fleet.replicas {
		sample, ok := r.samples[metric]
		isKnown = isKnown || ok
		if ok && !sample.Stale {
			freshSamples = append(freshSamples, sample)
		}
	}
	// The median of a few of many would pass for the fleet's.
	if len(freshSamples) > 1 && 2*len(freshSamples) >= fleet.countReplicas((*replica).isResponding) {
		slices.SortFunc(freshSamples, func(a, b history.Reading) int { return cmp.Compare(a.Value, b.Value) })
		fleet.medians[metric] = freshSamples[(len(freshSamples)-1)/2]
	}
	return isKnown
}

func (fleet *fleetState) countReplicas(matches func(*replica) bool) (n int) {
	for _, r := range fleet.replicas {
		if matches(r) {
			n++
		}
	}
	return n
}

func (r *replica) isResponding() bool { return r.state == history.Live || r.state == history.Files }

func (r *replica) isHealthy() bool { return r.isResponding() && r.Health == incident.OK }

// isPartlyMeasured reports whether a replica passes on less evidence than its siblings, as when it has not been
// profiled yet. A difference of up to two items is normal.
func (fleet *fleetState) isPartlyMeasured(r *replica) bool {
	return r.isHealthy() && r.measuredItemCount < fleet.maxMeasuredCount-2
}

// getStatusLabel returns the replica's health, or its connection state if it has no current data.
func (r *replica) getStatusLabel() string {
	switch {
	case r.hasDeparted:
		return "departed"
	case r.state == history.Disconnected:
		return "lost"
	case !r.isResponding():
		return string(r.state)
	}
	return string(r.Health)
}

func (fleet *fleetState) listReplicas(o order, search *ui.Search) []*replica {
	rows := slices.DeleteFunc(slices.Clone(fleet.replicas), func(r *replica) bool {
		searchTerms := []string{r.Target.Target, r.version, r.getStatusLabel()}
		for _, f := range r.Findings {
			searchTerms = append(searchTerms, string(f.Kind))
		}
		if len(r.Outliers) > 0 {
			searchTerms = append(searchTerms, "outlier")
		}
		return !search.Matches(searchTerms...)
	})
	o.sortRows(rows)
	return rows
}

// order is the column that rows are sorted by. With none they are worst first.
type order struct {
	column     *column
	isReversed bool
}

func (o order) getNextOrder(sortColumns []*column, step int) order {
	sortOptions := append([]*column{nil},
		slices.DeleteFunc(slices.Clone(sortColumns), func(c *column) bool { return c == summaryColumn })...)
	return order{column: sortOptions[(max(0,
		slices.Index(sortOptions, o.column))+step+len(sortOptions))%len(sortOptions)]}
}

// sortRows keeps the replicas without a fresh value last, whichever way the rest go.
func (o order) sortRows(rows []*replica) {
	if o.column == nil {
		if o.isReversed {
			slices.Reverse(rows)
		}
		return
	}
	getMissingRank := func(r *replica) int {
		if sample, ok := r.samples[o.column.metric]; o.column.metric != "" && (!ok || sample.Stale) {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(rows, func(a, b *replica) int {
		result := o.column.compare(a, b)
		if o.isReversed {
			result = -result
		}
		return cmp.Or(getMissingRank(a)-getMissingRank(b), result)
	})
}
