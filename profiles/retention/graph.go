package retention

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// RootKind classifies a retaining root.
type RootKind string

// The kinds of root.
const (
	Global    RootKind = "global"
	Goroutine RootKind = "goroutine"
	Finalizer RootKind = "finalizer"
	// Shared is memory that several roots reach, so that removing any one of them frees none of it.
	Shared RootKind = "shared"
	// frameRoot is a function on the stacks of a Goroutine root.
	frameRoot RootKind = "frame"
)

// root is a node that is not an object.
type root struct {
	kind RootKind
	name string
	// function is that of a frame or a goroutine, and wrapped is as in stackFrame.
	function, wrappedFunction string
	// variable is nil unless the root is a global with a symbol.
	variable *symbol
	// isWeak marks a root that owns only the objects that no other root reaches.
	isWeak bool
	edges  []rootEdge
	// staticPaths is parallel to the edges of a variable. It has the offsets of the pointers that lead from the
	// variable to the statically allocated object that holds each edge, if there is one.
	staticPaths [][]uint32
}

type rootEdge struct {
	target nodeID
	edgeOffsets
}

// edgeOffsets has the offset of a pointer in its holder, and the offset in the target that it points to.
type edgeOffsets struct{ sourceOffset, targetOffset uint32 }

// graph is a snapshot with its pointers resolved.
type graph struct {
	*Snapshot
	adjacency
	// sizes is indexed by node. It is 0 for a root and for a free slot.
	sizes []uint32
	// offsets is parallel to targets. It is nil unless there are types to apply.
	offsets []edgeOffsets
	// roots[i] is node slotCount+i.
	roots       []*root
	rootIndexes map[rootKey]int
	// isDescriptor marks goroutine descriptors. Only their own goroutine's root points to them, since the runtime's
	// lists would make everything that a goroutine waits on shared.
	isDescriptor []bool
}

type rootKey struct {
	kind           RootKind
	name, function string
	isWeak         bool
}

func buildGraph(s *Snapshot, symbols []symbol, keepOffsets bool) *graph {
	g := &graph{Snapshot: s, rootIndexes: map[rootKey]int{}, isDescriptor: make([]bool, s.slotCount)}
	for _, goroutine := range s.goroutines {
		if id, _, found := s.findObject(goroutine.address); found {
			g.isDescriptor[id] = true
		}
	}
	g.addGlobalRoots(symbols)
	for _, goroutine := range s.goroutines {
		g.addGoroutineRoots(goroutine)
	}
	g.addFinalizerRoots()
	nodeCount := s.slotCount + len(g.roots)
	edgeCount := s.pointerCount + len(s.goroutines) + 2*(len(s.finalizers)+len(s.queuedFinalizers)) + len(g.roots)
	g.sizes, g.starts = make([]uint32, nodeCount), make([]int32, 0, nodeCount+1)
	g.targets = make([]nodeID, 0, edgeCount)
	if keepOffsets {
		g.offsets = make([]edgeOffsets, 0, edgeCount)
	}
	runs := slices.SortedFunc(slices.Values(s.runs), func(a, b objectRun) int {
		return cmp.Compare(a.firstID, b.firstID)
	})
	for _, run := range runs {
		g.addRunEdges(run)
	}
	for _, r := range g.roots {
		g.starts = append(g.starts, int32(len(g.targets)))
		for _, edge := range r.edges {
			g.addEdge(edge)
		}
	}
	g.starts = append(g.starts, int32(len(g.targets)))
	return g
}

func (g *graph) addEdge(edge rootEdge) {
	g.targets = append(g.targets, edge.target)
	if g.offsets != nil {
		g.offsets = append(g.offsets, edge.edgeOffsets)
	}
}

func (g *graph) resolvePointer(offset, value uint64) (rootEdge, bool) {
	target, targetOffset, found := g.findObject(value)
	return rootEdge{target, edgeOffsets{uint32(offset), targetOffset}}, found && !g.isDescriptor[target]
}

func (g *graph) addRunEdges(run objectRun) {
	addPointer := func(offset, value uint64) {
		if edge, ok := g.resolvePointer(offset, value); ok {
			g.addEdge(edge)
		}
	}
	g.cursor = run.position
	nextAddress := run.address
	for slot := range run.count {
		g.starts = append(g.starts, int32(len(g.targets)))
		address := run.address + uint64(slot)*uint64(run.size)
		if address != nextAddress {
			continue
		}
		g.sizes[run.firstID+nodeID(slot)] = uint32(g.readUint())
		g.visitPointers(pointerList{g.cursor, address}, addPointer)
		if slot+1 < run.count {
			g.readRecordType()
			nextAddress = g.readRelative(address)
		}
	}
}

