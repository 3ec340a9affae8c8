package retention

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func newAdjacency(successors [][]nodeID) *adjacency {
	graph := &adjacency{starts: []int32{0}}
	for _, targets := range successors {
		graph.targets = append(graph.targets, targets...)
		graph.starts = append(graph.starts, int32(len(graph.targets)))
	}
	return graph
}

// markReachable returns the nodes that roots reach without entering an excluded node.
func markReachable(graph *adjacency, roots []nodeID, isExcluded func(nodeID) bool) []bool {
	isReached := make([]bool, graph.nodeCount())
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if node := queue[0]; !isReached[node] && !isExcluded(node) {
			isReached[node], queue = true, append(queue, graph.listSuccessors(node)...)
		}
	}
	return isReached
}

// listNaiveDominators applies the definition: removing a dominator makes the node unreachable. Every reachable node
// dominates itself.
func listNaiveDominators(graph *adjacency, roots, weakRoots []nodeID) [][]nodeID {
	isStrong := markReachable(graph, roots, func(nodeID) bool { return false })
	markWithout := func(removed nodeID) []bool {
		isReached := markReachable(graph, roots, func(n nodeID) bool { return n == removed })
		for n, isWeak := range markReachable(graph, weakRoots,
			func(n nodeID) bool { return n == removed || isStrong[n] }) {
			isReached[n] = isReached[n] || isWeak
		}
		return isReached
	}
	dominators, isReachable := make([][]nodeID, graph.nodeCount()), markWithout(-1)
	for removed := range nodeID(graph.nodeCount()) {
		for n, isReached := range markWithout(removed) {
			if isReachable[n] && !isReached {
				dominators[n] = append(dominators[n], removed)
			}
		}
	}
	return dominators
}

func TestDominatorsMatchDefinition(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		successors := make([][]nodeID, 1+random.IntN(40))
		pickNodes := func(count int) (nodes []nodeID) {
			for range count {
				nodes = append(nodes, random.Int32N(int32(len(successors))))
			}
			return nodes
		}
		maxDegree := 1 + random.IntN(4)
		for n := range successors {
			// Chains make the tree deep, which exercises path compression and the jump pointers.
			if seed%2 == 0 && n+1 < len(successors) {
				successors[n] = []nodeID{nodeID(n + 1)}
			}
			successors[n] = append(successors[n], pickNodes(random.IntN(maxDegree+1))...)
		}
		graph, roots, weakRoots := newAdjacency(successors), pickNodes(random.IntN(3)), pickNodes(random.IntN(3))
		tree := buildDominatorTree(graph, roots, weakRoots)
		actual := make([][]nodeID, len(successors))
		for number := 1; number < len(tree.nodes); number++ {
			node := tree.nodes[number]
			for dominator := int32(number); dominator != 0; dominator = tree.dominators[dominator] {
				actual[node] = append(actual[node], tree.nodes[dominator])
			}
			slices.Sort(actual[node])
		}
		expected := listNaiveDominators(graph, roots, weakRoots)
		if !slices.EqualFunc(actual, expected, slices.Equal) {
			t.Fatalf("seed %d, graph %v, roots %v, weak roots %v: dominators are %v, expected %v",
				seed, successors, roots, weakRoots, actual, expected)
		}
	}
}

// BenchmarkListWithIndex has the shape on which a linear search for the dominator is quadratic.
func BenchmarkListWithIndex(b *testing.B) {
	const length = 500_000
	successors := make([][]nodeID, 1+2*length)
	successors[0] = []nodeID{1}
	for i := nodeID(1); i <= length; i++ {
		successors[i] = []nodeID{min(i+1, length), length + i}
		successors[0] = append(successors[0], length+i)
	}
	graph := newAdjacency(successors)
	for b.Loop() {
		buildDominatorTree(graph, []nodeID{0}, nil)
	}
}
