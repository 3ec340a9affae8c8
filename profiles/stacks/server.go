package stacks

import (
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// dispatchFrames call a request's handler or its next middleware.
var dispatchFrames = []string{
	"net/http.serverHandler.ServeHTTP", "net/http.(*ServeMux).ServeHTTP", "net/http.HandlerFunc.ServeHTTP",
	"net/http.(*timeoutHandler).ServeHTTP", "net/http.(*http2serverConn).runHandler",
	"net/http/internal/http2.(*serverConn).runHandler", "golang.org/x/net/http2.(*serverConn).runHandler",
	"google.golang.org/grpc.(*Server).handleStream", "github.com/gin-gonic/gin.(*Context).Next",
}

var webSocketFrames = []string{
	"github.com/gorilla/websocket.", "github.com/coder/websocket.", "nhooyr.io/websocket.",
	"golang.org/x/net/websocket.", "github.com/gobwas/ws", "net/http/httputil.(*ReverseProxy).handleUpgradeResponse",
}

var streamFrames = append([]string{"google.golang.org/grpc.(*Server).processStreamingRPC"}, webSocketFrames...)

func isStream(s *Stack) bool {
	// Newer releases of gRPC run a unary call as a stream, through a wrapper.
	isUnaryWrapper := func(frame profiles.Frame) bool { return strings.Contains(frame.Function, ".wrapUnaryHandler") }
	return s.Calls(streamFrames...) ||
		s.Calls("google.golang.org/grpc.(*Server).processRPC") && s.RPC() != "" &&
			!slices.ContainsFunc(s.Frames, isUnaryWrapper)
}

// clientIOFrames read a request's body or write its response.
var clientIOFrames = []string{
	"net/http.(*connReader).Read", "net/http.checkConnErrorWriter", "net/http.(*http2requestBody).Read",
	"net/http/internal/http2.(*requestBody).Read", "net/http.(*http2serverConn).writeDataFromHandler",
	"net/http/internal/http2.(*serverConn).writeDataFromHandler", "google.golang.org/grpc.(*serverStream).",
}

// findHandler returns the index of the handler's frame, or -1, and whether the stack serves a request.
func findHandler(s *Stack) (index int, isServing bool) {
	dispatch := s.Find(dispatchFrames...)
	if dispatch >= 0 {
		return findHandlerBelow(s, dispatch), true
	}
	// fasthttp calls the handler from its connection loop, with no frame in between.
	dispatch = s.Find(fasthttpServeFrame)
	if dispatch < 0 {
		return -1, false
	}
	index = s.findOutermostApplicationFrame(dispatch)
	// A frame that implements a connection is below the server, not a handler.
	isConnection := s.Calls(fasthttpPrefix+"(*RequestHeader).", "bufio.(*Reader).Peek") &&
		!s.Calls(fasthttpPrefix+"(*HostClient).")
	if index < 0 || isConnection {
		return -1, false
	}
	return index, true
}

// findHandlerBelow returns the index of the handler among the frames that the one at index dispatch calls, or -1.
func findHandlerBelow(s *Stack, dispatch int) int {
	for i, frame := range s.Frames[:dispatch] {
		if _, method := parseGeneratedHandler(frame.Function); method != "" {
			return findRPCMethod(s, i, method)
		}
		if isRouterFrame(frame) {
			dispatch = i
			break
		}
		if !isServeHTTP(frame) {
			continue
		}
		if frame.Origin() != profiles.Standard {
			dispatch = i + 1
			break
		}
		// A reverse proxy or a file server is part of the function that calls it directly.
		if s.Frames[i+1].Origin() >= profiles.Dependency && !isRouterFrame(s.Frames[i+1]) {
			return i + 1
		}
		return i
	}
	if index := s.findOutermostApplicationFrame(dispatch); index >= 0 {
		return index
	}
	for i, frame := range slices.Backward(s.Frames[:dispatch]) {
		if frame.Origin() >= profiles.Dependency {
			return i
		}
	}
	return -1
}

// findOutermostApplicationFrame returns the highest index of an application frame that is below end, or -1.
func (s *Stack) findOutermostApplicationFrame(end int) int {
	for _, index := range slices.Backward(s.path) {
		if int(index) < end {
			return int(index)
		}
	}
	return -1
}

func isServeHTTP(frame profiles.Frame) bool { return strings.HasSuffix(frame.Function, ".ServeHTTP") }

// isRouterFrame reports whether the frame only passes a request on: a function type's ServeHTTP method, or a known
// router or middleware library.
func isRouterFrame(frame profiles.Frame) bool {
	name := frame.Function
	if strings.HasPrefix(name, "github.com/labstack/echo") {
		return strings.Contains(name, ".(*Echo).") || strings.Contains(name, "/middleware.") && IsClosure(frame)
	}
	receiver, isMethod := strings.CutSuffix(name, ".ServeHTTP")
	return isMethod && (strings.HasSuffix(receiver, "Func") || strings.HasSuffix(receiver, ".(*ServeMux)") ||
		frame.Origin() == profiles.Middleware)
}

// parseGeneratedHandler splits the name that protoc-gen-go-grpc gives a method's stub, "pkg._Service_Method_Handler",
// or that of the closure in it. It returns empty strings for any other function.
func parseGeneratedHandler(function string) (service, method string) {
	name, isHandler := strings.CutSuffix(strings.TrimSuffix(function, ".func1"), "_Handler")
	if !isHandler {
		return "", ""
	}
	_, name, _ = strings.CutLast(name, "._")
	service, method, _ = strings.CutLast(name, "_")
	return service, method
}

// IsRPCStub reports whether the frame is a gRPC method's generated stub.
func IsRPCStub(frame profiles.Frame) bool {
	_, method := parseGeneratedHandler(frame.Function)
	return method != ""
}

// IsDispatch reports whether every request of some server passes through the frame's function.
func IsDispatch(frame profiles.Frame) bool {
	return hasAnyPrefix(frame.Function, dispatchFrames) || strings.HasPrefix(frame.Function, fasthttpServeFrame)
}

// findRPCMethod returns the index of the method that the stub at index stub calls. While the request is being decoded
// or is in an interceptor, that is the stub itself.
func findRPCMethod(s *Stack, stub int, method string) int {
	for i, frame := range slices.Backward(s.Frames[:stub]) {
		if strings.HasSuffix(frame.Function, "."+method) && frame.Origin() >= profiles.Dependency {
			return i
		}
	}
	return stub
}

// RPC returns "Service/Method" if the stack serves a gRPC request through generated code, and "" otherwise.
func (s *Stack) RPC() string {
	if s.handlerIndex < 0 {
		return ""
	}
	for _, frame := range s.Frames[s.handlerIndex:] {
		if service, method := parseGeneratedHandler(frame.Function); method != "" {
			return service + "/" + method
		}
	}
	return ""
}

var httpServerLibrary = library{pool: profiles.HTTPPool, classify: func(s *Stack) Part {
	switch {
	case s.Serving:
	case s.WatchesRequest():
		return Housekeeping
	case s.Calls("net/http.(*conn).serve") && (s.State == Network || s.State == Select):
		return Accepted
	case strings.HasSuffix(s.Owner().Function, "erverConn).readFrames"):
		return Housekeeping
	}
	return NoPart
}}

// ListenerPool is a listener that limits its open connections.
const ListenerPool profiles.PoolKind = "listener"

var listenerLibrary = library{pool: ListenerPool, slotName: "inbound connection", classify: func(s *Stack) Part {
	if s.State != Running && strings.HasSuffix(s.Leaf().Function, "netutil.(*limitListener).acquire") {
		return Waiter
	}
	return NoPart
}}

// WatchesRequest reports whether it is the goroutine that net/http runs beside an HTTP/1 handler until the client
// disconnects.
func (s *Stack) WatchesRequest() bool { return s.Calls("net/http.(*connReader).backgroundRead") }

// ServesHTTP1 reports whether the goroutine handles an HTTP/1 request under net/http.
func (s *Stack) ServesHTTP1() bool { return s.Serving && s.Calls("net/http.(*conn).serve") }

// IsAccepting reports whether the goroutine is a listener's accept loop.
func (s *Stack) IsAccepting() bool { return s.Calls("internal/poll.(*FD).Accept") }

// IsRetryingAccept reports whether a server sleeps after a failed accept, as it does at the descriptor limit.
func (s *Stack) IsRetryingAccept() bool {
	return s.State == Sleep && s.Site().Function == "net/http.(*Server).Serve"
}

// UsesWebSocket reports whether the stack passes through a WebSocket library.
func (s *Stack) UsesWebSocket() bool { return s.Calls(webSocketFrames...) }
