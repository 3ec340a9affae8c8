package report

import "github.com/workbench/workbench/internal/incident"

// ListActiveFindings returns the incident's findings as a report lists them, without building the rest of the report.
func ListActiveFindings(inc *incident.Incident) []Finding {
	findings := mapSlice(inc.Findings, newFinding)
	for i, f := range findings {
		findings[i].Waived = isWaived(inc, f)
	}
	return findings
}
