package exectrace

import (
	"io"
	"strings"
	"time"

	"golang.org/x/exp/trace"

	"github.com/workbench/workbench/profiles"
)

// maxPendingWaits is the number of a goroutine's waits that are buffered until its stacks determine its role. A
// profile request's role is evident within a few.
const maxPendingWaits = 16

// Summarize streams an execution trace. From Go 1.22 on, it buffers about one second of the trace. An incomplete
// trace gives a summary with Truncated set.
func Summarize(r io.Reader) (*Summary, error) {
	var s summarizer
	s.requestTracker.walker = &s.walker
	if err := s.walker.walkTrace(r, &s); err != nil {
		return nil, err
	}
	return s.buildSummary(), nil
}

type summarizer struct {
	Summary
	walker traceWalker
	// goroutineWaits is indexed by a goroutine's slot.
	goroutineWaits []goroutineWaits
	totals         [waitKindCount]waitTotals
	latency        latencyCounts
	pauseStart     trace.Time
	requestTracker requestTracker
}

// goroutineWaits is the summarizer's own state for a goroutine.
type goroutineWaits struct {
	pending []wait
	// hasRun is true if the trace has shown it running, before which go tool trace counts none of its waits.
	hasRun      bool
	isAssisting bool
	// assistStart is when the part of an assist that is not yet counted began.
	assistStart trace.Time
}

type wait struct {
	kind     waitKind
	isOpen   bool
	stack    *tracedStack
	duration time.Duration
}

func (s *summarizer) visitSpan(g *tracedGoroutine, endEvent *trace.Event) {
	s.requestTracker.visitSpan(g, endEvent == nil)
	duration := s.walker.now.Sub(g.stateStart)
	switch g.state {
	case trace.GoRunning:
		s.addRunningTime(g, duration)
	case trace.GoRunnable:
		s.bufferWait(g, wait{kind: schedWait, isOpen: endEvent == nil, stack: g.stack, duration: duration})
		if endEvent != nil && s.goroutineWaits[g.slot].hasRun {
			s.bufferWait(g, wait{kind: toolSchedWait, stack: g.stack, duration: duration})
		}
	case trace.GoSyscall:
		s.bufferWait(g, wait{kind: syscallWait, stack: g.stack, duration: duration})
	case trace.GoWaiting:
		if kind, isCounted := s.classifyBlock(g.reason, endEvent); isCounted {
			s.bufferWait(g, wait{kind: kind, stack: g.stack, duration: duration})
		}
	default:
	}
	if endEvent == nil {
		s.flushWaits(g)
	}
}

func (s *summarizer) addRunningTime(g *tracedGoroutine, duration time.Duration) {
	if g.reason == "GC (idle)" {
		return
	}
	s.RunningTime += duration
	if waits := &s.goroutineWaits[g.slot]; g.reason != "" {
		s.GCWork += duration
	} else if waits.isAssisting {
		s.GCWork += s.walker.now.Sub(max(waits.assistStart, g.stateStart))
	}
}

func (s *summarizer) classifyBlock(reason string, endEvent *trace.Event) (kind waitKind, isCounted bool) {
	switch reason {
	case "network":
		return netWait, true
	case "sleep":
		return timerWait, true
	case "chan receive", "select":
		if endEvent == nil {
			return syncWait, true
		}
		// The scheduler runs timers itself, outside any goroutine.
		if endEvent.Goroutine() == trace.NoGoroutine {
			return timerWait, true
		}
		waker := s.walker.stacks.resolveHandle(endEvent.Stack())
		if waker != nil && waker.firesTimer {
			return timerWait, true
		}
		return syncWait, true
	case "chan send", "sync", "sync.(*Cond).Wait":
		return syncWait, true
	}
	return 0, false
}

func (s *summarizer) visitStateChange(g *tracedGoroutine, from trace.GoState, event *trace.Event) {
	s.requestTracker.visitStateChange(g, from, event)
	if g.slot == len(s.goroutineWaits) {
		s.goroutineWaits = append(s.goroutineWaits, goroutineWaits{})
	}
	waits := &s.goroutineWaits[g.slot]
	switch {
	case g.state == trace.GoRunning:
		waits.hasRun = true
	case g.state == trace.GoNotExist:
		s.flushWaits(g)
		*waits = goroutineWaits{pending: waits.pending}
	case from == trace.GoNotExist && g.stack != nil:
		creator := s.walker.stacks.resolveHandle(event.Stack())
		if creator != nil {
			s.bufferWait(g, wait{kind: goroutineCreation,
				stack: s.walker.stacks.prependLeaf(g.stack.frames[0], creator)})
		}
	}
}

