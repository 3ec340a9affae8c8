package views

import (
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func formatEntry(entry incident.Entry, includeTarget bool) ui.Line {
	var target ui.Line
	if includeTarget {
		target = ui.Accent.S(entry.Target)
	}
	return ui.JoinWith(" ", ui.Muted.S(format.Clock(entry.At)), chart.GetEntryMark(entry).Line(), target,
		ui.Plain.S(entry.Text))
}

func (m *Model) openEventMenu() {
	timeline := m.viewContext.NewestIncident.Timeline
	if len(timeline) == 0 {
		m.viewContext.ShowNotice("No finding, restart, change or note so far. P pins a note")
		return
	}
	menu := &ui.Menu{Title: "Events: Enter goes to that moment", OnSelect: func(i int) { m.goToEntry(timeline[i]) }}
	for i, entry := range timeline {
		menu.Items = append(menu.Items, formatEntry(entry, len(m.viewContext.NewestIncident.Targets) > 1))
		if !entry.At.After(m.getDisplayedTime()) {
			menu.Table.Cursor = i
		}
	}
	m.viewContext.Dialog = menu
}

func (m *Model) pinNote() {
	s, at := m.viewContext, m.getDisplayedTime()
	s.OpenPrompt(ui.Prompt{
		Title: "Note at " + format.Clock(at),
		Body:  []ui.Line{ui.Muted.S("It is marked on every chart and goes into the report.")},
		OnSubmit: func(text string) error {
			text = strings.TrimSpace(text)
			if text != "" {
				ui.Execute(s, command.Submit{Event: event.Event{Note: &event.Note{At: at, Text: text}}},
					func(command.Nothing) { s.ShowSuccess("Note pinned") })
			}
			return nil
		},
	})
}

func (m *Model) hasTimeBar() bool {
	return m.hasData() && !m.viewContext.Target.FromFiles() && (m.playback.isFrozen || !m.viewContext.IsAttached)
}

// drawTimeBar draws the whole incident as a line, with its events and the moment on screen.
func (m *Model) drawTimeBar(c ui.Canvas) {
	newestIncident := m.viewContext.NewestIncident
	duration := max(newestIncident.End.Sub(newestIncident.Start), time.Millisecond)
	labelWidth := c.DrawLine(0, 0, ui.Muted.S(format.Clock(newestIncident.Start)+" "))
	bar := c.Sub(labelWidth, 0, c.DrawRightAligned(0, ui.Muted.S(" "+format.Clock(newestIncident.End)))-labelWidth, 1)
	toColumn := func(at time.Time) int {
		return int(float64(bar.W-1) * float64(at.Sub(newestIncident.Start)) / float64(duration))
	}
	cursorX := toColumn(m.getDisplayedTime())
	bar.FillArea('─', ui.Faint)
	bar.Sub(0, 0, cursorX, 1).FillArea('━', ui.Accent)
	for _, entry := range newestIncident.Timeline {
		if entry.Target == "" || entry.Target == m.selectedTarget {
			bar.DrawLine(toColumn(entry.At), 0, chart.GetEntryMark(entry).Line())
		}
	}
	if base := m.baseline.incident; base != nil && !m.baseline.isExternal {
		bar.Set(toColumn(base.At), 0, 'b', format.BaselineStyle.Bold())
	}
	bar.Set(cursorX, 0, '●', ui.Strong)
	bar.OnClick(func(x, _ int) {
		m.goToTime(newestIncident.Start.Add(time.Duration(float64(duration) * float64(x) / float64(max(1, bar.W-1)))))
	})
	bar.OnWheel(func(_, _, delta int) { m.stepTime(time.Duration(delta)) })
}
