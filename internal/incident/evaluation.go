package incident

import (
	"slices"
	"sort"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/tuning"
)

// evaluationLog holds the evaluations of one target. They are stored because downsampled history could not
// reproduce them.
type evaluationLog struct {
	tracker     diagnosis.Tracker
	evaluations []evaluation
	startTime   time.Time
	probes      []event.Probe
	raisedAt    time.Time
	// items and state are the checklist's result for the newest evaluation. The items get their suggestions on first
	// use.
	items          []checklist.Item
	state          checklist.State
	hasSuggestions bool
	// endpoints is that of the newest evaluation. Those of earlier times are rebuilt from history.
	endpoints endpoints.Set

	// What the timeline already has.
	run, changeSteps int
	isDisconnected   bool
}

// evaluation is one diagnosis of a target.
type evaluation struct {
	at time.Time
	diagnosis.Result
	// state is the checklist's, from before this evaluation.
	state    checklist.State
	outliers []diagnosis.Outlier
	// isTransition reports that a finding was raised, cleared or changed severity.
	isTransition bool
}

// Evaluation is frequent at first, while the engineer is waiting, and then no more frequent than evidence changes.
const (
	startupPhase    = 15 * time.Second
	startupInterval = 400 * time.Millisecond
	steadyInterval  = 2 * time.Second
)

func (e *evaluationLog) getNewest() evaluation {
	if len(e.evaluations) == 0 {
		return evaluation{}
	}
	return e.evaluations[len(e.evaluations)-1]
}

func (e *evaluationLog) isDue(next event.Event, now time.Time) bool {
	interval := steadyInterval
	if now.Sub(e.startTime) < startupPhase {
		interval = startupInterval
	}
	newestEvaluation := e.getNewest()
	if next.Capture == nil || next.Capture.File != "" || next.Run != e.run || now.Sub(newestEvaluation.at) >= interval {
		return true
	}
	// Evidence that diagnosis has requested is evaluated as soon as it arrives.
	probe := next.Capture.Probe
	isAwaited := slices.Contains(newestEvaluation.Probes, probe) && next.Capture.Failure == nil
	return probe == event.CPU || probe == event.Goroutines && !newestEvaluation.Sampled || isAwaited ||
		next.Capture.Failure.Departed()
}

// followUpProbes are requested as soon as a finding is raised, in case the target exits.
var followUpProbes = []event.Probe{event.Goroutines, event.Heap, event.CPU, event.Trace}

func (l *Log) evaluateTarget(log *evaluationLog, s *history.Snapshot) {
	var fleetFindings []diagnosis.Finding
	if l.imbalance != nil && l.imbalance.Target == s.Target {
		fleetFindings = append(fleetFindings, *l.imbalance)
	}
	next := evaluation{at: s.At, Result: log.tracker.Evaluate(s, fleetFindings...), state: log.state,
		outliers: l.outliers[s.Target]}
	for i, f := range next.Findings {
		codeCount := 0
		if f.CodeFirst {
			codeCount = 1
		}
		next.Findings[i].Suggestions = slices.Concat(f.Suggestions[:codeCount], tuning.Suggest(s, f),
			f.Suggestions[codeCount:])
	}
	log.endpoints, next.Endpoints = next.Endpoints, endpoints.Set{}
	l.addTargetEntries(log, s)
	isRaised, hasChanged := l.addFindingEntries(s, log.getNewest().Findings, next.Findings)
	next.isTransition = hasChanged
	if isRaised {
		log.raisedAt = s.At
	}
	log.probes = slices.Clip(next.Probes)
	for _, probe := range followUpProbes {
		isPending := s.At.Sub(log.raisedAt) < startupPhase && s.Probe(probe).LastAttempt.Before(log.raisedAt)
		if isPending && !slices.Contains(log.probes, probe) {
			log.probes = append(log.probes, probe)
		}
	}
	log.items, log.state = checklist.Evaluate(s, next.Result, log.state)
	log.startTime, log.hasSuggestions = s.StartTime(), false
	log.evaluations = downsampleSeries(append(log.evaluations, next), max(60, 600/len(l.logs)))
}

// downsampleSeries drops most of the older evaluations once there are over maxCount. It keeps transitions while it can.
func downsampleSeries(evaluations []evaluation, maxCount int) []evaluation {
	if len(evaluations) <= maxCount {
		return evaluations
	}
	oldCount := len(evaluations) - maxCount/4
	minGap := evaluations[oldCount].at.Sub(evaluations[0].at) / time.Duration(maxCount/4)
	transitionCount := 0
	for _, e := range evaluations[:oldCount] {
		if e.isTransition {
			transitionCount++
		}
	}
	retainedEvaluations := make([]evaluation, 0, maxCount+1)
	for _, e := range evaluations[:oldCount] {
		if len(retainedEvaluations) == 0 || e.isTransition && transitionCount < maxCount/3 ||
			e.at.Sub(retainedEvaluations[len(retainedEvaluations)-1].at) > minGap {
			retainedEvaluations = append(retainedEvaluations, e)
		}
	}
	return append(retainedEvaluations, evaluations[oldCount:]...)
}

// buildTarget describes the target at the snapshot's time, by the last evaluation before it.
func (e *evaluationLog) buildTarget(s *history.Snapshot) Target {
	count := sort.Search(len(e.evaluations), func(i int) bool { return e.evaluations[i].at.After(s.At) })
	var last evaluation
	if count > 0 {
		last = e.evaluations[count-1]
	}
	target := Target{Snapshot: s, Findings: last.Findings, Outliers: last.outliers, isSampled: last.Sampled}
	switch {
	case count == 0:
		target.Checklist, _ = checklist.Evaluate(s, diagnosis.Diagnose(s.Rewind(time.Time{})), checklist.State{})
	case count < len(e.evaluations):
		// The findings quote the endpoints as of their evaluation, unless downsampling has dropped the nearest one.
		endpointSnapshot := s
		if s.At.Sub(last.at) < 2*steadyInterval {
			endpointSnapshot = s.Rewind(last.at)
		}
		target.Endpoints = endpoints.Build(endpointSnapshot)
		target.Checklist, _ = checklist.Evaluate(s, last.Result, last.state)
		addSuggestions(s, target.Checklist)
	default:
		target.Endpoints = e.endpoints
		if !e.hasSuggestions {
			addSuggestions(s.Rewind(last.at), e.items)
		}
		target.Checklist, e.hasSuggestions = e.items, true
	}
	target.Health, target.Verdict = target.computeHealth(), target.computeVerdict()
	return target
}

func addSuggestions(s *history.Snapshot, items []checklist.Item) {
	for i, item := range items {
		items[i].Suggestions = tuning.SuggestForItem(s, item.ID)
	}
}
