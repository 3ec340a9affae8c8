//go:build integration && linux

package stress_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// exchange is a request to the proxy, with the target's true answer.
type exchange struct {
	http.ResponseWriter
	request *http.Request
	status  int
	body    []byte
}

// A fault writes the response instead of the target.
type fault func(exchange)

// proxy stands between workbench and a target.
type proxy struct {
	url string
	// faulty says which requests meet the fault.
	faulty atomic.Pointer[func(*http.Request) bool]
}

func matchNone(*http.Request) bool { return false }
func matchAll(*http.Request) bool  { return true }

// matchAllButHeartbeats keeps the target looking alive, so that every other probe is sent.
func matchAllButHeartbeats(r *http.Request) bool {
	return path.Base(r.URL.Path) != "pprof" && path.Base(r.URL.Path) != "symbol"
}

// selectFaultyRequests selects the requests that get the fault, and returns a time just before the change.
func (p *proxy) selectFaultyRequests(matches func(*http.Request) bool) time.Time {
	defer p.faulty.Store(&matches)
	return time.Now()
}

func startProxy(t *testing.T, target string, injectFault fault, matches func(*http.Request) bool) *proxy {
	p, upstream := &proxy{}, &http.Transport{}
	p.selectFaultyRequests(matches)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isFaulty := (*p.faulty.Load())(r)
		forward, _ := http.NewRequestWithContext(r.Context(), r.Method, target+r.RequestURI, nil)
		response, err := upstream.RoundTrip(forward)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", response.Header.Get("Content-Type"))
		if x := (exchange{w, r, response.StatusCode, body}); isFaulty {
			injectFault(x)
		} else {
			forwardResponse(x)
		}
	}))
	t.Cleanup(upstream.CloseIdleConnections)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (x exchange) writeAndFlush(body []byte) bool {
	_, err := x.Write(body)
	return err == nil && http.NewResponseController(x.ResponseWriter).Flush() == nil
}

func (x exchange) firstHalf() []byte { return x.body[:len(x.body)/2] }

func forwardResponse(x exchange) {
	x.WriteHeader(x.status)
	x.writeAndFlush(x.body)
}

func resetConnection(x exchange) {
	if conn, _, err := http.NewResponseController(x.ResponseWriter).Hijack(); err == nil {
		_ = conn.(*net.TCPConn).SetLinger(0)
		conn.Close()
	}
}

func stallResponse(x exchange) { <-x.request.Context().Done() }

func stallHalfWay(x exchange) {
	x.writeAndFlush(x.firstHalf())
	stallResponse(x)
}

func sendSlowly(x exchange) {
	for x.writeAndFlush([]byte("#")) {
		time.Sleep(100 * time.Millisecond)
	}
}

func truncateBody(x exchange) {
	x.Header().Set("Content-Length", strconv.Itoa(len(x.body)))
	x.writeAndFlush(x.firstHalf())
}

// sendHalfAsComplete is what a buffering proxy does when its own connection breaks.
func sendHalfAsComplete(x exchange) { x.writeAndFlush(x.firstHalf()) }

func sendEndlessBody(x exchange) {
	filler := bytes.Repeat([]byte("# and so on\n"), 1<<16)
	for ok := x.writeAndFlush(x.body); ok; {
		ok = x.writeAndFlush(filler)
	}
}

func sendLoginPage(x exchange) {
	x.Header().Set("Content-Type", "text/html")
	x.writeAndFlush([]byte("<!doctype html><title>Sign in</title>\n"))
}

func sendRandomBytes(x exchange) {
	body := make([]byte, 64<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	copy(body, x.body[:min(len(x.body), 5)])
	x.writeAndFlush(body)
}

// buildGzipBomb expands to 1 GiB: gzip streams may be joined end to end.
var buildGzipBomb = sync.OnceValue(func() []byte {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, _ = w.Write(make([]byte, 1<<20))
	_ = w.Close()
	return bytes.Repeat(member.Bytes(), 1<<10)
})

func sendGzipBomb(x exchange) {
	x.Header().Set("Content-Encoding", "gzip")
	x.writeAndFlush(buildGzipBomb())
}

func redirectTo(origin string) fault {
	return func(x exchange) { http.Redirect(x, x.request, origin+x.request.RequestURI, http.StatusFound) }
}
