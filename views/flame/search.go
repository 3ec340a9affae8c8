package flame

import (
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/ui"
)

type searchKey struct {
	view *view
	text string
}

// searchResult is what the search found in one view.
type searchResult struct {
	profiles.Matches
	// nodes are the ends of Paths, and matchingChildren holds, for each node above one of them, its children on the
	// way.
	nodes            []*profiles.Node
	matchingChildren map[*profiles.Node][]*profiles.Node
	rows             rows
}

// updateSearch keeps searchResult consistent with the pattern and the view. The last result stays until the next is
// ready.
func (f *Screen) updateSearch(s *ui.ViewContext) {
	v, pattern := f.view, f.search.Pattern()
	if pattern == nil {
		f.searchResult, f.searchTask = searchResult{}, task[searchKey, searchResult]{isRunning: f.searchTask.isRunning}
		return
	}
	isCurrent := func(key searchKey) bool { return key.text == f.search.Text() && key.view.settings == f.settings }
	f.searchTask.requestResult(s, searchKey{v, f.search.Text()}, isCurrent, func() searchResult {
		result := searchResult{Matches: v.displayProfile.SearchFunctions(v.column, pattern),
			matchingChildren: map[*profiles.Node][]*profiles.Node{}}
		for _, path := range result.Paths {
			n := v.root.FollowPath(path)
			for result.nodes = append(result.nodes, n); n.Parent != nil &&
				!slices.Contains(result.matchingChildren[n.Parent], n); n = n.Parent {
				result.matchingChildren[n.Parent] = append(result.matchingChildren[n.Parent], n)
			}
		}
		result.rows = v.rows.filterByFunction(result.Functions)
		return result
	})
	if f.searchTask.isDone {
		f.searchResult = f.searchTask.value
	}
	if f.jumpToMatch && f.isSearchCurrent() {
		f.jumpToMatch = false
		f.stepMatch(1)
	}
}

// isSearchCurrent reports whether searchResult is of the view and the pattern on screen.
func (f *Screen) isSearchCurrent() bool {
	return f.searchTask.isDone && f.searchTask.key == searchKey{f.view, f.search.Text()}
}

// stepMatch moves through the matches, largest first. It is called with 0 when the pattern has changed.
func (f *Screen) stepMatch(delta int) {
	switch n := len(f.searchResult.nodes); {
	case delta == 0:
		f.matchIndex = -1
		f.table.MoveTo(0)
	case f.isTableMode:
		f.table.MoveTo(f.table.Cursor + delta)
	case !f.isSearchCurrent():
		f.jumpToMatch = true
	case n > 0:
		if f.matchIndex < 0 && delta < 0 {
			f.matchIndex = 0
		}
		f.matchIndex, f.inCallers = (f.matchIndex+delta+n)%n, false
		f.callees.revealNode(f.searchResult.nodes[f.matchIndex])
	}
}

// containsMatch reports whether a match lies among the calls that a box hides.
func (f *Screen) containsMatch(parent *profiles.Node, collapsedBox box) bool {
	return slices.ContainsFunc(f.searchResult.matchingChildren[parent], func(n *profiles.Node) bool {
		return getCombinedWeight(n) <= getCombinedWeight(collapsedBox.node)
	})
}

func (f *Screen) formatSearchCaption() ui.Line {
	caption := f.search.Caption()
	switch {
	case caption == nil || !f.searchTask.isDone:
		return caption
	case f.searchResult.PathCount == 0:
		return ui.JoinWith(" ", caption, ui.Warn.S("no match"))
	}
	positionText := "in " + units.FormatCount(f.searchResult.PathCount, "place")
	if f.matchIndex >= 0 && f.matchIndex < len(f.searchResult.nodes) && !f.isTableMode {
		positionText = fmt.Sprintf("at %d of %s", f.matchIndex+1, units.FormatCount(f.searchResult.PathCount, "place"))
	}
	return ui.JoinWith(" ", caption, ui.Strong.S(f.view.formatShare(f.searchResult.Total)),
		ui.Muted.F("(%s) %s", f.view.formatValue(f.searchResult.Total), positionText))
}
