package agent

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// maxRetainedIDs bounds the change log. An evicted change still cannot apply twice, because its versions are stale.
	maxRetainedIDs = 1024
	// maxReportedEndedChanges is how many ended changes a report carries.
	maxReportedEndedChanges = 8
	revertRetryInterval     = time.Second
)

// changeLog holds the knobs and moves changes through their states.
type changeLog struct {
	instance string
	logger   *slog.Logger

	mu           sync.Mutex
	controls     []*control
	byName       map[string]*control
	activeTrials []*trial
	endedTrials  []*trial
	outcomes     map[string]outcome
	ids          []string // the keys of outcomes, oldest first
	pendingLogs  []logEntry
}

// outcome is the first result for an id: a trial or a refusal.
type outcome struct {
	fingerprint string // empty for an id that was undone before it arrived
	trial       *trial
	refusal     *Refusal
}

type logEntry struct {
	level   slog.Level
	message string
	attrs   []slog.Attr
}

func newChangeLog(instance string, logger *slog.Logger) *changeLog {
	return &changeLog{instance: instance, logger: logger, byName: map[string]*control{}, outcomes: map[string]outcome{}}
}

func (l *changeLog) getLogger() *slog.Logger {
	if l.logger == nil {
		return slog.Default()
	}
	return l.logger
}

// unlockAndLog logs only after releasing the mutex, so that a blocked logger cannot delay a revert.
func (l *changeLog) unlockAndLog() {
	entries := l.pendingLogs
	l.pendingLogs = nil
	l.mu.Unlock()
	for _, e := range entries {
		l.getLogger().LogAttrs(context.Background(), e.level, "workbench agent: "+e.message, e.attrs...)
	}
}

func (l *changeLog) queueLog(level slog.Level, message string, t *trial, attrs ...slog.Attr) {
	knobs := make([]string, len(t.change.Knobs))
	for i, k := range t.change.Knobs {
		knobs[i] = fmt.Sprintf("%s %s -> %s", k.Name, k.From, k.To)
	}
	l.pendingLogs = append(l.pendingLogs, logEntry{level, message, append([]slog.Attr{
		slog.String("id", t.change.ID), slog.String("operator", t.change.Operator),
		slog.String("knobs", strings.Join(knobs, ", ")),
	}, attrs...)})
}

func (l *changeLog) addControl(c *control) error {
	l.mu.Lock()
	defer l.unlockAndLog()
	if err := checkName(c.Name, l.byName[c.Name] != nil); err != nil {
		return err
	}
	l.controls = append(l.controls, c)
	l.byName[c.Name] = c
	return nil
}

// fillReport adds the knobs and changes to a report that already has its measurements and pools.
func (l *changeLog) fillReport(report *Report) {
	l.mu.Lock()
	defer l.unlockAndLog()
	for _, c := range l.controls {
		if err := c.refreshValue(); err != nil {
			report.Problems = append(report.Problems, fmt.Sprintf("knob %s: %v", c.Name, err))
			continue
		}
		k := c.describeKnob(report)
		prefix := k.Name[:max(0, strings.LastIndexByte(k.Name, '.'))]
		if slices.ContainsFunc(report.Pools, func(p Pool) bool { return p.Name == prefix }) {
			k.Pool = prefix
		}
		report.Knobs = append(report.Knobs, k)
	}
	for _, t := range slices.Concat(l.endedTrials, l.activeTrials) {
		report.Changes = append(report.Changes, *t.describeChange())
	}
	slices.SortStableFunc(report.Changes, func(a, b Change) int { return a.Applied.Compare(b.Applied) })
}

func (l *changeLog) recordOutcome(id string, o outcome) {
	l.outcomes[id] = o
	l.ids = append(l.ids, id)
	if len(l.ids) <= maxRetainedIDs {
		return
	}
	oldest := slices.IndexFunc(l.ids, func(id string) bool {
		return !slices.Contains(l.activeTrials, l.outcomes[id].trial)
	})
	if oldest >= 0 {
		delete(l.outcomes, l.ids[oldest])
		l.ids = slices.Delete(l.ids, oldest, oldest+1)
	}
}

