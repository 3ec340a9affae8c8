package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/units"
)

// maxDescribedOutages keeps the overview of a fleet short. JSON has every target's outage.
const maxDescribedOutages = 3

// listOutageFacts returns the account of each target that had stopped responding by the end.
func (r *Report) listOutageFacts() (facts []Fact) {
	lostTargets := filterSlice(r.Targets, func(t Target) bool { return t.Outage != nil })
	for _, t := range lostTargets[:min(len(lostTargets), maxDescribedOutages)] {
		facts = append(facts, Fact{"Outage", fmt.Sprintf("%s last responded at %s UTC, %s before the end", t.Name,
			r.FormatTime(t.LastSeen), units.FormatDuration(r.End.Sub(t.LastSeen).Round(time.Second)))})
		facts = append(facts, mapSlice(t.Outage.ListFacts(), func(f incident.Fact) Fact { return Fact(f) })...)
	}
	return facts
}

// endedWithOutage reports whether f was cleared only because its target stopped responding.
func (r *Report) endedWithOutage(f Finding) bool {
	return slices.ContainsFunc(r.Targets, func(t Target) bool {
		return t.Name == f.Target && t.Outage != nil && f.Cleared.After(t.LastSeen)
	})
}

// PastFindingsTitle does not call a finding resolved that ended with its process.
func (r *Report) PastFindingsTitle() string {
	if slices.ContainsFunc(r.PastFindings, r.endedWithOutage) {
		return "Findings before the outage"
	}
	return "Resolved findings"
}
