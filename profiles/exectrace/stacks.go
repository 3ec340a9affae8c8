package exectrace

import (
	"slices"
	"strings"

	"golang.org/x/exp/trace"

	"github.com/workbench/workbench/profiles"
)

// goroutineRole classifies a goroutine's work. A goroutine's role only increases.
type goroutineRole uint8

const (
	serviceRole goroutineRole = iota
	observerRole
	runtimeRole
)

// tracedStack is a distinct stack of a trace, leaf first.
type tracedStack struct {
	// index counts distinct stacks from 0.
	index  int
	frames []profiles.FrameID
	role   goroutineRole
	// firesTimer is true if the stack is the runtime sending on a timer's channel.
	firesTimer bool
}

// traceStacks holds each distinct stack once, across generations.
type traceStacks struct {
	profiles.FrameTable
	stacks []*tracedStack
	// handles caches one generation, since a handle retains its generation's tables.
	handles map[trace.Stack]*tracedStack
	byKey   map[string]*tracedStack
	scratch []profiles.FrameID
	key     []byte
}

func (t *traceStacks) clearHandles() { clear(t.handles) }

// resolveHandle returns nil for an empty stack.
func (t *traceStacks) resolveHandle(handle trace.Stack) *tracedStack {
	if handle == trace.NoStack {
		return nil
	}
	if stack, found := t.handles[handle]; found {
		return stack
	}
	t.scratch = t.scratch[:0]
	for f := range handle.Frames() {
		t.scratch = append(t.scratch, t.Intern(profiles.Frame{Function: f.Func, File: f.File, Line: int(f.Line)}))
	}
	var stack *tracedStack
	if len(t.scratch) > 0 {
		stack = t.internStack(t.scratch)
	}
	if t.handles == nil {
		t.handles = map[trace.Stack]*tracedStack{}
	}
	t.handles[handle] = stack
	return stack
}

func (t *traceStacks) internStack(frames []profiles.FrameID) *tracedStack {
	t.key = profiles.AppendStackKey(t.key[:0], frames)
	if stack := t.byKey[string(t.key)]; stack != nil {
		return stack
	}
	stack := &tracedStack{index: len(t.stacks), frames: slices.Clone(frames)}
	isStandardLibrary := true
	for depth, id := range frames {
		f := t.Frames[id]
		isStandardLibrary = isStandardLibrary && f.Origin() == profiles.Standard
		stack.firesTimer = stack.firesTimer || f.Function == "time.sendTime"
		// Application goroutines also call the runtime's profilers, and are not observers.
		if f.IsObserver() && (depth == len(frames)-1 || !strings.HasPrefix(f.Function, "runtime")) {
			stack.role = observerRole
		}
	}
	// Finalizers and callbacks from C start in the runtime too, but run the service's code.
	if isStandardLibrary && startsRuntimeGoroutine(t.Frames[frames[len(frames)-1]].Function) {
		stack.role = runtimeRole
	}
	if t.byKey == nil {
		t.byKey = map[string]*tracedStack{}
	}
	t.stacks, t.byKey[string(t.key)] = append(t.stacks, stack), stack
	return stack
}

func startsRuntimeGoroutine(function string) bool {
	return strings.HasPrefix(function, "runtime.") && !strings.HasPrefix(function, "runtime.cgocallback") ||
		strings.HasPrefix(function, "unique.runtime_") || function == "os/signal.loop"
}

// prependLeaf returns the stack with one more frame as its leaf.
func (t *traceStacks) prependLeaf(leaf profiles.FrameID, stack *tracedStack) *tracedStack {
	t.scratch = append(append(t.scratch[:0], leaf), stack.frames...)
	return t.internStack(t.scratch)
}
