package goroutines

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/waitchain"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/stacks"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// row is one group of goroutines.
type row struct {
	history.Group
	// trend holds its size in each recent sample, oldest first.
	trend []float64
	// change is its growth since the baseline, or else over the trend.
	change int
	// dumpGroup holds what only a full dump knows. It is nil for a profile's group.
	dumpGroup *goroutinedump.Group
	// suffix separates the row from others with the same state and function. It may be empty.
	suffix string
}

func (r row) formatState() string {
	if r.dumpGroup != nil {
		return r.dumpGroup.State
	}
	return string(r.Stack.State)
}

func (r row) formatLabels() string {
	labels := make([]string, len(r.Labels))
	for i, label := range r.Labels {
		labels[i] = label.Key + "=" + label.Value
		if label.Count < r.Count {
			labels[i] += fmt.Sprintf(" ×%d", label.Count)
		}
	}
	return strings.Join(labels, ", ")
}

// trendLength is the most samples that a row's small chart shows.
const trendLength = 16

// buildSampleRows lists the newest sample's groups, and the baseline's that have gone.
func buildSampleRows(t, base *history.Snapshot, window time.Duration) []row {
	newestSample, _ := t.Goroutines()
	rows, indexes := make([]row, len(newestSample.Groups)), map[stacks.ID]int{}
	samples := downsampleSeries(t.GoroutineSamples(window), trendLength)
	for i, group := range newestSample.Groups {
		rows[i], indexes[group.Stack.ID] = row{Group: group, trend: make([]float64, len(samples))}, i
	}
	for n, sample := range samples {
		for _, group := range sample.Groups {
			if i, isListed := indexes[group.Stack.ID]; isListed {
				rows[i].trend[n] = float64(group.Count)
			}
		}
	}
	baseSample := newestSample
	if len(samples) > 0 {
		baseSample = samples[0]
	}
	if base != nil {
		if sample, ok := base.Goroutines(); ok {
			baseSample = sample
		}
	}
	for i := range rows {
		rows[i].change = rows[i].Count
	}
	for _, group := range baseSample.Groups {
		if i, isListed := indexes[group.Stack.ID]; isListed {
			rows[i].change -= group.Count
		} else if base != nil {
			rows = append(rows, row{Stack: group.Stack, change: -group.Count})
		}
	}
	return rows
}

// downsampleSeries picks at most n samples, the first and the last among them.
func downsampleSeries[T any](samples []T, n int) []T {
	if len(samples) <= n {
		return samples
	}
	selectedSamples := make([]T, n)
	for i := range selectedSamples {
		selectedSamples[i] = samples[i*(len(samples)-1)/(n-1)]
	}
	return selectedSamples
}

func buildDumpRows(dump *goroutinedump.Dump) (rows []row) {
	for i, group := range dump.Groups {
		r := row{Stack: stacks.New(group.Stack, group.State), Count: group.Count, dumpGroup: &dump.Groups[i]}
		for _, label := range group.Labels {
			r.Labels = append(r.Labels, history.LabelCount{Label: label, Count: group.Count})
		}
		if !r.Stack.Observer {
			rows = append(rows, r)
		}
	}
	return rows
}

var sortOrders = []struct {
	name    string
	compare func(a, b row) int
}{
	{"count", func(a, b row) int { return b.Count - a.Count }},
	{"growth", func(a, b row) int { return b.change - a.change }},
	{"state", func(a, b row) int { return cmp.Compare(a.formatState(), b.formatState()) }},
	{"function", func(a, b row) int { return cmp.Compare(a.Stack.Owner().ShortName(), b.Stack.Owner().ShortName()) }},
}

// rowCacheKey is everything that decides the rows, which are only rebuilt when it changes.
type rowCacheKey struct {
	snapshot, base *history.Snapshot
	dump           *goroutinedump.Dump
	window         time.Duration
	order          int
	hideIdle       bool
	pattern        string
}

func (g *screen) updateRows(l rowCacheKey) (isChanged bool) {
	if l.dump != nil {
		l.snapshot, l.base = nil, nil
	}
	if l == g.cacheKey {
		return false
	}
	if l.dump == nil {
		g.allRows = buildSampleRows(l.snapshot, l.base, l.window)
	} else if l.dump != g.cacheKey.dump {
		g.allRows = buildDumpRows(l.dump)
	}
	g.cacheKey = l
	assignRowSuffixes(g.allRows)
	g.rows = slices.DeleteFunc(slices.Clone(g.allRows), func(r row) bool {
		return l.hideIdle && r.Stack.Idle() || !g.matchesFilter(r)
	})
	slices.SortStableFunc(g.rows, sortOrders[l.order].compare)
	ids := make([]string, len(g.rows))
	for i, r := range g.rows {
		ids[i] = format.GetStackKey(r.Stack)
		if r.dumpGroup != nil {
			ids[i] += r.formatLabels() + r.dumpGroup.CreatedBy.Function
		}
	}
	g.table.SetRowIDs(ids)
	return true
}

func (g *screen) matchesFilter(r row) bool {
	return g.search.Text() == "" || g.search.Matches(r.formatState(), r.formatLabels()) ||
		slices.ContainsFunc(r.Stack.Frames, func(f profiles.Frame) bool {
			return g.search.Matches(f.Function, f.Location())
		})
}

func assignRowSuffixes(rows []row) {
	labels, rowStacks := make([]string, len(rows)), make([]*stacks.Stack, len(rows))
	for i, r := range rows {
		labels[i], rowStacks[i] = r.formatState()+format.AbbreviateFrame(r.Stack.Owner()), r.Stack
	}
	for i, suffix := range format.BuildUniqueSuffixes(labels, rowStacks) {
		rows[i].suffix = suffix
	}
}

// describeResources returns what the stack holds in the wait-for graph of findings, and what it waits for.
// To fit width, it drops the name of the awaited resource, and then the wait of a holder.
func describeResources(findings []diagnosis.Finding, stack *stacks.Stack, width int) ui.Line {
	var holdLabel, waitLabel, resourceName ui.Line
	if !stack.Idle() && stack.Wait != stacks.OnNothing {
		waitLabel = ui.Muted.S("on " + string(resources.GetWaitType(stack)))
	}
	for _, f := range findings {
		for i, link := range f.Chain {
			// A dump's stacks have other IDs than a profile's.
			isLink := link.Stack.OwnerID == stack.OwnerID && link.Stack.Role == stack.Role
			if i > 0 && isLink && waitchain.CanBeHeld(f.Chain[i-1].WaitsFor) {
				holdLabel = ui.Warn.S("holds " + string(f.Chain[i-1].WaitsFor))
			}
		}
		var visitedResources []*resources.Resource
		for r := f.Resource; r != nil && !slices.Contains(visitedResources, r); r = r.Blocker {
			visitedResources = append(visitedResources, r)
			if r.IsWaiter(stack) {
				waitLabel, resourceName = ui.Plain.S("on "+string(r.Type)), ui.Muted.S(r.Name)
			}
		}
	}
	shortestLabel := holdLabel
	if shortestLabel == nil {
		shortestLabel = waitLabel
	}
	return ui.SelectFitting(width, ui.JoinWith(", ", holdLabel, ui.JoinWith(" ", waitLabel, resourceName)),
		ui.JoinWith(", ", holdLabel, waitLabel), shortestLabel)
}
