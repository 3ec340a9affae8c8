package probes

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// scheduler decides when each probe of one target runs. It does no I/O and does not read the clock.
//
// The budget accrues continuously. Most of it is divided among the probes by value, and pays for routine samples. The
// rest fills a reserve, which pays for a burst of samples when a cheap signal increases or diagnosis requests evidence.
type scheduler struct {
	// budget is a fraction of the target's CPU capacity.
	budget     float64
	traceMode  TraceMode
	isThorough bool
	// hasPrefix means that the other endpoints' URLs are unknown until pprof has been located.
	hasPrefix bool
	random    *rand.Rand

	tasks                     []*task
	indexTask, goroutinesTask *task
	conditions                Conditions
	process                   processEvidence
	detectors                 [len(signals)]changeDetector

	// reserve and burstReserve, the part of it that is kept for goroutine profiles, are in seconds of budget.
	reserve, burstReserve float64
	// overdraft is what the first /metrics scrape cost beyond its prediction, which no count can inform. The first
	// burst may go that far into debt, so that a large page does not delay the diagnosis.
	overdraft float64
	accruedAt time.Time

	firstResponseAt, lastResponseAt time.Time
	// nearLimitSince is when the target came near its memory limit, or zero.
	nearLimitSince time.Time
	// traceBlockedAt is when a due trace began to wait for other requests.
	traceBlockedAt time.Time
}

func newScheduler(options Options, hasPrefix bool, seed uint64) *scheduler {
	s := &scheduler{
		budget: cmp.Or(options.Budget, DefaultBudget), traceMode: options.Trace, isThorough: options.Thorough,
		hasPrefix: hasPrefix, random: rand.New(rand.NewPCG(seed, 0)), reserve: initialReserve,
	}
	for _, p := range allProbes {
		s.tasks = append(s.tasks, &task{probe: p})
	}
	s.indexTask, s.goroutinesTask = s.findTask(event.Index), s.findTask(event.Goroutines)
	return s
}

// findTask returns nil for an unknown probe.
func (s *scheduler) findTask(name event.Probe) *task {
	index := slices.IndexFunc(s.tasks, func(t *task) bool { return t.name == name })
	if index < 0 {
		return nil
	}
	return s.tasks[index]
}

func (s *scheduler) getState(now time.Time) targetState {
	heap := s.findTask(event.Heap)
	return targetState{
		Conditions: s.conditions, processEvidence: s.process, traceMode: s.traceMode,
		inStartup:             s.firstResponseAt.IsZero() || now.Sub(s.firstResponseAt) < startupDuration,
		inFirstMinute:         now.Sub(s.firstResponseAt) < time.Minute,
		hasAgent:              s.findTask(event.Agent).isWorking(),
		hasExpvar:             s.findTask(event.Expvar).isWorking(),
		hasHeapSinceNearLimit: !heap.startedAt.IsZero() && !heap.startedAt.Before(s.nearLimitSince),
	}
}

func (s *scheduler) setConditions(conditions Conditions) {
	if conditions.Run != s.conditions.Run && s.conditions.Run != 0 {
		s.resetProcess()
	}
	s.conditions = conditions
}

// setRequests replaces the requested probes. A raised request starts a burst, unless one has started recently.
func (s *scheduler) setRequests(levels map[event.Probe]requestLevel, now time.Time) {
	for _, t := range s.tasks {
		if levels[t.name] > t.request && now.Sub(t.burstStartedAt) > burstTimeout {
			t.startBurst(now)
		}
		t.request = levels[t.name]
	}
}

// resetProcess discards what may be true only of an earlier process. The budget is kept, so that a service in a crash
// loop does not get a new reserve at each restart.
func (s *scheduler) resetProcess() {
	s.process.version = versionEvidence{}
	s.process.metricsMatch = uncheckedProcess
	for _, t := range s.tasks {
		if t == s.indexTask || t.isRunning {
			continue
		}
		t.isResolved = false
		if !hasKind(t.failure, event.Busy) {
			t.failureCount = 0
		}
		if t.name == event.Cmdline || t.name == versionProbeName {
			t.startedAt = time.Time{}
		}
	}
}

// job is one request to send.
type job struct {
	task    *task
	state   targetState
	timeout time.Duration
	// prepaidCost is what has been paid for it in advance, in seconds of budget.
	prepaidCost float64
	// isManual means that the user requested it. detectOnly means that it only checks for the endpoint.
	isManual, detectOnly bool
}

// plan is what to do now, and when to plan again if nothing changes.
type plan struct {
	jobs []job
	// notices say why a probe is not running.
	notices []*event.Capture
	nextAt  time.Time
}

var (
	onDemandFailure   = newFailure(event.Skipped, "the probe is expensive, so it runs only on request", "")
	overBudgetFailure = newFailure(event.Skipped, "the probe costs more CPU than the budget has accrued",
		"Wait, or raise --budget.")
	unaffordableFailure = newFailure(event.Skipped, "the probe costs over a minute of the budget",
		"Serve /metrics or expvar, or raise --budget.")
)

