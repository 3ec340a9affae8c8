package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/internal/waitchain"
	"github.com/workbench/workbench/profiles"
)

// Finding is a diagnosed problem.
type Finding struct {
	// Target is the target's name.
	Target string `json:"target"`
	// Kind is the kind of finding.
	Kind diagnosis.Kind `json:"kind"`
	// Severity sets the exit code if it is `warn` or `fail`.
	Severity diagnosis.Severity `json:"severity"`
	// Summary says what is wrong. Its wording may change, so match on `kind` and `culprit`.
	Summary string `json:"summary"`
	// Culprit is the line to edit.
	Culprit profiles.Frame `json:"culprit,omitzero"`
	// Subject is the resource that the finding is about.
	Subject diagnosis.Subject `json:"subject,omitzero"`
	// Retainer is what keeps a heap leak reachable.
	Retainer *Retainer `json:"retainer,omitempty"`
	// Chain lists the blocked goroutines, and then each holder.
	Chain []waitchain.Link `json:"chain,omitempty"`
	// Endpoints lists the affected routes, or the short names of handlers that have no route.
	Endpoints []string `json:"endpoints,omitempty"`
	// Measurements has the numbers in the summary.
	Measurements []diagnosis.Measurement `json:"measurements,omitempty" redact:"no"`
	// Impact is the effect on requests.
	Impact string `json:"impact,omitempty"`
	// CausedBy is the kind of the finding that explains this one.
	CausedBy diagnosis.Kind `json:"caused_by,omitempty"`
	// Caveat is another explanation of the same evidence.
	Caveat string `json:"doubt,omitempty"`
	// Since is when the finding was raised.
	Since time.Time `json:"since,omitzero"`
	// LastSeen is when evidence last supported the finding.
	LastSeen time.Time `json:"last_seen,omitzero"`
	// Cleared is when the finding was cleared.
	Cleared time.Time `json:"cleared,omitzero"`
	// Waived is true if every checklist item that the finding counts against is waived.
	Waived bool `json:"waived,omitempty"`
	// OtherTargets lists the other replicas that have the finding.
	OtherTargets []string `json:"also,omitempty"`
	// Evidence lists the facts behind the finding.
	Evidence []Evidence `json:"evidence"`
	// Suggestions lists what to do, best first.
	Suggestions []Suggestion `json:"suggestions"`
}

// Retainer is what keeps leaked memory reachable. Its Frame is nil if no line is known.
type Retainer struct {
	// Name is the variable or goroutine. The other fields locate the line that grows it, if that is known.
	Name string `json:"name"`
	*profiles.Frame
	// Inferred is true if no object graph confirms the retainer.
	Inferred bool `json:"inferred,omitempty"`
}

// Evidence is one measured fact. Its stack is leaf first.
type Evidence struct {
	// Text states the fact.
	Text string `json:"text"`
	// Source is the probe or setting that the fact comes from.
	Source history.Source `json:"source,omitempty" redact:"no"`
	// Stack is the stack that shows the fact, leaf first.
	Stack []profiles.Frame `json:"stack,omitempty"`
}

// Suggestion is a recommended action.
type Suggestion struct {
	// Text says what to do.
	Text string `json:"text"`
	// Effect is the expected result.
	Effect string `json:"effect,omitempty"`
	// Settings lists the knobs to change.
	Settings []Setting `json:"settings,omitempty"`
	// Code is a code sample. Without `settings`, it is a generic example.
	Code string `json:"code,omitempty" redact:"no"`
}

// Setting is a knob with its old and new value. Live marks a suggestion that the agent can apply.
type Setting struct {
	// Knob is the knob's name.
	Knob string `json:"knob"`
	// From is the old value, if it is known.
	From string `json:"from,omitempty"`
	// To is the new value.
	To string `json:"to"`
	// Live is true if the agent can apply the suggested value.
	Live bool `json:"live,omitempty"`
}

func newFinding(f diagnosis.Finding) Finding {
	return Finding{
		Target: f.Target, Kind: f.Kind, Severity: f.Severity, Summary: f.Summary, Culprit: f.Culprit,
		Subject: f.Subject, Endpoints: slices.Clone(f.Endpoints), Measurements: slices.Clone(f.Measurements),
		Chain: waitchain.ListLinks(f), Retainer: newRetainer(f.Retainer), LastSeen: f.LastSeen.UTC(),
		Impact: f.Impact, CausedBy: f.CausedBy, Caveat: f.Caveat, Since: f.Since.UTC(),
		OtherTargets: slices.Clone(f.OtherTargets),
		Evidence:     mapSlice(f.Evidence, newEvidence), Suggestions: mapSlice(f.Suggestions, newSuggestion),
	}
}

func newRetainer(r diagnosis.Retainer) *Retainer {
	if r.Name == "" {
		return nil
	}
	retainer := &Retainer{Name: r.Name, Inferred: r.Inferred}
	if r.Frame.Function != "" {
		retainer.Frame = &r.Frame
	}
	return retainer
}

func newEvidence(e diagnosis.Evidence) Evidence {
	evidence := Evidence{Text: e.Text, Source: e.Source}
	if e.Stack != nil {
		evidence.Stack = slices.Clone(e.Stack.Frames)
	}
	return evidence
}

