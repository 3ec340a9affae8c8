package incident

import (
	"slices"

	"github.com/workbench/workbench/internal/compare"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
)

// Baseline is another incident, and how this one differs from it.
type Baseline struct {
	*Incident
	Comparison compare.Comparison
}

// SetBaseline compares the events so far with base. Every incident that the log then returns has the result, with each
// regression as a finding.
func (l *Log) SetBaseline(base *Incident) {
	l.baseline = &Baseline{base, compare.Compare(base.listSnapshots(), l.Now().listSnapshots())}
}

func (i *Incident) listSnapshots() (snapshots []*history.Snapshot) {
	for _, t := range i.Targets {
		snapshots = append(snapshots, t.Snapshot)
	}
	return snapshots
}

// applyBaseline adds the regressions to the first target, and revises the verdicts.
func (i *Incident) applyBaseline(baseline *Baseline) {
	if baseline == nil || len(i.Targets) == 0 {
		return
	}
	first := &i.Targets[0]
	regressions := baseline.Comparison.ListFindings(first.Snapshot)
	i.Baseline, i.Findings, first.Findings = baseline, insertWarnings(i.Findings, regressions),
		insertWarnings(first.Findings, regressions)
	for _, verdict := range []*Verdict{&i.Verdict, &i.Health, &first.Verdict, &first.Health} {
		switch {
		case verdictRanks[*verdict] >= verdictRanks[Warn]:
		case len(regressions) > 0:
			*verdict = Warn
		case !baseline.Comparison.IsConclusive():
			*verdict = Inconclusive
		case first.FromFiles():
			// Two CPU profiles can be compared, although neither is enough for a verdict of its own.
			*verdict = OK
		}
	}
}

// insertWarnings returns findings with warnings before the first root cause that is only a note.
func insertWarnings(findings, warnings []diagnosis.Finding) []diagnosis.Finding {
	index := slices.IndexFunc(findings, func(f diagnosis.Finding) bool {
		return f.Severity == diagnosis.Info && f.CausedBy == ""
	})
	if index < 0 {
		index = len(findings)
	}
	return slices.Concat(findings[:index], warnings, findings[index:])
}
