package stacks

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// Handlers finds each request's handler below the service's own adapters and routers, which one stack cannot
// distinguish from a handler. Many stacks can: an adapter is a line that calls several functions that no other line
// calls. Lines are identified by file, since the compiler names an inlined adapter's closure differently at each use.
type Handlers struct {
	// calleeCounts has, for each line, the number of functions that only it calls.
	calleeCounts map[sourceLine]int
	// callers has the only line that calls each function, or the zero sourceLine if several do.
	callers map[string]sourceLine
	// rootCallees has the functions that each server's root handler calls, and those that the closures around it call.
	rootCallees map[string][]string
	middleware  map[string]bool
}

type sourceLine struct {
	file string
	line int
}

const (
	// maxAdapterDepth bounds how many application frames below the innermost dispatch are examined.
	maxAdapterDepth = 12
	// A closure or a ServeHTTP method is an adapter from minWrapperCallees callees. A named function needs
	// minFunctionCallees, since it may be a handler that calls an interface.
	minWrapperCallees  = 2
	minFunctionCallees = 3
)

// NewHandlers learns the adapters and middleware of one service from the stacks of its requests.
func NewHandlers(requests []*Stack) *Handlers {
	h := &Handlers{
		calleeCounts: map[sourceLine]int{}, callers: map[string]sourceLine{}, rootCallees: map[string][]string{},
		middleware: map[string]bool{},
	}
	for _, s := range requests {
		h.addCalls(s)
	}
	for _, line := range h.callers {
		h.calleeCounts[line]++
	}
	for _, s := range requests {
		handlerIndex := h.findIndex(s)
		for _, index := range s.path {
			if handlerIndex >= 0 && int(index) > handlerIndex {
				h.middleware[s.Frames[index].Function] = true
			}
		}
	}
	return h
}

// listHandlerPath returns the indexes of the application frames from Handler inwards, leaf first.
func (s *Stack) listHandlerPath() []int32 {
	end, found := slices.BinarySearch(s.path, int32(s.handlerIndex))
	if !found {
		return nil
	}
	return s.path[max(0, end-maxAdapterDepth) : end+1]
}

func (h *Handlers) addCalls(s *Stack) {
	path := s.listHandlerPath()
	for i := 1; i < len(path); i++ {
		caller, callee := s.Frames[path[i]], s.Frames[path[i-1]].Function
		// A callback from a library, such as a MarshalJSON method, is not a call by the application.
		if path[i] != path[i-1]+1 {
			continue
		}
		line := sourceLine{caller.File, caller.Line}
		if previous, isCalled := h.callers[callee]; isCalled && previous != line {
			line = sourceLine{}
		}
		h.callers[callee] = line
	}
	for i := len(path) - 1; i > 0 && path[i] == path[i-1]+1 && s.hasRootHandler(); i-- {
		caller, callee := s.Frames[path[i]], s.Frames[path[i-1]].Function
		if !slices.Contains(h.rootCallees[caller.Function], callee) {
			h.rootCallees[caller.Function] = append(h.rootCallees[caller.Function], callee)
		}
		if !IsClosure(caller) {
			break
		}
	}
}

// hasRootHandler reports whether the server calls Handler with no router in between, so that it receives every route.
func (s *Stack) hasRootHandler() bool {
	caller := s.getFrame(s.handlerIndex + 1).Function
	if caller == "net/http.HandlerFunc.ServeHTTP" {
		caller = s.getFrame(s.handlerIndex + 2).Function
	}
	return caller == "net/http.serverHandler.ServeHTTP" || strings.HasPrefix(caller, fasthttpServeFrame)
}

// findIndex returns the index of the handler's frame, or -1.
func (h *Handlers) findIndex(s *Stack) int {
	handlerIndex, path := s.handlerIndex, s.listHandlerPath()
	if len(path) < 2 || s.RPC() != "" {
		return handlerIndex
	}
	for i := len(path) - 1; i > 0 && path[i] == path[i-1]+1; i-- {
		caller, callee := s.Frames[path[i]], s.Frames[path[i-1]]
		if IsClosureOf(callee, s.Frames[handlerIndex]) {
			break
		}
		isWrapper := IsClosure(caller) || isServeHTTP(caller)
		calleeCount := h.calleeCounts[sourceLine{caller.File, caller.Line}]
		isAdapter := calleeCount >= minFunctionCallees || isWrapper && calleeCount >= minWrapperCallees
		// A root handler that calls several functions is a router written as a switch statement.
		isRouter := len(h.rootCallees[caller.Function]) >= minWrapperCallees &&
			h.callers[callee.Function] != sourceLine{}
		if isAdapter || isRouter {
			handlerIndex = int(path[i-1])
		} else if !isWrapper {
			break
		}
	}
	return handlerIndex
}

// FindHandler returns the frame of the handler that s runs, or the zero Frame if it has reached none.
func (h *Handlers) FindHandler(s *Stack) profiles.Frame { return s.getFrame(h.findIndex(s)) }

// FindByName is Find for a stack that has function names only: the first frame from Handler inwards that is not known
// middleware.
func (h *Handlers) FindByName(s *Stack) profiles.Frame {
	for _, index := range slices.Backward(s.listHandlerPath()) {
		if frame := s.Frames[index]; !h.IsMiddleware(frame) && !h.IsShared(frame) {
			return frame
		}
	}
	return profiles.Frame{}
}

// IsShared reports whether requests call the frame's function from several lines, as they do a helper.
func (h *Handlers) IsShared(frame profiles.Frame) bool {
	line, isCalled := h.callers[frame.Function]
	return isCalled && line == sourceLine{}
}

// IsMiddleware reports whether the frame's function passes requests on to handlers.
func (h *Handlers) IsMiddleware(frame profiles.Frame) bool { return h.middleware[frame.Function] }

// BelongsToServer reports whether the goroutine is one on which a server runs handlers.
func (s *Stack) BelongsToServer() bool {
	return s.Serving || s.Calls("net/http.(*conn).serve", fasthttpPrefix+"(*workerPool).",
		"google.golang.org/grpc.(*Server).")
}

// IsClientIO reports whether the stack reads its request's body or writes its response.
func (s *Stack) IsClientIO() bool { return s.Serving && s.Calls(clientIOFrames...) }

// IsHTTP2Call reports whether the stack's leaf sends a request on an HTTP/2 client connection.
func (s *Stack) IsHTTP2Call() bool { return s.hasLeaf(http2CallFrames...) }

// IsAwaitingRPCHeader reports whether the stack's leaf waits for the start of a gRPC response.
func (s *Stack) IsAwaitingRPCHeader() bool {
	return s.hasLeaf("google.golang.org/grpc/internal/transport.") &&
		strings.HasSuffix(s.Leaf().Function, ".waitOnHeader")
}

// IsSocketIO reports whether the stack reads, writes or opens a network connection.
func (s *Stack) IsSocketIO() bool { return s.Calls("net.(*netFD).", "net.(*sysDialer).") }