func newSuggestion(s diagnosis.Suggestion) Suggestion {
	return Suggestion{s.Text, s.Effect, mapSlice(s.Settings, func(k diagnosis.Setting) Setting {
		return Setting(k)
	}), s.Code}
}

// isWaived reports whether every checklist item that f affects is waived.
func isWaived(inc *incident.Incident, f Finding) bool {
	target, _ := inc.Target(f.Target)
	items := filterSlice(target.Checklist, func(item checklist.Item) bool {
		isActive := slices.ContainsFunc(item.Findings, func(g diagnosis.Finding) bool { return g.Kind == f.Kind })
		return isActive || !f.Cleared.IsZero() && item.Earlier != nil && item.Covers(f.Kind)
	})
	return len(items) > 0 && len(filterSlice(items, checklist.Item.Waived)) == len(items)
}

// listPastFindings returns the resolved findings, most severe first, each at its highest severity. A recurring
// finding is listed once, from when it was first raised to when it last cleared.
func listPastFindings(inc *incident.Incident) []Finding {
	var seen []Finding
	indexByKey := map[string]int{}
	for _, e := range inc.Timeline {
		if e.Finding == nil || e.At.After(inc.At) {
			continue
		}
		i, isKnown := indexByKey[e.Finding.Key()]
		if !isKnown {
			i, seen = len(seen), append(seen, Finding{Since: e.At.UTC()})
			indexByKey[e.Finding.Key()] = i
		}
		if since := seen[i].Since; e.Finding.Severity.Rank() > seen[i].Severity.Rank() {
			seen[i] = newFinding(*e.Finding)
			seen[i].Since = since
		}
		seen[i].Cleared = (time.Time{})
		if e.Kind == incident.Cleared {
			seen[i].Cleared = e.At.UTC()
		}
	}
	pastFindings := append([]Finding{},
		filterSlice(seen, func(f Finding) bool { return !f.Cleared.IsZero() && f.AffectsVerdict() })...)
	slices.SortStableFunc(pastFindings, func(a, b Finding) int {
		return cmp.Or(b.Severity.Rank()-a.Severity.Rank(), min(1, len(a.CausedBy))-min(1, len(b.CausedBy)))
	})
	return groupByCause(pastFindings)
}

// groupByCause moves each effect directly below its cause, since reports indent it under the preceding finding.
func groupByCause(findings []Finding) []Finding {
	groupedFindings, isListed := make([]Finding, 0, len(findings)), make([]bool, len(findings))
	var addWithEffects func(index int)
	addWithEffects = func(index int) {
		cause := findings[index]
		isListed[index], groupedFindings = true, append(groupedFindings, cause)
		for i, effect := range findings {
			if !isListed[i] && effect.CausedBy == cause.Kind && effect.Target == cause.Target {
				addWithEffects(i)
			}
		}
	}
	for i := range findings {
		if !isListed[i] {
			addWithEffects(i)
		}
	}
	return groupedFindings
}

// AffectsVerdict reports whether the finding counts towards a verdict.
func (f Finding) AffectsVerdict() bool { return f.Severity.Rank() > diagnosis.Info.Rank() && !f.Waived }

// DescribeContext returns the kind, scope, period and cause of f.
func (r *Report) DescribeContext(f Finding) string {
	parts := []string{string(f.Kind)}
	switch {
	case len(f.OtherTargets) > 0:
		parts = append(parts, r.describeFindingScope(f), "values from "+f.Target)
	case r.IsFleet():
		parts = append(parts, "on "+f.Target)
	}
	switch {
	case !f.Cleared.IsZero():
		parts = append(parts, "reported from "+r.FormatTime(f.Since)+" to "+r.FormatTime(f.Cleared))
	case !f.Since.IsZero():
		parts = append(parts, "reported since "+r.FormatTime(f.Since))
	}
	if age := r.End.Sub(f.LastSeen); f.Cleared.IsZero() && !f.LastSeen.IsZero() && age >= minReportedAge {
		parts = append(parts, "last seen "+units.FormatDuration(age.Round(time.Second))+" before the end")
	}
	if f.CausedBy != "" {
		parts = append(parts, "caused by "+string(f.CausedBy))
	}
	if f.Waived {
		parts = append(parts, "waived")
	}
	return strings.Join(parts, " · ")
}

func formatSettings(settings []Setting) string {
	return tuning.FormatSettings(mapSlice(settings, func(s Setting) diagnosis.Setting { return diagnosis.Setting(s) }))
}

// minReportedAge is the age of a finding's last evidence from which a report states it.
const minReportedAge = 3 * time.Second

// ChainSteps returns the lines of the finding's chain.
func (f Finding) ChainSteps() []waitchain.Step { return waitchain.ListSteps(f.Chain) }

// CodeLabel returns the caption of a generic code sample. It is empty for code that applies the settings.
func (s Suggestion) CodeLabel() string {
	if s.Code == "" || len(s.Settings) > 0 {
		return ""
	}
	return "Example (not this service's code):"
}

func formatStep(step waitchain.Step) string {
	return sanitize.Line(joinNonEmpty(" ", step.Prefix, step.Frame.ShortName(), step.Frame.Location()) + ", " +
		step.Suffix)
}
