package views

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
)

func (d *driver) failProbe(at int, message, hint string) string {
	failure := &event.Failure{Kind: event.Unreachable, Message: message, Hint: hint}
	d.log.Add(history.Decode(event.Event{Time: getTimeAtSecond(at), Target: checkout.name,
		Capture: &event.Capture{Probe: event.Index, Failure: failure}}))
	return d.sendUpdate()
}

func TestConnectionStateTransitions(t *testing.T) {
	d := newDriver(t, keepDiagnosis)
	d.assertContains(d.sendUpdate(), "Connecting to checkout:6060")
	d.assertContains(d.failProbe(0, "connection refused", "kubectl port-forward POD 6060"), "refused",
		"kubectl port-forward POD 6060")
	checkout.addEvents(t, d.log)
	d.assertContains(d.sendUpdate(), "● live", "go1.26.8", "pprof+agent", "rec 55s", "cost ~0.1%")
	d.assertContains(d.failProbe(70, "connection reset", ""), "stale 15s",
		"No response since 09:30:55: connection reset", "was 62")
}

func TestMissingMetricsShowTheReason(t *testing.T) {
	d := newDriver(t, keepDiagnosis, fakeService{name: checkout.name, durationSeconds: 10, hasNoAgent: true})
	overview := d.pressKeys("1")
	d.assertContains(overview, "CPU  unknown", "Round trip")
	d.assertNotContains(overview, "Scheduler p99")
	d.assertContains(d.pressKeys("i"), "no agent is mounted")
	d.assertContains(d.pressKeys("esc 2"), "No traces: tracing can crash", "includes the network")
}

func TestEvidenceLinkSelectsRowAndEscapeReturns(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.assertContains(findCursorRow(d.pressKeys("enter enter")), "orders")
	d.assertContains(d.pressKeys("esc"), "Evidence")
	d.assertContains(findCursorRow(d.pressKeys("j enter")), "IO wait")
	d.assertContains(d.pressKeys("esc esc"), "Diagnosis")
}

func TestSuggestionOpensTuneScreen(t *testing.T) {
	for _, keys := range []string{"a", "enter a", "4 a", "7 a"} {
		d := newDriver(t, withFixedVerdict, checkout)
		d.pressKeys(keys)
		if d.tabs.getCurrentScreen().Name() != "Tune" {
			t.Errorf("%q opened %s", keys, d.tabs.getCurrentScreen().Name())
		}
	}
}

func TestFreezeAndRewind(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.pressKeys("3 space"), "frozen at 09:30:55")
	d.assertNotContains(d.failProbe(58, "gone", ""), "stale")
	d.assertContains(d.pressKeys(strings.Repeat("[ ", 12)), "to 09:30:31", "58 goroutines")
	d.assertContains(d.pressKeys(strings.Repeat("[ ", 20)), "to 09:30:00", "14 goroutines")
	d.assertContains(d.pressKeys("space"), "stale")
}

func TestSmallOverviewChartsPoolWaiters(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.resize(80, 24), "Waiters 48 ✗")
}

func TestInactiveFindingOffersNoFix(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.pressKeys("enter"), "try the fix")
	screen := d.pressKeys(strings.Repeat("[ ", 25))
	d.assertContains(screen, "inactive")
	d.assertNotContains(screen, "try the fix")
}

func TestRewoundChartWindowEndsAtDisplayedTime(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.resize(80, 24), " 1m ╯")
	d.assertContains(d.pressKeys(strings.Repeat("[ ", 20)), " 30s ╯")
}

func TestBaselineShowsTheDifference(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.pressKeys("{ { { { { { b space"), "vs 09:30:00", "62 ▲48")
	d.assertContains(findCursorRow(d.pressKeys("3")), "▲48")
	d.assertNotContains(d.pressKeys("b"), "▲")
}

func TestBaselineFromAnotherRecording(t *testing.T) {
	baseLog := incident.NewLog()
	fakeService{name: "other:6060", durationSeconds: 5}.addEvents(t, baseLog)
	d := newDriver(t, keepDiagnosis, checkout)
	d.restart(Config{Base: baseLog.Now()})
	d.assertContains(d.sendUpdate(), "recording of Mar 14", "62 ▲48")
}

func TestNoteUsesDisplayedTime(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.pressKeys("[ [ P")
	d.paste("deploy began")
	d.pressKeys("enter space H")
	d.assertContains(d.click("deploy began"), "09:30:51 ¶ deploy began")
}

