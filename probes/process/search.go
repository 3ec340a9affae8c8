package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/metrics"
)

// Endpoint is a listener, and the path before /debug/pprof/ or /metrics on it.
type Endpoint struct {
	Listener
	Prefix string
}

// Search looks for pprof and metrics among a process's listeners, without credentials. It is not safe for concurrent
// use.
//
// A request could be taken for data, or for a huge length prefix, by a listener that is not HTTP. So nothing is sent
// unless the executable links the handler, and each listener first gets a single line feed. That is an empty line or
// an incomplete header in other protocols, and net/http responds 400 to it without calling a handler.
type Search struct {
	process   *Process
	handlers  linkedHandlers
	arguments []string
	hints     argumentHints
	// protocols has what each listener has been found to speak, by inode.
	protocols map[uint64]protocol
}

type protocol uint8

const (
	untested protocol = iota
	httpProtocol
	otherProtocol
	// noResponse may also be an HTTP server that is hung.
	noResponse
)

// responseTimeout is for each connection. A healthy process responds in a millisecond, and a saturated one in tens.
const responseTimeout = 2 * time.Second

// NewSearch sends nothing.
func (p *Process) NewSearch() *Search {
	arguments, _ := p.proc.CmdLine() // Without them, listeners are tried in the kernel's order.
	return &Search{p, p.readLinkedHandlers(), arguments, parseArgumentHints(arguments), map[uint64]protocol{}}
}

// FindPprof returns where the process serves its own pprof, or else where that path requires credentials.
func (s *Search) FindPprof(ctx context.Context) (Endpoint, *event.Failure) {
	if !s.handlers.hasPprof {
		return Endpoint{}, newFailure(event.Absent,
			`Add import _ "net/http/pprof", and serve http.DefaultServeMux on a private port.`,
			"%s does not link net/http/pprof", s.process)
	}
	var protectedEndpoints []Endpoint
	endpoint, failure := s.findEndpoint(ctx, "pprof", func(e Endpoint) bool {
		status, body := s.fetchPath(ctx, e, "/debug/pprof/cmdline")
		if status == http.StatusUnauthorized || status == http.StatusForbidden {
			protectedEndpoints = append(protectedEndpoints, e)
		}
		if status == http.StatusOK {
			// A proxy may forward the path to another process.
			return strings.TrimRight(string(body), "\x00") == strings.Join(s.arguments, "\x00")
		}
		// Some services leave the command line out, since it may hold secrets.
		_, body = s.fetchPath(ctx, e, "/debug/pprof/")
		return metrics.ParseProfileCounts(body)["goroutine"] > 0
	})
	if failure != nil && len(protectedEndpoints) > 0 {
		return protectedEndpoints[0], nil
	}
	return endpoint, failure
}

// FindMetrics returns where the process serves Prometheus metrics, preferring the preferred endpoint.
func (s *Search) FindMetrics(ctx context.Context, preferredEndpoint Endpoint) (Endpoint, bool) {
	servesMetrics := func(e Endpoint) bool {
		status, body := s.fetchPath(ctx, e, "/metrics")
		return status == http.StatusOK && (bytes.HasPrefix(body, []byte("# ")) || bytes.Contains(body, []byte("\ngo_")))
	}
	if !s.handlers.hasMetrics {
		return Endpoint{}, false
	}
	if preferredEndpoint != (Endpoint{}) && servesMetrics(preferredEndpoint) {
		return preferredEndpoint, true
	}
	endpoint, failure := s.findEndpoint(ctx, "metrics", servesMetrics)
	return endpoint, failure == nil
}

