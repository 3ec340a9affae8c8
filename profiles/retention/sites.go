package retention

import (
	"cmp"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// sampleIntervalBytes is the default runtime.MemProfileRate, and so the bytes that a small sampled object stands for.
const sampleIntervalBytes = 512 << 10

// addAllocationSites attributes each object that the heap profiler sampled to its group.
func (t *groupTree) addAllocationSites(g *graph) {
	sites := map[uint64]profiles.Frame{}
	for _, sample := range g.samples {
		id, _, isObject := g.findObject(sample.address)
		position, hasBucket := g.bucketPositions[sample.bucket]
		if !isObject || !hasBucket || t.numbers[id] == 0 {
			continue
		}
		site, found := sites[sample.bucket]
		if !found {
			site = g.readAllocationSite(position)
			sites[sample.bucket] = site
		}
		group := &t.groups[t.groupIDs[t.numbers[id]]]
		if group.siteBytes == nil {
			group.siteBytes = map[profiles.Frame]int64{}
		}
		group.siteBytes[site] += max(int64(g.sizes[id]), sampleIntervalBytes)
	}
}

// readAllocationSite returns the innermost frame of a bucket among those nearest to the application.
func (s *Snapshot) readAllocationSite(position int) (site profiles.Frame) {
	s.cursor = position
	var standardDirectory string
	bestRank := -1
	for frameCount := s.readUint(); frameCount > 0; frameCount-- {
		frame := s.readFrame()
		frame.Function = cmp.Or(s.inlinedCalls[profiles.Frame{File: frame.File, Line: frame.Line}], frame.Function)
		rank := 1 + int(frame.Origin())
		if directory, _, found := strings.CutLast(frame.File, "/runtime/"); found && frame.Package() == "runtime" {
			standardDirectory = directory + "/"
		}
		switch {
		case frame.Package() == "runtime" || strings.HasPrefix(frame.Package(), "internal/"):
			rank = 0
		case standardDirectory != "" && strings.HasPrefix(frame.File, standardDirectory):
			// A heap dump gives an inlined line the name of the function that it was inlined into.
			rank = 1
		}
		if rank > bestRank {
			site, bestRank = frame, rank
		}
	}
	return site
}

// findTopSite returns the site that allocated most of the group's sampled bytes, or the zero Frame.
func (g *group) findTopSite() (top profiles.Frame) {
	for site, bytes := range g.siteBytes {
		order := cmp.Or(cmp.Compare(bytes, g.siteBytes[top]), cmp.Compare(top.Function, site.Function),
			cmp.Compare(top.Line, site.Line))
		if order > 0 {
			top = site
		}
	}
	return top
}
