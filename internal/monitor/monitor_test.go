package monitor

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

// monitorFixture is a running monitor and the events that it has judged.
type monitorFixture struct {
	*Monitor
	tb    testing.TB
	names []string
	stop  func()

	mu     sync.Mutex
	events []event.Event
}

func startMonitor(tb testing.TB, o probes.Options, settings []event.Setting, targets ...string) *monitorFixture {
	tb.Helper()
	s := &monitorFixture{tb: tb}
	s.Monitor = New(Options{Probes: o, Sink: func(e event.Event) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.events = append(s.events, e)
	}})
	for _, target := range targets {
		s.addTarget(target)
	}
	for _, setting := range settings {
		s.SubmitEvent(event.Event{Setting: &setting})
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	s.stop = func() { cancel(); running.Wait() }
	tb.Cleanup(s.stop)
	return s
}

func (s *monitorFixture) addTarget(target string) string {
	s.tb.Helper()
	name, err := s.AddTarget(target)
	if err != nil {
		s.tb.Fatal(err)
	}
	s.names = append(s.names, name)
	return name
}

func (s *monitorFixture) listEvents() []event.Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.events)
}

// countCaptures counts a probe's captures that brought something back.
func (s *monitorFixture) countCaptures(probe event.Probe) (n int) {
	for _, e := range s.listEvents() {
		if e.Capture != nil && e.Capture.Probe == probe && e.Capture.Failure == nil {
			n++
		}
	}
	return n
}

// waitUntil returns the first target once it meets the condition.
func (s *monitorFixture) waitUntil(description string, condition func(incident.Target) bool) incident.Target {
	s.tb.Helper()
	return s.waitForTarget(s.names[0], description, condition)
}

func (s *monitorFixture) waitForTarget(name, description string, condition func(incident.Target) bool) incident.Target {
	s.tb.Helper()
	deadline := time.After(2 * time.Minute)
	for {
		select {
		case now := <-s.Updates():
			if t, _ := now.Target(name); t.Snapshot != nil && condition(t) {
				return t
			}
		case <-deadline:
			t, _ := s.Now().Target(name)
			s.tb.Fatalf("never saw %s:\n%s", description, describeTarget(t))
		}
	}
}

func hasMetrics(metrics ...history.Metric) func(incident.Target) bool {
	return func(t incident.Target) bool {
		return !slices.ContainsFunc(metrics, func(metric history.Metric) bool {
			_, ok := t.Current(metric)
			return !ok
		})
	}
}

func inState(state history.State) func(incident.Target) bool {
	return func(t incident.Target) bool { return t.Status().State == state }
}

// describeTarget formats what a snapshot holds, so that two can be compared.
func describeTarget(t incident.Target) string {
	text := fmt.Sprintln(t.Target, t.Run, t.Status().State, t.Verdict)
	for _, metric := range history.ListMetrics() {
		for _, p := range t.Series(metric).Points {
			text += fmt.Sprintln(metric, p.At.UnixNano(), p.Span, p.Value)
		}
	}
	for _, sample := range t.GoroutineSamples(time.Hour) {
		for _, group := range sample.Groups {
			text += fmt.Sprintln(group.Stack.ID, group.Count)
		}
	}
	for _, finding := range t.Findings {
		text += fmt.Sprintln(finding.Kind, finding.Summary)
	}
	for _, item := range t.Checklist {
		text += fmt.Sprintln(item.ID, item.Status, item.Detail)
	}
	return text
}

func startParkedService(tb testing.TB, goroutineCount int, release testenv.Release) *testenv.Process {
	return testenv.StartService(tb, testenv.Service{Scenario: "parked", Args: []string{fmt.Sprint(goroutineCount)},
		Go: release, Env: []string{"GOMAXPROCS=2"}})
}

