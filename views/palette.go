package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

const paletteKey = ":"

// cursorKeys only move a cursor, so the palette omits their bindings.
var cursorKeys = []string{"up", "down", "left", "right", "pgup", "pgdown", "g", "G"}

// openPalette lists the screens first, so that a prefix such as "gor" selects one.
func (m *Model) openPalette() {
	screenBindings, globalBindings := m.listEffectiveBindings()
	m.viewContext.OpenPalette(slices.Concat(
		m.listScreenEntries(), m.listFindingEntries(),
		m.listActionEntries(m.tabs.getCurrentScreen().Name(), screenBindings),
		m.listActionEntries("global", globalBindings),
		m.listEndpointEntries(), m.listReplicaEntries(),
	))
}

func (m *Model) listScreenEntries() (entries []ui.PaletteEntry) {
	for _, i := range m.tabs.listVisibleIndexes(m.viewContext) {
		entries = append(entries, ui.PaletteEntry{
			Text: m.tabs.entries[i].screen.Name(), Category: "screen", Key: m.tabs.entries[i].key,
			Action: func() { m.tabs.selectTab(i) },
		})
	}
	return entries
}

// listActionEntries returns an entry for each binding that the help lists. The entry dispatches the binding's key,
// since the binding itself may be stale by the time that the user selects it.
func (m *Model) listActionEntries(category string, bindings []ui.Binding) (entries []ui.PaletteEntry) {
	for _, binding := range bindings {
		key, text := binding.Keys[0], cmp.Or(binding.Help, binding.Label)
		if text == "" || key == paletteKey || slices.Contains(cursorKeys, key) {
			continue
		}
		if !strings.Contains(text, binding.Label) {
			text = binding.Label + ": " + text
		}
		entries = append(entries, ui.PaletteEntry{Text: text, Category: category, Key: key, Action: func() {
			ui.DispatchKey(slices.Concat(m.bindProcessKeys(), m.listBindings()), key)
		}})
	}
	return entries
}

func (m *Model) listFindingEntries() (entries []ui.PaletteEntry) {
	for _, finding := range m.viewContext.Incident.Findings {
		name := string(finding.Kind)
		if len(m.viewContext.Incident.Targets) > 1 {
			name += " on " + finding.Target
		}
		entries = append(entries, ui.PaletteEntry{
			Text: name + ": " + finding.Summary, Category: "finding",
			Mark:   format.GetSeverityMark(finding.Severity).Line(),
			Action: func() { m.Open(ui.Focus{Screen: diagnosis.OnOverview, Finding: &finding}) },
		})
	}
	return entries
}

func (m *Model) listEndpointEntries() (entries []ui.PaletteEntry) {
	if !m.hasData() {
		return nil
	}
	target := m.viewContext.Target
	for _, endpoint := range target.WorstEndpoints() {
		entries = append(entries, ui.PaletteEntry{
			Text: endpoint.Name(), Category: "endpoint",
			Mark:   format.GetSeverityMark(target.GetEndpointSeverity(endpoint)).Line(),
			Action: func() { m.Open(ui.Focus{Screen: diagnosis.OnEndpoints, Endpoint: endpoint}) },
		})
	}
	return entries
}

func (m *Model) listReplicaEntries() (entries []ui.PaletteEntry) {
	if len(m.viewContext.Incident.Targets) < 2 {
		return nil
	}
	for _, target := range m.viewContext.Incident.SortTargetsByPriority() {
		entries = append(entries, ui.PaletteEntry{
			Text: target.Target, Category: "replica", Mark: format.GetVerdictMark(target.Health).Line(),
			Action: func() { m.Select(target.Target) },
		})
	}
	return entries
}
