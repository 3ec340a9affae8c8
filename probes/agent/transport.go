package agent

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"time"
)

// minRecordedWait separates waiting for a connection from taking an idle one.
const minRecordedWait = time.Millisecond

// Transport is an http.RoundTripper whose per-host limits can change while it is in use.
//
// Writing an http.Transport's fields is a data race, so a change sends new requests to a copy with the new
// limits. Requests in progress finish on the old one, whose connections close as they fall idle.
type Transport struct {
	original *generation

	mu          sync.Mutex
	current     *generation
	inUse       map[string]int // by host
	waiterCount int
	totals      Stats
}

// generation is one http.Transport with the number of requests that await a response from it.
type generation struct {
	*http.Transport
	pending int
}

// AddTransport reports an HTTP client's pool and offers "<name>.max-conns-per-host" and
// "<name>.max-idle-per-host". Give the result to the http.Client, and do not modify base afterwards.
func (a *Agent) AddTransport(name string, base *http.Transport) *Transport {
	original := &generation{Transport: base}
	t := &Transport{
		original: original, current: original, inUse: map[string]int{},
		totals: Stats{AcquiredTotal: 0, WaitsTotal: 0, WaitSecondsTotal: 0, OpenedTotal: 0, ClosedTotal: 0},
	}
	a.addKnownPool(name, HTTPPool, t.stats, &control{
		Knob: Knob{Name: name + ".max-conns-per-host", Type: Integer, Role: RoleSize,
			Help: "HTTP connections to one host"},
		get: wrapGetter(func() float64 {
			connectionCount, _ := t.getLimits()
			return fromLimit(connectionCount)
		}),
		set: wrapSetter(func(v float64) {
			_, idleLimit := t.getLimits()
			t.setLimits(toLimit(v), idleLimit)
		}),
		bounds: newScaledBounds(1, 1024),
	}, &control{
		Knob: Knob{Name: name + ".max-idle-per-host", Type: Integer, Role: RoleIdle,
			Help: "idle HTTP connections kept to one host"},
		get: wrapGetter(func() float64 {
			_, idleLimit := t.getLimits()
			return float64(idleLimit)
		}),
		set: wrapSetter(func(v float64) {
			connectionCount, _ := t.getLimits()
			t.setLimits(connectionCount, int(toInteger(v, 1)))
		}),
		bounds: newScaledBounds(1, 1024),
	})
	return t
}

// getLimits gives 0 for no limit on connections, and for keeping none idle.
func (g *generation) getLimits() (connectionCount, idleLimit int) {
	idleLimit = g.MaxIdleConnsPerHost
	if idleLimit == 0 {
		idleLimit = http.DefaultMaxIdleConnsPerHost
	}
	if g.DisableKeepAlives {
		idleLimit = 0
	}
	return max(0, g.MaxConnsPerHost), max(0, idleLimit)
}

func (t *Transport) getLimits() (connectionCount, idleLimit int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current.getLimits()
}

// setLimits returns to the service's own transport when the limits are its own again.
func (t *Transport) setLimits(connectionCount, idleLimit int) {
	next := t.original
	if ownConnectionCount, ownIdle := next.getLimits(); connectionCount != ownConnectionCount || idleLimit != ownIdle {
		next = &generation{Transport: cloneWithLimits(next.Transport, connectionCount, idleLimit)}
	}
	t.mu.Lock()
	old := t.current
	t.current = next
	t.mu.Unlock()
	// Closing a TLS connection writes to it, and a stalled peer must not delay a revert.
	go t.workbenchAgentRetire(old)
}

func (t *Transport) workbenchAgentRetire(g *generation) { t.closeIfDrained(g) }

// closeIfDrained waits for the last response, because net/http counts a connection as idle just before it
// delivers a response that has no body, and closing it then fails the request.
func (t *Transport) closeIfDrained(g *generation) {
	t.mu.Lock()
	isDrained := g != t.current && g.pending == 0
	t.mu.Unlock()
	if isDrained {
		g.CloseIdleConnections()
	}
}

