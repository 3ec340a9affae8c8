package probes

import (
	"bytes"
	"context"
	"expvar"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"path/filepath"
	runtimepprof "runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/felixge/fgprof"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

// newPprofMux serves this process's real pprof, but for the profilers of which a process has only one.
func newPprofMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	return mux
}

func newUnstartedServer(t *testing.T, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server
}

func startServer(t *testing.T, handler http.Handler) string {
	server := newUnstartedServer(t, handler)
	server.Start()
	return server.URL
}

func respondWithText(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

// proberFixture is a running prober and what it has emitted.
type proberFixture struct {
	*Prober
	t    *testing.T
	stop func()

	mu       sync.Mutex
	captures []*event.Capture
}

func startProber(t *testing.T, target string, o Options) *proberFixture {
	t.Helper()
	prober, err := New(target, o)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	fixture := &proberFixture{Prober: prober, t: t, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		prober.Run(ctx, func(e event.Event) {
			fixture.mu.Lock()
			defer fixture.mu.Unlock()
			fixture.captures = append(fixture.captures, e.Capture)
		})
	})
	t.Cleanup(fixture.stop)
	return fixture
}

// waitForCapture returns the first capture of a probe that has a body (kind "") or fails in that way.
func (o *proberFixture) waitForCapture(probe event.Probe, kind event.FailureKind) *event.Capture {
	o.t.Helper()
	var last *event.Capture
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		for _, c := range o.listCaptures() {
			if c.Probe != probe {
				continue
			}
			last = c
			if kind == "" && c.Failure == nil || hasKind(c.Failure, kind) {
				return c
			}
		}
	}
	if last != nil {
		o.t.Fatalf("%s: expected %q, and the last failure is %#v", probe, kind, last.Failure)
	}
	o.t.Fatalf("%s: no capture was emitted", probe)
	return nil
}

func (o *proberFixture) listCaptures() []*event.Capture {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.captures
}

func (o *proberFixture) waitForFailure(probe event.Probe, kind event.FailureKind, text ...string) {
	o.t.Helper()
	failure := o.waitForCapture(probe, kind).Failure
	for _, word := range text {
		if !strings.Contains(failure.Error(), word) {
			o.t.Errorf("%s: no %q in: %v", probe, word, failure)
		}
	}
}

func (o *proberFixture) expectNoLeak(secret string) {
	o.t.Helper()
	for _, c := range o.listCaptures() {
		if text := fmt.Sprint(o.Name(), c.Failure, string(c.Body)); strings.Contains(text, secret) {
			o.t.Errorf("%s leaks %s: %s", c.Probe, secret, text)
		}
	}
}

var sampleMetricsHandler = respondWithText("go_goroutines 210\ngo_threads 9\n")

func TestStockPprofReportsMissingEndpoints(t *testing.T) {
	t.Parallel()
	fixture := startProber(t, startServer(t, newPprofMux()), Options{})
	for _, probe := range []event.Probe{event.Index, event.RoundTrip, event.Cmdline, event.Goroutines, event.Heap} {
		if c := fixture.waitForCapture(probe, ""); c.Cost == 0 || c.Duration == 0 {
			t.Errorf("%s has cost %v and took %v", probe, c.Cost, c.Duration)
		}
	}
	if _, err := metrics.ParseMemStats(fixture.waitForCapture(event.MemStats, "").Body); err != nil {
		t.Error(err)
	}
	fixture.waitForFailure(event.Metrics, event.Absent, "/metrics", "--metrics")
	fixture.waitForFailure(event.Expvar, event.Absent, `"expvar"`)
	fixture.waitForFailure(event.Agent, event.Absent, "live changes")
	fixture.waitForFailure(event.Wall, event.Absent, "fgprof")
	fixture.waitForFailure(event.Mutex, event.Disabled, "SetMutexProfileFraction")
	fixture.waitForFailure(event.Block, event.Disabled, "SetBlockProfileRate")
	fixture.waitForFailure(event.Trace, event.Skipped, "crash", "--trace on")
	fixture.waitForFailure(event.GoroutineDump, event.Skipped, "on request")
	if err := fixture.RequestProbe(event.Trace); err == nil || fixture.TraceRisk() == "" {
		t.Error("a trace was allowed before its risk was accepted")
	}
	for _, probe := range []event.Probe{event.GoroutineDump, event.HeapAfterGC} {
		if estimate := fixture.EstimateCost(probe); estimate.Pause == 0 || estimate.CPU == 0 {
			t.Errorf("%s costs %+v", probe, estimate)
		}
		if err := fixture.RequestProbe(probe); err != nil {
			t.Fatal(err)
		}
		fixture.waitForCapture(probe, "")
	}
}

