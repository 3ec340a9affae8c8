package exectrace

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/exp/trace"

	"github.com/workbench/workbench/profiles/internal/parsing"
)

// traceVisitor receives the events of a traceWalker.
type traceVisitor interface {
	// visitSpan reports that g has left g.state, which lasted from g.stateStart until the walker's now. endEvent is
	// nil for a state that is open at the end of the trace.
	visitSpan(g *tracedGoroutine, endEvent *trace.Event)
	// visitStateChange reports that g has entered g.state from another.
	visitStateChange(g *tracedGoroutine, from trace.GoState, event *trace.Event)
	// visitOtherEvent passes on every event that is not a goroutine's change of state.
	visitOtherEvent(event *trace.Event)
}

// tracedGoroutine is a walker's current state for one goroutine.
type tracedGoroutine struct {
	id         trace.GoID
	state      trace.GoState
	stateStart trace.Time
	// predatesTrace is true if the state began before the trace. stateStart is then the trace's start.
	predatesTrace bool
	// reason is why it stopped running. While it runs, it is a GC worker's label, such as "GC (idle)".
	reason string
	// proc is where it last ran.
	proc trace.ProcID
	// stack is where it last stopped, or nil until the trace shows one.
	stack *tracedStack
	role  goroutineRole
	// slot is small, and no other live goroutine has it, so a visitor can index its own state by it.
	slot int
}

// traceWalker streams a trace and tracks the state of each goroutine.
type traceWalker struct {
	stacks     traceStacks
	goroutines map[trace.GoID]*tracedGoroutine
	// slots holds the live goroutines, and those that have ended in state GoNotExist.
	slots      []*tracedGoroutine
	freeSlots  []int
	start, now trace.Time
	// wallStart is zero before Go 1.25.
	wallStart time.Time
	// isTruncated is true if the trace is incomplete.
	isTruncated bool
	visitor     traceVisitor
}

// walkTrace reads the whole trace. It fails only if nothing could be read.
func (w *traceWalker) walkTrace(r io.Reader, visitor traceVisitor) error {
	w.visitor, w.goroutines = visitor, map[trace.GoID]*tracedGoroutine{}
	err := w.readEvents(r)
	if _, isUnsupported := errors.AsType[unsupportedTraceError](err); isUnsupported {
		return err
	}
	if len(w.slots) == 0 {
		return fmt.Errorf("execution trace is truncated or malformed before its first event: %s", getFirstLine(err))
	}
	w.isTruncated = !errors.Is(err, io.EOF)
	for _, g := range w.slots {
		if g.state != trace.GoNotExist {
			visitor.visitSpan(g, nil)
		}
	}
	return nil
}

func (w *traceWalker) readEvents(r io.Reader) (err error) {
	defer parsing.RecoverAsError(&err)
	return readTrace(r, w.handleEvent)
}

func (w *traceWalker) handleEvent(event *trace.Event) {
	w.now = event.Time()
	switch event.Kind() {
	case trace.EventStateTransition:
		if change := event.StateTransition(); change.Resource.Kind == trace.ResourceGoroutine {
			w.handleTransition(event, &change)
			return
		}
	case trace.EventSync:
		w.startGeneration(event.Sync())
	case trace.EventLabel:
		if g := w.goroutines[event.Goroutine()]; g != nil && strings.HasPrefix(event.Label().Label, "GC ") {
			g.reason, g.role = event.Label().Label, runtimeRole
		}
	default:
	}
	w.visitor.visitOtherEvent(event)
}

func (w *traceWalker) startGeneration(sync trace.Sync) {
	w.stacks.clearHandles()
	if sync.N > 1 {
		return
	}
	w.start = w.now
	if clock := sync.ClockSnapshot; clock != nil {
		w.wallStart = clock.Wall.Add(w.start.Sub(clock.Trace))
	}
}

func (w *traceWalker) handleTransition(event *trace.Event, change *trace.StateTransition) {
	from, to := change.Goroutine()
	g := w.getGoroutine(change.Resource.Goroutine())
	if from == to {
		// Each generation restates every state. That must not restart the clock.
		if g.stack == nil {
			w.updateStack(g, change.Stack)
		}
		return
	}
	if from == trace.GoNotExist {
		creator := w.stacks.resolveHandle(event.Stack())
		if creator != nil && creator.role == observerRole {
			g.role = observerRole
		}
	}
	if g.state != trace.GoNotExist {
		// A goroutine that ran is best described by where it stopped.
		if from == trace.GoRunning {
			w.updateStack(g, change.Stack)
		}
		w.visitor.visitSpan(g, event)
	} else {
		w.updateStack(g, change.Stack)
	}
	g.state, g.stateStart, g.reason, g.predatesTrace = to, w.now, change.Reason, from == trace.GoUndetermined
	if g.predatesTrace {
		// The tracer emits a goroutine's state only at its first event, but the state has held since the start.
		g.stateStart = w.start
	}
	if to == trace.GoRunning {
		g.proc = event.Proc()
	}
	w.visitor.visitStateChange(g, from, event)
	if to == trace.GoNotExist {
		delete(w.goroutines, g.id)
		w.freeSlots = append(w.freeSlots, g.slot)
	}
}

func (w *traceWalker) getGoroutine(id trace.GoID) *tracedGoroutine {
	if g := w.goroutines[id]; g != nil {
		return g
	}
	slot := len(w.slots)
	if last := len(w.freeSlots) - 1; last >= 0 {
		slot, w.freeSlots = w.freeSlots[last], w.freeSlots[:last]
	} else {
		w.slots = append(w.slots, new(tracedGoroutine))
	}
	g := w.slots[slot]
	*g = tracedGoroutine{id: id, state: trace.GoNotExist, proc: trace.NoProc, slot: slot}
	w.goroutines[id] = g
	return g
}

func (w *traceWalker) updateStack(g *tracedGoroutine, handle trace.Stack) {
	stack := w.stacks.resolveHandle(handle)
	if stack == nil {
		return
	}
	g.stack = stack
	// The main goroutine starts in the runtime.
	if stack.role != runtimeRole || g.id != 1 {
		g.role = max(g.role, stack.role)
	}
}

// getFirstLine drops the dump of its own state that the trace reader appends to some errors.
func getFirstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
