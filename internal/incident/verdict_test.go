package incident_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
)

const targetName = "shop"

func loadShifted(t *testing.T, name string, start time.Time) []event.Event {
	t.Helper()
	return shiftEvents(loadEvents(t, name), targetName, start)
}

func replaySorted(events ...[]event.Event) *incident.Log {
	allEvents := slices.Concat(events...)
	slices.SortStableFunc(allEvents, func(a, b event.Event) int { return a.Time.Compare(b.Time) })
	return replayEvents(allEvents...)
}

func findItem(in *incident.Incident, id string) checklist.Item {
	items := in.Targets[0].Checklist
	return items[slices.IndexFunc(items, func(item checklist.Item) bool { return item.ID == id })]
}

// listRequestMetrics scrapes a histogram each second, in which 100 requests take getLatency(second) seconds.
func listRequestMetrics(seconds int, getLatency func(second int) float64) (events []event.Event) {
	bounds := []float64{0.05, 0.1, 0.25, 0.5, 5}
	counts := make([]int, len(bounds))
	for second := range seconds {
		page := "go_goroutines 9\n"
		for i, bound := range bounds {
			if getLatency(second) <= bound {
				counts[i] += 100
			}
			page += fmt.Sprintf("http_request_duration_seconds_bucket{le=\"%g\"} %d\n", bound, counts[i])
		}
		page += fmt.Sprintf("http_request_duration_seconds_bucket{le=\"+Inf\"} %d\n", 100*(second+1))
		capture := &event.Capture{Probe: event.Metrics, ContentType: "text/plain", Body: []byte(page)}
		events = append(events, event.Event{Time: epoch.Add(time.Duration(second) * time.Second), Target: targetName,
			Capture: capture})
	}
	return events
}

func TestVerdictCoversObjectiveOverWholePeriod(t *testing.T) {
	for _, c := range []struct {
		name, objective string
		getLatency      func(int) float64
		expected        incident.Verdict
	}{
		{"met", "0.1", func(int) float64 { return 0.01 }, incident.OK},
		{"inside a bucket", "0.02", func(int) float64 { return 0.01 }, incident.Inconclusive},
		{"missed for ten early seconds", "0.1", func(second int) float64 {
			if second >= 20 && second < 30 {
				return 2
			}
			return 0.01
		}, incident.Fail},
	} {
		objective := event.Event{Time: epoch,
			Setting: &event.Setting{Name: event.Threshold("objective-p99"), Value: c.objective}}
		log := replaySorted([]event.Event{objective}, loadShifted(t, "idle-workers-go1.19", epoch),
			listRequestMetrics(170, c.getLatency))
		if actual := log.At(epoch.Add(165 * time.Second)); actual.Verdict != c.expected {
			t.Errorf("%s: verdict %s, expected %s: %s", c.name, actual.Verdict, c.expected,
				findItem(actual, "response-time").Detail)
		}
	}
}

func TestObjectiveWithoutRequestMetricsIsInconclusive(t *testing.T) {
	objective := event.Event{Time: epoch, Setting: &event.Setting{Name: event.Threshold("objective-p99"), Value: "0.1"}}
	if actual := replaySorted([]event.Event{objective},
		loadShifted(t, "idle-workers-go1.19", epoch)).Now(); actual.Verdict != incident.Inconclusive {
		t.Errorf("verdict %s", actual.Verdict)
	}
}

func TestBaselineDoesNotAbsorbRegression(t *testing.T) {
	log := replaySorted(listRequestMetrics(600, func(second int) float64 {
		if second >= 30 {
			return 0.4
		}
		return 0.04
	}))
	for _, second := range []time.Duration{55, 120, 599} {
		if item := findItem(log.At(epoch.Add(second*time.Second)), "response-time"); item.Status != checklist.Warn {
			t.Errorf("at %d s response-time is %s: %s", second, item.Status, item.Detail)
		}
	}
}

func isGoroutineEvidence(e event.Event) bool {
	return e.Capture != nil && (e.Capture.Probe == event.Goroutines || e.Capture.Probe == event.RoundTrip)
}

