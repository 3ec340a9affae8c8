package probes

import (
	"cmp"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// cancelJob discards a request that we cancelled, which says nothing about the target.
func (s *scheduler) cancelJob(j job) {
	j.task.isRunning = false
	if !j.task.hasSucceeded {
		j.task.startedAt = time.Time{}
	}
}

// recordResult records a job's response or failure. It returns the capture to emit, or nil if there is nothing new.
func (s *scheduler) recordResult(j job, result response, failure *event.Failure, elapsed time.Duration) *event.Capture {
	t := j.task
	failure = t.addMissingHint(failure)
	s.updateAvailability(t, failure, elapsed)
	capture := &event.Capture{
		Probe: t.name, Duration: elapsed, Failure: failure, Connections: result.connections,
		Goroutines: result.goroutines,
	}
	if t.name == event.RoundTrip {
		capture.Duration = result.timeToFirstByte
	}
	state := j.state
	if failure == nil {
		s.process.addResponse(result)
		state.processEvidence = s.process
		t.failureCount, t.hasSucceeded = 0, true
		t.responseBytes, t.recordedBytes = result.byteCount, int64(len(result.body))
		t.recordSlowdown(state, elapsed)
		capture.Body, capture.ContentType = result.body, result.contentType
	} else {
		t.failureCount, t.failedAt = t.failureCount+1, t.startedAt
		t.responseBytes = max(t.responseBytes, result.byteCount)
	}
	cost := t.predictCPU(state)
	if result.byteCount > 0 || t.isExpensive && hasKind(failure, event.TimedOut) {
		capture.Cost = cost
	}
	if j.prepaidCost > 0 {
		overrun := s.toBudgetSeconds(cost) - j.prepaidCost
		s.chargeTask(t, overrun)
		if t.name == event.Metrics && j.state.lastResponseBytes == 0 {
			s.overdraft = min(max(0, overrun), maxOverdraft)
		}
	}
	if t == s.indexTask {
		// The heartbeat runs whatever it costs, so a debt would only grow.
		t.credit = max(0, t.credit)
	}
	// Heartbeat failures are repeated, so that time advances while a target is silent.
	isHeartbeat := t == s.indexTask || t.name == event.RoundTrip && hasKind(failure, event.TimedOut)
	hasChanged := t.markEmitted(failure)
	if t.name == versionProbeName || !hasChanged && !j.isManual && !isHeartbeat {
		return nil
	}
	return capture
}

// updateAvailability records whether the target responded. After an outage, it may be another process.
func (s *scheduler) updateAvailability(t *task, failure *event.Failure, elapsed time.Duration) {
	hadOutage := s.getOutage() != nil
	t.failure = failure
	if isOutage(failure) {
		return
	}
	s.lastResponseAt = t.startedAt.Add(elapsed)
	s.firstResponseAt = cmp.Or(s.firstResponseAt, s.lastResponseAt)
	if hadOutage && s.getOutage() == nil {
		s.resetProcess()
	}
}

// finishJob makes the task eligible again. Call it once history has seen the capture and updated the conditions.
func (s *scheduler) finishJob(j job, now time.Time) {
	j.task.isRunning, j.task.isResolved = false, true
	if j.task == s.indexTask && j.task.failure == nil {
		s.sampleSignals(now)
	}
}
