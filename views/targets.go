package views

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// Select implements ui.Shell.
func (m *Model) Select(target string) {
	if _, found := m.viewContext.Incident.Target(target); found {
		m.selectedTarget = target
		m.showIncident(m.viewContext.Incident)
	}
}

func (m *Model) getSelectedIndex() int {
	return slices.IndexFunc(m.viewContext.Incident.Targets, func(t incident.Target) bool {
		return t.Target == m.selectedTarget
	})
}

func (m *Model) bindTargetKeys() []ui.Binding {
	targets := m.viewContext.Incident.Targets
	if len(targets) < 2 {
		return nil
	}
	newStepAction := func(delta int) func() {
		return func() { m.Select(targets[(m.getSelectedIndex()+delta+len(targets))%len(targets)].Target) }
	}
	return []ui.Binding{
		ui.Bind("@", "target", "choose the target", m.openTargetMenu),
		ui.Bind(".", "", "the next target", newStepAction(1)),
		ui.Bind(",", "", "the previous target", newStepAction(-1)),
	}
}

func (m *Model) openTargetMenu() {
	targets := m.viewContext.Incident.Targets
	menu := &ui.Menu{Title: "Target", OnSelect: func(i int) { m.Select(targets[i].Target) },
		Table: ui.Table{Cursor: m.getSelectedIndex()}}
	for _, t := range targets {
		description := string(t.Status().State)
		if len(t.Findings) > 0 && t.Findings[0].Severity != diagnosis.Info {
			description += ", " + string(t.Findings[0].Kind)
		}
		menu.Items = append(menu.Items,
			ui.JoinWith("  ", format.GetVerdictMark(t.Health).Line(), ui.Plain.S(t.Target), ui.Muted.S(description)))
	}
	m.viewContext.Dialog = menu
}

func (m *Model) getTargetStatus() history.Status {
	if m.viewContext.Target.Snapshot == nil {
		if gaps := m.viewContext.Incident.Gaps; len(gaps) > 0 {
			return history.Status{State: history.Refused, Failure: gaps[0].Reason()}
		}
		return history.Status{State: history.Connecting}
	}
	return m.viewContext.Target.Status()
}

// hasData reports whether the selected target has anything for screens to show.
func (m *Model) hasData() bool {
	state := m.getTargetStatus().State
	return state != history.Connecting && state != history.Refused ||
		m.playback.isFrozen && m.viewContext.Target.Snapshot != nil
}

func (m *Model) getTargetName() string {
	if m.selectedTarget == "" && len(m.config.Targets) > 0 {
		return m.config.Targets[0]
	}
	return m.selectedTarget
}

// drawConnectionStatus replaces every screen until the target has responded.
func (m *Model) drawConnectionStatus(c ui.Canvas) {
	failure := m.getTargetStatus().Failure
	if failure == nil {
		c.DrawCentered(ui.Join(ui.Muted.S("Connecting to "), ui.Strong.S(m.getTargetName()), ui.Muted.S("…")))
		return
	}
	width := min(c.W-4, 96)
	lines := append([]ui.Line{nil}, ui.Wrap(ui.Strong.S(failure.Message), width)...)
	if failure.Hint != "" {
		lines = append(append(lines, nil), ui.Wrap(ui.Plain.S(failure.Hint), width)...)
	}
	box := ui.Box{Title: format.Fail.With("Cannot observe " + m.getTargetName()), Border: ui.Red}
	if m.viewContext.IsAttached {
		box.Footnote = ui.Muted.S("retrying")
	}
	height := len(lines) + 3
	c.Sub((c.W-width-4)/2, max(0, (c.H-height)/2), width+4, height).DrawBox(box).PadSides(1).DrawLines(lines)
}

// buildBanners returns warnings about failed discovery and stale data, if any.
func (m *Model) buildBanners() (lines []ui.Line) {
	if gaps := m.viewContext.Incident.Gaps; len(gaps) > 0 && m.viewContext.Target.Snapshot != nil {
		lines = append(lines, format.Warn.With(gaps[0].Message))
	}
	// The fleet table already shows each replica's state.
	if m.getTargetStatus().State == history.Disconnected && !m.isFleetScreen() {
		lines = append(lines, m.formatStaleBanner())
	}
	return lines
}

func (m *Model) formatStaleBanner() ui.Line {
	status := m.getTargetStatus()
	if status.Failure.Departed() {
		return format.Warn.With(status.Failure.Message + "; it was last seen at " + format.Clock(status.LastSeen))
	}
	parts := []string{"No response since " + format.Clock(status.LastSeen)}
	if status.Failure != nil {
		parts[0] += ": " + status.Failure.Message
	}
	hasExited := m.viewContext.Target.Probe(event.Process).Failure != nil
	if m.viewContext.IsAttached && !m.playback.isFrozen && !hasExited {
		parts = append(parts, "Retrying")
	}
	return format.Warn.With(strings.Join(parts, ". "))
}
