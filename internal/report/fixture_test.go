package report

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

var (
	start   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	end     = start.Add(time.Minute)
	formats = []Format{Text, JSON, Markdown, HTML}
)

func getTimeAtSecond(n int) time.Time { return start.Add(time.Duration(n) * time.Second) }

// fixtureInput holds the untrusted strings of a test incident.
type fixtureInput struct{ target, function, file, label, note string }

var benignInput = fixtureInput{"shop:6060", "main.saveOrder", "/src/shop/orders.go", "acme", "Rolled back the deploy"}

func (w fixtureInput) encodeProfile(t testing.TB, column profiles.SampleType) []byte {
	p := &profiles.Profile{
		Types: []profiles.SampleType{column}, Duration: 2 * time.Second,
		Frames: []profiles.Frame{{Function: "main.serve"}, {Function: w.function, File: w.file, Line: 41},
			{Function: "main.render"}, {Function: "runtime.gopark"}},
		Samples: []profiles.Sample{
			{Stack: []profiles.FrameID{3, 1, 0}, Values: []int64{30},
				Labels: []profiles.Label{{Key: "tenant", Value: w.label}}},
			{Stack: []profiles.FrameID{2, 0}, Values: []int64{10}},
		},
	}
	var body bytes.Buffer
	if err := p.WritePprof(&body); err != nil {
		t.Fatal(err)
	}
	return body.Bytes()
}

// buildEvents returns one minute of a target whose /metrics stops responding after 30 s.
func (w fixtureInput) buildEvents(t testing.TB) (events []event.Event) {
	add := func(n int, e event.Event) {
		e.Time, e.Target = getTimeAtSecond(n), w.target
		events = append(events, e)
	}
	newCapture := func(n int, c event.Capture) { add(n, event.Event{Capture: &c}) }
	for n := 0; n <= 60; n++ {
		newCapture(n, event.Capture{Probe: event.RoundTrip, Duration: time.Duration(1+n%7) * time.Millisecond})
		if n <= 30 {
			newCapture(n, event.Capture{Probe: event.Metrics, Body: []byte("go_goroutines 40\nprocess_open_fds 12\n")})
		}
	}
	newCapture(60, event.Capture{Probe: event.RoundTrip, Duration: 3 * time.Second,
		Failure: &event.Failure{Kind: event.TimedOut, Message: "no answer in 3 s"}})
	newCapture(60, event.Capture{Probe: event.Metrics,
		Failure: &event.Failure{Kind: event.Denied, Message: w.target + "/metrics answered 403", Hint: w.note}})
	newCapture(60, event.Capture{Probe: event.Goroutines,
		Body: w.encodeProfile(t, profiles.SampleType{Name: "goroutine", Unit: "count"})})
	newCapture(60, event.Capture{Probe: event.CPU,
		Body: w.encodeProfile(t, profiles.SampleType{Name: "cpu", Unit: "nanoseconds"})})
	add(60, event.Event{Change: &event.Change{
		ID: "c1", State: event.Kept, Operator: "oncall@bastion",
		Knobs: []event.KnobChange{{Name: "gogc", From: "100", To: "400"}},
		Outcome: &event.Outcome{Judgement: event.Better, Reason: w.note, Comparisons: []event.Comparison{
			{Name: "Request p99", Unit: "seconds", Before: 0.41, After: 0.038, Judgement: event.Better},
		}},
	}})
	return events
}

