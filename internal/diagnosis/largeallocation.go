package diagnosis

import (
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// LargeAllocation is whole payloads that are repeatedly held in memory.
const LargeAllocation Kind = "large-allocation"

var largeObject = defineThreshold("large-object", units.Bytes, 2<<20,
	"Size from which a payload read whole counts as large; four times that for other objects")

var largeAllocationRule = &Rule{
	Kind:     LargeAllocation,
	Doc:      "Whole payloads repeatedly read or built in memory, in objects of megabytes",
	Items:    []string{"streaming"},
	Requires: []*Requirement{heapProfile},
	Advice: []Suggestion{
		{Text: "Stream it, so that memory no longer depends on the payload's size.",
			Code: "_, err := io.Copy(dst, src) // or json.NewDecoder(src), one record at a time"},
		{Text: "Page the result, and reject what is too large.",
			Code: "r.Body = http.MaxBytesReader(w, r.Body, 1<<20)"},
	},
	Effects:  []Kind{GCThrash, MemoryLimit, CPUSaturation},
	Evaluate: evaluateLargeAllocation,
}

var (
	isBufferingPayload = stacks.MatchCalls("io.ReadAll", "io/ioutil.ReadAll", "io/ioutil.ReadFile", "os.ReadFile",
		"bytes.growSlice", "bytes.makeSlice", "bytes.(*Buffer).grow", "strings.(*Builder).", "encoding/json.Marshal",
		"encoding/json.(*Decoder).refill", "encoding/json/jsontext.", "encoding/json/v2.Marshal",
		"encoding/csv.(*Reader).ReadAll")
	// A cache or a leak grows a table on behalf of whichever request fills it.
	isGrowingTable = stacks.MatchCalls("runtime.growslice", "slices.", "sync.(*Once).")
	isGrowingMap   = stacks.MatchCalls("runtime.mapassign", "runtime.hashGrow", "runtime.makemap",
		"internal/runtime/maps.")
)

const (
	// minLargeAllocationShare is the fraction of all allocation that large objects must make up.
	minLargeAllocationShare = 0.2
	// hugeObjectFactor times the threshold makes GC cycles so rare that a profile shows few objects, and none freed.
	hugeObjectFactor = 16
)

// listLargeSites returns the recent sites that allocate large objects, by stack.
func (p *Pass) listLargeSites() map[stacks.ID]history.Site {
	newestSample, _ := p.Heap()
	minSize := largeObject.GetValue(p.Snapshot)
	largeSites := map[stacks.ID]history.Site{}
	for _, heap := range append(slices.Clip(p.HeapSamples(profileWindow)), newestSample) {
		for _, site := range heap.Sites {
			if site.MaxObjectBytes >= 4*minSize && !isGrowingMap(site.Stack) ||
				site.MaxObjectBytes >= minSize && isBufferingPayload(site.Stack) {
				largeSites[site.Stack.ID] = site
			}
		}
	}
	return largeSites
}

func evaluateLargeAllocation(p *Pass) []Finding {
	largeSites := p.listLargeSites()
	top := stacks.FindTopFunction(p.allocations.Where(func(s *stacks.Stack) bool {
		return largeSites[s.ID].Stack != nil
	}))
	if top.Stack == nil || top.ShareOf(p.allocations) < minLargeAllocationShare {
		return nil
	}
	var objectSize, lifetime float64
	for _, site := range largeSites {
		if site.Stack.Caller.Function == top.Frame().Function {
			objectSize, lifetime = max(objectSize, site.MaxObjectBytes), lifetime+site.Lifetime
		}
	}
	heap, _ := p.Heap()
	retainedBytes := sumInUse(heap.Sites).Where(matchCaller(top.Frame())).Total()
	isHuge := objectSize >= hugeObjectFactor*largeObject.GetValue(p.Snapshot)
	isPerRequest := isHuge && top.Stack.Serving && lifetime >= 1.9*objectSize && !isGrowingTable(top.Stack)
	// One payload that grows by quarters allocates five times its size. What stays live is a cache or a leak.
	if !isPerRequest && (lifetime < 6*objectSize || lifetime < 3*retainedBytes || top.Total() < retainedBytes) {
		if p.At.Sub(p.StartTime()) < rateWindow {
			p.requestProbe(event.Heap)
		}
		return nil
	}
	// A background job that occasionally rebuilds a modest table does no harm.
	if !isHuge && !top.Stack.Serving && top.Exposure > 0 && top.Rate() < 2*largeObject.GetValue(p.Snapshot) {
		return nil
	}
	f := p.describeLargeAllocation(top, objectSize)
	if top.Exposure == 0 {
		p.requestProbe(event.Heap)
		// It may all have been allocated at start-up, unless it dwarfs the heap.
		if !isPerRequest && (!p.FromFiles() || top.Total() < 20*max(objectSize, heap.InUse)) {
			f.Severity = Info
		}
	}
	return []Finding{f}
}

func (p *Pass) describeLargeAllocation(top stacks.Function, objectSize float64) Finding {
	f := Finding{
		Severity: Warn, Subject: Subject{Type: resources.Heap},
		Culprit: p.Graph.DistinguishCaller(p.Snapshot, top.Weights),
		Stacks:  top.Stacks(), weight: top.ShareOf(p.allocations),
		Evidence: slices.Concat(p.listAllocationEvidence(top),
			p.listMetricEvidence(OnMemory, history.HeapAlloc, history.GCRate)),
	}
	objects := "Objects"
	if isBufferingPayload(top.Stack) {
		objects = "Whole payloads through " + top.Stack.Callee().ShortName()
	}
	f.appendSummary(objects+" take up to {object_size} each", newMeasurement("object_size", units.Bytes, objectSize))
	if top.Exposure > 0 {
		f.appendSummary(", {allocation_rate} in all", newEstimate("allocation_rate", units.BytesPerSecond, top.Rate()))
	} else {
		f.appendSummary(", {allocated} since the start", newEstimate("allocated", units.Bytes, top.Total()))
	}
	return f
}