// findEndpoint tries the likeliest listener first, and contacts none after the first match.
func (s *Search) findEndpoint(
	ctx context.Context, name string, matches func(Endpoint) bool,
) (Endpoint, *event.Failure) {
	if failure := s.process.CheckRunning(); failure != nil {
		return Endpoint{}, failure
	}
	listeners, failure := s.process.ListListeners()
	if failure != nil {
		return Endpoint{}, failure
	}
	slices.SortStableFunc(listeners, func(a, b Listener) int {
		return cmp.Compare(s.hints.rankListener(a), s.hints.rankListener(b))
	})
	var unresponsive []Listener
	for _, listener := range listeners {
		if s.protocols[listener.inode] == untested {
			s.protocols[listener.inode], failure = s.detectProtocol(ctx, listener)
		}
		if failure != nil {
			return Endpoint{}, failure
		}
		switch s.protocols[listener.inode] {
		case noResponse:
			unresponsive = append(unresponsive, listener)
		case httpProtocol:
			for _, prefix := range s.hints.prefixes {
				if matches(Endpoint{listener, prefix}) {
					return Endpoint{listener, prefix}, nil
				}
			}
		}
	}
	const portHint = "If you know pprof's port, add it: pid://PID?port=6060&path=/prefix, with pid+https:// for TLS."
	switch {
	case len(listeners) == 0:
		return Endpoint{}, newFailure(event.Absent, "Serve http.DefaultServeMux on a private port.",
			"%s has no listening socket", s.process)
	case len(unresponsive) == len(listeners):
		return Endpoint{}, newFailure(event.TimedOut, portHint+"\n"+event.HangHint,
			"%s did not respond on %s", s.process, formatListeners(unresponsive))
	}
	return Endpoint{}, newFailure(event.Absent, portHint, "%s serves no %s on %s", s.process, name,
		formatListeners(listeners))
}

func formatListeners(listeners []Listener) string {
	const maxNamed = 3
	var names []string
	for _, listener := range listeners[:min(len(listeners), maxNamed)] {
		names = append(names, listener.String())
	}
	if len(listeners) > maxNamed {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}

// detectProtocol fails only if no listener of the process can be reached.
func (s *Search) detectProtocol(ctx context.Context, listener Listener) (protocol, *event.Failure) {
	if slices.Contains(s.hints.httpPorts, listener.Address.Port()) {
		return httpProtocol, nil
	}
	conn, err := s.process.Dial(ctx, listener)
	if failure, isFailure := errors.AsType[*event.Failure](err); isFailure {
		return untested, failure
	}
	const statusLinePrefix = "HTTP/1."
	var response []byte
	if err == nil {
		defer conn.Close()
		response, err = exchangeLineFeed(conn, len(statusLinePrefix))
	}
	switch {
	case string(response) == statusLinePrefix:
		return httpProtocol, nil
	case os.IsTimeout(err):
		return noResponse, nil
	}
	return otherProtocol, nil
}

// exchangeLineFeed returns up to maxBytes of the response. It half-closes conn, so that no server waits for more.
func exchangeLineFeed(conn net.Conn, maxBytes int) ([]byte, error) {
	_ = conn.SetDeadline(time.Now().Add(responseTimeout)) // It fails only on a closed connection.
	if _, err := io.WriteString(conn, "\n"); err != nil {
		return nil, err
	}
	if err := conn.(interface{ CloseWrite() error }).CloseWrite(); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(conn, int64(maxBytes)))
}

// fetchPath returns the status and the start of the body, or 0 if there is no response. It follows no redirect.
func (s *Search) fetchPath(ctx context.Context, e Endpoint, path string) (status int, body []byte) {
	const maxBodyBytes = 2 << 20
	ctx, cancel := context.WithTimeout(ctx, responseTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.FormatURL("http://")+path, nil)
	if err != nil {
		return 0, nil
	}
	request.Header.Set("User-Agent", "workbench")
	transport := http.Transport{
		DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return s.process.Dial(ctx, e.Listener)
		},
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	body, _ = io.ReadAll(io.LimitReader(response.Body, maxBodyBytes)) // A partial body matches or does not.
	return response.StatusCode, body
}

// FormatURL returns the URL under which the endpoint is requested through Dial. scheme is "" or ends in "://".
func (e Endpoint) FormatURL(scheme string) string {
	return scheme + net.JoinHostPort("localhost", e.FormatPort()) + e.Prefix
}

// FormatPort returns the port in the endpoint's URL. A Unix socket is given HTTP's default.
func (e Endpoint) FormatPort() string { return strconv.Itoa(int(cmp.Or(e.Address.Port(), 80))) }
