package history

import (
	"slices"

	"github.com/workbench/workbench/internal/event"
)

// Source identifies the origin of a value: a probe's name, or a setting's origin.
type Source string

var sourceNames = map[Source]string{
	"index": "pprof index", "cpu": "CPU profile", "goroutine": "stacks", "goroutine-dump": "dump",
	"heap": "heap profile", "memstats": "MemStats", "round-trip": "timed request", "metrics": "/metrics",
	"process": "/proc",
}

// Name returns the source's display name.
func (s Source) Name() string {
	if name, found := sourceNames[s]; found {
		return name
	}
	return string(s)
}

// sources ranks the sources, best first. Flags and config outrank measurements. Measurements outrank
// environment variables, since the program may override those.
var sources = []Source{
	"flag", "config", Source(event.Agent), Source(event.Process), Source(event.Index), Source(event.Expvar),
	Source(event.Metrics), "pod", "environment", Source(event.MemStats), Source(event.CPU), Source(event.Trace),
	Source(event.Goroutines), Source(event.GoroutineDump), Source(event.Heap), Source(event.RoundTrip), estimateSource,
}

// schedSources ranks traces above Prometheus, whose buckets are a factor of ten apart.
var schedSources = []Source{Source(event.Agent), Source(event.Trace), Source(event.Metrics)}

const estimateSource Source = "estimate"

// IsDeclared reports whether the source is a setting, whose value is not measured and never goes stale.
func (s Source) IsDeclared() bool {
	return s == "flag" || s == "config" || s == "pod" || s == "environment"
}

// isCumulative reports whether the source reports counters, whose rates need two samples.
func (s Source) isCumulative() bool {
	probes := []event.Probe{event.Agent, event.Process, event.Metrics, event.Expvar, event.MemStats}
	return slices.Contains(probes, event.Probe(s))
}
