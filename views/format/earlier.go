package format

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/ui"
)

// RewindKey rewinds to the result that FindEarlierViolation returns.
const RewindKey = "!"

// FindEarlierViolation returns the item of t with the worst earlier result, or the most recent among equals.
// It reports false unless t has had a warning or failure and has none now.
func FindEarlierViolation(t incident.Target) (checklist.Item, bool) {
	items := slices.DeleteFunc(slices.Clone(t.Checklist), func(i checklist.Item) bool {
		return i.Earlier == nil || i.Waived()
	})
	if len(items) == 0 || GetVerdictMark(t.Health).AlertColor() != 0 {
		return checklist.Item{}, false
	}
	return slices.MinFunc(items, func(a, b checklist.Item) int {
		return cmp.Or(a.OverPeriod().Urgency()-b.OverPeriod().Urgency(), b.Earlier.Until.Compare(a.Earlier.Until))
	}), true
}

// DescribeEarlierViolation formats the result of FindEarlierViolation with its time and RewindKey, or returns nil.
func DescribeEarlierViolation(t incident.Target) ui.Line {
	item, found := FindEarlierViolation(t)
	if !found {
		return nil
	}
	verb := map[checklist.Status]string{checklist.Warn: "warned", checklist.Fail: "failed"}[item.Earlier.Status]
	text := fmt.Sprintf("Earlier: %s %s until %s", item.ID, verb, Clock(item.Earlier.Until))
	return ui.Join(GetItemMark(item.OverPeriod()).With(text), ui.Muted.S("  press "),
		ui.FormatKeyHint(RewindKey, "to rewind there"))
}
