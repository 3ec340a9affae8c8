package probes

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// task is the scheduling state of one probe on one target.
type task struct {
	*probe
	isRunning bool
	// isManual is set from a user's request until it is sent.
	isManual bool
	// request is the level at which diagnosis or a screen requests the probe.
	request requestLevel

	// burstRemaining counts the samples left in the burst that began at burstStartedAt.
	burstRemaining int
	burstStartedAt time.Time
	// followUpUntil is when the priority that a signal gave the probe ends.
	followUpUntil time.Time

	// cost is the next sample's, and credit is what the task has saved for it, in seconds of budget.
	cost, credit float64
	// rate is the credit earned per second. It is throttled if it cannot pay for desiredInterval.
	rate            float64
	isThrottled     bool
	desiredInterval time.Duration
	// jitter is the relative deviation of the next interval.
	jitter float64

	startedAt time.Time
	// isResolved is set once the probe has been attempted or withheld for the current process.
	isResolved   bool
	hasSucceeded bool
	// failure is the last attempt's, failedAt is that attempt's start, and failureCount counts consecutive failures.
	failure      *event.Failure
	failedAt     time.Time
	failureCount int
	// emittedFailure suppresses the repetition of an unchanged failure.
	emittedFailure *event.Failure

	responseBytes, recordedBytes int64
	// slowdowns holds the ratio of measured to predicted cost for the last few requests.
	slowdowns []float64
}

func (t *task) isWorking() bool { return t.hasSucceeded && t.failure == nil }

// needsDetection reports whether the endpoint must be searched for. The agent serves every such endpoint.
func (t *task) needsDetection(s targetState) bool { return t.detect != nil && !s.hasAgent }

// specializeState adds what the task knows of its own responses to the target's state.
func (t *task) specializeState(s targetState) targetState {
	s.lastResponseBytes = t.responseBytes
	return s
}

const (
	// burstTimeout drops the samples of a burst that the reserve could not pay for in time.
	burstTimeout = 15 * time.Second
	// followUpDuration is long enough for a very large target to afford further samples after a burst.
	followUpDuration = time.Minute
)

// startBurst lets the next few samples draw on the whole reserve. A burst that is in progress is not extended.
func (t *task) startBurst(now time.Time) {
	if t.pendingBurst(now) == 0 {
		t.burstRemaining, t.burstStartedAt = max(1, t.burstSize), now
	}
}

func (t *task) pendingBurst(now time.Time) int {
	if now.Sub(t.burstStartedAt) > burstTimeout {
		return 0
	}
	return t.burstRemaining
}

// requestLevel combines explicit requests with the priority that follows a signal.
func (t *task) requestLevel(now time.Time) requestLevel {
	if t.pendingBurst(now) > 0 || now.Before(t.followUpUntil) {
		return max(t.request, requested)
	}
	return t.request
}

const (
	maxSlowdownSamples = 16
	// One wrong ratio lasts for maxSlowdownSamples requests, so an expensive probe's estimate is lowered only a little.
	minSlowdown, minExpensiveSlowdown = 0.2, 0.6
	// samplesPerSlowdown is the number of samples needed for each multiple of the estimate.
	samplesPerSlowdown = 4
)

// getSlowdown returns the factor that corrects the probe's estimate: the lowest recent ratio, which other work
// disturbed least. A request cannot use more CPU than its duration, so one short request is proof. A long one may only
// have waited for a CPU, so the factor rises gradually, or a moment of contention would suspend sampling.
func (t *task) getSlowdown() float64 {
	if len(t.slowdowns) == 0 {
		return 1
	}
	maxSlowdown := max(1, float64(len(t.slowdowns))/samplesPerSlowdown)
	slowdown := max(minSlowdown, slices.Min(t.slowdowns))
	if t.isExpensive {
		slowdown = max(minExpensiveSlowdown, slowdown)
	}
	return min(maxSlowdown, slowdown)
}

// predictCPU returns what the next request will cost the target.
func (t *task) predictCPU(s targetState) time.Duration {
	if hasKind(t.failure, event.Absent, event.Denied, event.Disabled, event.Busy) && t.responseBytes < mebibyte {
		return trivialRequestCPU
	}
	estimate := t.estimate(t.specializeState(s))
	estimate.CPU = time.Duration(float64(estimate.CPU) * t.getSlowdown())
	return estimate.CPU + s.estimateExtraGC(estimate.Memory)
}

// recordSlowdown compares a request's duration, plus the GC work that it causes, with its estimate. It skips a
// request whose duration is mostly network or queueing delay, unless even that duration is below the estimate.
func (t *task) recordSlowdown(s targetState, elapsed time.Duration) {
	const minElapsed = 5 * time.Millisecond
	estimate := t.estimate(t.specializeState(s))
	measuredDuration := elapsed + estimateIndirectGC(estimate)
	switch {
	case t.duration == nil && elapsed >= minElapsed && elapsed >= 4*s.RoundTrip:
		measuredDuration -= s.RoundTrip
	case t.duration != nil || measuredDuration >= estimate.CPU || estimate.CPU < minElapsed:
		t.slowdowns = t.slowdowns[min(1, len(t.slowdowns)):]
		return
	}
	t.slowdowns = append(t.slowdowns, float64(measuredDuration)/float64(estimate.CPU))
	t.slowdowns = t.slowdowns[max(0, len(t.slowdowns)-maxSlowdownSamples):]
}

