// Package resources finds what goroutines wait for, who holds it, and whether it makes progress. Build turns a
// snapshot into a wait-for graph, from a single dump or from a series of goroutine profiles alike.
package resources

import (
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Type is a class of resource. Its values appear in JSON reports.
type Type string

// The types.
const (
	Mutex       Type = "mutex"
	Pool        Type = "pool"
	Semaphore   Type = "semaphore"
	Channel     Type = "channel"
	WaitGroup   Type = "waitgroup"
	Cond        Type = "cond"
	RateLimiter Type = "rate-limiter"
	Peer        Type = "peer"
	Client      Type = "client"
	Resolver    Type = "resolver"
	File        Type = "file"
	Timer       Type = "timer"
	CPU         Type = "cpu"
	Heap        Type = "heap"
	Goroutines  Type = "goroutines"
	Process     Type = "process"
)

// State is the classifier's label for a resource.
type State string

// The states.
const (
	Idle      State = "idle"
	Healthy   State = "healthy"
	Saturated State = "saturated" // it makes progress, but a queue persists or recurs
	Stalled   State = "stalled"   // its waiters make no progress
	Leaking   State = "leaking"
)

// ID identifies a resource across snapshots.
type ID string

// Resource is one thing that goroutines wait for. It is immutable once Build returns.
type Resource struct {
	ID   ID
	Type Type
	// Name distinguishes it from others of its type: a receiver type, a function or the name that the agent reports.
	Name string
	// Library is empty unless the resource belongs to a known library.
	Library profiles.PoolKind
	State   State

	// Waiters and Holders are ordered largest first.
	Waiters []StackCount
	Holders []Holder
	// WaiterCounts and Holding have one count for each recent sample, oldest first.
	WaiterCounts, HolderCounts Counts
	// Span is the time that those samples cover.
	Span time.Duration
	// Peak is the most waiters in any sample of the window, which is longer than Span.
	Peak int
	// Requests reports that requests wait for it, directly or through the goroutines that they started.
	Requests bool
	// Growing reports that its queue has lengthened throughout the recent samples.
	Growing bool
	// StallDuration is for how long no waiter has been seen to leave. It is 0 if one has, or if there is a single
	// sample.
	StallDuration time.Duration
	// Recurrence is set for a queue that comes and goes.
	Recurrence *stats.Recurrence
	// Capacity is the number of holders that it admits, and Progress its completions per second.
	Capacity, Progress Estimate

	// Blocker is the resource that its main holder waits for. It is nil if that holder runs or sleeps.
	Blocker *Resource
	// Cycle reports that following Blocker never ends.
	Cycle bool
	// Chain leads from its waiters through each holder to the root cause.
	Chain []Link
	// Culprit is the frame that an engineer would edit. It is the zero Frame if no application code is involved.
	Culprit profiles.Frame
	// Ambiguous reports that the evidence equally fits a wait by design, such as a long poll.
	Ambiguous bool

	// Usage is set for the pool of a library, and for workers.
	Usage Usage
	// ReportedStats is nil unless the pool reports its own statistics.
	ReportedStats *history.PoolReading
	// Leak is set if State is Leaking.
	Leak *Leak
}

// IsFaulty reports whether the resource is saturated, stalled or leaking.
func (r *Resource) IsFaulty() bool { return r.State != Idle && r.State != Healthy }

// StackCount is the goroutines that share a stack.
type StackCount struct {
	Stack *stacks.Stack
	// Count is from the newest sample, and Mean is over the window.
	Count int
	Mean  float64
}

// Holder is goroutines that hold a resource, or that must act for its waiters to proceed. Go records no owners, so
// every holder is inferred.
type Holder struct {
	StackCount
	// Frame is the function that acquired the resource.
	Frame    profiles.Frame
	Evidence Evidence
	// Confidence is from 0 to 1.
	Confidence float64
}

// Evidence is the reason to regard a goroutine as a holder, worded to follow "because".
type Evidence string

// The kinds of evidence, strongest first.
const (
	ByAddress      Evidence = "its receiver has the lock's address"
	ByMutexProfile Evidence = "the mutex profile charges the delay to its unlock"
	ByLibrary      Evidence = "it is inside the library, using a slot"
	ByPosition     Evidence = "it is past the line where the others wait"
	ByParent       Evidence = "the waiting function started it"
	ByReceiver     Evidence = "it runs a method of the same type whenever the others wait"
	ByCooccurrence Evidence = "it is busy nearby whenever the others wait"
)

// Estimate is an inferred or reported quantity. The zero Estimate is unknown.
type Estimate struct {
	Value float64
	Exact bool
}

// Link is one step of a chain: goroutines in one function, and what they wait for.
type Link struct {
	Frame      profiles.Frame
	Stack      *stacks.Stack
	Goroutines int
	WaitsFor   Type
	// Evidence is why they are taken to hold the previous link's resource. It is empty for the first link.
	Evidence Evidence
}

// Usage counts, in the newest sample, the goroutines that stand for parts of a pool.
type Usage struct {
	IdleWorkers, Transactions, DialingCount, Connections, UnreadBodies int
	// IdleTransactions is the fewest open transactions or result sets, in any recent sample, that no holder was using.
	IdleTransactions int
}

// GetWaitType returns the type of resource that a goroutine with this stack waits for.
func GetWaitType(s *stacks.Stack) Type {
	switch s.Wait {
	case stacks.OnMutex:
		return Mutex
	case stacks.OnPool:
		return Pool
	case stacks.OnLimiter:
		return RateLimiter
	case stacks.OnPeer, stacks.OnSocket:
		return Peer
	case stacks.OnClient:
		return Client
	case stacks.OnResolver:
		return Resolver
	case stacks.OnFile:
		return File
	case stacks.OnTimer:
		return Timer
	case stacks.OnNothing:
		switch s.State {
		case stacks.Running, stacks.GCWait:
			return CPU
		case stacks.Network:
			return Peer
		default:
		}
	case stacks.OnChannel:
	}
	switch {
	case s.Role.Part == stacks.Waiter && s.Role.Pool != profiles.WorkerPool:
		return Semaphore
	case s.State == stacks.WaitGroup:
		return WaitGroup
	case s.State == stacks.Cond:
		return Cond
	}
	return Channel
}

// IsWaiter reports whether s waits at one of the lines where the resource's waiters do.
func (r *Resource) IsWaiter(s *stacks.Stack) bool {
	return slices.ContainsFunc(r.Waiters, func(w StackCount) bool { return isSameWait(w.Stack, s) })
}

// IsHolder reports whether s is at one of the lines where the resource's holders are.
func (r *Resource) IsHolder(s *stacks.Stack) bool {
	return slices.ContainsFunc(r.Holders, func(h Holder) bool { return isSameWait(h.Stack, s) })
}

func isSameWait(a, b *stacks.Stack) bool { return a.OwnerID == b.OwnerID && a.Role == b.Role }

// formatName returns a function's short name without its type arguments, which profiles print in full.
func formatName(frame profiles.Frame) string {
	name, _, isGeneric := strings.Cut(frame.ShortName(), "[")
	if !isGeneric {
		return name
	}
	_, method, _ := strings.CutLast(frame.Function, "]")
	return name + "[...]" + method
}
