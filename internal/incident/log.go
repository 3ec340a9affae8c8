package incident

import (
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// Log ingests an incident's events and evaluates its targets as their evidence arrives. It is not safe for
// concurrent use; the incidents that it returns are.
type Log struct {
	// Notices is passed on to every incident.
	Notices []string

	history     *history.History
	logs        map[string]*evaluationLog
	start, end  time.Time
	clockOffset time.Duration
	timeline    []Entry
	listings    []datedListing
	// imbalance is the one finding that is about the fleet, or nil.
	imbalance  *diagnosis.Finding
	outliers   map[string][]diagnosis.Outlier
	comparedAt time.Time
	baseline   *Baseline
}

// NewLog returns an empty log.
func NewLog() *Log { return &Log{history: history.New(), logs: map[string]*evaluationLog{}} }

// Add ingests an event, and returns it with its Run set.
func (l *Log) Add(d history.Decoded) event.Event {
	e := d.Event
	if e.Listing == nil {
		e = l.history.Add(d)
	}
	at := e.Time.Round(0)
	if e.ClockStep > 0 {
		l.addClockStep(at, e.ClockStep)
	}
	// Settings are dated when the program starts, which for loose files is not part of the incident.
	if e.Setting == nil || len(l.logs) == 0 && e.Target != "" {
		if l.start.IsZero() || at.Before(l.start) {
			l.start = at
		}
		if at.After(l.end) {
			l.end = at
		}
	}
	if e.Listing != nil {
		l.addListing(at, *e.Listing)
		return e
	}
	if e.Note != nil {
		l.addEntry(Entry{At: e.Note.At.Round(0), Target: e.Target, Kind: Noted, Text: e.Note.Text})
	}
	names := []string{e.Target}
	if e.Target == "" {
		names = l.history.Targets()
	}
	for _, name := range names {
		if l.logs[name] == nil {
			l.logs[name] = &evaluationLog{run: 1}
		}
		if log := l.logs[name]; log.isDue(e, l.end) {
			l.evaluateTarget(log, l.history.Snapshot(name, l.end))
		}
	}
	l.compareReplicas()
	return e
}

// compareInterval is long because comparing visits every replica.
const compareInterval = 2 * time.Second

func (l *Log) compareReplicas() {
	if len(l.logs) < 2 || l.end.Sub(l.comparedAt) < compareInterval {
		return
	}
	l.comparedAt = l.end
	var replicas []*history.Snapshot
	for _, name := range l.history.Targets() {
		replicas = append(replicas, l.history.Snapshot(name, l.end))
	}
	l.imbalance, l.outliers = nil, diagnosis.FindOutliers(replicas)
	if f, found := diagnosis.FindImbalance(replicas); found {
		l.imbalance = &f
	}
}

// PruneDepartedTargets discards the targets that departed more than retention before the newest event.
func (l *Log) PruneDepartedTargets(retention time.Duration) {
	for name, log := range l.logs {
		// A departure is a target's last event, and is evaluated at once.
		if l.end.Sub(log.getNewest().at) > retention && l.Snapshot(name).Status().Failure.Departed() {
			delete(l.logs, name)
			l.history.RemoveTarget(name)
		}
	}
}

// Now returns the incident as of its newest event.
func (l *Log) Now() *Incident { return l.At(l.end) }

// At returns the incident as it was at a time, which is clamped to its start and end.
func (l *Log) At(at time.Time) *Incident {
	if at.After(l.end) {
		at = l.end
	} else if at.Before(l.start) {
		at = l.start
	}
	incident := &Incident{At: at, Start: l.start, End: l.end, ClockOffset: l.clockOffset,
		Timeline: slices.Clip(l.timeline), Notices: slices.Clip(l.Notices)}
	var findings [][]diagnosis.Finding
	for _, name := range l.history.Targets() {
		target := l.logs[name].buildTarget(l.history.Snapshot(name, at))
		incident.Targets, findings = append(incident.Targets, target), append(findings, target.Findings)
	}
	incident.Findings = diagnosis.MergeAcrossFleet(findings)
	incident.Health = combineVerdicts(incident.Targets, func(t Target) Verdict { return t.Health })
	incident.Verdict = combineVerdicts(incident.Targets, func(t Target) Verdict { return t.Verdict })
	incident.applyBaseline(l.baseline)
	return l.addGaps(incident)
}

// Snapshot returns one target as of the newest event, or nil if it has had none. It is far cheaper than Now.
func (l *Log) Snapshot(target string) *history.Snapshot { return l.history.Snapshot(target, l.end) }

// ListProbeRequests lists the evidence that diagnosis requests ahead of schedule.
func (l *Log) ListProbeRequests() []event.ProbeRequest {
	var requests []event.ProbeRequest
	for _, name := range l.history.Targets() {
		for _, probe := range l.logs[name].probes {
			requests = append(requests, event.ProbeRequest{Target: name, Probe: probe})
		}
	}
	return requests
}
