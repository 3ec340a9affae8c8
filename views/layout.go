package views

import (
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// Below this size the screens would be all border, so the app shows the verdict alone.
const minWidth, minHeight = 40, 10

func (m *Model) drawFrame(c ui.Canvas) {
	if c.W < minWidth || c.H < minHeight {
		m.drawMinimalView(c)
		return
	}
	body := c.Sub(0, 2, c.W, c.H-3)
	for _, banner := range m.buildBanners() {
		body.PadSides(1).DrawLine(0, 0, banner)
		_, body = body.SplitTop(1)
	}
	if m.hasTimeBar() {
		m.drawTimeBar(body.Row(body.H - 1).PadSides(1))
		body, _ = body.SplitTop(body.H - 1)
	}
	if m.hasData() || m.isFleetScreen() {
		m.tabs.getCurrentScreen().Draw(body, m.viewContext)
	} else {
		m.drawConnectionStatus(body)
	}
	// These come after the screen, which may have selected another target.
	m.drawHeader(c.Row(0).PadSides(1))
	m.drawTabs(c.Row(1))
	if m.viewContext.Dialog != nil {
		m.viewContext.Dialog.Draw(body, m.viewContext)
	}
	m.drawFooter(c.Row(c.H - 1).PadSides(1))
	m.drawNotice(body)
}

func (m *Model) drawMinimalView(c ui.Canvas) {
	lines := []ui.Line{ui.JoinWith(" ", format.GetVerdictMark(m.viewContext.Target.Health).Line(), m.formatState(),
		ui.Strong.S(m.getTargetName()))}
	if findings := m.viewContext.Target.Findings; len(findings) > 0 {
		lines = append(lines, ui.Wrap(ui.Plain.S(findings[0].Summary), c.W)...)
	}
	if m.viewContext.Dialog != nil {
		m.viewContext.Dialog.Draw(c, m.viewContext)
		return
	}
	c.DrawLines(append(lines, ui.Wrap(ui.Muted.F("Screens need %dx%d", minWidth, minHeight), c.W)...))
}

// drawHeader omits the lowest-priority fields until the rest fit.
func (m *Model) drawHeader(c ui.Canvas) {
	appName, name := ui.Key.S("workbench"), ui.Strong.S(m.getTargetName())
	var version, sources ui.Line
	if t := m.viewContext.Target; t.Snapshot != nil {
		version, sources = ui.Muted.S(t.GoVersion()), ui.Muted.S(strings.Join(m.listSources(), "+"))
	}
	if n := len(m.viewContext.Incident.Targets); n > 1 {
		name = ui.Join(name, ui.Muted.S(" "+strconv.Itoa(m.getSelectedIndex()+1)+"/"+strconv.Itoa(n)))
	}
	baselineLabel, state, recordingLabel, costLabel := m.formatBaselineCaption(), m.formatState(), m.formatRecording(),
		m.formatCost()
	formatLeft := func() ui.Line { return ui.JoinWith("  ", appName, name, version, sources) }
	formatRight := func() ui.Line { return ui.JoinWith("  ", baselineLabel, state, recordingLabel, costLabel) }
	for _, part := range []*ui.Line{&appName, &sources, &version, &recordingLabel, &costLabel} {
		if formatLeft().Width()+formatRight().Width()+2 > c.W {
			*part = nil
		}
	}
	c.Sub(0, 0, c.DrawRightAligned(0, formatRight())-1, 1).DrawLine(0, 0, formatLeft())
}

func (m *Model) listSources() []string {
	sources := m.viewContext.Target.AvailableEndpoints()
	if m.viewContext.Target.Probe(event.Trace).IsSucceeding() {
		sources = append(sources, "trace")
	}
	return sources
}

func (m *Model) formatState() ui.Line {
	s, status := m.viewContext, m.getTargetStatus()
	switch {
	case m.playback.isRewound:
		return ui.Accent.Bold().S("◀ rewound " + format.Duration(s.NewestIncident.End.Sub(m.getDisplayedTime())) +
			" to " +
			format.Clock(m.getDisplayedTime()))
	case m.playback.isFrozen:
		return ui.Accent.Bold().S("‖ frozen at " + format.Clock(m.getDisplayedTime()))
	case status.State == history.Files:
		return ui.Muted.S("■ files")
	case !s.IsAttached:
		return ui.Muted.S("■ recording of " + s.Incident.End.Local().Format("Jan 2 15:04"))
	case status.State == history.Live && s.Target.IsLoadBalanced():
		return ui.Warn.Bold().S("● several processes")
	case status.State == history.Live:
		return ui.Good.S("● live")
	case status.State == history.Disconnected:
		return ui.Warn.Bold().S("◌ stale " + format.Duration(s.Incident.At.Sub(status.LastSeen)))
	case status.State == history.Refused:
		return format.Fail.With("refused")
	}
	return ui.Muted.S("◌ connecting")
}

func (m *Model) formatRecording() ui.Line {
	duration := format.Duration(m.viewContext.NewestIncident.End.Sub(m.viewContext.NewestIncident.Start))
	switch {
	case m.recording.Err != nil:
		return format.Fail.With("not recording")
	case m.recording.IsSaved:
		return ui.Muted.S("saved " + duration)
	case m.recording.IsEnabled && m.hasData():
		return ui.Muted.S("rec " + duration)
	}
	return nil
}

// formatCost is the estimate of what observing takes from the target.
func (m *Model) formatCost() ui.Line {
	t := m.viewContext.Target
	if t.Snapshot == nil {
		return nil
	}
	costLabel, ok := t.Current(history.ObserverCPU)
	if !ok {
		return nil
	}
	if capacity, isKnown := t.Capacity(); isKnown {
		return ui.Muted.S("cost ~" + units.Ratio.Format(costLabel.Value/capacity.Value))
	}
	return ui.Muted.S("cost ~" + units.Ratio.Format(costLabel.Value) + " of a core")
}

// drawTabs also keeps the verdict in view on every screen, where space permits.
func (m *Model) drawTabs(c ui.Canvas) {
	_, verdictCanvas := c.PadSides(1).SplitLeft(m.tabs.drawTabs(c, m.viewContext))
	health, findings := m.viewContext.Target.Health, m.viewContext.Target.Findings
	if m.isFleetScreen() {
		health, findings = m.viewContext.Incident.Health, m.viewContext.Incident.Findings
	} else if !m.hasData() {
		return
	}
	verdict := format.GetVerdictMark(health)
	labelVariants := []ui.Line{verdict.With(string(health)), verdict.Line()}
	if len(findings) > 0 && verdict.AlertColor() != 0 &&
		format.GetSeverityMark(findings[0].Severity).AlertColor() != 0 {
		labelVariants = slices.Insert(labelVariants, 0, verdict.With(string(findings[0].Kind)))
	}
	if i := slices.IndexFunc(labelVariants,
		func(label ui.Line) bool { return label.Width() <= verdictCanvas.W }); i >= 0 {
		verdictCanvas.DrawRightAligned(0, labelVariants[i])
	}
}

// drawFooter reserves the right end for the palette, help and quit.
func (m *Model) drawFooter(c ui.Canvas) {
	if m.viewContext.Dialog != nil {
		ui.DrawHints(c, ui.RemoveShadowed(m.viewContext.DialogKeys()))
		return
	}
	keys := ui.RemoveShadowed(m.listBindings())
	isFixed := func(b ui.Binding) bool { return slices.Contains([]string{paletteKey, "?", "q"}, b.Keys[0]) }
	fixedBindings := slices.DeleteFunc(slices.Clone(keys), func(b ui.Binding) bool { return !isFixed(b) })
	hintCanvas, fixedHintCanvas := c.SplitLeft(c.W - len(": commands  ? help  q quit"))
	ui.DrawHints(fixedHintCanvas, fixedBindings)
	ui.DrawHints(hintCanvas.Sub(0, 0, hintCanvas.W-2, 1), slices.DeleteFunc(keys, isFixed))
}
