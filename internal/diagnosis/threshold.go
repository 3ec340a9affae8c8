package diagnosis

import (
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

// Threshold is a limit that the config file can change.
type Threshold struct {
	Name    string
	Unit    units.Unit
	Default float64
	Help    string
}

var thresholds []Threshold

func defineThreshold(name string, unit units.Unit, value float64, help string) Threshold {
	thresholds = append(thresholds, Threshold{name, unit, value, help})
	return thresholds[len(thresholds)-1]
}

// The thresholds that checklist items share with rules. The others are declared beside their rule.
var (
	SchedTarget = defineThreshold("sched-latency-target", units.Seconds, 0.010, "Scheduler p99 to aim for")
	SchedWarn   = defineThreshold("sched-latency-warn", units.Seconds, 0.050, "Scheduler p99 that warns")
	SchedFail   = defineThreshold("sched-latency-fail", units.Seconds, 0.100, "Scheduler p99 that fails")
	CPUWarn     = defineThreshold("cpu-warn", units.Ratio, 0.80, "CPU use, of capacity, that warns")
	GCWarn      = defineThreshold("gc-cpu-warn", units.Ratio, 0.15, "GC's share of CPU capacity that warns")
	GCFail      = defineThreshold("gc-cpu-fail", units.Ratio, 0.25, "GC's share of CPU capacity that fails")
	GCPauseWarn = defineThreshold("gc-pause-warn", units.Ratio, 0.05, "Time in GC pauses that warns")
	GCPauseFail = defineThreshold("gc-pause-fail", units.Ratio, 0.10, "Time in GC pauses that fails")
	MemoryWarn  = defineThreshold("memory-warn", units.Ratio, 0.90, "Memory use, of the container's limit, that warns")
	LeakAfter   = defineThreshold("leak-after", units.Seconds, 120, "Continuous growth that confirms a leak")
	PoolWaiters = defineThreshold("pool-waiters", units.Count, 3,
		"Sustained waiters on a pool, queue, limiter or resolver that warn")
	LockWaiters = defineThreshold("lock-waiters", units.Count, 5, "Sustained waiters on one lock that warn")
	WaitersFail = defineThreshold("waiters-fail", units.Count, 20,
		"Sustained waiters that fail, if requests are among them")
	SyscallWarn = defineThreshold("syscall-goroutines", units.Count, 10,
		"Goroutines blocked in system calls or cgo that warn")
	FanoutWarn = defineThreshold("fanout-goroutines", units.Count, 1000,
		"Short-lived goroutines with one entry function that warn")
	FDWarn       = defineThreshold("descriptors-warn", units.Ratio, 0.80, "Descriptors in use, of the limit, that warn")
	StorageWarn  = defineThreshold("storage-warn", units.Ratio, 0.85, "Utilization of a disk or gauge that warns")
	ErrorsWarn   = defineThreshold("errors-warn", units.Ratio, 0.01, "Share of requests ending in an error that warns")
	ErrorsFail   = defineThreshold("errors-fail", units.Ratio, 0.10, "Share of requests ending in an error that fails")
	ObjectiveP95 = defineThreshold("objective-p95", units.Seconds, 0, "Request p95 to stay within; none by default")
	ObjectiveP99 = defineThreshold("objective-p99", units.Seconds, 0, "Request p99 to stay within; none by default")
)

// The tolerances of a comparison with a baseline.
var (
	CPUTolerance = defineThreshold("regression-cpu", units.Ratio, 0.10,
		"Rise in CPU per request over `--base` that warns")
	AllocationTolerance = defineThreshold("regression-allocation", units.Ratio, 0.15,
		"Rise in allocation per request that warns")
	LatencyTolerance = defineThreshold("regression-latency", units.Ratio, 0.10,
		"Rise in an endpoint's mean latency that warns")
	ErrorTolerance = defineThreshold("regression-errors", units.Ratio, 0.01,
		"Rise in an endpoint's share of errors, in points, that warns")
	SizeTolerance = defineThreshold("regression-size", units.Ratio, 0.25,
		"Rise in the live heap or in goroutines that warns")
)

// ListThresholds lists every threshold.
func ListThresholds() []Threshold { return slices.Clip(thresholds) }

// GetValue returns the threshold's value for a target.
func (t Threshold) GetValue(s *history.Snapshot) float64 {
	if value, isSet := s.NumericSetting(event.Threshold(t.Name)); isSet {
		return value
	}
	return t.Default
}

// FormatValue formats the threshold's value for a target.
func (t Threshold) FormatValue(s *history.Snapshot) string { return t.Unit.Format(t.GetValue(s)) }
