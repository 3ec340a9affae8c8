// Package report writes an incident as text, Markdown, HTML or JSON. Every format is rendered from one Report, so
// their content is consistent and redaction is applied once.
package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
)

// schema is incremented only if a JSON field changes meaning or is removed.
const schema = 1

// Report is an incident as plain data. Its JSON form is the JSON report.
type Report struct {
	// Schema is 1. It changes only when a field is removed or changes its meaning.
	Schema int `json:"schema"`
	// Verdict covers the whole observed period and all targets.
	Verdict incident.Verdict `json:"verdict"`
	// Summary gives the verdict's reason in one sentence.
	Summary string `json:"summary"`
	// Start is when the observed period began.
	Start time.Time `json:"start,omitzero"`
	// End is when the observed period ended.
	End time.Time `json:"end,omitzero"`
	// Episode is the most severe fault, if a finding warned.
	Episode *Episode `json:"episode,omitempty"`
	// Comparison is the result of `--base`.
	Comparison *BaseComparison `json:"comparison,omitempty"`
	// Items counts the checklist items of all targets.
	Items ItemCounts `json:"items"`
	// Findings lists the findings that are active at the end, root cause first.
	Findings []Finding `json:"findings"`
	// PastFindings lists the findings that were raised and had cleared by the end.
	PastFindings []Finding `json:"past_findings"`
	// Targets has one element for each target.
	Targets []Target `json:"targets"`
	// Timeline lists findings, outages, restarts, changes and notes in order of time.
	Timeline []Entry `json:"timeline"`
	// Changes has one element for each change on each target.
	Changes []Change `json:"changes"`
	// Notices lists the targets that stopped responding, and the data missing from the recording or files.
	Notices []string `json:"notices,omitempty"`
	// Redacted is true after `--redact`.
	Redacted bool `json:"redacted,omitempty"`
}

// Entry is one line of the timeline.
type Entry struct {
	// At is the time of the event.
	At time.Time `json:"at"`
	// Target is the target's name, unless the event concerns all targets.
	Target string `json:"target,omitempty"`
	// Kind is the type of event.
	Kind incident.EntryKind `json:"kind"`
	// Severity is the severity of the event's finding.
	Severity string `json:"severity,omitempty" redact:"no"`
	// Finding is the kind of the event's finding.
	Finding diagnosis.Kind `json:"finding,omitempty"`
	// Text describes the event.
	Text string `json:"text"`
}

func buildReport(inc *incident.Incident) *Report {
	r := &Report{
		Schema: schema, Verdict: inc.Verdict, Start: inc.Start.UTC(), End: inc.At.UTC(),
		Findings: mapSlice(inc.Findings, newFinding), PastFindings: mergePastFindings(listPastFindings(inc)),
		Timeline: []Entry{}, Changes: []Change{}, Episode: newEpisode(inc), Comparison: newBaseComparison(inc),
	}
	r.Targets = mapSlice(inc.Targets, func(t incident.Target) Target { return newTarget(t, inc.At.Sub(inc.Start)) })
	for i, f := range r.Findings {
		r.Findings[i].Waived = isWaived(inc, f)
	}
	for i, f := range r.PastFindings {
		r.PastFindings[i].Waived = isWaived(inc, f)
	}
	for i, t := range inc.Targets {
		if outage, isDown := inc.DescribeOutage(t); isDown {
			r.Targets[i].Outage = &outage
		}
	}
	r.rankTargets(inc)
	for i, t := range inc.Targets {
		r.Items = r.Items.addItem(r.Targets[i].Items)
		r.Changes = append(r.Changes, listChanges(t)...)
	}
	slices.SortStableFunc(r.Changes, func(a, b Change) int { return a.Applied.Compare(b.Applied) })
	for _, e := range inc.Timeline {
		if e.At.After(inc.At) && e.Kind != incident.Noted {
			continue
		}
		entry := Entry{At: e.At.UTC(), Target: e.Target, Kind: e.Kind, Text: e.Text}
		if e.Finding != nil {
			entry.Finding = e.Finding.Kind
		}
		if e.Kind == incident.Raised && e.Finding != nil {
			entry.Severity = string(e.Finding.Severity)
		}
		r.Timeline = append(r.Timeline, entry)
	}
	r.Summary, r.Notices = r.buildSummary(), append(r.describeOutages(), inc.Notices...)
	return r
}

