package retention

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/profiles"
)

const sharedSuffix = " (shared)"

// ownerPair holds two roots that reach a shared object, as indexes plus 1 into a list of roots. 0 means none.
type ownerPair [2]int32

// sharedOwners finds the two nearest roots of each object that no single root dominates.
type sharedOwners struct {
	// roots is sorted with the application's first, which decides between roots at the same distance.
	roots []*root
	// pairs is indexed by subtree, and subtrees by node. A subtree is a child of the virtual root, from 1.
	pairs    []ownerPair
	subtrees []int32
}

// subtreeEdge leads to another subtree. Its length is the depth of its source, and next links the edges of a subtree.
type subtreeEdge struct{ target, length, next int32 }

// maxDistance bounds the priority queue. Roots that are further from an object count as equally far.
const maxDistance = 255

// findSharedOwners finds shortest paths in the graph of subtrees. An edge between two subtrees always ends at
// the top of one, so that graph is usually small.
func findSharedOwners(g *graph, tree *dominatorTree) *sharedOwners {
	o := &sharedOwners{subtrees: tree.scratch[0]}
	tops, subtreesByNumber := []nodeID{0}, tree.scratch[1]
	subtreesByNumber[0] = 0
	var firstWeakSubtree int32
	for number := 1; number < len(tree.nodes); number++ {
		if dominator := tree.dominators[number]; dominator != 0 {
			subtreesByNumber[number] = subtreesByNumber[dominator]
			continue
		}
		subtreesByNumber[number] = int32(len(tops))
		tops = append(tops, tree.nodes[number])
		if int32(number) < tree.weakStart {
			firstWeakSubtree = int32(len(tops))
		}
	}
	for id, number := range tree.numbers {
		o.subtrees[id] = subtreesByNumber[number]
	}
	heads := make([]int32, len(tops))
	var edges []subtreeEdge
	for id := range nodeID(g.nodeCount()) {
		source := o.subtrees[id]
		for _, successor := range g.listSuccessors(id) {
			target := o.subtrees[successor]
			if source != 0 && target != source && (source < firstWeakSubtree || target >= firstWeakSubtree) {
				edges = append(edges, subtreeEdge{target, tree.depths[tree.numbers[id]], heads[source]})
				heads[source] = int32(len(edges))
			}
		}
	}
	o.pairs = make([]ownerPair, len(tops))
	o.propagateOwners(o.listRootVisits(g, tops), heads, edges)
	return o
}

type ownerVisit struct{ subtree, owner int32 }

func (o *sharedOwners) listRootVisits(g *graph, tops []nodeID) (visits []ownerVisit) {
	for subtree := 1; subtree < len(tops); subtree++ {
		if g.getRoot(tops[subtree]) != nil {
			visits = append(visits, ownerVisit{subtree: int32(subtree)})
		}
	}
	slices.SortFunc(visits, func(a, b ownerVisit) int {
		return compareRoots(g.getRoot(tops[a.subtree]), g.getRoot(tops[b.subtree]))
	})
	for i := range visits {
		o.roots = append(o.roots, g.getRoot(tops[visits[i].subtree]))
		visits[i].owner = int32(len(o.roots))
	}
	return visits
}

func compareRoots(a, b *root) int {
	getOrigin := func(r *root) profiles.Origin { return profiles.Frame{Function: cmp.Or(r.function, r.name)}.Origin() }
	return cmp.Or(cmp.Compare(getOrigin(b), getOrigin(a)), cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
}

// propagateOwners is Dijkstra's algorithm with a bucket queue, in which a subtree accepts its first two owners.
func (o *sharedOwners) propagateOwners(starts []ownerVisit, heads []int32, edges []subtreeEdge) {
	buckets := [maxDistance + 1][]ownerVisit{starts}
	for distance := range int32(len(buckets)) {
		for len(buckets[distance]) > 0 {
			visit := buckets[distance][0]
			buckets[distance] = buckets[distance][1:]
			pair := &o.pairs[visit.subtree]
			if pair[1] != 0 || pair[0] == visit.owner {
				continue
			}
			pair[slices.Index(pair[:], 0)] = visit.owner
			for i := heads[visit.subtree]; i != 0; i = edges[i-1].next {
				edge := edges[i-1]
				if o.pairs[edge.target][1] == 0 {
					bucket := &buckets[min(distance+edge.length, maxDistance)]
					*bucket = append(*bucket, ownerVisit{edge.target, visit.owner})
				}
			}
		}
	}
}

// getOwners returns the owners of an object that only the virtual root dominates, in the order of roots.
func (o *sharedOwners) getOwners(id nodeID) ownerPair {
	pair := o.pairs[o.subtrees[id]]
	return ownerPair{min(pair[0], pair[1]), max(pair[0], pair[1])}
}

func (o *sharedOwners) newSharedRoot(pair ownerPair) *root {
	first, second := o.roots[pair[0]-1], o.roots[pair[1]-1]
	name := ShortenName(first.name + " + " + second.name + sharedSuffix)
	return &root{kind: Shared, name: name, variable: first.variable, function: first.function}
}
