package diagnosis

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// Tracker follows one target's findings over time, so that none flaps. The zero Tracker is ready.
type Tracker struct {
	activeFindings []trackedFinding
	run            int
}

type trackedFinding struct {
	Finding
	// severitySeen is when evidence last supported its severity.
	severitySeen time.Time
}

// clearDelay is how long a finding stays active after its evidence ends.
const clearDelay = 10 * time.Second

// Evaluate diagnoses a snapshot that is no older than the previous one. fleetFindings holds what comparing the target
// with its replicas has found. A target that hangs keeps its findings. A process that has exited has none.
func (t *Tracker) Evaluate(s *history.Snapshot, fleetFindings ...Finding) Result {
	status := s.Status()
	if status.Failure.Departed() {
		t.activeFindings = nil
		return Result{}
	}
	result := Diagnose(s)
	result.Findings = append(result.Findings, fleetFindings...)
	hasExited := status.State == history.Disconnected && status.Failure != nil &&
		status.Failure.Kind == event.Unreachable && !status.Failure.IsTunnelDown
	if hasExited || s.Run != t.run {
		t.activeFindings = slices.DeleteFunc(t.activeFindings, func(old trackedFinding) bool {
			return old.Kind != RestartLoop
		})
	}
	if hasExited {
		result.dropFindingsOfExitedProcess()
	}
	var activeFindings []trackedFinding
	for _, f := range result.Findings {
		activeFindings = append(activeFindings, t.continueFinding(f, s.At))
	}
	for _, old := range t.activeFindings {
		isRecent := s.At.Sub(old.LastSeen) < clearDelay && !old.isFixed(s)
		if (isRecent || status.State == history.Disconnected) && !s.FromFiles() &&
			!slices.ContainsFunc(result.Findings, old.isReplacedBy) {
			activeFindings = append(activeFindings, old)
		}
	}
	t.activeFindings, t.run, result.Findings = activeFindings, s.Run, nil
	for _, f := range activeFindings {
		result.Findings = append(result.Findings, f.Finding)
	}
	result.Findings = rankFindings(s, result.Findings)
	return result
}

// dropFindingsOfExitedProcess marks their kinds as missing evidence, so that their checklist items do not pass.
func (r *Result) dropFindingsOfExitedProcess() {
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool {
		if f.Kind == RestartLoop {
			return false
		}
		r.MissingEvidence[f.Kind] = runningProcess
		return true
	})
}

var runningProcess = &Requirement{Probe: event.Index, Description: "a running process"}

// continueFinding gives f the identity and start of the active finding that it continues, if there is one.
func (t *Tracker) continueFinding(f Finding, now time.Time) trackedFinding {
	next := trackedFinding{f, now}
	index := slices.IndexFunc(t.activeFindings, func(old trackedFinding) bool { return old.isSameFault(f) })
	if index < 0 {
		return next
	}
	old := t.activeFindings[index]
	next.Since = old.Since
	if next.Subject.Type == old.Subject.Type {
		next.Subject = old.Subject
	}
	if old.Severity.Rank() > f.Severity.Rank() && now.Sub(old.severitySeen) < clearDelay {
		if f.Severity == Info {
			return old // A note's summary does not describe a warning.
		}
		next.Severity, next.severitySeen = old.Severity, old.severitySeen
	}
	return next
}

// isFixed reports whether a change to a knob explains why the evidence has ended. The report that follows a fix should
// not still name the fault.
func (t trackedFinding) isFixed(s *history.Snapshot) bool {
	return slices.ContainsFunc(s.Changes(), func(c history.Change) bool {
		isInForce := c.State == event.OnTrial || c.State == event.Kept
		return isInForce && c.Outcome != nil && c.Outcome.Judgement == event.Better &&
			c.AppliedAt.After(t.Since) && t.LastSeen.Sub(c.AppliedAt) < rateWindow
	})
}

// isReplacedBy reports whether f is the same fault, or a newer explanation of the same evidence.
func (t trackedFinding) isReplacedBy(f Finding) bool {
	// Notes on endpoints give shares of one total, which must be from one time.
	areEndpointNotes := t.Kind == SlowEndpoint && t.Severity == Info && f.Severity == Info
	if t.isSameFault(f) || t.Kind == f.Kind && (t.Subject.Name == "" || areEndpointNotes) {
		return true
	}
	isAlternative := slices.Contains(getRule(t.Kind).Alternatives, f.Kind) ||
		slices.Contains(getRule(f.Kind).Alternatives, t.Kind)
	sharesStack := len(t.Stacks) > 0 && slices.Contains(f.Stacks, t.Stacks[0])
	isRelated := sharesStack || t.Subject == f.Subject || t.Culprit.Function == f.Culprit.Function
	return f.Severity.Rank() >= min(t.Severity.Rank(), Warn.Rank()) &&
		(isAlternative && isRelated || sharesStack && f.Resource != nil)
}
