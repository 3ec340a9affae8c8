package agent

import (
	"bufio"
	"io"
	"math/rand"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func countSamples(h Histogram) (n uint64) {
	for _, bucket := range h {
		n += bucket[2]
	}
	return n
}

func TestMiddlewareCountsTheServicesRequests(t *testing.T) {
	a, _ := newAgent(t)
	expectEqual(t, "requests without a middleware", a.Report().Requests, nil)
	h := a.Middleware(a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/missing":
			w.WriteHeader(http.StatusNotFound)
		case "/broken":
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusBadGateway)
		case "/too-late":
			must(io.WriteString(w, "fine"))
			w.WriteHeader(http.StatusInternalServerError)
		case "/panics":
			panic("boom")
		case "/debug/mine":
			expectEqual(t, "in flight", a.Report().Requests.InFlight, 1)
		}
	})))
	for _, path := range []string{"/missing", "/broken", "/too-late", "/debug/mine", "/x/debug/pprof/heap", Path,
		"/debug/vars", "/metrics"} {
		serveGet(h, path)
	}
	func() {
		defer func() { expectEqual(t, "the panic passed on", recover(), "boom") }()
		serveGet(h, "/panics")
	}()
	if r := a.Report().Requests; countSamples(r.Latency) != 5 || r.Errors != 2 || r.InFlight != 0 {
		t.Errorf("requests: %+v", r)
	}
}

func TestLatencyBucketBounds(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for i := 0; i < 2000; i++ {
		meter := requestMeter{counts: make([]requestCounts, 1)}
		elapsed := uint64(random.Int63n(1 << random.Intn(50)))
		meter.counts[0].addRequest(time.Duration(elapsed), false)
		bucket := meter.read().Latency[0]
		low, high := bucket[0], bucket[1]
		if elapsed < low || high != 0 && (elapsed >= high || high-low > max(1024, low/16)) ||
			high == 0 && low < uint64(time.Hour) {
			t.Fatalf("%d ns fell in %v", elapsed, bucket)
		}
	}
}

func TestFlushAndHijackStillWork(t *testing.T) {
	a, _ := newAgent(t)
	finish := make(chan struct{})
	server := httptest.NewServer(a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stream" {
			if err := http.NewResponseController(w).SetWriteDeadline(time.Time{}); err != nil {
				t.Error(err)
			}
			must(io.WriteString(w, "first\n"))
			w.(http.Flusher).Flush()
		} else if conn, _, err := w.(http.Hijacker).Hijack(); err == nil {
			defer conn.Close()
			must(io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nfirst\n"))
		}
		<-finish
	})))
	defer server.Close()
	for _, path := range []string{"/stream", "/hijack"} {
		response, err := http.Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		expectEqual(t, path, must(bufio.NewReader(response.Body).ReadString('\n')), "first\n")
	}
	expectEqual(t, "in flight, without the hijacked one", a.Report().Requests.InFlight, 1)
	close(finish)
	waitUntil(t, "the stream is counted", func() bool {
		r := a.Report().Requests
		return r.InFlight == 0 && countSamples(r.Latency) == 1
	})

	serveGet(a.Middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, canHijack := w.(http.Hijacker)
		expectEqual(t, "Hijacker over a writer that has none", canHijack, false)
	})), "/")
}

// discardWriter has the interfaces of net/http's own writer.
type discardWriter struct{ header http.Header }

func (d discardWriter) Header() http.Header       { return d.header }
func (discardWriter) Write(p []byte) (int, error) { return len(p), nil }
func (discardWriter) WriteHeader(int)             {}
func (discardWriter) Flush()                      {}
func (discardWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return nil, nil, http.ErrNotSupported
}

func BenchmarkMiddleware(b *testing.B) {
	a, _ := newAgent(b)
	body := []byte("ok")
	unwrappedHandler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
	request := httptest.NewRequest(http.MethodGet, "/api/v1/orders/12345", nil)
	for name, h := range map[string]http.Handler{"without": unwrappedHandler, "with": a.Middleware(unwrappedHandler)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; i < b.N; i++ {
				h.ServeHTTP(discardWriter{}, request)
			}
		})
		b.Run(name+"-parallel", func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					h.ServeHTTP(discardWriter{}, request)
				}
			})
		})
	}
}