func init() { expvar.NewString("databasePassword").Set("hunter2") }

func TestEndpointsAreFoundUnderPrefix(t *testing.T) {
	t.Parallel()

	mux := newPprofMux()
	mux.Handle(agent.Path, agent.New(agent.Options{}))
	mux.HandleFunc("/metrics", sampleMetricsHandler)
	url := startServer(t, http.StripPrefix("/admin", mux))
	fixture := startProber(t, url+"/admin/debug/pprof/heap?debug=1", Options{})
	for _, probe := range []event.Probe{event.Goroutines, event.Metrics, event.Agent} {
		fixture.waitForCapture(probe, "")
	}
	fixture.waitForFailure(event.Wall, event.Skipped, "on request")
	if result := fixture.Endpoint().AgentURL; result != url+"/admin"+agent.Path {
		t.Errorf("the agent is at %s", result)
	}
}

func TestExpvarKeepsOnlyMemStats(t *testing.T) {
	t.Parallel()
	mux := newPprofMux()
	mux.Handle("/debug/vars", expvar.Handler())
	fixture := startProber(t, startServer(t, mux), Options{})
	if _, err := metrics.ParseExpvar(fixture.waitForCapture(event.Expvar, "").Body); err != nil {
		t.Error(err)
	}
	fixture.expectNoLeak("hunter2")
}

func TestLabelsAreScrubbedBeforeEmission(t *testing.T) {
	t.Parallel()
	runtimepprof.SetGoroutineLabels(runtimepprof.WithLabels(t.Context(), runtimepprof.Labels("token", "hunter2")))
	fixture := startProber(t, startServer(t, newPprofMux()), Options{})
	body, err := profiles.Decompress(fixture.waitForCapture(event.Goroutines, "").Body)
	if err != nil || bytes.Contains(body, []byte("hunter2")) || !bytes.Contains(body, []byte("[hidden]")) {
		t.Errorf("goroutine profile = %q, error = %v", body, err)
	}
	if err := fixture.RequestProbe(event.GoroutineDump); err != nil {
		t.Fatal(err)
	}
	fixture.waitForCapture(event.GoroutineDump, "")
	fixture.expectNoLeak("hunter2")
}

func TestRenamedPprofAndMetricsAtTheRoot(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	// The counts are fixed, since this process's own include our side of each connection.
	mux.Handle("/ops/pprof/{$}", respondWithText(string(formatIndexRows(map[string]int{"goroutine": 200,
		"threadcreate": 9, "goroutineleak": 0}))))
	mux.Handle("/ops/pprof/goroutine", pprof.Handler("goroutine"))
	mux.HandleFunc("/metrics", sampleMetricsHandler)
	fixture := startProber(t, startServer(t, mux)+"/ops/pprof/goroutine?debug=2", Options{})
	fixture.waitForCapture(event.Goroutines, "")
	fixture.waitForCapture(event.Metrics, "")
}

func TestGatewayMetricsAreRejected(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.Handle("/shop/", http.StripPrefix("/shop", newPprofMux()))
	mux.Handle("/metrics", respondWithText("go_goroutines 90000\ngo_threads 400\n"))
	startProber(t, startServer(t, mux)+"/shop", Options{}).waitForFailure(event.Metrics, event.Absent, "/shop/metrics")
}

