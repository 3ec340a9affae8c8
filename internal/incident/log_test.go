package incident_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
)

func replayEvents(events ...event.Event) *incident.Log {
	l := incident.NewLog()
	for _, e := range events {
		l.Add(history.Decode(e))
	}
	return l
}

func isAlarm(f diagnosis.Finding) bool { return f.Severity != diagnosis.Info }

func (e expectedFinding) matches(f diagnosis.Finding) bool {
	isCulprit := slices.ContainsFunc(e.culprits, func(name string) bool {
		return strings.Contains(f.Culprit.Function, "."+name)
	})
	return f.Kind == e.kind && isAlarm(f) != e.isNote && (len(e.culprits) == 0 || isCulprit && f.Culprit.Line > 0)
}

// requireDiagnosis checks that the expected findings are the first root causes, or that a healthy service never warned.
func requireDiagnosis(t *testing.T, actual *incident.Incident, expectations []expectedFinding) {
	t.Helper()
	shouldWarn := slices.ContainsFunc(expectations, func(e expectedFinding) bool { return !e.isNote })
	for _, entry := range actual.Timeline {
		if !shouldWarn && entry.Kind == incident.Raised && isAlarm(*entry.Finding) {
			t.Errorf("false alarm: %s", entry.Text)
		}
	}
	if hasWarned := actual.Verdict == incident.Warn || actual.Verdict == incident.Fail; hasWarned != shouldWarn {
		t.Errorf("the verdict is %s", actual.Verdict)
	}
	causes := slices.DeleteFunc(slices.Clone(actual.Findings), func(f diagnosis.Finding) bool {
		return f.CausedBy != ""
	})
	for _, expected := range expectations {
		if !slices.ContainsFunc(causes[:min(len(causes), len(expectations))], expected.matches) {
			t.Errorf("expected %v among the first root causes of %s", expected, describeFindings(actual.Findings))
		}
	}
}

func describeFindings(findings []diagnosis.Finding) string {
	var parts []string
	for _, f := range findings {
		parts = append(parts, string(f.Severity)+" "+string(f.Kind)+" in "+f.Culprit.Function)
	}
	return "[" + strings.Join(parts, "; ") + "]"
}

func TestRecordedServicesGetTheExpectedDiagnosis(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f fixture) {
		actual := replayEvents(f.events...).Now()
		requireDiagnosis(t, actual, f.expected)
		for _, f := range actual.Findings {
			if len(f.Evidence) == 0 || len(f.Suggestions) == 0 || f.Subject.Type == "" ||
				strings.ContainsAny(f.Summary, "{}") {
				t.Errorf("%s lacks evidence, advice, a subject or a rendered summary: %q", f.Kind, f.Summary)
			}
			if f.Kind == diagnosis.Deadlock && strings.Contains(f.Impact, "p99") {
				t.Errorf("the impact of a deadlock is %q, which describes other requests", f.Impact)
			}
		}
	})
}

func TestWithoutProfilesNothingIsFoundOrOK(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f fixture) {
		actual := replayEvents(slices.DeleteFunc(f.events, func(e event.Event) bool {
			return e.Capture != nil && e.Capture.Probe != event.Index && e.Capture.Probe != event.RoundTrip
		})...).Now()
		for _, f := range actual.Findings {
			if f.Kind != diagnosis.RestartLoop {
				t.Errorf("%s was found with no evidence for it", f.Kind)
			}
		}
		if len(actual.Findings) == 0 && actual.Verdict != incident.Inconclusive {
			t.Errorf("the verdict is %s", actual.Verdict)
		}
	})
}

// Captures go missing in any pattern: the budget withholds some, and a faulty target drops others.
func TestAnySubsetOfCapturesIsEvaluated(t *testing.T) {
	forEachFixture(t, func(t *testing.T, f fixture) {
		random := rand.New(rand.NewPCG(1, uint64(len(f.events))))
		for _, isFromFiles := range []bool{false, true} {
			var subset []event.Event
			for _, e := range f.events {
				if e.Capture != nil && random.IntN(len(f.events)) < 12 {
					capture := *e.Capture
					if e.Capture = &capture; isFromFiles {
						capture.File = "saved"
					}
					subset = append(subset, e)
				}
			}
			actual := replayEvents(subset...).Now()
			if isFromFiles && strings.Contains(strings.Join(listEvidenceTexts(actual.Findings), " "), "samples over") {
				t.Errorf("evidence gives a time span for files: %q", listEvidenceTexts(actual.Findings))
			}
			if len(actual.Findings) > 0 && actual.Findings[0].CausedBy != "" {
				t.Errorf("an effect is ranked first: %+v", actual.Findings[0])
			}
		}
	})
}

func listEvidenceTexts(findings []diagnosis.Finding) (texts []string) {
	for _, f := range findings {
		for _, evidence := range f.Evidence {
			texts = append(texts, evidence.Text)
		}
	}
	return texts
}

// shiftEvents moves events to another target and time.
func shiftEvents(events []event.Event, target string, start time.Time) (movedEvents []event.Event) {
	for _, e := range events {
		if e.Target != "" {
			e.Target, e.Time = target, start.Add(e.Time.Sub(events[0].Time))
			movedEvents = append(movedEvents, e)
		}
	}
	return movedEvents
}

