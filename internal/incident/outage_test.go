package incident_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles/metrics"
)

func newCaptureEvent(second int, capture event.Capture) event.Event {
	return event.Event{Time: time.Unix(1_800_000_000+int64(second), 0), Target: "shop", Capture: &capture}
}

func newProcessEvent(t *testing.T, second int, residentMebibytes uint64) event.Event {
	body, err := json.Marshal(metrics.ProcessSample{
		Process: agent.Process{CPUSeconds: float64(2 * second), ResidentBytes: residentMebibytes << 20},
		Cgroup:  &agent.Cgroup{MemoryLimit: 512 << 20},
	})
	requireNoError(t, err)
	return newCaptureEvent(second, event.Capture{Probe: event.Process, Body: body})
}

func newIndexFailure(second int, kind event.FailureKind) event.Event {
	return newCaptureEvent(second, event.Capture{Probe: event.Index, Failure: &event.Failure{Kind: kind}})
}

func describeOutage(t *testing.T, events ...event.Event) incident.Outage {
	t.Helper()
	now := replayEvents(events...).Now()
	outage, isDown := now.DescribeOutage(now.Targets[0])
	if !isDown {
		t.Fatalf("no outage in state %s", now.Targets[0].Status().State)
	}
	return outage
}

func TestOutageAfterMemoryGrowthSuggestsOOMKill(t *testing.T) {
	outage := describeOutage(t, newProcessEvent(t, 0, 100), newProcessEvent(t, 1, 500),
		newCaptureEvent(1, event.Capture{Probe: event.RoundTrip}), newIndexFailure(2, event.Unreachable))
	if !strings.Contains(outage.Before, "Resident memory 100 MiB → 500 MiB of 512 MiB") ||
		!strings.Contains(outage.NextStep, "suggests an OOM kill") {
		t.Errorf("%+v", outage)
	}
}

func TestHungProcessKeepsItsProcMetrics(t *testing.T) {
	outage := describeOutage(t, newCaptureEvent(0, event.Capture{Probe: event.RoundTrip}), newProcessEvent(t, 5, 100),
		newIndexFailure(6, event.TimedOut), newProcessEvent(t, 6, 100))
	if outage.Since != "Resident memory 100 MiB · CPU 2 cores" || !strings.Contains(outage.NextStep, "kill -QUIT") {
		t.Errorf("%+v", outage)
	}
}

func TestOutageNamesFindingsThatEndedWithTheProcess(t *testing.T) {
	events := loadEvents(t, "demo-deadlock")
	last, exit := events[len(events)-1], newIndexFailure(0, event.Unreachable)
	exit.Time, exit.Target = last.Time.Add(2*time.Second), last.Target
	if outage := describeOutage(t, append(events, exit)...); !strings.Contains(outage.Findings, "eadlock") {
		t.Errorf("%+v", outage)
	}
}

func TestFindingsOutlastADroppedTunnel(t *testing.T) {
	events := loadEvents(t, "demo-deadlock")
	last, drop := events[len(events)-1], newIndexFailure(0, event.Unreachable)
	drop.Time, drop.Target, drop.Capture.Failure.IsTunnelDown = last.Time.Add(time.Minute), last.Target, true
	if findings := replayEvents(append(events, drop)...).Now().Findings; len(findings) == 0 {
		t.Error("the deadlock was cleared, although the process may still be running")
	}
}

func TestMetricsKeepATargetLiveOnlyIfItLacksPprof(t *testing.T) {
	scrape := newCaptureEvent(1, event.Capture{Probe: event.Metrics, Body: []byte("go_goroutines 5\n")})
	absent := newIndexFailure(0, event.Absent)
	for _, c := range []struct {
		expected history.State
		events   []event.Event
	}{
		{history.Live, []event.Event{absent, scrape, newIndexFailure(20, event.Absent)}},
		{history.Disconnected, []event.Event{absent, scrape, newIndexFailure(2, event.TimedOut)}},
		{history.Refused, []event.Event{newIndexFailure(0, event.Denied), scrape}},
	} {
		if actual := replayEvents(c.events...).Now().Targets[0].Status().State; actual != c.expected {
			t.Errorf("state %s, expected %s", actual, c.expected)
		}
	}
}
