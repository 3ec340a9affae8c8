package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
)

// maxFrames bounds the page size. Frames with the lowest weight are dropped first.
const maxFrames = 6000

// flameGraph is a call tree, ready for the page's script.
type flameGraph struct {
	Title   string `json:"-"`
	Caption string `json:"-"`
	// Culprit is the function to highlight.
	Culprit   string     `json:"culprit"`
	Functions []function `json:"functions"`
	// Nodes are in depth-first order, from the root.
	Nodes []node `json:"nodes"`
	// BaseWeights has each node's weight in a baseline. It is empty if there is none.
	BaseWeights []int64 `json:"base,omitempty"`
	// WeightLabels has the formatted text of each node weight.
	WeightLabels map[int64]string `json:"amounts"`
}

type function struct {
	Name   string          `json:"name"`
	Short  string          `json:"short"`
	File   string          `json:"file"`
	Origin profiles.Origin `json:"origin"`
}

// node is a depth, an index of Functions and a weight.
type node [3]int64

// flameKind describes the flame graph of one sample type of one probe.
type flameKind struct {
	title  string
	probe  event.Probe
	column string
	// isAdditive is true if the profiles cover disjoint intervals, and so can be summed.
	isAdditive bool
	// note describes what a non-additive profile covers.
	note string
}

var flameKinds = []flameKind{
	{title: "CPU", probe: event.CPU, column: "cpu", isAdditive: true},
	{title: "Goroutines", probe: event.Goroutines},
	{title: "Goroutine dump", probe: event.GoroutineDump},
	{title: "Leaked goroutines", probe: event.GoroutineLeak},
	{title: "Heap in use", probe: event.Heap, column: "inuse_space", note: "estimated from samples"},
	{title: "Retained heap", probe: event.Retention, note: "by what keeps it reachable"},
	{title: "Allocations", probe: event.Heap, column: "alloc_space",
		note: "since the process started, estimated from samples"},
	{title: "Mutex", probe: event.Mutex, column: "delay", note: "since profiling began"},
	{title: "Block", probe: event.Block, column: "delay", note: "since profiling began"},
	{title: "Wall clock", probe: event.Wall, isAdditive: true},
	{title: "Stacks", probe: event.Stacks},
}

// evidenceLookback is how long before a finding was raised its profiles are included.
const evidenceLookback = 15 * time.Second

// buildFlameGraphs returns flame graphs for the period of the primary finding, or else for the whole incident. The
// graph with that finding's evidence is first.
func (r *Report) buildFlameGraphs(s *history.Snapshot, redaction *redactor) []flameGraph {
	primary, found := r.findPrimaryFinding()
	var from time.Time
	if found && !s.FromFiles() {
		from = primary.Since.Add(-evidenceLookback)
	}
	if !primary.Cleared.IsZero() {
		s = s.Rewind(primary.Since.Add(primary.Cleared.Sub(primary.Since) / 2))
	}
	var flames []flameGraph
	var hasPrimaryGraph bool
	for _, kind := range flameKinds {
		p, caption := r.selectProfile(kind, s.Profiles(kind.probe), from)
		if p == nil {
			continue
		}
		column := p.TypeIndex(kind.column)
		if kind.column == "" {
			column = p.Default
		}
		if column >= 0 && p.Total(column) > 0 {
			f := newFlameGraph(p, profiles.TreeOptions{Column: column}, redaction)
			f.Title, f.Caption, f.Culprit = kind.title, joinNonEmpty(" · ", caption, f.Caption),
				primary.Culprit.Function
			if !hasPrimaryGraph && primary.evidenceProbe() == kind.probe {
				flames, hasPrimaryGraph = slices.Insert(flames, 0, f), true
			} else {
				flames = append(flames, f)
			}
		}
	}
	return flames
}

// evidenceProbe returns the first profile probe among the finding's evidence sources.
func (f Finding) evidenceProbe() event.Probe {
	for _, e := range f.Evidence {
		if slices.ContainsFunc(flameKinds, func(k flameKind) bool { return k.probe == event.Probe(e.Source) }) {
			return event.Probe(e.Source)
		}
	}
	return ""
}

func (r *Report) selectProfile(
	kind flameKind, samples []history.ProfileSample, from time.Time,
) (*profiles.Profile, string) {
	if len(samples) == 0 {
		return nil, ""
	}
	newestSample := samples[len(samples)-1]
	samples = filterSlice(samples, func(p history.ProfileSample) bool { return !p.At.Before(from) })
	if kind.isAdditive && len(samples) > 1 {
		mergedProfile, err := profiles.Merge(mapSlice(samples,
			func(p history.ProfileSample) *profiles.Profile { return p.Profile })...)
		if err == nil {
			return mergedProfile, fmt.Sprintf("%s from %s to %s UTC", units.FormatCount(len(samples), "profile"),
				r.FormatTime(samples[0].At.UTC()), r.FormatTime(newestSample.At.UTC()))
		}
	}
	return newestSample.Profile, joinNonEmpty(", ", "At "+r.FormatTime(newestSample.At.UTC())+" UTC", kind.note)
}

func newFlameGraph(p *profiles.Profile, options profiles.TreeOptions, redaction *redactor) flameGraph {
	root, unit := p.BuildCallTree(options), units.Unit(p.Types[options.Column].Unit)
	minWeight := max(1, root.Weight/maxFrames)
	nodes, isPruned := listNodesAboveWeight(root, minWeight)
	for len(nodes) > maxFrames {
		minWeight += max(1, minWeight/2)
		nodes, isPruned = listNodesAboveWeight(root, minWeight)
	}
	f := flameGraph{WeightLabels: map[int64]string{}}
	if isPruned {
		f.Caption = "frames under " + unit.Format(float64(minWeight)) + " are left out"
	}
	ids := map[string]int64{}
	for _, n := range nodes {
		id, isKnown := ids[n.Frame.Function]
		if !isKnown {
			frame := n.Frame
			if redaction != nil {
				frame = redaction.redactFrame(frame)
			}
			id, ids[n.Frame.Function] = int64(len(f.Functions)), int64(len(f.Functions))
			f.Functions = append(f.Functions, function{frame.Function, frame.ShortName(), frame.File, n.Frame.Origin()})
		}
		f.Nodes, f.WeightLabels[n.Weight] = append(f.Nodes, node{int64(n.Depth), id, n.Weight}),
			unit.Format(float64(n.Weight))
		if options.Base != nil {
			f.BaseWeights = append(f.BaseWeights, n.Base)
		}
	}
	return f
}

// listNodesAboveWeight returns the nodes of at least minWeight, depth first. It stops after exceeding maxFrames.
func listNodesAboveWeight(root *profiles.Node, minWeight int64) (nodes []*profiles.Node, isPruned bool) {
	for pending := []*profiles.Node{root}; len(pending) > 0 && len(nodes) <= maxFrames; {
		n := pending[len(pending)-1]
		nodes, pending = append(nodes, n), pending[:len(pending)-1]
		for _, child := range slices.Backward(n.Children()) {
			if child.Weight >= minWeight {
				pending = append(pending, child)
			} else {
				isPruned = true
			}
		}
	}
	return nodes, isPruned
}
