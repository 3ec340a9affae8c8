package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/tuning/experiment"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
)

const (
	pollInterval = 250 * time.Millisecond
	// revertTimeout is long enough for the client's retries.
	revertTimeout = 10 * time.Second
)

// experimentRun is one run of Try.
type experimentRun struct {
	*Operator
	plan       experiment.Plan
	onProgress func(experiment.Progress)
	progress   experiment.Progress
}

// Try runs an experiment: it measures a baseline, applies plan, measures again and evaluates the result. The
// monitor must be running. The change is reverted if it is worse or if ctx is canceled first; otherwise it stays on
// trial for Keep or Undo. Once applied, the change is returned even with an error.
func (o *Operator) Try(
	ctx context.Context, plan experiment.Plan, onProgress func(experiment.Progress),
) (event.Change, error) {
	if err := o.CheckWritable(); err != nil {
		return event.Change{}, err
	}
	e := &experimentRun{Operator: o, plan: plan, onProgress: onProgress}
	baseline, err := e.awaitBaseline(ctx)
	if err != nil {
		return event.Change{}, err
	}
	change, err := o.setOrRollBack(ctx, plan)
	if err != nil {
		return change, err
	}
	return e.measureTrial(ctx, baseline, change)
}

// setOrRollBack applies plan. If there is no response, it undoes the change, so that a delayed request has no
// effect.
func (o *Operator) setOrRollBack(ctx context.Context, plan experiment.Plan) (event.Change, error) {
	change, err := o.Set(ctx, plan)
	if noReply, ok := errors.AsType[*agentclient.NoReplyError](err); ok {
		if _, revertErr := o.revertChange(ctx, event.Change{ID: noReply.ID}); revertErr == nil {
			err = fmt.Errorf("no response to the change request (%w); the change was rolled back", noReply.Cause)
		}
	}
	return change, err
}

func (e *experimentRun) getSnapshots() (target *history.Snapshot, controls []*history.Snapshot) {
	now := e.monitor.Now()
	for _, name := range e.plan.Controls {
		if control, ok := now.Target(name); ok {
			controls = append(controls, control.Snapshot)
		}
	}
	found, _ := now.Target(e.target)
	return found.Snapshot, controls
}

func (e *experimentRun) reportProgress(
	phase experiment.Phase, remaining time.Duration, comparisons []event.Comparison,
) {
	e.progress.Phase, e.progress.Remaining, e.progress.Comparisons = phase, max(0, remaining), comparisons
	e.progress.Total = max(e.progress.Total, remaining)
	e.onProgress(e.progress)
}

func (e *experimentRun) awaitBaseline(ctx context.Context) (experiment.Span, error) {
	trial := experiment.SettleTime + e.plan.MeasureDuration
	for deadline := time.Now().Add(3 * trial); time.Now().Before(deadline); {
		if s, _ := e.getSnapshots(); s != nil {
			baseline, missingDuration := experiment.SelectBaseline(s, e.getEventTime(), e.plan.MeasureDuration)
			comparisons, _ := experiment.EvaluatePartial(s,
				experiment.Trial{Before: baseline, After: experiment.Span{From: baseline.To, To: baseline.To}})
			if missingDuration == 0 && s.Probe(event.Agent).IsSucceeding() {
				e.reportProgress(experiment.Applying, trial, comparisons)
				return baseline, nil
			}
			e.reportProgress(experiment.Baseline, missingDuration+trial, comparisons)
		}
		if !waitForNextPoll(ctx) {
			return experiment.Span{}, experiment.ErrInterrupted
		}
	}
	return experiment.Span{},
		errors.New("cannot measure a baseline: the agent stopped reporting or its settings kept changing; nothing was changed")
}

func (e *experimentRun) measureTrial(
	ctx context.Context, baseline experiment.Span, change event.Change,
) (event.Change, error) {
	e.progress.Change = change
	trial := experiment.Trial{Before: baseline,
		After: experiment.Span{From: e.getEventTime().Add(experiment.SettleTime)}}
	for end := trial.After.From.Add(e.plan.MeasureDuration); ; {
		s, controls := e.getSnapshots()
		if s == nil {
			return e.abortTrial(ctx, change, errors.New("the target was removed from monitoring during the trial"))
		}
		if state := getChangeState(s, change); state == event.Undone || state == event.Expired {
			change.State = state
			return change, fmt.Errorf("the change was %s before it could be evaluated", state)
		}
		trial.After.To = e.getEventTime()
		comparisons, isHarmful := experiment.EvaluatePartial(s, trial, controls...)
		if isHarmful || !trial.After.To.Before(end) {
			change.Outcome = new(experiment.Evaluate(s, trial, controls...))
			return e.applyOutcome(ctx, change)
		}
		e.reportProgress(experiment.Measuring, end.Sub(trial.After.To), comparisons)
		if !waitForNextPoll(ctx) {
			return e.abortTrial(ctx, change, experiment.ErrInterrupted)
		}
	}
}

func getChangeState(s *history.Snapshot, change event.Change) event.ChangeState {
	for _, c := range s.Changes() {
		if c.ID == change.ID {
			return c.State
		}
	}
	return change.State
}

func (e *experimentRun) applyOutcome(ctx context.Context, change event.Change) (event.Change, error) {
	var err error
	if change.Outcome.Judgement == event.Worse {
		change, err = e.revertChange(ctx, change)
	}
	if change.State == event.OnTrial {
		e.submitChange(change)
	}
	return change, err
}

func (e *experimentRun) abortTrial(ctx context.Context, change event.Change, cause error) (event.Change, error) {
	change, err := e.revertChange(ctx, change)
	if err != nil {
		return change, err
	}
	return change, cause
}

// revertChange undoes change, even if ctx is canceled.
func (o *Operator) revertChange(ctx context.Context, change event.Change) (event.Change, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revertTimeout)
	defer cancel()
	undone, err := o.sendChange(change.Outcome, func() (agent.Change, error) { return o.client.Undo(ctx, change.ID) })
	if rejection, ok := errors.AsType[*agent.Refusal](err); ok && rejection.Code == agent.Unknown {
		// The agent never received the change, or the process has restarted.
		if change.State == event.OnTrial {
			change.State, change.Expires = event.Undone, time.Time{}
			o.submitChange(change)
		}
		return change, nil
	}
	if err != nil {
		return change, fmt.Errorf("revert change %s: %w", change.ID, err)
	}
	return undone, nil
}

func waitForNextPoll(ctx context.Context) bool {
	select {
	case <-time.After(pollInterval):
		return true
	case <-ctx.Done():
		return false
	}
}

// getEventTime returns the current time on the events' clock, which is ahead of the wall clock after a backward step.
func (e *experimentRun) getEventTime() time.Time {
	return time.Now().Round(0).Add(e.monitor.Now().ClockOffset)
}
