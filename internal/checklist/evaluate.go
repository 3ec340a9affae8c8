package checklist

import (
	"maps"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

// itemDefinition describes one item of the checklist. Each diagnosis.Rule names the items that its findings count
// against.
type itemDefinition struct {
	Text
	screen diagnosis.Screen
	// measure gives the item's status from measurements. Findings can only make that worse.
	measure func(*history.Snapshot, *State) measurement
	// isSelfSufficient reports that a pass from measure needs no rule to have been evaluated.
	isSelfSufficient bool
	// accepts, if set, selects the findings that count against an item that its measurement passes.
	accepts func(diagnosis.Finding) bool
}

// measurement is a status with its reason.
type measurement struct {
	status            Status
	detail, threshold string
}

var itemDefinitions = []itemDefinition{
	schedLatency, noLongBlocking, cpuWorkBounded, timers,
	heapStable, noLeaks, streaming, gcPressure,
	nonBlockingIO, workerPools, connectionPools, batching,
	keepAlive, timeouts, connectionLimits, boundedConcurrency,
	responseTime, burstControl, downstreamBudget, idempotentRetries, storageHeadroom,
	cpuHeadroom, gracefulShutdown, supervision,
}

// ListTexts returns every item's text, in the checklist's order.
func ListTexts() []Text {
	texts := make([]Text, len(itemDefinitions))
	for i, q := range itemDefinitions {
		texts[i] = q.Text
	}
	return texts
}

var kindsByItem = func() map[string][]diagnosis.Kind {
	kinds := map[string][]diagnosis.Kind{}
	for _, rule := range diagnosis.ListRules() {
		for _, id := range rule.Items {
			kinds[id] = append(kinds[id], rule.Kind)
		}
	}
	return kinds
}()

// State is what one evaluation passes to the next, so that the checklist covers the whole observed period. It is a
// value: Evaluate never modifies the one that it is given. The zero State starts a period.
type State struct {
	// worstViolations has each item's most severe warning or failure so far, by ID.
	worstViolations map[string]Violation
	// baselineP99 is the lowest request p99 of any window so far.
	baselineP99 history.Reading
	// outage is for how long the run outageRun has been seen not to respond.
	outage    time.Duration
	outageRun int
}

// Evaluate returns every item's status, in the checklist's order, and the state for the next evaluation.
func Evaluate(s *history.Snapshot, result diagnosis.Result, state State) ([]Item, State) {
	items := make([]Item, len(itemDefinitions))
	for i, q := range itemDefinitions {
		items[i] = q.evaluateItem(s, result, &state)
		state.recordViolation(&items[i], s)
	}
	return items, state
}

func (state *State) recordViolation(item *Item, s *history.Snapshot) {
	worstViolation := state.worstViolations[item.ID]
	switch {
	case item.Status.getSeverityRank() < worstViolation.Status.getSeverityRank():
		item.Earlier = &worstViolation
	// Loose files are read one at a time, so only their final evaluation has all the evidence.
	case item.Measured && item.Status.getSeverityRank() > 0 && !s.FromFiles():
		violationsByID := map[string]Violation{}
		maps.Copy(violationsByID, state.worstViolations)
		violationsByID[item.ID] = Violation{item.Status, item.Detail, s.At}
		state.worstViolations = violationsByID
	}
}

func (q itemDefinition) evaluateItem(s *history.Snapshot, result diagnosis.Result, state *State) Item {
	m, kinds := q.measure(s, state), kindsByItem[q.ID]
	for _, kind := range kinds {
		if missingRequirement := result.MissingEvidence[kind]; missingRequirement != nil && m.status == Pass &&
			!q.isSelfSufficient {
			m.status, m.detail = Unknown, describeMissing(s, missingRequirement.Probe, missingRequirement.Description)
		}
	}
	item := Item{Text: q.Text, Status: m.status, Detail: m.detail, Threshold: m.threshold, Screen: q.screen}
	item.Required = q.ID == responseTime.ID && hasObjective(s)
	for _, f := range result.Findings {
		switch {
		case slices.Contains(kinds, f.Kind) && (q.accepts == nil || m.status.getSeverityRank() > 0 || q.accepts(f)):
			item.addFinding(f)
		case f.Impact != "" && q.ID == responseTime.ID && item.Status == Pass:
			item.Status, item.Detail = Warn, joinSentences("Requests are delayed by "+string(f.Kind), item.Detail)
		}
	}
	item.explainStarvation(s, m.detail)
	item.Measured = item.Status != Unknown && item.Status != Manual
	item.addAnnotations(s)
	return item
}

var statusBySeverity = map[diagnosis.Severity]Status{diagnosis.Warn: Warn, diagnosis.Fail: Fail}

func (i *Item) addFinding(f diagnosis.Finding) {
	i.Findings = append(i.Findings, f)
	status := statusBySeverity[f.Severity]
	switch {
	case status.getSeverityRank() > i.Status.getSeverityRank():
		i.Status, i.Detail = status, f.Summary
	case status == "" && i.Status.getSeverityRank() == 0 && f.Caveat != "" && i.ID == noLeaks.ID:
		// Growth that may be a warm-up is neither a pass nor a leak yet.
		i.Status, i.Detail = Unknown, f.Summary+". Observe for two minutes"
	}
}

var statusByReply = map[event.Reply]Status{event.Yes: Pass, event.No: Warn}

// addAnnotations adds the engineer's notes and answer. An answer fills a gap, and never overrules a measurement.
func (i *Item) addAnnotations(s *history.Snapshot) {
	for _, note := range s.Notes() {
		if note.Item == i.ID {
			i.Notes = append(i.Notes, note)
		}
	}
	answer, isAnswered := s.Answer(i.ID)
	if !isAnswered {
		return
	}
	i.Answer = &answer
	if status, isDecisive := statusByReply[answer.Reply]; isDecisive && !i.Measured {
		i.Status = status
	}
}
