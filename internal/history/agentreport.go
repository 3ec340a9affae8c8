package history

import (
	"reflect"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
	"github.com/workbench/workbench/probes/agent"
)

// ReportSample is an agent report without its runtime, request and pool metrics, which are stored as series.
type ReportSample struct {
	Stamp
	*agent.Report
}

func (t *target) addReport(report *agent.Report) {
	// The measurements, which are most of a report, have gone into series.
	storedReport := *report
	storedReport.Runtime, storedReport.Requests, storedReport.Pools = agent.Runtime{}, nil, nil
	if previous, ok := timeseries.GetLast(t.reports); ok && reflect.DeepEqual(previous.Knobs, storedReport.Knobs) {
		storedReport.Knobs = previous.Knobs
	}
	t.reports = timeseries.Append(t.reports, ReportSample{t.now, &storedReport}, t.scaleRetention(30, 120),
		timeseries.KeepLater)
	for _, c := range report.Changes {
		// A change that ended before the first report is not part of this incident.
		if c.State == agent.Kept || c.Ended == nil || t.hasChange(c.ID) ||
			len(t.reports) > 1 && !c.Ended.Before(t.firstReportTime) {
			t.addChange(ConvertAgentChange(c, t.now.At))
		}
	}
	if len(t.reports) == 1 {
		t.firstReportTime = report.Started.Add(time.Duration(report.Uptime * float64(time.Second)))
	}
}

func (t *target) hasChange(id string) bool {
	return slices.ContainsFunc(t.changes, func(c Change) bool { return c.ID == id })
}

// ConvertAgentChange converts a change in an agent report. received is the report's arrival time on the local clock.
func ConvertAgentChange(c agent.Change, receivedAt time.Time) event.Change {
	change := event.Change{ID: c.ID, State: event.ChangeState(c.State), Operator: c.Operator}
	if c.State == agent.OnTrial {
		change.Expires = receivedAt.Add(time.Duration(c.SecondsLeft * float64(time.Second)))
	}
	for _, knob := range c.Knobs {
		change.Knobs = append(change.Knobs, event.KnobChange(knob))
	}
	return change
}

// Agent returns the agent's newest report of this run, for its knobs, gauges and server settings.
func (s *Snapshot) Agent() (ReportSample, bool) {
	report, ok := timeseries.GetLast(timeseries.SliceUntil(s.reports, s.At))
	return report, ok && report.Run == s.Run
}
