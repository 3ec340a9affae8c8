package stacks

import "github.com/workbench/workbench/profiles"

// FastHTTPPool is the connection pool of a fasthttp client.
const FastHTTPPool profiles.PoolKind = "fasthttp"

const (
	fasthttpPrefix     = "github.com/valyala/fasthttp."
	fasthttpServeFrame = fasthttpPrefix + "(*Server).serveConn"
)

var fasthttpLibrary = library{pool: FastHTTPPool, slotName: "HTTP connection", classify: func(s *Stack) Part {
	const client = fasthttpPrefix + "(*HostClient)."
	switch {
	case s.State == Select && s.hasLeaf(client+"AcquireConn", client+"acquireConn"):
		return Waiter
	case s.Calls(client + "dialHostHard"):
		return Dialer
	case s.Calls(client+"Do", client+"do"):
		return Holder
	case s.Serving || !s.Calls(fasthttpPrefix):
		return NoPart
	case s.Calls(fasthttpServeFrame):
		return Accepted
	case !s.HasCaller():
		return Housekeeping
	}
	return NoPart
}}
