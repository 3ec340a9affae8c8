package profiles

import (
	"cmp"
	"slices"
	"sync"
)

// TreeOptions configures CallTree.
type TreeOptions struct {
	// Column indexes the profile's Types.
	Column int
	// Inverted starts from the leaves, so that a node's children are its callers.
	Inverted bool
	// Base, if it has the same sample type, fills in each node's Base. Calls that only it has get a Weight of 0.
	Base *Profile
}

// Node is one function at the end of one call path. Its children are built lazily. It is safe for concurrent use.
type Node struct {
	// Frame is one of the function's frames, for its name and file. The root's is empty.
	Frame  Frame
	Parent *Node
	// Depth is 0 at the root.
	Depth int
	// Total sums the samples that pass through the node, and Self those that end in it.
	Total, Self int64
	// Weight is Total over absolute values. Unlike Total, it is never less than the sum of the children's.
	Weight int64
	// Base and BaseSelf are Total and Self in the base profile.
	Base, BaseSelf int64

	tree     *callTree
	paths    []callPath
	children []*Node
}

// callPath is one sample's stack and value.
type callPath struct {
	stack []FrameID
	value int64
	// profileIndex is 0 for the profile and 1 for the base.
	profileIndex uint8
	// child is scratch space: the child that the path goes to next, or -1.
	child int32
}

type callTree struct {
	sync.Mutex
	inverted    bool
	functions   functionTable
	functionIDs [2][]int32
	// childIndexes is scratch space: by function, a child's index plus one.
	childIndexes []int32
	scratch      []callPath
}

// BuildCallTree returns the root of the profile's calls, merged by function.
func (p *Profile) BuildCallTree(options TreeOptions) *Node {
	t := &callTree{inverted: options.Inverted}
	root := &Node{tree: t, paths: make([]callPath, 0, len(p.Samples))}
	root.addProfile(p, options.Column, 0)
	if options.Base != nil {
		if column := slices.Index(options.Base.Types, p.Types[options.Column]); column >= 0 {
			root.addProfile(options.Base, column, 1)
		}
	}
	t.childIndexes = make([]int32, len(t.functions.frames))
	return root
}

func (n *Node) addProfile(p *Profile, column int, profileIndex uint8) {
	n.tree.functionIDs[profileIndex] = n.tree.functions.internFunctions(p)
	for _, s := range p.Samples {
		if v := s.Values[column]; v != 0 {
			path := callPath{stack: s.Stack, value: v, profileIndex: profileIndex}
			n.paths = append(n.paths, path)
			n.addPathValue(&path)
		}
	}
}

func (n *Node) addPathValue(path *callPath) {
	var self int64
	if len(path.stack) == n.Depth {
		self = path.value
	}
	if path.profileIndex == 1 {
		n.Base, n.BaseSelf = n.Base+path.value, n.BaseSelf+self
		return
	}
	n.Total, n.Self, n.Weight = n.Total+path.value, n.Self+self, n.Weight+abs(path.value)
}

// Children returns the node's children in order of name. The caller must not change the slice.
func (n *Node) Children() []*Node {
	n.tree.Lock()
	defer n.tree.Unlock()
	if n.paths != nil {
		n.buildChildren()
	}
	return n.children
}

// buildChildren partitions the node's paths by child, in place, and gives each child its subslice.
func (n *Node) buildChildren() {
	t := n.tree
	var sizes []int
	for i := range n.paths {
		path := &n.paths[i]
		path.child = -1
		if len(path.stack) == n.Depth {
			continue
		}
		function := t.getFunctionID(path, n.Depth)
		if t.childIndexes[function] == 0 {
			n.children = append(n.children,
				&Node{Frame: t.functions.frames[function], Parent: n, Depth: n.Depth + 1, tree: t})
			sizes, t.childIndexes[function] = append(sizes, 0), int32(len(n.children))
		}
		path.child = t.childIndexes[function] - 1
		n.children[path.child].addPathValue(path)
		sizes[path.child]++
	}
	t.scratch = append(t.scratch[:0], n.paths...)
	remaining := n.paths
	for i, child := range n.children {
		child.paths, remaining = remaining[:0:sizes[i]], remaining[sizes[i]:]
	}
	for _, path := range t.scratch {
		if path.child >= 0 {
			child := n.children[path.child]
			child.paths = append(child.paths, path)
		}
	}
	for _, child := range n.children {
		t.childIndexes[t.getFunctionID(&child.paths[0], n.Depth)] = 0
	}
	slices.SortFunc(n.children, func(a, b *Node) int { return cmp.Compare(a.Frame.Function, b.Frame.Function) })
	n.paths = nil
}

func (t *callTree) getFunctionID(path *callPath, depth int) int32 {
	if !t.inverted {
		depth = len(path.stack) - 1 - depth
	}
	return t.functionIDs[path.profileIndex][path.stack[depth]]
}

// FindChild returns the child that is the named function, or nil.
func (n *Node) FindChild(function string) *Node {
	children := n.Children()
	i, found := slices.BinarySearchFunc(children, function, func(c *Node, name string) int {
		return cmp.Compare(c.Frame.Function, name)
	})
	if !found {
		return nil
	}
	return children[i]
}
