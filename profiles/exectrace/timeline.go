package exectrace

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/profiles"
)

// Activity is what a goroutine or a processor is doing.
type Activity uint8

// The activities.
const (
	Running   Activity = iota
	Runnable           // ready, and waiting for a processor
	InSyscall          // in a system call or in C, which holds a thread
	OnNetwork          // parked in the network poller, which holds none
	Blocked            // parked for any other reason
	GCWork             // marking, assisting or sweeping
	Stopped            // the world is stopped
	ActivityCount
)

// Span is an interval of one activity. Its times count from the start of the trace.
type Span struct {
	Start, End time.Duration
	// Goroutine indexes Timeline.Goroutines, and Waker is the one that ended a wait. Each is -1 for none.
	Goroutine, Waker int32
	stack            int32
	// Processor is the one that it held, or -1.
	Processor int16
	Activity  Activity
	reason    uint8
}

// Duration returns how long the span lasted within the timeline.
func (s Span) Duration() time.Duration { return s.End - s.Start }

// Timeline is the immutable activity of each goroutine and processor in an execution trace.
type Timeline struct {
	// Start and End bound the part of the trace that it covers.
	Start, End time.Duration
	// HasMore is true if MaxTimelineSpans ended the timeline before the trace. Truncated is true if the trace is
	// incomplete.
	HasMore, Truncated bool
	Processors         []Lane
	Goroutines         []GoroutineLane
	// MarkLane holds the concurrent GC mark phases, and Pauses the stop-the-world pauses.
	MarkLane, Pauses Lane

	concurrency  [ActivityCount]concurrencyIndex
	longestSpans [ActivityCount][]Span
	frames       []profiles.Frame
	stacks       []timelineStack
	reasons      []string
}

// GoroutineLane is one goroutine's part of a timeline.
type GoroutineLane struct {
	Lane
	ID int64
	// RepresentativeFrame is its most representative function.
	RepresentativeFrame profiles.Frame
	// Runtime marks the runtime's own goroutines, and Observer those that serve a profiler.
	Runtime, Observer bool
}

// IsApplication reports whether the goroutine does the service's work.
func (g *GoroutineLane) IsApplication() bool { return !g.Runtime && !g.Observer }

type timelineStack struct {
	frames []profiles.FrameID
	// keyFrame is the innermost frame of the nearest origin. In the standard library it is the outermost.
	keyFrame      profiles.FrameID
	origin        profiles.Origin
	isNetworkPoll bool
}

// Reason returns why a span's goroutine stopped running, what kind of GC work it is, or why the world stopped.
func (t *Timeline) Reason(s Span) string { return t.reasons[s.reason] }

// Stack returns where a span's goroutine waited, or where its run ended, leaf first.
func (t *Timeline) Stack(s Span) []profiles.Frame {
	if s.stack < 0 {
		return nil
	}
	return (&profiles.Profile{Frames: t.frames}).Stack(profiles.Sample{Stack: t.stacks[s.stack].frames})
}

// RepresentativeFrame returns the most representative frame of a goroutine's span.
func (t *Timeline) RepresentativeFrame(s Span) profiles.Frame {
	if s.stack >= 0 && t.stacks[s.stack].origin >= profiles.Dependency {
		return t.frames[t.stacks[s.stack].keyFrame]
	}
	return t.Goroutines[s.Goroutine].RepresentativeFrame
}

// IsOpenEnded reports whether a span reaches an edge of the timeline, so that its length is a lower bound.
func (t *Timeline) IsOpenEnded(s Span) bool { return s.Start == t.Start || s.End == t.End }

// MeanConcurrency returns the mean number of the service's goroutines in an activity between two times.
func (t *Timeline) MeanConcurrency(a Activity, from, to time.Duration) float64 {
	if to <= from {
		return 0
	}
	return float64(t.concurrency[a].sumDurationUntil(to)-t.concurrency[a].sumDurationUntil(from)) / float64(to-from)
}

// LongestSpans lists the service's longest spans of an activity, longest first.
func (t *Timeline) LongestSpans(a Activity) []Span { return t.longestSpans[a] }

// ProcessorUsage is one kind of work that held processors during a time range.
type ProcessorUsage struct {
	// Activity is Running, InSyscall or GCWork.
	Activity Activity
	// RepresentativeFrame is zero for GC and for observers.
	RepresentativeFrame profiles.Frame
	Observer            bool
	Goroutines          int
	Time                time.Duration
	// LongestRun is the longest that one of them kept a processor.
	LongestRun time.Duration
}

// ListProcessorUsage lists what held the processors between two times, most time first.
func (t *Timeline) ListProcessorUsage(from, to time.Duration) []ProcessorUsage {
	// Consecutive spans of a goroutine with the same stack have the same usage, so a cache avoids most map lookups.
	type cacheEntry struct {
		stack, usageIndex int32
		activity          Activity
		isSet             bool
	}
	var usages []ProcessorUsage
	indexes, cache, isCounted := map[ProcessorUsage]int32{}, make([]cacheEntry, len(t.Goroutines)), map[[2]int32]bool{}
	for _, p := range t.Processors {
		for _, s := range p.SpansBetween(from, to) {
			entry := &cache[s.Goroutine]
			if !entry.isSet || entry.stack != s.stack || entry.activity != s.Activity {
				kind := t.classifyUsage(s)
				index, found := indexes[kind]
				if !found {
					index, usages = int32(len(usages)), append(usages, kind)
					indexes[kind] = index
				}
				if pair := [2]int32{index, s.Goroutine}; !isCounted[pair] {
					isCounted[pair] = true
					usages[index].Goroutines++
				}
				*entry = cacheEntry{s.stack, index, s.Activity, true}
			}
			usage := &usages[entry.usageIndex]
			usage.Time, usage.LongestRun = usage.Time+min(s.End, to)-max(s.Start, from),
				max(usage.LongestRun, s.Duration())
		}
	}
	slices.SortStableFunc(usages, func(a, b ProcessorUsage) int { return cmp.Compare(b.Time, a.Time) })
	return usages
}

func (t *Timeline) classifyUsage(s Span) ProcessorUsage {
	switch {
	case s.Activity == GCWork:
		return ProcessorUsage{Activity: GCWork}
	case t.Goroutines[s.Goroutine].Observer:
		return ProcessorUsage{Activity: Running, Observer: true}
	}
	return ProcessorUsage{Activity: s.Activity,
		RepresentativeFrame: profiles.Frame{Function: t.RepresentativeFrame(s).Function}}
}
