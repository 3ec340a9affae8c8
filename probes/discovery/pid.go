package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/process"
)

// pidSource is one local process.
type pidSource struct {
	pid int
	// port, if set, replaces the search for pprof. scheme and prefix apply only with it.
	port, scheme, prefix string

	process *process.Process
	// replica is set once an endpoint has been found, and stays listed after the process has exited.
	replica *Replica
	// failure is the result of the last search, which is repeated at retryAt or when the listeners change.
	failure       *event.Failure
	retryAt       time.Time
	listenerCount int
}

// searchInterval limits how often listeners that do not serve pprof are contacted.
const searchInterval = time.Minute

func newPID(s sourceSpec, _ probes.Access) (Source, error) {
	if runtime.GOOS != "linux" {
		return nil, process.ErrUnsupported
	}
	if err := s.checkOptions("port", "path"); err != nil {
		return nil, err
	}
	pid, err := process.ParsePID(strings.TrimSuffix(s.rest, "/"))
	if err != nil {
		return nil, fmt.Errorf("%w, as in pid://1234 or pid://1234?port=6060", err)
	}
	source := &pidSource{pid: pid, scheme: s.scheme, prefix: "/" + strings.Trim(s.options.Get("path"), "/")}
	if !s.options.Has("port") {
		if s.options.Has("path") || s.scheme == "https://" {
			return nil, errors.New("path= and pid+https:// require port=")
		}
		return source, nil
	}
	port, err := strconv.ParseUint(s.options.Get("port"), 10, 16)
	if err != nil || port == 0 {
		return nil, errors.New("port= must be a number from 1 to 65535")
	}
	source.port = strconv.FormatUint(port, 10)
	if _, err := probes.ParseTargetName(":" + source.port + source.prefix); err != nil {
		return nil, errors.New("path= must be the path of a URL, such as /admin")
	}
	return source, nil
}

func (s *pidSource) String() string              { return fmt.Sprint("pid://", s.pid) }
func (s *pidSource) PollInterval() time.Duration { return 2 * time.Second }
func (s *pidSource) Close()                      {}

func (s *pidSource) List(ctx context.Context) (Listing, *event.Failure) {
	if s.replica == nil {
		if failure := s.findReplica(ctx); failure != nil {
			return Listing{}, failure
		}
	}
	return Listing{Replicas: []Replica{*s.replica}}, nil
}

func (s *pidSource) findReplica(ctx context.Context) (failure *event.Failure) {
	if s.process == nil {
		s.process, failure = process.Open(s.pid)
		if failure != nil {
			return failure
		}
	}
	if s.port != "" {
		s.replica = s.newReplica(s.scheme + "localhost:" + s.port + s.prefix)
		return nil
	}
	listeners, listFailure := s.process.ListListeners()
	if failure := cmp.Or(s.process.CheckRunning(), listFailure); failure != nil {
		return failure
	}
	if len(listeners) != s.listenerCount || time.Now().After(s.retryAt) {
		s.failure = s.searchListeners(ctx)
		s.listenerCount, s.retryAt = len(listeners), time.Now().Add(searchInterval)
	}
	return s.failure
}

// searchListeners sets the replica if it finds pprof or metrics.
func (s *pidSource) searchListeners(ctx context.Context) *event.Failure {
	search := s.process.NewSearch()
	pprof, failure := search.FindPprof(ctx)
	metrics, hasMetrics := search.FindMetrics(ctx, pprof)
	switch {
	case failure != nil && !hasMetrics:
		return failure
	case failure != nil:
		s.replica = s.newReplica(metrics.FormatURL("http://"), metrics)
	case hasMetrics && metrics != pprof && metrics.FormatPort() != pprof.FormatPort():
		s.replica = s.newReplica(pprof.FormatURL("http://"), pprof, metrics)
		s.replica.Metrics = metrics.FormatURL("http://") + "/metrics"
	default:
		s.replica = s.newReplica(pprof.FormatURL("http://"), pprof)
	}
	return nil
}

// newReplica names the process localhost, as its connections never leave this machine.
func (s *pidSource) newReplica(address string, endpoints ...process.Endpoint) *Replica {
	p := s.process
	return &Replica{Address: address, Settings: readProcessSettings(p), Route: probes.Route{
		Name: fmt.Sprintf("%s[%d]", p.Name, p.PID), ReadProcess: p.ReadSample,
		Dial: func(ctx context.Context, port string) (net.Conn, error) { return dialProcess(ctx, p, endpoints, port) },
		ExplainOutage: func(failure *event.Failure) *event.Failure {
			if failure.Kind == event.Unreachable {
				// A process closes its sockets just before it becomes a zombie.
				time.Sleep(exitDelay)
			}
			return cmp.Or(p.CheckRunning(), failure)
		},
	}}
}

const exitDelay = 50 * time.Millisecond

// dialProcess connects to one of endpoints, or else to another of the process's own ports.
func dialProcess(ctx context.Context, p *process.Process, endpoints []process.Endpoint, port string) (net.Conn, error) {
	for _, endpoint := range endpoints {
		if endpoint.FormatPort() == port {
			return p.Dial(ctx, endpoint.Listener)
		}
	}
	listeners, failure := p.ListListeners()
	for _, listener := range listeners {
		if strconv.Itoa(int(listener.Address.Port())) == port {
			return p.Dial(ctx, listener)
		}
	}
	return nil, cmp.Or(p.CheckRunning(), failure,
		newFailure(event.Unreachable, p.String()+" does not listen on port "+port, ""))
}

// readProcessSettings returns the build's version, and the runtime's settings in the process's environment.
func readProcessSettings(p *process.Process) (settings []event.Setting) {
	for _, setting := range []event.Setting{
		{Name: event.Version, Value: probes.SanitizeOutput(p.Build().FormatVersion()), Origin: "executable"},
		{Name: event.GOGC, Value: parseGOGC(p.ReadVariable("GOGC")), Origin: "environment"},
		{Name: event.GOMEMLIMIT, Value: parseGOMEMLIMIT(p.ReadVariable("GOMEMLIMIT")), Origin: "environment"},
		{Name: event.GOMAXPROCS, Value: parseGOMAXPROCS(p.ReadVariable("GOMAXPROCS")), Origin: "environment"},
	} {
		if setting.Value != "" {
			settings = append(settings, setting)
		}
	}
	return settings
}
