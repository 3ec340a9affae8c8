package exectrace

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	httppprof "net/http/pprof"
	"runtime"
	"runtime/trace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/workbench/workbench/profiles"
)

func recordTrace(t testing.TB, runWork func()) []byte {
	t.Helper()
	var body bytes.Buffer
	if err := trace.Start(&body); err != nil {
		t.Fatal(err)
	}
	runWork()
	trace.Stop()
	return body.Bytes()
}

func mustSummarize(t *testing.T, body []byte) *Summary {
	t.Helper()
	s, err := Summarize(bytes.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// countMatchingSamples counts the samples with a function whose name holds part.
func countMatchingSamples(p *profiles.Profile, substring string) int64 {
	return p.FilterSamples(func(s profiles.Sample) bool {
		for _, f := range p.Stack(s) {
			if strings.Contains(f.Function, substring) {
				return true
			}
		}
		return false
	}).Total(0)
}

func awaitTimer()             { <-time.After(5 * time.Millisecond) }
func awaitPeer(c <-chan bool) { <-c }

func TestTraceClassifiesWaits(t *testing.T) {
	// With one processor, the receiver is sure to block before the sender runs.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s := mustSummarize(t, recordTrace(t, func() {
		for range 10 {
			awaitTimer()
			c := make(chan bool)
			go close(c)
			awaitPeer(c)
		}
		// No profile includes a GC worker's first scheduling delay.
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(new(runtime.MemStats))
	}))
	if countMatchingSamples(s.TimerWait, "awaitTimer") == 0 || countMatchingSamples(s.SyncWait, "awaitTimer") > 0 ||
		countMatchingSamples(s.SyncWait, "awaitPeer") == 0 || countMatchingSamples(s.TimerWait, "awaitPeer") > 0 {
		t.Errorf("timers:\n%speers:\n%s", formatFolded(t, s.TimerWait), formatFolded(t, s.SyncWait))
	}
	if actual := countMatchingSamples(s.Created, t.Name()); actual != 10 {
		t.Errorf("%d goroutines were created:\n%s", actual, formatFolded(t, s.Created))
	}
	if countMatchingSamples(s.SchedDelay, "gcBgMarkWorker") > 0 ||
		countMatchingSamples(s.ToolSchedDelay, "gcBgMarkWorker") == 0 {
		t.Error("GC workers belong in ToolSchedDelay alone")
	}
	if s.Latency.Total() != uint64(s.SchedDelay.Total(0)) || s.GOMAXPROCS != 1 || s.GCCycles == 0 ||
		len(s.GCPauses) < 2 ||
		s.RunningTime == 0 || s.RunningTime > s.Duration || s.GCWork > s.RunningTime || s.Start.IsZero() ||
		s.Truncated {
		t.Errorf("%+v", s)
	}
	if last := s.OtherPauses[len(s.OtherPauses)-1]; last.Reason != "read mem stats" {
		t.Errorf("the last pause is %+v", last)
	}
}

func TestTraceCountsOpenWaits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const busyLoopCount = 8
	var cancel atomic.Bool
	var busyLoops sync.WaitGroup
	for range busyLoopCount {
		busyLoops.Go(func() {
			for !cancel.Load() { //nolint:revive // the busy loop is intentional
			}
		})
	}
	body := recordTrace(t, func() {})
	cancel.Store(true)
	busyLoops.Wait()
	// At every moment, at most one of them has the processor.
	if s := mustSummarize(t, body); s.Runnable < busyLoopCount-1.01 || s.OpenWaits < busyLoopCount-1 {
		t.Errorf("%.2f runnable on average, and %d waits open", s.Runnable, s.OpenWaits)
	}
}

func TestTraceExcludesObservers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(httppprof.Trace))
	defer server.Close()
	response, err := http.Get(server.URL + "?seconds=0.05")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	s := mustSummarize(t, body)
	if countMatchingSamples(s.ToolSchedDelay, "net/http/pprof.") == 0 {
		t.Error("the handler never waited")
	}
	for _, p := range []*profiles.Profile{s.SchedDelay, s.TimerWait, s.SyncWait, s.SyscallWait, s.Created} {
		if countMatchingSamples(p, "net/http/pprof.")+countMatchingSamples(p, "runtime/trace.")+countMatchingSamples(p,
			"runtime.trace") > 0 {
			t.Error(formatFolded(t, p))
		}
	}
}

func TestMalformedTraces(t *testing.T) {
	body := recordTrace(t, awaitTimer)
	if s := mustSummarize(t, append(bytes.Clone(body), body[traceHeaderSize:traceHeaderSize+20]...)); !s.Truncated ||
		s.Duration == 0 {
		t.Errorf("%+v", s)
	}
	for expected, malformedData := range map[string][]byte{
		"format of Go 1.31":      append([]byte("go 1.31"), body[7:]...),
		"truncated or malformed": body[:len(body)/2],
		"not an execution trace": []byte("hello"),
	} {
		if _, err := Summarize(bytes.NewReader(malformedData)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestLatencyBucketsContainTheirWaits(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 5))
	for range 2000 {
		wait := time.Duration(random.Int64N(1 << random.IntN(50)))
		var counts latencyCounts
		counts.addLatency(wait)
		b, seconds := counts.buildHistogram()[0], float64(wait)/1e9
		if seconds < b.Low || seconds >= b.High || wait >= 4 && b.High > 1.2501*b.Low {
			t.Fatalf("%v is in %+v", wait, b)
		}
	}
}

func formatFolded(t *testing.T, p *profiles.Profile) string {
	t.Helper()
	var output strings.Builder
	if err := p.WriteFolded(&output, 0); err != nil {
		t.Fatal(err)
	}
	return output.String()
}
