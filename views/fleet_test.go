package views

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui/uitest"
)

// newFleetDriver shows replicas named pod-1 and up, of which those numbered in faultyIndexes have the fault.
func newFleetDriver(t testing.TB, replicaCount int, faultyIndexes ...int) *driver {
	const seconds = faultStartSecond + 20
	d := newDriver(t, keepDiagnosis)
	var events []event.Event
	for n := 1; n <= replicaCount; n++ {
		s := fakeService{name: fmt.Sprintf("pod-%d:6060", n), durationSeconds: seconds,
			isHealthy: !slices.Contains(faultyIndexes, n)}
		events = append(events, s.buildEvents(t)...)
	}
	slices.SortStableFunc(events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	for decodedEvent := range history.DecodeAll(slices.Values(events)) {
		d.log.Add(decodedEvent)
	}
	d.restart(Config{IsAttached: true})
	d.resize(160, 45)
	return d
}

func (d *driver) addFailure(target string, kind event.FailureKind) {
	capture := &event.Capture{Probe: event.Index, Failure: &event.Failure{Kind: kind, Message: "nothing listens there"}}
	d.log.Add(history.Decode(event.Event{Time: d.log.Now().End.Add(time.Millisecond), Target: target,
		Capture: capture}))
}

// findReplicaRow returns a replica's line of the table, which is below any finding that names it.
func findReplicaRow(screen, name string) string {
	_, table, _ := strings.Cut(screen, "Replica")
	_, suffix, _ := strings.Cut(table, name)
	row, _, _ := strings.Cut(suffix, "\n")
	return row
}

func TestFleetOpensOnFaultyReplica(t *testing.T) {
	d := newFleetDriver(t, 5, 4)
	screen := d.sendUpdate()
	d.assertContains(screen, "5 replicas", "1 fail", "4 ok", "pod-4:6060  48 requests wait")
	d.assertContains(findCursorRow(screen), "✗ pod-4:6060", "62↑", "pool-exhausted")
	d.assertNotContains(findReplicaRow(screen, "pod-1:6060"), "↑")
	d.assertContains(d.pressKeys("enter"), "pod-4:6060 4/5", "checklist")
	d.assertContains(findCursorRow(d.pressKeys("esc j")), "pod-1:6060")
	d.assertContains(d.pressKeys("3"), "pod-1:6060 1/5", "main.mailWorker")
	d.assertContains(findCursorRow(d.pressKeys(". 9")), "pod-2:6060")
	d.assertContains(d.pressKeys("f enter"), "pod-4:6060 4/5", "What to do")
}

func TestOneTargetHasNoFleetScreen(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertNotContains(d.pressKeys("9"), "Fleet")
}

func TestFleetAutoOpensOnlyBeforeUserInput(t *testing.T) {
	for keys, expected := range map[string]string{"": "Fleet", "3": "Goroutines"} {
		d := newDriver(t, keepDiagnosis, checkout)
		d.pressKeys(keys)
		fakeService{name: "late:1", durationSeconds: 1}.addEvents(t, d.log)
		d.sendUpdate()
		if d.tabs.getCurrentScreen().Name() != expected {
			t.Errorf("after %q: on %s, expected %s", keys, d.tabs.getCurrentScreen().Name(), expected)
		}
	}
}

func TestSharedFindingIsDeduplicated(t *testing.T) {
	for expected, faultyIndexes := range map[string][]int{"2 of 4 replicas  48 requests": {1, 3},
		"all 4 replicas  48 requests": {1, 2, 3, 4}} {
		d := newFleetDriver(t, 4, faultyIndexes...)
		findingsPanel, _, _ := strings.Cut(d.sendUpdate(), "Replica")
		d.assertContains(findingsPanel, expected)
		if strings.Count(findingsPanel, "48 requests wait") != 1 {
			t.Errorf("the finding is repeated:\n%s", findingsPanel)
		}
	}
}

func TestFleetSortsAndFilters(t *testing.T) {
	d := newFleetDriver(t, 11, 4)
	d.assertContains(findCursorRow(d.pressKeys("o")), "pod-1:6060")
	d.assertContains(findCursorRow(d.pressKeys("O")), "pod-11:6060")
	d.assertContains(findCursorRow(d.click("Goroutines   Req")), "pod-4:6060")
	d.assertContains(findCursorRow(d.pressKeys("O G")), "pod-4:6060")
	d.pressKeys("/")
	d.assertContains(d.paste("pod-1"), "3 shown")
	d.pressKeys("esc /")
	d.assertContains(findCursorRow(d.paste("exhausted")), "pod-4:6060")
	d.assertContains(d.paste("!"), "No replica matches")
}

func TestFleetShowsUnresponsiveReplicas(t *testing.T) {
	d := newFleetDriver(t, 5)
	d.addFailure("pod-2:6060", event.Unreachable)
	d.addFailure("pod-3:6060", event.Departed)
	d.addFailure("pod-9:6060", event.Unreachable)
	screen := d.sendUpdate()
	d.assertContains(screen, "1 lost", "1 departed", "1 refused", "No warnings or failures on 3 replicas",
		"2 without a verdict")
	d.assertContains(findReplicaRow(screen, "pod-2:6060"), "(14)", "lost")
	d.assertContains(findReplicaRow(screen, "pod-3:6060"), "(14)", "departed")
	d.assertContains(findReplicaRow(screen, "pod-9:6060"), "?", "no response")
	d.assertNotContains(findReplicaRow(screen, "pod-9:6060"), " 0 ")
	d.assertContains(findCursorRow(d.pressKeys("j")), "pod-9:6060")
	d.assertContains(d.pressKeys("enter"), "Cannot observe pod-9:6060")
	d.assertContains(d.pressKeys("esc"), "6 replicas")
}

func TestCompareKeySelectsHealthySibling(t *testing.T) {
	d := newFleetDriver(t, 4, 1, 2)
	d.log.Add(history.Decode(event.Event{Target: "pod-1:6060",
		Setting: &event.Setting{Name: event.Version, Value: "v2"}}))
	d.log.Add(history.Decode(event.Event{Target: "pod-3:6060",
		Setting: &event.Setting{Name: event.Version, Value: "v1"}}))
	d.assertContains(findReplicaRow(d.sendUpdate(), "pod-1:6060"), "≠ v2")
	screen := d.pressKeys("d D")
	d.assertNotContains(findCursorRow(screen), "pod-2:6060")
	d.pressKeys("esc")
	d.Compare("pod-3:6060")
	screen = d.sendUpdate()
	d.assertContains(screen, "against its sibling ✓ pod-3:6060", "v2           v1", "No recent profile of pod-1:6060")
	d.assertContains(findCursorRow(screen), "main.saveOrder", "▲48")
	if requests := listSentCommands[command.RequestProbes](d); !slices.Contains(requests[len(requests)-1].Requests,
		event.ProbeRequest{Target: "pod-3:6060"}) {
		t.Errorf("the sibling is not asked for: %v", requests)
	}
	d.assertContains(findCursorRow(d.pressKeys("enter")), "main.saveOrder")
	d.assertNotContains(d.pressKeys("esc esc"), "vs pod-3")
}

func TestFleetRandomKeysAndSizes(t *testing.T) {
	d := newFleetDriver(t, 4, 2)
	d.addFailure("pod-3:6060", event.Departed)
	d.addFailure("other:1", event.Unreachable)
	d.sendUpdate()
	r := rand.New(rand.NewPCG(1, 9))
	keys := strings.Fields("9 9 9 j j k G d d D f o O h / x enter esc esc A . [ space b")
	for range 600 {
		if r.IntN(10) == 0 {
			d.resize(r.IntN(200), r.IntN(60))
		}
		if screen := d.pressKeys(keys[r.IntN(len(keys))]); strings.Count(screen, "\n") >= max(1, d.height) {
			t.Fatalf("drew more than %d lines:\n%s", d.height, screen)
		}
	}
}

// BenchmarkFleet times a key and its frame at 200x50 with 200 targets. "fresh" is the frame that brings a new
// incident, as once a second in the app.
func BenchmarkFleet(b *testing.B) {
	d := newFleetDriver(b, 200, 100)
	d.resize(200, 50)
	for name, keys := range map[string]string{"move": "j k", "sort": "o", "compare": "d esc", "open": "enter esc"} {
		b.Run(name, func(b *testing.B) {
			script := strings.Fields(keys)
			d.pressKeys("9")
			for i := 0; b.Loop(); i++ {
				d.Update(uitest.Key(script[i%len(script)]))
				d.View()
			}
			d.pressKeys("esc")
		})
	}
	incidents := []*incident.Incident{d.log.Now(), d.log.Now()}
	b.Run("fresh", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			d.Update(Update{Incident: incidents[i%2]})
			d.View()
		}
	})
}
