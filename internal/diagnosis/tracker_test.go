package diagnosis

import (
	"testing"
	"time"
)

func TestWarningKeepsItsSummaryUntilItBecomesNote(t *testing.T) {
	start := time.Unix(0, 0)
	subject := Subject{EndpointSubject, "GET /quote"}
	warning := Finding{Kind: SlowEndpoint, Subject: subject, Severity: Warn, Summary: "is slow"}
	note := Finding{Kind: SlowEndpoint, Subject: subject, Severity: Info, Summary: "is the busiest"}
	tracker := Tracker{activeFindings: []trackedFinding{{warning, start}}}
	for age, expected := range map[time.Duration]Finding{clearDelay / 2: warning, clearDelay: note} {
		actual := tracker.continueFinding(note, start.Add(age))
		if actual.Severity != expected.Severity || actual.Summary != expected.Summary {
			t.Errorf("after %v the finding is %s %q, expected %s %q", age, actual.Severity, actual.Summary,
				expected.Severity, expected.Summary)
		}
	}
}
