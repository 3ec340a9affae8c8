package stacks

import "github.com/workbench/workbench/profiles"

// listHTTP2Frames returns a method's name in each of the three packages that have implemented HTTP/2.
func listHTTP2Frames(receiver, method string) []string {
	bundled := "http2" + receiver
	if receiver[0] == '*' {
		bundled, receiver = "(*http2"+receiver[1:]+")", "("+receiver+")"
	}
	return []string{
		"net/http." + bundled + "." + method,
		"net/http/internal/http2." + receiver + "." + method,
		"golang.org/x/net/http2." + receiver + "." + method,
	}
}

var (
	http2WaitFrames = listHTTP2Frames("*ClientConn", "awaitOpenSlotForStream")
	http2CallFrames = append(listHTTP2Frames("*ClientConn", "RoundTrip"),
		listHTTP2Frames("*ClientConn", "roundTrip")...)
	http2BodyFrames      = listHTTP2Frames("transportResponseBody", "Read")
	http2ReadLoopFrames  = listHTTP2Frames("*ClientConn", "readLoop")
	http2DoRequestFrames = listHTTP2Frames("*clientStream", "doRequest")
)

var http2Library = library{pool: profiles.HTTP2Pool, slotName: "HTTP/2 stream", classify: func(s *Stack) Part {
	switch {
	case s.Calls(http2WaitFrames...):
		return Waiter
	case s.Calls(http2CallFrames...), s.Calls(http2BodyFrames...):
		return Holder
	case s.Calls(http2ReadLoopFrames...):
		return Connection
	case s.Calls(http2DoRequestFrames...):
		// One request at a time waits for a stream. The others queue in writeRequest, as do those already sent.
		return Housekeeping
	}
	return NoPart
}}
