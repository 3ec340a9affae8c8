package main

import (
	"encoding/json"
	"net/http"
	"os"
	"runtime/metrics"
	"strconv"
	"time"

	"example.com/services/harness"
)

const mebibyte = 1 << 20

// record is 512 bytes that are quick to mark.
type record struct {
	next    *record
	payload [504]byte
}

// node is 16 bytes, so a heap of them is slow to mark.
type node struct{ next, other *node }

var (
	records [1024]*record
	nodes   [1024]*node
	garbage []byte
)

// startHeap holds as many MiB as the argument says, in nodes if SERVICE_DENSE is set, and allocates
// SERVICE_MIB_PER_SECOND more.
func startHeap(string) {
	rate, err := strconv.ParseFloat(os.Getenv("SERVICE_MIB_PER_SECOND"), 64)
	harness.ExitOnError(err)
	if size := harness.ParseCountArgument(16) * mebibyte; os.Getenv("SERVICE_DENSE") != "" {
		for i := range size / 16 {
			nodes[i%len(nodes)] = &node{next: nodes[i%len(nodes)]}
		}
	} else {
		for i := range size / 512 {
			records[i%len(records)] = &record{next: records[i%len(records)]}
		}
	}
	mountAgent()
	http.HandleFunc("/cycles", serveCycles)
	go allocateGarbage(rate * mebibyte)
}

func allocateGarbage(bytesPerSecond float64) {
	const size = 16 << 10
	for startedAt, allocatedBytes := time.Now(), 0.0; ; time.Sleep(time.Millisecond) {
		expectedBytes := time.Since(startedAt).Seconds() * bytesPerSecond
		// What a stall has missed stays missed, so that no burst follows it.
		for allocatedBytes = max(allocatedBytes,
			expectedBytes-bytesPerSecond/10); allocatedBytes < expectedBytes; allocatedBytes += size {
			garbage = make([]byte, size)
		}
	}
}

// serveCycles watches whole GC cycles, for at least three of them and three seconds, and responds with
// their rate and the most that the heap held.
func serveCycles(w http.ResponseWriter, r *http.Request) {
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/memory/classes/heap/objects:bytes"}}
	var peak uint64
	next := func() (cycleCount uint64) {
		for from := samples[0].Value.Uint64(); cycleCount <= from &&
			r.Context().Err() == nil; time.Sleep(time.Millisecond) {
			metrics.Read(samples)
			cycleCount, peak = samples[0].Value.Uint64(), max(peak, samples[1].Value.Uint64())
		}
		return cycleCount
	}
	metrics.Read(samples)
	next() // This cycle began under the old settings.
	first, startedAt := next(), time.Now()
	last := first
	for peak = 0; (last < first+3 || time.Since(startedAt) < 3*time.Second) && r.Context().Err() == nil; {
		last = next()
	}
	_ = json.NewEncoder(w).Encode(struct {
		Rate,
		PeakHeap float64
	}{float64(last-first) / time.Since(startedAt).Seconds(), float64(peak)})
}
