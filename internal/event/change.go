package event

import "time"

// ChangeState is the lifecycle state of a change.
type ChangeState string

// The states. A patched change was written to a file and has not touched the running target.
const (
	OnTrial ChangeState = "on-trial"
	Kept    ChangeState = "kept"
	Undone  ChangeState = "undone"
	Expired ChangeState = "expired"
	Patched ChangeState = "patched"
)

// Change reports a change to a target's knobs. It is sent again, with the same ID, on each state transition.
type Change struct {
	ID       string       `json:"id"`
	State    ChangeState  `json:"state"`
	Knobs    []KnobChange `json:"knobs"`
	Operator string       `json:"operator,omitempty"`
	Expires  time.Time    `json:"expires,omitzero"`
	// File is the config file that a patched change went into.
	File string `json:"file,omitempty"`
	// Outcome is set once an experiment has judged the change.
	Outcome *Outcome `json:"outcome,omitempty"`
}

// KnobChange is one knob's old and new value, in the agent's format.
type KnobChange struct {
	Name string `json:"name"`
	From string `json:"from"`
	To   string `json:"to"`
}

// Judgement is what an experiment concludes.
type Judgement string

// The judgements.
const (
	Better  Judgement = "better"
	Worse   Judgement = "worse"
	Unclear Judgement = "no clear change"
)

// Outcome is an experiment's result.
type Outcome struct {
	// Judgement is the overall result.
	Judgement Judgement `json:"judgement"`
	// Reason explains the result in one sentence.
	Reason string `json:"reason"`
	// Comparisons has one element for each compared metric.
	Comparisons []Comparison `json:"comparisons"`
	// Controls names the unchanged replicas that the change was compared with.
	Controls []string `json:"controls,omitempty"`
	// HarmPossible is true if the experiment could not rule out a regression.
	HarmPossible bool `json:"harm_possible,omitempty"`
}

// Comparison is one measure before and after a change. Unit is a units.Unit.
type Comparison struct {
	// Name is the metric's label.
	Name string `json:"name"`
	// Unit is the unit of the values.
	Unit string `json:"unit"`
	// Before is the value before the change.
	Before float64 `json:"before"`
	// After is the value after the change.
	After float64 `json:"after"`
	// Judgement is the result for this metric.
	Judgement Judgement `json:"judgement"`
}
