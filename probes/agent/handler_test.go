package agent

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

func serveGet(h http.Handler, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func dumpStacks() string {
	stacks := make([]byte, 1<<20)
	return string(stacks[:runtime.Stack(stacks, true)])
}

// newPopulatedAgent has one of everything, latencies from 50 µs to 2 s, and a full list of changes.
func newPopulatedAgent(t testing.TB) *Agent {
	a, alice := newAgent(t)
	db := sql.OpenDB(new(fakeDatabase))
	t.Cleanup(func() { db.Close() })
	a.AddDB("orders", db, DBSettings{MaxIdle: 2})
	a.AddTransport("prices", new(http.Transport))
	a.AddLimiter("api", NewLimiter(8, 8))
	a.AddPool("emails", WorkerPool, func() Stats { return Stats{Max: 4, InUse: 4, Waiting: 90, QueueMax: 100} })
	addIntKnob(a, "emails.workers")
	a.AddDisk("tmp", os.TempDir())
	a.AddBlockProfile(0)
	a.Middleware(nil)
	for elapsed := 50 * time.Microsecond; elapsed < 2*time.Second; elapsed += elapsed / 50 {
		a.requests.Load().counts[0].addRequest(elapsed, false)
	}
	for i := 0; i < 2*maxReportedEndedChanges; i++ {
		alice.undoTrial(alice.startTrial("emails.workers=8"))
	}
	return a
}

func TestMountsUnderAnyPrefix(t *testing.T) {
	a, _ := newAgent(t)
	mux := http.NewServeMux()
	mux.Handle(Path, a)
	mux.Handle("/admin/v1"+Path, a)
	mux.Handle("/outer/", http.StripPrefix("/outer", mux))
	mux.Handle("/bare"+Path, http.StripPrefix("/bare"+Path, a))
	for _, prefix := range []string{"", "/admin/v1", "/outer", "/bare"} {
		var report Report
		if err := json.Unmarshal(serveGet(mux, prefix+Path).Body.Bytes(), &report); err != nil ||
			report.Protocol != Protocol {
			t.Errorf("under %q: protocol %d, %v", prefix, report.Protocol, err)
		}
		expectEqual(t, "GET of set", serveGet(mux, prefix+Path+"set").Code, http.StatusMethodNotAllowed)
		expectEqual(t, "bad seconds", serveGet(mux, prefix+Path+"wall?seconds=0.5").Code, http.StatusBadRequest)
		expectEqual(t, "another path", serveGet(mux, prefix+Path+"other").Code, http.StatusNotFound)
	}
}

func TestAgentHasNoGlobalSideEffects(t *testing.T) {
	serveGet(newPopulatedAgent(t), Path)
	waitUntil(t, "no goroutine of the agent's is left", func() bool {
		return !strings.Contains(dumpStacks(), StackMarker)
	})
	for _, path := range []string{Path, "/debug/pprof/", "/debug/vars", "/debug/fgprof"} {
		expectEqual(t, "default mux "+path, serveGet(http.DefaultServeMux, path).Code, http.StatusNotFound)
	}
}

func TestReportDescribesTheService(t *testing.T) {
	a := newPopulatedAgent(t)
	runtime.GC()
	r := a.Report()
	expectEqual(t, "problems", len(r.Problems), 0)
	expectEqual(t, "Go version", r.Build.GoVersion, runtime.Version())
	expectEqual(t, "changes", len(r.Changes), maxReportedEndedChanges)
	if r.Runtime.Metrics[liveHeapMetric] == 0 || len(r.Runtime.GCPauses) == 0 || r.Runtime.LastGC == 0 ||
		r.Runtime.Threads == 0 {
		t.Errorf("runtime: %+v", r.Runtime)
	}
	if disk := r.Gauges[0]; disk.Capacity == 0 || disk.Value > disk.Capacity {
		t.Errorf("disk: %+v", disk)
	}
	for pool, expected := range map[string]string{"orders": "orders.max-open", "prices": "prices.max-conns-per-host",
		"api": "api.limit"} {
		knob, _ := r.PoolKnob(pool, RoleSize)
		expectEqual(t, pool+"'s size", knob.Name, expected)
	}
	workers, _ := r.Knob("emails.workers")
	expectEqual(t, "the service's own knob's pool", workers.Pool, "emails")
	if size := serveGet(a, Path).Body.Len(); size > 20<<10 {
		t.Errorf("the report takes %d bytes", size)
	}
}

func TestProcessMetrics(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has them all")
	}
	a, _ := newAgent(t)
	const opened = 200
	for i := 0; i < opened; i++ {
		defer must(os.Open(os.DevNull)).Close()
	}
	p := a.Report().Process
	if p.CPUSeconds <= 0 || p.ResidentBytes < mebibyte || p.ResidentBytes > p.MachineMemory || p.OpenFDs > p.MaxFDs {
		t.Errorf("process: %+v", p)
	}
	for _, count := range []uint64{p.OpenFDs, new(systemReader).listFDs("/proc/self/fd")} {
		if count < opened || count > 2*opened {
			t.Errorf("counted %d descriptors after opening %d", count, opened)
		}
	}
}

