package report

import (
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// Item is one checklist item of one target.
type Item struct {
	// ID identifies the item.
	ID string `json:"id" redact:"no"`
	// Status is the worst status in the observed period. A waived item keeps its status.
	Status checklist.Status `json:"status"`
	// Detail says what was measured, or how to get the evidence.
	Detail string `json:"detail"`
	// Group is the item's section of the checklist.
	Group string `json:"group" redact:"no"`
	// Question is the item's title.
	Question string `json:"question" redact:"no"`
	// Threshold is the threshold that was applied.
	Threshold string `json:"threshold,omitempty" redact:"no"`
	// Measured is true if the status comes from evidence.
	Measured bool `json:"measured"`
	// Findings lists the kinds of finding that decided the status.
	Findings []diagnosis.Kind `json:"findings,omitempty"`
	// Advice says what to do in general.
	Advice string `json:"advice,omitempty" redact:"no"`
	// Suggestions lists what to do for this target.
	Suggestions []Suggestion `json:"suggestions,omitempty"`
	// Answer is the engineer's reply.
	Answer event.Reply `json:"answer,omitempty"`
	// Reason is the text given with the answer or waiver.
	Reason string `json:"reason,omitempty"`
	// Notes lists the engineer's notes on the item.
	Notes []string `json:"notes,omitempty"`
	// Scope names the targets of a fleet that have this status.
	Scope string `json:"-"`

	urgency    int
	isRequired bool
}

func newItem(i checklist.Item) Item {
	item := Item{
		ID: i.ID, Status: i.Status, Detail: i.Detail, Group: i.Group, Question: i.Question, Threshold: i.Threshold,
		Measured: i.Measured, Suggestions: mapSlice(i.Suggestions, newSuggestion), urgency: i.Urgency(),
		isRequired: i.IsUnmet(),
		Findings:   mapSlice(i.Findings, func(f diagnosis.Finding) diagnosis.Kind { return f.Kind }),
		Notes:      mapSlice(i.Notes, func(n event.Note) string { return n.Text }),
	}
	if i.Answer != nil {
		item.Answer, item.Reason = i.Answer.Reply, i.Answer.Text
	}
	if item.isFailing() {
		item.Advice = i.Advice
	}
	return item
}

// DisplayStatus is the item's status, or "waived".
func (i Item) DisplayStatus() string {
	if i.Answer == event.Waived {
		return string(event.Waived)
	}
	return string(i.Status)
}

func (i Item) hasUnjudgedObjective() bool { return i.isRequired }

func (i Item) isFailing() bool {
	return i.Answer != event.Waived && (i.Status == checklist.Fail || i.Status == checklist.Warn)
}

// DetailOrQuestion returns Detail, or Question if that is empty.
func (i Item) DetailOrQuestion() string {
	if i.Detail == "" {
		return i.Question
	}
	return i.Detail
}

// Annotations returns the item's answer, waiver and notes as text.
func (i Item) Annotations() []string {
	var annotations []string
	switch i.Answer {
	case "":
	case event.Waived:
		annotations = append(annotations, joinNonEmpty(": ", fmt.Sprintf("Waived (otherwise %s)", i.Status), i.Reason))
	default:
		annotations = append(annotations, joinNonEmpty(": ", "Answered "+string(i.Answer), i.Reason))
	}
	return append(annotations, mapSlice(i.Notes, func(note string) string { return "Note: " + note })...)
}

// Checklist returns each item once. For a fleet, that is the item of the target with the worst status, with the
// notes of all targets.
func (r *Report) Checklist() []Item {
	if len(r.Targets) == 0 {
		return nil
	}
	targets := r.sortTargetsBySeverity()
	items := slices.Clone(targets[0].Checklist)
	for n := range items {
		var names, notes []string
		isUnreachable := targets[0].State == history.Disconnected
		for _, t := range targets {
			switch item := t.Checklist[n]; {
			case item.urgency < items[n].urgency:
				items[n], names, isUnreachable = item, []string{t.Name}, t.State == history.Disconnected
			case item.urgency == items[n].urgency:
				// Prefer a reachable target's detail, since an unreachable one has only stale values.
				if isUnreachable && t.State != history.Disconnected && !item.isFailing() {
					items[n], isUnreachable = item, false
				}
				names = append(names, t.Name)
			}
			notes = append(notes, filterSlice(t.Checklist[n].Notes,
				func(note string) bool { return !slices.Contains(notes, note) })...)
		}
		items[n].Notes = notes
		if items[n].Status != checklist.Manual {
			items[n].Scope = r.describeScope(names)
		}
		// In a large fleet only a few targets are profiled at a time, so report how many passed.
		passedTargets := filterSlice(targets, func(t Target) bool { return t.Checklist[n].Status == checklist.Pass })
		if items[n].Status == checklist.Unknown && len(passedTargets) > 0 {
			items[n].Scope += fmt.Sprintf("; passes on %d", len(passedTargets))
		}
	}
	return items
}

// ChecklistNote explains a fleet's checklist. It is empty for one target.
func (r *Report) ChecklistNote() string {
	if !r.IsFleet() {
		return ""
	}
	return "Each item is shown once, with the values of the target that has the worst status."
}

// FailingItems lists the items that fail or warn, worst first.
func (r *Report) FailingItems() []Item {
	items := filterSlice(r.Checklist(), Item.isFailing)
	slices.SortStableFunc(items, func(a, b Item) int { return a.urgency - b.urgency })
	return items
}

// UnknownItems lists the items that lack evidence.
func (r *Report) UnknownItems() []Item {
	return filterSlice(r.Checklist(), func(i Item) bool { return i.DisplayStatus() == string(checklist.Unknown) })
}

// ItemCounts counts checklist items. A waived item counts as waived and under no status.
type ItemCounts struct {
	// Total counts all items.
	Total int `json:"total"`
	// Measured counts the items whose status comes from evidence.
	Measured int `json:"measured"`
	// Pass counts the items that pass.
	Pass int `json:"pass"`
	// Warn counts the items that warn.
	Warn int `json:"warn"`
	// Fail counts the items that fail.
	Fail int `json:"fail"`
	// Unknown counts the items whose evidence is missing or too old.
	Unknown int `json:"unknown"`
	// Manual counts the items that need an answer.
	Manual int `json:"manual"`
	// Waived counts the waived items, which count under no status.
	Waived int `json:"waived"`
}

func countItems(items []checklist.Item) ItemCounts {
	t := checklist.CountItems(items)
	return ItemCounts{len(items), t.MeasuredCount, t.Pass, t.Warn, t.Fail, t.UnknownCount, t.Manual, t.WaivedCount}
}

func (t ItemCounts) addItem(u ItemCounts) ItemCounts {
	return ItemCounts{
		t.Total + u.Total, t.Measured + u.Measured, t.Pass + u.Pass, t.Warn + u.Warn,
		t.Fail + u.Fail, t.Unknown + u.Unknown, t.Manual + u.Manual, t.Waived + u.Waived,
	}
}

// StatusCount is the number of items with one status.
type StatusCount struct {
	Status string
	N      int
}

// Counts returns the nonzero counts, most severe status first.
func (t ItemCounts) Counts() []StatusCount {
	allCounts := []StatusCount{{"fail", t.Fail}, {"warn", t.Warn}, {"pass", t.Pass}, {"unknown", t.Unknown},
		{"manual", t.Manual}, {"waived", t.Waived}}
	return filterSlice(allCounts, func(c StatusCount) bool { return c.N > 0 })
}

func (t ItemCounts) String() string {
	return joinNonEmpty(", ",
		mapSlice(t.Counts(), func(c StatusCount) string { return fmt.Sprint(c.N, " ", c.Status) })...)
}

// statusSymbols has a symbol for each verdict, severity, status and outcome, so that none depends on color alone.
var statusSymbols = map[string]string{
	"fail": "✗", "warn": "!", "info": "•", "pass": "✓", "ok": "✓", "unknown": "?", "inconclusive": "?", "manual": "○",
	"waived":             "–",
	string(event.Better): "✓", string(event.Worse): "✗", string(event.Unclear): "=",
}
