package retention

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
)

// The sample types and the labels of a retention profile.
const (
	ObjectsType = "retained_objects"
	SpaceType   = "retained_space"
	// KindLabel has the RootKind of a sample's root.
	KindLabel = "root"
	// SiteLabel has the function that allocated the largest container of a sample's root, if that is known.
	SiteLabel = "site"
)

// allocatedIn joins a node's name to the function that allocated its objects.
const allocatedIn = " from "

// minGroupShare is the share of the heap below which a group is counted in its parent.
const minGroupShare = 1e-5

// Analyze returns a profile in which each stack is a path in the dominator tree, with the retaining root as its
// outermost frame. A frame's cumulative value is therefore what removing it would free. A frame's file and line are
// the allocation site of its objects. executable may be nil. Analyze is not safe for concurrent use.
func (s *Snapshot) Analyze(executable *Executable) (*profiles.Profile, error) {
	symbols := s.symbols
	var warnings []string
	if executable != nil {
		if err := executable.checkMatch(s); err != nil {
			return nil, err
		}
		warnings = executable.listWarnings()
		if executable.symbols != nil {
			symbols = executable.symbols
		}
	}
	hasTypes := executable != nil && executable.debugInfo != nil
	g := buildGraph(s, symbols, hasTypes)
	var labels labelTable
	var labelWorker errgroup.Group
	if hasTypes {
		labelWorker.Go(func() error { return labels.assignLabels(g, executable.debugInfo) })
	}
	dominators := buildDominatorTree(&g.adjacency, g.listRoots(false), g.listRoots(true))
	if err := labelWorker.Wait(); err != nil {
		return nil, fmt.Errorf("read DWARF: %w", err)
	}
	tree := buildGroupTree(g, dominators, labels.nodeLabels)
	tree.addAllocationSites(g)
	// Merging sums the groups that share a stack.
	p, err := profiles.Merge(tree.buildProfile(labels.names))
	if err != nil {
		return nil, err
	}
	p.Start, p.Warnings = s.Time, warnings
	return p, nil
}

func (t *groupTree) buildProfile(labelNames []string) *profiles.Profile {
	p := &profiles.Profile{
		Types: []profiles.SampleType{{Name: ObjectsType, Unit: "count"}, {Name: SpaceType, Unit: "bytes"}}, Default: 1,
	}
	var frames profiles.FrameTable
	minBytes := int64(float64(t.groups[0].retainedBytes) * minGroupShare)
	containerSites := t.findContainerSites()
	samples := make([]profiles.Sample, len(t.groups))
	for i := 1; i < len(t.groups); i++ {
		g := &t.groups[i]
		sample := samples[g.parent]
		var frame profiles.Frame
		switch {
		case g.parent == 0:
			frame = g.root.newFrame(containerSites[i])
			sample.Labels = []profiles.Label{{Key: KindLabel, Value: string(g.root.kind)}}
			if function := containerSites[i].Function; function != "" {
				sample.Labels = append(sample.Labels, profiles.Label{Key: SiteLabel, Value: function})
			}
		case g.retainedBytes > minBytes:
			frame = g.newFrame(labelNames)
		}
		if frame.Function != "" && (g.parent == 0 || frames.Frames[sample.Stack[0]].Function != frame.Function) {
			sample.Stack = slices.Concat([]profiles.FrameID{frames.Intern(frame)}, sample.Stack)
		}
		sample.Values = []int64{g.objectCount, g.bytes}
		samples[i] = sample
	}
	p.Frames, p.Samples = frames.Frames, samples[1:]
	return p
}

// findContainerSites returns, for each root's group, the first allocation site on the path that retains the most.
// That is usually the line that inserts into the container.
func (t *groupTree) findContainerSites() []profiles.Frame {
	sites := make([]profiles.Frame, len(t.groups))
	largestChildBytes := make([]int64, len(t.groups))
	for i := len(t.groups) - 1; i > 0; i-- {
		g := &t.groups[i]
		// A small object, such as a map's header, is sampled by chance, so it would make the result unstable.
		if g.bytes >= sampleIntervalBytes/2 {
			sites[i] = cmp.Or(g.findTopSite(), sites[i])
		}
		if g.retainedBytes > largestChildBytes[g.parent] {
			sites[g.parent], largestChildBytes[g.parent] = sites[i], g.retainedBytes
		}
	}
	return sites
}

func (r *root) newFrame(containerSite profiles.Frame) profiles.Frame {
	frame := profiles.Frame{Function: r.name, File: containerSite.File, Line: containerSite.Line}
	isAnonymous := r.kind != Finalizer && r.variable == nil && r.function == ""
	if isAnonymous && containerSite.Function != "" {
		frame.Function += allocatedIn + containerSite.ShortName()
	}
	return frame
}

// newFrame returns the zero Frame for a group that nothing describes and that only links others, such as the header
// of a map.
func (g *group) newFrame(labelNames []string) profiles.Frame {
	if g.root != nil {
		return profiles.Frame{Function: cmp.Or(g.root.wrappedFunction, g.root.function)}
	}
	site := g.findTopSite()
	frame := profiles.Frame{File: site.File, Line: site.Line}
	switch {
	case g.shape.label() != 0:
		frame.Function = labelNames[g.shape.label()]
	case g.bytes < g.retainedBytes/20 && g.bytes < sampleIntervalBytes/2:
		return profiles.Frame{}
	case g.shape.size() == largeObjectBytes && g.shape.hasPointers():
		frame.Function = "arrays"
	case g.shape.size() == largeObjectBytes:
		frame.Function = "buffers"
	case g.shape.size() == 0:
		frame.Function = "small values"
	default:
		frame.Function = units.Bytes.Format(float64(g.shape.size())) + " objects"
	}
	if site.Function != "" && g.shape.label() == 0 {
		frame.Function += allocatedIn + site.ShortName()
	}
	return frame
}
