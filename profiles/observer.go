package profiles

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/probes/agent"
)

// observerFunctions lists handlers and workers, not whole packages: the same packages hold middleware and
// helpers through which the service's own work runs.
var observerFunctions = []string{
	"net/http/pprof.",
	"expvar.expvarHandler",
	"runtime/pprof.profileWriter",
	"runtime/pprof.(*profileBuilder)",
	"runtime/pprof.(*Profile).WriteTo",
	"runtime/pprof.StartCPUProfile",
	"runtime.ReadTrace",
	"runtime.traceStartReadCPU",
	"runtime.(*traceAdvancerState)",
	"runtime/trace.Start",
	"runtime/trace.(*traceMultiplexer)",
	"github.com/felixge/fgprof.",
	"github.com/prometheus/client_golang/prometheus/promhttp.HandlerFor",
	"github.com/prometheus/client_golang/prometheus.(*Registry).Gather",
}

// IsObserver reports whether a goroutine with this frame is serving a profiler or a scraper.
func (f Frame) IsObserver() bool {
	// The agent's directory may be copied into a service, under any import path.
	return strings.Contains(f.Function, agent.StackMarker) ||
		slices.ContainsFunc(observerFunctions, func(prefix string) bool {
			return strings.HasPrefix(f.Function, prefix)
		})
}

// MatchObservers returns a predicate for the samples of p whose goroutine serves a profiler or a scraper.
func (p *Profile) MatchObservers() func(Sample) bool {
	isObserverFrame := make([]bool, len(p.Frames))
	for id, frame := range p.Frames {
		isObserverFrame[id] = frame.IsObserver()
	}
	return func(s Sample) bool {
		return slices.ContainsFunc(s.Stack, func(id FrameID) bool { return isObserverFrame[id] })
	}
}

// WithoutObservers omits the samples of goroutines that serve a profiler or a scraper.
func (p *Profile) WithoutObservers() *Profile {
	isObserver := p.MatchObservers()
	return p.FilterSamples(func(s Sample) bool { return !isObserver(s) })
}
