package history

import (
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/metrics"
)

// The metrics, in the order that reports list them.
var (
	SchedP50 = defineMetric(descriptor{
		name: "sched_latency_p50_seconds", label: "Scheduler p50", unit: units.Seconds,
		aggregation: aggregateMax, distribution: schedLatency, quantile: 0.5, sources: schedSources,
	})
	SchedP99 = defineMetric(descriptor{
		name: "sched_latency_p99_seconds", label: "Scheduler p99", unit: units.Seconds,
		shortLabel: "Sched p99", aggregation: aggregateMax, distribution: schedLatency, quantile: 0.99,
		sources: schedSources,
	})
	SchedMax = defineMetric(descriptor{
		name: "sched_latency_max_seconds", label: "Scheduler max", unit: units.Seconds,
		aggregation: aggregateMax, distribution: schedLatency, quantile: 1, sources: schedSources,
	})
	// RoundTrip has one point for each request.
	RoundTrip = defineMetric(descriptor{
		name: "round_trip_max_seconds", label: "Round trip", unit: units.Seconds,
		shortLabel: "Trip", aggregation: aggregateMax,
	})
	Goroutines = defineMetric(descriptor{name: "goroutines", label: "Goroutines", unit: units.Count})
	// Runnable includes running goroutines.
	Runnable = defineMetric(descriptor{
		name: "runnable_goroutines", label: "Runnable", unit: units.Count,
		aggregation: aggregateMean, gauge: new(metrics.RunnableGoroutines),
	})
	InSyscall = defineMetric(descriptor{
		name: "syscall_goroutines", label: "In system calls", unit: units.Count,
		aggregation: aggregateMean, gauge: new(metrics.SyscallGoroutines),
	})
	SpawnRate = defineMetric(descriptor{
		name: "goroutines_created_per_second", label: "Goroutines started", unit: units.PerSecond,
		aggregation: aggregateMean, counter: new(metrics.GoroutinesCreatedTotal),
	})
	Threads = defineMetric(descriptor{
		name: "threads", label: "Threads", unit: units.Count,
		gauge: new(metrics.Threads),
	})
	GOMAXPROCS = defineMetric(descriptor{
		name: "gomaxprocs", label: "GOMAXPROCS", unit: units.Count,
		gauge: new(metrics.GOMAXPROCS), setting: event.GOMAXPROCS,
	})
	NumCPU = defineMetric(descriptor{
		name: "host_cpus", label: "Host CPUs", unit: units.Cores,
		gauge: new(metrics.NumCPU),
	})
	CPUQuota = defineMetric(descriptor{
		name: "cpu_quota_cores", label: "CPU quota", unit: units.Cores,
		gauge: new(metrics.CPUQuota), setting: event.CPUs,
	})
	CPU = defineMetric(descriptor{
		name: "cpu_cores", label: "CPU", unit: units.Cores,
		aggregation: aggregateMean, counter: new(metrics.CPUSecondsTotal),
	})
	Throttled = defineMetric(descriptor{
		name: "cpu_throttled_ratio", label: "Throttled periods", unit: units.Ratio,
		aggregation: aggregateMean,
	})
	MutexWait = defineMetric(descriptor{
		name: "mutex_waiting_goroutines", label: "Waiting for locks", unit: units.Count,
		aggregation: aggregateMean, counter: new(metrics.MutexWaitSecondsTotal),
	})
	HeapAlloc = defineMetric(descriptor{
		name: "heap_alloc_bytes", label: "Heap", unit: units.Bytes,
		gauge: new(metrics.HeapAlloc),
	})
	HeapLive = defineMetric(descriptor{
		name: "heap_live_bytes", label: "Live heap", unit: units.Bytes,
		shortLabel: "Live", gauge: new(metrics.HeapLive),
	})
	HeapGoal = defineMetric(descriptor{
		name: "heap_goal_bytes", label: "Heap goal", unit: units.Bytes,
		gauge: new(metrics.HeapGoal),
	})
	HeapInUse = defineMetric(descriptor{
		name: "heap_inuse_bytes", label: "Heap spans in use", unit: units.Bytes,
		gauge: new(metrics.HeapInUse),
	})
	HeapFree = defineMetric(descriptor{
		name: "heap_free_bytes", label: "Free heap not yet released", unit: units.Bytes,
	})
	StackBytes = defineMetric(descriptor{
		name: "stack_bytes", label: "Stacks", unit: units.Bytes,
		gauge: new(metrics.StackBytes),
	})
	GCRoots = defineMetric(descriptor{
		name: "gc_root_bytes", label: "GC roots", unit: units.Bytes,
		gauge: new(metrics.GCRootBytes),
	})
	// RuntimeBytes is the memory that GOMEMLIMIT limits.
	RuntimeBytes = defineMetric(descriptor{
		name: "runtime_memory_bytes", label: "Go memory", unit: units.Bytes,
		gauge: new(metrics.RuntimeBytes),
	})
	Resident = defineMetric(descriptor{
		name: "resident_bytes", label: "Resident memory", unit: units.Bytes,
		gauge: new(metrics.ResidentBytes),
	})
	MemoryUsed = defineMetric(descriptor{
		name: "container_memory_bytes", label: "Container memory", unit: units.Bytes,
		gauge: new(metrics.ContainerMemoryUsed),
	})
	MemoryLimit = defineMetric(descriptor{
		name: "container_memory_limit_bytes", label: "Container limit", unit: units.Bytes,
		gauge: new(metrics.ContainerMemoryLimit), setting: event.MemoryLimit,
	})
	GOMEMLIMIT = defineMetric(descriptor{
		name: "gomemlimit_bytes", label: "GOMEMLIMIT", unit: units.Bytes,
		gauge: new(metrics.GOMEMLIMIT), setting: event.GOMEMLIMIT, valueNames: map[float64]string{0: "none"},
	})
	GOGC = defineMetric(descriptor{
		name: "gogc_percent", label: "GOGC", unit: units.Count,
		gauge: new(metrics.GOGC), setting: event.GOGC, valueNames: map[float64]string{-1: "off"},
	})
	AllocRate = defineMetric(descriptor{
		name: "alloc_bytes_per_second", label: "Allocation", unit: units.BytesPerSecond,
		shortLabel: "Alloc", aggregation: aggregateMean,
	})
	GCCycles = defineMetric(descriptor{
		name: "gc_cycles", label: "GC cycles", unit: units.Count,
		gauge: new(metrics.GCCyclesTotal),
	})
	GCRate = defineMetric(descriptor{
		name: "gc_cycles_per_second", label: "GC rate", unit: units.PerSecond,
		aggregation: aggregateMean, counter: new(metrics.GCCyclesTotal),
	})
	GCPauseMax = defineMetric(descriptor{
		name: "gc_pause_max_seconds", label: "Longest GC pause", unit: units.Seconds,
		shortLabel: "Pause", aggregation: aggregateMax,
	})
	GCPauseShare = defineMetric(descriptor{
		name: "gc_pause_ratio", label: "Time in GC pauses", unit: units.Ratio,
		aggregation: aggregateMean, counter: new(metrics.GCPauseSecondsTotal),
	})
	GCCores = defineMetric(descriptor{
		name: "gc_cpu_cores", label: "GC CPU", unit: units.Cores,
		aggregation: aggregateMean,
	})
	GCShare = defineMetric(descriptor{
		name: "gc_cpu_ratio", label: "GC share of CPU capacity", unit: units.Ratio,
		aggregation: aggregateMean,
	})
	GCShareSinceStart = defineMetric(descriptor{
		name: "gc_cpu_ratio_since_start", label: "GC share since start", unit: units.Ratio,
		gauge: new(metrics.GCCPUFraction),
	})
	Throughput = defineMetric(descriptor{
		name: "requests_per_second", label: "Throughput", unit: units.PerSecond,
		aggregation: aggregateMean,
	})
	ErrorRate = defineMetric(descriptor{
		name: "errors_per_second", label: "Errors", unit: units.PerSecond,
		aggregation: aggregateMean,
	})
	InFlight = defineMetric(descriptor{
		name: "requests_in_flight", label: "Requests in flight", unit: units.Count,
		aggregation: aggregateMean, isSampled: true,
	})
	RequestMean = defineMetric(descriptor{
		name: "request_mean_seconds", label: "Request mean", unit: units.Seconds,
		aggregation: aggregateMean,
	})
	RequestP50 = defineMetric(descriptor{
		name: "request_p50_seconds", label: "Request p50", unit: units.Seconds,
		aggregation: aggregateMax, distribution: requestLatency, quantile: 0.5,
	})
	RequestP95 = defineMetric(descriptor{
		name: "request_p95_seconds", label: "Request p95", unit: units.Seconds,
		aggregation: aggregateMax, distribution: requestLatency, quantile: 0.95,
	})
	RequestP99 = defineMetric(descriptor{
		name: "request_p99_seconds", label: "Request p99", unit: units.Seconds,
		aggregation: aggregateMax, distribution: requestLatency, quantile: 0.99,
	})
	ActiveConns = defineMetric(descriptor{
		name: "server_connections_active", label: "Requests being served", unit: units.Count,
	})
	IdleConns = defineMetric(descriptor{
		name: "server_connections_idle", label: "Idle server connections", unit: units.Count,
	})
	ClientConns = defineMetric(descriptor{
		name: "client_connections", label: "Client connections", unit: units.Count,
	})
	OpenFDs = defineMetric(descriptor{
		name: "open_fds", label: "Descriptors", unit: units.Count,
		gauge: new(metrics.OpenFDs),
	})
	MaxFDs = defineMetric(descriptor{
		name: "max_fds", label: "Descriptor limit", unit: units.Count,
		gauge: new(metrics.MaxFDs),
	})
	HeapStacks = defineMetric(descriptor{
		name: "heap_profile_stacks", label: "Heap profile stacks", unit: units.Count,
		gauge: new(metrics.HeapStacksTotal),
	})
	ObserverCPU = defineMetric(descriptor{
		name: "observer_cpu_cores", label: "Observer CPU", unit: units.Cores,
	})
)
