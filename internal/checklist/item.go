// Package checklist evaluates the tuning checklist from findings and measurements.
package checklist

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// Status is the result of an item.
type Status string

// The statuses. Missing evidence is Unknown, never Pass.
const (
	Fail    Status = "fail"
	Warn    Status = "warn"
	Unknown Status = "unknown"
	Manual  Status = "manual"
	Pass    Status = "pass"
)

// getSeverityRank is 2 for Fail, 1 for Warn and 0 for any other status.
func (s Status) getSeverityRank() int {
	switch s {
	case Fail:
		return 2
	case Warn:
		return 1
	default:
		return 0
	}
}

// Violation is a warning or a failure that an item has had.
type Violation struct {
	Status Status
	Detail string
	// Until is when it was last observed.
	Until time.Time
}

// Text is the description of an item on screen, in the report and in the docs.
type Text struct {
	ID       string
	Group    string
	Question string
	// Why says why the item matters, and Advice what to do when it does not pass.
	Why, Advice string
}

// Item is one question, answered for one target at one moment.
type Item struct {
	Text
	Status Status
	// Detail says what was measured, or for Unknown how to get the evidence.
	Detail string
	// Threshold says what it was compared with. It may be empty.
	Threshold string
	// Measured reports that Status comes from evidence and not from the engineer.
	Measured bool
	// Starved reports that Status is due to the host denying the process CPU, and not to the item's own value.
	Starved bool
	// Required reports that the user has set an objective for the item, so that Unknown makes a verdict inconclusive.
	Required bool
	// Earlier is the worst result of the observed period, if that is worse than Status.
	Earlier *Violation
	// Screen shows the evidence. It is empty where none does.
	Screen diagnosis.Screen
	// Findings are those that decided Status.
	Findings []diagnosis.Finding
	// Suggestions holds concrete settings for the item, best first.
	Suggestions []diagnosis.Suggestion
	// Answer is nil unless the engineer has answered or waived the item.
	Answer *history.Answer
	Notes  []event.Note
}

// Covers reports whether findings of this kind count against the item.
func (i Item) Covers(kind diagnosis.Kind) bool { return slices.Contains(kindsByItem[i.ID], kind) }

// OverPeriod returns the item with the worst status that it has had.
func (i Item) OverPeriod() Item {
	if i.Earlier != nil {
		i.Status, i.Measured = i.Earlier.Status, true
		i.Detail = "Until " + i.Earlier.Until.UTC().Format(time.TimeOnly) + " UTC: " + i.Earlier.Detail
	}
	return i
}

// Waived reports whether the engineer has waived the item. It keeps its Status but no longer counts
// towards the verdict.
func (i Item) Waived() bool { return i.Answer != nil && i.Answer.Reply == event.Waived }

// ItemCounts counts items. A waived item counts only as waived.
type ItemCounts struct{ Pass, Warn, Fail, UnknownCount, Manual, WaivedCount, MeasuredCount int }

// CountItems tallies items.
func CountItems(items []Item) (t ItemCounts) {
	counters := map[Status]*int{Pass: &t.Pass, Warn: &t.Warn, Fail: &t.Fail, Unknown: &t.UnknownCount,
		Manual: &t.Manual}
	for _, item := range items {
		if item.Measured {
			t.MeasuredCount++
		}
		if item.Waived() {
			t.WaivedCount++
		} else {
			*counters[item.Status]++
		}
	}
	return t
}

// Urgency orders items for review, worst first, from 0.
func (i Item) Urgency() int {
	if i.Waived() {
		return 5
	}
	return map[Status]int{Fail: 0, Warn: 1, Manual: 2, Unknown: 3, Pass: 4}[i.Status]
}

// IsUnmet reports whether the item has an objective that could not be judged.
func (i Item) IsUnmet() bool { return i.Required && i.Status == Unknown && !i.Waived() }