func TestVerdictCoversFaultThatEnded(t *testing.T) {
	faulty := slices.DeleteFunc(loadShifted(t, "sql-small-pool", epoch), func(e event.Event) bool {
		return !isGoroutineEvidence(e)
	})
	actual := replaySorted(faulty, loadShifted(t, "busy-pool", faulty[len(faulty)-1].Time)).Now()
	item := findItem(actual, "connection-pools")
	if actual.Health != incident.OK || actual.Verdict != incident.Fail || item.OverPeriod().Status != checklist.Fail {
		t.Errorf("health %s, verdict %s, item %+v", actual.Health, actual.Verdict, item.OverPeriod())
	}
}

// listIndexFailures returns one failure of the index probe for each second from start.
func listIndexFailures(kind event.FailureKind, start time.Time, seconds int) (events []event.Event) {
	for second := range seconds {
		capture := &event.Capture{Probe: event.Index, Failure: &event.Failure{Kind: kind}}
		events = append(events, event.Event{Time: start.Add(time.Duration(second+1) * time.Second), Target: targetName,
			Capture: capture})
	}
	return events
}

func TestOutageWarnsAfterRecovery(t *testing.T) {
	start := epoch.Add(30 * time.Second)
	healthy := slices.DeleteFunc(loadShifted(t, "idle-workers-go1.19", epoch), func(e event.Event) bool {
		return e.Time.After(start) && e.Time.Before(start.Add(11*time.Second))
	})
	actual := replaySorted(healthy, listIndexFailures(event.TimedOut, start, 10)).Now()
	detail := findItem(actual, "supervision").OverPeriod().Detail
	if actual.Verdict != incident.Warn || !strings.Contains(detail, "did not respond") {
		t.Errorf("verdict %s, supervision: %s", actual.Verdict, detail)
	}
}

func TestFindingsOfExitedProcessArePast(t *testing.T) {
	faulty := loadShifted(t, "demo-deadlock", epoch)
	for kind, expectedCount := range map[event.FailureKind]int{event.Unreachable: 0, event.TimedOut: 1} {
		actual := replaySorted(faulty, listIndexFailures(kind, faulty[len(faulty)-1].Time, 30)).Now()
		if len(actual.Findings) != expectedCount || actual.Verdict != incident.Fail {
			t.Errorf("%s: verdict %s, findings %s", kind, actual.Verdict, describeFindings(actual.Findings))
		}
	}
}

func TestExitDoesNotMakeFailedItemPass(t *testing.T) {
	faulty := loadShifted(t, "demo-deadlock", epoch)
	actual := replaySorted(faulty, listIndexFailures(event.Unreachable, faulty[len(faulty)-1].Time, 8)).Now()
	items := actual.Targets[0].Checklist
	index := slices.IndexFunc(items, func(item checklist.Item) bool { return item.ID == "no-long-blocking" })
	if items[index].Status != checklist.Unknown {
		t.Errorf("status is %s (%s), expected unknown", items[index].Status, items[index].Detail)
	}
}

func TestOldOrSparseEvidenceDoesNotPass(t *testing.T) {
	end := epoch.Add(60 * time.Second)
	for _, c := range []struct {
		item      string
		isOmitted func(event.Event) bool
	}{
		{"no-long-blocking", func(e event.Event) bool {
			return e.Capture.Probe == event.Goroutines && e.Time.After(end.Add(-31*time.Second))
		}},
		{"no-leaks", func(e event.Event) bool {
			return e.Capture.Probe == event.MemStats ||
				e.Capture.Probe == event.Heap && e.Time.After(epoch.Add(2*time.Second))
		}},
	} {
		events := loadShifted(t, "healthy-clients", epoch)
		if item := findItem(replaySorted(events).At(end), c.item); item.Status != checklist.Pass {
			t.Errorf("with all evidence %s is %s: %s", c.item, item.Status, item.Detail)
		}
		events = slices.DeleteFunc(events, func(e event.Event) bool { return e.Capture != nil && c.isOmitted(e) })
		if item := findItem(replaySorted(events).At(end), c.item); item.Status != checklist.Unknown {
			t.Errorf("%s is %s: %s", c.item, item.Status, item.Detail)
		}
	}
}
