package views

import (
	"context"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

// refreshingBackend updates the screen after the commands whose effect must be visible at once, even when frozen.
type refreshingBackend struct {
	command.Backend
	model *Model
}

func (b refreshingBackend) Submit(ctx context.Context, cmd command.Submit) (command.Nothing, error) {
	result, err := b.Backend.Submit(ctx, cmd)
	if err == nil {
		b.model.viewContext.Post(b.model.refreshIncident)
	}
	return result, err
}

func (b refreshingBackend) Capture(ctx context.Context, cmd command.Capture) (command.Nothing, error) {
	result, err := b.Backend.Capture(ctx, cmd)
	if err == nil {
		b.model.viewContext.Post(b.model.resumeLive)
	}
	return result, err
}

// probeRequestState holds the last probe requests sent to the monitor. At most one command is in flight, to
// preserve order.
type probeRequestState struct {
	requests  []event.ProbeRequest
	isSending bool
}

func (m *Model) sendProbeRequests() {
	if !m.viewContext.IsAttached || m.probeRequests.isSending {
		return
	}
	var requests []event.ProbeRequest
	if requester, ok := m.tabs.getCurrentScreen().(ui.ProbeRequester); ok && m.hasData() && !m.playback.isFrozen {
		requests = requester.ListProbeRequests(m.viewContext)
	}
	if len(m.viewContext.Incident.Targets) > 1 {
		requests = append(requests, event.ProbeRequest{Target: m.selectedTarget})
	}
	if !slices.Equal(requests, m.probeRequests.requests) {
		m.probeRequests = probeRequestState{requests, true}
		ui.ExecuteWithError(m.viewContext, command.RequestProbes{Requests: requests}, func(command.Nothing, error) {
			m.probeRequests.isSending = false
		})
	}
}
