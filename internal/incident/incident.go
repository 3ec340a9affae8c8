// Package incident joins history, diagnosis, the checklist and tuning's suggestions into the one value that
// screens and reports show. Live targets, recordings and loose files all pass through its Log.
package incident

import (
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/history"
)

// Verdict summarizes an incident.
type Verdict string

// The verdicts. Inconclusive means that too little goroutine or memory evidence arrived, or that an
// objective could not be judged.
const (
	OK           Verdict = "ok"
	Warn         Verdict = "warn"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)

// Incident is everything known at one moment. It is immutable.
type Incident struct {
	// At is the moment shown. It lies from Start to End, the times of the first and the newest event.
	At, Start, End time.Time
	// ClockOffset is how far event times are ahead of the wall clock, after it stepped back.
	ClockOffset time.Duration
	// Verdict covers the period from Start to At, and Health only the time At.
	Verdict, Health Verdict
	// Findings covers all targets, root cause first. One that replicas share is listed once.
	Findings []diagnosis.Finding
	Targets  []Target
	// Timeline covers Start to End, whatever At is, oldest first.
	Timeline []Entry
	// Notices says what the recording or the files lack, in whole sentences.
	Notices []string
	// Sources lists the TARGETs that resolve to replicas, and Gaps those whose discovery fails. Notices has them too.
	Sources []string
	Gaps    []Gap
	// Baseline is nil unless the incident is compared with another.
	Baseline *Baseline
}

// Target is one target's part of an incident.
type Target struct {
	*history.Snapshot
	// Verdict covers the observed period, and Health only the snapshot's time.
	Verdict, Health Verdict
	Findings        []diagnosis.Finding
	Checklist       []checklist.Item
	// Endpoints has each request handler and route. WorstEndpoints orders them by their findings.
	Endpoints endpoints.Set
	// Outliers lists the metrics in which it differs from the other targets.
	Outliers []diagnosis.Outlier

	// isSampled reports that there were enough goroutine samples to judge.
	isSampled bool
}

// Target returns the named target.
func (i *Incident) Target(name string) (Target, bool) {
	for _, t := range i.Targets {
		if t.Target == name {
			return t, true
		}
	}
	return Target{}, false
}

// EntryKind is the type of a timeline entry.
type EntryKind string

// The kinds of entry.
const (
	Raised       EntryKind = "raised" // also when a finding grows more severe
	Cleared      EntryKind = "cleared"
	Restarted    EntryKind = "restarted"
	Disconnected EntryKind = "lost"
	Reconnected  EntryKind = "regained"
	Changed      EntryKind = "changed"
	Noted        EntryKind = "noted"
)

// Entry is one line of an incident's timeline.
type Entry struct {
	At time.Time
	// Target is empty for a note on the whole incident.
	Target string
	Kind   EntryKind
	Text   string
	// Finding is set for Raised and Cleared.
	Finding *diagnosis.Finding
}
