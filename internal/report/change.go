package report

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
)

// Change is a change to one target, in its final state.
type Change struct {
	// Target is the target's name.
	Target string `json:"target"`
	// ID identifies the change.
	ID string `json:"id"`
	// State is the change's final state.
	State event.ChangeState `json:"state"`
	// Settings lists the knobs that were changed.
	Settings []Setting `json:"settings"`
	// Operator is who made the change.
	Operator string `json:"operator,omitempty"`
	// Applied is when the change was made.
	Applied time.Time `json:"applied"`
	// Expires is when the service reverts a trial.
	Expires time.Time `json:"expires,omitzero"`
	// File is the config file that a `patched` change was written to.
	File string `json:"file,omitempty"`
	// Outcome is the result of the experiment, if there was one.
	Outcome *event.Outcome `json:"outcome,omitempty"`
	// Active is true if the change still applies to the running target.
	Active bool `json:"in_force"`
	// PersistenceSteps has the environment, kubectl or Go lines that make an active change survive a restart.
	PersistenceSteps []string `json:"make_it_last,omitempty"`

	// otherTargets lists the other targets with the same change and outcome.
	otherTargets []string
	hasRestarted bool
	// isReplaced is true if the change has been superseded, or sets every knob to its original value.
	isReplaced bool
}

func listChanges(t incident.Target) []Change {
	changes := t.Changes()
	return mapSlice(changes, func(c history.Change) Change {
		activeKnobs := listActiveKnobs(c, changes)
		change := Change{
			Target: t.Target, ID: c.ID, State: c.State, Operator: c.Operator, Applied: c.AppliedAt.UTC(), File: c.File,
			Settings: mapSlice(c.Knobs, func(k event.KnobChange) Setting {
				return Setting{Knob: k.Name, From: k.From, To: k.To}
			}),
			hasRestarted: c.Run != t.Run, isReplaced: len(activeKnobs) == 0,
		}
		if c.State == event.OnTrial {
			change.Expires = c.Expires.UTC()
		}
		if c.Outcome != nil {
			change.Outcome = new(*c.Outcome)
			change.Outcome.Comparisons = filterSlice(c.Outcome.Comparisons, func(m event.Comparison) bool {
				return isFinite(m.Before) && isFinite(m.After)
			})
		}
		hasExpired := !change.Expires.IsZero() && change.Expires.Before(t.At)
		change.Active = (c.State == event.OnTrial || c.State == event.Kept) && !change.hasRestarted && !hasExpired &&
			!change.isReplaced
		if change.Active {
			change.PersistenceSteps = formatPersistenceSteps(tuning.FormatPersistence(tuning.ToSettings(activeKnobs),
				tuning.Workload{}))
		}
		return change
	})
}

// listActiveKnobs returns the knobs of c that still differ from their original values. A later trial does not
// supersede c, because it expires.
func listActiveKnobs(c history.Change, changes []history.Change) []event.KnobChange {
	return filterSlice(c.Knobs, func(knob event.KnobChange) bool {
		original := ""
		for _, other := range changes {
			i := slices.IndexFunc(other.Knobs, func(k event.KnobChange) bool { return k.Name == knob.Name })
			switch {
			case i < 0 || other.State != event.Kept || other.Run != c.Run:
			case other.AppliedAt.After(c.AppliedAt):
				return false
			case original == "":
				original = other.Knobs[i].From
			}
		}
		return c.State != event.Kept || knob.To != original
	})
}

// formatPersistenceSteps returns copyable lines, each group under a comment.
func formatPersistenceSteps(l tuning.PersistenceInstructions) []string {
	var steps []string
	if len(l.Env) > 0 {
		steps = slices.Concat([]string{"# In the service's environment:"}, l.Env,
			[]string{"# Or in Kubernetes. " + tuning.KubectlWarning, l.Kubectl, "# To revert:", l.KubectlRevert})
	}
	if len(l.Go) > 0 {
		steps = append(append(steps, "// In the code:"), l.Go...)
	}
	return steps
}

// FormatSettings formats the change's settings on one line.
func (c Change) FormatSettings() string { return formatSettings(c.Settings) }

// DescribeChange returns the scope, time, operator and final state of c.
func (r *Report) DescribeChange(c Change) string {
	state := string(c.State)
	switch {
	case c.State == event.Patched:
		state = "written to " + c.File
	case c.Active && c.State == event.Kept:
		state = "kept, until the next restart"
	case c.Active && !c.Expires.IsZero():
		state = "on trial, reverts at " + r.FormatTime(c.Expires)
	case c.Active:
		state = "on trial"
	case c.hasRestarted && (c.State == event.Kept || c.State == event.OnTrial):
		state = "lost in a restart"
	case c.isReplaced:
	case c.State == event.OnTrial:
		state = "due to revert at " + r.FormatTime(c.Expires)
	}
	origin := "made at " + r.FormatTime(c.Applied)
	if c.Operator != "" {
		origin += " by " + c.Operator
	}
	return joinNonEmpty(" · ", r.describeScope(append([]string{c.Target}, c.otherTargets...)), origin, state)
}

// ComparisonTable returns the metrics before and after the change. Its last column is the result.
func (c Change) ComparisonTable() Table {
	table := Table{Header: []string{"Metric", "Before", "After", "Result"}}
	if c.Outcome != nil {
		table.Rows = mapSlice(c.Outcome.Comparisons, func(m event.Comparison) []string {
			unit := units.Unit(m.Unit)
			return []string{m.Name, unit.Format(m.Before), unit.Format(m.After), string(m.Judgement)}
		})
	}
	return table
}

// ActiveChanges returns the changes that still apply.
func (r *Report) ActiveChanges() []Change {
	return filterSlice(r.GroupedChanges(), func(c Change) bool { return c.Active })
}