var epoch = time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

func TestFindingClearsAfterDelayAndRewinds(t *testing.T) {
	isOtherEvidence := func(e event.Event) bool {
		return e.Capture == nil || e.Capture.Probe != event.Goroutines && e.Capture.Probe != event.RoundTrip
	}
	faulty := shiftEvents(loadEvents(t, "sql-small-pool"), "a", epoch)
	recoveredAt := faulty[len(faulty)-1].Time
	l := replayEvents(slices.DeleteFunc(append(faulty, shiftEvents(loadEvents(t, "busy-pool"), "a", recoveredAt)...),
		isOtherEvidence)...)
	for at, expected := range map[time.Time]bool{epoch: false, recoveredAt: true,
		recoveredAt.Add(8 * time.Second): true, recoveredAt.Add(40 * time.Second): false} {
		if actual := slices.ContainsFunc(l.At(at).Findings, isAlarm); actual != expected {
			t.Errorf("%v in, a finding is active: %v", at.Sub(epoch), actual)
		}
	}
	var kinds []incident.EntryKind
	for _, entry := range l.Now().Timeline {
		if entry.Finding != nil && entry.Finding.Kind == diagnosis.PoolExhausted {
			kinds = append(kinds, entry.Kind)
		}
	}
	if kinds = slices.Compact(kinds); !slices.Equal(kinds, []incident.EntryKind{incident.Raised, incident.Cleared}) {
		t.Errorf("the timeline has %v", kinds)
	}
	episode, _ := l.Now().FindEpisode(isAlarm)
	if !episode.IsStartUnknown || episode.End.Sub(recoveredAt).Abs() > time.Second ||
		episode.Peak < episode.Finding.Resource.WaiterCounts.Max() {
		t.Errorf("the episode ends at %v with a peak of %d, expected the end at %v", episode.End, episode.Peak,
			recoveredAt)
	}
	if worstIncident := l.At(l.Now().FindWorstMoment()); worstIncident.Health != incident.Fail {
		t.Errorf("at the worst moment, %v, the health is %s", worstIncident.At, worstIncident.Health)
	}
}

func TestWaiverOrThresholdChangesVerdict(t *testing.T) {
	faulty := shiftEvents(loadEvents(t, "sql-small-pool"), "a", epoch)
	for name, first := range map[string]event.Event{
		"waiver":    {Answer: &event.Answer{Item: "connection-pools", Reply: event.Waived, Text: "load test"}},
		"threshold": {Setting: &event.Setting{Name: event.Threshold("pool-waiters"), Value: "5000"}},
	} {
		first.Time = epoch
		if actual := replayEvents(append([]event.Event{first}, faulty...)...).Now(); actual.Verdict != incident.OK ||
			(len(actual.Findings) > 0) != (name == "waiver") {
			t.Errorf("with a %s the verdict is %s, with %d findings", name, actual.Verdict, len(actual.Findings))
		}
	}
}

func TestReplicasShareFindingAndOutlierIsFirst(t *testing.T) {
	var events []event.Event
	for target, name := range map[string]string{"a": "sql-small-pool", "b": "sql-small-pool", "c": "sql-small-pool",
		"d": "pgx-nested-query"} {
		events = append(events, shiftEvents(loadEvents(t, name), target, epoch)...)
	}
	slices.SortStableFunc(events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	findings := slices.DeleteFunc(replayEvents(events...).Now().Findings, func(f diagnosis.Finding) bool {
		return !isAlarm(f)
	})
	if len(findings) != 2 || findings[0].Target != "d" || len(findings[1].OtherTargets) != 2 {
		t.Errorf("findings are %+v", findings)
	}
}

func TestOneGoroutineSampleIsNoPass(t *testing.T) {
	events := loadEvents(t, "demo-deadlock")
	l := incident.NewLog()
	for _, e := range events {
		if l.Add(history.Decode(e)); l.Now().Verdict == incident.OK {
			t.Fatalf("a deadlocked service is ok after %v", e.Time.Sub(events[0].Time))
		}
	}
}

func TestDepartedReplicaHasNoActiveFindings(t *testing.T) {
	start := time.Unix(1e9, 0)
	events := slices.Concat(shiftEvents(loadEvents(t, "demo-deadlock"), "old", start),
		shiftEvents(loadEvents(t, "demo-healthy"), "new", start))
	slices.SortStableFunc(events, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	l := replayEvents(events...)
	if len(l.Now().Findings) == 0 {
		t.Fatal("a replica that is only disconnected should keep its findings")
	}
	departure := &event.Capture{Probe: event.Index, Failure: &event.Failure{Kind: event.Departed}}
	l.Add(history.Decode(event.Event{Time: l.Now().End, Target: "old", Capture: departure}))
	if now := l.Now(); len(now.Findings) > 0 || now.Health != incident.OK || now.Verdict != incident.Fail {
		t.Errorf("health %s, verdict %s, findings %s", now.Health, now.Verdict, describeFindings(now.Findings))
	}
}
