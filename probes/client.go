package probes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

// client sends one target's requests, and caches the URLs of its endpoints.
type client struct {
	*transport
	// metricsURL and metricsTransport are set when --metrics names the page.
	metricsURL       string
	metricsTransport *transport
	reducer          metrics.Reducer
	// profilerCount counts our CPU profiles and traces in progress, each of which runs a goroutine in the target.
	profilerCount atomic.Int32

	mu           sync.Mutex
	endpointURLs map[event.Probe]string
}

func newClient(a address, access Access, metrics string) (*client, error) {
	c := &client{transport: newTransport(a, access), endpointURLs: map[event.Probe]string{}}
	if metrics == "" {
		return c, nil
	}
	u, err := a.resolveMetricsURL(metrics)
	if err != nil {
		return nil, err
	}
	metricsAddress := address{name: u.Host, origin: url.URL{Scheme: u.Scheme, Host: u.Host}, user: u.User,
		query: u.Query()}
	c.metricsURL, c.metricsTransport = metricsAddress.buildURL(u.EscapedPath()), c.transport
	if c.isSameOrigin(u) && u.User == nil && u.RawQuery == "" {
		return c, nil
	}
	if u.Hostname() == a.origin.Hostname() && a.dial != nil {
		metricsAddress.name, metricsAddress.dial = a.name+" on port "+metricsAddress.getPort(), a.dial
		metricsAddress.explainOutage = a.explainOutage
	}
	// Another port of the named host gets its credentials, but not in the clear if the target has them by TLS.
	if u.Hostname() == a.origin.Hostname() && (u.Scheme == "https" || a.origin.Scheme == "http") && a.socket == "" {
		metricsAddress.user = cmp.Or(metricsAddress.user, a.user)
		access.header = access.header.Clone()
		access.header.Del("Host")
	} else {
		access = access.WithoutCredentials()
	}
	c.metricsTransport = newTransport(metricsAddress, access)
	return c, nil
}

func (c *client) listTransports() []*transport {
	if c.metricsTransport == nil || c.metricsTransport == c.transport {
		return []*transport{c.transport}
	}
	return []*transport{c.transport, c.metricsTransport}
}

// countOwnUsage returns our connections to the target, and its goroutines that serve us: one per connection, one
// per request in flight and one per running profiler.
func (c *client) countOwnUsage() (connections, goroutineCount int) {
	for _, t := range c.listTransports() {
		connections += int(t.connectionCount.Load())
		goroutineCount += int(t.requestCount.Load())
	}
	return connections, connections + goroutineCount + int(c.profilerCount.Load())
}

func (c *client) getEndpointURL(probe event.Probe) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.endpointURLs[probe]
}

func (c *client) setEndpointURL(probe event.Probe, location string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endpointURLs[probe] = location
}

// buildPprofURL returns the URL of one of pprof's endpoints.
func (c *client) buildPprofURL(endpoint string) string {
	return cmp.Or(c.getEndpointURL(event.Index), c.address.listIndexURLs()[0]) + endpoint
}

// buildSiblingURL returns the URL of an endpoint that shares pprof's prefix.
func (c *client) buildSiblingURL(endpoint string) string {
	return c.address.buildSiblingURL(c.buildPprofURL(""), endpoint)
}

// request is one GET.
type request struct {
	url    string
	accept string
	// maxBytes limits the body. If tailBytes is set, only that many bytes of its end are retained.
	maxBytes, tailBytes int64
	// readImmediately means that the target buffers whatever we do not read immediately.
	readImmediately bool
	// transport is the target's own transport when nil.
	transport *transport
}

// response is a response with status 200, or else the timings of a failure.
type response struct {
	body        []byte
	contentType string
	// byteCount is the size received, which may exceed len(body).
	byteCount int64
	// timeToFirstByte runs from having a connection to the first byte.
	timeToFirstByte         time.Duration
	connections, goroutines int
	location                string

	// These fields hold what the probe parsed from the body, if anything.
	profile       *profiles.Profile
	metricSet     *metrics.MetricSet
	profileCounts map[string]int
	shape         profileShape
	hasRequests   bool
	version       versionEvidence
	metricsMatch  processMatch
}

func (c *client) get(ctx context.Context, r request) (response, *event.Failure) {
	transport := cmp.Or(r.transport, c.transport)
	transport.requestCount.Add(1)
	defer transport.requestCount.Add(-1)
	tracer := &requestTracer{client: c}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, tracer.newClientTrace()), http.MethodGet,
		r.url, nil)
	if err != nil {
		return response{}, transport.classifyError(err)
	}
	if r.accept != "" {
		req.Header.Set("Accept", r.accept)
	}
	response, failure := transport.sendRequest(req)
	result := tracer.newResponse()
	result.location = transport.formatLocation(req)
	if failure != nil {
		return result, failure
	}
	defer response.Body.Close()
	result.contentType = response.Header.Get("Content-Type")
	result.byteCount = response.ContentLength
	if result.byteCount <= r.maxBytes {
		result.body, result.byteCount, err = readBody(ctx, response.Body, r)
	}
	switch {
	case result.byteCount > r.maxBytes:
		return result, newFailure(event.Malformed, fmt.Sprintf("%s sent more than the limit of %s", result.location,
			units.Bytes.Format(float64(r.maxBytes))), "")
	case errors.Is(err, errSemaphoreTimeout):
		return result, newFailure(event.Busy, result.location+" is large, and another large response was being read",
			"workbench retries later.")
	case err != nil:
		return result, transport.classifyError(err)
	}
	return result, nil
}

// requestTracer records events from the transport's goroutines, which may outlive a cancelled request.
type requestTracer struct {
	client *client

	mu                       sync.Mutex
	connectedAt, firstByteAt time.Time
	connections, goroutines  int
}

func (s *requestTracer) newClientTrace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.connectedAt, s.firstByteAt = time.Now(), time.Time{}
			s.connections, s.goroutines = s.client.countOwnUsage()
		},
		GotFirstResponseByte: func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.firstByteAt = time.Now()
			// The target's own counts certainly include what existed both before and after the request.
			connectionCount, goroutineCount := s.client.countOwnUsage()
			s.connections, s.goroutines = min(s.connections, connectionCount), min(s.goroutines, goroutineCount)
		},
	}
}

func (s *requestTracer) newResponse() response {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connectedAt.IsZero() {
		return response{}
	}
	return response{timeToFirstByte: cmp.Or(s.firstByteAt, time.Now()).Sub(s.connectedAt), connections: s.connections,
		goroutines: s.goroutines}
}

// newContentFailure returns the failure for a response with the wrong content, as from a catch-all handler.
func (a response) newContentFailure(description string) *event.Failure {
	if isHTML(a.body) {
		return newFailure(event.Absent, a.location+" is an HTML page, not "+description, "")
	}
	return newFailure(event.Absent, a.location+" is not "+description, "")
}

// fetchFirstAvailable tries each candidate until one works, and from then on only that one.
func (c *client) fetchFirstAvailable(
	probe event.Probe, candidates []string, fetchResponse func(url string) (response, *event.Failure),
) (response, *event.Failure) {
	if location := c.getEndpointURL(probe); location != "" {
		return fetchResponse(location)
	}
	var first *event.Failure
	for _, candidate := range candidates {
		result, failure := fetchResponse(candidate)
		if failure == nil {
			c.setEndpointURL(probe, candidate)
		}
		if !hasKind(failure, event.Absent) {
			return result, failure
		}
		first = cmp.Or(first, failure)
	}
	return response{}, first
}
