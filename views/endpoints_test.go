package views

import (
	"strings"
	"testing"
)

func TestEndpointOpensFlameGraph(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.resize(160, 45)
	screen := d.pressKeys("0 enter enter")
	if !strings.Contains(screen, "main.saveOrder wall clock") || !strings.Contains(screen, "sql.(*DB).conn") {
		t.Errorf("expected the endpoint's wall-clock graph:\n%s", screen)
	}
	screen = d.pressKeys("esc")
	if !strings.Contains(screen, "goroutine profiles") {
		t.Errorf("expected Esc to return to the endpoints:\n%s", screen)
	}
}
