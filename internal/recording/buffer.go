package recording

import (
	"slices"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// Buffer keeps recent events in memory, so that a recording can start in the past. It is safe for concurrent use.
type Buffer struct {
	maxAge   time.Duration
	maxBytes int

	mu           sync.Mutex
	recentEvents eventList
	// stateEvents holds the expired events that still apply, such as settings.
	stateEvents []event.Event
	// backlog holds the events that Drain has yet to return. It is nil unless a recording has been started.
	backlog      *eventList
	droppedCount int
}

type eventList struct {
	events []event.Event
	bytes  int
}

func (l *eventList) pushEvent(e event.Event) {
	l.events, l.bytes = append(l.events, e), l.bytes+e.Size()
}

func (l *eventList) pop() event.Event {
	first := l.events[0]
	l.events[0] = event.Event{} // The array would otherwise keep the body alive.
	l.events, l.bytes = l.events[1:], l.bytes-first.Size()
	return first
}

// NewBuffer returns a buffer of the last maxAge of events. It and a recording's backlog each hold up to maxBytes.
func NewBuffer(maxAge time.Duration, maxBytes int) *Buffer {
	return &Buffer{maxAge: maxAge, maxBytes: maxBytes}
}

// Add appends e, which must not be modified afterwards.
func (b *Buffer) Add(e event.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recentEvents.pushEvent(e)
	for len(b.recentEvents.events) > 0 {
		isExpired := e.Time.Sub(b.recentEvents.events[0].Time) > b.maxAge
		if !isExpired && b.recentEvents.bytes <= b.maxBytes {
			break
		}
		if !isExpired {
			b.droppedCount++
		}
		b.stateEvents = updateState(b.stateEvents, b.recentEvents.pop())
	}
	switch {
	case b.backlog == nil:
	case b.backlog.bytes > b.maxBytes && e.Capture != nil:
		b.droppedCount++
	default:
		b.backlog.pushEvent(e)
	}
}

// updateState returns the events that still apply after e.
func updateState(state []event.Event, e event.Event) []event.Event {
	switch {
	case e.Capture != nil && e.Capture.Failure.Departed():
		return slices.DeleteFunc(state, func(old event.Event) bool { return old.Target == e.Target })
	case e.Listing != nil || !isStateEvent(e):
		return state
	}
	return append(slices.DeleteFunc(state, func(old event.Event) bool { return isSuperseding(e, old) }), e)
}

// StartBacklog makes Drain return the state at since, then every event from that time on.
func (b *Buffer) StartBacklog(since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state, events := slices.Clone(b.stateEvents), b.recentEvents.events
	for len(events) > 1 && events[0].Time.Before(since) {
		state, events = updateState(state, events[0]), events[1:]
	}
	b.backlog = &eventList{}
	for _, e := range state {
		// With its own time, which may be weeks ago, it would lengthen the incident.
		if len(events) > 0 {
			e.Time, e.ClockStep = events[0].Time, 0
		}
		b.backlog.pushEvent(e)
	}
	for _, e := range events {
		b.backlog.pushEvent(e)
	}
}

// StopBacklog discards the events that have not been drained.
func (b *Buffer) StopBacklog() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backlog = nil
}

// Drain writes the backlog to r. After a write error, the rest stays in the backlog.
func (b *Buffer) Drain(r *Recorder) error {
	for {
		if err := r.Flush(); err != nil {
			return err
		}
		batch := b.takeBatch()
		if len(batch) == 0 {
			return nil
		}
		for _, e := range batch {
			r.Add(e)
		}
	}
}

func (b *Buffer) takeBatch() []event.Event {
	b.mu.Lock()
	defer b.mu.Unlock()
	var batch eventList
	for b.backlog != nil && len(b.backlog.events) > 0 && batch.bytes < targetMemberSize {
		batch.pushEvent(b.backlog.pop())
	}
	return batch.events
}

// CountDropped returns the number of events that were discarded early to stay within maxBytes.
func (b *Buffer) CountDropped() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.droppedCount
}
