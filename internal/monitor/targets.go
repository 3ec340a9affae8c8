package monitor

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/probes"
)

// target has its own goroutines and connections, so one that hangs blocks no other.
type target struct {
	*probes.Prober
	// cancel and stopped belong to the prober's latest run, and are guarded by mu. cancel is nil between runs.
	cancel  context.CancelFunc
	stopped chan struct{}
	// requests and mode are what the prober was last given, and are guarded by logMu.
	requests []event.ProbeRequest
	mode     probes.SamplingMode
}

// AddTarget starts to probe a TARGET, and returns its name. It is idempotent.
func (m *Monitor) AddTarget(address string) (string, error) {
	prober, err := probes.New(address, m.options.Probes)
	if err != nil {
		return "", err
	}
	withLock(&m.logMu, func() { m.registerTarget(prober, 0) })
	return prober.Name(), nil
}

// registerTarget needs logMu, which also keeps the prober's captures back until the caller has added its settings.
func (m *Monitor) registerTarget(prober *probes.Prober, startDelay time.Duration) {
	name := prober.Name()
	if _, isKnown := m.findTarget(name); isKnown {
		return
	}
	withLock(&m.mu, func() {
		m.targets[name], m.isLive = &target{Prober: prober}, true
		m.startProber(m.targets[name], startDelay)
	})
	budget := strconv.FormatFloat(cmp.Or(m.options.Probes.Budget, probes.DefaultBudget), 'g', -1, 64)
	setting := &event.Setting{Name: event.Budget, Value: budget, Origin: "flag"}
	m.addEvent(history.Decode(event.Event{Time: time.Now(), Target: name, Setting: setting}))
}

// RemoveTarget stops probing a target. Its history stays, marked as departed.
func (m *Monitor) RemoveTarget(name string) {
	m.logMu.Lock()
	defer m.logMu.Unlock()
	t, isKnown := m.findTarget(name)
	if !isKnown {
		return
	}
	withLock(&m.mu, func() {
		t.stopProber()
		delete(m.targets, name)
	})
	departedFailure := &event.Failure{Kind: event.Departed, Message: name + " is no longer a target"}
	capture := &event.Capture{Probe: event.Index, Failure: departedFailure}
	m.addEvent(history.Decode(event.Event{Time: time.Now(), Target: name, Capture: capture}))
}

// ForgetDepartedTargets frees the history of the targets that were removed more than retention ago.
func (m *Monitor) ForgetDepartedTargets(retention time.Duration) {
	withLock(&m.logMu, func() { m.log.PruneDepartedTargets(retention) })
}

// startSpacing spreads a fleet's first requests. Sent immediately, our own backlog would look like slow targets.
const startSpacing = 20 * time.Millisecond

// startAllProbers needs mu.
func (m *Monitor) startAllProbers() {
	var delay time.Duration
	for _, t := range m.targets {
		m.startProber(t, delay)
		delay += startSpacing
	}
}

// startProber needs mu.
func (m *Monitor) startProber(t *target, delay time.Duration) {
	if m.runContext == nil || m.isPaused {
		return
	}
	t.stopProber()
	ctx, cancel := context.WithCancel(m.runContext)
	previous, stopped := t.stopped, make(chan struct{})
	t.cancel, t.stopped = cancel, stopped
	m.probers.Go(func() {
		defer close(stopped)
		if previous != nil {
			<-previous
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
			t.Run(ctx, func(e event.Event) { m.addCapture(t, e) })
		}
	})
}

func (t *target) stopProber() {
	if t.cancel != nil {
		t.cancel()
		t.cancel = nil
	}
}

// addCapture decodes on the probe's goroutine, outside any lock.
func (m *Monitor) addCapture(t *target, e event.Event) {
	decoded := history.Decode(e)
	m.logMu.Lock()
	defer m.logMu.Unlock()
	if current, _ := m.findTarget(e.Target); current != t {
		return
	}
	m.addEvent(decoded)
	if e.Capture.Probe != event.RoundTrip {
		m.updateConditions(t, m.countTargets())
	}
}

// Pause returns once every request is closed. Call it before the process is suspended: a target buffers a trace
// without limit for a reader that has stopped.
func (m *Monitor) Pause() {
	var stopSignals []chan struct{}
	withLock(&m.mu, func() {
		m.isPaused = true
		for _, t := range m.targets {
			t.stopProber()
			if t.stopped != nil {
				stopSignals = append(stopSignals, t.stopped)
			}
		}
	})
	for _, stopped := range stopSignals {
		<-stopped
	}
}

// Resume undoes Pause.
func (m *Monitor) Resume() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.isPaused {
		m.isPaused = false
		m.startAllProbers()
	}
}

func (m *Monitor) countTargets() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.targets)
}

func (m *Monitor) findTarget(name string) (*target, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t, ok := m.targets[name]
	return t, ok
}

// EstimateCost predicts what one request would cost a target.
func (m *Monitor) EstimateCost(name string, probe event.Probe) probes.Estimate {
	if t, ok := m.findTarget(name); ok {
		return t.EstimateCost(probe)
	}
	return probes.Estimate{}
}

// RequestProbe runs a probe once, outside the budget. Its capture arrives as an event. Show the Estimate first.
func (m *Monitor) RequestProbe(name string, probe event.Probe) error {
	if t, ok := m.findTarget(name); ok {
		return t.RequestProbe(probe)
	}
	return fmt.Errorf("request %s probe: %s is not a live target", probe, name)
}

// TraceRisk is the line to show before EnableTraces. It is empty when traces are already on, or are not served.
func (m *Monitor) TraceRisk(name string) string {
	if t, ok := m.findTarget(name); ok {
		return t.TraceRisk()
	}
	return ""
}

// EnableTraces turns traces on for a target, whatever its Go version.
func (m *Monitor) EnableTraces(name string) {
	if t, ok := m.findTarget(name); ok {
		t.EnableTraces()
	}
}

// Endpoint returns what a client needs to write to a live target's agent.
func (m *Monitor) Endpoint(name string) (probes.Endpoint, bool) {
	if t, ok := m.findTarget(name); ok {
		return t.Endpoint(), true
	}
	return probes.Endpoint{}, false
}

// Targets returns the names of the targets that are being probed, in the order in which they were first seen.
func (m *Monitor) Targets() []string {
	var names []string
	for _, t := range m.Now().Targets {
		if _, isKnown := m.findTarget(t.Target); isKnown {
			names = append(names, t.Target)
		}
	}
	return names
}
