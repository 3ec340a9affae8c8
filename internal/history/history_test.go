package history

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
)

var epoch = time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

const targetName = "shop:6060"

func getTimeAt(s float64) time.Time { return epoch.Add(time.Duration(s * float64(time.Second))) }

func newCapture(at float64, c event.Capture) Decoded {
	return Decode(event.Event{Time: getTimeAt(at), Target: targetName, Capture: &c})
}

func newIndexCapture(at float64, goroutineCount int) Decoded {
	return newCapture(at, event.Capture{Probe: event.Index, Body: fmt.Appendf(nil,
		"<td>%d</td><td><a href='goroutine?debug=1'><td>3</td><td><a href='heap?debug=1'>", goroutineCount)})
}

func newExpvarCapture(at float64, allocatedBytes, cycleCount int) Decoded {
	return newCapture(at, event.Capture{Probe: event.Expvar, Body: fmt.Appendf(nil,
		`{"memstats": {"Sys": 9000, "HeapAlloc": 500, "TotalAlloc": %d, "NumGC": %d}}`, allocatedBytes, cycleCount)})
}

func newFailedCapture(at float64, probe event.Probe, kind event.FailureKind) Decoded {
	return newCapture(at, event.Capture{Probe: probe, Failure: &event.Failure{Kind: kind, Message: "no"}})
}

func newHistory(events ...Decoded) *History {
	h := New()
	for _, e := range events {
		h.Add(e)
	}
	return h
}

func listValues(points []Point) (all []float64) {
	for _, p := range points {
		all = append(all, p.Value)
	}
	return all
}

func TestNoRateSpansARestartOrAnOutage(t *testing.T) {
	s := newHistory(
		newExpvarCapture(0, 1000, 5), newExpvarCapture(1, 1100, 6),
		newExpvarCapture(2, 50, 0), newExpvarCapture(4, 450, 1), // a new process
		newFailedCapture(5, event.Expvar, event.Unreachable), newExpvarCapture(9, 90000, 9),
		newExpvarCapture(10, 90300, 9),
	).Snapshot(targetName, getTimeAt(10))
	if actual, expected := listValues(s.Series(AllocRate).Points),
		[]float64{100, 200, 300}; !slices.Equal(actual, expected) {
		t.Errorf("allocation rates are %v, expected %v", actual, expected)
	}
	if restarts := s.Restarts(); len(restarts) != 1 || !restarts[0].At.Equal(getTimeAt(2)) || s.Run != 2 {
		t.Errorf("run %d, restarts %v", s.Run, restarts)
	}
	if earlier := s.Rewind(getTimeAt(1)); earlier.Run != 1 || len(earlier.Series(AllocRate).Points) != 1 {
		t.Errorf("a rewound snapshot is of run %d and sees %v", earlier.Run, earlier.Series(AllocRate))
	}
}

func TestDelayedResponseCausesNoRateSpike(t *testing.T) {
	// The counter gains 100 a second. The third answer was read at 2 s and took 3 s to arrive.
	late := newExpvarCapture(5, 200, 1)
	late.Event.Capture.Duration = 3 * time.Second
	s := newHistory(newExpvarCapture(0, 0, 1), newExpvarCapture(1, 100, 1), late, newExpvarCapture(5.25, 525, 1),
		newExpvarCapture(6.25, 625, 1)).Snapshot(targetName, getTimeAt(7))
	if actual, expected := listValues(s.Series(AllocRate).Points),
		[]float64{100, 100, 100}; !slices.Equal(actual, expected) {
		t.Errorf("allocation rates are %v, expected %v", actual, expected)
	}
}

func TestUnreachableTargetHasOnlyStaleValues(t *testing.T) {
	h := newHistory(newFailedCapture(0, event.Index, event.Unreachable), newIndexCapture(1, 62),
		newFailedCapture(2, event.Index, event.Unreachable), newIndexCapture(30, 70))
	for at, expected := range map[float64]State{-1: Connecting, 0: Refused, 1: Live, 2: Disconnected, 30: Live,
		40: Disconnected} {
		if actual := h.Snapshot(targetName, getTimeAt(at)).Status().State; actual != expected {
			t.Errorf("at %v s the target is %s, expected %s", at, actual, expected)
		}
	}
	staleSnapshot := h.Snapshot(targetName, getTimeAt(3))
	if r, ok := staleSnapshot.Last(Goroutines); !ok || !r.Stale || r.Value != 62 {
		t.Errorf("the last reading is %+v", r)
	}
	if _, ok := staleSnapshot.Current(Goroutines); ok {
		t.Error("a lost target has a current reading")
	}
	if recoveredReading, _ := h.Snapshot(targetName, getTimeAt(30)).Last(Goroutines); recoveredReading.Span != 0 {
		t.Errorf("the first point after the outage covers %v of it", recoveredReading.Span)
	}
}

func TestUnmeasuredMetricsAreAbsent(t *testing.T) {
	s := newHistory(newIndexCapture(0, 62),
		newCapture(1, event.Capture{Probe: event.MemStats, Body: []byte("<html>")})).Snapshot(targetName, getTimeAt(1))
	for _, metric := range ListMetrics() {
		if _, ok := s.Last(metric); ok != (metric == Goroutines || metric == HeapStacks) {
			t.Errorf("%s present: %v", metric, ok)
		}
	}
	if failure := s.Probe(event.MemStats).Failure; failure == nil || failure.Kind != event.Malformed {
		t.Errorf("an unreadable body gave %v", failure)
	}
}

