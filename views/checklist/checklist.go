// Package checklist is screen 7: the checklist items, worst first.
package checklist

import (
	"cmp"
	"slices"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

type screen struct {
	table  ui.Table
	search ui.Search
	items  []checklist.Item

	detail ui.Document
	// detailItemID is the id of the item in the detail. inDetail gives focus to its links.
	detailItemID string
	inDetail     bool
}

// New returns the screen.
func New() ui.Screen { return &screen{} }

func (*screen) Name() string { return "Checklist" }

func (sc *screen) refreshRows(s *ui.ViewContext) (item checklist.Item, found bool) {
	sc.items = slices.DeleteFunc(slices.Clone(s.Target.Checklist), func(i checklist.Item) bool {
		return !sc.search.Matches(i.ID, i.Question, i.Group, string(i.Status))
	})
	// Among equals, the item of the root cause comes first.
	getRank := func(item checklist.Item) int {
		if len(item.Findings) == 0 {
			return len(s.Target.Findings)
		}
		return slices.IndexFunc(s.Target.Findings, func(f diagnosis.Finding) bool {
			return f.Key() == item.Findings[0].Key()
		})
	}
	slices.SortStableFunc(sc.items, func(a, b checklist.Item) int {
		return cmp.Or(a.Urgency()-b.Urgency(), getRank(a)-getRank(b))
	})
	ids := make([]string, len(sc.items))
	for i, item := range sc.items {
		ids[i] = item.ID
	}
	sc.table.SetRowIDs(ids)
	if len(ids) == 0 {
		return item, false
	}
	item = sc.items[sc.table.Cursor]
	if item.ID != sc.detailItemID {
		sc.detailItemID, sc.detail, sc.inDetail = item.ID, ui.Document{}, false
	}
	return item, true
}

func (sc *screen) focusDetail() {
	sc.table.MoveTo(sc.table.Cursor)
	sc.inDetail = true
}

func (sc *screen) Keys(s *ui.ViewContext) []ui.Binding {
	item, found := sc.refreshRows(s)
	search := sc.search.Keys(s, "filter", sc.table.Step)
	if !found {
		return search
	}
	f, suggestions := listSuggestions(item)
	actions := slices.Concat(format.BindTryFix(s, f, suggestions), sc.bindAnswerKeys(s, item))
	if sc.inDetail {
		return slices.Concat(sc.detail.Keys(),
			[]ui.Binding{ui.Bind("esc left h", "back", "back to the list", func() { sc.inDetail = false })}, actions)
	}
	return slices.Concat([]ui.Binding{
		ui.Bind("down j", "next", "the next item", func() { sc.table.MoveTo(sc.table.Cursor + 1) }),
		ui.Bind("enter right l", "read", "scroll the item, and open its evidence", sc.focusDetail),
	}, actions, search, sc.table.Keys())
}

// listSuggestions returns the item's first finding, if it has one, and the suggestions to show.
func listSuggestions(item checklist.Item) (*diagnosis.Finding, []diagnosis.Suggestion) {
	if len(item.Findings) == 0 {
		return nil, item.Suggestions
	}
	f := &item.Findings[0]
	suggestions := slices.Clone(f.Suggestions)
	for _, itemSuggestion := range item.Suggestions {
		if !slices.ContainsFunc(suggestions,
			func(other diagnosis.Suggestion) bool { return other.Text == itemSuggestion.Text }) {
			suggestions = append(suggestions, itemSuggestion)
		}
	}
	return f, suggestions
}

func (sc *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	item, found := sc.refreshRows(s)
	if earlierViolation := format.DescribeEarlierViolation(s.Target); earlierViolation != nil {
		c.PadSides(1).DrawLine(0, 0, earlierViolation)
		_, c = c.SplitTop(1)
	}
	listCanvas, detailCanvas := c.SplitLeft(max(26, min(120, c.W-84)))
	if c.W < 70 && sc.inDetail {
		detailCanvas = c
	} else if c.W < 70 {
		listCanvas, detailCanvas = c, c.Sub(0, 0, 0, 0)
	}
	sc.drawList(listCanvas, s)
	if !found {
		detailCanvas.DrawBox(ui.Box{}).DrawCentered(ui.Muted.S("No item matches"))
		return
	}
	mark := format.GetItemMark(item)
	box := ui.Box{Title: ui.JoinWith("  ", mark.With(formatStatus(item)), ui.Strong.S(item.ID)),
		Border: mark.AlertColor()}
	box.CornerLabel = ui.Muted.F("%s · %d of %d", item.Group, sc.table.Cursor+1, len(sc.items))
	detailCanvas.FillArea(' ', ui.Plain)
	content := detailCanvas.DrawBox(box)
	sc.detail.IsBlurred = !sc.inDetail
	sc.detail.Draw(content, buildItemPage(content, s, item))
}

func (sc *screen) drawList(c ui.Canvas, s *ui.ViewContext) {
	items := s.Target.Checklist
	coverage := ui.Muted.F("%d of %d measured", checklist.CountItems(items).MeasuredCount, len(items))
	content := c.DrawBox(ui.Box{Title: ui.JoinWith("  ", sc.search.Caption(), format.StatusCounts(items, c.W-5)),
		Footer: coverage})
	if content.H >= len(items)+2 {
		chart.DrawStackedBar(content.PadSides(1), chart.BuildProgressBar(checklist.CountItems(items)))
		_, content = content.SplitTop(2)
	}
	sc.table.OnActivate = sc.focusDetail
	sc.table.Draw(content, []ui.Column{{Width: 21}, {MinTableWidth: 44}}, len(sc.items), func(i int) []ui.Line {
		item := sc.items[i]
		var baselineLabel ui.Line
		if baselineMark, isChanged := getBaselineMark(s, item); isChanged {
			baselineLabel = format.BaselineStyle.S("was " + baselineMark.Symbol)
		}
		return []ui.Line{
			ui.JoinWith(" ", format.GetItemMark(item).Line(), sc.search.HighlightMatches(item.ID, ui.Plain)),
			ui.JoinWith(" ", baselineLabel, sc.search.HighlightMatches(item.Question, ui.Muted)),
		}
	})
}

func getBaselineMark(s *ui.ViewContext, item checklist.Item) (mark format.Mark, isChanged bool) {
	if s.Base == nil {
		return mark, false
	}
	i := slices.IndexFunc(s.Base.Checklist, func(baselineMark checklist.Item) bool {
		return baselineMark.ID == item.ID
	})
	if i < 0 {
		return mark, false
	}
	return format.GetItemMark(s.Base.Checklist[i]), s.Base.Checklist[i].Status != item.Status
}

func formatStatus(item checklist.Item) string {
	if item.Waived() {
		return "waived"
	}
	return string(item.Status)
}
