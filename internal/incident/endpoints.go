package incident

import (
	"slices"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
)

// ListEndpointFindings returns the target's findings that affect an endpoint, root cause first.
func (t Target) ListEndpointFindings(e *endpoints.Endpoint) (findings []diagnosis.Finding) {
	for _, f := range t.Findings {
		if slices.ContainsFunc(f.Endpoints, e.IsNamed) {
			findings = append(findings, f)
		}
	}
	return findings
}

// GetEndpointSeverity returns the highest severity of the findings that affect an endpoint, or "" if none does.
func (t Target) GetEndpointSeverity(e *endpoints.Endpoint) (severity diagnosis.Severity) {
	for _, f := range t.Findings {
		if f.Severity.Rank() > severity.Rank() && slices.ContainsFunc(f.Endpoints, e.IsNamed) {
			severity = f.Severity
		}
	}
	return severity
}

// WorstEndpoints orders the target's endpoints by the severity of their findings, and then by requests in flight.
func (t Target) WorstEndpoints() []*endpoints.Endpoint {
	return slices.SortedStableFunc(slices.Values(t.Endpoints.All), func(a, b *endpoints.Endpoint) int {
		return t.GetEndpointSeverity(b).Rank() - t.GetEndpointSeverity(a).Rank()
	})
}