func (s *scheduler) createPlan(now time.Time) plan {
	s.accrueBudget(now)
	if !s.getState(now).isNearMemoryLimit() {
		s.nearLimitSince = time.Time{}
	} else if s.nearLimitSince.IsZero() {
		s.nearLimitSince = now
		s.findTask(event.Heap).startBurst(now)
	}
	state := s.getState(now)
	p := plan{nextAt: now.Add(time.Second)}
	var activeTasks []*task
	for _, t := range s.tasks {
		if !s.hasPrerequisites(t, state, now) {
			continue
		}
		reason := s.checkAutomaticRun(t, state)
		if reason != nil && !t.isManual {
			p.withholdTask(t, reason)
			continue
		}
		activeTasks = append(activeTasks, t)
	}
	s.allocateBudget(activeTasks, state, now)
	s.dispatchJobs(&p, activeTasks, state, now)
	return p
}

func (p *plan) withholdTask(t *task, reason *event.Failure) {
	if t.isRunning {
		return
	}
	t.isResolved = true
	if t.onDemand && t.hasSucceeded && hasKind(reason, event.Skipped) {
		return // Its last capture is still valid evidence.
	}
	reason = t.addMissingHint(reason)
	hasChanged := t.markEmitted(reason)
	if hasChanged && t.name != versionProbeName {
		p.notices = append(p.notices, &event.Capture{Probe: t.name, Failure: reason})
	}
}

// prerequisiteTimeout is how long a probe waits for another that is slow to respond.
const prerequisiteTimeout = time.Second

// hasPrerequisites reports whether enough is known to decide on a probe. No expensive probe runs before the target's
// size, Go version and memory usage have had time to arrive.
func (s *scheduler) hasPrerequisites(t *task, state targetState, now time.Time) bool {
	isPeriodic := !t.onDemand
	switch {
	case t == s.indexTask, (t.name == event.Agent || t.name == event.Metrics) && !s.hasPrefix:
		return true
	case !s.indexTask.isResolved:
		return false
	case s.getOutage() != nil:
		return isPeriodic || t.isManual
	case !t.isExpensive && isPeriodic && t.name != event.Expvar:
		return true
	}
	for _, name := range []event.Probe{versionProbeName, event.Agent, event.Metrics, event.Expvar} {
		prerequisite := s.findTask(name)
		if prerequisite == t {
			return true
		}
		if prerequisite.isPending(state, now) {
			return false
		}
	}
	memStats := s.findTask(event.MemStats)
	isMemoryResolved := memStats.isResolved && !hasKind(memStats.failure, event.TimedOut)
	return state.MemoryLimit == 0 || state.MemoryUsed > 0 || t == memStats || isMemoryResolved
}

// isPending reports whether the probe's first result for this process is expected soon enough to wait for.
func (t *task) isPending(state targetState, now time.Time) bool {
	timeout := prerequisiteTimeout + 2*state.RoundTrip
	switch {
	case t.isResolved:
		return false
	case t.isRunning:
		return now.Sub(t.startedAt) < timeout
	case t.interval(state, notRequested) == infiniteInterval:
		return false
	}
	return t.startedAt.IsZero() || !t.isThrottled && t.startedAt.Add(t.desiredInterval).Sub(now) < timeout
}

// getOutage returns the index probe's failure if nothing else has responded since.
func (s *scheduler) getOutage() *event.Failure {
	if isOutage(s.indexTask.failure) && !s.lastResponseAt.After(s.indexTask.failedAt) {
		return s.indexTask.failure
	}
	return nil
}

func isOutage(failure *event.Failure) bool {
	return hasKind(failure, event.Unreachable, event.TimedOut, event.BadTLS)
}

// checkManualRun returns the reason that a probe cannot run even at the user's request, or nil.
func (s *scheduler) checkManualRun(t *task, state targetState) *event.Failure {
	index, outage := s.indexTask, s.getOutage()
	switch {
	case t == index:
		return nil
	case outage != nil && (t.name != event.RoundTrip || outage.Kind != event.TimedOut):
		return outage
	case !t.outsidePprof && !index.hasSucceeded && hasKind(index.failure, event.Denied):
		return index.failure
	case t.needsDetection(state) && hasKind(t.failure, event.Absent) && t.isResolved:
		return t.failure
	case t.guard != nil:
		return t.guard(t.specializeState(state))
	}
	return nil
}

// checkAutomaticRun returns the reason that a probe cannot run without the user's request, or nil.
func (s *scheduler) checkAutomaticRun(t *task, state targetState) *event.Failure {
	if reason := s.checkManualRun(t, state); reason != nil {
		return reason
	}
	if t.onDemand && !t.needsDetection(state) {
		if t.interval == nil || t.request == notRequested {
			return onDemandFailure
		}
		if reason := t.automaticGuard(state); reason != nil {
			return reason
		}
	}
	if t.isOptional && s.toBudgetSeconds(t.predictCPU(state)) > maxBurstReserve {
		return unaffordableFailure
	}
	return t.specializeState(state).checkPauseAndMemory(t.probe)
}

