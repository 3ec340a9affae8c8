package agent

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/pprof"
	"strings"
)

// Middleware counts throughput, errors, requests in flight and latency, in total and for each route. It excludes
// monitoring requests, and the duration of a hijacked connection. Put it outermost, so that it sees queueing and shed
// requests.
//
// The route is the request's Pattern, unless SetRoute names another. If middleware in between copies the request, as
// WithContext does, wrap the ServeMux in Middleware as well: the inner one only passes the pattern on.
func (a *Agent) Middleware(next http.Handler) http.Handler {
	meter := a.ensureRequestMeter()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		outer := findRecorder(w)
		if outer != nil {
			outer.request = r
			outer.labelGoroutine(next)
		}
		if outer != nil || isMonitoringPath(r.URL.Path) {
			next.ServeHTTP(w, r)
			return
		}
		recorder, hasReturned := meter.startRecorder(w, r), false
		defer func() { recorder.finishRequest(r, !hasReturned) }()
		recorder.labelGoroutine(next)
		next.ServeHTTP(recorder.withInterfaces(), r)
		hasReturned = true
	})
}

// findRecorder returns the recorder that w is or wraps, or nil.
func findRecorder(w http.ResponseWriter) *statusRecorder {
	// maxWrappers stops at an Unwrap method that returns its own receiver.
	const maxWrappers = 16
	for i := 0; i < maxWrappers; i++ {
		switch writer := w.(type) {
		case interface{ getRecorder() *statusRecorder }:
			return writer.getRecorder()
		case interface{ Unwrap() http.ResponseWriter }:
			w = writer.Unwrap()
		default:
			return nil
		}
	}
	return nil
}

// startRecorder counts a request's start. Recorders are allocated in blocks. None is reused, since a handler that kept
// its writer past its return would then write to another client.
func (m *requestMeter) startRecorder(w http.ResponseWriter, r *http.Request) *statusRecorder {
	const recordersPerBlock = 32
	shard := m.shardPool.Get().(*requestShard)
	if shard.nextRecorder == len(shard.recorders) {
		shard.recorders, shard.nextRecorder = make([]statusRecorder, recordersPerBlock), 0
	}
	recorder := &shard.recorders[shard.nextRecorder]
	shard.nextRecorder++
	m.shardPool.Put(shard)
	recorder.ResponseWriter, recorder.request, recorder.call = w, r, shard.startCall()
	return recorder
}

// finishRequest counts the request, and releases it so that the recorder's block does not retain its memory.
func (s *statusRecorder) finishRequest(original *http.Request, hasPanicked bool) {
	if s.isLabelled {
		pprof.SetGoroutineLabels(original.Context())
	}
	if s.isHijacked {
		return
	}
	s.call.recordResult(s.getRouteKey(), hasPanicked || s.status >= http.StatusInternalServerError, s.callers)
	// A status marks the response as started, so that a late write does not read the request.
	s.ResponseWriter, s.request, s.status = finishedWriter{}, nil, http.StatusOK
}

func (s *statusRecorder) getRouteKey() routeKey {
	if s.pattern != "" {
		return newRouteKey(s.request.Method, s.pattern)
	}
	return newRouteKey(s.request.Method, getPattern(s.request))
}

// finishedWriter rejects a write after the handler has returned, which net/http forbids.
type finishedWriter struct{}

var errHandlerReturned = errors.New("agent: response written after its handler returned")

func (finishedWriter) Header() http.Header       { return http.Header{} }
func (finishedWriter) WriteHeader(int)           {}
func (finishedWriter) Write([]byte) (int, error) { return 0, errHandlerReturned }

// isMonitoringPath matches workbench's own requests and metrics scrapes.
func isMonitoringPath(path string) bool {
	_, rest, found := strings.Cut(path, "/debug/")
	if found {
		endpoint, _, _ := strings.Cut(rest, "/")
		return endpoint == "pprof" || endpoint == "workbench" || endpoint == "vars"
	}
	return path == "/metrics"
}

type statusRecorder struct {
	http.ResponseWriter
	request *http.Request
	call    Call
	// pattern is what SetRoute gave, and callers the stack of the first write if it was captured.
	pattern                string
	callers                *[]uintptr
	status                 int32
	isHijacked, isLabelled bool
}

// These wrappers are one pointer each, so choosing among them allocates nothing.
type (
	flushRecorder       struct{ *statusRecorder }
	hijackRecorder      struct{ *statusRecorder }
	flushHijackRecorder struct{ flushRecorder }
)

// withInterfaces offers Flusher and Hijacker only where the real writer has them, since handlers ask.
func (s *statusRecorder) withInterfaces() http.ResponseWriter {
	_, canFlush := s.ResponseWriter.(http.Flusher)
	_, canHijack := s.ResponseWriter.(http.Hijacker)
	switch {
	case canFlush && canHijack:
		return flushHijackRecorder{flushRecorder{s}}
	case canFlush:
		return flushRecorder{s}
	case canHijack:
		return hijackRecorder{s}
	}
	return s
}

func (s *statusRecorder) getRecorder() *statusRecorder { return s }

// Unwrap serves http.ResponseController.
func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// recordStatus records the status that the client receives: the first that is not informational.
func (s *statusRecorder) recordStatus(status int) {
	if s.status >= http.StatusOK {
		return
	}
	s.status = int32(status)
	// Middleware writes most error responses, and the handler most others.
	routes := &s.call.shard.meter.routes
	if status < http.StatusBadRequest && routes.stackBudget.Load() > 0 {
		s.callers = routes.captureStack(s.getRouteKey())
	}
}

func (s *statusRecorder) WriteHeader(status int) {
	s.recordStatus(status)
	s.ResponseWriter.WriteHeader(status)
}

func (s *statusRecorder) Write(p []byte) (int, error) {
	s.recordStatus(http.StatusOK)
	return s.ResponseWriter.Write(p)
}

func (s *statusRecorder) WriteString(text string) (int, error) {
	s.recordStatus(http.StatusOK)
	return io.WriteString(s.ResponseWriter, text)
}

// ReadFrom keeps sendfile working.
func (s *statusRecorder) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(s.ResponseWriter, r)
	if n > 0 {
		s.recordStatus(http.StatusOK)
	}
	return n, err
}

func (s *statusRecorder) hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(s.ResponseWriter).Hijack()
	if err == nil && !s.isHijacked {
		s.isHijacked = true
		s.call.shard.inFlight.Add(-1)
	}
	return conn, buffer, err
}

func (h hijackRecorder) Hijack() (net.Conn, *bufio.ReadWriter, error)      { return h.hijack() }
func (h flushHijackRecorder) Hijack() (net.Conn, *bufio.ReadWriter, error) { return h.hijack() }

func (f flushRecorder) Flush() { _ = f.FlushError() }

func (f flushRecorder) FlushError() error {
	f.recordStatus(http.StatusOK)
	return http.NewResponseController(f.ResponseWriter).Flush()
}

// CloseNotify is deprecated, but streaming in gin and others asserts it without checking.
func (f flushRecorder) CloseNotify() <-chan bool {
	if notifier, ok := f.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}
