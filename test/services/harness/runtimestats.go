package harness

import (
	"encoding/json"
	"math"
	"net/http"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

// runtimeStats is decoded by package testenv, which documents the fields.
type runtimeStats struct {
	GoVersion                                                               string
	Goroutines                                                              int
	HeapObjects, HeapGoal, Allocated, Mapped, PeakMapped, Collections, Jobs uint64
	MemoryLimit                                                             int64
	CPU                                                                     time.Duration
	SchedulerLatency, GCPauses, OtherPauses                                 []bucket
}

type bucket struct {
	Below time.Duration
	Count uint64
}

func serveRuntimeStats(w http.ResponseWriter, _ *http.Request) {
	mappedBytes, peak := ReadMappedBytes()
	_ = json.NewEncoder(w).Encode(runtimeStats{
		GoVersion:        runtime.Version(),
		Goroutines:       runtime.NumGoroutine(),
		HeapObjects:      readMetric("/memory/classes/heap/objects:bytes").Uint64(),
		HeapGoal:         readMetric("/gc/heap/goal:bytes").Uint64(),
		Allocated:        readMetric("/gc/heap/allocs:bytes").Uint64(),
		Mapped:           mappedBytes,
		PeakMapped:       peak,
		Collections:      readMetric("/gc/cycles/total:gc-cycles").Uint64(),
		Jobs:             jobCount.Load(),
		MemoryLimit:      debug.SetMemoryLimit(-1),
		CPU:              readCPUTime(),
		SchedulerLatency: listBuckets(readMetric("/sched/latencies:seconds")),
		GCPauses:         listBuckets(readMetric("/gc/pauses:seconds")),
		OtherPauses:      listBuckets(readMetric("/sched/pauses/total/other:seconds")),
	})
}

var jobCount atomic.Uint64

// CountJob adds one to the work that /runtime-stats reports as done.
func CountJob() { jobCount.Add(1) }

var peakMapped struct {
	sync.Mutex
	bytes uint64
}

// ReadMappedBytes returns the bytes that count towards the memory limit, and the most that any call has seen.
func ReadMappedBytes() (now, peak uint64) {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	now = samples[0].Value.Uint64() - samples[1].Value.Uint64()
	peakMapped.Lock()
	defer peakMapped.Unlock()
	if now > peakMapped.bytes {
		peakMapped.bytes = now
	}
	return now, peakMapped.bytes
}

func readMetric(name string) metrics.Value {
	samples := []metrics.Sample{{Name: name}}
	metrics.Read(samples)
	return samples[0].Value
}

func listBuckets(value metrics.Value) (nonEmpty []bucket) {
	if value.Kind() != metrics.KindFloat64Histogram {
		return nil
	}
	histogram := value.Float64Histogram()
	for i, count := range histogram.Counts {
		if count > 0 {
			seconds := math.Min(histogram.Buckets[i+1], lifetime.Seconds()) // The last bound is infinite.
			nonEmpty = append(nonEmpty, bucket{time.Duration(seconds * float64(time.Second)), count})
		}
	}
	return nonEmpty
}