func (s *scheduler) dispatchJobs(p *plan, activeTasks []*task, state targetState, now time.Time) {
	trace := s.findTask(event.Trace)
	// A due trace briefly delays new stop-the-world requests, or it might never find a gap between them.
	isTraceWaiting := slices.Contains(activeTasks, trace) && !trace.isRunning && !trace.startedAt.IsZero() &&
		!s.getDueTime(trace, state, now).After(now)
	if !isTraceWaiting {
		s.traceBlockedAt = now
	}
	isTraceWaiting = isTraceWaiting && now.Sub(s.traceBlockedAt) < prerequisiteTimeout
	for _, t := range activeTasks {
		if t.isRunning || s.awaitsGoroutineCost(t) {
			continue
		}
		if t == s.goroutinesTask && t.startedAt.IsZero() && t.desiredInterval != infiniteInterval {
			t.startBurst(now)
		}
		dueAt := s.getDueTime(t, state, now)
		if dueAt.After(now) {
			if dueAt.Before(p.nextAt) {
				p.nextAt = dueAt
			}
			if t.isExpensive && !t.hasSucceeded && t.failure == nil && t.desiredInterval != infiniteInterval {
				p.withholdTask(t, overBudgetFailure)
			}
			continue
		}
		isStoppingWorld := slices.ContainsFunc(s.tasks, func(other *task) bool {
			return other.isRunning && other.stopsWorld
		})
		if t == trace && isStoppingWorld || t.stopsWorld && (trace.isRunning || isTraceWaiting && !t.isManual) {
			continue
		}
		p.jobs = append(p.jobs, s.startJob(t, state, now))
	}
}

// awaitsGoroutineCost reports whether a large sample must wait for the first goroutine profile, which shows how much of
// the reserve a burst needs.
func (s *scheduler) awaitsGoroutineCost(t *task) bool {
	goroutines := s.goroutinesTask
	return t != goroutines && t.isExpensive && !t.isManual && t.cost > maxRoutineWithdrawal &&
		goroutines.isRunning && !goroutines.isResolved
}

// maxHeartbeatInterval applies under any budget, or a tiny target would appear to have stopped responding.
const maxHeartbeatInterval = 3 * time.Second

// isUnbudgeted reports whether the task's next sample is taken whatever it costs.
func (s *scheduler) isUnbudgeted(t *task, state targetState) bool {
	return t.isManual || t.startedAt.IsZero() && t.isExpensive && !t.onDemand &&
		(s.isThorough || state.isNearMemoryLimit())
}

// getDueTime returns when the task may next run: once its interval has passed and its cost is covered.
func (s *scheduler) getDueTime(t *task, state targetState, now time.Time) time.Time {
	isFirst := t.startedAt.IsZero()
	switch {
	case t.isManual, t.needsDetection(state) && !t.isResolved:
		return now
	case t.desiredInterval == infiniteInterval:
		return now.Add(time.Hour)
	case isFirst && !t.isExpensive, s.isUnbudgeted(t, state):
		return now
	}
	// A microsecond of budget absorbs rounding errors.
	deficit := t.cost - t.credit - s.getAvailableReserve(t, state, now) - 1e-6
	paidAt := now
	if deficit > 0 {
		paidAt = now.Add(time.Millisecond + time.Duration(min(3600, deficit/t.jitteredRate())*float64(time.Second)))
	}
	if t == s.indexTask {
		paidAt = slices.MinFunc([]time.Time{paidAt, t.startedAt.Add(maxHeartbeatInterval)}, time.Time.Compare)
	}
	if isFirst {
		return paidAt
	}
	return slices.MaxFunc([]time.Time{paidAt, t.startedAt.Add(t.getMinDelay())}, time.Time.Compare)
}

func (s *scheduler) startJob(t *task, state targetState, now time.Time) job {
	j := job{
		task: t, state: t.specializeState(state), timeout: t.getTimeout(),
		isManual: t.isManual, detectOnly: t.interval == nil && !t.isManual,
	}
	if !j.detectOnly {
		j.timeout += 10 * t.predictCPU(state)
		if t.duration != nil {
			j.timeout += t.duration(j.state)
		}
		if !s.isUnbudgeted(t, state) {
			j.prepaidCost = t.cost
			s.chargeTask(t, t.cost)
		}
	}
	t.isRunning, t.isManual, t.startedAt = true, false, now
	t.burstRemaining = max(0, t.burstRemaining-1)
	if t.isJittered {
		t.jitter = (s.random.Float64() - 0.5) / 2
	}
	return j
}
