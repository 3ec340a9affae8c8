package agent

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

// HeapEstimate is the response to a GET of Path + "heap": the predicted cost of capturing the object graph.
type HeapEstimate struct {
	Protocol  int    `json:"protocol"`
	Instance  string `json:"instance"`
	GoVersion string `json:"go_version"`
	// HeapBytes includes garbage, which a capture collects first, so the predictions tend to be high.
	HeapBytes    uint64  `json:"heap_bytes"`
	PauseSeconds float64 `json:"pause_seconds"`
	// FileBytes is the size of the temporary file, which is in Directory.
	FileBytes uint64 `json:"file_bytes"`
	Directory string `json:"directory"`
	// InMemory reports that Directory is on tmpfs, where a file counts against the memory limit.
	InMemory bool `json:"in_memory,omitempty"`
	// Refusal is set if a capture would be refused even with the write token.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// HeapRequest is the body of a POST to Path + "heap", whose response is an object graph or a Reply with a Refusal.
type HeapRequest struct {
	Protocol int `json:"protocol"`
	// Instance is that of the estimate that the operator accepted.
	Instance string `json:"instance"`
	Operator string `json:"operator"`
}

// The cost model of debug.WriteHeapDump. docs/performance.md compares it with measurements.
const (
	pausePerObject    = 130 * time.Nanosecond
	pausePerGoroutine = 10 * time.Microsecond
	pausePerFileByte  = 2.5e-9 // seconds
	// An object's record has a tag, an address, a size and a terminator.
	fileBytesPerObject = 12
	// A pointer's field is a type and an offset: up to 5 bytes for each 8 that the GC scans.
	fileBytesPerScannedByte = 5.0 / 8
	// Each frame repeats its function's name.
	fileBytesPerGoroutine = 2 << 10
	// Each 8-byte PC of a heap profile bucket becomes a function name and a file path.
	fileBytesPerBucketByte = 12
	// bucketTableBytes is the hash table that the runtime counts with the buckets.
	bucketTableBytes = 179999 * 8
	// spaceMargin leaves space for the service, and for error in the prediction.
	spaceMargin = 1.25
)

// stalledClientTimeout bounds how long a client that stops reading can keep the temporary file open.
const stalledClientTimeout = 30 * time.Second

var heapCaptureMutex sync.Mutex

func (a *Agent) estimateHeapCapture() *HeapEstimate {
	readMetric := func(name string) float64 {
		sample := []metrics.Sample{{Name: name}}
		metrics.Read(sample)
		return float64(sample[0].Value.Uint64())
	}
	heapBytes, objectCount := readMetric(heapObjectsMetric), readMetric("/gc/heap/objects:objects")
	goroutineCount := float64(runtime.NumGoroutine())
	fileBytes := heapBytes + objectCount*fileBytesPerObject + goroutineCount*fileBytesPerGoroutine +
		readMetric("/gc/scan/total:bytes")*fileBytesPerScannedByte +
		readMetric(scanStackMetric) + readMetric(scanGlobalsMetric) +
		max(0, readMetric("/memory/classes/profiling/buckets:bytes")-bucketTableBytes)*fileBytesPerBucketByte
	estimate := &HeapEstimate{
		Protocol: Protocol, Instance: a.changeLog.instance, HeapBytes: uint64(heapBytes), FileBytes: uint64(fileBytes),
		GoVersion: runtime.Version(), Directory: os.TempDir(), InMemory: isMemoryFileSystem(os.TempDir()),
		PauseSeconds: objectCount*pausePerObject.Seconds() + goroutineCount*pausePerGoroutine.Seconds() +
			fileBytes*pausePerFileByte,
	}
	_, diskBytes, err := readDiskSpace(estimate.Directory)
	switch {
	case runtime.GOOS == "windows":
		estimate.Refusal = newRefusal(Unsafe,
			"heap capture is not supported on Windows, which cannot unlink an open file")
	case err != nil:
		estimate.Refusal = newRefusal(Unsafe, "%v; set TMPDIR in the service to a writable directory", err)
	default:
		_, cgroup := a.system.readSystem()
		machineBytes := findFieldValue(readFields(os.DirFS("/"), "proc/meminfo"), "MemAvailable:") << 10
		estimate.Refusal = estimate.checkSpace(uint64(diskBytes), machineBytes, cgroup)
	}
	return estimate
}

// checkSpace refuses a file that would not fit. diskBytes and machineBytes are the free disk space and memory.
func (e *HeapEstimate) checkSpace(diskBytes, machineBytes uint64, cgroup *Cgroup) *Refusal {
	requiredBytes := uint64(float64(e.FileBytes) * spaceMargin)
	if requiredBytes > diskBytes {
		return newRefusal(Unsafe, "the heap dump needs %d MiB in %s, which has %d MiB free; "+
			"set TMPDIR in the service to a larger volume", requiredBytes>>20, e.Directory, diskBytes>>20)
	}
	memoryBytes := machineBytes
	if cgroup != nil && cgroup.MemoryLimit > 0 {
		memoryBytes = min(memoryBytes, cgroup.MemoryLimit-min(cgroup.MemoryLimit, cgroup.MemoryUsed))
	}
	if e.InMemory && requiredBytes > memoryBytes {
		return newRefusal(Unsafe, "the heap dump needs %d MiB in %s, which is tmpfs, and %d MiB is free under the "+
			"memory limit; set TMPDIR in the service to a disk", requiredBytes>>20, e.Directory, memoryBytes>>20)
	}
	return nil
}

func (a *Agent) serveHeap(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		writeJSON(w, http.StatusOK, a.estimateHeapCapture())
		return
	}
	if !requireMethod(w, r, http.MethodPost) {
		return
	}
	refusal := a.authorizeWrite(r)
	if refusal == nil {
		refusal = a.captureHeap(w, r)
	}
	if refusal != nil {
		a.writeRefusal(w, r, "heap", Reply{Protocol: Protocol, Refusal: refusal})
	}
}

