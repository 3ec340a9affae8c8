package flame

import (
	"cmp"
	"math"
	"slices"

	"github.com/workbench/workbench/profiles"
)

// box is a node's position in a row.
type box struct {
	node *profiles.Node
	x, w int
	// hiddenCount, where it is not 0, counts the siblings too narrow to draw that the box stands for. node is the
	// first of them.
	hiddenCount int
	// left and right are the exact edges, so that rounding does not add up from row to row.
	left, right float64
}

// order is how siblings are arranged.
type order bool

const (
	byWeight order = false
	byName   order = true
)

func (o order) compareNodes(a, b *profiles.Node) int {
	if o == byWeight && getCombinedWeight(a) != getCombinedWeight(b) {
		return cmp.Compare(getCombinedWeight(b), getCombinedWeight(a))
	}
	return cmp.Compare(a.Frame.Function, b.Frame.Function)
}

// getCombinedWeight includes the baseline, so that calls which have gone are still seen in a difference.
func getCombinedWeight(n *profiles.Node) float64 {
	return math.Abs(float64(n.Weight)) + math.Abs(float64(n.Base))
}

// layout places a node and the calls below it. Rows are laid out only as they are asked for.
type layout struct {
	root  *profiles.Node
	width int
	order order
	rows  [][]box
}

// getRow returns the boxes at a depth below the root, from left to right.
func (l *layout) getRow(depth int) []box {
	if l.rows == nil {
		l.rows = [][]box{{{node: l.root, w: l.width, right: float64(l.width)}}}
	}
	for lastDepth := len(l.rows) - 1; lastDepth < depth && len(l.rows[lastDepth]) > 0; lastDepth++ {
		var nextRow []box
		for _, parent := range l.rows[lastDepth] {
			if parent.hiddenCount == 0 {
				nextRow = l.appendChildren(nextRow, parent)
			}
		}
		l.rows = append(l.rows, nextRow)
	}
	if depth < 0 || depth >= len(l.rows) {
		return nil
	}
	return l.rows[depth]
}

func (l *layout) appendChildren(row []box, parent box) []box {
	cellsPerUnit := float64(l.width) / max(1, getCombinedWeight(l.root))
	firstIndex, collapsedBox, collapsedWidth := len(row), box{}, 0.0
	for _, child := range parent.node.Children() {
		w := getCombinedWeight(child) * cellsPerUnit
		if w >= 1 {
			row = append(row, box{node: child})
			continue
		}
		collapsedBox.hiddenCount, collapsedWidth = collapsedBox.hiddenCount+1, collapsedWidth+w
		if collapsedBox.node == nil || getCombinedWeight(child) > getCombinedWeight(collapsedBox.node) {
			collapsedBox.node = child
		}
	}
	slices.SortFunc(row[firstIndex:], func(a, b box) int { return l.order.compareNodes(a.node, b.node) })
	if collapsedBox.hiddenCount > 0 {
		row = append(row, collapsedBox)
	}
	left := parent.left
	for i := firstIndex; i < len(row); i++ {
		b, w := &row[i], collapsedWidth
		if b.hiddenCount == 0 {
			w = getCombinedWeight(b.node) * cellsPerUnit
		}
		// Sums that overflowed must not put a box outside its parent.
		b.left, b.right = left, min(left+w, parent.right)
		b.x = int(math.Round(b.left))
		b.w, left = int(math.Round(b.right))-b.x, b.right
	}
	return row[:firstIndex+len(slices.DeleteFunc(row[firstIndex:], func(b box) bool { return b.w <= 0 }))]
}

// findBox returns the row and index of the box that shows a node. A node that is too narrow to draw gives the box
// that stands for it, or else its nearest ancestor's. The node must be the root or below it.
func (l *layout) findBox(n *profiles.Node) (depth, index int) {
	for ; n != l.root; n = n.Parent {
		depth = n.Depth - l.root.Depth
		// A parent's box for hidden children comes after all its others.
		index = slices.IndexFunc(l.getRow(depth), func(b box) bool {
			return b.node == n || b.hiddenCount > 0 && b.node.Parent == n.Parent
		})
		if index >= 0 {
			return depth, index
		}
	}
	return 0, 0
}

// measureDepth counts the rows, up to a limit.
func (l *layout) measureDepth(limit int) int {
	for depth := range limit {
		if len(l.getRow(depth)) == 0 {
			return depth
		}
	}
	return limit
}