func TestAnswersAndWaivers(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.pressKeys("7 space /")
	d.paste("idempotent-retries")
	d.assertContains(d.pressKeys("enter w enter"), "the reason is empty")
	d.paste("read-only service")
	d.assertContains(d.pressKeys("enter"), "waived: read-only service", "frozen")
	d.assertContains(d.pressKeys("u y enter"), "✓ pass")
	var replies []event.Reply
	for _, submit := range listSentCommands[command.Submit](d) {
		replies = append(replies, submit.Event.Answer.Reply)
	}
	if expected := []event.Reply{event.Waived, event.Withdrawn, event.Yes}; !slices.Equal(replies, expected) {
		t.Errorf("sent %v, expected %v", replies, expected)
	}
}

func TestRiskyProbesRequireConfirmation(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.pressKeys("3 d"), "170 ms")
	d.assertContains(d.pressKeys("enter esc t"), "This release can crash")
	d.pressKeys("enter n")
	if n := len(listSentCommands[command.Capture](d)) + len(listSentCommands[command.EnableTraces](d)); n != 0 {
		t.Fatalf("%d requests were made without a yes", n)
	}
	d.pressKeys("d y t y")
	if dumps := listSentCommands[command.Capture](d); len(dumps) != 1 || dumps[0].Probe != event.GoroutineDump ||
		len(listSentCommands[command.EnableTraces](d)) != 1 {
		t.Errorf("after a yes, sent %v", d.sentCommands)
	}
}

func TestExportPassesFormatAndRedaction(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.pressKeys("e m"), "Wrote report.md")
	d.assertContains(d.pressKeys("e r h"), "Wrote report.html")
	if exports := listSentCommands[command.Export](d); exports[0].Redact || !exports[1].Redact {
		t.Errorf("redaction was %v then %v", exports[0].Redact, exports[1].Redact)
	}
}

func TestGoroutinesFilterAndHideIdle(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.pressKeys("3 i"), "51 goroutines in 3 stacks", "11 hidden")
	d.pressKeys("i /")
	d.assertContains(d.paste("(*DB).conn"), "48 goroutines in 1 stack")
	d.assertContains(d.pressKeys("esc"), "62 goroutines in 4 stacks")
	d.assertContains(d.pressKeys("c"), "48 goroutines [select]:", "/src/shop/orders.go:")
}

func TestScreensRequestProbesOnlyWhileLive(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.pressKeys("5 space")
	requests := listSentCommands[command.RequestProbes](d)
	if len(requests) != 2 || requests[0].Requests[0].Probe != event.Heap || len(requests[1].Requests) != 0 {
		t.Errorf("sent %v", requests)
	}
}

func TestSwitchingTargets(t *testing.T) {
	d := newDriver(t, keepDiagnosis, fakeService{name: "a:1", durationSeconds: 3},
		fakeService{name: "b:1", durationSeconds: 3, hasNoAgent: true})
	d.assertContains(d.pressKeys("1 ."), "b:1 2/2")
	d.assertContains(d.pressKeys("@ k enter"), "a:1 1/2", "pprof+agent")
}

func TestMouseInput(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.assertContains(d.click("48 goroutines wait"), "What to do")
	d.click("Goroutines")
	d.assertContains(findCursorRow(d.click("main.mailWorker")), "main.mailWorker")
	d.assertContains(d.click("help"), "Everywhere")
}

func TestRecordingFailureIsReported(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout)
	d.assertContains(d.sendMessage(Update{Incident: d.log.Now(),
		Recording: Recording{IsEnabled: true, Err: errors.New("no space left")}}), "not recording", "no space left",
		"live")
}

func TestInitialScreenMatchesFileType(t *testing.T) {
	for expected, captures := range map[string][]event.Capture{
		"Goroutines": {{Probe: event.Goroutines, Body: checkout.encodeGoroutines(t, 40)}},
		"Flame":      {{Probe: event.Heap, Body: checkout.encodeHeap(t, 1)}},
		"Overview": {{Probe: event.Goroutines, Body: checkout.encodeGoroutines(t, 40)},
			{Probe: event.Heap, Body: checkout.encodeHeap(t, 1)}},
	} {
		d := newDriver(t, keepDiagnosis)
		for _, capture := range captures {
			capture.File = "some.pprof"
			d.log.Add(history.Decode(event.Event{Time: startTime, Target: "files", Capture: &capture}))
		}
		d.restart(Config{})
		if d.tabs.getCurrentScreen().Name() != expected {
			t.Errorf("opened on %s, expected %s", d.tabs.getCurrentScreen().Name(), expected)
		}
	}
}
