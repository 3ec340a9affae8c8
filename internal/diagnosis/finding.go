// Package diagnosis turns a snapshot into ranked findings. Each kind of finding is one Rule, in a file of its own,
// that reads the wait-for graph and the profiles. Rules judge behaviour, never an application's names.
package diagnosis

import (
	"time"

	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Kind names a kind of finding. Each is declared beside its Rule.
type Kind string

// Severity is how much a finding matters.
type Severity string

// The severities. Info is a suspicion or general advice, which a healthy service may have.
const (
	Info Severity = "info"
	Warn Severity = "warn"
	Fail Severity = "fail"
)

// Rank orders severities from 0, for none, upwards.
func (s Severity) Rank() int {
	switch s {
	case Info:
		return 1
	case Warn:
		return 2
	case Fail:
		return 3
	}
	return 0
}

// Finding is a fault, with its subject, evidence, culprit and advice.
type Finding struct {
	Target   string
	Kind     Kind
	Severity Severity
	Subject  Subject
	// Summary is one sentence with no full stop. Its numbers are rendered from Measurements.
	Summary      string
	Measurements []Measurement
	// Culprit is the zero Frame if no application code is responsible, or none could be seen.
	Culprit profiles.Frame
	// Retainer is set for a heap leak, if the evidence shows what keeps the memory reachable.
	Retainer Retainer
	// Chain leads from the blocked goroutines through each holder. It is empty if the fault blocks none.
	Chain []resources.Link
	// Resource is the subject as the wait-for graph has it. It is nil for the CPU, the heap and the process.
	Resource *resources.Resource
	// Stacks lists the stacks that the fault blocks, or that cause its cost.
	Stacks []*stacks.Stack
	// Endpoints names the endpoints that the fault affects, those with the most requests in flight first.
	Endpoints []string
	// Impact states what the service's users experience, such as "request p99 is 410 ms". It may be empty.
	Impact string
	// CausedBy is the kind, and CauseKey the Key, of the finding that explains this one and is ranked above it.
	CausedBy Kind
	CauseKey string
	// Caveat gives the other explanation, and what would distinguish the two. It may be empty.
	Caveat   string
	Evidence []Evidence
	// Suggestions is ranked, best first.
	Suggestions []Suggestion
	// CodeFirst reports that a setting would only be a workaround, so the first suggestion stays first.
	CodeFirst bool
	// Since is when it was first raised, and LastSeen when evidence last supported it.
	Since, LastSeen time.Time
	// OtherTargets lists the other replicas that have the same finding.
	OtherTargets []string

	// weight orders findings of one severity: the share of the service that the fault blocks or consumes.
	weight float64
	// growthRate is in goroutines or bytes per second, for a fault that accumulates them.
	growthRate float64
}

// Subject is the resource that a finding is about.
type Subject struct {
	// Type is the type of resource.
	Type resources.Type `json:"type"`
	// Name is the resource's name, unless the process has only one of the type.
	Name string `json:"name,omitempty"`
}

// Key identifies a finding from one moment to the next.
func (f Finding) Key() string { return f.Target + " " + string(f.Kind) + " " + f.Subject.Name }

// FormatEndpoints lists the endpoints that the finding affects, unless its summary already names the only one.
func (f Finding) FormatEndpoints() string {
	if f.Subject.Type == EndpointSubject {
		return ""
	}
	return endpoints.FormatNames(f.Endpoints)
}

// Screen names the screen that shows a piece of evidence.
type Screen string

// The screens that evidence opens on.
const (
	OnOverview   Screen = "overview"
	OnScheduler  Screen = "scheduler"
	OnGoroutines Screen = "goroutines"
	OnPools      Screen = "pools"
	OnMemory     Screen = "memory"
	OnFlame      Screen = "flame"
	OnEndpoints  Screen = "endpoints"
	OnFleet      Screen = "fleet"
)

// Evidence is one measured fact, and where to see it.
type Evidence struct {
	Text   string
	Source history.Source
	Screen Screen
	// Stack, if set, is the goroutine group or allocation site to select, or the frame to zoom to.
	Stack *stacks.Stack
	// Profile is the profile to open on the Flame screen.
	Profile event.Probe
}

// Suggestion is one action: a setting with a value, a code change, or advice.
type Suggestion struct {
	Text string
	// Effect is the predicted result. It may be empty.
	Effect string
	// Settings are to be changed together.
	Settings []Setting
	// Code applies Settings if there are any. Otherwise it is a generic example.
	Code string
}

// Setting is a knob with the value to give it, formatted as `workbench tune set` takes it.
type Setting struct {
	Knob string
	// From is empty if the current value is unknown.
	From, To string
	// Live reports that the target's agent offers the knob.
	Live bool
}