func (s *summarizer) bufferWait(g *tracedGoroutine, w wait) {
	waits := &s.goroutineWaits[g.slot]
	waits.pending = append(waits.pending, w)
	if len(waits.pending) >= maxPendingWaits {
		s.flushWaits(g)
	}
}

func (s *summarizer) flushWaits(g *tracedGoroutine) {
	waits := &s.goroutineWaits[g.slot]
	for _, w := range waits.pending {
		if g.role != serviceRole && w.kind != toolSchedWait {
			continue
		}
		// A goroutine that was parked before the trace began shows a stack only when it next stops.
		if w.stack == nil {
			w.stack = g.stack
		}
		if w.stack == nil {
			w.stack = s.walker.stacks.internStack([]profiles.FrameID{s.walker.stacks.Intern(profiles.Frame{Function: profiles.UnknownFunction})})
		}
		s.totals[w.kind].addWait(w.stack, w.duration)
		if w.kind == schedWait {
			s.latency.addLatency(w.duration)
			s.LongestWait = max(s.LongestWait, w.duration)
			if w.isOpen {
				s.OpenWaits++
			}
		}
	}
	waits.pending = waits.pending[:0]
}

func (s *summarizer) visitOtherEvent(event *trace.Event) {
	switch kind := event.Kind(); kind {
	case trace.EventMetric:
		switch m := event.Metric(); m.Name {
		case "/sched/gomaxprocs:threads":
			s.GOMAXPROCS = int(m.Value.Uint64())
		case "/gc/heap/goal:bytes":
			s.HeapGoal = m.Value.Uint64()
		case "/memory/classes/heap/objects:bytes":
			s.HeapAlloc = m.Value.Uint64()
		}
	case trace.EventRangeBegin, trace.EventRangeActive, trace.EventRangeEnd:
		s.readRange(event.Range(), kind)
	default:
	}
}

func (s *summarizer) readRange(r trace.Range, kind trace.EventKind) {
	now := s.walker.now
	if reason, found := strings.CutPrefix(r.Name, "stop-the-world ("); found {
		if kind != trace.EventRangeEnd {
			s.pauseStart = now
			return
		}
		pause := Pause{strings.TrimSuffix(reason, ")"), now.Sub(max(s.pauseStart, s.walker.start))}
		if strings.HasPrefix(reason, "GC ") {
			s.GCPauses = append(s.GCPauses, pause.Duration)
		} else {
			s.OtherPauses = append(s.OtherPauses, pause)
		}
		return
	}
	switch r.Name {
	case "GC concurrent mark phase":
		if kind == trace.EventRangeBegin {
			s.GCCycles++
		}
	case "GC mark assist":
		g := s.walker.goroutines[r.Scope.Goroutine()]
		if g == nil {
			return
		}
		if waits := &s.goroutineWaits[g.slot]; kind != trace.EventRangeEnd && !waits.isAssisting {
			waits.isAssisting, waits.assistStart = true, now
		} else if kind == trace.EventRangeEnd && waits.isAssisting {
			waits.isAssisting = false
			s.GCWork += now.Sub(max(waits.assistStart, g.stateStart))
		}
	}
}

func (s *summarizer) buildSummary() *Summary {
	// A copy lets the walker's state be collected.
	summary := s.Summary
	summary.Start, summary.Duration, summary.Truncated = s.walker.wallStart, s.walker.now.Sub(s.walker.start),
		s.walker.isTruncated
	summary.Latency, summary.Requests = s.latency.buildHistogram(), s.requestTracker.requests
	for kind, p := range [waitKindCount]**profiles.Profile{
		schedWait: &summary.SchedDelay, toolSchedWait: &summary.ToolSchedDelay, syncWait: &summary.SyncWait,
		netWait:     &summary.NetWait,
		syscallWait: &summary.SyscallWait, timerWait: &summary.TimerWait, goroutineCreation: &summary.Created,
	} {
		*p = s.totals[kind].buildProfile(&s.walker.stacks)
		(*p).Start, (*p).Duration = summary.Start, summary.Duration
	}
	summary.Created.Default = 0
	if summary.Duration > 0 {
		summary.Runnable = float64(summary.SchedDelay.Total(1)) / float64(summary.Duration)
		summary.InSyscall = float64(summary.SyscallWait.Total(1)) / float64(summary.Duration)
	}
	return &summary
}
