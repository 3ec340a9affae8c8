// Package exectrace reads execution traces into wait profiles and timelines.
package exectrace

import (
	"time"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/metrics"
)

// Summary aggregates one execution trace, excluding runtime and observer goroutines.
type Summary struct {
	// Start is the target's wall clock, which traces carry from Go 1.25.
	Start    time.Time
	Duration time.Duration
	// Truncated is true if the trace is incomplete. The summary covers the readable part.
	Truncated bool

	// Latency counts each wait for a processor, in four buckets to a doubling. Waits still open at the end
	// are counted at their length so far.
	Latency metrics.Histogram
	// OpenWaits is how many of those are lower bounds, and LongestWait is the longest of all.
	OpenWaits   int
	LongestWait time.Duration
	// Runnable and InSyscall are mean numbers of goroutines over the trace.
	Runnable, InSyscall float64
	// RunningTime is the processor time of all goroutines, including the runtime's, except idle GC marking.
	RunningTime time.Duration
	// GCWork is the processor time of dedicated and fractional workers and of assists.
	GCWork   time.Duration
	GCCycles int
	GCPauses []time.Duration
	// OtherPauses holds every stop-the-world pause outside GC, including those that probes cause.
	OtherPauses []Pause
	// GOMAXPROCS, HeapGoal and HeapAlloc are the last values seen, or 0 where the trace has none.
	GOMAXPROCS          int
	HeapGoal, HeapAlloc uint64

	// Requests lists the HTTP and gRPC requests, in the order in which they ended.
	Requests []Request

	// The profiles below have the sample types count and delay, in nanoseconds.

	// SchedDelay is time spent runnable, by the stack of the goroutine that waited.
	SchedDelay *profiles.Profile
	// ToolSchedDelay has the total of `go tool trace -pprof=sched`. It includes runtime and observer goroutines,
	// and excludes each goroutine's first scheduling delay and the waits that are open at the end.
	ToolSchedDelay *profiles.Profile
	// SyncWait, NetWait and SyscallWait are time spent blocked, by the stack that blocked. Goroutines that
	// were parked before the trace began are not in them.
	SyncWait, NetWait, SyscallWait *profiles.Profile
	// TimerWait is sleeps, and waits on channels that a timer ended, which SyncWait excludes.
	TimerWait *profiles.Profile
	// Created counts new goroutines by the stack of the go statement, under a leaf frame that names the
	// function they start in. Its delay is 0.
	Created *profiles.Profile
}

// Pause is one stop-the-world pause.
type Pause struct {
	Reason   string
	Duration time.Duration
}