// checkAgainstRuntime brackets our metrics by two readings of the target's own.
func checkAgainstRuntime(t *testing.T, service *testenv.Process, o probes.Options) *monitorFixture {
	before := service.FetchRuntimeStats(t)
	s := startMonitor(t, o, nil, service.URL)
	observedTarget := s.waitUntil("the heap",
		hasMetrics(history.Goroutines, history.HeapAlloc, history.GCCycles, history.AllocRate, history.CPU))
	after := service.FetchRuntimeStats(t)
	if n := getLastValue(observedTarget.Snapshot, history.GCCycles); n < float64(before.Collections) ||
		n > float64(after.Collections) {
		t.Errorf("%v GC cycles, expected %d to %d", n, before.Collections, after.Collections)
	}
	if heap, maxCount := getLastValue(observedTarget.Snapshot, history.HeapAlloc),
		before.HeapObjects+after.Allocated-before.Allocated; heap < float64(before.HeapObjects)/4 ||
		heap > float64(maxCount+1<<20) {
		t.Errorf("a heap of %v, after %d and at most %d", heap, before.HeapObjects, maxCount)
	}
	// The runtime counts the goroutine that watches its own request, which has ended since. Ours are omitted.
	idle := float64(before.Goroutines - 1)
	s.waitUntil("the runtime's goroutine count", func(t incident.Target) bool {
		sample, _ := t.Goroutines()
		return math.Abs(getLastValue(t.Snapshot, history.Goroutines)-idle) <= 1 &&
			math.Abs(float64(sample.Total)-idle) <= 1
	})
	return s
}

func TestMetricsMatchRuntimeAndReplay(t *testing.T) {
	t.Parallel()
	s := checkAgainstRuntime(t, startParkedService(t, 1000, ""), probes.Options{})
	s.SubmitEvent(event.Event{Answer: &event.Answer{Item: "idempotent-retries", Reply: event.Yes}})
	s.stop()
	replay := New(Options{})
	replay.AddEvents(slices.Values(s.listEvents()))
	live := s.Now()
	for at := live.Start; at.Before(live.End.Add(time.Second)); at = at.Add(300 * time.Millisecond) {
		if expected, actual := describeTarget(s.At(at).Targets[0]),
			describeTarget(replay.At(at).Targets[0]); actual != expected {
			t.Fatalf("at %v, live:\n%s\nreplayed:\n%s", at.Sub(live.Start), expected, actual)
		}
	}
	if replay.IsLive() || replay.RequestProbe(s.names[0], event.GoroutineDump) == nil {
		t.Error("a replay has probes")
	}
}

func TestRestartedTargetIsReconnected(t *testing.T) {
	t.Parallel()
	first := startParkedService(t, 100, "")
	s := startMonitor(t, probes.Options{}, nil, first.URL)
	s.waitUntil("collections", func(t incident.Target) bool {
		return hasMetrics(history.AllocRate)(t) && getLastValue(t.Snapshot, history.GCCycles) > 1 &&
			s.countCaptures(event.Index) > 2
	})
	first.Stop()
	lostTarget := s.waitUntil("it lost", inState(history.Disconnected))
	if last, ok := lostTarget.Last(history.Goroutines); !ok || !last.Stale {
		t.Errorf("the last count is %+v", last)
	}
	address, _ := url.Parse(first.URL)
	testenv.StartService(t, testenv.Service{Scenario: "parked", Args: []string{"10"}, Listen: address.Host})
	reconnectedTarget := s.waitUntil("rates of the second run", func(t incident.Target) bool {
		return t.Run == 2 && hasMetrics(history.AllocRate)(t)
	})
	for _, p := range reconnectedTarget.Series(history.AllocRate).Points {
		if p.Run == 2 && p.At.Add(-p.Span).Before(lostTarget.At) {
			t.Errorf("a rate spans the restart: %+v", p)
		}
	}
}

func TestHangingTargetsDoNotBlockOthers(t *testing.T) {
	t.Parallel()
	// The listener accepts connections into its backlog and never responds.
	hungListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer hungListener.Close()
	s := startMonitor(t, probes.Options{}, nil, hungListener.Addr().String())
	for i := range 20 {
		s.addTarget(fmt.Sprintf("%s/%d", hungListener.Addr(), i))
	}
	healthy := s.addTarget(startParkedService(t, 10, "").URL)
	s.waitForTarget(healthy, "figures", hasMetrics(history.Goroutines, history.HeapAlloc))
	s.RemoveTarget(healthy)
	s.waitForTarget(healthy, "it departed", func(t incident.Target) bool {
		return t.Status().Failure != nil && t.Status().Failure.Kind == event.Departed
	})
	if _, isLive := s.Endpoint(healthy); isLive || len(s.Now().Targets) != 22 {
		t.Errorf("%d targets, and the removed one is live: %v", len(s.Now().Targets), isLive)
	}
}

