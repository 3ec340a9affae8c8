package exectrace

import (
	"slices"
	"time"

	"golang.org/x/exp/trace"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Request is one request in a trace. A trace has stacks only at events, so a request appears only if its handler
// blocks, makes a system call, wakes a goroutine or is preempted.
type Request struct {
	// Stack is that of its most repeated round trip, or else of its longest wait.
	Stack     *stacks.Stack
	Goroutine int64
	// Start is measured from the start of the trace.
	Start, Duration time.Duration
	// IsComplete is false if it began before the trace or ended after it. Its values are then lower bounds.
	IsComplete bool
	// RoundTripCount counts its calls to databases and other services, and Repeats those that were made from Stack.
	RoundTripCount, Repeats int
	// RepeatTime is the time spent in the repeated round trips and between them.
	RepeatTime time.Duration
	// PrecedingStack is the stack of the round trip before the first repeated one. It may be nil.
	PrecedingStack *stacks.Stack
}

// maxRequests bounds the requests of a summary. Past it, only a request that is the slowest so far is added.
const maxRequests = 2000

// requestStack is a traced stack, classified for request tracking.
type requestStack struct {
	*stacks.Stack
	// isServer reports that the goroutine belongs to a server, in a request or between two.
	isServer bool
	// A round trip on a socket is a write and then a read. One through a client's own goroutines has one event of the
	// kind callEvent at this stack.
	isWrite, isRead bool
	callEvent       requestEvent
}

// requestEvent is a kind of event that has the stack of the goroutine that caused it.
type requestEvent uint8

const (
	otherEvent requestEvent = iota
	blockEvent
	syscallEvent
	wakeEvent
	createEvent
)

// roundTripCounter counts the round trips from one stack.
type roundTripCounter struct {
	stack, precedingStack *stacks.Stack
	count                 int
	first, last           trace.Time
}

// openRequest is a server goroutine's state.
type openRequest struct {
	// start is the last time at which the goroutine was known to be outside a handler, or 0 if there is none.
	start trace.Time
	// stack is nil between requests.
	stack, pendingWrite, lastRoundTrip *stacks.Stack
	longestWait                        time.Duration
	counters                           []roundTripCounter
}

// requestTracker delimits requests: a request is a run of events whose stacks are inside a handler.
type requestTracker struct {
	walker *traceWalker
	// classifiedStacks is indexed by a stack's index, and open by a goroutine's slot.
	classifiedStacks []*requestStack
	open             []openRequest
	requests         []Request
	maxDuration      time.Duration
}

func (t *requestTracker) classifyStack(traced *tracedStack) *requestStack {
	for len(t.classifiedStacks) <= traced.index {
		t.classifiedStacks = append(t.classifiedStacks, nil)
	}
	if t.classifiedStacks[traced.index] != nil {
		return t.classifiedStacks[traced.index]
	}
	frames := make([]profiles.Frame, len(traced.frames))
	for i, id := range traced.frames {
		frames[i] = t.walker.stacks.Frames[id]
	}
	s := &requestStack{Stack: stacks.New(frames, "")}
	t.classifiedStacks[traced.index] = s
	s.isServer = s.BelongsToServer()
	switch {
	case !s.Serving || s.IsClientIO() || s.IsDialing() || s.IsResolving():
	case s.IsSocketIO():
		s.isWrite, s.isRead = s.Calls("net.(*netFD).Write", "net.(*netFD).write"), s.Calls("net.(*netFD).Read")
	case s.Leaf().Function == "net/http.(*persistConn).roundTrip" && s.Calls("runtime.chansend"):
		s.callEvent = wakeEvent
	case s.IsHTTP2Call():
		s.callEvent = createEvent
	case s.IsAwaitingRPCHeader():
		s.callEvent = blockEvent
	}
	return s
}

// visitStateChange follows both the goroutine whose state changed and the one that caused the change.
func (t *requestTracker) visitStateChange(g *tracedGoroutine, from trace.GoState, event *trace.Event) {
	if g.slot == len(t.open) {
		t.open = append(t.open, openRequest{})
	}
	request := &t.open[g.slot]
	switch {
	case g.state == trace.GoNotExist:
		t.finishRequest(g, true)
		request.start = 0
	case from == trace.GoNotExist:
		request.start = t.walker.now
		t.visitCause(event, createEvent)
	case from == trace.GoWaiting:
		if request.stack == nil && g.stack != nil && !t.classifyStack(g.stack).Serving {
			request.start = t.walker.now
		}
		t.visitCause(event, wakeEvent)
	case from != trace.GoRunning || g.stack == nil:
	case g.state == trace.GoSyscall:
		t.visitEvent(g, t.classifyStack(g.stack), syscallEvent)
	case g.state == trace.GoWaiting:
		t.visitEvent(g, t.classifyStack(g.stack), blockEvent)
	default:
		t.visitEvent(g, t.classifyStack(g.stack), otherEvent)
	}
}

// visitCause passes an event to the goroutine that caused it, if that is a server's.
func (t *requestTracker) visitCause(event *trace.Event, kind requestEvent) {
	cause := t.walker.goroutines[event.Goroutine()]
	if cause == nil || cause.slot >= len(t.open) {
		return
	}
	if t.open[cause.slot].stack == nil && kind == wakeEvent &&
		(cause.stack == nil || !t.classifyStack(cause.stack).isServer) {
		return
	}
	if tracedStack := t.walker.stacks.resolveHandle(event.Stack()); tracedStack != nil {
		t.visitEvent(cause, t.classifyStack(tracedStack), kind)
	}
}

func (t *requestTracker) visitEvent(g *tracedGoroutine, s *requestStack, kind requestEvent) {
	request := &t.open[g.slot]
	if !s.Serving {
		t.finishRequest(g, true)
		request.start = t.walker.now
		return
	}
	if request.stack == nil || request.stack.Handler().Function == "" {
		request.stack = s.Stack
	}
	switch {
	case kind == syscallEvent && s.isWrite:
		request.pendingWrite = s.Stack
	case kind == syscallEvent && s.isRead && request.pendingWrite != nil:
		request.addRoundTrip(request.pendingWrite, t.walker.now)
		request.pendingWrite = nil
	case kind != otherEvent && kind == s.callEvent:
		request.addRoundTrip(s.Stack, t.walker.now)
	}
}

// visitSpan keeps the stack of a request's longest wait, and ends the requests that are open at the end of the trace.
func (t *requestTracker) visitSpan(g *tracedGoroutine, isLast bool) {
	if g.slot >= len(t.open) {
		return
	}
	request, duration := &t.open[g.slot], t.walker.now.Sub(g.stateStart)
	if request.stack != nil && g.state == trace.GoWaiting && duration > request.longestWait && g.stack != nil {
		request.stack, request.longestWait = t.classifyStack(g.stack).Stack, duration
	}
	if isLast {
		t.finishRequest(g, false)
	}
}

func (r *openRequest) addRoundTrip(stack *stacks.Stack, now trace.Time) {
	// maxCounters bounds the search. A request with more distinct calls has its later ones uncounted.
	const maxCounters = 64
	precedingStack := r.lastRoundTrip
	r.lastRoundTrip = stack
	for i := range r.counters {
		counter := &r.counters[i]
		if counter.stack == stack {
			counter.count, counter.last = counter.count+1, now
			return
		}
		// net/http wakes two goroutines for each call, from adjacent lines.
		if isSameCall(counter.stack, stack) {
			r.lastRoundTrip = counter.stack
			return
		}
	}
	if len(r.counters) < maxCounters {
		r.counters = append(r.counters, roundTripCounter{stack, precedingStack, 1, now, now})
	}
}

// isSameCall reports whether two stacks differ only in their line of net/http's roundTrip.
func isSameCall(a, b *stacks.Stack) bool {
	const roundTrip = "net/http.(*persistConn).roundTrip"
	indexA, indexB := a.FindFunction(roundTrip), b.FindFunction(roundTrip)
	return indexA >= 0 && indexB >= 0 && slices.Equal(a.Frames[indexA+1:], b.Frames[indexB+1:])
}

func (t *requestTracker) finishRequest(g *tracedGoroutine, hasEnded bool) {
	open := &t.open[g.slot]
	if open.stack == nil {
		return
	}
	start := max(open.start, t.walker.start)
	request := Request{
		Stack: open.stack, Goroutine: int64(g.id), IsComplete: hasEnded && open.start != 0,
		Start: start.Sub(t.walker.start), Duration: t.walker.now.Sub(start),
	}
	for _, counter := range open.counters {
		request.RoundTripCount += counter.count
		if counter.count > request.Repeats {
			request.Stack, request.PrecedingStack = counter.stack, counter.precedingStack
			request.Repeats, request.RepeatTime = counter.count, counter.last.Sub(counter.first)
		}
	}
	*open = openRequest{counters: open.counters[:0]}
	if request.Stack.Observer || len(t.requests) >= maxRequests && request.Duration <= t.maxDuration {
		return
	}
	t.requests, t.maxDuration = append(t.requests, request), max(t.maxDuration, request.Duration)
}