func cloneWithLimits(base *http.Transport, connectionCount, idleLimit int) *http.Transport {
	next := base.Clone()
	// Where HTTP/2 was on by default, the copy still offers it in its TLS config but would not speak it.
	if base.TLSNextProto["h2"] != nil {
		next.ForceAttemptHTTP2 = true
	}
	if config := next.TLSClientConfig; config != nil {
		config.NextProtos = slices.Clone(config.NextProtos)
	}
	next.MaxConnsPerHost = connectionCount
	if idleLimit > 0 {
		next.MaxIdleConnsPerHost, next.DisableKeepAlives = idleLimit, false
	}
	if next.MaxIdleConns > 0 {
		next.MaxIdleConns = max(next.MaxIdleConns, idleLimit)
	}
	return next
}

// CloseIdleConnections is called by http.Client's method of that name.
func (t *Transport) CloseIdleConnections() {
	t.mu.Lock()
	current := t.current
	t.mu.Unlock()
	current.CloseIdleConnections()
}

// stats gives InUse for the busiest host, since Max is a limit on each.
func (t *Transport) stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := Stats{Max: float64(max(0, t.current.MaxConnsPerHost)), Waiting: float64(t.waiterCount), InUse: 0}
	for _, n := range t.inUse {
		stats[InUse] = max(stats[InUse], float64(n))
	}
	for stat, total := range t.totals {
		stats[stat] = total
	}
	return stats
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	x := &trackedRequest{transport: t}
	if request.URL != nil {
		x.host = request.URL.Host
	}
	t.mu.Lock()
	x.generation = t.current
	x.generation.pending++
	t.mu.Unlock()

	trace := &httptrace.ClientTrace{GetConn: x.getConn, GotConn: x.gotConn, PutIdleConn: x.putIdleConn}
	response, err := x.generation.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	t.mu.Lock()
	x.generation.pending--
	t.mu.Unlock()
	if err != nil {
		x.finishRequest()
		return nil, err
	}
	response.Request = request
	// After an upgrade the body is the connection itself, which has left the pool.
	if response.Body == http.NoBody || response.StatusCode == http.StatusSwitchingProtocols {
		x.finishRequest()
	} else {
		response.Body = &trackedBody{response.Body, x}
	}
	return response, nil
}

// trackedRequest follows one request through the pool. The transport's lock guards it.
type trackedRequest struct {
	transport  *Transport
	generation *generation
	host       string
	phase      phase
	waitStart  time.Time
}

type phase uint8

const (
	starting phase = iota
	awaitingConn
	holdingConn
	finished
)

// enterPhase updates the counters for a phase transition. A retry returns from holdingConn to awaitingConn.
func (x *trackedRequest) enterPhase(next phase) {
	t := x.transport
	switch x.phase {
	case finished:
		return
	case awaitingConn:
		t.waiterCount--
		if wait := time.Since(x.waitStart); wait >= minRecordedWait {
			t.totals[WaitsTotal]++
			t.totals[WaitSecondsTotal] += wait.Seconds()
		}
	case holdingConn:
		t.inUse[x.host]--
		if t.inUse[x.host] == 0 {
			delete(t.inUse, x.host)
		}
	}
	x.phase = next
	switch next {
	case awaitingConn:
		t.waiterCount++
		x.waitStart = time.Now()
	case holdingConn:
		t.inUse[x.host]++
		t.totals[AcquiredTotal]++
	}
}

func (x *trackedRequest) getConn(string) {
	x.transport.mu.Lock()
	defer x.transport.mu.Unlock()
	x.enterPhase(awaitingConn)
}

func (x *trackedRequest) gotConn(info httptrace.GotConnInfo) {
	x.transport.mu.Lock()
	defer x.transport.mu.Unlock()
	x.enterPhase(holdingConn)
	if !info.Reused {
		x.transport.totals[OpenedTotal]++
	}
}

func (x *trackedRequest) putIdleConn(err error) {
	x.transport.mu.Lock()
	defer x.transport.mu.Unlock()
	if err != nil && x.generation == x.transport.current {
		x.transport.totals[ClosedTotal]++
	}
}

func (x *trackedRequest) finishRequest() {
	x.transport.mu.Lock()
	x.enterPhase(finished)
	x.transport.mu.Unlock()
	x.transport.closeIfDrained(x.generation)
}

// trackedBody ends its exchange when the connection is free again.
type trackedBody struct {
	io.ReadCloser
	request *trackedRequest
}

func (b *trackedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.request.finishRequest()
	}
	return n, err
}

func (b *trackedBody) Close() error {
	defer b.request.finishRequest()
	return b.ReadCloser.Close()
}