func TestProfilesWithoutAnIndex(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.Handle("/debug/pprof/goroutine", pprof.Handler("goroutine"))
	fixture := startProber(t, startServer(t, mux), Options{})
	fixture.waitForFailure(event.Goroutines, event.Skipped, "version is unknown", "--trace on")
	fixture.EnableTraces()
	fixture.waitForCapture(event.Goroutines, "")
}

func TestStockFgprof(t *testing.T) {
	t.Parallel()
	mux := newPprofMux()
	mux.Handle("/debug/fgprof", fgprof.Handler())
	fixture := startProber(t, startServer(t, mux), Options{})
	fixture.waitForFailure(event.Wall, event.Skipped, "on request")
	if err := fixture.RequestProbe(event.Wall); err != nil {
		t.Fatal(err)
	}
	if _, err := profiles.ParseProfile(fixture.waitForCapture(event.Wall, "").Body); err != nil {
		t.Error(err)
	}
}

func TestUnixSocketTarget(t *testing.T) {
	t.Parallel()
	// A socket's path is limited to about 100 bytes, which t.TempDir may exceed.
	dir, err := os.MkdirTemp("", "socket")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "s")
	fixture := startProber(t, "unix://"+path, Options{})
	fixture.waitForFailure(event.Index, event.Unreachable, "Check the path")
	server := newUnstartedServer(t, newPprofMux())
	server.Listener.Close()
	server.Listener, err = net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	server.Start()
	fixture.waitForCapture(event.Goroutines, "")
	if !fixture.Endpoint().Socket {
		t.Error("the endpoint is not a socket")
	}
}

func TestBusyCPUProfilerIsReported(t *testing.T) {
	t.Parallel()
	if err := runtimepprof.StartCPUProfile(io.Discard); err != nil {
		t.Skip("the test itself is being profiled")
	}
	defer runtimepprof.StopCPUProfile()
	mux := newPprofMux()
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	fixture := startProber(t, startServer(t, mux), Options{})
	fixture.waitForFailure(event.CPU, event.Busy, "another profiler")
	fixture.waitForCapture(event.Goroutines, "")
}

func TestShortWriteTimeoutShortensProfile(t *testing.T) {
	t.Parallel()
	mux := newPprofMux()
	mux.HandleFunc("/debug/pprof/profile", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("seconds") != "1" {
			http.Error(w, "profile duration exceeds server's WriteTimeout", http.StatusBadRequest)
			return
		}
		_ = runtimepprof.Lookup("threadcreate").WriteTo(w, 0)
	})
	startProber(t, startServer(t, mux), Options{}).waitForCapture(event.CPU, "")
}

func TestStopCancelsInFlightTrace(t *testing.T) {
	t.Parallel()
	started, closed := make(chan struct{}), make(chan struct{})
	mux := newPprofMux()
	mux.HandleFunc("/debug/pprof/trace", func(_ http.ResponseWriter, r *http.Request) {
		close(started)
		<-r.Context().Done()
		close(closed)
	})
	fixture := startProber(t, startServer(t, mux), Options{Trace: TraceOff})
	fixture.waitForFailure(event.Trace, event.Skipped, "off")
	fixture.EnableTraces()
	<-started
	fixture.stop()
	<-closed
}

func TestDownloadKeepsTheQuery(t *testing.T) {
	t.Parallel()
	url := startServer(t, requireHeader("Authorization", "Basic YW5uOmh1bnRlcjI=", newPprofMux()))
	body, err := Download(t.Context(), strings.Replace(url, "//", "//ann:hunter2@", 1)+"/debug/pprof/goroutine?debug=1",
		Access{})
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	if text, _ := io.ReadAll(body); !bytes.HasPrefix(text, []byte("goroutine profile:")) {
		t.Errorf("got %.40q", text)
	}
	if _, err := Download(t.Context(), url+"/debug/pprof/heap?sig=hunter2", Access{}); err == nil ||
		strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
