package agent

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// The metrics that the agent itself looks at.
const (
	gogcMetric         = "/gc/gogc:percent"
	memoryLimitMetric  = "/gc/gomemlimit:bytes"
	liveHeapMetric     = "/gc/heap/live:bytes"
	scanStackMetric    = "/gc/scan/stack:bytes"
	scanGlobalsMetric  = "/gc/scan/globals:bytes"
	totalMemoryMetric  = "/memory/classes/total:bytes"
	heapObjectsMetric  = "/memory/classes/heap/objects:bytes"
	heapFreeMetric     = "/memory/classes/heap/free:bytes"
	heapReleasedMetric = "/memory/classes/heap/released:bytes"
	schedLatencyMetric = "/sched/latencies:seconds"
	gcPausesMetric     = "/sched/pauses/total/gc:seconds"
)

// reportedMetrics may name metrics that the running release lacks.
var reportedMetrics = []string{
	gogcMetric, memoryLimitMetric, liveHeapMetric, scanStackMetric, scanGlobalsMetric, totalMemoryMetric,
	heapObjectsMetric, heapFreeMetric, heapReleasedMetric, schedLatencyMetric, gcPausesMetric,
	"/cpu/classes/gc/mark/assist:cpu-seconds",
	"/cpu/classes/gc/mark/idle:cpu-seconds",
	"/cpu/classes/gc/total:cpu-seconds",
	"/cpu/classes/idle:cpu-seconds",
	"/cpu/classes/total:cpu-seconds",
	"/gc/cycles/forced:gc-cycles",
	"/gc/cycles/total:gc-cycles",
	"/gc/heap/allocs:bytes",
	"/gc/heap/allocs:objects",
	"/gc/heap/goal:bytes",
	"/gc/limiter/last-enabled:gc-cycle",
	"/memory/classes/heap/stacks:bytes",
	"/memory/classes/heap/unused:bytes",
	"/sched/gomaxprocs:threads",
	"/sched/goroutines-created:goroutines",
	"/sched/goroutines/not-in-go:goroutines",
	"/sched/goroutines/runnable:goroutines",
	"/sync/mutex/wait/total:seconds",
}

// runtimeReader reuses its buffers, to avoid allocating in the service.
var runtimeReader struct {
	sync.Mutex
	samples []metrics.Sample
	gc      debug.GCStats
}

// readRuntime avoids runtime.ReadMemStats, which stops the world.
func readRuntime() Runtime {
	reader := &runtimeReader
	reader.Lock()
	defer reader.Unlock()
	for _, name := range reportedMetrics[len(reader.samples):] {
		reader.samples = append(reader.samples, metrics.Sample{Name: name})
	}
	metrics.Read(reader.samples)
	debug.ReadGCStats(&reader.gc)

	r := Runtime{
		Goroutines:     runtime.NumGoroutine(),
		NumCPU:         runtime.NumCPU(),
		GCPauseSeconds: reader.gc.PauseTotal.Seconds(),
		Metrics:        make(map[string]float64, len(reader.samples)),
	}
	r.Threads, _ = runtime.ThreadCreateProfile(nil)
	if reader.gc.NumGC > 0 {
		r.LastGC = float64(reader.gc.LastGC.UnixMilli()) / 1e3
	}
	for _, s := range reader.samples {
		switch kind := s.Value.Kind(); {
		case kind == metrics.KindUint64 && (s.Name == gogcMetric || s.Name == memoryLimitMetric) &&
			s.Value.Uint64() >= math.MaxInt64:
			r.Metrics[s.Name] = -1
		case kind == metrics.KindUint64:
			r.Metrics[s.Name] = float64(s.Value.Uint64())
		case kind == metrics.KindFloat64:
			r.Metrics[s.Name] = s.Value.Float64()
		case kind == metrics.KindFloat64Histogram && s.Name == schedLatencyMetric:
			r.SchedLatency = toSparseHistogram(s.Value.Float64Histogram())
		case kind == metrics.KindFloat64Histogram && s.Name == gcPausesMetric:
			r.GCPauses = toSparseHistogram(s.Value.Float64Histogram())
		}
	}
	return r
}

func toSparseHistogram(dense *metrics.Float64Histogram) Histogram {
	toNanoseconds := func(bound float64) uint64 {
		if !isFinite(bound) {
			return 0
		}
		return uint64(convertSecondsToDuration(bound))
	}
	h := Histogram{}
	for i, count := range dense.Counts {
		// The first bucket holds negative durations, from a clock that stepped back.
		if count > 0 && dense.Buckets[i+1] > 0 {
			h = append(h, [3]uint64{toNanoseconds(dense.Buckets[i]), toNanoseconds(dense.Buckets[i+1]), count})
		}
	}
	return h
}

// readBuildInfo excludes the build flags, where secrets are sometimes passed.
var readBuildInfo = sync.OnceValue(func() Build {
	b := Build{GoVersion: runtime.Version(), OS: runtime.GOOS, Arch: runtime.GOARCH}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return b
	}
	b.Module, b.Version = info.Main.Path, info.Main.Version
	for _, s := range info.Settings {
		switch s.Key {
		case "vcs.revision":
			b.Revision = s.Value
		case "vcs.modified":
			b.Modified = s.Value == "true"
		case "-pgo":
			b.PGO = s.Value != "" && s.Value != "off"
		case "-race":
			b.Race = s.Value == "true"
		}
	}
	return b
})
