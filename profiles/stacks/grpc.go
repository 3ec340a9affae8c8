package stacks

import "github.com/workbench/workbench/profiles"

var grpcLibrary = library{pool: profiles.GRPCPool, slotName: "gRPC stream", classify: func(s *Stack) Part {
	const grpc, transport = "google.golang.org/grpc.", "google.golang.org/grpc/internal/transport."
	switch {
	case s.State != Running && s.hasLeaf(transport+"(*http2Client).NewStream", grpc+"(*atomicSemaphore).acquire"):
		return Waiter
	case s.hasLeaf(grpc + "(*pickerWrapper).pick"):
		return Dialer
	case s.Calls(grpc+"(*ClientConn).Invoke", grpc+"invoke", grpc+"(*clientStream).RecvMsg"):
		return Holder
	case s.Calls(transport + "(*http2Client).reader"):
		return Connection
	case s.Calls(transport + "(*http2Server).HandleStreams"):
		return Accepted
	case s.Calls(transport+"(*loopyWriter).run", transport+"(*http2Server).keepalive"):
		return Housekeeping
	}
	return NoPart
}}
