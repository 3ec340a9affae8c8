package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// help lists the keys that applied when it was opened.
type help struct {
	screenLines, globalLines []ui.Line
	pager                    ui.Pager
}

func (m *Model) showHelp() {
	screenBindings, globalBindings := m.listEffectiveBindings()
	m.viewContext.Dialog = &help{
		screenLines: buildHelpSection(m.tabs.getCurrentScreen().Name(), screenBindings),
		globalLines: buildHelpSection("Everywhere", globalBindings),
	}
}

func buildHelpSection(title string, bindings []ui.Binding) []ui.Line {
	lines := []ui.Line{ui.Accent.Bold().S(title)}
	for _, b := range bindings {
		names := make([]string, min(2, len(b.Keys)))
		for i := range names {
			names[i] = ui.FormatKey(b.Keys[i])
		}
		if len(names) > 1 && ui.Width(names[0]+names[1]) > 8 {
			names = names[:1]
		}
		if text := cmp.Or(b.Help, b.Label); text != "" {
			lines = append(lines, ui.Join(ui.Key.F("%-10s", strings.Join(names, " ")), ui.Plain.S(text)))
		}
	}
	return append(lines, nil)
}

func buildSymbolLegend() []ui.Line {
	return []ui.Line{
		ui.Accent.Bold().S("Symbols"),
		ui.JoinWith("  ", format.Pass.With("pass"), format.Warn.With("warn"), format.Fail.With("fail"),
			format.Info.With("note")),
		ui.JoinWith("  ", format.Unknown.With("unknown"), format.Manual.With("for you to answer"),
			format.Waived.With("waived")),
		ui.Plain.S("↻ restart  ◆ change  ¶ note  ╌ threshold or limit"),
		ui.Plain.S("~ inferred  ≥ at least  ▲▼ against the baseline"),
		ui.Plain.S("A gap in a chart is time that was not measured."),
	}
}

// Draw implements ui.Dialog.
func (h *help) Draw(c ui.Canvas, _ *ui.ViewContext) {
	const columnWidth = 58
	lines, width := slices.Concat(h.screenLines, h.globalLines, buildSymbolLegend()), columnWidth+14
	if c.W >= 2*columnWidth+4 {
		leftLines := ui.WrapAll(slices.Concat(h.screenLines, buildSymbolLegend()), columnWidth-1)
		lines, width = make([]ui.Line, max(len(leftLines), len(h.globalLines))), 2*columnWidth
		copy(lines, leftLines)
		for i, line := range h.globalLines {
			lines[i] = ui.Join(lines[i], ui.Plain.S(strings.Repeat(" ", columnWidth-lines[i].Width())), line)
		}
	}
	h.pager.Draw(ui.DrawPopup(c, "Help", width, len(lines)), lines)
}

// Keys implements ui.Dialog.
func (h *help) Keys(s *ui.ViewContext) []ui.Binding {
	return append([]ui.Binding{
		ui.Bind("esc ? q enter", "close", "", s.CloseDialog),
		ui.Bind("down", "scroll", "", func() { h.pager.Scroll(1) }),
	}, h.pager.Keys()...)
}
