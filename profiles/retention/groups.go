package retention

import "github.com/workbench/workbench/profiles"

const (
	// maxGroupDepth and maxGroupCount bound the tree. An object past either is counted in its dominator's group.
	maxGroupDepth = 32
	maxGroupCount = 1 << 18
	// largeObjectBytes is where an object is probably an array, whose size says nothing about its type.
	largeObjectBytes = 1024
)

// shape is what the objects of a group have in common. A positive shape is the label of an object whose holder has a
// known type. Any other is the negated sum of twice a size and 1 if there are outgoing pointers. That size is 0 for a
// small object with none, such as a string.
type shape int32

func (s shape) label() labelID { return labelID(max(s, 0)) }

func (s shape) size() int { return int(max(-s, 0) / 2) }

func (s shape) hasPointers() bool { return s < 0 && s%2 != 0 }

// group is a node of the collapsed dominator tree: the objects of one shape under the objects of one group.
type group struct {
	parent, depth int32
	shape         shape
	// root is nil for a group of objects.
	root *root
	// bytes and objectCount exclude the descendants. retainedBytes includes them.
	bytes, objectCount, retainedBytes int64
	// siteBytes estimates the bytes that each allocation site contributes.
	siteBytes map[profiles.Frame]int64
	// lastShape and lastChild cache the latest lookup, which a container repeats for each entry.
	lastShape shape
	lastChild int32
}

type groupKey struct {
	parent int32
	shape  shape
}

// groupTree holds groups so that a parent precedes its children. Group 0 is the virtual root.
type groupTree struct {
	groups   []group
	children map[groupKey]int32
	// groupIDs is indexed by a node's number, and numbers by node. An unreachable node is in group 0.
	groupIDs, numbers []int32
}

func buildGroupTree(g *graph, tree *dominatorTree, labels []labelID) *groupTree {
	owners := findSharedOwners(g, tree)
	t := &groupTree{
		groups: make([]group, 1), children: map[groupKey]int32{}, groupIDs: tree.scratch[1], numbers: tree.numbers,
	}
	// Reading the nodes in address order avoids a cache miss for each. Each shape is later replaced with its group.
	shapes, sizes := t.groupIDs, tree.scratch[2]
	for id, number := range tree.numbers[:g.nodeCount()] {
		shapes[number], sizes[number] = int32(g.getShape(nodeID(id), labels)), int32(g.sizes[id])
	}
	t.groupIDs[0] = 0
	sharedGroups := map[ownerPair]int32{}
	for number := 1; number < len(tree.nodes); number++ {
		id, parent := tree.nodes[number], t.groupIDs[tree.dominators[number]]
		if r := g.getRoot(id); r != nil {
			t.groupIDs[number] = t.addGroup(group{parent: parent, root: r})
			continue
		}
		if parent == 0 {
			pair := owners.getOwners(id)
			if sharedGroups[pair] == 0 {
				sharedGroups[pair] = t.addGroup(group{root: owners.newSharedRoot(pair)})
			}
			parent = sharedGroups[pair]
		}
		groupID := t.findChild(parent, shape(shapes[number]))
		t.groupIDs[number] = groupID
		t.groups[groupID].bytes += int64(sizes[number])
		t.groups[groupID].objectCount += int64(min(sizes[number], 1))
	}
	for i := len(t.groups) - 1; i > 0; i-- {
		t.groups[i].retainedBytes += t.groups[i].bytes
		t.groups[t.groups[i].parent].retainedBytes += t.groups[i].retainedBytes
	}
	return t
}

func (g *graph) getShape(id nodeID, labels []labelID) shape {
	size := shape(min(g.sizes[id], largeObjectBytes))
	switch {
	case labels != nil && labels[id] != 0:
		return shape(labels[id])
	case g.starts[id] < g.starts[id+1]:
		return -(2*size + 1)
	case size == largeObjectBytes:
		return -2 * size
	}
	return 0
}

func (t *groupTree) addGroup(g group) int32 {
	g.depth = t.groups[g.parent].depth + 1
	t.groups = append(t.groups, g)
	return int32(len(t.groups) - 1)
}

// findChild returns the group for an object of shape s whose dominator is in parent.
func (t *groupTree) findChild(parent int32, s shape) int32 {
	if cachedGroup := &t.groups[parent]; cachedGroup.lastChild != 0 && cachedGroup.lastShape == s {
		return cachedGroup.lastChild
	}
	key := groupKey{parent, s}
	child, found := t.children[key]
	if !found {
		child = t.createChild(parent, s)
		t.children[key] = child
	}
	t.groups[parent].lastShape, t.groups[parent].lastChild = s, child
	return child
}

// createChild returns an ancestor of the same shape if there is one, which collapses a list or a tree of any depth.
func (t *groupTree) createChild(parent int32, s shape) int32 {
	if s.label() == containerLabel || t.groups[parent].depth >= maxGroupDepth || len(t.groups) >= maxGroupCount {
		return parent
	}
	for ancestor := parent; t.groups[ancestor].root == nil; ancestor = t.groups[ancestor].parent {
		// Unrelated types share a size, so an unlabelled shape must also repeat under the same shape.
		candidate := &t.groups[ancestor]
		holder := &t.groups[candidate.parent]
		hasSameHolder := holder.root == nil && holder.shape == t.groups[parent].shape
		if candidate.shape == s && (s.label() != 0 || ancestor == parent || hasSameHolder) {
			return ancestor
		}
	}
	return t.addGroup(group{parent: parent, shape: s})
}