func (r *Report) buildSummary() string {
	if cause := r.RootCause(); cause != nil {
		summary := joinNonEmpty(", ", cause.Summary, r.describeFindingScope(*cause))
		if r.endedWithOutage(*cause) {
			return "Before the target stopped responding: " + summary
		}
		if !cause.Cleared.IsZero() {
			return "Resolved: " + summary
		}
		return summary
	}
	if failingItems := r.FailingItems(); len(failingItems) > 0 {
		return fmt.Sprintf("Checklist item %s %s: %s", failingItems[0].ID,
			joinNonEmpty(" ", "does not pass", failingItems[0].Scope), failingItems[0].DetailOrQuestion())
	}
	sentence := "No warnings or failures"
	passing := filterSlice(r.Targets, func(t Target) bool { return t.Verdict == incident.OK })
	switch {
	case r.Verdict == incident.Inconclusive && r.Comparison != nil && !r.Comparison.IsConclusive:
		sentence = inconclusiveComparison
	case r.Verdict == incident.OK && r.Comparison != nil:
		sentence = "No regression from the baseline, and no warnings or failures"
	case r.Verdict == incident.Inconclusive && len(passing) > 0:
		sentence = fmt.Sprintf("No warnings or failures on %s, but %d could not be evaluated",
			units.FormatCount(len(passing), "target"), len(r.Targets)-len(passing))
	case r.Verdict == incident.Inconclusive && !r.IsFleet() && len(r.Targets) > 0 &&
		r.Targets[0].State == history.Disconnected:
		sentence = joinNonEmpty(": ", "The target was not responding", r.Targets[0].Error)
	case r.Verdict == incident.Inconclusive &&
		slices.ContainsFunc(r.Targets, func(t Target) bool { return t.LoadBalanced }):
		sentence = history.LoadBalancedMessage
	case r.Verdict == incident.Inconclusive && slices.ContainsFunc(r.Checklist(), Item.hasUnjudgedObjective):
		items := filterSlice(r.Checklist(), Item.hasUnjudgedObjective)
		sentence = "The objective could not be evaluated: " + items[0].Detail
	case r.Verdict == incident.Inconclusive &&
		slices.ContainsFunc(r.Targets, func(t Target) bool { return t.isMetricsOnly }):
		sentence = history.MetricsOnlyMessage
	case r.Verdict == incident.Inconclusive:
		sentence = "Insufficient evidence for a verdict"
	case r.Items.Waived > 0:
		sentence += " except those waived"
	}
	return sentence
}

func (r *Report) describeOutages() []string {
	const maxNamed = 3
	lostTargets := filterSlice(r.Targets, func(t Target) bool { return t.State == history.Disconnected })
	if len(lostTargets) > maxNamed {
		return []string{units.FormatCount(len(lostTargets), "target") +
			" had stopped responding by the end. Their results are from before that."}
	}
	return mapSlice(lostTargets, func(t Target) string {
		return fmt.Sprintf("%s stopped responding at %s UTC. Its results are from before that.", t.Name,
			r.FormatTime(t.LastSeen))
	})
}

// RootCause returns the finding behind the verdict, or nil if there is none. It is a past finding if that was more
// severe than any active one.
func (r *Report) RootCause() *Finding {
	var cause *Finding
	for _, findings := range [][]Finding{r.Findings, r.PastFindings} {
		i := slices.IndexFunc(findings, Finding.AffectsVerdict)
		if i >= 0 && (cause == nil || findings[i].Severity.Rank() > cause.Severity.Rank()) {
			cause = &findings[i]
		}
	}
	return cause
}

// findPrimaryFinding returns the root cause, or else the most severe resolved finding.
func (r *Report) findPrimaryFinding() (Finding, bool) {
	if cause := r.RootCause(); cause != nil {
		return *cause, true
	}
	if len(r.PastFindings) > 0 {
		return r.PastFindings[0], true
	}
	return Finding{}, false
}

// IsFleet reports whether there is more than one target.
func (r *Report) IsFleet() bool { return len(r.Targets) > 1 }

// Subject returns the target's name, or the number of targets.
func (r *Report) Subject() string {
	if len(r.Targets) == 1 {
		return r.Targets[0].Name
	}
	return units.FormatCount(len(r.Targets), "target")
}

// Period returns the start and duration of the observation.
func (r *Report) Period() string {
	switch {
	case r.Start.IsZero():
		return "nothing observed"
	case r.End.Sub(r.Start) < time.Second/2:
		return r.Start.Format(time.DateTime) + " UTC"
	}
	return fmt.Sprintf("%s UTC, for %s", r.Start.Format(time.DateTime), units.FormatDuration(r.End.Sub(r.Start)))
}

// FormatTime formats t, which must be in UTC. It includes the date only if the incident spans several days.
func (r *Report) FormatTime(t time.Time) string {
	if r.Start.YearDay() != r.End.YearDay() || r.Start.YearDay() != t.YearDay() {
		return t.Format("Jan 2 " + time.TimeOnly)
	}
	return t.Format(time.TimeOnly)
}

// MetricsNote explains that the metrics include the period of resolved findings. It is empty if there are none.
func (r *Report) MetricsNote() string {
	if len(r.PastFindings) == 0 {
		return ""
	}
	return "Rates and percentiles cover the whole run, including the period of the resolved findings."
}

// Coverage returns how many checklist items were measured.
func (r *Report) Coverage() string {
	text := fmt.Sprintf("%s of %s measured", units.FormatNumber(float64(r.Items.Measured)),
		units.FormatCount(r.Items.Total, "checklist item"))
	if r.IsFleet() {
		text += " over " + r.Subject()
	}
	return text
}

// mapSlice applies convert to each element. It never returns nil, so that JSON has [] and not null.
func mapSlice[A, B any](from []A, convertValue func(A) B) []B {
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = convertValue(a)
	}
	return to
}

func filterSlice[T any](all []T, shouldKeep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(t T) bool { return !shouldKeep(t) })
}
