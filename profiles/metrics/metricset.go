// Package metrics decodes counters and gauges from Prometheus pages, MemStats, expvar, the pprof index page and the
// agent report.
package metrics

import (
	"strings"
	"time"

	"github.com/workbench/workbench/profiles"
)

// MetricSet is one sample of a target's counters and gauges. The index page, MemStats, expvar, Prometheus metrics
// and the agent each fill in a subset.
type MetricSet struct {
	Values    map[Key]float64
	GoVersion string
	// Instance identifies the process. Only the agent reports it.
	Instance string
	// SchedLatency is cumulative. It is nil where the source has none.
	SchedLatency Histogram
	// GCPauses is cumulative. MemStats provides RecentPauses instead.
	GCPauses Histogram
	// RecentPauses holds the total pause of each of up to 256 GC cycles, newest first.
	RecentPauses []time.Duration
	// Requests is nil if the source counts no requests.
	Requests      *Requests
	RequestSource RequestSource
	Pools         []PoolStats
}

// Key names a value in MetricSet. Those that end in Total are monotonic within a process.
type Key uint8

// The keys. Values are in seconds, bytes or counts.
const (
	Goroutines Key = iota
	RunnableGoroutines
	SyscallGoroutines
	GoroutinesCreatedTotal
	Threads
	HeapStacksTotal // distinct stacks in the heap profile
	GOMAXPROCS
	NumCPU
	CPUQuota // cores
	CPUSecondsTotal
	ThrottlePeriodsTotal // scheduling periods under a quota
	ThrottledPeriodsTotal
	HeapAlloc // live objects and garbage
	HeapLive
	HeapGoal
	HeapInUse // spans that hold objects
	HeapIdle
	HeapReleased
	StackBytes
	GCRootBytes // stacks and globals that GC scans
	SysBytes
	RuntimeBytes // SysBytes minus HeapReleased, from a source that reports only the difference
	ResidentBytes
	AllocBytesTotal
	GCCyclesTotal
	ForcedGCCyclesTotal
	GCPauseSecondsTotal
	LastGC        // Unix time
	GCCPUFraction // the average since the process started
	// The class totals advance only when a GC cycle ends.
	ClassCPUSecondsTotal
	ClassIdleSecondsTotal
	ClassGCSecondsTotal
	ClassGCIdleSecondsTotal
	GOGC       // -1 for off
	GOMEMLIMIT // +Inf for none
	ContainerMemoryLimit
	ContainerMemoryUsed
	MutexWaitSecondsTotal
	OpenFDs
	MaxFDs
	StartTime // Unix time
	// ReadAt is the target's monotonic clock in seconds. Rates use it instead of the local clock when present.
	ReadAt
)

// Requests holds the totals of the requests that a process has served since it started.
type Requests struct {
	Count float64
	// Latency is nil if the source has no histogram. It may cover only some of the requests.
	Latency Histogram
	// SecondsTotal is the summed duration of TimedCount requests. Both are 0 if the source has no durations.
	SecondsTotal, TimedCount float64
	// Errors and InFlight are nil if the source does not report them.
	Errors   *float64
	InFlight *float64
	// Routes has the same totals for each route, in order of name. It may omit some requests.
	Routes []Route
}

// RequestSource names the metric families that Requests was computed from. Each field is a comma-separated list.
type RequestSource struct {
	// Families lists the families that were used, separated by commas.
	Families string `json:"families,omitempty"`
	// Alternatives lists unused families that may count other inbound requests, separated by commas.
	Alternatives string `json:"alternatives,omitempty"`
	// MissingName lists configured families that the page lacks, separated by commas.
	MissingName string `json:"missing,omitempty"`
}

// Describe returns a sentence for users, or "" if the source is zero.
func (s RequestSource) Describe() string {
	var sentences []string
	if s.Families != "" {
		sentences = append(sentences, "Request metrics are from "+s.Families+".")
	}
	if s.MissingName != "" {
		sentences = append(sentences, "/metrics has no request family named "+s.MissingName+".")
	}
	if s.Alternatives != "" {
		sentences = append(sentences, "Not counted: "+s.Alternatives+" (select with --request-metric).")
	}
	return strings.Join(sentences, " ")
}

// PoolStats holds the statistics that a pool or queue reports.
type PoolStats struct {
	Name string
	Kind profiles.PoolKind
	// Values lacks what the pool does not report.
	Values map[PoolStat]float64
}

// PoolStat names a value in PoolStats.
type PoolStat uint8

// The pool statistics.
const (
	PoolMax PoolStat = iota // 0 for no limit
	PoolInUse
	PoolIdle
	PoolWaiting
	PoolWaitsTotal
	PoolWaitSecondsTotal
	PoolAcquiredTotal
	PoolRejectedTotal
	PoolClosedTotal // connections closed because the idle pool was full
)
