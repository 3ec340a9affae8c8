package flame

import (
	"slices"

	"github.com/workbench/workbench/profiles"
)

// pane is one flame graph with its zoom and cursor. Both are also kept as paths of function names, so that they
// stay in place when the tree is rebuilt, and come back to a call that was missing for a while.
type pane struct {
	// top is the tree's root, or the function in focus.
	top, zoom, cursor    *profiles.Node
	zoomPath, cursorPath []string
	// zoomHistory holds the earlier zooms.
	zoomHistory [][]string
	// deepestNode is the deepest node that the cursor has come up from, so that going down again retraces it.
	deepestNode *profiles.Node
	layout      layout
	// scrollOffset is the first row in view, and pageSize the number of rows.
	scrollOffset, pageSize int
}

// setTree moves to another tree.
func (p *pane) setTree(top *profiles.Node) {
	root := top
	for root.Parent != nil {
		root = root.Parent
	}
	resolvePath := func(path []string, subtreeRoot *profiles.Node) *profiles.Node {
		if n := root.FollowPath(path); isDescendant(n, subtreeRoot) {
			return n
		}
		return subtreeRoot
	}
	p.top, p.deepestNode = top, nil
	p.zoom = resolvePath(p.zoomPath, top)
	p.cursor = resolvePath(p.cursorPath, p.zoom)
}

// isDescendant reports whether n is ancestor or one of its descendants.
func isDescendant(n, ancestor *profiles.Node) bool {
	for n != nil && n.Depth > ancestor.Depth {
		n = n.Parent
	}
	return n == ancestor
}

// getLayout returns the layout of the present zoom.
func (p *pane) getLayout(width int, o order) *layout {
	if p.layout.root != p.zoom || p.layout.width != width || p.layout.order != o {
		p.layout = layout{root: p.zoom, width: width, order: o}
	}
	return &p.layout
}

func (p *pane) getCurrentLayout() *layout { return p.getLayout(p.layout.width, p.layout.order) }

func (p *pane) moveTo(n *profiles.Node) { p.cursor, p.cursorPath = n, n.Path() }

func (p *pane) zoomTo(n *profiles.Node) {
	if n == p.zoom {
		return
	}
	p.zoomHistory = append(p.zoomHistory, p.zoom.Path())
	p.zoom, p.zoomPath, p.scrollOffset = n, n.Path(), 0
	if !isDescendant(p.cursor, n) {
		p.moveTo(n)
	}
}

// zoomOut returns to the last zoom that was wider than this one.
func (p *pane) zoomOut() {
	previousZoom := p.zoom
	for p.zoomPath = nil; len(p.zoomHistory) > 0 &&
		p.zoomPath == nil; p.zoomHistory = p.zoomHistory[:len(p.zoomHistory)-1] {
		if path := p.zoomHistory[len(p.zoomHistory)-1]; len(path) < previousZoom.Depth {
			p.zoomPath = append([]string{}, path...)
		}
	}
	if previousPath := previousZoom.Path(); !slices.Equal(p.zoomPath, previousPath[:len(p.zoomPath)]) {
		p.zoomPath = nil
	}
	p.setTree(p.top)
}

const (
	// minLabelWidth is how many cells a frame needs for enough of its name to be read.
	minLabelWidth = 8
	// minVisibleWidth is how many it needs to be picked out.
	minVisibleWidth = 3
)

// revealNode puts the cursor on a node, and zooms no further in than it takes to see it.
func (p *pane) revealNode(n *profiles.Node) {
	isVisible := func(zoom *profiles.Node) bool {
		return getCombinedWeight(n)*float64(p.layout.width) >= minVisibleWidth*getCombinedWeight(zoom)
	}
	if !isDescendant(n, p.zoom) || !isVisible(p.zoom) {
		zoom := n
		for zoom != p.top && isVisible(zoom.Parent) {
			zoom = zoom.Parent
		}
		p.zoomTo(zoom)
	}
	p.moveTo(n)
}

// moveUp moves towards the top, zooming out if need be. It reports whether there was anywhere to go.
func (p *pane) moveUp() bool {
	if p.cursor == p.top {
		return false
	}
	if p.deepestNode == nil || !isDescendant(p.deepestNode, p.cursor) {
		p.deepestNode = p.cursor
	}
	p.moveTo(p.cursor.Parent)
	if !isDescendant(p.cursor, p.zoom) {
		p.zoom, p.zoomPath = p.cursor, p.cursorPath
	}
	return true
}

// moveDown moves to the child that the cursor came up from, or else the largest.
func (p *pane) moveDown() {
	var nextNode *profiles.Node
	if p.deepestNode != nil && p.deepestNode != p.cursor && isDescendant(p.deepestNode, p.cursor) {
		for nextNode = p.deepestNode; nextNode.Parent != p.cursor; {
			nextNode = nextNode.Parent
		}
	} else if children := p.cursor.Children(); len(children) > 0 {
		nextNode = slices.MinFunc(children, byWeight.compareNodes)
	}
	if nextNode != nil {
		p.moveTo(nextNode)
	}
}

// moveHorizontally moves along the row. Past its end, it goes on through the siblings that the zoom or their size
// hides.
func (p *pane) moveHorizontally(delta int) {
	l := p.getCurrentLayout()
	depth, index := l.findBox(p.cursor)
	if row := l.getRow(depth); index+delta >= 0 && index+delta < len(row) {
		p.moveTo(row[index+delta].node)
		return
	}
	if p.cursor == p.top {
		return
	}
	var nextNode *profiles.Node
	for _, sibling := range p.cursor.Parent.Children() {
		if l.order.compareNodes(sibling, p.cursor)*delta > 0 &&
			(nextNode == nil || l.order.compareNodes(sibling, nextNode)*delta < 0) {
			nextNode = sibling
		}
	}
	switch {
	case nextNode == nil:
	case p.cursor == p.zoom:
		p.moveTo(nextNode)
		p.zoom, p.zoomPath = nextNode, p.cursorPath
	default:
		p.revealNode(nextNode)
	}
}

// moveToFork moves down to where the largest path first forks or ends, past the long chains of calls that only
// pass their cost on.
func (p *pane) moveToFork() {
	for p.moveDown(); ; p.moveDown() {
		children := p.cursor.Children()
		if !slices.ContainsFunc(children,
			func(n *profiles.Node) bool { return getCombinedWeight(n) > 0.9*getCombinedWeight(p.cursor) }) {
			return
		}
	}
}

// scrollToCursor scrolls so that the cursor, and a few rows beyond it, are among the rows shown.
func (p *pane) scrollToCursor(rowCount int) {
	depth, _ := p.layout.findBox(p.cursor)
	margin := min(4, rowCount/3)
	p.pageSize = max(1, rowCount-1)
	p.scrollOffset = max(0, min(max(p.scrollOffset, p.layout.measureDepth(depth+margin+1)-rowCount), depth-margin))
}
