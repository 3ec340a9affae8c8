package views

import (
	"slices"
	"strings"
	"testing"
)

func (d *driver) runPaletteQuery(query string) string {
	d.pressKeys(":")
	d.paste(query)
	return d.pressKeys("enter")
}

// findPaletteRow returns the selected row of the palette, which is drawn over a screen with a cursor of its own.
func findPaletteRow(screen string) string {
	_, suffix, _ := strings.Cut(screen, "│ ▍")
	row, _, _ := strings.Cut(suffix, "\n")
	return row
}

func TestPaletteOpensScreenByPrefix(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	for query, expected := range map[string]string{
		"gor": "Goroutines", "sch": "Scheduler", "pool": "Pools", "mem": "Memory", "FL": "Flame", "check": "Checklist",
		"tune": "Tune", "end": "Endpoints", "over": "Overview", "grtns": "Goroutines", "4": "Pools",
	} {
		d.runPaletteQuery(query)
		if actual := d.tabs.getCurrentScreen().Name(); actual != expected {
			t.Errorf("query %q opened %s, expected %s", query, actual, expected)
		}
	}
}

func TestPaletteListsEveryLabeledBinding(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.resize(160, 45)
	for _, screenKey := range []string{"1", "2", "3", "4", "5", "6", "7", "8", "0"} {
		d.pressKeys(screenKey)
		screenBindings, globalBindings := d.listEffectiveBindings()
		for _, binding := range slices.Concat(screenBindings, globalBindings) {
			key := binding.Keys[0]
			if binding.Label == "" || key == paletteKey || slices.Contains(cursorKeys, key) {
				continue
			}
			d.pressKeys(":")
			d.assertContains(findPaletteRow(d.paste(key)), key+"  ", binding.Label)
			d.pressKeys("esc")
		}
	}
}

func TestPaletteRunsScreenAndGlobalActions(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.pressKeys("3")
	d.assertContains(d.runPaletteQuery("hide idle"), "hidden")
	d.assertContains(d.runPaletteQuery("baseline"), "Baseline set")
	d.assertContains(d.runPaletteQuery("zzzz"), "No command matches")
}

func TestPaletteJumpsToFindingAndEndpoint(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.pressKeys("5")
	d.assertContains(d.runPaletteQuery("exhausted"), "✗ pool-exhausted", "What to do")
	d.assertContains(d.runPaletteQuery("saveOrder"), "main.saveOrder", "esc back")
	if actual := d.tabs.getCurrentScreen().Name(); actual != "Endpoints" {
		t.Errorf("the endpoint's entry opened %s, expected Endpoints", actual)
	}
}

func TestPaletteSelectsReplica(t *testing.T) {
	d := newFleetDriver(t, 3, 2)
	d.runPaletteQuery("pod-3")
	if d.selectedTarget != "pod-3:6060" {
		t.Errorf("selectedTarget is %q, expected pod-3:6060", d.selectedTarget)
	}
}

func TestPaletteOpensBeforeTargetResponds(t *testing.T) {
	d := newDriver(t, keepDiagnosis)
	d.assertContains(findPaletteRow(d.pressKeys(": q")), "q  quit")
}
