package overview

import (
	"github.com/workbench/workbench/views/ui"
)

// addOutage adds what is known of a target that has stopped responding. The banner already has the symptom.
func addOutage(page *ui.Page, s *ui.ViewContext) {
	outage, isDown := s.Incident.DescribeOutage(s.Target)
	if !isDown {
		return
	}
	outage.Symptom = ""
	if len(s.Target.Findings) > 0 {
		outage.Findings = "" // They are listed above.
	}
	for _, fact := range outage.ListFacts() {
		page.Add(ui.WrapIndented(ui.Muted.F("  %-11s", fact.Label), ui.Plain.S(fact.Text), page.Width)...)
	}
}
