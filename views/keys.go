package views

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func (m *Model) handleKey(key tea.KeyPressMsg) {
	m.viewContext.Notice = nil
	if !ui.DispatchKey(m.bindProcessKeys(), key.String()) {
		m.viewContext.HandleInput(key, m.listBindings)
	}
}

// listBindings lists every binding that applies now, in order of precedence.
func (m *Model) listBindings() []ui.Binding {
	return slices.Concat(m.bindScreenKeys(), m.bindShellKeys())
}

// listEffectiveBindings returns the bindings of the current screen and the global ones, without shadowed keys.
func (m *Model) listEffectiveBindings() (screenBindings, globalBindings []ui.Binding) {
	screenBindings = ui.RemoveShadowed(m.bindScreenKeys())
	allBindings := ui.RemoveShadowed(slices.Concat(screenBindings, m.bindShellKeys(), m.bindProcessKeys()))
	return screenBindings, allBindings[len(screenBindings):]
}

func (m *Model) bindScreenKeys() []ui.Binding {
	if !m.hasData() && !m.isFleetScreen() {
		return nil
	}
	return m.tabs.getCurrentScreen().Keys(m.viewContext)
}

func (m *Model) bindShellKeys() []ui.Binding {
	paletteBinding := ui.Bind(paletteKey, "commands", "search screens, actions, findings and endpoints", m.openPalette)
	keys := append([]ui.Binding{paletteBinding}, m.tabs.listBindings(m.viewContext)...)
	switch {
	case m.hasData() && m.playback.isFrozen:
		keys = slices.Concat(keys, m.bindPlaybackKeys(), m.bindTargetKeys(), m.bindIncidentKeys())
	case m.hasData() || m.isFleetScreen():
		keys = slices.Concat(keys, m.bindTargetKeys(), m.bindIncidentKeys(), m.bindPlaybackKeys())
	default:
		keys = append(keys, m.bindTargetKeys()...)
	}
	return append(keys, ui.Bind("?", "help", "show the help", m.showHelp), ui.Bind("q", "quit", "quit", m.quit))
}

// bindProcessKeys work everywhere, even in a prompt.
func (m *Model) bindProcessKeys() []ui.Binding {
	return []ui.Binding{
		ui.Bind("ctrl+c", "", "quit from anywhere", m.quit),
		ui.Bind("ctrl+z", "", "suspend, after closing every request", func() {
			ui.Execute(m.viewContext, command.Pause{}, func(command.Nothing) { m.queueCommand(tea.Suspend) })
		}),
		ui.Bind("ctrl+l", "", "draw the screen again", func() { m.queueCommand(tea.ClearScreen) }),
	}
}

func (m *Model) quit() { m.queueCommand(tea.Quit) }

func (m *Model) bindIncidentKeys() []ui.Binding {
	s := m.viewContext
	keys := []ui.Binding{
		ui.Bind("e", "export", "export the report", func() { m.openExportDialog(false) }),
		ui.Bind("c", "", "copy a summary for chat", func() {
			ui.Execute(s, command.Summarize{Incident: s.Incident}, func(text string) { m.Copy("the summary", text) })
		}),
	}
	if m.recording.IsEnabled {
		keys = append(keys, ui.Bind("s", "", "save the recording permanently", func() {
			ui.Execute(s, command.SaveRecording{}, func(path string) {
				s.ShowSuccess("Recording continues in " + path)
			})
		}))
	}
	if s.IsAttached && !s.Target.Probe(event.Trace).IsSucceeding() {
		keys = append(keys, ui.Bind("t", "", "turn on execution traces", m.confirmTraces))
	}
	return keys
}

// Copy implements ui.Shell. Not every terminal lets a program set the clipboard, and none says so, hence
// the offer of a file.
func (m *Model) Copy(description, text string) {
	s := m.viewContext
	text = sanitize.Text(text)
	m.queueCommand(tea.SetClipboard(text))
	body := []ui.Line{ui.Muted.S("If your terminal does not allow that, write it to a file."), nil, ui.Plain.S(text)}
	s.Dialog = &ui.Choice{Title: "Sent " + description + " to the clipboard", Body: body, CloseLabel: "close",
		Options: []ui.Binding{
			ui.Bind("enter q", "", "", func() {}),
			ui.Bind("w", "write to a file", "", func() {
				ui.Execute(s, command.SaveFile{Name: "workbench-copy.txt", Data: []byte(text)}, func(path string) {
					s.ShowSuccess("Wrote " + path)
				})
			}),
		}}
}

func (m *Model) confirmTraces() {
	s, target := m.viewContext, m.selectedTarget
	ui.Execute(s, command.GetTraceRisk{Target: target}, func(risk string) {
		if risk == "" {
			s.Notice = ui.JoinWith(": ",
				append([]ui.Line{ui.Plain.S("Traces")}, format.ExplainMissingData(s, event.Trace)...)...)
			return
		}
		body := []ui.Line{format.Warn.With(strings.ToUpper(risk[:1]) + risk[1:] + "."), nil,
			ui.Plain.S("Traces show every wait for a processor, and who waited behind whom.")}
		s.Confirm("Trace "+target+"?", body, "turn on", func() {
			ui.Execute(s, command.EnableTraces{Target: target}, func(command.Nothing) {
				s.ShowSuccess("Traces are on")
			})
		})
	})
}

func (m *Model) openExportDialog(shouldRedact bool) {
	s := m.viewContext
	body := []ui.Line{ui.Plain.S("The report goes to a new file in this directory."), nil}
	if m.playback.isFrozen {
		body[0] = ui.Join(body[0], ui.Warn.S(" It shows "+format.Clock(s.Incident.At)+", the moment on screen."))
	}
	var options []ui.Binding
	for _, exportFormat := range []struct{ keys, name, flag, description string }{
		{"m enter", "Markdown", "md", "for an issue or a postmortem"},
		{"h", "HTML", "html", "one page, with charts and flame graphs"},
		{"j", "JSON", "json", "for programs"},
	} {
		option := ui.Bind(exportFormat.keys, exportFormat.name, "", func() {
			ui.Execute(s, command.Export{Incident: s.Incident, Format: exportFormat.flag, Redact: shouldRedact},
				func(path string) { s.ShowSuccess("Wrote " + path) })
		})
		options = append(options, option)
		body = append(body, ui.Join(ui.Key.S(option.Keys[0]), ui.Plain.F("  %-10s", exportFormat.name),
			ui.Muted.S(exportFormat.description)))
	}
	checkbox := map[bool]string{false: "[ ]", true: "[x]"}[shouldRedact]
	body = append(body, nil,
		ui.Join(ui.Key.S("r"), ui.Plain.S("  "+checkbox+" Redact "), ui.Muted.S("host names, paths and label values")))
	options = append(options, ui.Bind("r", "redact", "", func() { m.openExportDialog(!shouldRedact) }))
	s.Dialog = &ui.Choice{Title: "Export", Body: body, Options: options}
}
