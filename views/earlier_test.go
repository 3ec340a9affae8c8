package views

import (
	"testing"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/incident"
)

func TestEarlierFailureIsShownWithItsRewindKey(t *testing.T) {
	d := newDriver(t, func(originalIncident *incident.Incident) *incident.Incident {
		recoveredIncident, target := *originalIncident, originalIncident.Targets[0]
		target.Health, target.Findings = incident.OK, nil
		violation := &checklist.Violation{Status: checklist.Fail, Detail: "48 waiters", Until: getTimeAtSecond(30)}
		target.Checklist = []checklist.Item{{ID: "connection-pools", Status: checklist.Pass, Earlier: violation}}
		recoveredIncident.Targets = []incident.Target{target}
		return &recoveredIncident
	}, checkout)
	for _, key := range []string{"1", "7"} {
		d.assertContains(d.pressKeys(key), "connection-pools failed until 09:30:30", "! to rewind")
	}
	d.assertContains(d.pressKeys("!"), "rewound 25s to 09:30:30")
}
