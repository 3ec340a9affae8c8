package history

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
)

// Change is one state transition of a change. At is the time of the transition.
type Change struct {
	Stamp
	event.Change
	// AppliedAt is the time of its first step.
	AppliedAt time.Time
}

// addChange merges the operator's events with the agent's reports, which describe the same change.
func (t *target) addChange(c event.Change) {
	step := Change{t.now, c, t.now.At}
	for _, earlier := range slices.Backward(t.changes) {
		if earlier.ID != c.ID {
			continue
		}
		if c.State == event.OnTrial {
			// A report read just before an undo can arrive just after it.
			step.State = earlier.State
		}
		if c.Outcome == nil {
			step.Outcome = earlier.Outcome
		}
		if step.State == earlier.State && step.Outcome == earlier.Outcome {
			return
		}
		step.AppliedAt = earlier.AppliedAt
		break
	}
	t.changes = append(t.changes, step)
}

// ChangeSteps lists every step of every change, for marks on charts and for the timeline.
func (s *Snapshot) ChangeSteps() []Change { return timeseries.SliceUntil(s.changes, s.At) }

// Changes lists each change once, in its current state, in the order applied.
func (s *Snapshot) Changes() []Change {
	var changes []Change
	for _, step := range s.ChangeSteps() {
		if i := slices.IndexFunc(changes, func(c Change) bool { return c.ID == step.ID }); i >= 0 {
			changes[i] = step
		} else {
			changes = append(changes, step)
		}
	}
	return changes
}

// LastKnobChange returns when a knob of the target last changed, or the zero time if none has.
func (s *Snapshot) LastKnobChange() time.Time {
	var lastChange time.Time
	for _, step := range s.ChangeSteps() {
		changedAt := step.AppliedAt
		switch step.State {
		case event.Patched:
			continue
		case event.Undone, event.Expired:
			changedAt = step.At
		default:
		}
		if changedAt.After(lastChange) {
			lastChange = changedAt
		}
	}
	return lastChange
}