// applyDecision keeps or undoes a trial. It is idempotent.
func (l *changeLog) applyDecision(d Decision, targetState State) (*Change, *Refusal) {
	l.mu.Lock()
	defer l.unlockAndLog()
	o, wasSeen := l.outcomes[d.ID]
	if !wasSeen && targetState == Undone {
		// The proposal may still be in flight, and must not apply after its operator has cancelled it.
		l.recordOutcome(d.ID, outcome{refusal: newRefusal(Ended, "change %s was undone before it arrived", d.ID)})
	}
	t := o.trial
	if t == nil {
		return nil, newRefusal(Unknown,
			"this process has applied no change %s; it may have restarted, which drops every change", d.ID)
	}
	switch state := t.change.State; {
	case state == targetState, state == Expired && targetState == Undone:
	case state == Kept:
		return nil, newRefusal(Ended, "change %s was kept; to revert it, set its old values", d.ID)
	case t.change.ReplacedBy != "":
		return nil, newRefusal(Ended, "change %s was replaced by change %s", d.ID, t.change.ReplacedBy)
	case state != OnTrial:
		return nil, newRefusal(Ended, "change %s is %s and its old values are restored; set it again", d.ID, state)
	case t.change.Operator != d.Operator && (targetState == Kept || !d.Force):
		return nil, newRefusal(Held, "change %s is %s's trial, with %s left", d.ID, t.change.Operator,
			getRemainingTTL(t))
	case targetState == Kept && t.pendingState != "":
		return nil, newRefusal(Ended, "change %s is being reverted: %s", d.ID, t.change.Problem)
	case targetState == Kept:
		l.endTrial(t, Kept)
	default:
		l.revertTrial(t, Undone, slog.String("by", d.Operator))
		if t.change.State == OnTrial {
			return nil, newRefusal(Failed, "%s; the agent will retry", t.change.Problem)
		}
	}
	return t.describeChange(), nil
}

func getRemainingTTL(t *trial) time.Duration {
	return convertSecondsToDuration(t.secondsLeft()).Round(time.Second)
}

func (l *changeLog) workbenchAgentExpire(t *trial) {
	l.mu.Lock()
	defer l.unlockAndLog()
	if t.change.State == OnTrial {
		l.revertTrial(t, Expired)
	}
}

// revertTrial reverts a trial. Until that succeeds, the trial keeps its leases and retries.
func (l *changeLog) revertTrial(t *trial, state State, attrs ...slog.Attr) {
	isFirst := t.pendingState == ""
	if isFirst {
		t.pendingState = state
	}
	if err := revertSteps(t.steps); err != nil {
		t.change.Problem = strings.ReplaceAll(err.Error(), "\n", "; ")
		t.timer.Reset(revertRetryInterval)
		if isFirst {
			l.queueLog(slog.LevelError, "revert failed and will be retried", t,
				slog.String("problem", t.change.Problem))
		}
		return
	}
	l.endTrial(t, t.pendingState, attrs...)
}

// endTrial ends a trial and frees its knobs, leaving their values as they are.
func (l *changeLog) endTrial(t *trial, state State, attrs ...slog.Attr) {
	t.timer.Stop()
	endedAt := time.Now().UTC()
	t.change.State, t.change.Ended, t.change.Problem = state, &endedAt, ""
	for _, s := range t.steps {
		s.control.trial = nil
		s.control.version++
	}
	t.steps = nil
	l.activeTrials = slices.DeleteFunc(l.activeTrials, func(other *trial) bool { return other == t })
	l.endedTrials = append(l.endedTrials[max(0, len(l.endedTrials)+1-maxReportedEndedChanges):], t)
	l.queueLog(slog.LevelInfo, "change "+string(state), t, attrs...)
}
