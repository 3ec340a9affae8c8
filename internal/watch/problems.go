package watch

import (
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/report"
)

// TargetDown is the kind of the alert for a target that does not respond or has just restarted.
const TargetDown diagnosis.Kind = "target-down"

// problem is a present reason for an alert.
type problem struct {
	report.Finding
	// delay is how long it must last before it fires.
	delay time.Duration
	// isSymptom reports that it is no news while another alert is firing for its target.
	isSymptom bool
}

const (
	// outageDelay lets a tunnel reconnect, and discoveryDelay lets discovery remove a replica that was shut down.
	outageDelay    = 5 * time.Second
	discoveryDelay = 30 * time.Second
	// symptomDelay applies to a checklist item that no finding explains. Such an item can warn for a single sample.
	symptomDelay = 30 * time.Second
	// restartWindow is for how long a restart is a problem.
	restartWindow = 10 * time.Second
)

// listProblems returns the root causes, including suspicions, then the targets that are down, then the symptoms.
func listProblems(inc *incident.Incident) []problem {
	var problems, symptoms []problem
	for _, f := range report.ListActiveFindings(inc) {
		if f.CausedBy == "" && !f.Waived {
			problems = append(problems, problem{Finding: f})
		}
	}
	for _, t := range inc.Targets {
		if t.Departed() {
			continue
		}
		if outage, isDown := describeOutage(t, slices.ContainsFunc(inc.Sources, canRemoveReplicas)); isDown {
			problems = append(problems, outage)
			continue
		}
		symptoms = append(symptoms, listSymptoms(t)...)
	}
	return slices.Concat(problems, symptoms)
}

// canRemoveReplicas is false for a discovery source that names one process.
func canRemoveReplicas(source string) bool {
	return !strings.HasPrefix(source, "pid://") && !strings.HasPrefix(source, "ssh://")
}

func newProblem(t incident.Target, kind diagnosis.Kind, severity diagnosis.Severity, summary string) problem {
	return problem{Finding: report.Finding{
		Target: t.Target, Kind: kind, Severity: severity, Summary: summary, Since: t.At.UTC(),
		Evidence: []report.Evidence{}, Suggestions: []report.Suggestion{},
	}}
}

func describeOutage(t incident.Target, isDiscovered bool) (p problem, isDown bool) {
	status, restarts := t.Status(), t.Restarts()
	switch {
	case status.State == history.Disconnected:
		p = newProblem(t, TargetDown, diagnosis.Fail, "The target has stopped responding")
		p.delay, p.Since = outageDelay, status.LastSeen.UTC()
	case status.State == history.Refused:
		p = newProblem(t, TargetDown, diagnosis.Fail, "The target has never responded")
		p.delay = discoveryDelay
	case len(restarts) > 0 && t.At.Sub(restarts[len(restarts)-1].At) < restartWindow:
		return newProblem(t, TargetDown, diagnosis.Warn, "The process exited and was restarted"), true
	default:
		return p, false
	}
	if isDiscovered {
		p.delay = discoveryDelay
	}
	if status.Failure != nil {
		p.Summary += ": " + status.Failure.Message
	}
	return p, true
}

var severityByStatus = map[checklist.Status]diagnosis.Severity{checklist.Warn: diagnosis.Warn,
	checklist.Fail: diagnosis.Fail}

// listSymptoms returns the checklist items that warn or fail with no finding, such as a missed latency objective.
func listSymptoms(t incident.Target) (symptoms []problem) {
	for _, item := range t.Checklist {
		severity, isAlarming := severityByStatus[item.Status]
		if isAlarming && len(item.Findings) == 0 && !item.Waived() {
			p := newProblem(t, diagnosis.Kind(item.ID), severity, item.Detail)
			p.delay, p.isSymptom = symptomDelay, true
			symptoms = append(symptoms, p)
		}
	}
	return symptoms
}
