package incident

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/tuning"
)

// Candidate is a suggestion that has settings.
type Candidate struct {
	diagnosis.Suggestion
	// Reason is the finding's summary, or the checklist item's question.
	Reason string
	// Severity is the finding's. It is empty for the checklist's general advice.
	Severity diagnosis.Severity
}

// IsLiveFix reports whether the candidate addresses a warning or a failure, and the agent can apply it.
func (c Candidate) IsLiveFix() bool {
	return c.Severity.Rank() >= diagnosis.Warn.Rank() && tuning.CanTry(c.Suggestion)
}

// ListCandidates returns the distinct changes that could be tried on the target, the root cause's first.
func (t Target) ListCandidates() []Candidate {
	var candidates []Candidate
	addSuggestions := func(suggestions []diagnosis.Suggestion, reason string, severity diagnosis.Severity) {
		for _, suggestion := range suggestions {
			isDuplicate := func(c Candidate) bool { return slices.Equal(c.Settings, suggestion.Settings) }
			if len(suggestion.Settings) > 0 && !slices.ContainsFunc(candidates, isDuplicate) {
				candidates = append(candidates, Candidate{suggestion, reason, severity})
			}
		}
	}
	for _, finding := range t.Findings {
		addSuggestions(finding.Suggestions, finding.Summary, finding.Severity)
	}
	for _, item := range t.Checklist {
		addSuggestions(slices.DeleteFunc(slices.Clone(item.Suggestions), needsCodeChange), item.Question, "")
	}
	return candidates
}

// needsCodeChange reports whether neither the agent nor an environment variable can apply the suggestion.
func needsCodeChange(s diagnosis.Suggestion) bool { return s.Code != "" && !tuning.CanTry(s) }

// ListReplicas returns the targets whose agents report the same main module as target's, including target.
func (in *Incident) ListReplicas(target Target) (replicas []Target) {
	reference, ok := target.Agent()
	if !ok {
		return nil
	}
	for _, t := range in.Targets {
		report, hasAgent := t.Agent()
		if hasAgent && !t.Status().Failure.Departed() && report.Build.Module == reference.Build.Module {
			replicas = append(replicas, t)
		}
	}
	return replicas
}

// maxControls bounds the cost of evaluating an experiment. The mean of five has a fifth of one replica's variance.
const maxControls = 5

// SelectControls returns the names of the replicas to compare canary with, preferring those with its root cause.
func (in *Incident) SelectControls(canary Target) []string {
	var matchingNames, others []string
	for _, t := range in.ListReplicas(canary) {
		switch {
		case t.Target == canary.Target || t.Status().State != history.Live:
		case getRootCauseKind(t) == getRootCauseKind(canary):
			matchingNames = append(matchingNames, t.Target)
		default:
			others = append(others, t.Target)
		}
	}
	controls := slices.Concat(matchingNames, others)
	return controls[:min(len(controls), maxControls)]
}

func getRootCauseKind(t Target) diagnosis.Kind {
	if len(t.Findings) == 0 {
		return ""
	}
	return t.Findings[0].Kind
}