// estimateIndirectGC returns the GC work that a request's allocations cause on other threads. Scanning stacks makes it
// about twice the time to mark as many bytes of heap.
func estimateIndirectGC(estimate Estimate) time.Duration {
	return 2 * estimateMarkTime(estimate.Memory)
}

const (
	// defaultByteRate and maxSizeInterval make large routine captures less frequent, to keep recordings small.
	defaultByteRate = 8 * kibibyte
	maxSizeInterval = 30 * time.Second
	// cheapOnlyInterval applies to the cheap probes of a replica between its slots.
	cheapOnlyInterval = 2 * time.Second
)

// chooseInterval returns the interval at which the probe would run if the budget were unlimited.
func (t *task) chooseInterval(s targetState, now time.Time) time.Duration {
	if t.interval == nil {
		return infiniteInterval
	}
	level := t.requestLevel(now)
	interval := t.interval(t.specializeState(s), level)
	switch {
	case s.SamplingMode == CheapOnly && !t.isExpensive:
		return max(interval, cheapOnlyInterval)
	case s.SamplingMode == CheapOnly && t.request == notRequested:
		return infiniteInterval
	case !t.isExpensive, interval == infiniteInterval, level > notRequested, s.inStartup, s.SamplingMode == InSlot:
		return interval
	}
	sizeInterval := time.Duration(t.recordedBytes) * time.Second / time.Duration(cmp.Or(t.byteRate, defaultByteRate))
	interval = max(interval, min(maxSizeInterval, sizeInterval))
	if s.RoundTrip >= slowRoundTrip && !t.isEssential {
		return 3 * interval
	}
	return interval
}

func (t *task) newClaim(now time.Time) claim {
	c := claim{task: t, rate: t.cost / t.desiredInterval.Seconds(), value: cmp.Or(t.value, 1)}
	if t.requestLevel(now) > notRequested {
		c.value *= 2
	}
	return c
}

// jitteredRate spreads the samples of a throttled task as jitter does for an unthrottled one.
func (t *task) jitteredRate() float64 { return t.rate / (1 + t.jitter) }

// getMinDelay returns the shortest time from the last attempt to the next, whatever the budget allows.
func (t *task) getMinDelay() time.Duration {
	switch {
	case t.failureCount == 0:
		return t.desiredInterval + time.Duration(t.jitter*float64(t.desiredInterval))
	case t.name == event.Cmdline, t.name == versionProbeName:
		return t.getRetryDelay()
	}
	return max(t.desiredInterval, t.getRetryDelay())
}

func (t *task) getRetryDelay() time.Duration {
	backOff := func(initialDelay, maximum time.Duration) time.Duration {
		return min(maximum, initialDelay<<min(t.failureCount-1, 10))
	}
	switch {
	case (t.name == event.Index || t.name == event.RoundTrip) && hasKind(t.failure, event.Unreachable, event.TimedOut):
		return time.Second
	case t.name == event.Index:
		return backOff(time.Second, 10*time.Second)
	case hasKind(t.failure, event.Disabled):
		return 0
	case hasKind(t.failure, event.Busy) && t.name == event.CPU:
		// Not a multiple of 10 s, or every retry would collide with a profiler that has our own interval.
		return backOff(25*time.Second, 5*time.Minute+5*time.Second)
	case hasKind(t.failure, event.Busy):
		return backOff(3*time.Second, 5*time.Minute)
	case hasKind(t.failure, event.Absent, event.Denied) && !t.hasSucceeded:
		// Each attempt adds a line to the service's log.
		return backOff(time.Minute, 10*time.Minute)
	case hasKind(t.failure, event.TimedOut) && t.isExpensive:
		// The target may still be serving the last request.
		return t.getTimeout() + backOff(time.Second, time.Minute)
	}
	return backOff(time.Second, time.Minute)
}

// getTimeout returns how long a response may take beyond the request's expected duration. It grows after timeouts,
// so that a very slow target is eventually observed.
func (t *task) getTimeout() time.Duration {
	timeout := 10 * time.Second
	switch {
	case t.name == event.RoundTrip:
		return 2 * time.Second
	case t.name == event.Index, t.name == event.Trace:
		timeout = 5 * time.Second
	case t.onDemand:
		timeout = 30 * time.Second
	}
	if hasKind(t.failure, event.TimedOut) {
		return timeout * time.Duration(1+min(t.failureCount, 3))
	}
	return timeout
}

// markEmitted records failure as emitted, and reports whether it differs from the previous one. Success always does.
func (t *task) markEmitted(failure *event.Failure) (hasChanged bool) {
	isRepeated := failure != nil && t.emittedFailure != nil && *failure == *t.emittedFailure
	t.emittedFailure = failure
	return !isRepeated
}

// addMissingHint explains what a missing endpoint would provide. One that has succeeded is malformed, not missing.
func (t *task) addMissingHint(failure *event.Failure) *event.Failure {
	switch {
	case !hasKind(failure, event.Absent):
		return failure
	case t.hasSucceeded:
		return newFailure(event.Malformed, failure.Message, "")
	}
	return newFailure(event.Absent, failure.Message, cmp.Or(failure.Hint, t.missingHint))
}