func TestCoarseBucketsAreShownAsBounds(t *testing.T) {
	newMetricsCapture := func(at float64, fastCount, totalCount int) Decoded {
		return newCapture(at, event.Capture{Probe: event.Metrics, ContentType: "text/plain", Body: fmt.Appendf(nil,
			"go_goroutines 5\nhttp_request_duration_seconds_bucket{le=\"0.1\"} %d\nhttp_request_duration_seconds_bucket{le=\"+Inf\"} %d\n", fastCount, totalCount)})
	}
	s := newHistory(newMetricsCapture(0, 10, 10), newMetricsCapture(1, 107, 110)).Snapshot(targetName, getTimeAt(1))
	for metric, expected := range map[Metric]string{RequestP50: "under 100 ms", RequestP99: "≥100 ms",
		Throughput: "100/s"} {
		if actual, _ := s.AggregateWindow(metric, time.Minute); actual.String() != expected {
			t.Errorf("%s reads %q, expected %q", metric, actual, expected)
		}
	}
}

func TestDownsamplingPreservesPeaksAndSnapshots(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	h := New()
	var snapshot *Snapshot
	var snapshotValues []float64
	const hours = 8
	peaks := map[int]float64{}
	for at := range hours * 3600 {
		n := 10 + random.IntN(100)
		if at%3600 == 1800 {
			n = 1000 + at
			peaks[at] = float64(n)
		}
		h.Add(newIndexCapture(float64(at), n))
		if at == 700 {
			snapshot = h.Snapshot(targetName, getTimeAt(700))
			snapshotValues = listValues(snapshot.Series(Goroutines).Points)
		}
	}
	if !slices.Equal(listValues(snapshot.Series(Goroutines).Points), snapshotValues) {
		t.Error("later events changed a snapshot")
	}
	points := h.Snapshot(targetName, getTimeAt(hours*3600)).Series(Goroutines).Points
	if len(points) > 1000 || !slices.IsSortedFunc(points, func(a, b Point) int { return a.At.Compare(b.At) }) {
		t.Errorf("%d points are kept, or they are out of order", len(points))
	}
	for at, peak := range peaks {
		i := slices.IndexFunc(points, func(p Point) bool { return p.Value == peak })
		if i < 0 || points[i].At.Sub(getTimeAt(float64(at))).Abs() > 3*time.Minute {
			t.Errorf("the peak at %d s is lost or has moved", at)
		}
	}
}

func TestSettingsReachTargetsThatAppearLater(t *testing.T) {
	setting := event.Event{Time: epoch, Setting: &event.Setting{Name: event.CPUs, Value: "1.5", Origin: "flag"}}
	s := newHistory(Decode(setting), newIndexCapture(600, 5)).Snapshot(targetName, getTimeAt(600))
	if capacity, ok := s.Capacity(); !ok || capacity.Value != 1.5 || capacity.Source != "flag" || capacity.Stale {
		t.Errorf("capacity is %+v", capacity)
	}
}

func TestLateReportDoesNotReopenChange(t *testing.T) {
	newChangeEvent := func(at float64, state event.ChangeState, outcome *event.Outcome) Decoded {
		return Decode(event.Event{Time: getTimeAt(at), Target: targetName,
			Change: &event.Change{ID: "a", State: state, Outcome: outcome}})
	}
	worse := &event.Outcome{Judgement: event.Worse}
	s := newHistory(newChangeEvent(1, event.OnTrial, nil), newChangeEvent(2, event.OnTrial, nil),
		newChangeEvent(3, event.Undone, worse), newChangeEvent(4, event.OnTrial, nil),
		newChangeEvent(5, event.Undone, nil)).Snapshot(targetName, getTimeAt(5))
	if c := s.Changes(); len(s.ChangeSteps()) != 2 || len(c) != 1 || c[0].State != event.Undone ||
		c[0].Outcome != worse || !c[0].AppliedAt.Equal(getTimeAt(1)) {
		t.Errorf("steps are %+v", s.ChangeSteps())
	}
}

func TestDownsamplingPreservesMean(t *testing.T) {
	h, allocatedBytes := New(), 0
	for at := range 7201 {
		allocatedBytes += 100 + 800*(at%2)
		h.Add(newExpvarCapture(float64(at), allocatedBytes, 1))
	}
	if actual, _ := h.Snapshot(targetName, getTimeAt(7200)).AggregateWindow(AllocRate,
		2*time.Hour); actual.Value < 499 ||
		actual.Value > 501 {
		t.Errorf("the mean of 100 and 900 alternating is %v", actual.Value)
	}
}

func TestChartSeriesKeepsHistoryAcrossSourceChanges(t *testing.T) {
	h := New()
	for at := range 60 {
		h.Add(newIndexCapture(float64(at), 5))
		// expvar outranks /metrics, and is available only from 20 s to 39 s.
		if at >= 20 && at < 40 {
			h.Add(newExpvarCapture(float64(at), at, 1))
		} else {
			h.Add(newCapture(float64(at),
				event.Capture{Probe: event.Metrics, Body: []byte("go_memstats_alloc_bytes_total " + fmt.Sprint(at))}))
		}
	}
	for at, minCount := range map[float64]int{30: 28, 59: 38} {
		points := h.Snapshot(targetName, getTimeAt(at)).ChartSeries(AllocRate).Points
		isSorted := slices.IsSortedFunc(points, func(a, b Point) int { return a.At.Compare(b.At) })
		if len(points) < minCount || !points[0].At.Equal(getTimeAt(1)) || !isSorted {
			t.Errorf("at %v s the chart has %d points from %v", at, len(points), points[0].At)
		}
	}
}
