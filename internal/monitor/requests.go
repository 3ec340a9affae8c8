package monitor

import (
	"maps"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
)

// SetRequests replaces the screens' requests for evidence. A request without a target applies to every target.
func (m *Monitor) SetRequests(requests []event.ProbeRequest) {
	// From a screen, these two run only through Request, after the user has confirmed their cost.
	requests = slices.DeleteFunc(slices.Clone(requests), func(request event.ProbeRequest) bool {
		return request.Probe == event.GoroutineDump || request.Probe == event.GoroutineLeak
	})
	withLock(&m.mu, func() { m.screenRequests = requests })
	m.notifyChange()
}

// forwardRequests gives each target's prober its sampling mode and its requests. It needs logMu.
func (m *Monitor) forwardRequests(current *incident.Incident) {
	m.mu.Lock()
	targets, screenRequests := maps.Clone(m.targets), m.screenRequests
	m.mu.Unlock()

	requestsByTarget := map[string][]event.ProbeRequest{}
	for _, request := range slices.Concat(screenRequests, m.log.ListProbeRequests()) {
		requestsByTarget[request.Target] = append(requestsByTarget[request.Target], request)
	}
	var replicas []replica
	for _, t := range current.Targets {
		replicas = append(replicas, replica{
			name:         t.Target,
			isResponding: targets[t.Target] != nil && t.Status().State == history.Live,
			isSelected:   hasActiveTrial(t) || slices.Contains(screenRequests, event.ProbeRequest{Target: t.Target}),
			isOutlier:    len(t.Outliers) > 0,
			hasFindings:  len(t.Findings) > 0,
			needsSamples: t.IsAwaitingSamples(),
		})
	}
	m.slots = m.slots.advanceSlots(time.Now(), replicas)
	for name, t := range targets {
		mode := m.slots.getMode(name, len(targets))
		var requests []event.ProbeRequest
		if mode != probes.CheapOnly {
			requests = slices.Concat(requestsByTarget[""], requestsByTarget[name])
		}
		if mode != t.mode {
			m.updateConditions(t, len(targets))
		}
		if !slices.Equal(requests, t.requests) {
			t.requests = requests
			t.SetRequests(requests)
		}
	}
}

// updateConditions gives a target's prober what history has derived. It needs logMu.
func (m *Monitor) updateConditions(t *target, fleetSize int) {
	t.mode = m.slots.getMode(t.Name(), fleetSize)
	t.SetConditions(deriveConditions(m.log.Snapshot(t.Name()), t.mode))
}

func hasActiveTrial(t incident.Target) bool {
	return slices.ContainsFunc(t.Changes(), func(c history.Change) bool { return c.State == event.OnTrial })
}