// captureHeap writes the response, unless it returns a refusal.
func (a *Agent) captureHeap(w http.ResponseWriter, r *http.Request) *Refusal {
	var request HeapRequest
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxWriteBytes)).Decode(&request)
	if refusal := checkEnvelope(err, request.Protocol, "heap", request.Operator); refusal != nil {
		return refusal
	}
	if request.Instance != a.changeLog.instance {
		return newRefusal(Stale, "the estimate is from another process: the service restarted, or has several replicas")
	}
	if !heapCaptureMutex.TryLock() {
		return newRefusal(Held, "a heap capture is already running")
	}
	defer heapCaptureMutex.Unlock()
	// The server's WriteTimeout must not expire during the pause.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	// Garbage would lengthen the pause.
	runtime.GC()
	if refusal := a.estimateHeapCapture().Refusal; refusal != nil {
		return refusal
	}
	dump, err := createUnlinkedFile()
	if err != nil {
		return newRefusal(Failed, "%v; set TMPDIR in the service to a writable directory", err)
	}
	defer dump.Close()
	if r.Context().Err() != nil {
		return newRefusal(Failed, "the client disconnected before the pause")
	}
	start := time.Now()
	debug.WriteHeapDump(dump.Fd())
	pause := time.Since(start)
	a.changeLog.getLogger().LogAttrs(r.Context(), slog.LevelWarn, "workbench agent: heap captured",
		slog.String("operator", request.Operator), slog.Duration("pause", pause), slog.String("remote", r.RemoteAddr))
	streamObjectGraph(w, dump, start, pause)
	return nil
}

// createUnlinkedFile returns a file with mode 0600 and no name, which the kernel frees however the process ends.
func createUnlinkedFile() (*os.File, error) {
	file, err := os.CreateTemp("", "workbench-heap-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func streamObjectGraph(w http.ResponseWriter, dump *os.File, start time.Time, pause time.Duration) {
	w.Header().Set("Content-Type", "application/octet-stream")
	graph := newGraphWriter(deadlineWriter{w})
	graph.writeRecord(GraphCapture, uint64(start.UnixNano()), uint64(pause))
	writeSymbols(graph)
	writeInlinedCalls(graph)
	if err := convertRecords(graph, dump, findInlinedFunction); err != nil {
		graph.writeRecord(GraphError)
		graph.writeString([]byte(err.Error()))
	}
	_ = graph.writeEnd() // it fails only if the client has disconnected
}

// deadlineWriter gives each write stalledClientTimeout to complete.
type deadlineWriter struct{ response http.ResponseWriter }

func (w deadlineWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.response).SetWriteDeadline(time.Now().Add(stalledClientTimeout))
	return w.response.Write(data)
}
