package retention

// adjacency is a directed graph in compressed sparse row form.
type adjacency struct {
	// The successors of node n are targets[starts[n]:starts[n+1]].
	starts  []int32
	targets []nodeID
}

func (a *adjacency) nodeCount() int { return len(a.starts) - 1 }

func (a *adjacency) listSuccessors(n nodeID) []nodeID { return a.targets[a.starts[n]:a.starts[n+1]] }

// dominatorTree numbers the reachable nodes in depth-first preorder from 1, so a dominator precedes the nodes that
// it dominates. Number 0 is a virtual node that points to every root.
type dominatorTree struct {
	// nodes and dominators are indexed by number. dominators holds the number of the immediate dominator.
	nodes      []nodeID
	dominators []int32
	// numbers is indexed by node. It is 0 for an unreachable one.
	numbers []int32
	// depths is indexed by number. It is valid until scratch is reused.
	depths []int32
	// weakStart is the first number that only weak roots reach.
	weakStart int32
	// scratch holds arrays that the algorithm has finished with. Each has an element for every node and one more.
	scratch [3][]int32
}

// backEdge is an edge to a lower number. next links the edges that share a target, as an index plus 1.
type backEdge struct{ source, next int32 }

// dominatorSolver runs the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck, "Finding Dominators in Practice").
type dominatorSolver struct {
	dominatorTree
	graph *adjacency
	// These are indexed by number.
	semidominators, labels, ancestors []int32
	backEdges                         []backEdge
	path                              []int32
	// prefetchSum keeps the compiler from removing the loads of prefetchSuccessors.
	prefetchSum int32
}

// buildDominatorTree returns the dominators of graph. The paths from weakRoots count only for the nodes that no
// path from roots reaches.
func buildDominatorTree(graph *adjacency, roots, weakRoots []nodeID) *dominatorTree {
	newArray := func() []int32 { return make([]int32, graph.nodeCount()+1) }
	s := &dominatorSolver{
		graph: graph, semidominators: newArray(), labels: newArray(), ancestors: newArray(),
	}
	s.nodes, s.dominators, s.numbers = newArray()[:1], newArray(), newArray()
	for _, root := range roots {
		s.searchFrom(root)
	}
	s.weakStart = int32(len(s.nodes))
	for _, root := range weakRoots {
		s.searchFrom(root)
	}
	s.dominators = s.dominators[:len(s.nodes)]
	s.computeSemidominators()
	s.computeDominators()
	s.depths = s.ancestors
	s.scratch = [...][]int32{s.semidominators, s.labels, s.ancestors}
	return &s.dominatorTree
}

// searchFrom numbers the nodes that root reaches. It stores each node's parent in dominators, and uses labels as
// the cursor into its successors. An edge from a lower number is a semidominator candidate as it is, so only the
// other edges are kept.
func (s *dominatorSolver) searchFrom(root nodeID) {
	current := s.followEdge(0, root)
	for current != 0 {
		cursor, end := s.labels[current], s.graph.starts[s.nodes[current]+1]
		if cursor == end {
			current = s.dominators[current]
			continue
		}
		if cursor%prefetchCount == 0 && end-cursor >= prefetchCount {
			s.prefetchSuccessors(s.graph.targets[cursor : cursor+prefetchCount])
		}
		s.labels[current]++
		current = s.followEdge(current, s.graph.targets[cursor])
	}
}

const prefetchCount = 32

// prefetchSuccessors loads what the search will read of nodes and of their first successors. The entries of a map are
// in random order, so each is a cache miss. The processor overlaps these misses, but not those of the search.
func (s *dominatorSolver) prefetchSuccessors(nodes []nodeID) {
	var sum int32
	var firstEdges [prefetchCount]int32
	for i, node := range nodes {
		firstEdges[i] = min(s.graph.starts[node], int32(len(s.graph.targets)-1))
		sum += s.numbers[node]
	}
	for _, edge := range firstEdges {
		for _, successor := range s.graph.targets[edge:min(int(edge)+2, len(s.graph.targets))] {
			sum += s.numbers[successor] + s.graph.starts[successor]
		}
	}
	s.prefetchSum += sum
}

// followEdge returns the number of target if it was unvisited, or else source.
func (s *dominatorSolver) followEdge(source int32, target nodeID) int32 {
	number := s.numbers[target]
	switch {
	case number == 0:
		number = int32(len(s.nodes))
		s.nodes = append(s.nodes, target)
		s.numbers[target], s.labels[number] = number, s.graph.starts[target]
		s.dominators[number], s.semidominators[number] = source, source
		return number
	case number < s.weakStart:
		// The edge is from a weak root's part of the graph.
	case source < number:
		s.semidominators[number] = min(s.semidominators[number], source)
	case source > number:
		// Until computeSemidominators, ancestors holds the head of each list.
		s.backEdges = append(s.backEdges, backEdge{source, s.ancestors[number]})
		s.ancestors[number] = int32(len(s.backEdges))
	}
	return source
}

func (s *dominatorSolver) computeSemidominators() {
	for number := int32(len(s.nodes)) - 1; number > 0; number-- {
		semidominator := s.semidominators[number]
		for i := s.ancestors[number]; i != 0; i = s.backEdges[i-1].next {
			semidominator = min(semidominator, s.findMinLabel(s.backEdges[i-1].source, number))
		}
		s.semidominators[number], s.labels[number] = semidominator, semidominator
		s.ancestors[number] = s.dominators[number]
	}
}

// findMinLabel returns the least semidominator among start and its ancestors above limit, and compresses that path.
func (s *dominatorSolver) findMinLabel(start, limit int32) int32 {
	s.path = s.path[:0]
	top := start
	for ; s.ancestors[top] > limit; top = s.ancestors[top] {
		s.path = append(s.path, top)
	}
	for i := len(s.path) - 1; i >= 0; i-- {
		number := s.path[i]
		s.labels[number] = min(s.labels[number], s.labels[s.ancestors[number]])
		s.ancestors[number] = s.ancestors[top]
	}
	return s.labels[start]
}

// computeDominators replaces each parent with its nearest dominator that is not after the semidominator. Skew-binary
// jump pointers make that search logarithmic. A linear one is quadratic on a list whose values are also in a map.
func (s *dominatorSolver) computeDominators() {
	jumps, depths := s.labels, s.ancestors
	for number := 1; number < len(s.nodes); number++ {
		dominator, semidominator := s.dominators[number], s.semidominators[number]
		for dominator > semidominator {
			if jumps[dominator] > semidominator {
				dominator = jumps[dominator]
			} else {
				dominator = s.dominators[dominator]
			}
		}
		s.dominators[number], depths[number], jumps[number] = dominator, depths[dominator]+1, dominator
		jump := jumps[dominator]
		if depths[dominator]-depths[jump] == depths[jump]-depths[jumps[jump]] {
			jumps[number] = jumps[jump]
		}
	}
}
