package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/compare"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/profiles"
)

// BaseComparison is how the incident differs from a baseline.
type BaseComparison struct {
	// BaseStart is when the baseline's period began.
	BaseStart time.Time `json:"base_start,omitzero"`
	// BaseEnd is when the baseline's period ended.
	BaseEnd time.Time `json:"base_end,omitzero"`
	// LoadRatio is the request rate as a multiple of the baseline's, if both are known.
	LoadRatio float64 `json:"load_ratio,omitempty"`
	// IsConclusive is false if there was too little data for a verdict.
	IsConclusive bool `json:"conclusive"`
	// Changes has one element for each compared quantity.
	Changes []compare.Change `json:"changes"`
	// NewFindings lists the kinds that the baseline does not have.
	NewFindings []diagnosis.Kind `json:"new_findings"`
	// FixedFindings lists the kinds that only the baseline has.
	FixedFindings []diagnosis.Kind `json:"fixed_findings"`
}

func newBaseComparison(inc *incident.Incident) *BaseComparison {
	base := inc.Baseline
	if base == nil {
		return nil
	}
	return &BaseComparison{
		BaseStart: base.Start.UTC(), BaseEnd: base.At.UTC(), LoadRatio: base.Comparison.LoadRatio,
		IsConclusive: base.Comparison.IsConclusive(),
		// Redaction modifies the report in place.
		Changes: mapSlice(base.Comparison.Changes, func(c compare.Change) compare.Change {
			c.Functions = slices.Clone(c.Functions)
			return c
		}),
		NewFindings: subtractKinds(inc, base.Incident), FixedFindings: subtractKinds(base.Incident, inc),
	}
}

// subtractKinds returns the kinds that warned at any time in one incident, and never in other.
func subtractKinds(one, other *incident.Incident) []diagnosis.Kind {
	listKinds := func(inc *incident.Incident) []diagnosis.Kind {
		findings := filterSlice(slices.Concat(mapSlice(inc.Findings, newFinding), listPastFindings(inc)),
			Finding.AffectsVerdict)
		return slices.Compact(slices.Sorted(slices.Values(mapSlice(findings, func(f Finding) diagnosis.Kind {
			return f.Kind
		}))))
	}
	sharedKinds := append(listKinds(other), compare.Regression)
	return append([]diagnosis.Kind{},
		filterSlice(listKinds(one), func(k diagnosis.Kind) bool { return !slices.Contains(sharedKinds, k) })...)
}

const inconclusiveComparison = "Too little data to compare with the baseline. Observe both for longer, with at least " +
	"100 requests that /metrics or the agent counts"

// Describe returns the sentences that accompany the table.
func (c *BaseComparison) Describe() string {
	load := "Requests were not counted on both sides."
	if c.LoadRatio > 0 {
		load = fmt.Sprintf("The load was %.0f%% of the baseline's.", 100*c.LoadRatio)
	}
	sentences := []string{load, "Intervals are at 95% confidence."}
	for _, list := range []struct {
		label string
		kinds []diagnosis.Kind
	}{{"New findings: ", c.NewFindings}, {"Findings that only the baseline has: ", c.FixedFindings}} {
		if len(list.kinds) > 0 {
			sentences = append(sentences, list.label+strings.Join(mapSlice(list.kinds,
				func(k diagnosis.Kind) string { return string(k) }), ", ")+".")
		}
	}
	return strings.Join(sentences, " ")
}

// Table returns one row for each change. Its first column is the result.
func (c *BaseComparison) Table() Table {
	return Table{
		Header: []string{"Result", "Quantity", "Base", "Now", "Change", "Due to"},
		Rows: mapSlice(c.Changes, func(change compare.Change) []string {
			functions := mapSlice(change.Functions, func(f compare.Contribution) string { return f.ShortName() })
			return []string{
				string(change.Result), change.Label(), change.Unit.Format(change.Base),
				change.Unit.Format(change.Value),
				change.FormatDifference(), strings.Join(functions, ", "),
			}
		}),
	}
}

// statusByResult gives each result the symbol and colour of a status.
var statusByResult = map[string]string{
	string(compare.Regressed): "warn", string(compare.Improved): "pass", string(compare.NotWorse): "pass",
	string(compare.Unclear): "unknown",
}

// buildDifferenceFlameGraph returns the CPU flame graph with the baseline's weight on each node, scaled to the same
// number of requests. It reports whether both sides have a CPU profile.
func buildDifferenceFlameGraph(
	inc *incident.Incident, primaryTarget *history.Snapshot, redaction *redactor,
) (flameGraph, bool) {
	mergeCPU := func(s *history.Snapshot) (*profiles.Profile, int, bool) {
		mergedProfile, err := profiles.Merge(mapSlice(s.Profiles(event.CPU),
			func(p history.ProfileSample) *profiles.Profile { return p.Profile })...)
		if err != nil || mergedProfile == nil || mergedProfile.TypeIndex("cpu") < 0 {
			return nil, 0, false
		}
		return mergedProfile, mergedProfile.TypeIndex("cpu"), mergedProfile.Total(mergedProfile.TypeIndex("cpu")) > 0
	}
	if inc.Baseline == nil || len(inc.Baseline.Targets) == 0 {
		return flameGraph{}, false
	}
	current, column, hasCurrent := mergeCPU(primaryTarget)
	base, baseColumn, hasBase := mergeCPU(inc.Baseline.Targets[0].Snapshot)
	if !hasCurrent || !hasBase {
		return flameGraph{}, false
	}
	scale, culprit := float64(current.Total(column))/float64(base.Total(baseColumn)), ""
	for _, change := range inc.Baseline.Comparison.Changes {
		if (change.Metric == compare.CPUPerRequest || change.Metric == compare.CPUOfProfile) && change.Value > 0 {
			scale *= change.Base / change.Value
			if len(change.Functions) > 0 {
				culprit = change.Functions[0].Function
			}
		}
	}
	f := newFlameGraph(current, profiles.TreeOptions{Column: column, Base: base.ScaleValues(scale)}, redaction)
	f.Title, f.Culprit = "CPU against the baseline", culprit
	f.Caption = joinNonEmpty(" · ", "For equal load. Red costs more than in the baseline, and blue less", f.Caption)
	return f, true
}
