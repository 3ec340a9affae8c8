package checklist

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

var epoch = time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

// newSnapshot spaces events one second apart.
func newSnapshot(events ...event.Event) *history.Snapshot {
	h := history.New()
	at := epoch
	for _, e := range events {
		at = at.Add(time.Second)
		e.Time, e.Target = at, "shop"
		h.Add(history.Decode(e))
	}
	return h.Snapshot("shop", at)
}

func newMetricsEvent(page string) event.Event {
	return event.Event{Capture: &event.Capture{Probe: event.Metrics, ContentType: "text/plain",
		Body: []byte("go_goroutines 9\n" + page + "\n")}}
}

func newSettingEvent(name event.SettingName, value string) event.Event {
	return event.Event{Setting: &event.Setting{Name: name, Value: value}}
}

func newRoundTrips(duration time.Duration) []event.Event {
	return slices.Repeat([]event.Event{{Capture: &event.Capture{Probe: event.RoundTrip, Duration: duration}}}, 5)
}

func evaluateItem(s *history.Snapshot, id string, findings ...diagnosis.Finding) Item {
	items, _ := Evaluate(s, diagnosis.Result{Findings: findings}, State{})
	return items[slices.IndexFunc(items, func(i Item) bool { return i.ID == id })]
}

func TestWithoutEvidenceNothingPasses(t *testing.T) {
	s := newSnapshot(event.Event{Capture: &event.Capture{Probe: event.Index,
		Failure: &event.Failure{Kind: event.Unreachable}}})
	items, _ := Evaluate(s, diagnosis.Diagnose(s), State{})
	if len(items) != 24 {
		t.Errorf("there are %d items", len(items))
	}
	for _, i := range items {
		if i.Status != Unknown && i.Status != Manual || i.Measured || i.Detail == "" {
			t.Errorf("%s is %s (%q)", i.ID, i.Status, i.Detail)
		}
	}
}

func TestEveryKindOfFindingFailsSomeItem(t *testing.T) {
	s := newSnapshot(newMetricsEvent(""))
	for _, rule := range diagnosis.ListRules() {
		items, _ := Evaluate(s, diagnosis.Result{Findings: []diagnosis.Finding{{Kind: rule.Kind,
			Severity: diagnosis.Fail}}}, State{})
		if CountItems(items).Fail == 0 {
			t.Errorf("%s fails no item, and so does not reach the verdict", rule.Kind)
		}
	}
}

func TestMeasuredItems(t *testing.T) {
	newRequests := func(fastCount, totalCount, failedCount int) event.Event {
		return newMetricsEvent(fmt.Sprintf(`http_request_duration_seconds_bucket{code="200",le="0.1"} %d
http_request_duration_seconds_bucket{code="200",le="+Inf"} %d
http_request_duration_seconds_bucket{code="500",le="0.1"} %d
http_request_duration_seconds_bucket{code="500",le="+Inf"} %[3]d`, fastCount, totalCount, failedCount))
	}
	newCPUSample := func(seconds float64) event.Event {
		return newMetricsEvent(fmt.Sprint("process_cpu_seconds_total ", seconds))
	}
	newGRPCCalls := func(count int) event.Event {
		return newMetricsEvent(fmt.Sprintf(`grpc_server_handled_total{grpc_code="OK"} %d
grpc_server_handled_total{grpc_code="Internal"} %[1]d`, count))
	}
	newObjective := func(seconds string) event.Event {
		return newSettingEvent(event.Threshold("objective-p99"), seconds)
	}
	for name, c := range map[string]struct {
		id       string
		expected Status
		events   []event.Event
	}{
		"quick round trips": {"sched-latency", Pass, newRoundTrips(2 * time.Millisecond)},
		"a slow link":       {"sched-latency", Unknown, newRoundTrips(300 * time.Millisecond)},
		"few descriptors": {"connection-limits", Pass,
			[]event.Event{newMetricsEvent("process_open_fds 10\nprocess_max_fds 1024")}},
		"many descriptors": {"connection-limits", Warn,
			[]event.Event{newMetricsEvent("process_open_fds 900\nprocess_max_fds 1024")}},
		"a raised threshold": {"connection-limits", Pass,
			[]event.Event{newSettingEvent(event.Threshold("descriptors-warn"), "0.95"),
				newMetricsEvent("process_open_fds 900\nprocess_max_fds 1024")}},
		"70% of the CPU": {"cpu-headroom", Pass,
			[]event.Event{newSettingEvent(event.CPUs, "2"), newCPUSample(0), newCPUSample(1.4), newCPUSample(2.8)}},
		"90% of the CPU": {"cpu-headroom", Warn,
			[]event.Event{newSettingEvent(event.CPUs, "2"), newCPUSample(0), newCPUSample(1.8), newCPUSample(3.6)}},
		"an unknown capacity": {"cpu-headroom", Unknown,
			[]event.Event{newCPUSample(0), newCPUSample(1.8), newCPUSample(3.6)}},
		"no errors":           {"response-time", Pass, []event.Event{newRequests(1, 1, 1), newRequests(500, 500, 1)}},
		"errors":              {"response-time", Warn, []event.Event{newRequests(1, 1, 1), newRequests(500, 500, 50)}},
		"errors in a counter": {"response-time", Fail, []event.Event{newGRPCCalls(1), newGRPCCalls(500)}},
		"a missed objective": {"response-time", Fail,
			[]event.Event{newObjective("0.1"), newRequests(1, 1, 1), newRequests(400, 500, 1)}},
		"a met objective": {"response-time", Pass,
			[]event.Event{newObjective("0.1"), newRequests(1, 1, 1), newRequests(500, 500, 1)}},
		"an objective in a bucket": {"response-time", Unknown,
			[]event.Event{newObjective("0.05"), newRequests(1, 1, 1), newRequests(500, 500, 1)}},
	} {
		if actual := evaluateItem(newSnapshot(c.events...), c.id); actual.Status != c.expected {
			t.Errorf("%s: %s is %s (%s), expected %s", name, c.id, actual.Status, actual.Detail, c.expected)
		}
	}
}

func TestAnswerAppliesOnlyWithoutMeasurement(t *testing.T) {
	submitAnswer := func(id string, reply event.Reply) event.Event {
		return event.Event{Answer: &event.Answer{Item: id, Reply: reply, Text: "why"}}
	}
	timerFinding := diagnosis.Finding{Kind: diagnosis.TimerStorm, Severity: diagnosis.Warn}
	if actual := evaluateItem(newSnapshot(submitAnswer("graceful-shutdown", event.Yes)),
		"graceful-shutdown"); actual.Status != Pass || actual.Measured {
		t.Errorf("an answered item is %s, measured %v", actual.Status, actual.Measured)
	}
	if actual := evaluateItem(newSnapshot(submitAnswer("graceful-shutdown", event.No),
		submitAnswer("graceful-shutdown", event.Withdrawn)), "graceful-shutdown"); actual.Status != Manual {
		t.Errorf("after its answer was withdrawn the item is %s", actual.Status)
	}
	if actual := evaluateItem(newSnapshot(submitAnswer("timers", event.Yes)), "timers",
		timerFinding); actual.Status != Warn {
		t.Errorf("an answer turned a warning into %s", actual.Status)
	}
	waivedItem := evaluateItem(newSnapshot(submitAnswer("timers", event.Waived)), "timers", timerFinding)
	if itemCounts := CountItems([]Item{waivedItem}); waivedItem.Status != Warn || itemCounts.Warn != 0 ||
		itemCounts.WaivedCount != 1 {
		t.Errorf("a waived item is %s and counts as %+v", waivedItem.Status, itemCounts)
	}
}
