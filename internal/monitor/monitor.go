// Package monitor is the loop that every command and the app use. It runs the probes of a set of targets, passes their
// events to the incident's log and to a recorder, and passes requests for evidence back to the probes.
package monitor

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
)

// Options configures a monitor. The zero value has the defaults.
type Options struct {
	Probes probes.Options
	// Thorough takes one of every safe profile of each target at the start, whatever CPU that costs it.
	Thorough bool
	// Sink gets every event, with its Run set, in the order evaluated. It must return quickly and must not call the
	// monitor.
	Sink func(event.Event)
	// Log is an incident to continue, such as a recording's. The monitor takes ownership of it.
	Log *incident.Log
}

// Monitor follows one incident. Its methods are safe for concurrent use.
type Monitor struct {
	options Options
	updates chan *incident.Incident
	changed chan struct{}

	// logMu is held while diagnosis runs. Acquire it before mu.
	logMu sync.Mutex
	log   *incident.Log
	clock event.LiveClock
	slots slotSchedule

	// mu is held only briefly, so that the methods that the screens call never wait for diagnosis.
	mu      sync.Mutex
	targets map[string]*target
	isLive  bool
	// runContext is nil unless Run is running.
	runContext     context.Context
	isPaused       bool
	screenRequests []event.ProbeRequest
	// probers counts the targets' goroutines, including those that are being stopped.
	probers sync.WaitGroup
}

// New returns a monitor with no targets.
func New(o Options) *Monitor {
	o.Probes.Thorough = o.Probes.Thorough || o.Thorough
	if o.Log == nil {
		o.Log = incident.NewLog()
	}
	return &Monitor{
		options: o, log: o.Log, targets: map[string]*target{},
		updates: make(chan *incident.Incident, 1), changed: make(chan struct{}, 1),
	}
}

// updateInterval is as often as a person can read a changing number.
const updateInterval = 250 * time.Millisecond

// Run probes the targets until ctx ends, and returns once every request is closed.
func (m *Monitor) Run(ctx context.Context) {
	withLock(&m.mu, func() {
		m.runContext = ctx
		m.startAllProbers()
	})
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-m.changed:
			withLock(&m.logMu, func() { m.forwardRequests(m.publishIncident()) })
		}
		select {
		case <-ctx.Done():
		case <-time.After(updateInterval):
		}
	}
	withLock(&m.mu, func() { m.runContext = nil })
	m.probers.Wait()
}

func withLock(mutex *sync.Mutex, action func()) {
	mutex.Lock()
	defer mutex.Unlock()
	action()
}

// Updates delivers the incident as it changes. A slow reader gets only the newest.
func (m *Monitor) Updates() <-chan *incident.Incident { return m.updates }

// publishIncident needs logMu.
func (m *Monitor) publishIncident() *incident.Incident {
	current := m.log.Now()
	select {
	case <-m.updates:
	default:
	}
	m.updates <- current
	return current
}

// Now returns the incident as of its newest event. It waits for a diagnosis pass that is in progress.
func (m *Monitor) Now() *incident.Incident {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	return m.log.Now()
}

// At returns the incident as of an earlier time. It waits for a diagnosis pass that is in progress.
func (m *Monitor) At(t time.Time) *incident.Incident {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	return m.log.At(t)
}

// SetBaseline compares the incident so far with base, for every later incident that the monitor returns.
func (m *Monitor) SetBaseline(base *incident.Incident) {
	withLock(&m.logMu, func() { m.log.SetBaseline(base) })
}

// IsLive reports whether the monitor has been given a target, and not only files or a recording.
func (m *Monitor) IsLive() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.isLive
}

// SubmitEvent adds a response, a note, a setting or a change. An event with a zero Time gets the current time, which
// for files and recordings is their end.
func (m *Monitor) SubmitEvent(e event.Event) {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	switch {
	case !e.Time.IsZero():
	case m.IsLive():
		e.Time = time.Now()
	default:
		e.Time = m.log.Now().End
	}
	m.addEvent(history.Decode(e))
	m.publishIncident()
}

// AddEvents adds the events of files or a recording, in order, decoding several at a time.
func (m *Monitor) AddEvents(events iter.Seq[event.Event]) {
	for decoded := range history.DecodeAll(events) {
		withLock(&m.logMu, func() { m.addEvent(decoded) })
	}
	withLock(&m.logMu, func() { m.publishIncident() })
}

// addEvent needs logMu. It runs diagnosis if a pass is due.
func (m *Monitor) addEvent(decoded history.Decoded) {
	decoded.Event = m.clock.Correct(decoded.Event)
	e := m.log.Add(decoded)
	if m.options.Sink != nil {
		m.options.Sink(e)
	}
	m.notifyChange()
}

func (m *Monitor) notifyChange() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}
