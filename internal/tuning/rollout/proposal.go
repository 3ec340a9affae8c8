package rollout

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/experiment"
)

// Proposal is a validated change to a fleet that awaits the operator's confirmation.
type Proposal struct {
	// Settings holds the new values, in the agents' format.
	Settings []diagnosis.Setting
	// Canary, if set, is the replica that must still have the change when it is applied to the others.
	Canary string
	// Plans has one for each replica that would change, with its own old values.
	Plans []experiment.Plan
	// RejectedReplicas lists the replicas that cannot apply the change, each with its Problem.
	RejectedReplicas FleetStatus
}

// Transition is a set of old and new values, with the replicas that share it.
type Transition struct {
	Description string
	Targets     []string
}

// GroupTransitions groups the plans with the same old and new values.
func (o Proposal) GroupTransitions() (transitions []Transition) {
	for _, plan := range o.Plans {
		description := tuning.FormatSettings(plan.Settings)
		i := slices.IndexFunc(transitions, func(m Transition) bool { return m.Description == description })
		if i < 0 {
			i, transitions = len(transitions), append(transitions, Transition{Description: description})
		}
		transitions[i].Targets = append(transitions[i].Targets, plan.Target)
	}
	return transitions
}

// CollectWarnings returns the plans' distinct risks and notes.
func (o Proposal) CollectWarnings() (risks, notes []string) {
	for _, plan := range o.Plans {
		risks, notes = append(risks, plan.Risks...), append(notes, plan.Notes...)
	}
	slices.Sort(risks)
	slices.Sort(notes)
	return slices.Compact(risks), slices.Compact(notes)
}
