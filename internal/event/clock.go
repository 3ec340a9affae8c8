package event

import "time"

// minClockStep is the smallest backward step that is corrected. Concurrent probes reorder events by less.
const minClockStep = time.Second

// LiveClock corrects live events for backward steps of the wall clock, which it measures against the monotonic
// clock. The zero value is ready to use.
type LiveClock struct {
	offset     time.Duration
	newestTime time.Time // uncorrected, with its monotonic reading
}

// Correct returns e with its times shifted by the steps so far.
func (c *LiveClock) Correct(e Event) Event { return c.correctAfter(e, e.Time.Sub(c.newestTime)) }

// correctAfter is Correct for an event that follows the newest one by elapsed on the monotonic clock.
func (c *LiveClock) correctAfter(e Event, elapsed time.Duration) Event {
	step := elapsed - e.Time.Round(0).Sub(c.newestTime.Round(0))
	switch {
	case elapsed < 0 && step <= -minClockStep:
		// The event was stamped before a step that has already been corrected.
		return e.shiftTimes(c.offset + step)
	case elapsed >= 0 && step >= minClockStep:
		c.offset += step
		e.ClockStep = step
	}
	if elapsed >= 0 {
		c.newestTime = e.Time
	}
	return e.shiftTimes(c.offset)
}

// ReplayClock corrects recorded events for backward steps that the recorder did not correct. A recording has no
// monotonic readings, so a step is recognised by a capture that precedes the same probe's previous one. The zero
// value is ready to use.
type ReplayClock struct {
	// Offset is the sum of the steps so far.
	Offset time.Duration

	newestTime time.Time
	previous   map[probeKey]time.Time
}

type probeKey struct {
	target string
	probe  Probe
}

// Correct returns e with its times shifted by the steps so far.
func (c *ReplayClock) Correct(e Event) Event {
	if e.Capture == nil {
		return e.shiftTimes(c.Offset)
	}
	if c.previous == nil {
		c.previous = map[probeKey]time.Time{}
	}
	key, correctedAt := probeKey{e.Target, e.Capture.Probe}, e.Time.Add(c.Offset)
	previous, wasSeen := c.previous[key]
	if !wasSeen {
		previous = c.newestTime.Add(-maxReordering)
	}
	if !c.newestTime.IsZero() && previous.Sub(correctedAt) >= minClockStep {
		e.ClockStep = c.newestTime.Sub(correctedAt) + time.Millisecond
		c.Offset += e.ClockStep
	}
	e = e.shiftTimes(c.Offset)
	c.previous[key] = e.Time
	if e.Time.After(c.newestTime) {
		c.newestTime = e.Time
	}
	return e
}

// maxReordering is how far a probe's first capture may precede the newest one without implying a clock step.
const maxReordering = time.Minute

func (e Event) shiftTimes(offset time.Duration) Event {
	if offset == 0 {
		return e
	}
	e.Time = e.Time.Add(offset)
	if e.Change != nil && !e.Change.Expires.IsZero() {
		e.Change = new(*e.Change)
		e.Change.Expires = e.Change.Expires.Add(offset)
	}
	return e
}