func TestPauseClosesEveryRequest(t *testing.T) {
	t.Parallel()
	service := startParkedService(t, 10, "")
	idle := service.FetchRuntimeStats(t).Goroutines
	s := startMonitor(t, probes.Options{Trace: probes.TraceOn}, nil, service.URL)
	s.waitUntil("a trace", hasMetrics(history.GOMAXPROCS))
	s.Pause()
	evaluatedCount := len(s.listEvents())
	for deadline := time.Now().Add(time.Minute); service.FetchRuntimeStats(t).Goroutines > idle+1; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines remain of %d", service.FetchRuntimeStats(t).Goroutines, idle)
		}
	}
	if len(s.listEvents()) != evaluatedCount {
		t.Error("events came while paused")
	}
	s.Resume()
	if err := s.RequestProbe(s.names[0], event.GoroutineDump); err != nil {
		t.Fatal(err)
	}
	s.waitUntil("the dump", func(t incident.Target) bool { _, ok := t.Dump(); return ok })
}

func TestTargetNearMemoryLimitIsNotProfiled(t *testing.T) {
	t.Parallel()
	service := testenv.StartService(t, testenv.Service{Scenario: "near-limit", Env: []string{"GOMAXPROCS=2"}})
	limit := service.FetchRuntimeStats(t).MemoryLimit
	settings := []event.Setting{{Name: event.MemoryLimit, Value: fmt.Sprint(limit), Origin: "flag"}}
	s := startMonitor(t, probes.Options{Trace: probes.TraceOn, Thorough: true}, settings, service.URL)
	s.waitUntil("a heap profile and more heartbeats", func(t incident.Target) bool {
		return t.Probe(event.Heap).Failure != nil && s.countCaptures(event.Index) > 2
	})
	if peak := service.FetchRuntimeStats(t).PeakMapped; peak > uint64(limit) {
		t.Errorf("mapped memory reached %d of %d", peak, limit)
	}
	if heapCount, otherCount := s.countCaptures(event.Heap),
		s.countCaptures(event.Goroutines)+s.countCaptures(event.CPU)+s.countCaptures(event.Trace); heapCount > 1 ||
		otherCount > 0 {
		t.Errorf("took %d heap profiles and %d others", heapCount, otherCount)
	}
	if s.EstimateCost(s.names[0], event.GoroutineDump).Warning == "" {
		t.Error("a dump comes with no warning")
	}
}

func TestGarbageUnderGOMEMLIMITIsNotPressure(t *testing.T) {
	const page = "go_memstats_sys_bytes 1000\ngo_memstats_heap_released_bytes 20\ngo_memstats_heap_idle_bytes 100\n" +
		"go_memstats_heap_alloc_bytes 800\ngo_gc_heap_live_bytes 300\nprocess_resident_memory_bytes 1040\n"
	for _, c := range []struct{ softLimit, hardLimit, limit, used float64 }{
		{0, 0, 0, 1040}, {1000, 0, 1000, 400}, {1000, 1100, 1000, 400}, {0, 1100, 1100, 1040}, {2000, 1100, 1100, 1040},
		{1090, 1100, 1100, 1040},
	} {
		m := New(Options{})
		m.SubmitEvent(event.Event{Setting: &event.Setting{Name: event.MemoryLimit, Value: fmt.Sprint(c.hardLimit)}})
		body := fmt.Sprintln(page+"go_gc_gomemlimit_bytes", c.softLimit)
		m.SubmitEvent(event.Event{Time: time.Unix(1e9, 0), Target: "t",
			Capture: &event.Capture{Probe: event.Metrics, Body: []byte(body)}})
		if limit, used := getMemoryUsage(m.Now().Targets[0].Snapshot); limit != c.limit || used != c.used {
			t.Errorf("%+v: got %v of %v", c, used, limit)
		}
	}
}

func TestScreenMethodsDoNotWaitForDiagnosis(t *testing.T) {
	m := New(Options{})
	name, err := m.AddTarget("127.0.0.1:1")
	if err != nil {
		t.Fatal(err)
	}
	m.logMu.Lock() // As during a diagnosis pass. A method that needs it deadlocks the test.
	defer m.logMu.Unlock()
	m.SetRequests([]event.ProbeRequest{{Probe: event.Heap}, {Probe: event.GoroutineDump}})
	m.Pause()
	m.Resume()
	if !m.IsLive() || m.EstimateCost(name, event.Heap).CPU == 0 || m.TraceRisk(name) == "" {
		t.Error("the target is not live, or has no estimate or trace risk")
	}
	if !slices.Equal(m.screenRequests, []event.ProbeRequest{{Probe: event.Heap}}) {
		t.Errorf("screenRequests = %v, expected only the heap profile", m.screenRequests)
	}
}
