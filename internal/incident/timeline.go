package incident

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// maxEntries bounds the timeline of a fleet that flaps for hours.
const maxEntries = 4000

// addEntry never writes into the part of the timeline that an incident may hold.
func (l *Log) addEntry(entry Entry) {
	i := sort.Search(len(l.timeline), func(i int) bool { return l.timeline[i].At.After(entry.At) })
	if i < len(l.timeline) {
		l.timeline = slices.Clip(l.timeline)
	}
	l.timeline = slices.Insert(l.timeline, i, entry)
	if len(l.timeline) > maxEntries {
		// The oldest and newest entries stay, as do all changes and notes.
		middle := slices.DeleteFunc(slices.Clone(l.timeline[maxEntries/4:maxEntries/2]), func(e Entry) bool {
			return e.Kind != Noted && e.Kind != Changed
		})
		l.timeline = slices.Concat(l.timeline[:maxEntries/4], middle, l.timeline[maxEntries/2:])
	}
}

func (l *Log) addTargetEntries(log *evaluationLog, s *history.Snapshot) {
	status := s.Status()
	switch isDisconnected := status.State == history.Disconnected; {
	case isDisconnected && !log.isDisconnected:
		text := "stopped responding"
		if status.Failure != nil {
			text += ": " + status.Failure.Message
		}
		l.addEntry(Entry{At: s.At, Target: s.Target, Kind: Disconnected, Text: text})
	case !isDisconnected && log.isDisconnected && s.Run == log.run:
		l.addEntry(Entry{At: s.At, Target: s.Target, Kind: Reconnected, Text: "responds again"})
	}
	for _, restart := range s.Restarts()[log.run-1:] {
		l.addEntry(Entry{At: restart.At, Target: s.Target, Kind: Restarted,
			Text: fmt.Sprintf("restarted (run %d)", restart.Run)})
	}
	steps := s.ChangeSteps()
	for _, step := range steps[log.changeSteps:] {
		l.addEntry(Entry{At: step.At, Target: s.Target, Kind: Changed, Text: describeChange(step.Change)})
	}
	log.isDisconnected, log.run, log.changeSteps = status.State == history.Disconnected, s.Run, len(steps)
}

func describeChange(c event.Change) string {
	var knobs []string
	for _, knob := range c.Knobs {
		knobs = append(knobs, strings.Join(strings.Fields(knob.Name+" "+knob.From+" → "+knob.To), " "))
	}
	text := strings.Join(knobs, ", ") + ": " + strings.ReplaceAll(string(c.State), "-", " ")
	if c.File != "" {
		text += " in " + c.File
	}
	if c.Outcome != nil {
		text += ", result: " + string(c.Outcome.Judgement)
	}
	return text
}

// addFindingEntries records what differs between two evaluations. It reports whether a warning or a failure was
// raised, and whether anything differs at all.
func (l *Log) addFindingEntries(s *history.Snapshot, before, after []diagnosis.Finding) (isRaised, isDifferent bool) {
	getRank := func(findings []diagnosis.Finding, f diagnosis.Finding) int {
		if i := slices.IndexFunc(findings, func(g diagnosis.Finding) bool { return g.Key() == f.Key() }); i >= 0 {
			return findings[i].Severity.Rank()
		}
		return 0
	}
	for _, f := range before {
		if getRank(after, f) == 0 {
			isDifferent = true
			text := strings.TrimSuffix(string(f.Kind)+" cleared: "+f.Subject.Name, ": ")
			l.addEntry(Entry{At: s.At, Target: s.Target, Kind: Cleared, Text: text, Finding: &f})
		}
	}
	for _, f := range after {
		previousRank := getRank(before, f)
		isDifferent = isDifferent || previousRank != f.Severity.Rank()
		if previousRank < f.Severity.Rank() {
			isRaised = isRaised || f.Severity != diagnosis.Info
			l.addEntry(Entry{At: s.At, Target: s.Target, Kind: Raised, Text: f.Summary, Finding: &f})
		}
	}
	return isRaised, isDifferent
}