func TestInvalidRegistrationsAreReported(t *testing.T) {
	a, _ := newAgent(t)
	a.AddLimiter("api", NewLimiter(1, 1))
	a.AddLimiter("api", NewLimiter(2, 2))
	a.AddLimiter("two words", NewLimiter(2, 2))
	addIntKnob(a, GOGC)
	AddKnob(a, Setting[int]{Name: "unbounded"})
	a.AddPool("panics", PgxPool, func() Stats { panic("nil pool") })
	a.AddPool("partial", PgxPool, func() Stats { return Stats{Max: 1, InUse: math.NaN()} })
	a.AddGauge("ratio", "count", func() (float64, float64) { return math.Inf(1), 0 })
	a.AddDisk("gone", "/no/such/directory")
	var r Report
	if err := json.Unmarshal(serveGet(a, Path).Body.Bytes(), &r); err != nil {
		t.Fatal(err)
	}
	if len(r.Problems) != 7 || len(r.Pools) != 2 || r.Pools[0].Stats[Max] != 1 || len(r.Pools[1].Stats) != 1 ||
		len(r.Gauges) != 0 {
		t.Errorf("problems %q, pools %v, gauges %v", r.Problems, r.Pools, r.Gauges)
	}
}

func TestServerConnectionsAndBacklog(t *testing.T) {
	a, _ := newAgent(t)
	entered, release, accept := make(chan struct{}), make(chan struct{}), make(chan struct{})
	server := &http.Server{
		ReadHeaderTimeout: time.Hour,
		Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			close(entered)
			<-release
		}),
		BaseContext: func(net.Listener) context.Context {
			<-accept
			return context.Background()
		},
	}
	a.AddServer("api", server)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	busy, idleConn := must(net.Dial("tcp", listener.Addr().String())), must(net.Dial("tcp", listener.Addr().String()))
	waitForServer := func(description string, done func(Server) bool) {
		waitUntil(t, description, func() bool { s := a.Report().Servers; return len(s) == 1 && done(s[0]) })
	}
	waitForServer("two connections await accept", func(s Server) bool {
		return runtime.GOOS != "linux" || s.Backlog != nil && s.Backlog.Queued == 2 && s.Backlog.Max >= 2
	})
	close(accept)
	must(io.WriteString(busy, "GET / HTTP/1.1\r\nHost: x\r\n\r\n"))
	<-entered
	waitForServer("one of two is active", func(s Server) bool {
		return s.Open == 2 && s.Active == 1 && s.ReadHeaderTimeout == 3600
	})
	close(release)
	waitForServer("both are idle", func(s Server) bool { return s.Open == 2 && s.Active == 0 })
	busy.Close()
	idleConn.Close()
	waitForServer("both are closed", func(s Server) bool { return s.Open == 0 && s.AcceptedTotal == 2 })
}

func TestWallProfile(t *testing.T) {
	a, _ := newAgent(t)
	server := httptest.NewUnstartedServer(a)
	server.Config.WriteTimeout = 900 * time.Millisecond // shorter than the profile
	server.Start()
	defer server.Close()

	ctx, release := context.WithCancel(context.Background())
	defer release()
	go func() {
		if response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet,
			server.URL+"/wall?seconds=60", nil))); err == nil {
			response.Body.Close()
		}
	}()
	isRunning := func() bool { return strings.Contains(dumpStacks(), "fgprof.Start") }
	waitUntil(t, "the profiler runs", isRunning)
	expectEqual(t, "marked stack", strings.Contains(dumpStacks(), StackMarker), true)
	expectEqual(t, "a second profile", serveGet(a, "/wall").Code, http.StatusConflict)
	release()
	cancelledAt := time.Now()
	waitUntil(t, "the profiler stops", func() bool { return !strings.Contains(dumpStacks(), "serveWall") })
	if isRunning() || time.Since(cancelledAt) > 50*time.Second {
		t.Fatal("the profiler outlived its client")
	}

	// A starved test may take longer than the write timeout to encode the profile.
	var body []byte
	waitUntil(t, "a profile arrives", func() bool {
		response, err := http.Get(server.URL + "/wall?seconds=1")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		return err == nil && response.StatusCode == http.StatusOK
	})
	if text := must(profile.Parse(bytes.NewReader(body))).String(); !strings.Contains(text, "TestWallProfile") {
		t.Errorf("the profile lacks this waiting goroutine:\n%s", text)
	}
}

func TestCancelledWallProfileDoesNotPanic(t *testing.T) {
	ctx, release := context.WithCancel(context.Background())
	release()
	if _, err := collectWallProfile(ctx, time.Minute); err == nil {
		t.Error("an abandoned profile gave no error")
	}
}

func BenchmarkRead(b *testing.B) {
	a := newPopulatedAgent(b)
	request := httptest.NewRequest(http.MethodGet, Path, nil)
	done := make(chan struct{})
	defer close(done)
	for _, parkedCount := range []int{0, 100000} {
		for i := 0; i < parkedCount; i++ {
			go func() { <-done }()
		}
		b.Run(fmt.Sprint(parkedCount, "-goroutines"), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; i < b.N; i++ {
				a.ServeHTTP(discardWriter{header: http.Header{}}, request)
			}
			b.ReportMetric(float64(serveGet(a, Path).Body.Len()), "report-bytes")
		})
	}
}
