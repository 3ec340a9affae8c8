package app

import (
	"fmt"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/tuning/rollout"
	"github.com/workbench/workbench/internal/units"
)

// formatActiveTrials lists the changes that will revert after the app exits, one line for each distinct change.
func formatActiveTrials(lastIncident *incident.Incident, now time.Time) string {
	var allTargets, descriptions []string
	targetsByChange, earliestExpiry := map[string][]string{}, map[string]time.Time{}
	for _, t := range lastIncident.Targets {
		allTargets = append(allTargets, t.Target)
		for _, change := range t.Changes() {
			if change.State != event.OnTrial || !change.Expires.After(now) {
				continue
			}
			description := formatKnobs(change.Knobs)
			if targetsByChange[description] == nil {
				descriptions = append(descriptions, description)
			}
			if targetsByChange[description] == nil || change.Expires.Before(earliestExpiry[description]) {
				earliestExpiry[description] = change.Expires
			}
			targetsByChange[description] = append(targetsByChange[description], t.Target)
		}
	}
	var text strings.Builder
	for _, description := range descriptions {
		targetList := allTargets[0]
		if len(allTargets) > 1 {
			targetList = rollout.FormatSubset(targetsByChange[description], allTargets)
		}
		line := fmt.Sprintf("Still on trial on %s: %s. It reverts in %s, unless you run workbench tune keep",
			targetList, description, units.FormatDuration(earliestExpiry[description].Sub(now)))
		text.WriteString(sanitize.Line(line) + "\n")
	}
	return text.String()
}

func formatKnobs(knobs []event.KnobChange) string {
	parts := make([]string, len(knobs))
	for i, knob := range knobs {
		parts[i] = fmt.Sprintf("%s=%s (was %s)", knob.Name, knob.To, knob.From)
	}
	return strings.Join(parts, ", ")
}