func (w fixtureInput) buildFaultyTarget(t testing.TB, extraEvents ...event.Event) incident.Target {
	h := history.New()
	for _, e := range append(w.buildEvents(t), extraEvents...) {
		h.Add(history.Decode(e))
	}
	culprit := profiles.Frame{Function: w.function, File: w.file, Line: 41}
	finding := diagnosis.Finding{
		Target: w.target, Kind: diagnosis.PoolExhausted, Severity: diagnosis.Fail, Since: getTimeAtSecond(40),
		Culprit: culprit,
		Summary: "30 goroutines wait in " + culprit.ShortName(), Impact: "request p99 is 410 ms", Caveat: w.note,
		Evidence: []diagnosis.Evidence{{Text: "All carry the label " + w.label, Source: "goroutine",
			Stack: stacks.New([]profiles.Frame{culprit}, "")}},
		Suggestions: []diagnosis.Suggestion{{Text: "Raise the pool",
			Settings: []diagnosis.Setting{{Knob: "db.max-open", From: "2", To: "16"}}, Code: "db.SetMaxOpenConns(16)"}},
	}
	newItem := func(id string, status checklist.Status, isMeasured bool) checklist.Item {
		return checklist.Item{ID: id, Group: "I/O", Question: "Is " + id + " sound?", Status: status,
			Measured: isMeasured, Detail: "of " + id}
	}
	items := []checklist.Item{
		newItem("connection-pools", checklist.Fail, true), newItem("timers", checklist.Pass, true),
		newItem("timeouts", checklist.Warn, true), newItem("batching", checklist.Unknown, false),
	}
	items[0].Findings, items[0].Threshold, items[0].Notes = []diagnosis.Finding{finding}, "warn at 3 waiters",
		[]event.Note{{Text: w.note}}
	items[2].Answer = &history.Answer{Reply: event.Waived, Text: w.note}
	return incident.Target{Snapshot: h.Snapshot(w.target, end), Verdict: incident.Fail,
		Findings: []diagnosis.Finding{finding}, Checklist: items}
}

// buildIncident returns an incident that populates every report section.
func (w fixtureInput) buildIncident(t testing.TB, extraEvents ...event.Event) *incident.Incident {
	target := w.buildFaultyTarget(t, extraEvents...)
	pastFinding := &diagnosis.Finding{Target: w.target, Kind: diagnosis.GCThrash, Severity: diagnosis.Warn,
		Summary: "GC takes 21% of CPU"}
	return &incident.Incident{
		At: end, Start: start, End: end, Verdict: incident.Fail, Findings: target.Findings,
		Targets: []incident.Target{target},
		Notices: []string{"The recording was cut short."},
		Timeline: []incident.Entry{
			{At: getTimeAtSecond(5), Target: w.target, Kind: incident.Raised, Text: pastFinding.Summary,
				Finding: pastFinding},
			{At: getTimeAtSecond(20), Target: w.target, Kind: incident.Cleared, Text: "gc-thrash cleared",
				Finding: pastFinding},
			{At: getTimeAtSecond(30), Kind: incident.Noted, Text: w.note},
			{At: getTimeAtSecond(40), Target: w.target, Kind: incident.Raised, Text: target.Findings[0].Summary,
				Finding: &target.Findings[0]},
		},
	}
}

// buildFleet returns an incident with healthy replicas listed before the faulty one.
func (w fixtureInput) buildFleet(t testing.TB, healthyCount int) *incident.Incident {
	inc := w.buildIncident(t)
	for n := range healthyCount {
		replica := w
		replica.target = fmt.Sprintf("10.0.0.%d:6060", n+1)
		target := replica.buildFaultyTarget(t)
		target.Verdict, target.Findings = incident.OK, nil
		target.Checklist[0].Status, target.Checklist[0].Findings = checklist.Pass, nil
		inc.Targets = append([]incident.Target{target}, inc.Targets...)
	}
	return inc
}

func renderReport(t testing.TB, inc *incident.Incident, o Options) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, inc, o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// injectionPayload contains terminal escapes, Markdown, HTML and script injection.
const injectionPayload = "x</script><script>window.owned=1</script><img src=x onerror=window.owned=1>\"'`` ``` |[a](http://evil.test) ![b](c) **bold** @all\n# Heading\n" +
	"\x1b[2J\x1b]0;title\a\u009b31m\u202e\r<!--"

var maliciousInput = fixtureInput{"t" + injectionPayload, "main.f" + injectionPayload, injectionPayload + ".go",
	injectionPayload, injectionPayload}
