package probes

import (
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/test/testenv"
)

func respondWithStatus(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// respondWithRawBytes responds with bytes that need not be HTTP, and resets the connection if there are none.
func respondWithRawBytes(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, reply)
		if reply == "" {
			_ = conn.(*net.TCPConn).SetLinger(0)
		}
	}
}

func blockUntilCancelled(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func sendOversizedBody(w http.ResponseWriter, _ *http.Request) {
	chunk := bytes.Repeat([]byte("x"), 64*kibibyte)
	for range 2048 {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

// sendHalfOfBody sends a real response's Content-Length and only half of its body.
func sendHalfOfBody(w http.ResponseWriter, r *http.Request) {
	recorder := httptest.NewRecorder()
	newPprofMux().ServeHTTP(recorder, r)
	w.Header().Set("Content-Length", strconv.Itoa(recorder.Body.Len()))
	_, _ = w.Write(recorder.Body.Next(recorder.Body.Len() / 2))
}

func TestEachFailureHasHint(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		handler    http.HandlerFunc
		kind       event.FailureKind
		substrings []string
	}{
		"forbidden": {respondWithStatus(http.StatusForbidden), event.Denied, []string{"403", "Host:"}},
		"no pprof":  {respondWithStatus(http.StatusNotFound), event.Absent, []string{"404", "net/http/pprof"}},
		"a web site": {respondWithText("<!doctype html><title>Shop</title>"), event.Absent,
			[]string{"HTML page", "prefix"}},
		"not Go": {respondWithText(`{"status":"UP"}`), event.Absent,
			[]string{"not Go's pprof index", "If this is a Go service"}},
		"not HTTP": {respondWithRawBytes("-ERR unknown command\r\n"), event.Malformed,
			[]string{"is not an HTTP/1 server"}},
		"bad gateway": {respondWithStatus(http.StatusBadGateway), event.Unreachable, []string{"502", "proxy"}},
		"reset":       {respondWithRawBytes(""), event.Unreachable, []string{"closed the connection", "port-forward"}},
		"endless":     {sendOversizedBody, event.Malformed, []string{"limit of 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			startProber(t, startServer(t, c.handler), Options{}).waitForFailure(event.Index, c.kind, c.substrings...)
		})
	}
}

func TestClosedPortSuggestsPortForward(t *testing.T) {
	address := testenv.FindFreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	startProber(t, address, Options{}).waitForFailure(event.Index, event.Unreachable, "refused",
		"k8s://NAMESPACE/pod/NAME:"+port, "ssh://HOST/localhost:"+port)
}

func TestProbeFailuresAreIsolated(t *testing.T) {
	t.Parallel()
	mux := newPprofMux()
	mux.HandleFunc("/metrics", blockUntilCancelled)
	mux.HandleFunc("/debug/vars", sendOversizedBody)
	mux.HandleFunc("/debug/pprof/heap", sendHalfOfBody)
	mux.HandleFunc("GET /debug/pprof/cmdline", respondWithRawBytes(""))
	mux.HandleFunc("/debug/pprof/profile", respondWithText("<html>"))
	fixture := startProber(t, startServer(t, mux), Options{})
	fixture.waitForCapture(event.Expvar, event.Malformed)
	fixture.waitForCapture(event.Heap, event.Unreachable)
	fixture.waitForCapture(event.MemStats, event.Unreachable)
	fixture.waitForCapture(event.Cmdline, event.Unreachable)
	fixture.waitForCapture(event.CPU, event.Absent)
	fixture.waitForCapture(event.Goroutines, "")
}

func TestTruncatedOrOversizedProfileIsRejected(t *testing.T) {
	t.Parallel()
	compress := func(body string) string {
		var compressedData bytes.Buffer
		w := gzip.NewWriter(&compressedData)
		_, _ = io.WriteString(w, body)
		_ = w.Close()
		return compressedData.String()
	}
	mebibyteOfZeros := compress(string(make([]byte, mebibyte)))
	mux := newPprofMux()
	mux.Handle("/debug/pprof/goroutine", respondWithText(mebibyteOfZeros[:100]))
	mux.Handle("/debug/pprof/profile", respondWithText(compress(strings.Repeat(mebibyteOfZeros, 1000))))
	fixture := startProber(t, startServer(t, mux), Options{})
	fixture.waitForFailure(event.Goroutines, event.Malformed, "truncated")
	fixture.waitForFailure(event.CPU, event.Malformed, "exceeds 64")
}

func TestTruncatedMetricsPageIsRejected(t *testing.T) {
	t.Parallel()
	mux := newPprofMux()
	mux.Handle("/metrics", respondWithText("go_threads 8\ngo_goroutines 12"))
	startProber(t, startServer(t, mux), Options{}).waitForCapture(event.Metrics, event.Absent)
}

func TestProbingResumesAfterHang(t *testing.T) {
	t.Parallel()
	var recovered atomic.Bool
	fixture := startProber(t, startServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if recovered.Load() {
			newPprofMux().ServeHTTP(w, r)
		} else {
			blockUntilCancelled(w, r)
		}
	})), Options{})
	fixture.waitForFailure(event.Index, event.TimedOut, "did not respond")
	recovered.Store(true)
	fixture.waitForCapture(event.Goroutines, "")
}
