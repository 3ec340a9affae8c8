// Package rollout derives the state of a change on each replica of a fleet. It is pure and stateless: the agents'
// reports are the source of truth, so any later command or screen can resume a rollout.
package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
)

// Replica is the state of a change on one replica.
type Replica struct {
	Target string `json:"target"`
	// Values holds the reported values of the change's knobs. It is empty if the replica did not respond.
	Values []Value `json:"values,omitempty"`
	// State is OnTrial or Kept if the replica has the change, and otherwise empty.
	State event.ChangeState `json:"state,omitempty"`
	// Trial is the change's id on this replica, while it is on trial.
	Trial   string    `json:"trial,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
	// Problem is the error of the last operation on this replica.
	Problem string `json:"problem,omitempty"`
}

// Value is a knob's current value.
type Value struct {
	Knob  string `json:"knob"`
	Value string `json:"value"`
}

// ReadStatus returns the state of settings according to a report received at received. A setting with an empty To
// matches any change of its knob.
func ReadStatus(target string, report *agent.Report, receivedAt time.Time, settings []diagnosis.Setting) Replica {
	r, isDifferent := Replica{Target: target}, false
	for _, s := range settings {
		knob, err := tuning.FindKnob(report, s.Knob)
		if err != nil {
			r.Values, isDifferent = append(r.Values, Value{s.Knob, "absent"}), true
			continue
		}
		r.Values = append(r.Values, Value{knob.Name, knob.Value})
		switch {
		case s.To != "" && s.To != knob.Value:
			isDifferent = true
		case knob.Lease != nil:
			r.State, r.Trial = event.OnTrial, knob.Lease.Change
			r.Expires = receivedAt.Add(time.Duration(knob.Lease.SecondsLeft * float64(time.Second)))
		case r.State == "" && knob.Value != knob.Original:
			r.State = event.Kept
		}
	}
	if isDifferent {
		return Replica{Target: target, Values: r.Values}
	}
	return r
}

// FindChanges returns the changes in report that match selector: a knob name, a change id, or if empty the trials of
// operator. They are returned as settings, because ids differ between replicas.
func FindChanges(report *agent.Report, selector, operator string) (changes [][]diagnosis.Setting) {
	if knob, err := tuning.FindKnob(report, selector); err == nil {
		return [][]diagnosis.Setting{{{Knob: knob.Name}}}
	}
	for _, c := range report.Changes {
		if c.ID == selector || selector == "" && c.State == agent.OnTrial && c.Operator == operator {
			var settings []diagnosis.Setting
			for _, knob := range c.Knobs {
				settings = append(settings, diagnosis.Setting{Knob: knob.Name, To: knob.To})
			}
			changes = append(changes, settings)
		}
	}
	return changes
}

// FormatTargets returns the name of a single target, or else the number of replicas.
func FormatTargets(targets []string) string {
	if len(targets) == 1 {
		return targets[0]
	}
	return units.FormatCount(len(targets), "replica")
}

// FormatSubset lists subset, or its complement in all if that is much shorter.
func FormatSubset(subset, allNames []string) string {
	excludedNames := slices.DeleteFunc(slices.Clone(allNames), func(name string) bool {
		return slices.Contains(subset, name)
	})
	switch {
	case len(excludedNames) == 0:
		return "all"
	case len(subset) > 2*len(excludedNames)+1:
		return "all but " + strings.Join(excludedNames, ", ")
	}
	return strings.Join(subset, ", ")
}

// FormatValues formats the replica's values and state: "gogc=400, on trial".
func (r Replica) FormatValues() string {
	if len(r.Values) == 0 {
		return "unknown"
	}
	parts := make([]string, len(r.Values))
	for i, v := range r.Values {
		parts[i] = v.Knob + "=" + v.Value
	}
	return strings.Join(parts, " ") +
		map[event.ChangeState]string{event.OnTrial: ", on trial", event.Kept: ", kept"}[r.State]
}

// HasValues reports whether the replica's values equal those of settings, whether or not a change set them.
func (r Replica) HasValues(settings []diagnosis.Setting) bool {
	return slices.EqualFunc(r.Values, settings, func(v Value, s diagnosis.Setting) bool { return v.Value == s.To })
}

// FleetStatus is the state of a change on every replica of a fleet.
type FleetStatus []Replica

// FilterByState returns the replicas whose State is one of states.
func (s FleetStatus) FilterByState(states ...event.ChangeState) FleetStatus {
	return slices.DeleteFunc(slices.Clone(s), func(r Replica) bool { return !slices.Contains(states, r.State) })
}

// Failed returns the replicas on which the last operation failed.
func (s FleetStatus) Failed() FleetStatus {
	return slices.DeleteFunc(slices.Clone(s), func(r Replica) bool { return r.Problem == "" })
}

// Targets returns the replicas' names.
func (s FleetStatus) Targets() (names []string) {
	for _, r := range s {
		names = append(names, r.Target)
	}
	return names
}

// Groups groups the replicas with equal values, state and error, in order of first occurrence.
func (s FleetStatus) Groups() (groups []FleetStatus) {
	index := map[[2]string]int{}
	for _, r := range s {
		key := [2]string{r.FormatValues(), r.Problem}
		if _, wasSeen := index[key]; !wasSeen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], r)
	}
	return groups
}

// FirstExpiry returns the earliest expiry of any active trial.
func (s FleetStatus) FirstExpiry() (time.Time, bool) {
	trials := s.FilterByState(event.OnTrial)
	if len(trials) == 0 {
		return time.Time{}, false
	}
	return slices.MinFunc(trials, func(a, b Replica) int { return a.Expires.Compare(b.Expires) }).Expires, true
}

// String formats every replica's values on one line.
func (s FleetStatus) String() string {
	var parts []string
	for _, group := range s.Groups() {
		part := strings.Join(group.Targets(), ", ") + ": " + group[0].FormatValues()
		if problem := group[0].Problem; problem != "" {
			part += " (" + problem + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}
