package exectrace

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/exp/trace"
)

const (
	// MaxTimelineSpans keeps a timeline near 80 MB. A longer trace is read a part at a time.
	MaxTimelineSpans = 1_000_000
	// maxProcessors bounds the lanes that a malformed trace can allocate.
	maxProcessors = 4096
)

// ReadTimeline reads an execution trace from a time on, until it ends or gives MaxTimelineSpans.
func ReadTimeline(ctx context.Context, r io.Reader, from time.Duration) (*Timeline, error) {
	return readTimeline(ctx, r, from, MaxTimelineSpans)
}

func readTimeline(ctx context.Context, r io.Reader, from time.Duration, spanBudget int) (*Timeline, error) {
	readContext, cancel := context.WithCancel(ctx)
	defer cancel()
	b := timelineBuilder{Start: from, reasons: []string{""}, spanBudget: spanBudget, cancel: cancel}
	if err := b.walker.walkTrace(contextReader{readContext, r}, &b); err != nil || ctx.Err() != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	if !b.HasMore {
		b.closeRanges()
		b.Truncated = b.walker.isTruncated
	}
	if b.End <= b.Start {
		return nil, errors.New("execution trace has zero duration")
	}
	return b.buildTimeline(), nil
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (s contextReader) Read(p []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.r.Read(p)
}

type timelineBuilder struct {
	Timeline
	walker traceWalker
	// states is indexed by a goroutine's slot.
	states []goroutineState
	// syscallGoroutines holds, for each processor, the goroutine that is in a system call on it.
	syscallGoroutines map[trace.ProcID]*tracedGoroutine
	// markSpan and pause are the ranges under way, if any.
	markSpan, pause *Span
	spanBudget      int
	cancel          func()
}

// goroutineState is the builder's own state for a goroutine.
type goroutineState struct {
	// laneIndex indexes Goroutines, or is -1 until it has a span.
	laneIndex int32
	// spanStart is when the part of its present state that is not yet a span began.
	spanStart trace.Time
	// gcActivity names the GC work that it has been made to do, if any.
	gcActivity string
}

func (b *timelineBuilder) getElapsed() time.Duration { return b.walker.now.Sub(b.walker.start) }

func (b *timelineBuilder) visitStateChange(g *tracedGoroutine, from trace.GoState, event *trace.Event) {
	if b.HasMore {
		return
	}
	for g.slot >= len(b.states) {
		b.states = append(b.states, goroutineState{laneIndex: -1})
	}
	state := &b.states[g.slot]
	if from == trace.GoNotExist || from == trace.GoUndetermined {
		*state = goroutineState{laneIndex: -1}
	}
	state.spanStart = g.stateStart
	if g.state == trace.GoSyscall && from == trace.GoRunning {
		if b.syscallGoroutines == nil {
			b.syscallGoroutines = map[trace.ProcID]*tracedGoroutine{}
		}
		b.syscallGoroutines[g.proc] = g
	}
	if g.state == trace.GoRunning {
		b.releaseProcessor(event.Proc())
	}
	if b.spanBudget <= 0 {
		b.endAtSpanLimit()
	}
}

// endAtSpanLimit ends the timeline at the current event, because spanBudget is exhausted.
func (b *timelineBuilder) endAtSpanLimit() {
	for _, g := range b.walker.slots {
		if g.state != trace.GoNotExist {
			b.visitSpan(g, nil)
		}
	}
	b.closeRanges()
	b.HasMore = true
	b.cancel()
}

func (b *timelineBuilder) visitSpan(g *tracedGoroutine, endEvent *trace.Event) {
	if b.HasMore || g.slot >= len(b.states) {
		return
	}
	if b.syscallGoroutines[g.proc] == g {
		b.releaseProcessor(g.proc)
	}
	s, ok := b.buildCurrentSpan(g)
	b.states[g.slot].spanStart = b.walker.now
	if !ok {
		return
	}
	if g.state == trace.GoWaiting && endEvent != nil {
		if waker := b.walker.goroutines[endEvent.Goroutine()]; waker != nil && waker != g &&
			waker.slot < len(b.states) {
			s.Waker = b.getLaneIndex(waker)
		}
	}
	if g.state == trace.GoRunning {
		s.Processor = b.addProcessorSpan(g.proc, s)
	}
	lane := &b.Goroutines[s.Goroutine]
	lane.Spans = append(lane.Spans, s)
	b.spanBudget--
}

// buildCurrentSpan returns the span of a goroutine's current state. It reports false if that is outside the
// timeline.
func (b *timelineBuilder) buildCurrentSpan(g *tracedGoroutine) (Span, bool) {
	state := b.states[g.slot]
	s := Span{Start: max(b.Start, state.spanStart.Sub(b.walker.start)), End: b.getElapsed(), Waker: -1, stack: -1,
		Processor: -1}
	if s.End <= s.Start {
		return s, false
	}
	s.Goroutine = b.getLaneIndex(g)
	if g.stack != nil {
		s.stack = int32(g.stack.index)
	}
	reason := g.reason
	switch {
	case g.state == trace.GoRunning && reason == "" && state.gcActivity == "":
		s.Activity = Running
	case g.state == trace.GoRunning:
		s.Activity = GCWork
		if reason == "" {
			reason = state.gcActivity
		}
	case g.state == trace.GoRunnable:
		s.Activity = Runnable
	case g.state == trace.GoSyscall:
		s.Activity = InSyscall
	case reason == "network":
		s.Activity = OnNetwork
	default:
		s.Activity = Blocked
	}
	s.reason = b.internReason(reason)
	return s, true
}

func (b *timelineBuilder) getLaneIndex(g *tracedGoroutine) int32 {
	state := &b.states[g.slot]
	if state.laneIndex < 0 {
		state.laneIndex, b.Goroutines = int32(len(b.Goroutines)), append(b.Goroutines, GoroutineLane{ID: int64(g.id)})
		// A lane takes the memory of about four spans.
		b.spanBudget -= 4
	}
	b.Goroutines[state.laneIndex].Runtime, b.Goroutines[state.laneIndex].Observer = g.role == runtimeRole,
		g.role == observerRole
	return state.laneIndex
}

// internReason numbers a reason. The runtime has a few dozen.
func (b *timelineBuilder) internReason(text string) uint8 {
	i := slices.Index(b.reasons, text)
	if i < 0 && len(b.reasons) <= math.MaxUint8 {
		i, b.reasons = len(b.reasons), append(b.reasons, text)
	}
	return uint8(max(i, 0))
}

// addProcessorSpan adds a span to a processor's lane, and returns the lane's number or -1.
func (b *timelineBuilder) addProcessorSpan(proc trace.ProcID, s Span) int16 {
	if proc < 0 || proc >= maxProcessors {
		return -1
	}
	b.growProcessors(int(proc) + 1)
	lane := &b.Processors[proc]
	if n := len(lane.Spans); n > 0 {
		s.Start = max(s.Start, lane.Spans[n-1].End)
	}
	s.Processor = int16(proc)
	if s.End > s.Start {
		lane.Spans = append(lane.Spans, s)
	}
	return s.Processor
}

func (b *timelineBuilder) growProcessors(processorCount int) {
	for len(b.Processors) < min(processorCount, maxProcessors) {
		b.Processors = append(b.Processors, Lane{})
	}
}

// releaseProcessor ends a system call's hold on a processor. The call itself may go on, on a thread of its own.
func (b *timelineBuilder) releaseProcessor(proc trace.ProcID) {
	g := b.syscallGoroutines[proc]
	if g == nil {
		return
	}
	delete(b.syscallGoroutines, proc)
	if s, ok := b.buildCurrentSpan(g); ok {
		b.addProcessorSpan(proc, s)
	}
}

func (b *timelineBuilder) visitOtherEvent(event *trace.Event) {
	if b.HasMore {
		return
	}
	switch kind := event.Kind(); kind {
	case trace.EventStateTransition:
		if change := event.StateTransition(); change.Resource.Kind == trace.ResourceProc {
			if _, to := change.Proc(); to == trace.ProcIdle {
				b.releaseProcessor(change.Resource.Proc())
			}
		}
	case trace.EventMetric:
		if m := event.Metric(); m.Name == "/sched/gomaxprocs:threads" {
			b.growProcessors(int(min(m.Value.Uint64(), maxProcessors)))
		}
	case trace.EventRangeBegin, trace.EventRangeActive, trace.EventRangeEnd:
		// Sweeping cuts one run into many spans.
		b.readRange(event, kind)
		if b.spanBudget <= 0 {
			b.endAtSpanLimit()
		}
	default:
	}
}

func (b *timelineBuilder) readRange(event *trace.Event, kind trace.EventKind) {
	r := event.Range()
	switch reason, shouldPause := strings.CutPrefix(r.Name, "stop-the-world ("); {
	case shouldPause:
		b.trackRange(&b.pause, &b.Pauses, kind,
			Span{Activity: Stopped, reason: b.internReason(strings.TrimSuffix(reason, ")"))})
	case r.Name == "GC concurrent mark phase":
		b.trackRange(&b.markSpan, &b.MarkLane, kind, Span{Activity: GCWork, reason: b.internReason(r.Name)})
	case r.Name == "GC mark assist":
		b.setGCActivity(r.Scope.Goroutine(), r.Name, kind)
	case r.Name == "GC incremental sweep" && kind != trace.EventRangeActive:
		b.setGCActivity(event.Goroutine(), r.Name, kind)
	}
}

func (b *timelineBuilder) setGCActivity(id trace.GoID, gcActivity string, kind trace.EventKind) {
	g := b.walker.goroutines[id]
	if kind == trace.EventRangeEnd {
		gcActivity = ""
	}
	if g == nil || g.slot >= len(b.states) || b.states[g.slot].gcActivity == gcActivity {
		return
	}
	if g.state == trace.GoRunning && g.reason == "" {
		b.visitSpan(g, nil)
	}
	b.states[g.slot].gcActivity = gcActivity
}

// trackRange follows a range that concerns the whole process.
func (b *timelineBuilder) trackRange(openSpan **Span, lane *Lane, kind trace.EventKind, s Span) {
	switch {
	case kind != trace.EventRangeEnd && *openSpan == nil:
		s.Start, s.Goroutine, s.Waker, s.stack, s.Processor = b.Start, -1, -1, -1, -1
		if kind == trace.EventRangeBegin || len(lane.Spans) > 0 {
			s.Start = max(b.Start, b.getElapsed())
		}
		*openSpan = &s
	case kind == trace.EventRangeEnd && *openSpan != nil:
		s, *openSpan = **openSpan, nil
		if b.getElapsed() > s.Start {
			s.End = b.getElapsed()
			lane.Spans = append(lane.Spans, s)
		}
	}
}

func (b *timelineBuilder) closeRanges() {
	b.End = b.getElapsed()
	b.trackRange(&b.pause, &b.Pauses, trace.EventRangeEnd, Span{})
	b.trackRange(&b.markSpan, &b.MarkLane, trace.EventRangeEnd, Span{})
}
