package history

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/timeseries"
)

// attempt is one probe's outcome.
type attempt struct {
	Stamp
	failure *event.Failure
	// lastSuccess is when the probe last succeeded, this attempt included.
	lastSuccess time.Time
}

// livenessProbes are the probes whose results determine the target's State.
var livenessProbes = []event.Probe{event.Index, event.RoundTrip, event.Agent, event.Goroutines}

func isOutage(failure *event.Failure) bool {
	return failure != nil &&
		(failure.Kind == event.Unreachable || failure.Kind == event.TimedOut || failure.Kind == event.Departed)
}

func (t *target) addAttempt(probe event.Probe, failure *event.Failure) {
	next := attempt{Stamp: t.now, failure: failure, lastSuccess: t.now.At}
	if failure != nil {
		previous, _ := timeseries.GetLast(t.attempts[probe])
		next.lastSuccess = previous.lastSuccess
	}
	if probe == event.Index && failure != nil && failure.Kind == event.Absent && next.lastSuccess.IsZero() {
		t.lacksIndexPage = true
	}
	if isOutage(failure) && probe == event.Index {
		t.lastOutage = t.now.At
	}
	t.attempts[probe] = timeseries.Append(t.attempts[probe], next, t.scaleRetention(120, 240), timeseries.KeepLater)
}

// ProbeStatus is the latest result of one probe. The zero value means that it has not run.
type ProbeStatus struct {
	// LastAttempt is the time of the last attempt, and LastSuccess that of the last successful one.
	LastAttempt, LastSuccess time.Time
	// Failure is set when the last try failed.
	Failure *event.Failure
}

// IsSucceeding reports whether the last try succeeded.
func (p ProbeStatus) IsSucceeding() bool { return !p.LastAttempt.IsZero() && p.Failure == nil }

// Probe returns the status of probe, which explains missing data.
func (s *Snapshot) Probe(probe event.Probe) ProbeStatus {
	status := s.getLastAttempt(probe)
	isMissing := status.Failure != nil && status.Failure.Kind == event.Absent
	if isMissing && probe != event.Agent && probe != event.Expvar && s.IsMetricsOnly() {
		status.Failure = noPprofFailure
	}
	return status
}

// noPprofFailure replaces a 404 for each of pprof's endpoints.
var noPprofFailure = &event.Failure{Kind: event.Absent, Message: "pprof is not served"}

func (s *Snapshot) getLastAttempt(probe event.Probe) ProbeStatus {
	a, _ := timeseries.GetLast(timeseries.SliceUntil(s.attempts[probe], s.At))
	return ProbeStatus{a.At, a.lastSuccess, a.failure}
}

// State is the state of the connection to a target.
type State string

// The states.
const (
	Connecting   State = "connecting" // no response yet
	Refused      State = "refused"    // it has never been observed, and Failure has the cause
	Live         State = "live"
	Disconnected State = "stale" // it was observed and has stopped responding
	Files        State = "files"
)

// Status is a target's connection state, with its last success and failure.
type Status struct {
	State    State
	LastSeen time.Time
	Failure  *event.Failure
}

// unresponsiveTimeout is the time without a response after which a target is Lost.
const unresponsiveTimeout = 5 * time.Second

// Status returns the target's connection status.
func (s *Snapshot) Status() Status {
	if s.fromFiles {
		return Status{State: Files, LastSeen: s.At}
	}
	if s.IsMetricsOnly() {
		return s.getMetricsOnlyStatus()
	}
	var status Status
	for _, probe := range livenessProbes {
		if seen := s.Probe(probe).LastSuccess; seen.After(status.LastSeen) {
			status.LastSeen = seen
		}
	}
	if index := s.Probe(event.Index); index.LastAttempt.After(status.LastSeen) {
		status.Failure = index.Failure
	}
	switch {
	case status.LastSeen.IsZero() && status.Failure == nil:
		status.State = Connecting
	case status.LastSeen.IsZero():
		status.State = Refused
	case status.Failure != nil && status.Failure.Kind != event.Absent &&
		status.Failure.Kind != event.Malformed, s.At.Sub(status.LastSeen) > unresponsiveTimeout:
		status.State = Disconnected
	default:
		status.State, status.Failure = Live, nil
	}
	return status
}

// The text for a target whose IsMetricsOnly is true.
const (
	MetricsOnlyMessage = "The target serves /metrics but not pprof, so its stacks and profiles are unknown"
	MetricsOnlyHint    = `Add import _ "net/http/pprof", or attach to its port and give this one as --metrics.`
)

// IsMetricsOnly reports whether the target has served /metrics, and neither pprof nor the agent. It is false if pprof
// only refuses the credentials or cannot be reached.
func (s *Snapshot) IsMetricsOnly() bool {
	hasSucceeded := func(probe event.Probe) bool { return !s.getLastAttempt(probe).LastSuccess.IsZero() }
	return s.lacksIndexPage && hasSucceeded(event.Metrics) && !slices.ContainsFunc(livenessProbes, hasSucceeded)
}

// getMetricsOnlyStatus has no timeout of its own, since the budget may space the scrapes of a large page widely.
func (s *Snapshot) getMetricsOnlyStatus() Status {
	scrape, index := s.Probe(event.Metrics), s.Probe(event.Index)
	switch {
	case isOutage(index.Failure) && index.LastAttempt.After(scrape.LastSuccess):
		return Status{Disconnected, scrape.LastSuccess, index.Failure}
	case scrape.Failure != nil && scrape.Failure.Kind != event.Skipped:
		return Status{Disconnected, scrape.LastSuccess, scrape.Failure}
	}
	return Status{State: Live, LastSeen: scrape.LastSuccess}
}

// AvailableEndpoints lists the endpoints that have responded: "pprof", "metrics", "expvar", "agent" or "process".
func (s *Snapshot) AvailableEndpoints() []string {
	var sourceNames []string
	if !s.Probe(event.Index).LastSuccess.IsZero() || !s.Probe(event.Goroutines).LastSuccess.IsZero() {
		sourceNames = append(sourceNames, "pprof")
	}
	for _, probe := range []event.Probe{event.Metrics, event.Expvar, event.Agent, event.Process} {
		if !s.Probe(probe).LastSuccess.IsZero() {
			sourceNames = append(sourceNames, string(probe))
		}
	}
	return sourceNames
}
