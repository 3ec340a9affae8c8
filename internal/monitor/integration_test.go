//go:build integration

package monitor

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/checklist"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

func TestOtherGoReleases(t *testing.T) {
	for _, release := range []testenv.Release{testenv.Go119, testenv.Go122, testenv.Go127} {
		t.Run(string(release), func(t *testing.T) {
			t.Parallel()
			s := checkAgainstRuntime(t, startParkedService(t, 1000, release), probes.Options{})
			name := s.names[0]
			if s.countCaptures(event.Trace) > 0 || s.TraceRisk(name) == "" {
				t.Error("an unknown release was traced without a request")
			}
			s.EnableTraces(name)
			s.waitUntil("a trace", func(t incident.Target) bool { return len(t.Traces()) > 0 })
			if err := s.RequestProbe(name, event.GoroutineLeak); (err == nil) != (release == testenv.Go127) {
				t.Errorf("asking for leaks: %v", err)
			} else if err == nil {
				s.waitUntil("leaks", func(t incident.Target) bool {
					return t.Probe(event.GoroutineLeak).IsSucceeding()
				})
			}
			for _, probe := range []event.Probe{event.Cmdline, event.Heap, event.RoundTrip} {
				s.waitUntil(string(probe), func(t incident.Target) bool { return t.Probe(probe).IsSucceeding() })
			}
		})
	}
}

func startSpinningService(t *testing.T) *testenv.Process {
	return testenv.StartService(t, testenv.Service{Scenario: "spinners", Env: []string{"GOMAXPROCS=2"}})
}

func TestSchedulerLatencyFromTraces(t *testing.T) {
	service := startSpinningService(t)
	before := service.FetchRuntimeStats(t).SchedulerLatency
	// A few short windows can miss or overweigh a stall of the host. More of them converge on the runtime's figure.
	startMonitor(t, probes.Options{Trace: probes.TraceOn}, nil,
		service.URL).waitUntil("a p99 within a factor of two of the runtime's",
		func(observedTarget incident.Target) bool {
			if len(observedTarget.Traces()) < 3 {
				return false
			}
			runtimeStats := service.FetchRuntimeStats(t).SchedulerLatency.Since(before).Quantile(0.99).Seconds()
			measuredReading, _ := observedTarget.AggregateWindow(history.SchedP99, time.Hour)
			t.Logf("p99 from traces %v, from the runtime %.3f s", measuredReading, runtimeStats)
			return measuredReading.Value >= runtimeStats/2 && measuredReading.Value <= runtimeStats*2
		})
}

func TestSchedulerLatencyWithoutTraces(t *testing.T) {
	startMonitor(t, probes.Options{}, nil,
		startSpinningService(t).URL).waitUntil("the item fail, with a round trip of 100 ms",
		func(t incident.Target) bool {
			roundTrip, _ := t.AggregateWindow(history.RoundTrip, time.Hour)
			return roundTrip.Value >= 0.1 &&
				slices.ContainsFunc(t.Checklist, func(item checklist.Item) bool {
					return item.ID == "sched-latency" && item.Status == checklist.Fail
				})
		})
}

// startProxy forwards requests to a target, unless the fault handles them.
func startProxy(
	t *testing.T, target string, startFault func(http.ResponseWriter, *http.Request) (responseCount bool),
) string {
	to, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(to)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		w.WriteHeader(http.StatusBadGateway)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !startFault(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestSlowLinkIsNotAFinding(t *testing.T) {
	t.Parallel()
	slow := startProxy(t, startParkedService(t, 100, "").URL, func(http.ResponseWriter, *http.Request) bool {
		time.Sleep(300 * time.Millisecond)
		return false
	})
	s := startMonitor(t, probes.Options{}, nil, slow)
	observedTarget := s.waitUntil("CPU profiles despite backing off", func(incident.Target) bool {
		return s.countCaptures(event.CPU) > 1 && s.countCaptures(event.Goroutines) > 10
	})
	if i := slices.IndexFunc(observedTarget.Findings,
		func(f diagnosis.Finding) bool { return f.Severity != diagnosis.Info }); i >= 0 {
		t.Error(observedTarget.Findings[i].Summary)
	}
}

func TestFlakyLinkGivesNoWrongMetric(t *testing.T) {
	t.Parallel()
	service := startParkedService(t, 500, "")
	faults := []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in</html>") },
		func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "\x1f\x8bgo 1.") },
	}
	// Three in eight of these requests meet a fault.
	var flaky atomic.Int32
	s := startMonitor(t, probes.Options{}, nil,
		startProxy(t, service.URL, func(w http.ResponseWriter, r *http.Request) bool {
			left := int(flaky.Add(-1))
			if left < 0 || left%8 >= len(faults) {
				return false
			}
			faults[left%8](w, r)
			return true
		}))
	s.waitUntil("figures", hasMetrics(history.AllocRate, history.CPU))
	flaky.Store(80)
	observedTarget := s.waitUntil("recovery", func(t incident.Target) bool {
		return flaky.Load() < 0 && inState(history.Live)(t) && t.Probe(event.Goroutines).IsSucceeding() &&
			t.Probe(event.MemStats).IsSucceeding()
	})
	for _, p := range observedTarget.Series(history.Goroutines).Points {
		if p.Value < 490 || p.Value > 530 || p.Run != 1 {
			t.Errorf("%+v", p)
		}
	}
}

func TestHugeMetricsPageIsThrottled(t *testing.T) {
	var page strings.Builder
	page.WriteString("go_goroutines 12\nprocess_open_fds 7\n")
	for i := 0; page.Len() < 50<<20; i++ {
		fmt.Fprintf(&page, "http_request_duration_seconds_bucket{route=\"/orders/%d\",code=\"200\",le=\"%d\"} 1\n",
			i/10, i%10+1)
	}
	s := startMonitor(t, probes.Options{}, nil,
		startProxy(t, startParkedService(t, 10, "").URL, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/metrics" {
				fmt.Fprint(w, page.String())
			}
			return r.URL.Path == "/metrics"
		}))
	s.waitUntil("the page", hasMetrics(history.OpenFDs))
	heartbeatCount := s.countCaptures(event.Index)
	s.waitUntil("more heartbeats", func(incident.Target) bool {
		return s.countCaptures(event.Index) > heartbeatCount+4
	})
	for _, e := range s.listEvents() {
		if c := e.Capture; c != nil && c.Probe == event.Metrics &&
			(len(c.Body) > 1000 || s.countCaptures(event.Metrics) > 1) {
			t.Errorf("%d scrapes, one kept as %d bytes", s.countCaptures(event.Metrics), len(c.Body))
		}
	}
}
