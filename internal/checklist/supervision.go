package checklist

import (
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

var supervision = itemDefinition{
	ID: "supervision", Group: "Process",
	Question: "Is the process monitored, restarted when it exits, and free of crashes?",
	Why:      "A supervisor hides a crash loop as effectively as it recovers from one.",
	Advice:   "Run it under Kubernetes or systemd, and alert on restarts.",
	screen:   diagnosis.OnOverview,
	measure:  measureSupervision,
}

// minOutage is longer than a port-forward or a tunnel takes to reconnect.
const minOutage = 5 * time.Second

func measureSupervision(s *history.Snapshot, state *State) measurement {
	m := measurement{
		status: Manual, detail: units.FormatCount(len(s.Restarts()), "restart") + " observed",
		threshold: "warn when it does not respond for " + units.FormatDuration(minOutage) +
			", fail at two restarts in ten minutes",
	}
	if s.FromFiles() {
		m.detail = "Files cannot show restarts"
	}
	if restarts, isKnown := s.NumericSetting(event.Restarts); isKnown {
		m.detail = joinSentences(m.detail, "Its supervisor counts "+units.FormatNumber(restarts))
	}
	if reason := s.Setting(event.LastExit); reason != "" {
		m.detail = joinSentences(m.detail, "It last ended with "+reason)
	}
	// An outage is reported once it ends. Until then it may be a restart, or the end of the process.
	switch status := s.Status(); {
	case status.State == history.Disconnected && status.Failure != nil:
		state.outage, state.outageRun = s.Probe(event.Index).LastAttempt.Sub(status.LastSeen), s.Run
	case status.State == history.Live:
		if state.outage >= minOutage && state.outageRun == s.Run {
			m.status = Warn
			m.detail = "The process, or the link to it, did not respond for at least " +
				units.FormatDuration(state.outage)
		}
		state.outage = 0
	}
	return m
}
