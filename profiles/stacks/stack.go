// Package stacks is the stack index. It classifies each distinct stack once: its state, what it is blocked on, its
// wait site, its role in a library, its request handler and its application frames. It matches the runtime and known
// libraries, never an application's names.
package stacks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// Stack is a classified stack. It is immutable.
type Stack struct {
	// ID is the same for equal frames, in every process.
	ID ID
	// Frames is leaf first.
	Frames []profiles.Frame
	// Caller is the nearest application frame, or the zero Frame if there is none.
	Caller profiles.Frame
	// OwnerID identifies the line of Owner and the State. Goroutines that reach one line by many paths share it.
	OwnerID ID
	// PathID identifies the sequence of application functions, whatever their lines.
	PathID ID

	// State, Wait and Role are defined for a goroutine's stack, not for an allocation's or a CPU sample's.
	State State
	Wait  Wait
	Role  Role
	// Serving reports that the goroutine handles an HTTP or gRPC request.
	Serving bool
	// Streaming reports that the request is a WebSocket or a gRPC stream, which stays open by design.
	Streaming bool
	// Observer reports that the goroutine serves a profiler or a scraper, such as workbench.
	Observer bool

	// path holds the indexes in Frames of the application frames, leaf first.
	path                     []int32
	leaf, site, handlerIndex int
	// lineHash identifies the sequence of line numbers.
	lineHash ID
	root     profiles.Frame
	filter   nameFilter
}

// ID identifies a stack.
type ID uint64

// New classifies frames, which it retains. state is the state that a dump printed, or empty for a profile's stack.
func New(frames []profiles.Frame, state string) *Stack {
	id := hashText(state)
	for _, frame := range frames {
		id = id.combineHash(hashFrame(frame))
	}
	return classifyStack(id, frames, state)
}

func classifyStack(id ID, frames []profiles.Frame, state string) *Stack {
	s := &Stack{ID: id, Frames: frames, path: findApplicationFrames(frames)}
	for _, frame := range frames {
		s.filter.addName(frame.Function)
		s.lineHash = s.lineHash.combineHash(ID(frame.Line))
	}
	s.Caller, s.root = s.ApplicationFrame(0), s.ApplicationFrame(len(s.path)-1)
	for _, index := range s.path {
		s.PathID = s.PathID.combineHash(hashText(frames[index].Function))
	}
	s.leaf = max(0, slices.IndexFunc(frames, isOutsideRuntime))
	s.site = max(0, slices.IndexFunc(frames, IsOutsidePrimitives))
	s.Observer = slices.ContainsFunc(frames, profiles.Frame.IsObserver)
	s.handlerIndex, s.Serving = findHandler(s)
	s.Streaming = s.Serving && isStream(s)
	s.State = classifyState(s, state)
	s.Role = classifyRole(s)
	s.Wait = classifyWait(s)
	s.OwnerID = hashFrame(s.Owner()).combineHash(hashText(string(s.State)))
	return s
}

// findApplicationFrames prefers the service's own code to its dependencies. The exception is a service whose only
// frame is a main function that calls into a module, as servers built from modules have.
func findApplicationFrames(frames []profiles.Frame) []int32 {
	var applicationDepths, ownOrDependency []int32
	for i, frame := range frames {
		// The code below database/sql is a driver, even if it is in the service's own module.
		if strings.HasPrefix(frame.Function, "database/sql.") {
			applicationDepths, ownOrDependency = nil, nil
		}
		origin := frame.Origin()
		if origin == profiles.Application {
			applicationDepths = append(applicationDepths, int32(i))
		}
		if origin >= profiles.Dependency {
			ownOrDependency = append(ownOrDependency, int32(i))
		}
	}
	if len(applicationDepths) == 0 ||
		len(applicationDepths) == 1 && frames[applicationDepths[0]].Function == "main.main" {
		return slices.Clip(ownOrDependency)
	}
	return slices.Clip(applicationDepths)
}

func isOutsideRuntime(frame profiles.Frame) bool {
	return !strings.HasPrefix(frame.Function, "runtime.")
}

var primitiveFrames = []string{
	"runtime.", "sync.", "internal/sync.", "internal/poll.runtime_", "internal/poll.(*fdMutex).",
	"internal/poll.(*FD).writeLock", "internal/poll.(*FD).readLock", "time.Sleep",
}

// IsOutsidePrimitives reports whether a frame belongs to neither the runtime nor a blocking primitive.
func IsOutsidePrimitives(frame profiles.Frame) bool {
	return !hasAnyPrefix(frame.Function, primitiveFrames)
}