// internRoot returns the root that equals template, and adds it if it is new.
func (g *graph) internRoot(template root) (r *root, id nodeID, isNew bool) {
	key := rootKey{template.kind, template.name, template.function, template.isWeak}
	index, found := g.rootIndexes[key]
	if !found {
		index = len(g.roots)
		g.rootIndexes[key], g.roots = index, append(g.roots, new(template))
	}
	return g.roots[index], nodeID(g.slotCount + index), !found
}

// getRoot returns nil if id is an object.
func (g *graph) getRoot(id nodeID) *root {
	if int(id) < g.slotCount {
		return nil
	}
	return g.roots[int(id)-g.slotCount]
}

// listRoots returns the nodes that the search starts from. A frame is reached through its goroutine.
func (g *graph) listRoots(isWeak bool) (ids []nodeID) {
	for i, r := range g.roots {
		if r.isWeak == isWeak && r.kind != frameRoot {
			ids = append(ids, nodeID(g.slotCount+i))
		}
	}
	return ids
}

// addGoroutineRoots merges a goroutine with the others that run the same function. The references of a running
// goroutine are weak, since they last for microseconds. So are an observer's, and the words that may not be pointers.
func (g *graph) addGoroutineRoots(goroutine goroutine) {
	function := findGoroutineFunction(goroutine.frames)
	group := root{kind: Goroutine, name: "goroutine " + profiles.Frame{Function: function}.ShortName(),
		function: function}
	addPointers := func(frame stackFrame, pointers pointerList, isWeak bool) {
		group.isWeak = isWeak
		var holder *root
		g.visitPointers(pointers, func(offset, value uint64) {
			edge, ok := g.resolvePointer(offset, value)
			if !ok {
				return
			}
			if holder == nil {
				holder = g.internFrameRoot(group, frame)
			}
			holder.edges = append(holder.edges, edge)
		})
	}
	isObserver := slices.ContainsFunc(goroutine.frames, func(frame stackFrame) bool {
		return profiles.Frame{Function: frame.function}.IsObserver()
	})
	for _, frame := range goroutine.frames {
		addPointers(frame, frame.pointers, !goroutine.isBlocked || isObserver)
		addPointers(frame, frame.possiblePointers, true)
	}
	if id, _, found := g.findObject(goroutine.address); found {
		group.isWeak = true
		r, _, _ := g.internRoot(group)
		r.edges = append(r.edges, rootEdge{target: id})
	}
}

func (g *graph) internFrameRoot(group root, frame stackFrame) *root {
	r, id, isNew := g.internRoot(root{
		kind: frameRoot, name: group.name, function: frame.function, wrappedFunction: frame.wrappedFunction,
		isWeak: group.isWeak,
	})
	if isNew {
		parent, _, _ := g.internRoot(group)
		parent.edges = append(parent.edges, rootEdge{target: id})
	}
	return r
}

// findGoroutineFunction returns the outermost function among those nearest to the application. It returns the
// wrapper of a go statement only if the wrapped function was inlined and its name is unknown.
func findGoroutineFunction(frames []stackFrame) string {
	bestFrame := profiles.Frame{Function: profiles.UnknownFunction}
	for _, frame := range frames {
		candidate := profiles.Frame{Function: cmp.Or(frame.wrappedFunction, frame.function)}
		isWrapper := candidate.Function == "runtime.goexit" || strings.Contains(candidate.Function, ".gowrap")
		if candidate.Origin() > bestFrame.Origin() || candidate.Origin() == bestFrame.Origin() && !isWrapper {
			bestFrame = candidate
		}
	}
	return bestFrame.Function
}

func (g *graph) addFinalizerRoots() {
	addFinalizers := func(template root, finalizers []finalizer) {
		r, _, _ := g.internRoot(template)
		for _, f := range finalizers {
			for _, address := range []uint64{f.object, f.closure} {
				if edge, ok := g.resolvePointer(0, address); ok {
					r.edges = append(r.edges, edge)
				}
			}
		}
	}
	addFinalizers(root{kind: Finalizer, name: "finalizer queue"}, g.queuedFinalizers)
	addFinalizers(root{kind: Finalizer, name: "objects with finalizers", isWeak: true}, g.finalizers)
}
