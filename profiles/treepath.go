package profiles

import "slices"

// maxLazyPathCount is the largest sample count for which Prepare leaves a node's children unbuilt.
const maxLazyPathCount = 16

// PrebuildNodes builds every node with many samples, which bounds the latency of later calls to Children.
func (n *Node) PrebuildNodes() {
	n.tree.Lock()
	defer n.tree.Unlock()
	for pending := []*Node{n}; len(pending) > 0; {
		next := pending[len(pending)-1]
		if len(next.paths) > maxLazyPathCount {
			next.buildChildren()
		}
		pending = append(pending[:len(pending)-1], next.children...)
	}
}

// Path returns the functions from the root to the node, outermost first. It names the same node in a later tree.
func (n *Node) Path() []string {
	var path []string
	for ; n.Parent != nil; n = n.Parent {
		path = append(path, n.Frame.Function)
	}
	slices.Reverse(path)
	return path
}

// FollowPath returns the deepest node that exists along path.
func (n *Node) FollowPath(path []string) *Node {
	for _, function := range path {
		child := n.FindChild(function)
		if child == nil {
			break
		}
		n = child
	}
	return n
}