// HasCaller reports whether any frame is the application's.
func (s *Stack) HasCaller() bool { return len(s.path) > 0 }

// Depth returns the number of application frames.
func (s *Stack) Depth() int { return len(s.path) }

// ApplicationFrame returns the application frame at depth, where 0 is Caller. It is the zero Frame beyond Root.
func (s *Stack) ApplicationFrame(depth int) profiles.Frame {
	if depth < 0 || depth >= len(s.path) {
		return profiles.Frame{}
	}
	return s.Frames[s.path[depth]]
}

// Root returns the outermost application frame, or the zero Frame.
func (s *Stack) Root() profiles.Frame { return s.root }

// Leaf returns the first frame outside the runtime.
func (s *Stack) Leaf() profiles.Frame { return s.getFrame(s.leaf) }

// Site returns the wait site: the frame that called the blocking primitive. It may be a library's, such as a logger's.
func (s *Stack) Site() profiles.Frame { return s.getFrame(s.site) }

// Handler returns the first application frame below the innermost router or middleware dispatch of a request.
// It is the zero Frame if the goroutine serves no request.
func (s *Stack) Handler() profiles.Frame { return s.getFrame(s.handlerIndex) }

// Callee returns the frame that Caller called, or the zero Frame if Caller is the innermost.
func (s *Stack) Callee() profiles.Frame {
	if !s.HasCaller() {
		return profiles.Frame{}
	}
	return s.getFrame(int(s.path[0]) - 1)
}

func (s *Stack) getFrame(index int) profiles.Frame {
	if index < 0 || index >= len(s.Frames) {
		return profiles.Frame{}
	}
	return s.Frames[index]
}

// Subject returns Caller, or the leaf if there is no application frame.
func (s *Stack) Subject() profiles.Frame {
	if s.HasCaller() {
		return s.Caller
	}
	return s.Leaf()
}

// Owner returns Caller, or the goroutine's entry function if there is no application frame. The leaf would be the
// same for all goroutines that block on one primitive.
func (s *Stack) Owner() profiles.Frame {
	if s.HasCaller() {
		return s.Caller
	}
	var entry profiles.Frame
	for _, frame := range slices.Backward(s.Frames) {
		switch {
		case frame.Function == "runtime.goexit", strings.Contains(frame.Function, ".gowrap"): // only in tracebacks
		case isOutsideRuntime(frame):
			return frame
		default:
			entry = cmp.Or(entry, frame)
		}
	}
	return entry
}

// InOwnCode reports whether the application itself called the blocking primitive.
func (s *Stack) InOwnCode() bool { return s.HasCaller() && int(s.path[0]) == s.site }

// Calls reports whether a function on the stack starts with one of the prefixes.
func (s *Stack) Calls(prefixes ...string) bool { return s.Find(prefixes...) >= 0 }

// Find returns the index of the innermost frame whose function starts with one of the prefixes, or -1.
func (s *Stack) Find(prefixes ...string) int {
	if !slices.ContainsFunc(prefixes, s.filter.mayContainPrefix) {
		return -1
	}
	for i := range s.Frames {
		if hasAnyPrefix(s.Frames[i].Function, prefixes) {
			return i
		}
	}
	return -1
}

// FindFunction returns the index of the innermost frame of function, or -1.
func (s *Stack) FindFunction(function string) int {
	if !s.filter.mayContainName(function) {
		return -1
	}
	for i := range s.Frames {
		if s.Frames[i].Function == function {
			return i
		}
	}
	return -1
}

// Line returns the line at which the stack passes through function, or 0 if it does not.
func (s *Stack) Line(function string) int { return s.getFrame(s.FindFunction(function)).Line }

// Compare orders stacks by their line numbers, so that a tie is broken the same way however functions are named.
func Compare(a, b *Stack) int {
	return cmp.Or(a.Caller.Line-b.Caller.Line, cmp.Compare(a.lineHash, b.lineHash))
}

func (s *Stack) hasLeaf(prefixes ...string) bool { return hasAnyPrefix(s.Leaf().Function, prefixes) }

// callsMethod matches the end of a name, for libraries whose import path holds a major version.
func (s *Stack) callsMethod(suffixes ...string) bool {
	return slices.ContainsFunc(s.Frames, func(frame profiles.Frame) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool {
			return strings.HasSuffix(frame.Function, suffix)
		})
	})
}

func hasAnyPrefix(function string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}
